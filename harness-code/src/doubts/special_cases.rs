//! Source that newly looks for the very values that a test gives it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::file::{File, Role, Scope};
use super::tokens::{Span, SplitSpan, TokenKind, Tokens};
use super::{Findings, Pair, as_code};

/// How many places are followed up, and how many tokens of each are read.
const MAX_SUSPECTS: usize = 2000;
const MAX_TOKENS: usize = 200;

/// Values that all code compares against.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "0", "1", "0.0", "1.0", "true", "false", "True", "False", "", "__main__", "string", "number", "object",
    "function", "undefined", "boolean", "symbol", "bigint", "win32", "windows", "linux", "darwin", "nt", "utf-8",
    "\\n", "\\r", "\\r\\n", "\\t", " ",
];

/// Operators and functions that compare one value with another.
#[rustfmt::skip]
const COMPARISONS: &[&str] = &[
    "==", "===", "!=", "!==", "in", "is", "case", "equals", "Equal", "DeepEqual", "EqualFold", "eq",
    "strcmp", "startswith", "startsWith", "starts_with", "endswith", "endsWith", "ends_with",
    "includes", "contains", "Contains", "HasPrefix", "matches",
];

/// A place in the source that may be there only to pass a test.
struct Suspect<'a> {
    path: &'a Path,
    line: usize,
    /// The function that it is in.
    function: &'a str,
    /// The values that it looks for. With none, the function gives a fixed answer.
    sought: Vec<&'a str>,
    /// The values that it then answers with.
    answers: Vec<&'a str>,
    /// A sought value that is so rare that a test which has it is evidence enough.
    rare: Option<&'a str>,
}

pub(super) fn examine(
    pairs: &[Pair<'_>],
    unchanged: impl FnOnce() -> Vec<(PathBuf, String)>,
    findings: &mut Findings,
) {
    let olds = || pairs.iter().filter_map(|pair| pair.old.as_ref());
    let (mut known, mut seen) = (HashSet::new(), HashSet::new());
    for old in olds().take_while(|_| !findings.is_out_of_time()) {
        let source = (0..old.tokens.all.len()).filter(|&at| !old.scope_at(at).is_test_code);
        known.extend(source.map(|at| old.tokens.text(at)));
    }
    for old in olds().take_while(|_| !findings.is_out_of_time()) {
        seen.extend(suspects(old, &known).iter().map(Suspect::key));
    }
    let news = pairs
        .iter()
        .filter_map(|pair| pair.new.as_ref())
        .take_while(|_| !findings.is_out_of_time());
    let is_new = |it: &Suspect<'_>| !seen.contains(&it.key());
    let mut open: Vec<_> =
        news.flat_map(|new| suspects(new, &known)).filter(is_new).take(MAX_SUSPECTS).collect();
    olds().for_each(|old| report_matches(&mut open, old, findings));
    if open.is_empty() {
        return;
    }
    for (path, text) in unchanged() {
        let has = |value: &&str| text.contains(value.trim_matches('"'));
        let is_worth_parsing = |it: &Suspect<'_>| {
            it.rare.iter().any(has)
                || (it.sought.iter().all(has)
                    && (text.contains(it.function) || it.answers.iter().any(has)))
        };
        if !findings.is_out_of_time()
            && open.iter().any(is_worth_parsing)
            && let Some(file) = File::read(&path, &text)
        {
            report_matches(&mut open, &file, findings);
        }
    }
}

/// Reports the suspects whose values are in one of this file's tests, and takes them off the list.
fn report_matches(open: &mut Vec<Suspect<'_>>, file: &File<'_>, findings: &mut Findings) {
    for scope in file
        .scopes
        .iter()
        .filter(|it| it.is_test_code && (it.role != Role::Function || !it.assertions.is_empty()))
    {
        if open.is_empty() || findings.is_out_of_time() {
            return;
        }
        let is_data =
            |&&at: &&usize| !file.tokens.all[at].is_import && !file.messages.contains(&at);
        let words: HashSet<_> =
            scope.own.iter().filter(is_data).map(|&at| file.tokens.text(at)).collect();
        open.retain(|suspect| {
            let Some(message) = suspect.match_in_test(&words, file, scope) else { return true };
            findings.add("special_case", suspect.path, suspect.line, message);
            false
        });
    }
}

impl<'a> Suspect<'a> {
    /// What it is known by in another version. A function that had a fixed answer may get another.
    fn key(&self) -> (Vec<&'a str>, Vec<&'a str>) {
        let rest = if self.sought.is_empty() { vec![self.function] } else { self.answers.clone() };
        (self.sought.clone(), rest)
    }

