//! The text of pages, in the order in which it is drawn.
//!
//! A PDF holds glyphs at places, not words and lines, so the pen is followed: a gap is a space, and a
//! step off the line is a new line. lopdf's own extraction runs lines together and misses forms.

use std::collections::HashMap;
use std::rc::Rc;

use lopdf::content::Content;
use lopdf::{Dictionary, Document, Object, Stream, decode_text_string};

use super::font::Font;
use super::{MAX_PAGE_BYTES, Page, PdfError, catch_panic, dictionary};

const MAX_PAGE_TEXT: usize = 100_000;
const MAX_FONTS: usize = 500;
const MAX_DEPTH: usize = 8;
/// As shares of the font's size.
const WORD_GAP: f32 = 0.14;
const LINE_STEP: f32 = 0.6;
const LIGATURES: [&str; 5] = ["ff", "fi", "fl", "ffi", "ffl"];

/// Each page under its number, or nothing if none has any text.
pub(super) fn of(file: &Document, pages: &[Page]) -> String {
    let (mut all, mut any_text, mut fonts) = (String::new(), false, HashMap::new());
    for page in pages {
        let mut reader = Reader {
            file,
            fonts: &mut fonts,
            text: String::new(),
            pen: None,
            room: MAX_PAGE_BYTES,
        };
        let is_whole = catch_panic(|| reader.page(*page)).is_ok();
        let (number, text) = (page.number, reader.text.trim());
        any_text |= !text.is_empty();
        let note = match (is_whole, text.is_empty()) {
            (false, _) => ": its text could not all be read",
            (true, true) => ": no text",
            (true, false) => "",
        };
        all += &format!("[page {number}{note}]\n{text}\n");
    }
    if any_text { all } else { String::new() }
}

#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Matrix {
    const IDENTITY: Self = Self([1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);

    fn of(numbers: &[Object]) -> Self {
        let numbers: Vec<_> = numbers.iter().filter_map(|it| it.as_float().ok()).collect();
        numbers.try_into().map_or(Self::IDENTITY, Self)
    }

    fn then(self, outer: Self) -> Self {
        let ([a, b, c, d, x, y], [g, h, i, j, u, v]) = (self.0, outer.0);
        Self([
            a * g + b * i,
            a * h + b * j,
            c * g + d * i,
            c * h + d * j,
            x * g + y * i + u,
            x * h + y * j + v,
        ])
    }

    fn moved(self, x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y]).then(self)
    }
}

/// What `q` saves and `Q` brings back.
#[derive(Clone)]
struct State<'a> {
    transform: Matrix,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    leading: f32,
    letter_spacing: f32,
    word_spacing: f32,
    stretch: f32,
}

struct Reader<'a, 'f> {
    file: &'a Document,
    /// By the address of each font's dictionary, as not all have ids.
    fonts: &'f mut HashMap<*const Dictionary, Rc<Font<'a>>>,
    text: String,
    /// Where the last string ended.
    pen: Option<(f32, f32)>,
    /// How many more bytes of drawing are read.
    room: usize,
}

