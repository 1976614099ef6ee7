//! Files that a model reads whole. Nothing here parses a PDF, so its text and its number of pages
//! come from whoever can.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::Block;
use crate::TokenCounter;

/// In base64 it leaves room for a conversation in a request of 32 MB.
const MAX_BYTES: usize = 20 << 20;
const MAX_NAME_CHARS: usize = 200;
/// Readers look this far for a PDF's first and last markers.
const MARKER_REACH: usize = 1_024;
/// What the text of a page is taken to cost where it is not known.
const PAGE_TEXT_TOKENS: u64 = 800;
const PDF: &str = "application/pdf";

/// A PDF or a text file. Clones share their data.
///
/// A model that takes no PDFs is given [the text](Self::to_text) of one.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    name: String,
    media_type: String,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    base64: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text: Option<Arc<str>>,
    #[serde(default)]
    pages: u32,
}

/// Why some bytes cannot be sent to a model as a PDF.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DocumentError {
    /// They do not start as a PDF does.
    #[error("the data is not a PDF")]
    UnknownFormat,
    /// They stop before the end marker.
    #[error("the PDF is cut short")]
    CutShort,
    /// There are more of them than providers accept.
    #[error("the PDF is larger than {} MiB; send some of its pages", MAX_BYTES >> 20)]
    TooLarge,
}

impl Document {
    /// Takes a whole PDF file of at most 20 MiB, as it is. Its text is not known, and its pages are
    /// guessed. `Pdf` in `harness-tools` finds both, and can take a range of pages.
    pub fn from_pdf(name: impl Into<String>, bytes: &[u8]) -> Result<Self, DocumentError> {
        if count(&bytes[..bytes.len().min(MARKER_REACH)], b"%PDF-") == 0 {
            return Err(DocumentError::UnknownFormat);
        }
        if bytes.len() > MAX_BYTES {
            return Err(DocumentError::TooLarge);
        }
        let end = bytes.iter().rposition(|byte| *byte > b' ').map_or(0, |at| at + 1);
        if count(&bytes[end.saturating_sub(MARKER_REACH)..end], b"%%EOF") == 0 {
            return Err(DocumentError::CutShort);
        }
        let base64 = BASE64_STANDARD.encode(bytes).into();
        Ok(Self { base64, pages: guess_pages(bytes), ..Self::named(name.into(), PDF) })
    }

    /// A text file. Every model takes one.
    pub fn from_text(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self::named(name.into(), "text/plain").with_text(text)
    }

    fn named(name: String, media_type: &str) -> Self {
        let name = if name.trim().is_empty() { "document" } else { name.trim() };
        // The end of a path says most.
        let surplus = name.chars().count().saturating_sub(MAX_NAME_CHARS);
        let name = name.chars().skip(surplus).collect();
        Self { name, media_type: media_type.into(), base64: "".into(), text: None, pages: 0 }
    }

    /// Sets its text. Blank text says that it has none, as a scan has none.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into().trim_start_matches('\u{feff}').into()), ..self }
    }

    /// Sets the number of a PDF's pages, by which its tokens are estimated.
    pub fn with_pages(self, pages: u32) -> Self {
        Self { pages: if self.is_pdf() { pages.max(1) } else { 0 }, ..self }
    }

    /// What it is called, in at most 200 characters.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `application/pdf` or `text/plain`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Whether it is a PDF, and not a text file.
    pub fn is_pdf(&self) -> bool {
        self.media_type == PDF
    }

    /// A PDF's bytes in standard base64. A text file has none.
    pub fn base64(&self) -> &str {
        &self.base64
    }

    /// Its text, unless it is a PDF that has none, or none that is known.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref().filter(|text| !self.is_pdf() || !text.trim().is_empty())
    }

    /// The number of a PDF's pages, as it was set or guessed. A text file has 0.
    pub fn pages(&self) -> u32 {
        self.pages
    }

    /// What a model is given in its place: its text under its name, or a note that it has none.
    pub fn to_text(&self) -> String {
        let name = serde_json::Value::from(self.name());
        let Some(text) = self.text() else {
            return format!(
                "\n[The PDF {name} was here, but it could not be sent to this model, and has no text to send instead.]\n"
            );
        };
        let note = if self.is_pdf() { r#" note="only the text of the PDF""# } else { "" };
        let text = text.trim_end().replace("</document", "<\\/document");
        format!("\n<document name={name}{note}>\n{text}\n</document>\n")
    }

    /// Providers give a model both the text and a picture of each page.
    pub(super) fn tokens(&self, counter: &dyn TokenCounter) -> u64 {
        const FRAMING: u64 = 32;
        let pages = u64::from(self.pages);
        let text = self.text.as_ref().map_or(pages * PAGE_TEXT_TOKENS, |text| counter.count(text));
        FRAMING + counter.count(&self.name) + text + pages * Block::IMAGE_TOKENS
    }
}

fn count(bytes: &[u8], marker: &[u8]) -> usize {
    bytes.windows(marker.len()).filter(|window| *window == marker).count()
}

/// Pages may be hidden in compressed objects. What is drawn on them cannot be, so then the streams
/// are counted, which errs high.
fn guess_pages(bytes: &[u8]) -> u32 {
    let is_page = |name: &&[u8]| name.trim_ascii_end() == b"Page" || name.starts_with(b"Page>");
    let pages = match bytes.split(|byte| *byte == b'/').filter(is_page).count() {
        0 => count(bytes, b"endstream"),
        pages => pages,
    };
    u32::try_from(pages.max(1)).unwrap_or(u32::MAX)
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, media_type, base64, pages, .. } = self;
        write!(f, "Document({name:?}, {media_type}, {pages} pages, {} base64 bytes)", base64.len())
    }
}
