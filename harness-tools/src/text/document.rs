//! A file's bytes as text, and changes to that text as changes to those bytes.

use std::borrow::Cow;

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Splice;

/// How much of a file is looked at to tell what it is.
const SAMPLE: usize = 64 * 1024;

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(super) encoding: &'static Encoding,
    pub(crate) bom_len: usize,
}

impl Format {
    /// `None` for a file that is not text.
    pub(crate) fn of(bytes: &[u8]) -> Option<Self> {
        let is_utf32 = bytes.starts_with(b"\xff\xfe\0\0");
        match Encoding::for_bom(bytes) {
            Some((encoding, bom_len)) if !is_utf32 => Some(Self { encoding, bom_len }),
            _ if bytes[..bytes.len().min(SAMPLE)].contains(&0) => None,
            _ => Some(Self { encoding: guess(bytes), bom_len: 0 }),
        }
    }

    /// The same from a file's first bytes, which may end inside a character unless they are `whole`.
    pub(crate) fn of_start(start: &[u8], whole: bool) -> Option<Self> {
        let last_ascii =
            start.iter().rposition(u8::is_ascii).filter(|&at| !whole && at > start.len() / 2);
        Self::of(last_ascii.map_or(start, |at| &start[..=at]))
    }

    pub(crate) fn decoder(self) -> Decoder {
        self.encoding.new_decoder_without_bom_handling()
    }

    /// The encoding's name, unless it is the usual one.
    pub(crate) fn unusual_encoding(self) -> Option<&'static str> {
        (self.encoding != UTF_8).then(|| self.encoding.name())
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        self.encoding.decode_without_bom_handling(&bytes[self.bom_len..]).0
    }

    fn encode(self, text: &str) -> Result<Vec<u8>, String> {
        if self.encoding == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        // Some encoders quietly swap a character for a similar one, so read it back.
        let survives = |text: &str| {
            self.encoding.decode_without_bom_handling(&self.encoding.encode(text).0).0 == text
        };
        if !survives(text) {
            let lost =
                text.chars().find(|c| !survives(c.encode_utf8(&mut [0; 4]))).unwrap_or_default();
            return Err(format!(
                "the file is in {}, which cannot hold {lost:?}. Use other text, or convert the file first",
                self.encoding.name()
            ));
        }
        Ok(self.encoding.encode(text).0.into_owned())
    }
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return UTF_8;
    }
    // A few stray bytes, or a last character cut short, leave a UTF-8 file UTF-8.
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        bad += chunk.invalid().len();
    }
    if good > bad {
        return UTF_8;
    }
    let rest = &bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(64)..];
    let mut detector = chardetng::EncodingDetector::new();
    detector.feed(&rest[..rest.len().min(SAMPLE)], rest.len() <= SAMPLE);
    detector.guess(None, false)
}

pub(crate) struct Document<'a> {
    bytes: &'a [u8],
    pub(crate) format: Format,
    pub(crate) text: Cow<'a, str>,
}

impl<'a> Document<'a> {
    /// `None` for a file that is not text.
    pub(crate) fn new(bytes: &'a [u8]) -> Option<Self> {
        Format::of(bytes).map(|format| Self { bytes, format, text: format.decode(bytes) })
    }

    /// The file with the splices, which are in order, applied. Every other byte is copied: decoding
    /// and encoding again would change those that are invalid or have two spellings.
    pub(crate) fn apply(&self, splices: &[Splice]) -> Result<Vec<u8>, String> {
        let mut cursor = Cursor::new(self);
        let (mut bytes, mut copied) = (Vec::with_capacity(self.bytes.len()), 0);
        let (mut expected, mut seen) = (String::with_capacity(self.text.len()), 0);
        for Splice { range, text } in splices {
            bytes.extend(&self.bytes[copied..cursor.seek(range.start)]);
            bytes.extend(self.format.encode(text)?);
            copied = cursor.seek(range.end);
            expected.extend([&self.text[seen..range.start], text]);
            seen = range.end;
        }
        bytes.extend(&self.bytes[copied..]);
        expected.push_str(&self.text[seen..]);
        if self.format.decode(&bytes) != expected {
            let encoding = self.format.encoding.name();
            return Err(format!(
                "bytes next to the change are not valid {encoding}. Replace them too"
            ));
        }
        Ok(bytes)
    }
}

/// Turns rising offsets in the text into offsets in the file.
struct Cursor<'a> {
    document: &'a Document<'a>,
    decoder: Decoder,
    read: usize,
    decoded: usize,
}

impl<'a> Cursor<'a> {
    fn new(document: &'a Document<'a>) -> Self {
        Self {
            document,
            decoder: document.format.decoder(),
            read: document.format.bom_len,
            decoded: 0,
        }
    }

    fn seek(&mut self, offset: usize) -> usize {
        let Document { bytes, format, text } = self.document;
        if matches!(text, Cow::Borrowed(_)) {
            return format.bom_len + offset;
        }
        let mut scratch = [0; 32];
        while self.decoded < offset && self.read < bytes.len() {
            self.decoded +=
                self.decoder.decode_to_utf8(&bytes[self.read..=self.read], &mut scratch, false).2;
            self.read += 1;
        }
        // A bad sequence only shows once the byte after it has been read.
        self.read - usize::from(self.decoded > offset)
    }
}
