//! Writing JSON straight into a buffer, and reading it leniently.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

/// Appends JSON to a buffer that is one block of a longer text.
pub(super) struct Out<'a> {
    pub buffer: &'a mut Vec<u8>,
    /// Where the buffer starts in the whole text.
    pub start: usize,
}

impl<'a> Out<'a> {
    pub(super) fn new(buffer: &'a mut Vec<u8>) -> Self {
        Self { buffer, start: 0 }
    }

    /// Text that is JSON already.
    pub(super) fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.buffer.extend_from_slice(json.as_ref());
        self
    }

    /// A string or a [`Value`], neither of which can fail to serialise.
    pub(super) fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        let written = serde_json::to_writer(&mut *self.buffer, value);
        debug_assert!(written.is_ok());
        self
    }

    /// The same for text that may be long, such as a result.
    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        self.raw("\"").unquoted(text).raw("\"")
    }

    /// Text within a string whose quotes the caller writes. Results are most of what a turn encodes,
    /// so this takes eight bytes at a time where serde takes one.
    pub(super) fn unquoted(&mut self, text: &str) -> &mut Self {
        let (mut buffer, mut rest) = (std::mem::take(self.buffer), text.as_bytes());
        buffer.reserve(rest.len() + rest.len() / 8);
        while let Some((word, after)) = rest.split_first_chunk() {
            buffer.extend_from_slice(word);
            rest = match plain_bytes(u64::from_le_bytes(*word)) {
                8.. => after,
                plain => {
                    buffer.truncate(buffer.len() - (word.len() - plain));
                    push_escaped(&mut buffer, word[plain]);
                    &rest[plain + 1..]
                }
            };
        }
        rest.iter().for_each(|&byte| push_escaped(&mut buffer, byte));
        *self.buffer = buffer;
        self
    }

    /// Goes before each item of a list: a comma, unless it is the first.
    pub(super) fn item(&mut self, any_yet: &mut bool) -> &mut Self {
        self.raw(if std::mem::replace(any_yet, true) { "," } else { "" })
    }

    /// One more field of an object that has some already.
    pub(super) fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.raw(",").value(name).raw(":").value(value)
    }

    /// The offset of the next byte in the whole text.
    pub(super) fn offset(&self) -> usize {
        self.start + self.buffer.len()
    }
}

#[inline(always)]
fn push_escaped(buffer: &mut Vec<u8>, byte: u8) {
    let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit)];
    let letter = match byte {
        b'"' | b'\\' => byte,
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        0x08 => b'b',
        0x0c => b'f',
        ..0x20 => return buffer.extend([b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte & 15)]),
        _ => return buffer.push(byte),
    };
    buffer.extend_from_slice(&[b'\\', letter]);
}

/// How many of eight bytes come before the first that a JSON string must escape.
fn plain_bytes(word: u64) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // Sets the top bit of each byte under `limit`. A borrow can mark only bytes after the first.
    let under = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |byte: u8| under(word ^ (ONES * u64::from(byte)), 1);
    let marks = (under(word, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7);
    marks.trailing_zeros() as usize / 8
}

/// Lays `patch` over `fields`, object by object. A null in either removes its field.
pub(crate) fn merge(fields: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (name, value) in patch {
        match (fields.get_mut(name), value) {
            (Some(Value::Object(inner)), Value::Object(patch)) => merge(inner, patch),
            _ => drop(fields.insert(name.clone(), value.clone())),
        }
    }
    fields.retain(|_, value| !value.is_null());
}

/// A call's arguments as every server accepts them back: a JSON object, if only an empty one.
pub(super) fn object_or_empty(arguments: &str) -> &str {
    match serde_json::from_str::<Map<String, Value>>(arguments) {
        Ok(_) => arguments,
        Err(_) => "{}",
    }
}

pub(super) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// A counter, which is zero if it is missing.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().or(value.as_f64().map(|number| number as u64)).unwrap_or(0)
}

/// A string field, which is empty if it is missing.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of an array, which has none if it is missing.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A field that is nearly always a string, borrowed if it can be. Any other JSON is kept too,
/// boxed, as an event has many such fields and is moved several times while it is read.
#[derive(Default)]
pub(super) enum Loose<'a> {
    #[default]
    Null,
    Text(Cow<'a, str>),
    Other(Box<Value>),
}

impl Loose<'_> {
    /// The string, which is empty if the field is anything else.
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Null | Self::Other(_) => "",
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Loose<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LooseVisitor)
    }
}

struct LooseVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Loose<'de>, E> {
            Ok(Loose::Other(Box::new(value.into())))
        }
    )*};
}

impl<'de> Visitor<'de> for LooseVisitor {
    type Value = Loose<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Loose<'de>, E> {
        Ok(Loose::Text(text.into()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Loose<'de>, E> {
        Ok(Loose::Text(text.to_owned().into()))
    }

    fn visit_unit<E: Error>(self) -> Result<Loose<'de>, E> {
        Ok(Loose::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Loose<'de>, A::Error> {
        Box::deserialize(SeqAccessDeserializer::new(items)).map(Loose::Other)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Loose<'de>, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(fields)).map(Loose::Other)
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
}
