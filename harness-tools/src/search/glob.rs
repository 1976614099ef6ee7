//! The Glob tool.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::__private::Dialect;
use harness_core::workspace::{FileKind, WalkEntry};
use harness_core::{Effects, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Finder, Results, cannot_search, find, kind_of};
use crate::display_path;
use crate::pattern::Pattern;

/// Lists the files whose paths match a glob.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Glob;

/// The arguments of [`Glob`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GlobInput {
    /// Such as src/**/*.rs
    pub pattern: String,
    /// Folder to search
    pub path: Option<String>,
    /// How many results to skip.
    #[schemars(description = "")]
    pub offset: Option<usize>,
}

impl GlobInput {
    fn folder(&self) -> &Path {
        Path::new(self.path.as_deref().unwrap_or_default())
    }
}

impl Glob {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Tool for Glob {
    type Input = GlobInput;

    fn name(&self) -> &str {
        "Glob"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&crate::dialects::GLOB)
    }

    fn description(&self) -> &str {
        "Lists files by glob, skipping ignored ones. A pattern with no slash matches at any depth."
    }

    fn effects(&self, input: &GlobInput, _: &ToolContext) -> Effects {
        // The pattern itself can lead elsewhere, as `../*` does.
        let base = Pattern::new(&input.pattern).map(|pattern| pattern.base).unwrap_or_default();
        Effects::none().reads(input.folder().join(base))
    }

    async fn call(&self, input: GlobInput, context: &ToolContext) -> ToolResult {
        let workspace = context.workspace()?;
        let pattern = Pattern::new(&input.pattern)?;
        let kind = kind_of(input.folder(), context).await?;
        if kind != FileKind::Directory {
            return Err(cannot_search(
                input.folder(),
                workspace.root(),
                format!("it is {kind}, not a directory"),
            ));
        }
        let start = workspace.resolve(&input.folder().join(&pattern.base)).await?;
        let mut results = Results::new(input.offset, None);
        if workspace.metadata(&start).await.is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            let similar = crate::similar_paths::suggest(&start, context).await;
            let missing =
                format!(" There is no {}{similar}", display_path(&start, workspace.root()));
            return Ok((results.finish(0) + if similar.is_empty() { "" } else { &missing }).into());
        }
        let found =
            find(&start, Arc::new(ByName { start: start.clone(), pattern }), context).await?;
        results.list(&found.files, |path, _| display_path(path, workspace.root()));
        Ok((results.finish(found.files.len()) + &found.note).into())
    }
}

struct ByName {
    start: PathBuf,
    pattern: Pattern,
}

impl Finder for ByName {
    fn enters(&self, folder: &Path) -> bool {
        folder.strip_prefix(&self.start).is_ok_and(|below| self.pattern.reaches_into(below))
    }

    fn considers(&self, file: &dyn WalkEntry) -> bool {
        file.path().strip_prefix(&self.start).is_ok_and(|below| self.pattern.matches_below(below))
    }
}
