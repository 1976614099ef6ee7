//! The syntax errors that a change added.
//!
//! A false alarm sends a model to mend good code, and grammars lag behind their languages. So
//! whatever is in doubt goes unreported.
//!
//! `code` judges the languages that have a grammar, with `brackets` to name the likeliest cause, and
//! `data` judges JSON, TOML and YAML.

#[cfg(feature = "grammars")]
mod brackets;
#[cfg(feature = "grammars")]
mod code;
mod data;

#[cfg(feature = "grammars")]
pub use code::is_broken;

use std::collections::HashSet;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::{MAX_BYTES, normalized};

/// One mistake often makes a parser stumble several times.
const MAX_ERRORS: usize = 3;
/// Past this the comparison gets coarser, and more lines count as changed.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// A place where a text breaks its language's syntax. It displays as `line 3: expected ...`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    line: usize,
    message: String,
    /// The lines that the parser could not make sense of.
    span: RangeInclusive<usize>,
}

impl SyntaxError {
    fn new(line: usize, message: impl AsRef<str>) -> Self {
        Self { line, message: crate::one_line(message.as_ref(), 120), span: line..=line }
    }

    /// The line in the new text, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// What is wrong, in a few words on one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether it is in or next to these lines, which count from 0.
    fn touches(&self, lines: &Range<usize>) -> bool {
        *self.span.start() <= lines.end + 1 && *self.span.end() >= lines.start
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.message)
    }
}

/// The first three syntax errors that `new` has and `old` did not, for a file with this name.
///
/// `old` is empty for a new file. An error that was there before does not count, even if it has
/// moved. There are none for a language that is not known, or a text past the limits of parsing.
/// This may take seconds on a large text, so async code should call it on a blocking thread.
pub fn added_syntax_errors(path: impl AsRef<Path>, old: &str, new: &str) -> Vec<SyntaxError> {
    if old.len().max(new.len()) > MAX_BYTES {
        return Vec::new();
    }
    let (path, old, new) = (path.as_ref(), &*normalized(old), &*normalized(new));
    let mut errors = match data::Format::of(path) {
        Some(format) => data::added(format, old, new),
        #[cfg(feature = "grammars")]
        None => code::added(path, old, new).unwrap_or_default(),
        #[cfg(not(feature = "grammars"))]
        None => Vec::new(),
    };
    errors.sort_by_key(|error| error.line);
    errors.dedup_by_key(|error| error.line);
    errors.truncate(MAX_ERRORS);
    // An error at the very end belongs to the last line that there is.
    let last = new.trim_end().lines().count().max(1);
    errors.iter_mut().for_each(|error| error.line = error.line.clamp(1, last));
    errors
}

/// Those of the errors `after` a change that it caused.
///
/// In a text that had errors, a parser recovers in ways that any change can alter. So an error
/// counts only if it is where something changed, and all was well there before.
fn caused_by_change(
    old: &str,
    before: &[SyntaxError],
    new: &str,
    mut after: Vec<SyntaxError>,
) -> Vec<SyntaxError> {
    if before.is_empty() {
        return after;
    }
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let deadline = Some(Instant::now() + DIFF_TIME);
    let mut changes = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    changes.retain(|change| {
        change.tag() != DiffTag::Equal
            && !before.iter().any(|error| error.touches(&change.old_range()))
    });
    let text_at = |lines: &[&str], error: &SyntaxError| {
        lines.get(error.line.saturating_sub(1)).map(|line| line.trim().to_owned())
    };
    let known: HashSet<_> = before.iter().map(|error| text_at(&old, error)).collect();
    after.retain(|error| {
        !known.contains(&text_at(&new, error))
            && changes.iter().any(|change| error.touches(&change.new_range()))
    });
    after
}
