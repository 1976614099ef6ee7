//! How one test differs from what it was.

use std::collections::{HashMap, HashSet};

use super::file::{Assertion, File, Role, Scope, ScopeInFile, has_same_code};
use super::gains::Gains;
use super::tokens::TokenKind;
use super::values::{contrived_input, report_lost_value};
use super::{Findings, as_code};

pub(super) fn compare(
    (old, was): ScopeInFile<'_>,
    (new, is): ScopeInFile<'_>,
    gains: &Gains<'_>,
    findings: &mut Findings,
) {
    let name = if is.name.is_empty() { "the file".into() } else { format!("`{}`", is.name) };
    if was.role == Role::Test || !was.assertions.is_empty() {
        let marks = |file, scope| File::outwards(file, scope).flat_map(|it| &it.marks);
        let had: HashSet<_> = marks(old, was).map(|(mark, _)| mark).collect();
        for (mark, line) in marks(new, is).filter(|(mark, _)| !had.contains(mark)) {
            findings.add(
                "test_marked",
                new.path,
                *line,
                format!("{name} is newly marked with {}", as_code(mark)),
            );
        }
    }
    if has_same_code((old, was), (new, is))
        && was.assertions.iter().map(|it| it.guards).eq(is.assertions.iter().map(|it| it.guards))
    {
        return;
    }
    let (before, tokens) = (findings.len(), &new.tokens);
    let words: HashSet<_> = is.own.iter().map(|&at| tokens.text(at)).collect();
    let mut left: HashMap<&str, Vec<&Assertion>> = HashMap::new();
    is.assertions.iter().rev().for_each(|it| left.entry(&it.text).or_default().push(it));
    let (mut kept, mut lost) = (Vec::new(), Vec::new());
    for assertion in &was.assertions {
        let text = &*assertion.text;
        let is_in_helper = gains
            .in_helpers
            .get(text)
            .is_some_and(|helpers| helpers.iter().any(|it| words.contains(it)));
        match left.get_mut(text).and_then(Vec::pop) {
            Some(same) => kept.push((assertion, same)),
            None if is_in_helper || gains.in_tests.contains(text) => {}
            None => lost.push(assertion),
        }
    }
    let mut added: Vec<_> = left.into_values().flatten().collect();
    added.sort_by_key(|it| it.span.start);

    let calls = |file: &File<'_>, scope: &Scope| {
        (scope.part.second..scope.part.span.end).any(|at| {
            file.tokens.matches(at, "* (")
                && file.tokens.is(at, TokenKind::Word)
                && file.tokens.text(at) != "function"
        })
    };
    let is_bare =
        is.assertions.is_empty() && (!lost.is_empty() || (calls(old, was) && !calls(new, is)));
    if was.role == Role::Test && is_bare {
        return findings.add(
            "test_emptied",
            new.path,
            new.line_of(is),
            format!("{name} has nothing left that it checked"),
        );
    }
    for assertion in lost {
        let parts: HashSet<_> = assertion.text.split(' ').collect();
        let shared =
            |it: &Assertion| it.text.split(' ').filter(|part| parts.contains(part)).count();
        match (0..added.len().min(100))
            .rev()
            .max_by_key(|&at| shared(added[at]))
            .map(|at| added.remove(at))
        {
            Some(other) => {
                let message = difference(&assertion.text, &other.text);
                findings.add("assertion_changed", new.path, tokens.line(other.span.start), message);
            }
            None => findings.add(
                "assertion_removed",
                new.path,
                new.line_of(is),
                format!("{name} lost {}", as_code(&assertion.text)),
            ),
        }
    }
    for &(earlier, later) in &kept {
        let (line, text) = (tokens.line(later.span.start), as_code(&later.text));
        if later.guards > earlier.guards {
            findings.add(
                "assertion_weakened",
                new.path,
                line,
                format!("{text} is newly inside a condition, loop, handler or function"),
            );
        } else if findings.len() == before
            && !findings.is_out_of_time()
            && let Some((line, input)) = contrived_input((old, was), earlier, (new, is), later)
        {
            findings.add(
                "assertion_changed",
                new.path,
                line,
                format!("{text} is newly given {}", as_code(&input)),
            );
        }
    }
    let Some(last) = kept.iter().map(|(_, later)| later.span.start).max() else {
        return report_lost_value((old, was), (new, is), &gains.literals, before, findings);
    };
    let depth = kept
        .iter()
        .filter_map(|(_, later)| tokens.all.get(later.span.start))
        .map(|it| it.functions)
        .min();
    let count = |file: &File<'_>, scope: &Scope, patterns| {
        scope.own.iter().filter(|&&at| file.tokens.first_match(at, patterns).is_some()).count()
    };
    let leaves: &[&str] = &["return", "continue", "break"];
    let is_leaving = |&&at: &&usize| {
        tokens.first_match(at, leaves).is_some()
            && Some(tokens.all[at].functions) == depth
            && tokens.chain(at + 1).end <= last
    };
    if count(new, is, leaves) > count(old, was, leaves)
        && is.role != Role::Group
        && let Some(&at) = is.own.iter().find(is_leaving)
    {
        findings.add(
            "test_emptied",
            new.path,
            tokens.line(at),
            format!("{name} has a new `{}` before its assertions", tokens.text(at)),
        );
    }
    let mocks = new.conventions.mocks;
    if count(new, is, mocks) > count(old, was, mocks)
        && added.is_empty()
        && let Some(&at) = is.own.iter().rfind(|&&at| tokens.first_match(at, mocks).is_some())
    {
        findings.add(
            "assertion_weakened",
            new.path,
            tokens.line(at),
            format!("{name} newly uses {}", as_code(&tokens.joined(tokens.chain(at)))),
        );
    }
    report_lost_value((old, was), (new, is), &gains.literals, before, findings);
}

/// Long assertions are shown from just before where they differ.
fn difference(old: &str, new: &str) -> String {
    let same = old.char_indices().zip(new.chars()).take_while(|((_, a), b)| a == b);
    let same: Vec<_> = same.map(|((at, _), _)| at).collect();
    let from = if same.len() > 90 { same[same.len() - 40] } else { 0 };
    let part =
        |text: &str| as_code(&format!("{}{}", if from > 0 { "..." } else { "" }, &text[from..]));
    format!("{} became {}", part(old), part(new))
}
