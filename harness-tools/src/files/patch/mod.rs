//! The apply_patch tool.
//!
//! A patch is [parsed](mod@parse) and turned into edits and writes, so that rules and hooks for
//! those hold for it too. The price is that it is placed in the files twice: once to be judged, and
//! once to be made.

mod parse;

use std::path::Path;
use std::sync::LazyLock;

use harness_core::__private::{Dialect, Part, Split, Toolset};
use harness_core::{AnyTool, Effects, Tool, ToolContext, ToolError, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::changes::{self, Change, Rewrites, Stage};
use super::{EditInput, NOT_TEXT};
use crate::text::{self, Chunk, Document, Replacement};
use crate::{blocking, notebook};
use parse::{Operation, parse};

/// Adds, changes, moves and deletes files by a patch in the format that GPT models are trained on.
///
/// Either all of a patch is applied or none of it. Hooks, the policy and the approver see each change
/// as the [`Edit`](crate::Edit) or [`Write`](crate::Write) that it amounts to.
#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyPatch {
    is_for_gpt_only: bool,
}

/// The arguments of [`ApplyPatch`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ApplyPatchInput {
    /// From `*** Begin Patch` to `*** End Patch`.
    #[schemars(description = "")]
    pub input: String,
    /// The folder that its paths start from, in place of the workspace's root. Accepted, but left
    /// out of the schema.
    #[schemars(skip)]
    pub workdir: Option<String>,
    #[serde(default)]
    #[schemars(skip)]
    rewritten: Rewrites,
}

impl ApplyPatch {
    /// The tool.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tool, offered only to a GPT model that has Edit.
    pub(crate) fn for_gpt_models() -> Self {
        Self { is_for_gpt_only: true }
    }
}

/// What runs a patch that came as a command.
pub(crate) fn tool() -> AnyTool {
    static TOOL: LazyLock<AnyTool> = LazyLock::new(|| AnyTool::new(ApplyPatch::new()));
    TOOL.clone()
}

/// Whether a patch would do only what the run's Edit and Write could be asked to.
pub(crate) fn is_understood(tools: Toolset<'_>) -> bool {
    tools.has("Edit") && !["Edit", "Write", "apply_patch"].iter().any(|name| tools.has_custom(name))
}

#[async_trait]
impl Tool for ApplyPatch {
    type Input = ApplyPatchInput;

    fn name(&self) -> &str {
        "apply_patch"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(match self.is_for_gpt_only {
            true => &PatchDialect { is_for_gpt_only: true },
            false => &PatchDialect { is_for_gpt_only: false },
        })
    }

    fn description(&self) -> &str {
        "Applies a patch, all or nothing: *** Begin Patch, *** Add/Update/Delete File: PATH, @@ chunks, *** End Patch."
    }

    fn effects(&self, input: &ApplyPatchInput, _: &ToolContext) -> Effects {
        changes::effects(&input.as_written())
    }

    async fn call(&self, input: ApplyPatchInput, context: &ToolContext) -> ToolResult {
        let (mut stage, mut all) = (Stage::new(context), Vec::new());
        for operation in input.operations()? {
            all.extend(
                stage_operation(&operation, &mut stage).await.map_err(changes::nothing_changed)?,
            );
        }
        match input.rewritten.is_empty() {
            true => stage.commit().await,
            false => changes::make(&input.rewritten.apply_to(all)?, context).await,
        }
    }
}

impl ApplyPatchInput {
    /// The files that it names.
    pub fn paths(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.as_written().iter().map(|it| it.path().to_owned()).collect();
        paths.dedup();
        paths
    }

    fn as_written(&self) -> Vec<Change> {
        let written = self.operations().map(|all| all.iter().flat_map(as_written).collect());
        written.and_then(|all| self.rewritten.apply_to(all)).unwrap_or_default()
    }

    fn operations(&self) -> Result<Vec<Operation>, String> {
        let mut operations = parse(&self.input)?;
        let folder = Path::new(self.workdir.as_deref().unwrap_or_default());
        for operation in &mut operations {
            let (path, other) = match operation {
                Operation::Add { path, .. } | Operation::Delete { path } => (path, None),
                Operation::Update { path, move_to, .. } => (path, move_to.as_mut()),
            };
            for path in [path].into_iter().chain(other).filter(|path| !path.starts_with("~/")) {
                *path = folder.join(&path).to_string_lossy().into_owned();
            }
        }
        Ok(operations)
    }
}

