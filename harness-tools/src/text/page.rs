//! One page of numbered lines from a file of any size, in bounded memory.

use std::fmt::Write;

use encoding_rs::Decoder;

use super::{Format, PAGE_BYTES, count};

const MAX_LINE_CHARS: usize = 2_000;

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
    text: String,
    full: bool,
}

impl Page {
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
            text: String::new(),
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
        let telling = text.strip_suffix('\r').unwrap_or(&text);
        self.ending =
            self.ending.or_else(|| ['\n', '\r'].into_iter().find(|&c| telling.contains(c)));
        let ending = self.ending.unwrap_or('\n');
        for piece in text.split_inclusive(ending) {
            self.full |= self.number.saturating_sub(self.first) >= self.limit;
            if self.full {
                return;
            }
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
        if self.number >= self.first {
            self.line.extend(piece.chars().take(MAX_LINE_CHARS.saturating_sub(self.line_chars)));
        }
        self.line_chars += piece.chars().count();
        if !piece.is_empty() {
            self.after_cr = piece.ends_with('\r');
        }
    }

    fn end_line(&mut self) {
        if self.number >= self.first {
            if self.text.len() + self.line.len() > PAGE_BYTES {
                self.full = true;
                return;
            }
            let line = self.line.strip_suffix('\r').unwrap_or(&self.line);
            let _ = write!(self.text, "{}\t{line}", self.number);
            let cut = self.line_chars.saturating_sub(MAX_LINE_CHARS + usize::from(self.after_cr));
            if cut > 0 {
                let _ = write!(self.text, "[line cut: {} more]", count(cut, "character"));
            }
            self.text.push('\n');
        }
        self.line.clear();
        (self.number, self.line_chars, self.after_cr) = (self.number + 1, 0, false);
    }

    /// The page, with a word on how to go on. An error if it starts past the end.
    pub(crate) fn finish(mut self) -> Result<String, String> {
        match self.number - 1 {
            _ if self.full => Ok(format!(
                "{}[more lines follow: continue with offset={}]",
                self.text, self.number
            )),
            0 => Ok("[the file is empty]".into()),
            lines if self.text.is_empty() => Err(format!(
                "offset {} is past the end: the file has {}",
                self.first,
                count(lines, "line")
            )),
            _ => {
                self.text.pop();
                Ok(self.text)
            }
        }
    }
}
