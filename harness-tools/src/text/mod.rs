//! Text as people really save it: encodings, line endings and indentation.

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

pub(crate) use chunks::{Chunk, Fate, Replacement, replacements};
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
pub(crate) fn plain(c: char) -> char {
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
