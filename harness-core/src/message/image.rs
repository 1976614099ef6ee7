//! Pictures, checked to be whole and small enough before any provider sees them.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

/// The most that every provider takes: 5 MiB once it is in base64.
const MAX_BYTES: usize = 5 * 1024 * 1024 / 4 * 3;

/// A PNG, JPEG, GIF or WebP picture. Clones share their data.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    media_type: String,
    base64: Arc<str>,
}

/// Why some bytes cannot be sent to a model as a picture.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// They do not start as any supported format does.
    #[error("the data is not a PNG, JPEG, GIF or WebP image")]
    UnknownFormat,
    /// They stop before the format's end marker.
    #[error("the image is cut short")]
    CutShort,
    /// There are more of them than providers accept.
    #[error("the image is larger than {MAX_BYTES} bytes; scale it down first")]
    TooLarge,
}

impl Image {
    /// Takes a whole image file of at most 3.75 MiB. The format comes from the bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ImageError> {
        let has = |marker: &[u8]| bytes.windows(marker.len()).rposition(|window| window == marker);
        let (media_type, whole) = match bytes {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => {
                ("image/png", has(b"IEND\xae\x42\x60\x82").is_some())
            }
            // An embedded thumbnail has markers of its own, so the end must follow the last scan.
            [0xff, 0xd8, 0xff, ..] => {
                ("image/jpeg", has(b"\xff\xda").is_some_and(|scan| has(b"\xff\xd9") > Some(scan)))
            }
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => {
                ("image/gif", bytes.ends_with(b"\x00\x3b"))
            }
            [b'R', b'I', b'F', b'F', a, b, c, d, b'W', b'E', b'B', b'P', ..] => (
                "image/webp",
                bytes.len() as u64 >= u64::from(u32::from_le_bytes([*a, *b, *c, *d])) + 8,
            ),
            _ => return Err(ImageError::UnknownFormat),
        };
        if bytes.len() > MAX_BYTES {
            return Err(ImageError::TooLarge);
        }
        if !whole {
            return Err(ImageError::CutShort);
        }
        Ok(Self { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes).into() })
    }

    /// Such as `image/png`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The file's bytes in standard base64.
    pub fn base64(&self) -> &str {
        &self.base64
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({}, {} base64 bytes)", self.media_type, self.base64.len())
    }
}
