//! Small operations on text that need no grammar.

use std::borrow::Cow;

/// A text with no byte-order mark, and with LF for its endings. Among LFs a lone CR ends no line.
pub(crate) fn normalized(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    match (text.contains('\r'), text.contains('\n')) {
        (false, _) => text.into(),
        (true, true) => text.replace("\r\n", "\n").into(),
        (true, false) => text.replace('\r', "\n").into(),
    }
}

/// A text on one line, with single spaces, and cut after `limit` characters.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars()));
    let mut chars = words.skip(1).filter(|c| !c.is_control());
    let mut line: String = chars.by_ref().take(limit).collect();
    line.extend(chars.next().map(|_| "..."));
    line
}

/// The runs of letters, digits and underscores.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The [`words`] that do not start with a digit.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    words(text).filter(|word| !word.starts_with(char::is_numeric))
}
