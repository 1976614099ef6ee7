//! The Edit tool.

use std::path::Path;

use harness_core::__private::Dialect;
use harness_core::{Effects, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{NOT_TEXT, TargetFile, encoding_note, fingerprint};
use crate::text::{self, Document};
use crate::{blocking, notebook};

/// Replaces the named text in a file, and changes nothing else about it. A model may also give
/// it several changes as `edits`, of which all are made or none.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Edit;

/// The arguments of [`Edit`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EditInput {
    /// Absolute, or from the workspace's root.
    #[schemars(description = "")]
    pub file_path: String,
    /// Exact text, without line numbers
    pub old_string: String,
    /// What to put in its place.
    #[schemars(description = "")]
    pub new_string: String,
    /// Whether to replace every occurrence.
    #[schemars(description = "")]
    pub replace_all: Option<bool>,
}

impl Edit {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Tool for Edit {
    type Input = EditInput;

    fn name(&self) -> &str {
        "Edit"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&super::multi_edit::EditDialect)
    }

    fn description(&self) -> &str {
        "Replaces text in a file. old_string must occur exactly once, unless replace_all is set."
    }

    fn effects(&self, input: &EditInput, _: &ToolContext) -> Effects {
        // A failed edit shows the nearest lines.
        Effects::none().reads(&input.file_path).writes(&input.file_path)
    }

    async fn call(&self, input: EditInput, context: &ToolContext) -> ToolResult {
        let file = TargetFile::new("edit", &input.file_path, context).await?;
        let old = match file.content().await? {
            Some(old) => old,
            None if input.old_string.is_empty() => Vec::new(),
            None => return Err(file.missing().await),
        };
        // An edit does not show the model what someone else changed in the rest of the file.
        let known = old.is_empty() || file.remembered() == Some(fingerprint(&old));
        let path = file.path.clone();
        let (edited, old) = blocking(move || (edit(&path, &old, &input), old)).await?;
        let (new, summary) = edited.map_err(|cause| file.error(cause))?;
        let errors = file.replace(old, new, known).await?;
        Ok(format!("Edited {}{summary}{errors}", file.name).into())
    }
}

/// The new content, and the end of a sentence about it. `resolved` tells whether it is a notebook.
pub(super) fn edit(
    resolved: &Path,
    old: &[u8],
    input: &EditInput,
) -> Result<(Vec<u8>, String), String> {
    let EditInput { old_string, new_string, .. } = input;
    if old_string == new_string {
        return Err("old_string and new_string are the same".into());
    }
    let all = input.replace_all.unwrap_or(false);
    if let Some(edited) = notebook::edit(resolved, old, old_string, new_string, all) {
        return edited;
    }
    let document = Document::new(old).ok_or(NOT_TEXT)?;
    let note = encoding_note(document.format);
    if old_string.is_empty() {
        if !document.text.is_empty() {
            return Err("old_string is empty, and the file is not. Name the text to replace".into());
        }
        return Ok((document.apply(&text::rewrite("", new_string))?, format!(".{note}")));
    }
    let edited = text::edit(&document.text, old_string, new_string, all)?;
    let new = document.apply(&edited.splices)?;
    if new == old {
        return Err("that would change nothing: the file already reads as new_string does".into());
    }
    let summary = match (edited.places, edited.first_line) {
        (_, line) if edited.reindented => {
            format!(
                " at line {line}. old_string differed in whitespace, so the file's own indentation was used."
            )
        }
        (1, line) => format!(" at line {line}."),
        (places, line) => format!(" in {places} places, from line {line}."),
    };
    Ok((new, summary + &note))
}
