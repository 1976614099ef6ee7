#![doc = include_str!("../README.md")]

#[doc(hidden)]
pub mod __private;
#[cfg(feature = "grammars")]
mod clones;
#[cfg(feature = "grammars")]
mod declarations;
#[cfg(feature = "grammars")]
mod doubts;
#[cfg(feature = "grammars")]
mod imports;
#[cfg(feature = "grammars")]
mod language;
#[cfg(feature = "grammars")]
mod outline;
#[cfg(feature = "grammars")]
mod privacy;
#[cfg(feature = "grammars")]
mod references;
mod rules;
mod search;
#[cfg(feature = "grammars")]
mod shape;
#[cfg(feature = "grammars")]
mod source;
mod syntax;

use std::borrow::Cow;

#[cfg(feature = "grammars")]
pub use outline::Definition;
#[cfg(feature = "grammars")]
pub use references::Reference;
#[cfg(feature = "grammars")]
pub use source::{ParseError, Source};
pub use syntax::{SyntaxError, added_syntax_errors};

/// The largest text that is parsed.
const MAX_BYTES: usize = 4 << 20;

/// A text with no byte-order mark, and with LF for its endings. Among LFs a lone CR ends no line.
fn plain(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    match (text.contains('\r'), text.contains('\n')) {
        (false, _) => text.into(),
        (true, true) => text.replace("\r\n", "\n").into(),
        (true, false) => text.replace('\r', "\n").into(),
    }
}

/// A text on one line, with single spaces, and cut after `limit` characters.
fn one_line(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars()));
    let mut chars = words.skip(1).filter(|c| !c.is_control());
    let mut line: String = chars.by_ref().take(limit).collect();
    line.extend(chars.next().map(|_| "..."));
    line
}
