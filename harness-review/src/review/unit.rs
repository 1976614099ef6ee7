//! The part of a change that the model reads in one request.

use std::ops::Range;

use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::context;
use super::diff::{FileDiff, Sign};
use super::project::Project;

/// A part of a change that the model reads at once.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unit {
    /// Its file, from the repository's root.
    pub path: String,
    /// Its first line, counted from 1. In a deleted file, that is the line that it had.
    pub line: usize,
    /// Its last line.
    pub end_line: usize,
    /// All the code that is sent for it.
    pub context: String,
    /// The rules for its file, beside those for all.
    pub rules: String,
    /// Like findings that were accepted or dismissed.
    pub examples: String,
    #[serde(skip)]
    pub(super) old_path: String,
    #[serde(skip)]
    pub(super) lines: Vec<UnitLine>,
    /// Of its own code without line numbers, so it is the same when that has only moved.
    #[serde(skip)]
    pub(super) hash: u64,
}

/// A line that a claim may quote.
#[derive(Clone, Debug)]
pub(super) struct UnitLine {
    pub number: usize,
    pub sign: Sign,
    pub text: String,
    /// The name of the innermost definition around it, if any.
    pub definition: String,
}

impl Unit {
    pub(super) fn new(
        diff: &FileDiff,
        rows: &Range<usize>,
        project: &Project,
        limit: usize,
    ) -> Self {
        let line_of = |row: usize| UnitLine {
            number: diff.line(row),
            sign: diff.rows[row].sign,
            text: diff.text(row).into(),
            definition: context::around(diff, row)
                .next_back()
                .map(|it| it.name.clone())
                .unwrap_or_default(),
        };
        let mut hash = Xxh3::new();
        for row in context::view(diff, rows, limit) {
            // What lies beside a loose change is shown with it, but is no part of it.
            if rows.contains(&row) || context::around(diff, row).next().is_some() {
                hash.update(&[diff.rows[row].sign as u8]);
                hash.update(diff.text(row).as_bytes());
            }
        }
        let (line, end_line) = diff.lines(rows).into_inner();
        Self {
            path: diff.path().into(),
            line,
            end_line,
            context: context::render(diff, rows, project, limit),
            rules: String::new(),
            examples: String::new(),
            old_path: diff.old.path.clone(),
            lines: rows.clone().map(line_of).collect(),
            hash: hash.digest(),
        }
    }
}
