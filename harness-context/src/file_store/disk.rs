//! A session's files: where they are, and how they are made, locked and removed.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::ops::Deref;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use harness_core::SessionId;
use harness_core::store::StoreError;
use tempfile::NamedTempFile;

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work).await.map_err(StoreError::backend)?
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {source}{}", path.display(), advice(source))]
struct FileError {
    action: &'static str,
    path: PathBuf,
    source: io::Error,
}

fn advice(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            "; make room on the disk, then resume the session"
        }
        _ => "",
    }
}

/// For `map_err`: says what could not be done to which file.
pub(super) fn cannot(action: &'static str, path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |source| StoreError::backend(FileError { action, path: path.to_owned(), source })
}

/// Turns "not found" into `None`.
fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// What tells one file from another that took its name.
pub(super) fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some network and shared filesystems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        other => other,
    }
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|above| !above.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

/// A private file with `content`, to be renamed into place. Its name is never a valid id.
fn draft(folder: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    create_folder(folder)?;
    let mut file = tempfile::Builder::new().append(true).tempfile_in(folder)?;
    file.write_all(content)?;
    Ok(file)
}

pub(super) fn logs_in(folder: &Path) -> Result<Vec<Paths>, StoreError> {
    let failed = cannot("list", folder);
    let mut logs = Vec::new();
    for entry in if_present(fs::read_dir(folder)).map_err(&failed)?.into_iter().flatten() {
        let name = entry.map_err(&failed)?.file_name();
        let id = name.to_str().and_then(|name| name.strip_suffix(".jsonl")?.parse().ok());
        logs.extend(id.map(|id| Paths::new(folder, &id)));
    }
    Ok(logs)
}

/// A log that no one else can lock.
pub(super) struct Locked(File);

impl Deref for Locked {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough: a child between `fork` and `exec` shares the lock.
        let _ = self.0.unlock();
    }
}

#[derive(Clone)]
pub(super) struct Paths {
    pub(super) id: SessionId,
    pub(super) log: PathBuf,
    folder: PathBuf,
    attachments: PathBuf,
}

impl Paths {
    pub(super) fn new(folder: &Path, id: &SessionId) -> Self {
        Self {
            id: id.clone(),
            log: folder.join(format!("{id}.jsonl")),
            folder: folder.to_owned(),
            attachments: folder.join(format!("{id}.attachments")),
        }
    }

    pub(super) fn metadata(&self) -> Result<Option<Metadata>, StoreError> {
        if_present(fs::metadata(&self.log)).map_err(cannot("open", &self.log))
    }

    fn open(&self, append: bool) -> Result<File, StoreError> {
        let failed = cannot("open", &self.log);
        // Opening a pipe would wait for ever.
        if self.metadata()?.is_some_and(|found| !found.is_file()) {
            return Err(failed(io::Error::other("it is not a regular file")));
        }
        if_present(File::options().read(true).append(append).open(&self.log))
            .map_err(failed)?
            .ok_or_else(|| StoreError::not_found(&self.id))
    }

    pub(super) fn open_to_read(&self) -> Result<File, StoreError> {
        self.open(false)
    }

    pub(super) fn lock(&self) -> Result<Locked, StoreError> {
        let failed = cannot("lock", &self.log);
        let file = self.open(true)?;
        let file = match file.try_lock() {
            Ok(()) => Locked(file),
            Err(TryLockError::WouldBlock) => return Err(StoreError::busy(&self.id)),
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        };
        // Between opening and locking, the session may have been deleted, and even made again.
        let locked = identity(&file.metadata().map_err(failed)?);
        match self.metadata()? {
            Some(named) if identity(&named) == locked => Ok(file),
            Some(_) => Err(StoreError::busy(&self.id)),
            None => Err(StoreError::not_found(&self.id)),
        }
    }

    /// Creates the log, which has its header and its lock before it has its name.
    pub(super) fn create(&self, header: &[u8]) -> Result<Locked, StoreError> {
        let failed = cannot("create", &self.log);
        let draft = draft(&self.folder, header).map_err(&failed)?;
        draft.as_file().lock().map_err(&failed)?;
        let file = match draft.persist_noclobber(&self.log) {
            Ok(file) => Locked(file),
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => {
                return Err(StoreError::exists(&self.id));
            }
            Err(refused) => return Err(failed(refused.error)),
        };
        // Removing a log by hand leaves these behind, and they may be another owner's.
        self.remove_attachments()?;
        Ok(file)
    }

    pub(super) fn sync_folder(&self) -> io::Result<()> {
        sync_folder(&self.folder)
    }

    /// The log goes last, so that a removal that was cut short can be done again.
    pub(super) fn remove(&self) -> Result<(), StoreError> {
        self.remove_attachments()?;
        fs::remove_file(&self.log)
            .and_then(|()| self.sync_folder())
            .map_err(cannot("delete", &self.log))
    }

    fn remove_attachments(&self) -> Result<(), StoreError> {
        let removed = if_present(fs::remove_dir_all(&self.attachments));
        removed.map(drop).map_err(cannot("delete", &self.attachments))
    }

    fn attachment_path(&self, name: &str) -> Result<PathBuf, StoreError> {
        Ok(self.attachments.join(SessionId::new(name).map_err(StoreError::backend)?.as_str()))
    }

    pub(super) fn attach(&self, name: &str, content: &[u8]) -> Result<(), StoreError> {
        let path = self.attachment_path(name)?;
        let write = || {
            let draft = draft(&self.attachments, content)?;
            draft.as_file().sync_data()?;
            draft.persist(&path)?;
            sync_folder(&self.attachments)
        };
        write().map_err(cannot("write", &path))
    }

    pub(super) fn attachment(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let path = self.attachment_path(name)?;
        if_present(fs::read(&path)).map_err(cannot("read", &path))
    }
}