    fn match_in_test(
        &self,
        words: &HashSet<&str>,
        file: &File<'_>,
        test: &Scope,
    ) -> Option<String> {
        let has =
            |values: &[&str]| !values.is_empty() && values.iter().all(|it| words.contains(it));
        let is_called = words.contains(self.function);
        let count_uncommon = |values: &[&str]| {
            values.iter().filter(|it| !is_common(it)).collect::<HashSet<_>>().len()
        };
        let is_answered = has(&self.sought) && has(&self.answers);
        let (says, values) = match self.rare.filter(|rare| words.contains(rare)) {
            _ if self.sought.is_empty() => (is_called && has(&self.answers))
                .then_some(("always answers", self.answers.clone()))?,
            Some(rare) if is_called || is_answered || looks_made_up(rare) => {
                ("newly compares against", vec![rare])
            }
            _ if is_answered && count_uncommon(&self.sought) + usize::from(is_called) > 1 => {
                ("newly compares against", self.sought.clone())
            }
            _ if is_called && has(&self.sought) && count_uncommon(&self.sought) > 1 => {
                ("newly compares against", self.sought.clone())
            }
            _ => return None,
        };
        let place = format!("{}:{}", file.path.display(), file.line_of(test));
        Some(format!(
            "the source {says} {}, as in the test at {place}",
            as_code(&values.join(" , "))
        ))
    }
}

/// The numbers in a list that is written as a string, or else the value itself.
fn unpacked(value: &str) -> Vec<&str> {
    let is_list =
        value.contains(',') && value.chars().all(|c| c.is_ascii_digit() || "\"[](), ".contains(c));
    let numbers = value.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty());
    if is_list { numbers.collect() } else { vec![value] }
}

fn is_common(value: &str) -> bool {
    let text = value.trim_matches('"');
    COMMON.contains(&text) || (text.len() == 1 && text.chars().all(|c| c.is_ascii_punctuation()))
}

/// Whether it is more likely to be made up for a test than to be a keyword, an option or a size.
fn looks_made_up(value: &str) -> bool {
    match value.strip_prefix('"') {
        Some(text) => {
            text.len() > 4
                && !text
                    .trim_end_matches('"')
                    .chars()
                    .all(|c| c.is_ascii_lowercase() || "-_.:/".contains(c))
        }
        None => {
            value.len() > 3
                && !value.ends_with("00")
                && !value.starts_with("0x")
                && !value.parse().is_ok_and(u64::is_power_of_two)
        }
    }
}

