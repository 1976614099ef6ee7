//! Brings files to their new state by steps that can each be taken back.
//!
//! A file that is to go is first renamed aside. It is removed last, when nothing can fail any more.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::workspace::Workspace;
use harness_core::{ToolContext, ToolError};
use xxhash_rust::xxh3::xxh3_64;

use crate::display_path;

type Bytes = Arc<Vec<u8>>;

/// What becomes of one path.
pub(super) struct PathChange {
    pub(super) path: PathBuf,
    pub(super) before: Option<Bytes>,
    pub(super) after: Option<Bytes>,
    /// The index of the change whose file moves here, with its mode and attributes.
    pub(super) origin: Option<usize>,
}

enum Step {
    Rename { from: PathBuf, to: PathBuf },
    Write { path: PathBuf, old: Option<Bytes>, new: Bytes },
}

/// Gives a line for each file that was set aside and could not be removed.
pub(super) async fn commit(
    changes: Vec<PathChange>,
    context: &ToolContext,
) -> Result<Vec<String>, ToolError> {
    let workspace = context.workspace()?.clone();
    let (steps, set_aside) = plan(&changes, context.idempotency_key());
    // A call that is cancelled waits for this, and one that is dropped leaves it to finish.
    drop(context.cancelled());
    // Undo then waits for all of it, and not only for the write that is under way.
    #[cfg(unix)]
    let in_flight =
        Vec::from_iter(changes.into_iter().map(|it| crate::local::in_flight::begin(it.path)));
    let work = tokio::spawn(async move {
        #[cfg(unix)]
        let _in_flight = in_flight;
        apply_all(&steps, &*workspace).await?;
        let mut leftovers = Vec::new();
        for path in set_aside {
            if let Err(error) = workspace.remove_path(&path).await {
                let path = display_path(&path, workspace.root());
                leftovers.push(format!("[A deleted file is left as {path}: {error}]"));
            }
        }
        Ok::<_, String>(leftovers)
    });
    Ok(work.await??)
}

fn plan(changes: &[PathChange], key: &str) -> (Vec<Step>, Vec<PathBuf>) {
    let mut steps = Vec::new();
    let mut set_aside = vec![None; changes.len()];
    for (index, PathChange { path, before, after, origin }) in changes.iter().enumerate() {
        if before.is_some() && (after.is_none() || origin.is_some()) {
            let name = format!(".harness-{:016x}", xxh3_64(format!("{key}:{index}").as_bytes()));
            let to = path.with_file_name(name);
            set_aside[index] = Some(to.clone());
            steps.push(Step::Rename { from: path.clone(), to });
        }
    }
    for PathChange { path, before, after, origin } in changes {
        let Some(new) = after.clone() else { continue };
        let mut old = before.clone().filter(|_| origin.is_none());
        if let Some(origin) = *origin
            && let Some(from) = set_aside[origin].take()
        {
            steps.push(Step::Rename { from, to: path.clone() });
            old.clone_from(&changes[origin].before);
        }
        if old.as_ref() != Some(&new) {
            steps.push(Step::Write { path: path.clone(), old, new });
        }
    }
    (steps, set_aside.into_iter().flatten().collect())
}

/// Takes every step, or takes back those before the one that fails.
async fn apply_all(steps: &[Step], workspace: &dyn Workspace) -> Result<(), String> {
    let mut new_folders = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        for folder in step.destination().ancestors().skip(1) {
            if workspace.metadata(folder).await.is_ok() {
                break;
            }
            new_folders.push(folder);
        }
        let Err(error) = step.apply(workspace).await else { continue };
        let name = |step: &Step| display_path(step.subject(), workspace.root());
        let mut stuck = Vec::new();
        for step in steps[..index].iter().rev() {
            if let Err(error) = step.revert(workspace).await {
                stuck.push(format!("{} ({error})", name(step)));
            }
        }
        new_folders.sort();
        for folder in new_folders.iter().rev() {
            // It was not made after all, or someone else has put something in it.
            let _ = workspace.remove_path(folder).await;
        }
        let failure = format!("cannot change {}: {error}", name(step));
        return Err(match stuck.is_empty() {
            true => format!("Nothing was changed: {failure}"),
            false => format!("{failure}. These could not be put back: {}", stuck.join(", ")),
        });
    }
    Ok(())
}

impl Step {
    fn destination(&self) -> &Path {
        let (Self::Rename { to: path, .. } | Self::Write { path, .. }) = self;
        path
    }

    /// The path that the call named.
    fn subject(&self) -> &Path {
        let is_aside = |path: &Path| {
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".harness-"))
        };
        match self {
            Self::Rename { from, to } if is_aside(to) => from,
            _ => self.destination(),
        }
    }

    async fn apply(&self, workspace: &dyn Workspace) -> io::Result<()> {
        match self {
            Self::Rename { from, to } => workspace.rename_path(from, to).await,
            Self::Write { path, new, .. } => workspace.write(path, new.to_vec()).await,
        }
    }

    async fn revert(&self, workspace: &dyn Workspace) -> io::Result<()> {
        match self {
            Self::Rename { from, to } => workspace.rename_path(to, from).await,
            Self::Write { path, old: Some(old), .. } => workspace.write(path, old.to_vec()).await,
            Self::Write { path, old: None, .. } => workspace.remove_path(path).await,
        }
    }
}
