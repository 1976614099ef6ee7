//! Where knowledge is read from: this machine, or a workspace.
//!
//! A workspace may be far away, and most files that are looked for do not exist. So each of its
//! folders is listed once, and the listing answers all that it can.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use harness_core::workspace::{FileKind, Flow, Visitor, Walk, WalkEntry, Workspace};
use tokio::runtime::Handle;

/// Its methods block. Those of a workspace need one of Tokio's blocking threads.
#[derive(Clone)]
pub(super) enum Files {
    Host,
    Workspace(Arc<WorkspaceFiles>),
}

pub(super) struct WorkspaceFiles {
    workspace: Arc<dyn Workspace>,
    folders: Mutex<HashMap<PathBuf, Arc<Listing>>>,
}

/// What is in a folder. Links are not followed.
type Listing = BTreeMap<PathBuf, FileKind>;

impl Files {
    pub(super) fn of(workspace: Arc<dyn Workspace>) -> Self {
        Self::Workspace(Arc::new(WorkspaceFiles { workspace, folders: Mutex::default() }))
    }

    /// The same place, as it is now.
    pub(super) fn without_cache(&self) -> Self {
        match self {
            Self::Host => Self::Host,
            Self::Workspace(files) => Self::of(files.workspace.clone()),
        }
    }

    /// Whether nothing is at `path`, not even a link that leads nowhere.
    pub(super) fn lacks(&self, path: &Path) -> bool {
        match self {
            Self::Host => path.symlink_metadata().is_err_and(|error| is_absent(&error)),
            Self::Workspace(files) => match files.entry(path) {
                Some(entry) => entry.is_none(),
                None => self.is_folder(path).is_err_and(|error| is_absent(&error)),
            },
        }
    }

    pub(super) fn exists(&self, path: &Path) -> bool {
        self.is_folder(path).is_ok()
    }

    pub(super) fn is_dir(&self, path: &Path) -> bool {
        self.is_folder(path).unwrap_or(false)
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        let Self::Workspace(files) = self else { return Ok(path.metadata()?.is_dir()) };
        let kind = match files.entry(path) {
            Some(None) => return Err(ErrorKind::NotFound.into()),
            Some(Some(kind)) if kind != FileKind::Symlink => kind,
            _ => wait(files.workspace.metadata(path))?.kind,
        };
        Ok(kind == FileKind::Directory)
    }

    /// The path without links of something that exists.
    pub(super) fn real(&self, path: &Path) -> io::Result<PathBuf> {
        let Self::Workspace(files) = self else { return path.canonicalize() };
        self.is_folder(path)?;
        let is_plain = |step: &Path| matches!(files.entry(step), Some(Some(kind)) if kind != FileKind::Symlink);
        if path.ancestors().take_while(|step| *step != files.workspace.root()).all(is_plain) {
            return Ok(path.components().collect());
        }
        wait(files.workspace.resolve(path))
    }

    /// The start of a regular file.
    pub(super) fn head(&self, path: &Path, most: u64) -> io::Result<Vec<u8>> {
        if let Self::Workspace(files) = self {
            return wait(files.workspace.read(path, 0..most));
        }
        // Opening a pipe would wait.
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(most) as usize + 1);
        File::open(path)?.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// What is in a folder in order of the names, and whether each is a link.
    pub(super) fn list(&self, folder: &Path) -> io::Result<BTreeMap<PathBuf, bool>> {
        let Self::Workspace(files) = self else {
            let describe = |entry: io::Result<std::fs::DirEntry>| {
                entry.and_then(|entry| Ok((entry.path(), entry.file_type()?.is_symlink())))
            };
            return folder.read_dir()?.map(describe).collect();
        };
        let listing = files.listing(folder)?;
        Ok(listing.iter().map(|(path, kind)| (path.clone(), *kind == FileKind::Symlink)).collect())
    }
}

impl WorkspaceFiles {
    /// What is or is not at `path`, if the listings below the root can tell.
    fn entry(&self, path: &Path) -> Option<Option<FileKind>> {
        let (folder, _name) = (path.parent()?, path.file_name()?);
        if folder != self.workspace.root() {
            match self.entry(folder)? {
                Some(FileKind::Directory | FileKind::Symlink) => {}
                _ => return Some(None),
            }
        }
        Some(self.listing(folder).ok()?.get(path).copied())
    }

    fn listing(&self, folder: &Path) -> io::Result<Arc<Listing>> {
        if let Some(known) = lock(&self.folders).get(folder) {
            return Ok(known.clone());
        }
        let visitor = Arc::new(FolderVisitor {
            folder: folder.into(),
            found: Mutex::new(Ok(Listing::new())),
        });
        wait(self.workspace.walk(Walk::new(folder), visitor.clone()))?;
        let listing = Arc::new(std::mem::replace(&mut *lock(&visitor.found), Ok(Listing::new()))?);
        lock(&self.folders).insert(folder.into(), listing.clone());
        Ok(listing)
    }
}

struct FolderVisitor {
    folder: PathBuf,
    found: Mutex<io::Result<Listing>>,
}

impl Visitor for FolderVisitor {
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        if entry.path() == self.folder {
            return Flow::Continue;
        }
        if let Ok(found) = &mut *lock(&self.found) {
            found.insert(entry.path().into(), entry.kind());
        }
        Flow::Skip
    }

    fn unreadable(&self, path: &Path, error: io::Error) {
        if path == self.folder {
            *lock(&self.found) = Err(error);
        }
    }
}

fn wait<T>(call: impl Future<Output = T>) -> T {
    Handle::current().block_on(call)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
