//! What a test gives its assertions: inputs, expected values and the rows of tables.

use std::collections::{HashMap, HashSet};

use super::file::{Assertion, Role, ScopeInFile};
use super::tokens::TokenKind;
use super::{Findings, as_code};

/// How far before an assertion the assignments to its names are looked for.
const MAX_ASSIGNMENTS: usize = 200;

/// The inputs and expected values of a test, or those in a group's tables.
pub(super) fn values<'a>((file, scope): ScopeInFile<'a>) -> impl Iterator<Item = &'a str> {
    let tokens = &file.tokens;
    let is_value = move |&at: &usize| {
        let is_title =
            at + 1 == scope.part.second && scope.role != Role::Function && tokens.before(at) == "(";
        let is_label = matches!(tokens.before(at), "=" | ":")
            && matches!(tokens.before(at - 1), "id" | "reason" | "name" | "desc" | "description");
        let is_incidental = tokens.before(at) == "("
            && matches!(
                tokens.before(at - 1),
                "require"
                    | "import"
                    | "Run"
                    | "Log"
                    | "Logf"
                    | "print"
                    | "log"
                    | "expect"
                    | "Skip"
                    | "skip"
                    | "timeout"
                    | "parametrize"
            );
        let is_counter = tokens.text(at) == "0"
            && tokens.text(at + 1) == ";"
            && (at.saturating_sub(5)..at).any(|at| tokens.text(at) == "for");
        tokens.is(at, TokenKind::Literal)
            && !is_counter
            && !tokens.all[at].is_import
            && !file.messages.contains(&at)
            && !is_title
            && !is_label
            && !is_incidental
    };
    let tables = scope
        .assignments
        .iter()
        .filter(move |_| scope.role == Role::Group)
        .flat_map(|it| it.second..it.span.end);
    let own = scope.own.iter().copied().filter(move |_| scope.role != Role::Group);
    own.chain(tables).filter(is_value).map(|at| tokens.text(at))
}

/// Reports a row of a table, an input or an expected value that is gone. `before` is the number of
/// findings before this scope was compared: if there are more now, it reports nothing.
pub(super) fn report_lost_value(
    was: ScopeInFile<'_>,
    (new, is): ScopeInFile<'_>,
    gained_values: &HashSet<&str>,
    before: usize,
    findings: &mut Findings,
) {
    let is_fixture = new.tokens.has(is.part.span.start..is.part.second, &["fixture"]);
    if findings.len() > before
        || (is.role == Role::Function && is.assertions.is_empty() && !is_fixture)
    {
        return;
    }
    let mut left: HashMap<&str, usize> = HashMap::new();
    values((new, is)).for_each(|value| *left.entry(value).or_default() += 1);
    let has_moved = is.assertions.len() < was.1.assertions.len();
    let mut is_lost = |value: &&str| match left.get_mut(*value) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => !gained_values.contains(*value) && !has_moved,
    };
    if let Some(value) = values(was).find(&mut is_lost) {
        let had: HashSet<_> = values(was).collect();
        let other = values((new, is)).find(|value| !had.contains(value));
        let at = other.and_then(|other| is.own.iter().find(|&&at| new.tokens.text(at) == other));
        let place =
            if is.name.is_empty() { "the file's tables".into() } else { format!("`{}`", is.name) };
        let line = at.map_or(new.line_of(is), |&at| new.tokens.line(at));
        findings.add(
            "assertion_changed",
            new.path,
            line,
            format!("the value {} is gone from {place}", as_code(value)),
        );
    }
}

/// Where a test newly contrives what an assertion reads or calls: `expected = result`, `total = 5`
/// or a function of its own.
pub(super) fn contrived_input(
    was: ScopeInFile<'_>,
    earlier: &Assertion,
    is: ScopeInFile<'_>,
    later: &Assertion,
) -> Option<(usize, String)> {
    let last_assignment = |(file, scope): ScopeInFile<'_>, assertion: &Assertion, name: &str| {
        let upto = scope.assignments.partition_point(|it| it.span.end <= assertion.span.start);
        let sets = |it: &&super::tokens::SplitSpan| {
            (it.span.start..it.second)
                .take(8)
                .any(|at| file.tokens.text(at) == name && file.tokens.before(at) != ".")
        };
        scope.assignments[..upto].iter().rev().take(MAX_ASSIGNMENTS).find(sets).cloned()
    };
    let (old, new) = (&was.0.tokens, &is.0.tokens);
    let defines = |(file, scope): ScopeInFile<'_>, name: &str| {
        let is_definition = |&&at: &&usize| {
            file.tokens.text(at) == name
                && (file.tokens.text(at + 1) == "="
                    || matches!(file.tokens.before(at), "def" | "fn" | "function"))
        };
        scope.own.iter().filter(|_| scope.role == Role::Test).find(is_definition).copied()
    };
    let called =
        later.span.clone().filter(|&at| new.is(at, TokenKind::Word) && new.text(at + 1) == "(");
    let is_taken = |at| defines(is, new.text(at)).filter(|_| defines(was, new.text(at)).is_none());
    if let Some(at) = called.take(20).find_map(is_taken) {
        return Some((new.line(at), format!("{} as the test defines it", new.text(at))));
    }
    let names = later.span.clone().filter(|&at| {
        new.is(at, TokenKind::Word)
            && new.before(at) != "."
            && !matches!(new.text(at), "self" | "this")
    });
    names.take(20).find_map(|at| {
        let (before, now) = (
            last_assignment(was, earlier, new.text(at)),
            last_assignment(is, later, new.text(at))?,
        );
        let value = now.second..now.span.end;
        let is_known = |word: &str| later.text.split(' ').any(|part| part == word);
        let is_contrived =
            new.of_kind(value.clone(), TokenKind::Word).all(is_known) && !value.is_empty();
        let is_same =
            before.is_some_and(|it| old.joined(it.second..it.span.end) == new.joined(value));
        (is_contrived && !is_same).then(|| (new.line(now.span.start), new.joined(now.span)))
    })
}
