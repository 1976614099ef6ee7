//! One page of numbered lines from a file of any size, in bounded memory.

use std::fmt::Write;
use std::ops::RangeInclusive;

use encoding_rs::Decoder;

use super::{Format, PAGE_BYTES, count};

const MAX_LINE_CHARS: usize = 2_000;

/// Takes a file piece by piece. Once it is full, it only counts lines.
pub(crate) struct Page {
    decoder: Decoder,
    /// CR in a file that has no LF. Elsewhere a lone CR is just a character, as it is to Grep.
    ending: Option<char>,
    first: usize,
    limit: usize,
    /// The number of the line being read, the start of it, and its full length.
    number: usize,
    line: String,
    line_chars: usize,
    after_cr: bool,
    rows: Vec<String>,
    bytes: usize,
    full: bool,
}

impl Page {
    /// How much to feed at a time.
    pub(crate) const CHUNK: usize = 1 << 20;

    pub(crate) fn new(format: Format, first: usize, limit: usize) -> Self {
        Self {
            decoder: format.decoder(),
            ending: None,
            first,
            limit,
            number: 1,
            line: String::new(),
            line_chars: 0,
            after_cr: false,
            rows: Vec::new(),
            bytes: 0,
            full: false,
        }
    }

    /// Whether there is more of the file than fits.
    pub(crate) fn is_full(&self) -> bool {
        self.full
    }

    /// Takes the file's next bytes.
    pub(crate) fn feed(&mut self, bytes: &[u8], last: bool) {
        let mut text = String::with_capacity(bytes.len() * 3 + 16);
        let _ = self.decoder.decode_to_string(bytes, &mut text, last);
        // A CR at the very end may be half of a CRLF.
        let complete = text.strip_suffix('\r').unwrap_or(&text);
        self.ending =
            self.ending.or_else(|| ['\n', '\r'].into_iter().find(|&c| complete.contains(c)));
        let ending = self.ending.unwrap_or('\n');
        for piece in text.split_inclusive(ending) {
            self.full |= self.number.saturating_sub(self.first) >= self.limit;
            self.extend_line(piece.strip_suffix(ending).unwrap_or(piece));
            if piece.ends_with(ending) {
                self.end_line();
            }
        }
        if last && self.line_chars > 0 {
            self.end_line();
        }
    }

    fn extend_line(&mut self, piece: &str) {
        if self.is_on_page() {
            self.line.extend(piece.chars().take(MAX_LINE_CHARS.saturating_sub(self.line_chars)));
        }
        self.line_chars += piece.chars().count();
        if !piece.is_empty() {
            self.after_cr = piece.ends_with('\r');
        }
    }

    fn is_on_page(&self) -> bool {
        self.number >= self.first && !self.full
    }

    fn end_line(&mut self) {
        self.full |= self.bytes + self.line.len() > PAGE_BYTES;
        if self.is_on_page() {
            let line = self.line.strip_suffix('\r').unwrap_or(&self.line);
            let mut row = format!("{}\t{line}", self.number);
            let cut = self.line_chars.saturating_sub(MAX_LINE_CHARS + usize::from(self.after_cr));
            if cut > 0 {
                let _ = write!(row, "[line cut: {} more]", count(cut, "character"));
            }
            self.bytes += row.len() + 1;
            self.rows.push(row);
        }
        self.line.clear();
        (self.number, self.line_chars, self.after_cr) = (self.number + 1, 0, false);
    }

    /// `at_end` says whether the whole file was fed. An error if the page starts past its end.
    pub(crate) fn finish(mut self, at_end: bool) -> Result<Rows, String> {
        if at_end {
            self.feed(&[], true);
        }
        let total = self.number - 1;
        if self.rows.is_empty() && total > 0 {
            let total = count(total, "line");
            return Err(format!("offset {} is past the end: the file has {total}", self.first));
        }
        Ok(Rows { first: self.first, rows: self.rows, total: at_end.then_some(total) })
    }
}

/// Lines that follow each other, each as its number, a tab and its text.
pub(crate) struct Rows {
    pub(crate) first: usize,
    pub(crate) rows: Vec<String>,
    /// The lines in the file, unless it is too large to count them.
    pub(crate) total: Option<usize>,
}

impl Rows {
    /// As many of these lines of a whole file as fit on a page.
    pub(crate) fn of(
        bytes: &[u8],
        format: Format,
        lines: RangeInclusive<usize>,
    ) -> Result<Self, String> {
        let limit = lines.end().saturating_sub(*lines.start()).saturating_add(1);
        let mut page = Page::new(format, *lines.start(), limit);
        bytes[format.bom_len..].chunks(Page::CHUNK).for_each(|chunk| page.feed(chunk, false));
        page.finish(true)
    }

    pub(crate) fn last(&self) -> usize {
        self.first - 1 + self.rows.len()
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.total.is_some_and(|total| self.last() >= total)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.rows.iter().map(|row| row.len() + 1).sum()
    }

    /// Drops lines from the end until the rest fit in `room`, but keeps one.
    pub(crate) fn fit(&mut self, room: usize) {
        let mut bytes = 0;
        let fitting = self.rows.iter().take_while(|row| {
            bytes += row.len() + 1;
            bytes <= room
        });
        self.rows.truncate(fitting.count().max(1));
    }

    /// A line that says how to go on.
    pub(crate) fn continuation(&self) -> String {
        let (first, last) = (self.first, self.last());
        let total = self.total.map_or("a file too large to count".into(), |all| all.to_string());
        format!("\n[lines {first}-{last} of {total}: continue with offset={}]", last + 1)
    }
}
