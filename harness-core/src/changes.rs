//! What one part of a loop knows of a run's changes, for the others: the policy knows which
//! commands make none, and a hook that takes snapshots knows what they were.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use crate::internal::Internal;
use crate::permission::PathRequest;
use crate::tool::Effect;
use crate::{Effects, RunContext};

/// The net changes to files since a run's prompt, across its pauses and resumes, with those of its
/// commands and subagents. Paths are sorted, and start from the workspace's root where they can.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunChanges {
    /// The regular files that were added, changed or removed.
    pub files: Vec<ChangedFile>,
    /// What else changed, with no old content to show: links, and files that are ignored, too large
    /// or outside the workspace. What happens inside an ignored folder is not seen.
    pub others: Vec<PathBuf>,
}

/// A file that a run changed. What it now holds is in the workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedFile {
    /// Where it is, or was.
    pub path: PathBuf,
    /// A copy of what it held before, on this machine, or `None` if it is new. Equal content has
    /// an equal path.
    pub old_copy: Option<PathBuf>,
    /// Whether it is gone.
    pub is_removed: bool,
}

impl ChangedFile {
    /// What it held before the run, or `None` if it is new. This blocks.
    pub fn old_content(&self) -> io::Result<Option<Vec<u8>>> {
        self.old_copy.as_ref().map(std::fs::read).transpose()
    }
}

/// As [`Effects::is_read_only`], but a command counts if the policy knows that it only reads.
pub fn only_reads(run: &RunContext, effects: &Effects) -> bool {
    effects.iter().all(|effect| match (effect, run.setup()) {
        (Effect::Command { line, .. }, Ok(setup)) => {
            catch_unwind(AssertUnwindSafe(|| setup.policy.__only_reads(line, Internal)))
                .unwrap_or(false)
        }
        _ => effect.is_read_only(),
    })
}

/// Whether the run has a check, of the loop's or of its task's.
pub fn has_checks(run: &RunContext) -> bool {
    run.setup().is_ok_and(|setup| setup.has_checks())
}

/// Whether the policy lets a model see the file at `path`, which starts from the workspace's root.
pub fn may_show(run: &RunContext, path: &Path) -> bool {
    let (Ok(setup), Ok(workspace)) = (run.setup(), run.workspace()) else { return false };
    let request = PathRequest { run, path: &workspace.root().join(path) };
    catch_unwind(AssertUnwindSafe(|| setup.policy.may_read(&request))).unwrap_or(false)
}

/// Whether the run has a check, and is not meant to remove or skip tests.
pub fn must_keep_tests(run: &RunContext) -> bool {
    run.setup().is_ok_and(|setup| setup.has_checks() && !setup.allows_fewer_tests)
}

/// What the run has changed so far, or `None` if that is not known. A subagent gets the changes
/// of the outermost run. Before the model is asked again after a command, this scans the workspace.
pub async fn run_changes(run: &RunContext) -> Option<RunChanges> {
    for hook in &run.setup().ok()?.hooks {
        if let Some(changes) = hook.__changes(run).await {
            return Some(changes);
        }
    }
    None
}
