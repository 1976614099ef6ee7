//! Draws output as a terminal would: escape codes go, and a redrawn line keeps its last state.
//!
//! Unlike a terminal it never blanks a line, and keeps an error that was drawn over.

use super::errors::{Severity, severity};
use super::{Line, shape};

const ESCAPE: char = '\x1b';
const BACKSPACE: char = '\x08';
/// How far back the cursor can go. No terminal is taller.
const SCREEN_ROWS: usize = 200;
const LONGEST_CODE: usize = 4096;

pub(super) fn has_controls(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'\x1b' | b'\r' | b'\x08'))
}

/// The lines as they are, but for escape codes if those are to go.
pub(super) fn split(output: &str, strips_codes: bool) -> Vec<Line<'_>> {
    let stripped = |(text, offset)| match strips_codes && str::contains(text, ESCAPE) {
        true => Line::new(without_codes(text), offset),
        false => Line::new(text, offset),
    };
    with_offsets(output).map(stripped).collect()
}

fn with_offsets(output: &str) -> impl Iterator<Item = (&str, usize)> {
    output.split('\n').scan(0, |next, text| {
        Some((text, std::mem::replace(next, *next + text.chars().count() + 1)))
    })
}

pub(crate) fn without_codes(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once(ESCAPE) {
        plain += before;
        text = code(after).1;
    }
    plain + text
}

/// The lines that are left on the screen, and how many earlier states were drawn over.
pub(super) fn draw(output: &str) -> (Vec<Line<'_>>, usize) {
    let mut screen = Screen::default();
    for (text, offset) in with_offsets(output) {
        screen.offset = offset;
        if screen.row == screen.rows.len() && !has_controls(text.trim_end_matches('\r')) {
            screen.rows.push(Line::new(text, offset));
        } else {
            screen.write(text);
        }
        screen.row += 1;
    }
    let Screen { mut rows, overwritten_errors, redrawn, .. } = screen;
    if !overwritten_errors.is_empty() {
        let mut all: Vec<_> =
            overwritten_errors.into_iter().chain(rows.into_iter().enumerate()).collect();
        all.sort_by_key(|(row, _)| *row);
        rows = all.into_iter().map(|(_, line)| line).collect();
    }
    (rows, redrawn)
}

#[derive(Default)]
struct Screen<'a> {
    rows: Vec<Line<'a>>,
    row: usize,
    offset: usize,
    /// What has been written since the cursor was last at the start of a row.
    stroke: String,
    /// How many of its characters the next text goes over.
    back: usize,
    /// Errors that were drawn over, with their rows.
    overwritten_errors: Vec<(usize, Line<'a>)>,
    redrawn: usize,
}

impl Screen<'_> {
    fn write(&mut self, mut text: &str) {
        while let Some(at) = text.find([ESCAPE, BACKSPACE, '\r']) {
            self.print(&text[..at]);
            let control = char::from(text.as_bytes()[at]);
            text = &text[at + 1..];
            match control {
                BACKSPACE => self.back = self.back.saturating_add(1),
                ESCAPE => {
                    let (action, rest) = code(text);
                    action.into_iter().for_each(|(letter, count)| self.act(letter, count));
                    text = rest;
                }
                _ => self.end_stroke(),
            }
        }
        self.print(text);
        self.end_stroke();
    }

    fn act(&mut self, letter: u8, count: usize) {
        match (letter, count) {
            (b'A' | b'F', _) => {
                self.end_stroke();
                let top = self.rows.len().saturating_sub(SCREEN_ROWS);
                self.row = self.row.saturating_sub(count.max(1)).max(top);
            }
            (b'B' | b'E', _) => {
                self.end_stroke();
                self.row = self.row.saturating_add(count.max(1)).min(self.rows.len());
            }
            (b'G', 0 | 1) | (b'K', 2) => self.end_stroke(),
            (b'D', _) => self.back = self.back.saturating_add(count.max(1)),
            // What is placed elsewhere on the screen must not run into what came before.
            (b'C' | b'G' | b'H' | b'f', _) if !self.stroke.is_empty() => self.print(" "),
            _ => {}
        }
    }

    fn print(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        if let Some(back) = std::mem::take(&mut self.back).checked_sub(1) {
            match self.stroke.char_indices().nth_back(back) {
                Some((at @ 1.., _)) => {
                    self.stroke.truncate(at);
                    self.redrawn += 1;
                }
                _ => self.end_stroke(),
            }
        }
        self.stroke += text;
    }

    fn end_stroke(&mut self) {
        self.back = 0;
        let stroke = std::mem::take(&mut self.stroke);
        let Some(row) = self.rows.get_mut(self.row) else {
            return self.rows.push(Line::new(stroke, self.offset));
        };
        if stroke.trim().is_empty() {
            return;
        }
        let old = std::mem::replace(&mut row.text, stroke.into());
        if shape(&old) != shape(&row.text) && severity(&old) == Severity::Error {
            self.overwritten_errors.push((self.row, Line::new(old, row.offset)));
        } else if !old.trim().is_empty() {
            self.redrawn += 1;
        }
    }
}

/// Reads the code that follows an escape. Gives its letter and first number if it has those, and
/// the text after it. What is not a whole code is left as text.
fn code(text: &str) -> (Option<(u8, usize)>, &str) {
    let bytes = &text.as_bytes()[..text.len().min(LONGEST_CODE)];
    let end_from = |start: usize, within: std::ops::RangeInclusive<u8>| {
        let end = start + bytes[start..].iter().position(|byte| !within.contains(byte))?;
        (b'0'..=b'~').contains(&bytes[end]).then_some(end)
    };
    match bytes.first() {
        Some(b'[') => end_from(1, b' '..=b'?').map_or((None, text), |end| {
            let count = text[1..end].split(';').next().and_then(|count| count.parse().ok());
            (Some((bytes[end], count.unwrap_or(0))), &text[end + 1..])
        }),
        // A title, a link or the like. If an escape ends it, that is read as the next code.
        Some(b']' | b'P' | b'_' | b'^' | b'X') => {
            match bytes.iter().position(|byte| matches!(byte, b'\x07' | b'\x1b')) {
                Some(end) if bytes[end] == b'\x07' => (None, &text[end + 1..]),
                Some(end) if text[end + 1..].starts_with('\\') => (None, &text[end..]),
                _ => (None, text),
            }
        }
        Some(_) => (None, end_from(0, b'#'..=b'/').map_or(text, |end| &text[end + 1..])),
        None => (None, text),
    }
}
