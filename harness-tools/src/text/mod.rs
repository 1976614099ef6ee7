//! Text as people really save it: encodings, line endings and indentation.
//!
//! The model sees and writes UTF-8 with LF. An edit ([`matching`]) or a patch ([`chunks`]) is found
//! in that text, and becomes splices that a [`document`] applies to the file's own bytes. [`page`]
//! and [`stream`] give the text to Read and to Grep.
//!
//! No file is encoded anew as a whole for an edit, so the bytes around a change stay as they were.
//! The price is that a file with no byte-order mark has its encoding guessed, and text that this
//! encoding cannot hold is refused.

mod chunks;
mod document;
mod indent;
mod lines;
mod matching;
mod nearest;
mod page;
mod stream;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use chunks::{Chunk, LineKind, Replacement, replacements};
pub(crate) use document::{Document, Format};
pub(crate) use matching::{edit, rewrite};
pub(crate) use page::{Page, Rows};
pub(crate) use stream::searchable;

/// The most that a page of results holds, so that the loop has no need to cut it.
pub(crate) const PAGE_BYTES: usize = 28_000;

/// Text to put in place of a range of other text.
#[derive(Debug)]
pub(crate) struct Splice {
    range: Range<usize>,
    text: String,
}

/// The first `limit` characters of a line, marked if there were more.
pub(crate) fn clip(line: &str, limit: usize) -> Cow<'_, str> {
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}[line cut]", &line[..end]).into(),
        None => line.into(),
    }
}

/// The character that is typed for a typographic dash, quote or space.
pub(crate) fn as_typed(c: char) -> char {
    match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        _ if c.is_whitespace() && !c.is_ascii() => ' ',
        _ => c,
    }
}

/// "1 line", "2 lines".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
