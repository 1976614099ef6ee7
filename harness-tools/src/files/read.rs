//! The Read tool.

use harness_core::{Effects, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MAX_FILE, NOT_TEXT, Target, encoding_note, fingerprint, picture};
use crate::blocking;
use crate::text::{Format, Page};

const DEFAULT_LINES: usize = 2_000;
const CHUNK: usize = 1 << 20;

/// Shows a page of a text file, or an image.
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

    fn description(&self) -> &str {
        "Reads a text file or an image. Each line is prefixed with its number and a tab."
    }

    fn effects(&self, input: &ReadInput, _: &ToolContext) -> Effects {
        Effects::none().reads(&input.file_path)
    }

    async fn call(&self, input: ReadInput, context: &ToolContext) -> ToolResult {
        let file = Target::new("read", &input.file_path, context).await?;
        let size = file.metadata().await?.ok_or_else(|| file.missing())?.len;
        // The whole file is needed to tell later whether it has changed.
        let wanted = if size > MAX_FILE { CHUNK as u64 } else { MAX_FILE + 1 };
        let start = file.read(0, wanted).await?;
        let whole = ((start.len() as u64) < wanted).then(|| fingerprint(&start));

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
    file: &Target<'_>,
    input: &ReadInput,
    mut bytes: Vec<u8>,
    whole: bool,
) -> ToolResult {
    if bytes.starts_with(b"%PDF-") {
        return Err(file.error("it is a PDF. Get its text with a command such as pdftotext"));
    }
    let format = Format::of_start(&bytes, whole).ok_or_else(|| file.error(NOT_TEXT))?;
    let limit = input.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES);
    let mut page = Page::new(format, input.offset.unwrap_or(1).max(1), limit);

    let mut position = bytes.len() as u64;
    bytes.drain(..format.bom_len);
    while !bytes.is_empty() {
        for chunk in bytes.chunks(CHUNK) {
            if !page.is_full() {
                page.feed(chunk, false);
                tokio::task::yield_now().await;
            }
        }
        if whole || page.is_full() {
            break;
        }
        bytes = file.read(position, CHUNK as u64).await?;
        position += bytes.len() as u64;
    }
    if !page.is_full() {
        page.feed(&[], true);
    }
    let text = page.finish().map_err(|cause| file.error(cause))?;
    Ok((text + &encoding_note(format)).into())
}
