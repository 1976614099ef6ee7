//! Where subagents' git worktrees lie. Rules, hooks and tools tell one by its path alone, so that
//! what holds for a file holds for its copy there, whoever reaches it and in whichever process.

use std::path::{Path, PathBuf};

use crate::RunContext;

/// The folder that holds them, from the top of a repository.
pub const FOLDER: &str = ".harness/worktrees";

/// The top folders of the worktrees that `path` is in, the innermost first.
fn tops(path: &Path) -> impl Iterator<Item = &Path> {
    // Searches ask about every file, and nearly none is in one.
    let folders = path.to_string_lossy().contains(FOLDER).then(|| path.ancestors());
    folders.into_iter().flatten().filter(|top| top.parent().is_some_and(|it| it.ends_with(FOLDER)))
}

fn repository_of(top: &Path) -> &Path {
    top.ancestors().nth(3).unwrap_or(top)
}

/// The same place in the main checkout, if `path` is in a worktree.
pub fn original(path: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(tops(path).next()?).ok()?;
    Some(repository_of(tops(path).last()?).iter().chain(rest).collect())
}

/// Whether `root` is the copy of the folder `of` in a worktree.
pub(crate) fn is_copy(root: &Path, of: &Path) -> bool {
    root != of && original(root).is_some_and(|it| it == original(of).as_deref().unwrap_or(of))
}

/// Whether `root` is in a worktree, and `path` in another checkout of its repository.
pub fn is_in_other_checkout(root: &Path, path: &Path) -> bool {
    let ends = tops(root).next().zip(tops(root).last());
    ends.is_some_and(|(own, outer)| {
        path.starts_with(repository_of(outer)) && !path.starts_with(own)
    })
}

/// The root of the run's workspace, if it is a subagent's that lies in a worktree.
pub fn root_of(run: &RunContext) -> Option<&Path> {
    let root = run.workspace().ok()?.root();
    is_copy(root, run.outermost().workspace().ok()?.root()).then_some(root)
}
