//! Follows `cd`. It can fail or be skipped, so a command has a set of folders that it may run in.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::paths::normalize;

const MAX_DIRECTORIES: usize = 16;

type Folders = Option<Arc<[PathBuf]>>;

#[derive(Clone)]
pub(super) struct Directories {
    /// Where the next command may run.
    pub(super) now: Folders,
    /// Everywhere that this shell may have been.
    visited: Folders,
    /// Whether the next command is sure to have succeeded, in this shell, if the one after it runs.
    pub(super) chained: bool,
    pub(super) open_loops: usize,
}

impl Default for Directories {
    fn default() -> Self {
        let start: Folders = Some(Arc::new([PathBuf::new()]));
        Self { now: start.clone(), visited: start, chained: false, open_loops: 0 }
    }
}

impl Directories {
    /// Starts a subshell, and returns what to restore at its end.
    pub(super) fn enter(&mut self) -> Self {
        let inner = Self {
            now: self.now.clone(),
            visited: self.now.clone(),
            chained: false,
            open_loops: 0,
        };
        std::mem::replace(self, inner)
    }

    /// What follows runs whether or not an earlier `cd` did.
    pub(super) fn unchain(&mut self) {
        self.now.clone_from(&self.visited);
    }

    pub(super) fn change(&mut self, target: Option<&Path>) {
        let reached = self.now.as_deref().zip(target).map(|(now, target)| {
            let physical = now.iter().map(|from| from.join(target));
            let mut reached: Vec<_> = physical.clone().map(|path| normalize(&path)).collect();
            // After a symlink, `..` may go up from the link or from its target.
            if target.components().any(|part| part == Component::ParentDir) {
                reached.extend(physical);
            }
            Arc::from(reached)
        });
        self.visited = union(&self.visited, &reached);
        self.now = union(if self.chained { &reached } else { &self.now }, &reached);
    }
}

fn union(a: &Folders, b: &Folders) -> Folders {
    let mut all = [a.as_deref()?, b.as_deref()?].concat();
    all.sort();
    all.dedup();
    (all.len() <= MAX_DIRECTORIES).then(|| all.into())
}
