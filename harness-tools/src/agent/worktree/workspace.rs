//! A parent's workspace as it looks from a worktree, and the policy that keeps a subagent there.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::__private::Internal;
use harness_core::__private::worktree::is_in_other_checkout;
use harness_core::permission::{Decision, PermissionRequest};
use harness_core::tool::Effect;
use harness_core::workspace::{Command, Finished, Metadata, Process, Visitor, Walk, Workspace};
use harness_core::{PermissionPolicy, async_trait};

/// Names the top of the worktree to each command in it. A sandbox narrows itself to that.
pub(crate) const WORKTREE_VARIABLE: &str = "HARNESS_WORKTREE";

/// Every call goes through the parent, so its variables, its sandbox and its machine are the same.
#[derive(Clone)]
pub(super) struct WorktreeWorkspace {
    pub(super) parent: Arc<dyn Workspace>,
    pub(super) top: PathBuf,
    /// Below the top, if the project is only a part of its repository.
    pub(super) root: PathBuf,
}

impl WorktreeWorkspace {
    fn in_worktree(&self, mut command: Command) -> Command {
        command.dir = self.root.join(&command.dir).components().collect();
        match command.env.iter().any(|(name, _)| name == WORKTREE_VARIABLE) {
            true => command,
            false => command.with_env(WORKTREE_VARIABLE, self.top.to_string_lossy()),
        }
    }
}

#[async_trait]
impl Workspace for WorktreeWorkspace {
    fn root(&self) -> &Path {
        &self.root
    }

    fn contains(&self, resolved: &Path) -> bool {
        resolved.starts_with(&self.root)
            || self.parent.contains(resolved) && !is_in_other_checkout(&self.root, resolved)
    }

    async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        self.parent.resolve(&self.root.join(path)).await
    }

    async fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.parent.metadata(&self.root.join(path)).await
    }

    async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.parent.read(&self.root.join(path), range).await
    }

    async fn write(&self, path: &Path, content: Vec<u8>) -> io::Result<()> {
        self.parent.write(&self.root.join(path), content).await
    }

    async fn rename_path(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.parent.rename_path(&self.root.join(from), &self.root.join(to)).await
    }

    async fn remove_path(&self, path: &Path) -> io::Result<()> {
        self.parent.remove_path(&self.root.join(path)).await
    }

    async fn walk(&self, mut walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()> {
        walk.start = self.root.join(&walk.start);
        self.parent.walk(walk, visitor).await
    }

    async fn spawn(&self, command: Command) -> io::Result<Box<dyn Process>> {
        self.parent.spawn(self.in_worktree(command)).await
    }

    async fn run(&self, command: Command) -> io::Result<Finished> {
        self.parent.run(self.in_worktree(command)).await
    }

    fn __sandbox_note(&self, output: &str, dir: &Path, internal: Internal) -> Option<String> {
        self.parent.__sandbox_note(output, &self.root.join(dir), internal)
    }
}

/// A parent often names files by their whole path, which leads out of the worktree.
#[async_trait]
impl PermissionPolicy for WorktreeWorkspace {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        let leaves_worktree = |effect: &&Effect| matches!(effect, Effect::Write { resolved, .. } if is_in_other_checkout(&self.root, resolved));
        call.effects().iter().find(leaves_worktree).map_or(Decision::Allow, |effect| {
            Decision::deny(format!("it {effect}, outside your worktree {}", self.root.display()))
        })
    }
}
