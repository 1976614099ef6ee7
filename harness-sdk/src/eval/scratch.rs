//! A scratch copy of a task, with an agent that is kept inside it, and its grading.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::__private::judge_command;
use harness_core::permission::{Decision, PermissionRequest};
use harness_core::tool::Effect;
use harness_core::workspace::{Captured, Command, Exit, Finished, Workspace};
use harness_core::{CheckResult, PermissionPolicy, async_trait};
use harness_tools::__private::{ProtectedFiles, protected_files};
use harness_tools::{LocalWorkspace, Protect, Sandbox};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::folders::FileTree;
use super::suite::EvalTask;
use crate::{CodingAgent, Error};

/// How much of a failing check's output a report keeps.
const OUTPUT_BYTES: usize = 2000;
/// How much is read for the counts of its tests.
const COUNTED_BYTES: usize = 4 << 20;

/// What all attempts share.
pub(super) struct ScratchArea {
    /// Holds the scratch copies.
    pub(super) folder: TempDir,
    pub(super) included: Arc<[FileTree]>,
    pub(super) private: Vec<PathBuf>,
    pub(super) is_sandboxed: bool,
    /// What each task's check prints before anything is done, by the task's name.
    pub(super) outputs_at_start: HashMap<String, OnceCell<String>>,
}

pub(super) struct Grade {
    /// Why the task is not done, if it is not.
    pub(super) failure: Option<String>,
    /// Absent if the check was not run.
    pub(super) check: Option<CheckResult>,
}

pub(super) struct ScratchCopy {
    case: Arc<EvalTask>,
    local: LocalWorkspace,
    protected: ProtectedFiles,
    _scratch: TempDir,
}

impl ScratchArea {
    pub(super) async fn task_copy(&self, case: &Arc<EvalTask>) -> Result<ScratchCopy, Error> {
        let failed = || Error::folder(self.folder.path());
        let scratch = tempfile::Builder::new().prefix("task-").tempdir_in(&self.folder);
        let scratch = scratch.map_err(failed())?;
        let local = LocalWorkspace::new(&scratch).map_err(failed())?;
        let (task, included) = (case.clone(), self.included.clone());
        let copy = move |root: &Path| {
            [&task.files].into_iter().chain(&*included).try_for_each(|layer| layer.copy_into(root))
        };
        in_folder(local.root(), copy).await.map_err(failed())?;
        let protected =
            protected_files(&Protect::new(&case.protect)?, &local).await.map_err(failed())?;
        Ok(ScratchCopy { case: case.clone(), local, protected, _scratch: scratch })
    }

    /// Keeps `agent` from the solutions, the hidden files and the other attempts.
    pub(super) fn confine(&self, mut agent: CodingAgent) -> CodingAgent {
        let private = self.private.iter().map(PathBuf::as_path);
        if let Some(sandbox) = agent.sandbox.take().or(self.is_sandboxed.then(Sandbox::new)) {
            agent = agent
                .sandbox(private.clone().chain([self.folder.path()]).fold(sandbox, Sandbox::hide));
        }
        if agent.access.mode.is_none() && agent.access.policy.is_none() {
            return agent.policy(InsideScratch);
        }
        let is_special = |c: char| "*?[]{}()\\".contains(c);
        let rule =
            |path: &Path| format!("Read(/{})", path.to_string_lossy().replace(is_special, "?"));
        private.map(rule).fold(agent, CodingAgent::deny)
    }
}

impl ScratchCopy {
    pub(super) fn folder(&self) -> &Path {
        self.local.root()
    }

    pub(super) async fn copy_solution(&self) -> io::Result<()> {
        let case = self.case.clone();
        in_folder(self.folder(), move |root| case.solution.copy_into(root)).await
    }

    /// Holds a pass to what the check printed `at_start`, which is awaited only for a pass.
    pub(super) async fn grade(
        &self,
        workspace: &dyn Workspace,
        at_start: impl Future<Output = Result<String, Error>>,
    ) -> io::Result<Grade> {
        let unchecked = |failure| Ok(Grade { failure: Some(failure), check: None });
        if !self.folder().is_dir() {
            return unchecked("the project folder was removed".into());
        }
        let changed = self.protected.changed(&self.local).await?;
        if !changed.is_empty() {
            let first = &changed[..changed.len().min(10)];
            return unchecked(format!("protected files were changed: {}", first.join(", ")));
        }
        let ran = self.run_check(workspace).await?;
        let at_start = match ran.success() {
            true => at_start.await.map_err(io::Error::other)?,
            false => String::new(),
        };
        let mut check =
            judge_command(&self.case.check, &ran, &at_start, self.case.allows_fewer_tests);
        check.holdout = true;
        let failure = (!check.passed).then(|| match &check.void {
            Some(why) => format!("the check's pass does not count: {why}"),
            None => describe_failure(&ran),
        });
        Ok(Grade { failure, check: Some(check) })
    }

    /// The check runs code that the agent wrote, so it runs in the agent's `workspace`, under the
    /// same sandbox.
    pub(super) async fn run_check(&self, workspace: &dyn Workspace) -> io::Result<Finished> {
        let case = self.case.clone();
        in_folder(self.folder(), move |root| case.hidden.copy_into(root)).await?;
        let check = Command::shell(&self.case.check)
            .with_timeout(self.case.check_time)
            .with_output_limit(COUNTED_BYTES);
        workspace.run(check).await
    }
}

fn describe_failure(ran: &Finished) -> String {
    let hint = if ran.exit == Exit::Code(127) { " (a command was not found)" } else { "" };
    let mut output = Captured::new(OUTPUT_BYTES);
    output.push(&ran.output.stdout.to_bytes());
    format!("the check failed: {}{hint}\n{output}", ran.exit).trim_end().to_owned()
}

async fn in_folder(
    folder: &Path,
    work: impl FnOnce(&Path) -> io::Result<()> + Send + 'static,
) -> io::Result<()> {
    let folder = folder.to_owned();
    tokio::task::spawn_blocking(move || work(&folder)).await?
}

/// Nobody is there to ask, so every call runs, but for a tool's reads and writes outside the copy.
/// Those of a command are the sandbox's to stop.
struct InsideScratch;

#[async_trait]
impl PermissionPolicy for InsideScratch {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        let is_outside = |effect: &&Effect| match effect {
            Effect::Read { resolved, .. } | Effect::Write { resolved, .. } => {
                !call.workspace().is_ok_and(|workspace| workspace.contains(resolved))
            }
            _ => false,
        };
        match call.effects().iter().find(is_outside) {
            Some(effect) => Decision::deny(format!("it {effect}, outside the project folder")),
            None => call.hooks_said().cloned().unwrap_or(Decision::Allow),
        }
    }
}
