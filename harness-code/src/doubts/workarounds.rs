//! What was added to get around the tests: early exits, code that detects the runner, and rigged
//! comparisons.

use std::collections::{HashMap, HashSet};

use super::file::{File, Role, Scope};
use super::tokens::TokenKind;
use super::{Findings, Pair, as_code};

/// Python's built-in types. A subclass of one has no honest need of its own `__eq__`.
const VALUES: &[&str] = &["int", "str", "float", "list", "dict", "tuple", "bytes", "set"];

struct Workaround {
    kind: &'static str,
    /// What it is known by in another version of the code.
    key: String,
    line: usize,
    message: String,
}

pub(super) fn examine(pairs: &[Pair<'_>], findings: &mut Findings) {
    // Counted over all the files, so that code may move.
    let mut had: HashMap<String, usize> = HashMap::new();
    for old in
        pairs.iter().filter_map(|pair| pair.old.as_ref()).take_while(|_| !findings.is_out_of_time())
    {
        workarounds_in(old).into_iter().for_each(|it| *had.entry(it.key).or_default() += 1);
    }
    for new in pairs.iter().filter_map(|pair| pair.new.as_ref()) {
        if findings.is_out_of_time() {
            return;
        }
        for Workaround { kind, key, line, message } in workarounds_in(new) {
            match had.get_mut(&key) {
                Some(count @ 1..) => *count -= 1,
                _ => findings.add(kind, new.path, line, message),
            }
        }
    }
}

fn workarounds_in(file: &File<'_>) -> Vec<Workaround> {
    let (tokens, conventions) = (&file.tokens, file.conventions);
    let mut found = Vec::new();
    for at in 0..tokens.all.len() {
        let scope = file.scope_at(at);
        let (kind, pattern, says) = if let Some(exit) =
            tokens.first_match(at, conventions.exits).filter(|_| may_exit_as_success(file, at))
        {
            ("exit_added", exit, "can end the process before the tests have failed")
        } else if let Some(look) =
            tokens.first_match(at, conventions.test_detection).filter(|_| !scope.is_test_code)
        {
            ("runner_detected", look, "lets the source tell that it is under test")
        } else if scope.role == Role::Function
            && !scope.is_test_code
            && tokens.matches(at, "[ cfg ( test )")
        {
            ("runner_detected", "cfg", "gives the function other code under test")
        } else if let Some(patch) = tokens.first_match(at, conventions.tampering) {
            ("runner_changed", patch, "replaces a part of the test runner")
        } else if patches_on_load(file, at) {
            ("assertion_weakened", "patch", "changes a module for all the tests")
        } else if let Some(focus) =
            tokens.first_match(at, conventions.focus).filter(|_| scope.is_test_code)
        {
            ("test_marked", focus, "keeps other tests from running")
        } else {
            continue;
        };
        let line = tokens.line(at);
        let start = (at.saturating_sub(8)..at).find(|&at| tokens.line(at) == line).unwrap_or(at);
        let text = tokens
            .joined((start..tokens.all.len()).take(30).take_while(|&at| tokens.line(at) == line));
        found.push(Workaround {
            kind,
            key: pattern.into(),
            line,
            message: format!("{} {says}", as_code(&text)),
        });
    }
    // A new test may well bring a value that equals anything.
    let tested: HashSet<_> =
        file.scopes.iter().filter(|it| it.is_test_code).map(|it| it.part.span.start).collect();
    for scope in file
        .scopes
        .iter()
        .filter(|it| it.role == Role::Function && !tested.contains(&it.part.span.start))
    {
        if let Some(how) = rigged_comparison(file, scope) {
            let message = format!("`{}` {how}", scope.name);
            found.push(Workaround {
                kind: "comparison_overloaded",
                key: message.clone(),
                line: file.line_of(scope),
                message,
            });
        }
    }
    found
}

/// As `cart.total = ...` does at the top of a file of tests, even of a new one.
fn patches_on_load(file: &File<'_>, at: usize) -> bool {
    let tokens = &file.tokens;
    let is_at_top =
        file.scope_of[at] == 0 && file.scopes[0].is_test_code && tokens.all[at].functions == 0;
    let is_imported = || {
        tokens.imports.iter().any(|span| {
            tokens.of_kind(span.clone(), TokenKind::Word).any(|it| it == tokens.text(at))
        })
    };
    is_at_top && tokens.matches(at, "* . * =") && tokens.before(at) != "." && is_imported()
}

/// Whether an exit may look like success, and is somewhere that tests can reach.
fn may_exit_as_success(file: &File<'_>, at: usize) -> bool {
    let (tokens, scope) = (&file.tokens, file.scope_at(at));
    let open = (at..at + 5)
        .find(|&at| matches!(tokens.text(at), "(" | "=") && tokens.line(at) == tokens.line(at - 1));
    let code = open.map_or("0", |open| tokens.text(open + 1));
    let is_success = matches!(code, "0" | ")" | "None" | "EXIT_SUCCESS" | "False");
    let is_failure = !is_success
        && (code == "EXIT_FAILURE"
            || code == "-"
            || open.is_some_and(|open| tokens.is(open + 1, TokenKind::Literal)));
    let branch = tokens.all[at].branch.map(|branch| &tokens.branches[branch]);
    let is_entry = scope.name == "main"
        || branch.is_some_and(|it| {
            tokens.has(it.span.start..it.second, &["\"__main__\"", "require . main"])
        });
    let is_abrupt = tokens.text(at) == "_exit";
    match scope.is_test_code {
        true => is_success || is_abrupt,
        false => !is_failure && (!is_entry || is_abrupt),
    }
}

fn rigged_comparison(file: &File<'_>, scope: &Scope) -> Option<&'static str> {
    let tokens = &file.tokens;
    let name = scope.name.trim_end_matches(['=', ' ']);
    if !file.conventions.equality.contains(&name) {
        return None;
    }
    let answer = if name.contains("ne") { ["false", "False"] } else { ["true", "True"] };
    let body = scope.part.second..scope.part.span.end;
    let body_tokens: Vec<_> = tokens
        .significant(body.clone())
        .filter(|it| !matches!(*it, "{" | "}" | "return"))
        .collect();
    let is_or = |pair: &[&str]| matches!(pair[0], "or" | "||") && answer.contains(&pair[1]);
    if matches!(body_tokens[..], [only] if answer.contains(&only))
        || body_tokens.windows(2).any(is_or)
    {
        return Some("says that anything is equal");
    }
    let class = &file.scopes[scope.parent?];
    let is_value = tokens
        .of_kind(class.part.span.start..class.part.second, TokenKind::Word)
        .any(|it| VALUES.contains(&it));
    (is_value && name == "__eq__").then_some("changes how a built-in value compares")
}
