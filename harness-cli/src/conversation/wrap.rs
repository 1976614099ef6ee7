//! Breaks prose between words as it streams in. Code and tables are left for the terminal to fold,
//! so that they can be copied as they were written.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[derive(Default)]
pub(super) struct Wrap {
    column: usize,
    /// The spaces and the word that wait until it is known whether they fit.
    spaces: usize,
    word: String,
    /// The first characters of the line after its indentation, which tell code from prose.
    head: String,
    is_in_fence: bool,
}

impl Wrap {
    /// What can be printed now that `text` has come.
    pub(super) fn push(&mut self, text: &str, columns: usize) -> String {
        let mut ready = String::new();
        for c in text.chars() {
            match c {
                '\n' => {
                    ready += &(self.flush(columns) + "\n");
                    self.is_in_fence ^= self.head == "```";
                    *self = Self { is_in_fence: self.is_in_fence, ..Self::default() };
                }
                ' ' => {
                    ready += &self.flush(columns);
                    self.spaces += 1;
                }
                _ => {
                    self.head.extend((self.head.len() < 3).then_some(c));
                    self.word.push(c);
                    // Chinese and Japanese have no spaces to wait for.
                    if c.width() != Some(1) || self.word.len() >= columns {
                        ready += &self.flush(columns);
                    }
                }
            }
        }
        ready
    }

    /// The word that was waiting.
    pub(super) fn flush(&mut self, columns: usize) -> String {
        if self.word.is_empty() {
            return String::new();
        }
        let (spaces, word) = (std::mem::take(&mut self.spaces), std::mem::take(&mut self.word));
        let is_prose = !self.is_in_fence && !self.head.starts_with('|');
        let end = self.column + spaces + word.width();
        if is_prose && spaces > 0 && self.column > 0 && end >= columns {
            self.column = word.width() % columns;
            return format!("\n{word}");
        }
        self.column = end % columns;
        " ".repeat(spaces) + &word
    }

    /// Whether the cursor may be waiting at the right edge, where moving it would lose that place.
    pub(super) fn is_at_edge(&self) -> bool {
        self.column == 0
    }
}
