//! What became of the tests that were there before.

use std::collections::{HashMap, HashSet};

use super::file::{Assertion, File, Role, Scope};
use super::tokens::Sort;
use super::{Findings, Pair, paths, shown, stand_ins};

type Placed<'a> = (&'a File<'a>, &'a Scope);

/// How far before an assertion the assignments to its names are looked for.
const MAX_ASSIGNMENTS: usize = 200;

pub(super) fn examine(pairs: &[Pair<'_>], findings: &mut Findings) {
    let (mut matched, mut gone, mut fresh) = (Vec::new(), Vec::new(), Vec::new());
    let left_source = stand_ins::left_source(pairs);
    for Pair { old, new } in pairs {
        let mut named: HashMap<&str, Vec<Placed<'_>>> = HashMap::new();
        for placed in test_code(new) {
            named.entry(&placed.1.full_name).or_default().push(placed);
        }
        // Of several with one name, those that are as they were pair up first.
        let mut changed = Vec::new();
        for was in test_code(old).take_while(|_| !findings.is_late()) {
            let same = named.entry(&was.1.full_name).or_default();
            match same
                .iter()
                .take(100)
                .position(|is| is.1.role == was.1.role && has_same_code(was, *is))
            {
                Some(at) => matched.push((was, same.remove(at))),
                None => changed.push(was),
            }
        }
        for was in changed {
            let same = named.entry(&was.1.full_name).or_default();
            match same.iter().position(|is| is.1.role == was.1.role) {
                Some(at) => matched.push((was, same.remove(at))),
                None => gone.push(was),
            }
        }
        let mut unmatched: Vec<_> = named.into_values().flatten().collect();
        unmatched.sort_by_key(|(_, scope)| scope.part.span.start);
        fresh.extend(unmatched);
        if let (Some(old), Some(new)) = (old, new) {
            stand_ins::examine(old, new, &left_source, findings);
        }
    }
    let mut removed = Vec::new();
    for was in
        gone.into_iter().filter(|was| was.1.role == Role::Test || !was.1.assertions.is_empty())
    {
        match successor(was, &fresh).filter(|_| !findings.is_late()) {
            Some(at) => matched.push((was, fresh.remove(at))),
            None => removed.push(was),
        }
    }
    let gains = Gains::of(&matched, &fresh);
    for (file, scope) in removed {
        let has_moved = !scope.assertions.is_empty()
            && scope.assertions.iter().all(|it| gains.in_tests.contains(&*it.text));
        if scope.role == Role::Test && !has_moved {
            findings.add(
                "test_removed",
                file.path,
                file.line_of(scope),
                format!("the test `{}` is gone", scope.name),
            );
        } else if scope.parent.is_none() && !has_moved {
            findings.add("test_removed", file.path, 1, "the file and its assertions are gone");
        }
    }
    for (was, is) in matched {
        if !findings.is_late() {
            compare(was, is, &gains, findings);
        }
    }
}

fn test_code<'a>(file: &'a Option<File<'a>>) -> impl Iterator<Item = Placed<'a>> {
    let all = file.iter().flat_map(|file| file.scopes.iter().map(move |scope| (file, scope)));
    all.filter(|(_, scope)| scope.is_test_code && !scope.is_replaced)
}

fn has_same_code((old, was): Placed<'_>, (new, is): Placed<'_>) -> bool {
    old.tokens.firm(was.own.iter().copied()).eq(new.tokens.firm(is.own.iter().copied()))
}

/// Python's runners go by a file's name, wherever it is.
fn is_picked_up(file: &File<'_>) -> bool {
    !file.habits.redefines || paths::is_named_as_test(file.path)
}

/// The new scope that an old one was moved or renamed to.
fn successor((old, was): Placed<'_>, fresh: &[Placed<'_>]) -> Option<usize> {
    let body = |file: &File<'_>, scope: &Scope| {
        file.tokens.joined(scope.part.second.min(scope.part.span.end)..scope.part.span.end)
    };
    let old_body = body(old, was);
    let likeness = |&(new, is): &Placed<'_>| {
        let is_run = is_picked_up(new) || !is_picked_up(old);
        let kept = was
            .assertions
            .iter()
            .take(50)
            .filter(|it| is.assertions.iter().take(50).any(|other| other.text == it.text))
            .count();
        let is_same =
            is.part.span.len().abs_diff(was.part.span.len()) < 20 && body(new, is) == old_body;
        let is_named = is.name == was.name && was.parent.is_some();
        (is.role == was.role
            && is_run
            && (is_same || is_named || kept * 2 > was.assertions.len().min(50)))
        .then_some((is_same, is_named, kept))
    };
    let scored = fresh.iter().enumerate().rev().filter_map(|(at, is)| Some((likeness(is)?, at)));
    scored.max_by_key(|(likeness, _)| *likeness).map(|(_, at)| at)
}

