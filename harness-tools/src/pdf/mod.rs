//! Reading PDFs: their pages, their text, and a smaller PDF of some pages. Needs the `pdf` feature.
//!
//! This is done in Rust, with no program to install. Text is taken in the order in which it is
//! drawn, and pictures are not read, so a scanned page has none.
//!
//! ```no_run
//! use harness_core::message::{Block, Message, Role};
//! use harness_tools::pdf::Pdf;
//!
//! let pdf = Pdf::parse(std::fs::read("report.pdf")?)?;
//! let pages = pdf.excerpt("report.pdf", 3..=5)?;
//! let prompt = Message::new(Role::User, [pages.into(), Block::text("Sum this up.")]);
//! # Ok::<(), harness_core::BoxError>(())
//! ```

mod excerpt;
mod font;
mod hook;
mod load;
mod show;
mod text;

use std::collections::BTreeSet;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use harness_core::message::{Document, DocumentError};
use lopdf::{Dictionary, Object, ObjectId};

pub use hook::PdfText;
pub(crate) use show::{PageRequest, show};

const MAX_BYTES: usize = 64 << 20;
/// No provider takes more in one document.
const MAX_PAGES: usize = 1_000;
/// What one page may draw, once that is decompressed. Pictures do not count.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// A parsed PDF file. Its methods compute for up to seconds, so keep them off an async thread.
pub struct Pdf {
    file: lopdf::Document,
    pages: Vec<ObjectId>,
    /// Its bytes, unless they had to be decrypted or mended, which providers will not do.
    original: Option<Vec<u8>>,
}

/// Why a PDF cannot be read, or cannot be sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PdfError {
    /// It cannot be opened without a password.
    #[error("the PDF needs a password; make a copy that has none")]
    Locked,
    /// It is no PDF, or is damaged beyond mending.
    #[error("the PDF is damaged: {cause}")]
    #[non_exhaustive]
    Damaged {
        /// What is wrong.
        cause: String,
    },
    /// It is past one of the limits.
    #[error("the PDF is too large: {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// Which.
        limit: String,
    },
    /// A page was asked for that it does not have.
    #[error("the PDF has no page {page}; its pages are 1 to {pages}")]
    #[non_exhaustive]
    NoSuchPage {
        /// The page, or 0 if none at all was asked for.
        page: u32,
        /// How many it has.
        pages: u32,
    },
}

impl PdfError {
    fn damaged(cause: impl fmt::Display) -> Self {
        Self::Damaged { cause: cause.to_string() }
    }
}

impl Pdf {
    /// Takes a whole file of at most 64 MiB. One that is encrypted opens if it needs no password.
    pub fn parse(bytes: Vec<u8>) -> Result<Self, PdfError> {
        if bytes.len() > MAX_BYTES {
            return Err(PdfError::TooLarge { limit: format!("over {} MiB", MAX_BYTES >> 20) });
        }
        let (file, pages) = catch_panic(|| load::load(&bytes))?;
        let is_intact = !file.was_encrypted() && file.xref_recovery.is_none();
        Ok(Self { file, pages, original: is_intact.then_some(bytes) })
    }

    /// How many pages it has.
    pub fn pages(&self) -> u32 {
        u32::try_from(self.pages.len()).unwrap_or(u32::MAX)
    }

    /// All of it, with its text, for a model.
    pub fn whole(&self, name: &str) -> Result<Document, PdfError> {
        self.excerpt(name, 1..=self.pages())
    }

    /// These pages, counted from 1, as a PDF of their own and with their text. There may be 1,000 of
    /// them, of 20 MiB in all.
    pub fn excerpt(
        &self,
        name: &str,
        pages: impl IntoIterator<Item = u32>,
    ) -> Result<Document, PdfError> {
        let pages = self.choose(pages)?;
        Ok(self.document_of(name, &pages)?.with_text(text::of(&self.file, &pages)))
    }

    fn choose(&self, numbers: impl IntoIterator<Item = u32>) -> Result<Vec<Page>, PdfError> {
        let missing = |page| PdfError::NoSuchPage { page, pages: self.pages() };
        let mut chosen = BTreeSet::new();
        for number in numbers {
            let id = (number as usize).checked_sub(1).and_then(|at| self.pages.get(at));
            chosen.insert(Page { number, id: *id.ok_or_else(|| missing(number))? });
            if chosen.len() > MAX_PAGES {
                return Err(PdfError::TooLarge { limit: format!("over {MAX_PAGES} pages") });
            }
        }
        if chosen.is_empty() { Err(missing(0)) } else { Ok(chosen.into_iter().collect()) }
    }

    fn document_of(&self, name: &str, pages: &[Page]) -> Result<Document, PdfError> {
        let whole = self.original.as_ref().filter(|_| pages.len() == self.pages.len());
        let document = match whole.and_then(|bytes| Document::from_pdf(name, bytes).ok()) {
            Some(document) => Ok(document),
            None => Document::from_pdf(name, &catch_panic(|| excerpt::of(&self.file, pages))?),
        };
        let document = document.map_err(|error| match error {
            DocumentError::TooLarge => {
                PdfError::TooLarge { limit: "the pages come to over 20 MiB; take fewer".into() }
            }
            other => PdfError::damaged(other),
        })?;
        Ok(document.with_pages(pages.len() as u32))
    }
}

impl fmt::Debug for Pdf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pdf({} pages)", self.pages.len())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Page {
    number: u32,
    id: ObjectId,
}

impl Page {
    /// An entry of its own, or of the nearest node above it that has one.
    fn inherited<'a>(self, file: &'a lopdf::Document, key: &[u8]) -> Option<&'a Object> {
        const MAX_LEVELS: usize = 256;
        let parent = |node: &&'a Dictionary| dictionary(file, node, b"Parent");
        let nodes = std::iter::successors(file.get_dictionary(self.id).ok(), parent);
        nodes.take(MAX_LEVELS).find_map(|node| node.get_deref(key, file).ok())
    }
}

fn dictionary<'a>(
    file: &'a lopdf::Document,
    holder: &'a Dictionary,
    key: &[u8],
) -> Option<&'a Dictionary> {
    holder.get_deref(key, file).and_then(Object::as_dict).ok()
}

/// The parser is not ours, and the files are anyone's.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, PdfError>) -> Result<T, PdfError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(PdfError::damaged("it cannot be parsed")))
}
