//! What a font says of a string: its characters, and how wide it is.

use std::collections::BTreeMap;

use lopdf::{Dictionary, Document, Encoding, Object};

const MAX_MAP_BYTES: usize = 2 << 20;
/// In thousandths of the font's size, where a font does not say.
const DEFAULT_WIDTH: f32 = 500.0;

pub(super) struct Font<'a> {
    /// `None` if its codes stand only for shapes.
    encoding: Option<Encoding<'a>>,
    code_bytes: usize,
    /// By the first code of a run: its last code, and their width.
    widths: BTreeMap<u32, (u32, f32)>,
    other_width: f32,
    /// From its widths to shares of its size.
    scale: f32,
}

impl<'a> Font<'a> {
    pub(super) fn new(file: &'a Document, font: &'a Dictionary) -> Self {
        let name = |key: &[u8]| font.get_deref(key, file).and_then(Object::as_name).unwrap_or(b"");
        let list = |holder: &'a Dictionary, key: &[u8]| {
            holder.get_deref(key, file).and_then(Object::as_array).map_or(&[][..], Vec::as_slice)
        };
        let plain = |object: &'a Object| file.dereference(object).map_or(object, |found| found.1);
        let number = |object: &'a Object| plain(object).as_float().ok();
        let runs = |first: f32, widths: &'a [Object]| {
            let codes = (first as u32..=u32::from(u16::MAX)).zip(widths);
            codes.filter_map(|(code, width)| Some((code, (code, number(width)?))))
        };

        let is_composite = name(b"Subtype") == b"Type0";
        let has_characters =
            !is_composite || font.has(b"ToUnicode") || name(b"Encoding").starts_with(b"Uni");
        let encoding = font.get_font_encoding_with_limit(file, MAX_MAP_BYTES).ok();
        let (mut widths, mut other_width) = (BTreeMap::new(), DEFAULT_WIDTH);
        match list(font, b"DescendantFonts").first().map(plain) {
            Some(Object::Dictionary(inner)) => {
                other_width = inner.get(b"DW").ok().and_then(number).unwrap_or(1_000.0);
                let mut items = list(inner, b"W").iter().take(usize::from(u16::MAX));
                while let Some((first, next)) = items.next().and_then(number).zip(items.next()) {
                    match plain(next) {
                        Object::Array(each) => widths.extend(runs(first, each)),
                        last => {
                            let run = number(last).zip(items.next().and_then(number));
                            widths.extend(run.map(|run| (first as u32, (run.0 as u32, run.1))));
                        }
                    }
                }
            }
            _ => {
                let first = font.get(b"FirstChar").ok().and_then(number).unwrap_or(0.0);
                widths.extend(runs(first, list(font, b"Widths")));
            }
        }
        Self {
            encoding: encoding.filter(|_| has_characters),
            code_bytes: 1 + usize::from(is_composite),
            widths,
            other_width,
            scale: list(font, b"FontMatrix").first().and_then(number).unwrap_or(0.001),
        }
    }

    pub(super) fn text(&self, string: &[u8]) -> String {
        self.encoding.as_ref().and_then(|it| it.bytes_to_string(string).ok()).unwrap_or_default()
    }

    /// For each code: its width as a share of the font's size, and whether it parts words.
    pub(super) fn glyphs(&self, string: &[u8]) -> impl Iterator<Item = (f32, bool)> {
        string.chunks(self.code_bytes).map(|bytes| {
            let code = bytes.iter().fold(0, |code, byte| code << 8 | u32::from(*byte));
            let run = self.widths.range(..=code).next_back().filter(|(_, run)| code <= run.0);
            (run.map_or(self.other_width, |(_, run)| run.1) * self.scale, bytes == b" ")
        })
    }
}
