//! What the chunks of a stream repeat, which is most of their bytes. It is parsed once, and from
//! then on only compared. A chunk that differs in any other way is parsed in full.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Map;

use crate::wire::json::Loose;

/// The id, time and model with which every chunk of a stream starts. They are half of its bytes and
/// none is used, so they are parsed once.
#[derive(Default)]
pub(super) struct Header {
    /// Up to the comma before `choices`. Empty if the first chunk has anything else there.
    text: Option<String>,
    rest: String,
}

impl Header {
    fn of(chunk: &str) -> Option<&str> {
        let header = &chunk[..chunk.find(r#","choices":"#)? + 1];
        let fields: Map<_, _> = serde_json::from_str(&format!(r#"{header}"":0}}"#)).ok()?;
        let is_used = |name: &&str| fields.contains_key(*name);
        (!["choices", "usage", "error", "message", "detail"].iter().any(is_used)).then_some(header)
    }

    /// `chunk` as an object without the header.
    pub(super) fn strip<'a>(&'a mut self, chunk: &'a str) -> &'a str {
        let header = self.text.get_or_insert_with(|| Self::of(chunk).unwrap_or_default().into());
        let Some(rest) = chunk.strip_prefix(&**header).filter(|_| !header.is_empty()) else {
            return chunk;
        };
        self.rest.clear();
        self.rest.extend(["{", rest]);
        &self.rest
    }
}

/// The previous chunk, if all that it added to the reply was text.
#[derive(Default)]
pub(super) struct TextChunk {
    json: String,
    /// Where its text stands, quotes included.
    literal: Option<Range<usize>>,
}

impl TextChunk {
    /// `text` must be a slice of `json`. It is `None` for a chunk that added anything else.
    pub(super) fn remember(&mut self, json: &str, text: Option<&str>) {
        self.literal = text.map(|text| {
            json.clone_into(&mut self.json);
            let start = text.as_ptr().addr() - json.as_ptr().addr();
            start - 1..start + text.len() + 1
        });
    }

    /// The text of the next chunk, if that differs from this one in nothing else.
    pub(super) fn text_of<'a>(&self, next: &'a str) -> Option<Cow<'a, str>> {
        let Range { start, end } = *self.literal.as_ref()?;
        let literal = next.strip_prefix(&self.json[..start])?.strip_suffix(&self.json[end..])?;
        match serde_json::from_str(literal) {
            Ok(Loose::Text(text)) => Some(text),
            _ => None,
        }
    }
}
