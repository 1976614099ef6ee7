//! Tells an entry that a later release wrote from one that is damaged.
//!
//! Serde reports an unknown variant through a method of the reader's error type, and JSON's error
//! type keeps only a sentence. So an entry that failed is read once more, with an error type of
//! ours.

use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserialize, Deserializer, Error, IntoDeserializer, Visitor};
use serde_json::Value;

use super::Entry;

/// The kind of entry, block, effect or status in `json` that this release does not know.
pub(super) fn unknown_kind(json: &str) -> Option<String> {
    match Entry::deserialize(Reader(serde_json::from_str(json).ok()?)) {
        Err(ReadError::UnknownKind(kind)) => Some(kind),
        _ => None,
    }
}

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("{0} is unknown")]
    UnknownKind(String),
    #[error("it is damaged")]
    Damaged,
}

impl Error for ReadError {
    fn custom<T: Display>(_: T) -> Self {
        Self::Damaged
    }

    fn unknown_variant(variant: &str, _: &'static [&'static str]) -> Self {
        Self::UnknownKind(variant.into())
    }
}

/// An entry is a tagged enum, which serde takes in whole with `deserialize_any` before it reads it.
struct Reader(Value);

impl<'de> Deserializer<'de> for Reader {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.0 {
            Value::Array(items) => {
                SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor)
            }
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| (name, Self(value)));
                MapAccessDeserializer::new(MapDeserializer::new(fields)).deserialize_any(visitor)
            }
            Value::String(text) => visitor.visit_string(text),
            plain => plain.deserialize_any(visitor).map_err(ReadError::custom),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, ReadError> for Reader {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
