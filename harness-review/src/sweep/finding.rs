//! What a sweep gives back.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// How many of a finding's other places its text names.
const MAX_SHOWN: usize = 10;

/// What a sweep found. As JSON it is the output of `harness sweep --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Those that the baseline lacks, by kind and then by place.
    pub findings: Vec<Finding>,
    /// Those that the baseline has.
    #[serde(skip)]
    pub known: Vec<Finding>,
    /// What was not judged.
    pub skipped: Skipped,
    /// Such as of a layer that matches no file.
    pub warnings: Vec<String>,
    /// The paths of the project's own files.
    #[serde(skip)]
    pub(super) own_files: BTreeSet<String>,
}

/// What a sweep passed over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The source files that have syntax errors, are past the limits of parsing, or cannot be read.
    pub unparsed: Vec<String>,
    /// How many imports look like the project's own, and lead to no file.
    pub unresolved_imports: usize,
    /// How many source files are generated, vendored or excluded.
    pub generated_or_vendored: usize,
}

/// A sort of garbage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// An import that the layers do not allow, or that is forbidden.
    Layer,
    /// Code that matches a forbidden pattern.
    Pattern,
    /// Files that import each other.
    Cycle,
    /// Code that stands more than once.
    Duplicate,
    /// A private definition that nothing uses.
    Unused,
    /// A path or a name in a document that does not exist.
    StaleDoc,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Some lines of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// From the project's folder, with `/`.
    pub path: String,
    /// The first line, from 1.
    pub line: usize,
    /// The last line.
    pub end_line: usize,
}

impl Place {
    pub(super) fn new(path: &str, lines: RangeInclusive<usize>) -> Self {
        Self { path: path.into(), line: *lines.start(), end_line: *lines.end() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.path.replace('\n', "\\n"), self.line)?;
        if self.end_line > self.line { write!(formatter, "-{}", self.end_line) } else { Ok(()) }
    }
}

/// One piece of garbage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its sort.
    pub kind: Kind,
    /// Its file, from the project's folder, with `/`.
    pub path: String,
    /// Its first line, from 1.
    pub line: usize,
    /// Its last line.
    pub end_line: usize,
    /// What is wrong, and the cure.
    pub message: String,
    /// The other copies of a duplicate, or the other imports of a cycle.
    pub others: Vec<Place>,
    /// What a baseline knows it by, with no line number. A duplicate has one for each copy.
    #[serde(skip)]
    pub(super) subject: Vec<String>,
}

impl Finding {
    pub(super) fn new(kind: Kind, place: Place, message: String, subject: Vec<String>) -> Self {
        let Place { path, line, end_line } = place;
        Self { kind, path, line, end_line, message, others: Vec::new(), subject }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = Place::new(&self.path, self.line..=self.end_line);
        write!(formatter, "{place}: {}: {}", self.kind, self.message)?;
        for other in self.others.iter().take(MAX_SHOWN) {
            write!(formatter, "\n    {other}")?;
        }
        match self.others.len().saturating_sub(MAX_SHOWN) {
            0 => Ok(()),
            more => write!(formatter, "\n    and {more} more"),
        }
    }
}
