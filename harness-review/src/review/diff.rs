//! One file's two versions, line against line. The diff is made here, so that no attribute or
//! setting of git's can hide a line.

use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::language::Language;
use super::lexer::{Line, lex};
use super::symbols::Symbols;

/// The unchanged lines on each side of a hunk, as git has them.
pub(super) const MARGIN: usize = 3;
/// After this the rest of a file's diff is coarser, and still right.
const DIFF_TIME: Duration = Duration::from_secs(5);
const LINE_CHARS: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Same,
    Added,
    Removed,
}

/// A line of the diff, with its index in each version. Where a version lacks it, that is the index
/// of the line that follows there.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub sign: Sign,
    pub old: usize,
    pub new: usize,
}

pub(super) struct Version {
    pub path: String,
    pub lines: Vec<String>,
    pub lexed: Vec<Line>,
    symbols: OnceLock<Symbols>,
}

impl Version {
    fn new(path: &str, language: &'static Language, text: &str) -> Self {
        let lines = lines_of(text);
        Self { path: path.into(), lexed: lex(language, &lines), lines, symbols: OnceLock::new() }
    }

    pub(super) fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| Symbols::of(&self.path, &self.lines))
    }
}

pub(super) fn lines_of(text: &str) -> Vec<String> {
    match text.contains('\n') {
        true => text.lines().map(String::from).collect(),
        false => text.split_terminator('\r').map(String::from).collect(),
    }
}

pub(super) struct FileDiff {
    pub language: &'static Language,
    pub old: Version,
    pub new: Version,
    pub rows: Vec<Row>,
    pub is_deleted: bool,
}

impl FileDiff {
    pub(super) fn new([old_path, path]: [&str; 2], old: &str, new: Option<&str>) -> Self {
        let (language, is_deleted) = (Language::of(path), new.is_none());
        let old = Version::new(old_path, language, old);
        let new = Version::new(path, language, new.unwrap_or_default());
        let deadline = Some(Instant::now() + DIFF_TIME);
        let mut rows = Vec::new();
        let (mut at_old, mut at_new) = (0, 0);
        for op in capture_diff_slices_deadline(Algorithm::Myers, &old.lines, &new.lines, deadline) {
            let (tag, olds, news) = op.as_tag_tuple();
            let runs = match tag {
                DiffTag::Equal => [(Sign::Same, olds.len()), (Sign::Same, 0)],
                _ => [(Sign::Removed, olds.len()), (Sign::Added, news.len())],
            };
            for sign in runs.into_iter().flat_map(|(sign, count)| std::iter::repeat_n(sign, count))
            {
                rows.push(Row { sign, old: at_old, new: at_new });
                at_old += usize::from(sign != Sign::Added);
                at_new += usize::from(sign != Sign::Removed);
            }
        }
        Self { language, old, new, rows, is_deleted }
    }

    pub(super) fn path(&self) -> &str {
        &self.new.path
    }

    /// The runs of changed rows in `rows`, joined where at most `gap` unchanged ones part them.
    pub(super) fn runs(&self, rows: Range<usize>, gap: usize) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for at in rows.filter(|at| self.rows[*at].sign != Sign::Same) {
            match runs.last_mut() {
                Some(run) if at - run.end <= gap => run.end = at + 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs
    }

    pub(super) fn hunks(&self) -> Vec<Range<usize>> {
        self.runs(0..self.rows.len(), 2 * MARGIN)
    }

    pub(super) fn widened(&self, rows: &Range<usize>, by: usize) -> Range<usize> {
        rows.start.saturating_sub(by)..(rows.end + by).min(self.rows.len())
    }

    /// The indexes of the lines that `rows` have in the old version and in the new.
    pub(super) fn sides(&self, rows: &Range<usize>) -> [Range<usize>; 2] {
        let at = |row: usize| {
            self.rows
                .get(row)
                .map_or((self.old.lines.len(), self.new.lines.len()), |it| (it.old, it.new))
        };
        let (start, end) = (at(rows.start), at(rows.end));
        [start.0..end.0, start.1..end.1]
    }

    /// The version that a row is read from, and its index there.
    pub(super) fn source_of(&self, row: usize) -> (&Version, usize) {
        let Row { sign, old, new } = self.rows[row];
        if sign == Sign::Removed { (&self.old, old) } else { (&self.new, new) }
    }

    pub(super) fn text(&self, row: usize) -> &str {
        let (version, at) = self.source_of(row);
        &version.lines[at]
    }

    /// A row's line in the file as it is now or, if that is deleted, as it was.
    pub(super) fn line(&self, row: usize) -> usize {
        let Row { old, new, .. } = self.rows[row];
        if self.is_deleted { old + 1 } else { (new + 1).min(self.new.lines.len()).max(1) }
    }

    pub(super) fn lines(&self, rows: &Range<usize>) -> RangeInclusive<usize> {
        self.line(rows.start)..=self.line(rows.end - 1)
    }

    /// The rows that these lines of the new version have, with those removed among them.
    pub(super) fn rows_of(&self, lines: &RangeInclusive<usize>) -> Range<usize> {
        let before = |line: usize| self.rows.partition_point(|row| row.new + 1 < line);
        before(*lines.start())..before(lines.end() + 1)
    }

    /// A row as the model reads it.
    pub(super) fn numbered_row(&self, row: usize) -> String {
        let (line, text) = (self.line(row).to_string(), self.text(row));
        match self.rows[row].sign {
            Sign::Same => numbered(&line, ' ', text),
            Sign::Added => numbered(&line, '+', text),
            Sign::Removed => numbered(if self.is_deleted { &line } else { "" }, '-', text),
        }
    }
}

pub(super) fn numbered(number: &str, sign: char, text: &str) -> String {
    match text.char_indices().nth(LINE_CHARS) {
        Some((end, _)) => {
            format!("{number:>4} {sign}{} [the rest of this line is cut]\n", &text[..end])
        }
        None => format!("{number:>4} {sign}{text}\n"),
    }
}
