//! Walks the workspace for its files, on the walk's own threads.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use harness_core::workspace::{FileKind, Flow, Visitor, Walk, WalkEntry, Workspace};

pub(super) const MAX_FILES: usize = 200_000;

/// Folders that are never the project's own code, ignored or not.
const FOREIGN_FOLDERS: [&str; 7] =
    [".git", ".tox", ".venv", "__pycache__", "node_modules", "site-packages", "venv"];

/// A path as the index has it, unless it is outside the project's own code.
pub(super) fn relative<'a>(path: &'a Path, root: &Path) -> Option<&'a str> {
    let path = path.strip_prefix(root).ok()?.to_str()?;
    path.split('/').all(|name| !FOREIGN_FOLDERS.contains(&name)).then_some(path)
}

/// What `look` makes of each file and link, in the folders that `enters` lets the walk into.
pub(crate) async fn files<T: Send + 'static>(
    workspace: &dyn Workspace,
    walk: Walk,
    enters: impl Fn(&str) -> bool + Send + Sync + 'static,
    look: impl Fn(&str, &dyn WalkEntry) -> T + Send + Sync + 'static,
) -> io::Result<Vec<(String, T)>> {
    let root = workspace.root().to_owned();
    let collector = Arc::new(Collector { root, enters, look, found: Mutex::default() });
    workspace.walk(walk, collector.clone()).await?;
    let found =
        std::mem::take(&mut *collector.found.lock().unwrap_or_else(PoisonError::into_inner));
    match found.len() > MAX_FILES {
        true => Err(io::Error::other(format!(
            "it has over {MAX_FILES} files; name its bulky folders in a .gitignore or .ignore file"
        ))),
        false => Ok(found),
    }
}

/// The paths of the files that are not ignored.
pub(super) async fn paths(workspace: &dyn Workspace) -> io::Result<Vec<String>> {
    let walk = Walk::new(workspace.root()).skip_ignored();
    Ok(files(workspace, walk, |_| true, |_, _| ()).await?.into_iter().map(|it| it.0).collect())
}

struct Collector<E, L, T> {
    root: PathBuf,
    enters: E,
    look: L,
    found: Mutex<Vec<(String, T)>>,
}

impl<E, L, T> Visitor for Collector<E, L, T>
where
    E: Fn(&str) -> bool + Send + Sync + 'static,
    L: Fn(&str, &dyn WalkEntry) -> T + Send + Sync + 'static,
    T: Send + 'static,
{
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        let Some(path) = relative(entry.path(), &self.root) else { return Flow::Skip };
        match entry.kind() {
            FileKind::Directory if path.is_empty() || (self.enters)(path) => Flow::Continue,
            FileKind::File | FileKind::Symlink => {
                let seen = (path.to_owned(), (self.look)(path, entry));
                let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
                found.push(seen);
                if found.len() > MAX_FILES { Flow::Stop } else { Flow::Continue }
            }
            _ => Flow::Skip,
        }
    }
}
