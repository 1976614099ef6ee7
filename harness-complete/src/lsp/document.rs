//! An editor's text, with positions as the protocol counts them: in UTF-16 units, from 0.

use std::path::PathBuf;

use lsp_types::{Position, TextDocumentContentChangeEvent, Uri};

/// The file that a URI names, if it names one.
pub(super) fn path_of(uri: &Uri) -> Option<PathBuf> {
    url::Url::parse(uri.as_str()).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub(super) fn apply(text: &mut String, change: TextDocumentContentChangeEvent) {
    let Some(range) = change.range else { return *text = change.text };
    let (start, end) = (offset(text, range.start), offset(text, range.end));
    text.replace_range(start.min(end)..start.max(end), &change.text);
}

/// A position past the end of its line, or of the text, means that end.
pub(super) fn offset(text: &str, position: Position) -> usize {
    let mut start = 0;
    for _ in 0..position.line {
        let Some(end) = text[start..].find(['\r', '\n']) else { return text.len() };
        start += end + if text[start + end..].starts_with("\r\n") { 2 } else { 1 };
    }
    let mut units = 0;
    let line = text[start..].chars().take_while(|character| {
        units += character.len_utf16();
        units <= position.character as usize && !matches!(character, '\r' | '\n')
    });
    start + line.map(char::len_utf8).sum::<usize>()
}
