//! The Write tool.

use harness_core::__private::Dialect;
use harness_core::{Effects, Tool, ToolContext, ToolError, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{TargetFile, encoding_note, fingerprint};
use crate::blocking;
use crate::text::{self, Document, Format, count};

/// Creates a file, or replaces one whose present content the model has seen.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Write;

/// The arguments of [`Write`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WriteInput {
    /// Absolute, or from the workspace's root.
    #[schemars(description = "")]
    pub file_path: String,
    /// The whole text.
    #[schemars(description = "")]
    pub content: String,
}

impl Write {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Tool for Write {
    type Input = WriteInput;

    fn name(&self) -> &str {
        "Write"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&crate::dialects::WRITE)
    }

    fn description(&self) -> &str {
        "Creates a file and its folders, or replaces a file that you have Read. Prefer Edit for changes."
    }

    fn effects(&self, input: &WriteInput, _: &ToolContext) -> Effects {
        Effects::none().writes(&input.file_path)
    }

    async fn call(&self, mut input: WriteInput, context: &ToolContext) -> ToolResult {
        let file = TargetFile::new("write", &input.file_path, context).await?;
        if crate::notebook::is_cells(&file.path, &input.content) {
            let (old, cells) = (file.content().await?.unwrap_or_default(), input.content);
            let json = blocking(move || crate::notebook::with_cells(&old, &cells)).await?;
            input.content = json.map_err(|cause| file.error(cause))?;
        }
        if input.file_path.ends_with('/') {
            return Err(file.error("the path names a directory"));
        }
        file.check_size(input.content.len() as u64)?;
        let lines = count(input.content.lines().count(), "line");
        let Some(old) = file.content().await? else {
            let errors = file.replace(Vec::new(), input.content.into_bytes(), true).await?;
            return Ok(format!("Created {} ({lines}).{errors}", file.name).into());
        };
        may_replace(&file, &old)?;
        let (rewritten, old) = blocking(move || (rewrite(&old, input.content), old)).await?;
        let (new, note) = rewritten.map_err(|cause| file.error(cause))?;
        let errors = file.replace(old, new, true).await?;
        Ok(format!("Replaced {} ({lines}).{note}{errors}", file.name).into())
    }
}

/// Nothing is lost that the model has not seen.
pub(super) fn may_replace(file: &TargetFile<'_>, old: &[u8]) -> Result<(), ToolError> {
    Err(file.error(match file.remembered() {
        _ if old.is_empty() => return Ok(()),
        Some(seen) if seen == fingerprint(old) => return Ok(()),
        Some(_) => "it has changed since you read it. Read it again first",
        None if Format::of(old).is_none() => {
            "it exists and is not text. Remove it first if it should go"
        }
        None => "it exists and you have not read it. Read it first",
    }))
}

/// The model never saw the file's encoding, byte-order mark or line endings, so they are kept.
pub(super) fn rewrite(old: &[u8], content: String) -> Result<(Vec<u8>, String), String> {
    let Some(document) = Document::new(old) else {
        return Ok((content.into_bytes(), String::new()));
    };
    let has_bom = document.format.bom_len > 0;
    let content = content.strip_prefix('\u{feff}').filter(|_| has_bom).unwrap_or(&content);
    Ok((document.apply(&text::rewrite(&document.text, content))?, encoding_note(document.format)))
}