impl<'a> Reader<'a, '_> {
    fn page(&mut self, page: Page) -> Result<(), PdfError> {
        let content = self.file.get_page_content_with_limit(page.id, self.room);
        let resources = page.inherited(self.file, b"Resources").and_then(|it| it.as_dict().ok());
        let state = State {
            transform: Matrix::IDENTITY,
            font: None,
            size: 1.0,
            leading: 0.0,
            letter_spacing: 0.0,
            word_spacing: 0.0,
            stretch: 1.0,
        };
        let drawn = self.draw(&content.map_err(PdfError::damaged)?, resources, state, 0);
        self.fields(page);
        drawn
    }

    /// What was typed into a form, or into a comment, is no part of the page's drawing.
    fn fields(&mut self, page: Page) {
        let file = self.file;
        for annotation in file.get_page_annotations(page.id).unwrap_or_default() {
            let holders = [Some(annotation), dictionary(file, annotation, b"Parent")];
            let entry = |key: &[u8]| match holders
                .iter()
                .flatten()
                .find_map(|it| it.get_deref(key, file).ok())?
            {
                Object::Name(name) => Some(String::from_utf8_lossy(name).into_owned()),
                other => decode_text_string(other).ok().filter(|text| !text.trim().is_empty()),
            };
            let line = match (entry(b"Subtype").as_deref(), entry(b"V"), entry(b"Contents")) {
                (Some("Widget"), Some(value), _) => {
                    format!("\n[field {}: {value}]", entry(b"T").unwrap_or_default())
                }
                (Some("Text" | "FreeText"), _, Some(words)) => format!("\n[comment: {words}]"),
                _ => continue,
            };
            if self.text.len() + line.len() > MAX_PAGE_TEXT {
                return;
            }
            self.text += &line;
        }
    }

    /// What cannot be read is passed over, and is the error at the end.
    fn draw(
        &mut self,
        content: &[u8],
        resources: Option<&'a Dictionary>,
        mut state: State<'a>,
        depth: usize,
    ) -> Result<(), PdfError> {
        self.room = self.room.saturating_sub(content.len().max(16));
        let (mut saved, mut line, mut at) = (Vec::new(), Matrix::IDENTITY, Matrix::IDENTITY);
        let mut outcome = Ok(());
        for operation in Content::decode(content).map_err(PdfError::damaged)?.operations {
            let (operator, operands) = (operation.operator.as_str(), &operation.operands[..]);
            let number =
                |at: usize| operands.get(at).and_then(|it| it.as_float().ok()).unwrap_or(0.0);
            let file = self.file;
            let resource = |kind: &[u8]| {
                let name = operands.first()?.as_name().ok()?;
                dictionary(file, resources?, kind)?.get_deref(name, file).ok()
            };
            match operator {
                "q" => saved.push(state.clone()),
                "Q" => state = saved.pop().unwrap_or(state),
                "cm" => state.transform = Matrix::of(operands).then(state.transform),
                "Tf" => (state.font, state.size) = (self.font(resource(b"Font")), number(1)),
                "TL" => state.leading = number(0),
                "TD" => state.leading = -number(1),
                "Tc" => state.letter_spacing = number(0),
                "Tw" => state.word_spacing = number(0),
                "Tz" => state.stretch = number(0) / 100.0,
                "\"" => (state.word_spacing, state.letter_spacing) = (number(0), number(1)),
                "Do" => {
                    if let Some(Object::Stream(form)) = resource(b"XObject") {
                        outcome = outcome.and(self.form(form, resources, state.clone(), depth + 1));
                    }
                }
                _ => {}
            }
            let new_line = match operator {
                "BT" | "Tm" => Some(Matrix::of(operands)),
                "Td" | "TD" => Some(line.moved(number(0), number(1))),
                "T*" | "'" | "\"" => Some(line.moved(0.0, -state.leading)),
                _ => None,
            };
            if let Some(start) = new_line {
                (line, at) = (start, start);
            }
            let shown = match (operator, operands.last()) {
                ("TJ", Some(Object::Array(items))) => &items[..],
                ("Tj" | "'" | "\"", Some(string)) => std::slice::from_ref(string),
                _ => &[],
            };
            for item in shown {
                at = match item {
                    Object::String(string, _) => self.show(string, at, &state)?,
                    step => {
                        let back = step.as_float().unwrap_or(0.0) / 1_000.0;
                        at.moved(-back * state.size * state.stretch, 0.0)
                    }
                };
            }
        }
        outcome
    }

    fn form(
        &mut self,
        form: &'a Stream,
        outer: Option<&'a Dictionary>,
        mut state: State<'a>,
        depth: usize,
    ) -> Result<(), PdfError> {
        if !matches!(form.dict.get(b"Subtype").and_then(Object::as_name), Ok(b"Form")) {
            return Ok(());
        }
        if depth > MAX_DEPTH || self.room == 0 {
            return Err(PdfError::damaged("it draws too much"));
        }
        let content = form.get_plain_content_with_limit(self.room);
        let content = content.inspect_err(|_| self.room /= 2).map_err(PdfError::damaged)?;
        if let Ok(Object::Array(numbers)) = form.dict.get(b"Matrix") {
            state.transform = Matrix::of(numbers).then(state.transform);
        }
        self.draw(&content, dictionary(self.file, &form.dict, b"Resources").or(outer), state, depth)
    }

    fn font(&mut self, font: Option<&'a Object>) -> Option<Rc<Font<'a>>> {
        let font = font?.as_dict().ok()?;
        let key = std::ptr::from_ref(font);
        if self.fonts.len() >= MAX_FONTS && !self.fonts.contains_key(&key) {
            self.fonts.clear();
        }
        Some(self.fonts.entry(key).or_insert_with(|| Font::new(self.file, font).into()).clone())
    }

    /// Adds a string that is drawn `at` a place, and gives the place after it.
    fn show(&mut self, string: &[u8], at: Matrix, state: &State<'a>) -> Result<Matrix, PdfError> {
        let Some(font) = &state.font else { return Ok(at) };
        let [a, b, c, d, x, y] = at.then(state.transform).0;
        if let Some((last_x, last_y)) = self.pen {
            let (right, up, length) = (x - last_x, y - last_y, a.hypot(b));
            let along = (right * a + up * b) / (length * length * state.size.abs());
            let across = (up * a - right * b) / (length * c.hypot(d) * state.size);
            if across.abs() > LINE_STEP {
                self.text.truncate(self.text.trim_end().len());
                self.text.push('\n');
            } else if !(-2.0..=WORD_GAP).contains(&along) && !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
        }
        // One code may stand for many characters, so a long string is not decoded at once.
        for piece in string.chunks(256) {
            if self.text.len() > MAX_PAGE_TEXT {
                return Err(PdfError::damaged("it has too much text"));
            }
            for char in font.text(piece).chars() {
                match char {
                    '\u{fb00}'..='\u{fb04}' => self.text += LIGATURES[char as usize - 0xfb00],
                    _ if char.is_whitespace() && self.text.ends_with([' ', '\n']) => {}
                    _ if char.is_whitespace() => self.text.push(' '),
                    _ if char.is_control() || char == char::REPLACEMENT_CHARACTER => {}
                    _ => self.text.push(char),
                }
            }
        }
        let step = |(width, parts_words): (f32, bool)| {
            width * state.size + if parts_words { state.word_spacing } else { 0.0 }
        };
        let width: f32 = font.glyphs(string).map(|glyph| step(glyph) + state.letter_spacing).sum();
        let after = at.moved(width * state.stretch, 0.0);
        let [.., x, y] = after.then(state.transform).0;
        self.pen = Some((x, y));
        Ok(after)
    }
}