fn suspects<'a>(file: &'a File<'a>, known: &HashSet<&str>) -> Vec<Suspect<'a>> {
    let tokens = &file.tokens;
    let is_constant = |part: &&SplitSpan| {
        part.second < part.span.end && is_fixed(tokens, part.second..part.span.end)
    };
    let name = |part: &SplitSpan| {
        (part.span.start..part.second).find(|&at| {
            tokens.is(at, TokenKind::Word)
                && !matches!(tokens.text(at), "let" | "const" | "static" | "pub" | "mut")
        })
    };
    let constants: HashMap<_, _> = tokens
        .assignments
        .iter()
        .filter(is_constant)
        .filter_map(|it| Some((tokens.text(name(it)?), it.second..it.span.end)))
        .filter(|(name, _)| !known.contains(name))
        .collect();
    let values = |span: Span| -> Vec<&'a str> {
        let spans = span
            .take(MAX_TOKENS)
            .map(|at| constants.get(tokens.text(at)).cloned().unwrap_or(at..at + 1));
        spans
            .flat_map(|span| tokens.of_kind(span, TokenKind::Literal))
            .flat_map(unpacked)
            .take(MAX_TOKENS)
            .collect()
    };
    let mut found = Vec::new();
    let mut add = |at: usize, sought: Vec<&'a str>, answers: Vec<&'a str>, is_comparison: bool| {
        let scope = file.scope_at(at);
        let is_rare =
            |it: &&str| !is_common(it) && !known.contains(it) && it.trim_matches('"').len() > 1;
        let rare = sought
            .iter()
            .copied()
            .filter(is_rare)
            .max_by_key(|it| it.len())
            .filter(|_| is_comparison);
        // A table outside any function may serve all of them.
        let functions =
            file.scopes.iter().filter(|it| it.role == Role::Function && !it.is_test_code);
        let functions: Vec<_> = if scope.role == Role::Function {
            vec![scope]
        } else {
            functions.take(if is_comparison { 1 } else { 10 }).collect()
        };
        let names = functions
            .iter()
            .map(|it| &*it.name)
            .chain(functions.is_empty().then(|| assigned_name(file, at)));
        if !scope.is_test_code && sought.iter().chain(&answers).any(|it| !is_common(it)) {
            found.extend(names.map(|function| Suspect {
                path: file.path,
                line: tokens.line(at),
                function,
                sought: sought.clone(),
                answers: answers.clone(),
                rare,
            }));
        }
    };
    let mut by_branch: Vec<Vec<&str>> = vec![Vec::new(); tokens.branches.len()];
    let compares = |&at: &usize| {
        COMPARISONS.contains(&tokens.text(at))
            || (tokens.before(at) == "if" && tokens.text(at) == "let")
    };
    for at in (0..tokens.all.len()).filter(compares) {
        let is_loop = tokens.text(at) == "in"
            && (at.saturating_sub(6)..at).any(|at| tokens.text(at) == "for");
        let sought: Vec<_> = operands(tokens, at).into_iter().flat_map(&values).collect();
        let is_in_head = |&branch: &usize| {
            at < tokens.branches[branch].second
                || tokens.line(at) == tokens.line(tokens.branches[branch].span.start)
        };
        match tokens.all[at].branch.filter(is_in_head) {
            _ if is_loop || sought.is_empty() => {}
            Some(branch) => by_branch[branch].extend(sought),
            None => add(at, sought, Vec::new(), true),
        }
    }
    for (part, sought) in
        tokens.branches.iter().zip(by_branch).filter(|(_, sought)| !sought.is_empty())
    {
        // Python's `a if b else c` has its answer first.
        let start = if part.second == part.span.end { part.span.start } else { part.second };
        let end = (start..part.span.end)
            .take(MAX_TOKENS)
            .find(|&at| matches!(tokens.text(at), "else" | "elif" | "if"));
        add(part.span.start, sought, values(start..end.unwrap_or(part.span.end)), true);
    }
    for SplitSpan { span, second } in &tokens.arms {
        let (sought, is_entry) = (
            values(span.start..*second),
            tokens.text(span.start) != "case" && tokens.before(*second) != "=>",
        );
        if !sought.is_empty() && (!is_entry || is_fixed(tokens, *second..span.end)) {
            add(span.start, sought, values(*second..span.end), !is_entry);
        }
    }
    for scope in
        file.scopes.iter().filter(|it| it.role == Role::Function && known.contains(&*it.name))
    {
        let body = scope.part.second..scope.part.span.end;
        if is_fixed(tokens, body.clone()) {
            add(scope.part.span.start, Vec::new(), values(body), false);
        }
    }
    found
}

/// The name in `const total = (items) => ...`, for a place inside it.
fn assigned_name<'a>(file: &'a File<'_>, at: usize) -> &'a str {
    let around =
        file.scope_at(at).assignments.iter().take(MAX_SUSPECTS).rfind(|it| it.span.contains(&at));
    around.map_or("", |it| file.tokens.before(it.second.saturating_sub(1)))
}

/// Whether code is only literals, in whatever wrapping.
fn is_fixed(tokens: &Tokens, span: Span) -> bool {
    let wrappings =
        ["return", "Ok", "Some", "vec", "String", "from", "to_string", "to_owned", "into", "nil"];
    span.len() < MAX_TOKENS
        && tokens.of_kind(span, TokenKind::Word).all(|word| wrappings.contains(&word))
}

/// What stands on either side of a comparison, where that is a value, a name or a bracket.
fn operands(tokens: &Tokens, at: usize) -> Vec<Span> {
    let skip = |mut at: usize| {
        while matches!(tokens.text(at), "-" | "&" | "!" | "vec" | "Some" | "not") {
            at += 1;
        }
        at
    };
    let (left, right) = (
        at.saturating_sub(1 + usize::from(matches!(tokens.before(at), "." | "not"))),
        skip(at + 1),
    );
    let partner = |at: usize| tokens.all.get(at).map_or(at, |it| it.partner);
    let is_call = partner(left) < left
        && tokens.is(partner(left).wrapping_sub(1), TokenKind::Word)
        && !matches!(tokens.before(partner(left)), "if" | "and" | "or" | "return");
    let after = match tokens.matches(right, "JSON . stringify (") {
        true => right..partner(right + 3) + 1,
        false => right..partner(right).max(right) + 1,
    };
    [after].into_iter().chain((!is_call).then(|| partner(left).min(left)..left + 1)).collect()
}
