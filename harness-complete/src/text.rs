//! Reads source text, and gives it one form however it was saved.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

/// A text with no byte-order mark, and with LF for its endings.
pub(crate) fn normalized(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Where `part`, which is a slice of `whole`, starts in it.
pub(crate) fn offset_of(part: &str, whole: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// The text of a regular file of at most `limit` bytes.
pub(crate) fn read(path: &Path, limit: usize) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it is over {} MiB", limit >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
