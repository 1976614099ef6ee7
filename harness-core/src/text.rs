//! Shortening and describing text.

use std::borrow::Cow;
use std::error::Error;

/// Keeps `limit` characters of `text`, half from each end. `gap` words the cut, given the offset
/// of the first character dropped and how many were.
pub(crate) fn head_and_tail(
    text: &str,
    limit: usize,
    gap: impl FnOnce(usize, usize) -> String,
) -> Cow<'_, str> {
    let length = if text.len() <= limit { 0 } else { text.chars().count() };
    if length <= limit {
        return Cow::Borrowed(text);
    }
    let (head, dropped) = (limit.div_ceil(2), length - limit);
    let (start, rest) = split_at_char(text, head);
    let (_, end) = split_at_char(rest, dropped);
    Cow::Owned(format!("{start}\n{}\n{end}", gap(head, dropped)))
}

/// [`head_and_tail`], saying only how much was cut.
pub(crate) fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    head_and_tail(text, limit, |_, dropped| format!("[{dropped} characters cut]"))
}

pub(crate) fn split_at_char(text: &str, chars: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at))
}

/// An error and its causes on one line, leaving out a cause that its parent already quotes.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).take(8) {
        let cause = cause.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}

/// A short hash that is the same in every process and release, and that JSON tools read exactly.
pub(crate) fn fingerprint(text: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as u32
}
