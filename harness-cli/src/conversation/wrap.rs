//! Fits styled text to a width: prose is broken between words, and a single row is cut.

use unicode_width::UnicodeWidthChar;

use super::style::Style;
use crate::terminal::escape_controls;

/// Text with a style for each character.
pub(super) type Row = Vec<(Style, char)>;

/// In Chinese and Japanese, no row starts with one of these.
const CLOSING: &str = "，。、；：！？）」』】》";

/// Control characters are spelled out here, so that they count towards the width.
pub(super) fn styled(style: Style, text: &str) -> Row {
    escape_controls(text).replace('\t', "    ").chars().map(|c| (style, c)).collect()
}

/// It errs on the wide side, as terminals differ over emoji.
pub(super) fn columns_of(c: char) -> usize {
    const AS_EMOJI: char = '\u{fe0f}';
    if c == AS_EMOJI { 1 } else { c.width().unwrap_or(1) }
}

pub(super) fn width(row: &[(Style, char)]) -> usize {
    row.iter().map(|&(_, c)| columns_of(c)).sum()
}

pub(super) fn text_width(text: &str) -> usize {
    text.chars().map(columns_of).sum()
}

/// Breaks one line into rows of at most `room` columns. A longer word has a row to itself and is
/// left for the terminal to fold, so that a path or a URL can be copied.
pub(super) fn wrap(line: &[(Style, char)], room: usize) -> Vec<Row> {
    let is_one_word = |&(_, a): &(Style, char), &(_, b): &(Style, char)| match (a, b) {
        (' ', _) | ('\u{200d}', _) => true,
        (_, ' ') => false,
        (_, '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}') => true,
        _ if columns_of(b) == 0 || CLOSING.contains(b) => true,
        // Chinese and Japanese have no spaces to wait for.
        _ => columns_of(a) < 2 && columns_of(b) < 2,
    };
    let (mut rows, mut row, mut used) = (Vec::new(), Row::new(), 0);
    for mut word in line.chunk_by(is_one_word) {
        if used > 0 && used + width(word) > room {
            word = &word[word.iter().take_while(|(_, c)| *c == ' ').count()..];
            if word.is_empty() {
                continue;
            }
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        row.extend(word);
        used += width(word);
    }
    rows.push(row);
    rows
}

/// The start of `text`, with a mark if that is not all.
pub(super) fn fit(text: &str, columns: usize) -> String {
    match text_width(text) <= columns {
        true => text.into(),
        false => within(text.chars(), columns).collect(),
    }
}

/// The end of `text`, with a mark if that is not all.
pub(super) fn fit_end(text: &str, columns: usize) -> String {
    match text_width(text) <= columns {
        true => text.into(),
        false => Vec::from_iter(within(text.chars().rev(), columns)).iter().rev().collect(),
    }
}

fn within(text: impl Iterator<Item = char>, columns: usize) -> impl Iterator<Item = char> {
    let mut used = 1;
    let fits = move |c: &char| {
        used += columns_of(*c);
        used <= columns
    };
    text.take_while(fits).chain((columns > 0).then_some('…'))
}
