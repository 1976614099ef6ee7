//! What a model is shown, before any family's markers.

use serde::Serialize;

use crate::Cursor;

const PREFIX_BYTES: usize = 6_000;
const SUFFIX_BYTES: usize = 2_000;
/// The prefix starts at a multiple of this, so typing moves its start only now and then.
const PREFIX_STEP: usize = 1_500;

/// The text around a cursor, and parts of other files. All of it has LF for its line endings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Prompt {
    /// The file, from the project's root.
    #[serde(skip)]
    pub path: String,
    /// The project's name, for the families that take one.
    #[serde(skip)]
    pub project: String,
    /// The text before the cursor.
    pub prefix: String,
    /// The text after it.
    pub suffix: String,
    /// Parts of other files, one entry a file.
    pub snippets: Vec<Snippet>,
}

/// Lines and signatures from one other file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Snippet {
    /// The file, from the project's root.
    pub path: String,
    /// Whole lines, with an empty one where some are left out.
    pub text: String,
}

impl Prompt {
    /// The text around a cursor, with no other files.
    pub fn around(cursor: &Cursor) -> Self {
        let (before, after) = (cursor.before(), cursor.after());
        let start = before.len().saturating_sub(PREFIX_BYTES).next_multiple_of(PREFIX_STEP);
        let mut prefix = &before[before.ceil_char_boundary(start)..];
        if start > 0
            && let Some(end) = prefix.find('\n').filter(|&end| end < PREFIX_STEP)
        {
            prefix = &prefix[end + 1..];
        }
        let mut suffix = &after[..after.floor_char_boundary(SUFFIX_BYTES)];
        if suffix.len() < after.len()
            && let Some(end) = suffix.rfind('\n').filter(|&end| end > 0)
        {
            suffix = &suffix[..=end];
        }
        let path = cursor.path.to_string_lossy().into();
        Self { path, prefix: prefix.into(), suffix: suffix.into(), ..Self::default() }
    }

    /// Adds lines of another file, for a program that has its own retrieval.
    pub fn add_snippet(&mut self, path: impl Into<String>, text: impl Into<String>) {
        let mut text = text.into();
        if !text.ends_with('\n') {
            text.push('\n');
        }
        self.snippets.push(Snippet { path: path.into(), text });
    }
}
