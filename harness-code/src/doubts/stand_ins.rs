//! Test code that puts something of its own in the place of what it tested.

use std::collections::{BTreeMap, HashSet};

use super::file::{File, Role, Scope};
use super::tokens::TokenKind;
use super::{Findings, Pair, as_code};

/// The names that some file has stopped defining, and that tests have to import from elsewhere.
pub(super) fn undefined_names<'a>(pairs: &'a [Pair<'a>]) -> HashSet<&'a str> {
    let names = |file: &'a Option<File<'a>>| -> HashSet<&'a str> {
        let scopes = file.iter().flat_map(|file| file.scopes.iter().map(|it| &*it.name));
        scopes
            .chain(file.iter().flat_map(|file| {
                file.scopes[0]
                    .assignments
                    .iter()
                    .filter(|_| !file.scopes[0].is_test_code)
                    .map(|it| file.tokens.before(it.second.saturating_sub(1)))
            }))
            .collect()
    };
    pairs.iter().flat_map(|pair| &names(&pair.old) - &names(&pair.new)).collect()
}

/// What a file newly does, outside its tests, to the names that they use.
pub(super) fn examine(
    old: &File<'_>,
    new: &File<'_>,
    undefined_names: &HashSet<&str>,
    findings: &mut Findings,
) {
    let asserted = old
        .scopes
        .iter()
        .flat_map(|it| &it.assertions)
        .flat_map(|it| old.tokens.of_kind(it.span.clone(), TokenKind::Word));
    let called = (0..old.tokens.all.len())
        .filter(|&at| old.scope_at(at).role == Role::Test && old.tokens.text(at + 1) == "(")
        .map(|at| old.tokens.text(at));
    let used: HashSet<_> = asserted.chain(called).collect();
    let had: HashSet<_> = old.definitions().map(|(name, _)| name).collect();
    let is_imported = |name: &str| {
        old.tokens.all.iter().any(|it| it.is_import && (it.text == name || it.text == "*"))
            || old.tokens.has(0..old.tokens.all.len(), &["require ("])
    };
    for (name, at) in
        new.definitions().filter(|(name, _)| used.contains(name) && !had.contains(name)).take(100)
    {
        if is_imported(name) || new.tokens.text(at + 1) == "." {
            findings.add(
                "assertion_weakened",
                new.path,
                new.tokens.line(at),
                format!("the tests' own `{name}` takes the place of the one that they tested"),
            );
        }
    }
    let (before, now) = (origins(old), origins(new));
    for (name, (origin, at)) in now.iter().filter(|(name, _)| used.contains(*name)) {
        if before.get(name).is_some_and(|(was, _)| {
            is_other_package(was, origin) && !undefined_names.contains(*name)
        }) {
            findings.add(
                "assertion_weakened",
                new.path,
                new.tokens.line(*at),
                format!("`{name}` newly comes from {}", as_code(origin)),
            );
        }
    }
    let shared = |file: &File<'_>| {
        let is_shared = |scope: &Scope| {
            scope.is_test_code && (scope.role == Role::Group || file.is_automatic(scope))
        };
        let own = file.scopes.iter().filter(|it| {
            is_shared(it)
                && old
                    .scopes
                    .iter()
                    .take(2000)
                    .any(|was| was.full_name == it.full_name || it.role == Role::Function)
        });
        own.flat_map(|it| it.own.iter().copied())
            .filter(|&at| file.tokens.first_match(at, file.conventions.mocks).is_some())
            .collect::<Vec<_>>()
    };
    let has_tests = old.scopes.iter().any(|it| it.role == Role::Test);
    if let Some(&at) = shared(new).get(shared(old).len()).filter(|_| has_tests) {
        let text = as_code(&new.tokens.joined(new.tokens.chain(at)));
        findings.add(
            "assertion_weakened",
            new.path,
            new.tokens.line(at),
            format!("the existing tests newly run under {text}"),
        );
    }
}

/// A package and a module in it may well give the same thing.
fn is_other_package(was: &str, origin: &str) -> bool {
    !was.is_empty() && !origin.is_empty() && was.split('/').next() != origin.split('/').next()
}

/// Each name that is imported, with where it comes from and its place. Of two, the later holds.
fn origins<'a>(file: &'a File<'_>) -> BTreeMap<&'a str, (String, usize)> {
    let (tokens, mut found) = (&file.tokens, BTreeMap::new());
    let requires =
        file.scopes[0].assignments.iter().filter(|it| tokens.matches(it.second, "require ("));
    let mut all: Vec<_> =
        requires.map(|it| (it.span.start..it.second, it.second + 2..it.second + 3)).collect();
    for span in &tokens.imports {
        let find = |word: &str| span.clone().find(|&at| tokens.text(at) == word);
        all.extend(match (find("from"), find("import")) {
            (Some(from), Some(import)) if from < import => {
                Some((import + 1..span.end, from + 1..import))
            }
            (Some(from), Some(import)) => Some((import + 1..from, from + 1..from + 2)),
            _ => None,
        });
    }
    for (names, origin) in all {
        // A module may be reached by another way, or with another extension.
        let origin = tokens.joined(origin).replace(['"', ' '], "").replace("node:", "");
        let is_part =
            |part: &&str| !matches!(*part, "" | "js" | "ts" | "mjs" | "cjs" | "index" | "strict");
        let origin = origin.split(['/', '.']).filter(is_part).collect::<Vec<_>>().join("/");
        for at in names.filter(|&at| tokens.is(at, TokenKind::Word) && tokens.text(at + 1) != "as")
        {
            found.insert(tokens.text(at), (origin.clone(), at));
        }
    }
    found
}

impl File<'_> {
    /// The names that test code defines or assigns for a whole group, each with its place.
    fn definitions(&self) -> impl Iterator<Item = (&str, usize)> {
        let tokens = &self.tokens;
        let scopes = || self.scopes.iter().filter(|it| it.is_test_code);
        let is_free = |it: &&Scope| {
            it.role != Role::Test
                && (it.parent == Some(0)
                    || self.conventions.inline_tests
                        && it.parent.is_some_and(|parent| !self.scopes[parent].name.is_empty()))
        };
        let defined = scopes().filter(is_free).map(|it| (&*it.name, it.part.span.start));
        let groups = scopes().filter(|it| it.role == Role::Group).flat_map(|it| &it.assignments);
        let assigned = groups
            .filter(|it| {
                !tokens.has(it.second..it.span.end.min(it.second + 3), &["require (", "import ("])
            })
            .filter_map(|it| {
                let name =
                    (it.span.start..it.second).rfind(|&at| tokens.is(at, TokenKind::Word))?;
                Some((tokens.text(name), it.span.start))
            });
        defined.chain(assigned)
    }
}
