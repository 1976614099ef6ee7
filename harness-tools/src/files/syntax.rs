//! Tells the model at once when a change breaks a file's syntax, which saves it a run of the tests.

use std::path::Path;

use crate::text::Document;

/// Lines for the end of a result, or nothing if the change added no error. This blocks.
pub(super) fn note(name: &str, old: &[u8], new: &[u8]) -> String {
    let (Some(old), Some(new)) = (Document::new(old), Document::new(new)) else {
        return String::new();
    };
    let errors = harness_code::added_syntax_errors(Path::new(name), &old.text, &new.text);
    let lines: String = errors.iter().map(|error| format!("\n{error}")).collect();
    match errors.is_empty() {
        true => lines,
        false => format!("\nThe change was made, but it leaves a syntax error in {name}:{lines}"),
    }
}
