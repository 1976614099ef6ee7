//! What a file's name says of it.

use std::path::Path;

use super::conventions::Conventions;
use super::tokens::matches_any;

const TEST_FOLDERS: &[&str] =
    &["test", "tests", "__tests__", "spec", "specs", "testdata", "__snapshots__"];
/// For the languages that have no row in the table.
const TEST_FILES: &[&str] = &["*_test", "*_spec", "test_*", "*Test", "*Tests"];

pub(super) fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(super) fn is_test_folder(name: &str) -> bool {
    TEST_FOLDERS.contains(&name)
}

pub(super) fn is_in_test_folder(path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| is_test_folder(name(folder)))
}

/// Whether a runner would pick it up by its name alone.
pub(super) fn is_named_as_test(path: &Path) -> bool {
    let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    matches_any(
        stem,
        Conventions::of(path).map_or(TEST_FILES, |conventions| conventions.test_files),
    )
}

/// Whether its name or its folder says that it holds tests.
pub fn is_test(path: &Path) -> bool {
    is_named_as_test(path)
        || name(path) == "conftest.py"
        || (Conventions::of(path).is_none_or(|conventions| conventions.test_folders)
            && is_in_test_folder(path))
}

/// Whether [`doubts`](super::doubts) has a use for this file when it is unchanged.
pub fn may_hold_tests(path: &Path) -> bool {
    Conventions::of(path).is_some_and(|conventions| conventions.inline_tests || is_test(path))
}
