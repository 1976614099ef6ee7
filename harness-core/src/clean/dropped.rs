//! Saves the errors from the middle of a stream that is too long to capture whole.

use std::collections::{HashMap, VecDeque};

use super::errors::{Severity, severity};
use super::{shape, terminal};

/// Picks the errors, with the lines around them, from a stream that is too long to keep.
#[derive(Clone, Debug, Default)]
pub(crate) struct DroppedErrors {
    kept: String,
    line: Vec<u8>,
    before: VecDeque<Vec<u8>>,
    /// How many more lines belong to the last error.
    after: usize,
    times_kept: HashMap<u64, u8>,
    searched: usize,
}

impl DroppedErrors {
    const KEPT_BYTES: usize = 64 << 10;
    const SEARCHED_BYTES: usize = 256 << 20;
    const LINE_BYTES: usize = 1000;
    const LINES_BEFORE: usize = 3;
    const LINES_AFTER: usize = 10;
    /// So that one error in a loop does not crowd out the others.
    const TIMES: u8 = 3;

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.searched = self.searched.saturating_add(bytes.len());
        if self.searched > Self::SEARCHED_BYTES {
            return;
        }
        for part in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if self.kept.len() >= Self::KEPT_BYTES {
                return;
            }
            self.line.extend(&part[..part.len().min(Self::LINE_BYTES - self.line.len())]);
            if matches!(part.last(), Some(b'\n' | b'\r')) {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let plain = |line: &[u8]| terminal::without_codes(String::from_utf8_lossy(line).trim_end());
        let text =
            if self.line.len() > 3 || self.after > 0 { plain(&self.line) } else { String::new() };
        if !text.is_empty() && severity(&text) == Severity::Error && self.is_wanted(&text) {
            if self.after == 0 && !self.kept.is_empty() {
                self.kept += "[...]\n";
            }
            self.kept.extend(self.before.drain(..).map(|line| plain(&line) + "\n"));
            self.after = Self::LINES_AFTER + 1;
        }
        if self.after > 0 {
            self.after -= 1;
            self.kept.extend([&text, "\n"]);
        } else {
            let is_full = self.before.len() == Self::LINES_BEFORE;
            let spare = if is_full { self.before.pop_front() } else { None };
            self.before.push_back(std::mem::replace(&mut self.line, spare.unwrap_or_default()));
        }
        self.line.clear();
    }

    fn is_wanted(&mut self, error: &str) -> bool {
        let times = self.times_kept.entry(shape(error)).or_default();
        *times = times.saturating_add(1);
        *times <= Self::TIMES
    }

    /// Whole lines, each with its line end.
    pub(crate) fn lines(&self) -> &str {
        &self.kept
    }
}