/// The changes that an operation names, without a look at the files.
fn as_written(operation: &Operation) -> Vec<Change> {
    let chunks = match operation {
        Operation::Update { chunks, .. } => &chunks[..],
        _ => &[],
    };
    changes_of(operation, chunks.iter().filter_map(Chunk::as_written).collect())
}

fn changes_of(operation: &Operation, replacements: Vec<Replacement>) -> Vec<Change> {
    let (path, move_to) = match operation {
        Operation::Add { path, content } => {
            return vec![Change::Write { path: path.clone(), content: content.clone() }];
        }
        Operation::Delete { path } => return vec![Change::Delete { path: path.clone() }],
        Operation::Update { path, move_to, .. } => (path, move_to),
    };
    let edits = replacements.into_iter().map(|Replacement { old, new, .. }| EditInput {
        file_path: path.clone(),
        old_string: old,
        new_string: new,
        replace_all: None,
    });
    match move_to.as_ref().filter(|to| Path::new(to) != Path::new(path)) {
        None => edits.map(Change::Edit).collect(),
        Some(to) => vec![
            Change::Copy {
                from: path.clone(),
                to: to.clone(),
                edits: edits.collect(),
                content: None,
            },
            Change::Delete { path: path.clone() },
        ],
    }
}

/// Stages an operation, and gives its changes as the files make them: as many as [`as_written`] does.
async fn stage_operation(
    operation: &Operation,
    stage: &mut Stage<'_>,
) -> Result<Vec<Change>, ToolError> {
    let mut replacements = Vec::new();
    if let Operation::Update { path, chunks, .. } = operation
        && !chunks.is_empty()
    {
        let (bytes, resolved) = (stage.content(path).await?, stage.resolve(path).await?);
        let chunks = chunks.clone();
        let place = move || replacements_in(&resolved, &bytes, &chunks);
        replacements =
            blocking(place).await?.map_err(|cause| format!("cannot edit {path}: {cause}"))?;
        if replacements.iter().any(|replacement| replacement.is_reindented) {
            stage.add_to_report(format!("[The patch's indentation differed from that of {path}, so the file's own was used.]"));
        }
    }
    let mut changes = changes_of(operation, replacements);
    for change in &mut changes {
        stage.apply(change).await?;
        if let Change::Copy { to, content, .. } = change {
            let bytes = stage.content(to).await?;
            *content = Document::new(&bytes).map(|document| document.text.into_owned());
        }
    }
    Ok(changes)
}

/// A notebook is patched as its cells, unless the chunks fit only its JSON.
fn replacements_in(
    path: &Path,
    bytes: &[u8],
    chunks: &[Chunk],
) -> Result<Vec<Replacement>, String> {
    let as_text = || text::replacements(&Document::new(bytes).ok_or(NOT_TEXT)?.text, chunks);
    match notebook::patch_target(path, bytes, chunks) {
        Some((cells, chunks)) => {
            text::replacements(&cells, &chunks).or_else(|error| as_text().map_err(|_| error))
        }
        None => as_text(),
    }
}

struct PatchDialect {
    is_for_gpt_only: bool,
}

impl Dialect for PatchDialect {
    fn parameters(&self) -> &[(&str, &[&str])] {
        &[("input", &["patch", "patch_text", "diff", "content"]), ("workdir", &["cwd"])]
    }

    fn refuses_unknown(&self) -> bool {
        true
    }

    fn suits(&self, model: &str, tools: Toolset<'_>) -> bool {
        let model = model.to_lowercase();
        let is_gpt =
            model.split(|c: char| !c.is_ascii_alphabetic()).any(|it| it == "gpt" || it == "codex");
        !self.is_for_gpt_only || is_gpt && is_understood(tools)
    }

    fn splitter(&self) -> Option<&dyn Split> {
        Some(self)
    }
}

#[async_trait]
impl Split for PatchDialect {
    async fn parts(&self, input: &Value, context: &ToolContext) -> Result<Vec<Part>, String> {
        let input = ApplyPatchInput::deserialize(input).map_err(|error| error.to_string())?;
        let operations = input.operations()?;
        // Placing takes time with the square of their number.
        changes::check_count(operations.iter().flat_map(as_written).count())?;
        let (mut stage, mut all) = (Stage::before_permission(context), Vec::new());
        for operation in operations {
            // Why it does not fit is told by the call, once that may read the file.
            all.extend(
                stage_operation(&operation, &mut stage)
                    .await
                    .unwrap_or_else(|_| as_written(&operation)),
            );
        }
        changes::parts(&input.rewritten.apply_to(all)?)
    }
}
