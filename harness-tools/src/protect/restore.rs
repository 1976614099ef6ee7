//! The tool that puts a protected file back.

use std::path::Path;

use harness_core::workspace::{Command, Workspace};
use harness_core::{BoxError, Effects, RunContext, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::memory::{self, EXECUTABLE, ReadMode};
use super::set::{ProtectedSet, Violation};
use crate::display_path;

pub(super) const NAME: &str = "RestoreProtected";

pub(super) struct RestoreTool(pub(super) Vec<ProtectedSet>);

#[derive(Deserialize, JsonSchema)]
pub(super) struct RestoreInput {
    file_path: String,
}

#[async_trait]
impl Tool for RestoreTool {
    type Input = RestoreInput;

    fn name(&self) -> &str {
        NAME
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn description(&self) -> &str {
        "Puts a protected file back exactly as it was at the start."
    }

    fn effects(&self, input: &RestoreInput, _: &ToolContext) -> Effects {
        Effects::none().writes(&input.file_path).repeatable()
    }

    async fn call(&self, input: RestoreInput, context: &ToolContext) -> ToolResult {
        Ok(self.restore(&input.file_path, context).await.map_err(|error| error.to_string())?.into())
    }
}

impl RestoreTool {
    async fn restore(&self, path: &str, run: &RunContext) -> Result<String, BoxError> {
        let root = run.workspace()?.root();
        let name =
            display_path(&root.join(path).components().collect::<std::path::PathBuf>(), root);
        for set in self.0.iter().filter(|set| set.baseline(set.baseline_run(run)).is_some()) {
            let baseline_run = set.baseline_run(run);
            let violations = set.violations(baseline_run, ReadMode::Whole).await?;
            // The call was judged by where its path leads in this run's workspace.
            let is_here = baseline_run.workspace()?.root() == root;
            if let Some(violation) = violations.into_iter().find(|it| it.name == name && is_here) {
                return put_back(violation, baseline_run).await;
            }
        }
        Err(format!("{name} is not a protected file that has to be put back.").into())
    }
}

async fn put_back(
    Violation { name, was, .. }: Violation,
    baseline_run: &RunContext,
) -> Result<String, BoxError> {
    let (workspace, path) = (&**baseline_run.workspace()?, Path::new(&name));
    let Some(was) = was else {
        run(workspace, "rm", "-f", path).await?;
        return Ok(format!("Deleted {name}, which was not there at the start."));
    };
    let Some(content) = memory::copy(baseline_run.session(), &was) else {
        let reason = "it is a link, or too large, or one of too many";
        return Err(format!("No copy of {name} was kept: {reason}. Put it back yourself.").into());
    };
    // Writing would follow a link that has taken the file's place.
    let place = workspace.resolve(path.parent().unwrap_or(path)).await?;
    if workspace.resolve(path).await? != place.join(path.file_name().unwrap_or_default()) {
        run(workspace, "rm", "-f", path).await?;
    }
    workspace.write(path, content).await?;
    let is_executable = was.ends_with(EXECUTABLE);
    if is_executable != (workspace.metadata(path).await?.mode & 0o100 != 0) {
        run(workspace, "chmod", if is_executable { "+x" } else { "a-x" }, path).await?;
    }
    Ok(format!("Restored {name}."))
}

/// A workspace has no way to set a mode, and its own removal may not take a link that leads nowhere.
async fn run(
    workspace: &dyn Workspace,
    program: &str,
    flag: &str,
    path: &Path,
) -> Result<(), BoxError> {
    let path = workspace.root().join(path).to_string_lossy().into_owned();
    let finished = workspace.run(Command::program(program, [flag, &path])).await?;
    if finished.success() {
        Ok(())
    } else {
        Err(format!("`{program} {flag}` failed on {path}").into())
    }
}
