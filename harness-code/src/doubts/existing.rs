//! What became of the tests that were there before.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::compare::compare;
use super::file::{File, Role, Scope};
use super::values::values;
use super::{Findings, Pair, paths, stand_ins};

pub(super) type Placed<'a> = (&'a File<'a>, &'a Scope);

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
    // As `mod tests;` does, with no body of its own.
    let links_tests = |it: &Scope| {
        it.role == Role::Group && it.parent.is_some() && it.part.second == it.part.span.end
    };
    for (file, link) in gone.iter().filter(|was| links_tests(was.1)) {
        let is_named = |path: &Path| {
            path.iter().any(|part| Path::new(part).file_stem() == Some(link.name.as_ref()))
        };
        let has_left = pairs
            .iter()
            .any(|it| it.new.is_none() && it.old.as_ref().is_some_and(|old| is_named(old.path)));
        if !has_left && !fresh.iter().any(|is| is.1.name == link.name) {
            findings.add(
                "test_removed",
                file.path,
                file.line_of(link),
                format!("the module `{}` is left out of the tests", link.name),
            );
        }
    }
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

pub(super) fn has_same_code((old, was): Placed<'_>, (new, is): Placed<'_>) -> bool {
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
pub(super) struct Gains<'a> {
    pub(super) in_tests: HashSet<&'a str>,
    /// With each helper's name.
    pub(super) in_helpers: HashMap<&'a str, Vec<&'a str>>,
    pub(super) literals: HashSet<&'a str>,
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