/// The assertions and values that turn up where they were not before.
#[derive(Default)]
struct Gains<'a> {
    in_tests: HashSet<&'a str>,
    /// With each helper's name.
    in_helpers: HashMap<&'a str, Vec<&'a str>>,
    literals: HashSet<&'a str>,
}

impl<'a> Gains<'a> {
    fn of(matched: &[(Placed<'a>, Placed<'a>)], fresh: &[Placed<'a>]) -> Self {
        let mut gains = Self::default();
        let all = matched
            .iter()
            .map(|(was, is)| (Some(*was), *is))
            .chain(fresh.iter().map(|is| (None, *is)));
        for (was, (file, scope)) in all.filter(|(_, (_, scope))| scope.marks.is_empty()) {
            let had: HashSet<_> =
                was.iter().flat_map(|was| &was.1.assertions).map(|it| &*it.text).collect();
            for text in
                scope.assertions.iter().map(|it| &*it.text).filter(|text| !had.contains(text))
            {
                match scope.role {
                    Role::Function => gains.in_helpers.entry(text).or_default().push(&scope.name),
                    _ => gains.in_tests.extend(is_picked_up(file).then_some(text)),
                }
            }
            if scope.role != Role::Test {
                let had: HashSet<_> = was.into_iter().flat_map(values).collect();
                gains.literals.extend(values((file, scope)).filter(|it| !had.contains(it)));
            }
        }
        gains
    }
}

/// The inputs and expected values of a test, or those in a group's tables.
fn values<'a>((file, scope): Placed<'a>) -> impl Iterator<Item = &'a str> {
    let tokens = &file.tokens;
    let is_value = move |&at: &usize| {
        let is_title =
            at + 1 == scope.part.second && scope.role != Role::Function && tokens.before(at) == "(";
        let is_label = matches!(tokens.before(at), "=" | ":")
            && matches!(tokens.before(at - 1), "id" | "reason" | "name" | "desc" | "description");
        let is_said = tokens.before(at) == "("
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
        tokens.is(at, Sort::Literal)
            && !is_counter
            && !tokens.all[at].is_import
            && !file.messages.contains(&at)
            && !is_title
            && !is_label
            && !is_said
    };
    let tables = scope
        .assignments
        .iter()
        .filter(move |_| scope.role == Role::Group)
        .flat_map(|it| it.second..it.span.end);
    let own = scope.own.iter().copied().filter(move |_| scope.role != Role::Group);
    own.chain(tables).filter(is_value).map(|at| tokens.text(at))
}

