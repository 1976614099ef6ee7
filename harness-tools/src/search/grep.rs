//! The Grep tool.

use std::path::Path;
use std::sync::Arc;

use harness_core::__private::Dialect;
use harness_core::workspace::FileKind;
use harness_core::{Effects, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::query::Query;
use super::{Results, cannot_search, excerpt, find, kind_of};
use crate::display_path;

/// Searches the content of files with a regular expression.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Grep;

/// The arguments of [`Grep`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GrepInput {
    /// A regular expression, in ripgrep's syntax.
    #[schemars(description = "")]
    pub pattern: String,
    /// File or folder
    pub path: Option<String>,
    /// Such as *.{ts,tsx}
    pub glob: Option<String>,
    /// Such as rust
    #[serde(rename = "type")]
    pub file_type: Option<String>,
    /// Default files_with_matches
    pub output_mode: Option<OutputMode>,
    /// Whether to ignore case.
    #[serde(rename = "-i")]
    #[schemars(description = "")]
    pub ignore_case: Option<bool>,
    /// Whether to number lines, as is the default. Accepted, but left out of the schema.
    #[serde(rename = "-n")]
    #[schemars(skip)]
    pub line_numbers: Option<bool>,
    /// Whether to show only the matching part of a line.
    #[serde(rename = "-o")]
    #[schemars(description = "")]
    pub only_matching: Option<bool>,
    /// Lines to show after a match.
    #[serde(rename = "-A")]
    #[schemars(description = "")]
    pub after: Option<usize>,
    /// Lines to show before a match.
    #[serde(rename = "-B")]
    #[schemars(description = "")]
    pub before: Option<usize>,
    /// Lines to show on both sides of a match.
    #[serde(rename = "-C")]
    #[schemars(description = "")]
    pub around: Option<usize>,
    /// Another name for `-C`. Accepted, but left out of the schema.
    #[schemars(skip)]
    pub context: Option<usize>,
    /// The most results to show.
    #[schemars(description = "")]
    pub head_limit: Option<usize>,
    /// How many results to skip.
    #[schemars(description = "")]
    pub offset: Option<usize>,
    /// Whether a match may span lines.
    #[schemars(description = "")]
    pub multiline: Option<bool>,
}

/// What [`Grep`] shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "", transform = crate::plain_enum)]
#[non_exhaustive]
pub enum OutputMode {
    /// The matching lines.
    Content,
    /// The files that hold a match.
    #[default]
    FilesWithMatches,
    /// How many lines match in each file.
    Count,
}

impl GrepInput {
    fn start(&self) -> &Path {
        Path::new(self.path.as_deref().unwrap_or_default())
    }
}

impl Grep {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Tool for Grep {
    type Input = GrepInput;

    fn name(&self) -> &str {
        "Grep"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&crate::dialects::GREP)
    }

    fn description(&self) -> &str {
        "Searches file contents by regex, as ripgrep does, skipping ignored and binary files."
    }

    fn effects(&self, input: &GrepInput, _: &ToolContext) -> Effects {
        Effects::none().reads(input.start())
    }

    async fn call(&self, input: GrepInput, context: &ToolContext) -> ToolResult {
        let workspace = context.workspace()?;
        let root = workspace.root();
        let kind = kind_of(input.start(), context).await?;
        if !matches!(kind, FileKind::File | FileKind::Directory) {
            return Err(cannot_search(
                input.start(),
                root,
                format!("it is {kind}, not a regular file"),
            ));
        }
        let start = workspace.resolve(input.start()).await?;
        let query = Arc::new(Query::new(&input, root, &start)?);

        // Matches are counted on all cores, and only the files on this page are read for their lines.
        let found = find(&start, query.clone(), context).await?;
        let mut results = Results::new(input.offset, input.head_limit);
        let mut total = found.files.len();
        match input.output_mode.unwrap_or_default() {
            OutputMode::FilesWithMatches => {
                results.list(&found.files, |path, _| display_path(path, root))
            }
            OutputMode::Count => results
                .list(&found.files, |path, lines| format!("{}:{lines}", display_path(path, root))),
            OutputMode::Content => {
                total = found.files.iter().map(|(_, matches)| matches).sum();
                results =
                    excerpt::fill(results, &found.files, &input, &query, &**workspace).await?;
            }
        }
        Ok((results.finish(total) + &found.note).into())
    }
}
