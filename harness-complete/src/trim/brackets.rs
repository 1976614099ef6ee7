//! Finds the brackets of a text that are outside its strings and comments.
//!
//! Code that is being typed seldom parses, and a parser's repairs move the very brackets that are
//! asked about. So this only scans, which also serves languages that have no grammar here.

use std::ops::Range;

use crate::language::Language;

pub(super) const OPENERS: &[u8; 3] = b"([{";
pub(super) const CLOSERS: &[u8; 3] = b")]}";

#[derive(Clone, Copy)]
pub(super) struct Bracket {
    pub(super) at: usize,
    /// Its place in [`OPENERS`] or [`CLOSERS`].
    pub(super) kind: usize,
    pub(super) opens: bool,
}

#[derive(Default)]
pub(super) struct Scan {
    pub(super) brackets: Vec<Bracket>,
    /// The strings and comments.
    pub(super) quoted: Vec<Range<usize>>,
}

pub(super) fn scan(text: &str, language: &Language) -> Scan {
    let (mut scan, mut at, text) = (Scan::default(), 0, text.as_bytes());
    while let Some(&byte) = text.get(at) {
        if let Some(length) = quoted_length(&text[at..], language) {
            scan.quoted.push(at..at + length);
            at += length;
            continue;
        }
        for (kinds, opens) in [(OPENERS, true), (CLOSERS, false)] {
            scan.brackets.extend(kinds.iter().position(|it| *it == byte).map(|kind| Bracket {
                at,
                kind,
                opens,
            }));
        }
        at += 1;
    }
    scan
}

/// The length of the string or comment that starts a text, if one does.
fn quoted_length(text: &[u8], language: &Language) -> Option<usize> {
    let line = || &text[..text.iter().position(|&it| it == b'\n').unwrap_or(text.len())];
    let to_end = |length: Option<usize>| length.or(Some(text.len()));
    match text {
        _ if text.starts_with(language.comment.as_bytes()) => Some(line().len()),
        [b'/', b'*', ..] if language.comment == "//" => to_end(through(text, b"*/", false)),
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => {
            to_end(through(text, &text[..3], true))
        }
        [b'`', ..] => through(text, b"`", language.single_quotes),
        [b'"', ..] => through(&text[..text.len().min(4_096)], b"\"", true)
            .filter(|&length| !language.single_quotes || !text[..length].contains(&b'\n')),
        [b'\'', ..] if language.single_quotes => {
            through(&text[..text.len().min(4_096)], b"'", true)
                .filter(|&length| !text[..length].contains(&b'\n'))
        }
        [b'\'', b'\\', _, b'\'', ..] => Some(4),
        [b'\'', _, b'\'', ..] => Some(3),
        // An escaped bracket, as in a regular expression.
        [b'\\', b'(' | b')' | b'[' | b']' | b'{' | b'}', ..] => Some(2),
        _ => None,
    }
}

/// The length through the first `end` after an opening mark of the same length.
fn through(text: &[u8], end: &[u8], has_escapes: bool) -> Option<usize> {
    let mut at = end.len();
    while !text.get(at..)?.starts_with(end) {
        at += if has_escapes && text.get(at) == Some(&b'\\') { 2 } else { 1 };
    }
    Some(at + end.len())
}
