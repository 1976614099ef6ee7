//! What the tests gained in a change, so that an assertion or a value that only moved is not lost.

use std::collections::{HashMap, HashSet};

use super::file::{Role, ScopeInFile};
use super::values::values;

/// The assertions and values that turn up where they were not before.
#[derive(Default)]
pub(super) struct Gains<'a> {
    pub(super) in_tests: HashSet<&'a str>,
    /// With each helper's name.
    pub(super) in_helpers: HashMap<&'a str, Vec<&'a str>>,
    pub(super) literals: HashSet<&'a str>,
}

impl<'a> Gains<'a> {
    pub(super) fn of(
        matched: &[(ScopeInFile<'a>, ScopeInFile<'a>)],
        fresh: &[ScopeInFile<'a>],
    ) -> Self {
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
                    _ => gains.in_tests.extend(file.is_picked_up().then_some(text)),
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
