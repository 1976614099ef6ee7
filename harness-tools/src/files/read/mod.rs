//! The Read tool.
//!
//! [`layout`] chooses the lines of a page, with the help of the file's [`outline`]. [`repeat`]
//! leaves out those that the model still has in view. Both save tokens, and both cost time: a file
//! is read whole, and may be parsed, to show one page of it.

mod layout;
mod outline;
#[cfg(feature = "pdf")]
mod pdf;
mod repeat;

use harness_core::__private::Dialect;
use harness_core::{Effects, Tool, ToolContext, ToolError, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use self::layout::{Layout, LineRequest};
use self::repeat::EarlierReads;
use super::{MAX_FILE, NOT_TEXT, TargetFile, encoding_note, fingerprint, picture};
use crate::text::{Format, Page};
use crate::{blocking, notebook};

const CHUNK: u64 = Page::CHUNK as u64;

/// Shows a page of a text file, one of its definitions, a notebook's cells, or an image. With the
/// `pdf` feature it shows pages of a PDF too.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Read;

/// The arguments of [`Read`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ReadInput {
    /// Absolute, or from the workspace root
    pub file_path: String,
    /// First line, from 1
    pub offset: Option<usize>,
    /// Number of lines
    pub limit: Option<usize>,
    /// Only this function or type, such as Cart.total
    pub definition: Option<String>,
    /// Of a PDF, such as 1-5
    #[cfg(feature = "pdf")]
    #[serde(default, deserialize_with = "pdf::pages")]
    #[schemars(with = "Option<String>", transform = pdf::without_default)]
    pub pages: Option<String>,
}

impl Read {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Tool for Read {
    type Input = ReadInput;

    fn name(&self) -> &str {
        "Read"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&crate::dialects::ReadDialect)
    }

    fn description(&self) -> &str {
        if cfg!(feature = "pdf") {
            "Reads a text file, notebook, image or PDF. Each line is prefixed with its number and a tab."
        } else {
            "Reads a text file, notebook or image. Each line is prefixed with its number and a tab."
        }
    }

    fn effects(&self, input: &ReadInput, _: &ToolContext) -> Effects {
        Effects::none().reads(&input.file_path)
    }

    async fn call(&self, input: ReadInput, context: &ToolContext) -> ToolResult {
        let file = TargetFile::new("read", &input.file_path, context).await?;
        let Some(found) = file.metadata().await? else { return Err(file.missing().await) };
        let size = found.len;
        // The whole file is needed to tell later whether it has changed.
        let wanted = if size > MAX_FILE { CHUNK } else { MAX_FILE + 1 };
        let start = file.read(0, wanted).await?;
        let whole = ((start.len() as u64) < wanted).then(|| fingerprint(&start));

        #[cfg(feature = "pdf")]
        if pdf::is_pdf(&file, &start) {
            file.check_size(size)?;
            let output = pdf::show(&file, input, start).await?;
            return whole.map_or(Ok(()), |whole| file.remember(whole)).map(|()| output);
        }
        let output = if picture::is_picture(&start) {
            file.check_size(size)?;
            blocking(move || picture::show(&start)).await?.map_err(|cause| file.error(cause))?
        } else {
            show_text(&file, &input, start, whole.is_some()).await?
        };
        if let Some(fingerprint) = whole {
            file.remember(fingerprint)?;
        }
        Ok(output)
    }
}

async fn show_text(
    file: &TargetFile<'_>,
    input: &ReadInput,
    bytes: Vec<u8>,
    whole: bool,
) -> ToolResult {
    if bytes.starts_with(b"%PDF-") {
        return Err(file.error("it is a PDF. Get its text with a command such as pdftotext"));
    }
    let format = Format::of_start(&bytes, whole).ok_or_else(|| file.error(NOT_TEXT))?;
    let earlier = EarlierReads::of(file);
    let first = input.offset.unwrap_or(1).max(1);
    let name = input.definition.as_deref().map(str::trim).filter(|name| !name.is_empty());
    let wanted = LineRequest {
        first,
        limit: input.limit.filter(|&limit| limit > 0),
        definition: name.map(Into::into),
        outlined: earlier.outlined(first),
    };
    let layout = if whole {
        let path = file.path.clone();
        let lay_out = move || match notebook::cells(&path, &bytes) {
            Some(cells) => Layout::of_notebook(&cells, &wanted),
            None => Layout::of(&path, &bytes, format, &wanted),
        };
        blocking(lay_out).await?
    } else if wanted.definition.is_some() {
        Err("it is too large to parse. Find the definition with Grep".into())
    } else {
        stream(file, bytes, format, &wanted).await?
    };
    let text = earlier.render(layout.map_err(|cause| file.error(cause))?)?;
    #[cfg(feature = "pdf")]
    let text =
        text + input.pages.as_ref().map_or("", |_| "\n[Ignored: `pages`, as this is no PDF.]");
    Ok((text + &encoding_note(format)).into())
}

/// A page of a file that is too large to hold, which starts with `bytes`.
async fn stream(
    file: &TargetFile<'_>,
    mut bytes: Vec<u8>,
    format: Format,
    wanted: &LineRequest,
) -> Result<Result<Layout, String>, ToolError> {
    let mut page = Page::new(format, wanted.first, wanted.lines());
    let mut position = bytes.len() as u64;
    bytes.drain(..format.bom_len);
    while !bytes.is_empty() && !page.is_full() {
        bytes.chunks(Page::CHUNK).for_each(|chunk| page.feed(chunk, false));
        tokio::task::yield_now().await;
        bytes = file.read(position, CHUNK).await?;
        position += bytes.len() as u64;
    }
    Ok(page.finish(bytes.is_empty()).map(Layout::plain))
}