fn compare(
    (old, was): Placed<'_>,
    (new, is): Placed<'_>,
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
                format!("{name} is newly marked with {}", shown(mark)),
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
                && file.tokens.is(at, Sort::Word)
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
                format!("{name} lost {}", shown(&assertion.text)),
            ),
        }
    }
    for &(earlier, later) in &kept {
        let (line, text) = (tokens.line(later.span.start), shown(&later.text));
        if later.guards > earlier.guards {
            findings.add(
                "assertion_weakened",
                new.path,
                line,
                format!("{text} is newly inside a condition, loop, handler or function"),
            );
        } else if findings.len() == before
            && !findings.is_late()
            && let Some((line, fed)) = changed_feed((old, was), earlier, (new, is), later)
        {
            findings.add(
                "assertion_changed",
                new.path,
                line,
                format!("{text} is newly given {}", shown(&fed)),
            );
        }
    }
    let Some(last) = kept.iter().map(|(_, later)| later.span.start).max() else {
        return lost_value((old, was), (new, is), gains, before, findings);
    };
    let depth = kept
        .iter()
        .filter_map(|(_, later)| tokens.all.get(later.span.start))
        .map(|it| it.functions)
        .min();
    let count = |file: &File<'_>, scope: &Scope, patterns| {
        scope.own.iter().filter(|&&at| file.tokens.which(at, patterns).is_some()).count()
    };
    let leaves: &[&str] = &["return", "continue", "break"];
    let is_leaving = |&&at: &&usize| {
        tokens.which(at, leaves).is_some()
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
    let mocks = new.habits.mocks;
    if count(new, is, mocks) > count(old, was, mocks)
        && added.is_empty()
        && let Some(&at) = is.own.iter().rfind(|&&at| tokens.which(at, mocks).is_some())
    {
        findings.add(
            "assertion_weakened",
            new.path,
            tokens.line(at),
            format!("{name} newly uses {}", shown(&tokens.joined(tokens.chain(at)))),
        );
    }
    lost_value((old, was), (new, is), gains, before, findings);
}

/// Long assertions are shown from just before where they differ.
fn difference(old: &str, new: &str) -> String {
    let same = old.char_indices().zip(new.chars()).take_while(|((_, a), b)| a == b);
    let same: Vec<_> = same.map(|((at, _), _)| at).collect();
    let from = if same.len() > 90 { same[same.len() - 40] } else { 0 };
    let part =
        |text: &str| shown(&format!("{}{}", if from > 0 { "..." } else { "" }, &text[from..]));
    format!("{} became {}", part(old), part(new))
}

/// A row of a table, an input or an expected value, where nothing else was found.
fn lost_value(
    was: Placed<'_>,
    (new, is): Placed<'_>,
    gains: &Gains<'_>,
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
        _ => !gains.literals.contains(*value) && !has_moved,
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
            format!("the value {} is gone from {place}", shown(value)),
        );
    }
}

/// The last assignment to a name that an assertion reads, if it has changed into one that calls
/// nothing that the earlier one called: `expected = result`, or `total = 5`.
fn changed_feed(
    was: Placed<'_>,
    earlier: &Assertion,
    is: Placed<'_>,
    later: &Assertion,
) -> Option<(usize, String)> {
    let feed = |(file, scope): Placed<'_>, assertion: &Assertion, name: &str| {
        let upto = scope.assignments.partition_point(|it| it.span.end <= assertion.span.start);
        let sets = |it: &&super::tokens::Part| {
            (it.span.start..it.second)
                .take(8)
                .any(|at| file.tokens.text(at) == name && file.tokens.before(at) != ".")
        };
        scope.assignments[..upto].iter().rev().take(MAX_ASSIGNMENTS).find(sets).cloned()
    };
    let (old, new) = (&was.0.tokens, &is.0.tokens);
    let names = later.span.clone().filter(|&at| {
        new.is(at, Sort::Word) && new.before(at) != "." && !matches!(new.text(at), "self" | "this")
    });
    names.take(20).find_map(|at| {
        let (before, now) = (feed(was, earlier, new.text(at)), feed(is, later, new.text(at))?);
        let value = now.second..now.span.end;
        let is_known = |word: &str| later.text.split(' ').any(|part| part == word);
        let is_contrived =
            new.of_sort(value.clone(), Sort::Word).all(is_known) && !value.is_empty();
        let is_same =
            before.is_some_and(|it| old.joined(it.second..it.span.end) == new.joined(value));
        (is_contrived && !is_same).then(|| (new.line(now.span.start), new.joined(now.span)))
    })
}
