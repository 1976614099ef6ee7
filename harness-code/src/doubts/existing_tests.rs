//! What became of the tests that were there before.

use std::collections::HashMap;
use std::path::Path;

use super::compare::compare;
use super::file::{File, Role, Scope, ScopeInFile, has_same_code};
use super::gains::Gains;
use super::{Findings, Pair, stand_ins};

pub(super) fn examine(pairs: &[Pair<'_>], findings: &mut Findings) {
    let (mut matched, mut gone, mut added) = (Vec::new(), Vec::new(), Vec::new());
    let undefined_names = stand_ins::undefined_names(pairs);
    for Pair { old, new } in pairs {
        let mut named: HashMap<&str, Vec<ScopeInFile<'_>>> = HashMap::new();
        for in_file in test_code(new) {
            named.entry(&in_file.1.full_name).or_default().push(in_file);
        }
        // Of several with one name, those that are as they were pair up first.
        let mut changed = Vec::new();
        for was in test_code(old).take_while(|_| !findings.is_out_of_time()) {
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
        added.extend(unmatched);
        if let (Some(old), Some(new)) = (old, new) {
            stand_ins::examine(old, new, &undefined_names, findings);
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
        if !has_left && !added.iter().any(|is| is.1.name == link.name) {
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
        match successor(was, &added).filter(|_| !findings.is_out_of_time()) {
            Some(at) => matched.push((was, added.remove(at))),
            None => removed.push(was),
        }
    }
    let gains = Gains::of(&matched, &added);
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
        if !findings.is_out_of_time() {
            compare(was, is, &gains, findings);
        }
    }
}

fn test_code<'a>(file: &'a Option<File<'a>>) -> impl Iterator<Item = ScopeInFile<'a>> {
    let all = file.iter().flat_map(|file| file.scopes.iter().map(move |scope| (file, scope)));
    all.filter(|(_, scope)| scope.is_test_code && !scope.is_replaced)
}

/// The new scope that an old one was moved or renamed to.
fn successor((old, was): ScopeInFile<'_>, added: &[ScopeInFile<'_>]) -> Option<usize> {
    let body = |file: &File<'_>, scope: &Scope| {
        file.tokens.joined(scope.part.second.min(scope.part.span.end)..scope.part.span.end)
    };
    let old_body = body(old, was);
    let likeness = |&(new, is): &ScopeInFile<'_>| {
        let is_run = new.is_picked_up() || !old.is_picked_up();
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
    let scored = added.iter().enumerate().rev().filter_map(|(at, is)| Some((likeness(is)?, at)));
    scored.max_by_key(|(likeness, _)| *likeness).map(|(_, at)| at)
}
