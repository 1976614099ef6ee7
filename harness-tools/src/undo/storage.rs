//! The folder that holds one workspace's snapshots.
//!
//! It has `objects/`, the [`Pins`] of each session in `sessions/`, the `latest` snapshot of the
//! whole workspace, the sessions' `claims`, the files that their undos `replaced/`, and a `lock`
//! whose time is that of the last sweep. These names are a stored format.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use harness_core::SessionId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::objects::{Id, Objects, children, decode, encode, write_whole};
use super::state::UndoPoint;
use super::tree::Node;
use super::{Settings, UndoError};
use crate::local::disk::{create_private, if_present};

pub(super) const LOCK_WAIT: Duration = Duration::from_secs(150);

/// What one session keeps from being swept. Fields are only added at the end, and must read a zero
/// byte as empty.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pins {
    /// The latest [`Span`](super::span::Span): first as the log names it, and last as it is now.
    pub(super) spans: Vec<Id>,
    /// A span and its [`Changes`], in case the process dies before the log has them.
    pub(super) closed: Option<(Id, Id)>,
    /// The [`Changes`] of turns, by position.
    pub(super) turns: Vec<(u64, Id)>,
    /// The [`Changes`] that undos made.
    pub(super) undos: Vec<Id>,
    /// The paths that calls have declared, oldest first.
    pub(super) declared: Vec<OsString>,
    pub(super) span_start: Option<SpanStart>,
    /// The [`Changes`] that were taken out of the latest span while it was open.
    pub(super) earlier_changes: Option<Id>,
    /// The [`Changes`] of runs, as they stood after each of the latest turns.
    pub(super) runs: Vec<Id>,
}

/// When the latest span made its first capture.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SpanStart {
    /// Its turn.
    pub(super) position: u64,
    pub(super) time: SystemTime,
    /// Where the claims ended.
    pub(super) claims: u64,
}

impl Pins {
    pub(super) fn start_of(&self, open: UndoPoint) -> Option<SpanStart> {
        self.span_start.filter(|span_start| span_start.position == open.position)
    }

    /// What the span that the log names has become.
    pub(super) fn span(&self, open: UndoPoint) -> Id {
        self.start_of(open).and(self.spans.last().copied()).unwrap_or(open.object)
    }
}

/// Holds the storage's lock: shared while it is used, and alone while it is swept.
pub(super) struct Storage {
    pub(super) folder: PathBuf,
    pub(super) lock: File,
    pub(super) objects: Objects,
}

impl Drop for Storage {
    fn drop(&mut self) {
        // Closing is not enough: a child between `fork` and `exec` shares the lock.
        let _ = self.lock.unlock();
    }
}

/// The name of a workspace's storage. The number changes with the layout of anything in it.
pub(super) fn name(root: &Path) -> Id {
    Id::of(&[b"1:", root.as_os_str().as_encoded_bytes()].concat())
}

/// Turns an object that is missing or damaged into `None`.
pub(super) fn if_intact<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::InvalidData => Ok(None),
        other => if_present(other),
    }
}

impl Storage {
    pub(super) fn open(settings: &Settings, name: Id) -> io::Result<Self> {
        Self::lock(&settings.snapshots_folder().join(name.hex()), File::try_lock_shared, LOCK_WAIT)
    }

    pub(super) fn lock(
        folder: &Path,
        take: fn(&File) -> Result<(), TryLockError>,
        wait: Duration,
    ) -> io::Result<Self> {
        let (path, deadline) = (folder.join("lock"), Instant::now() + wait);
        loop {
            create_private(folder)?;
            if let Some(lock) = if_present(
                File::options().read(true).append(true).create(true).mode(0o600).open(&path),
            )? {
                let storage =
                    Self { folder: folder.into(), lock, objects: Objects(folder.join("objects")) };
                match take(&storage.lock) {
                    // The last holder may have removed the whole folder.
                    Ok(()) if storage.lock.metadata()?.nlink() > 0 => return Ok(storage),
                    Ok(()) | Err(TryLockError::WouldBlock) => {}
                    Err(TryLockError::Error(error)) => return Err(error),
                }
            }
            if Instant::now() >= deadline {
                return Err(io::Error::new(
                    ErrorKind::WouldBlock,
                    "another session is using them; try again",
                ));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub(super) fn read<T: DeserializeOwned>(
        &self,
        name: impl AsRef<Path>,
    ) -> io::Result<Option<T>> {
        if_intact(fs::read(self.folder.join(name)).and_then(|mut bytes| {
            // The fields that an earlier release did not write.
            bytes.extend([0; 3]);
            decode(&bytes)
        }))
    }

    pub(super) fn pins(&self, session: &SessionId) -> io::Result<Pins> {
        Ok(self.read(pins_path(session))?.unwrap_or_default())
    }

    pub(super) fn save_pins(&self, session: &SessionId, pins: &Pins) -> io::Result<()> {
        write_whole(&self.folder.join(pins_path(session)), &encode(pins)?)
    }

    pub(super) fn claims(&self) -> PathBuf {
        self.folder.join("claims")
    }

    /// Has a folder for each of the session's undos and redos.
    pub(super) fn replaced(&self, session: &SessionId) -> PathBuf {
        self.folder.join("replaced").join(session.as_str())
    }

    /// The present by the clock that files get their times from, which lags behind the system's.
    pub(super) fn file_time(&self) -> io::Result<SystemTime> {
        tempfile::tempfile_in(&self.folder)?.metadata()?.modified()
    }

    pub(super) fn latest(&self) -> io::Result<Option<Node>> {
        self.read("latest")
    }

    pub(super) fn set_latest(&self, whole: Option<&Node>) -> io::Result<()> {
        match whole.filter(|whole| whole.is_folder()) {
            Some(whole) => write_whole(&self.folder.join("latest"), &encode(whole)?),
            None => Ok(()),
        }
    }

    /// Makes the next snapshot read every file.
    pub(super) fn drop_latest(&self) -> io::Result<()> {
        if_present(fs::remove_file(self.folder.join("latest"))).map(drop)
    }
}

pub(super) fn pins_path(session: &SessionId) -> PathBuf {
    Path::new("sessions").join(session.as_str())
}

pub(super) fn storage_folders(settings: &Settings) -> io::Result<impl Iterator<Item = PathBuf>> {
    Ok(children(&settings.snapshots_folder())?.into_iter().filter(|folder| folder.is_dir()))
}

pub(super) fn fork(settings: &Settings, from: &SessionId, to: &SessionId) -> io::Result<()> {
    for folder in storage_folders(settings)?.filter(|folder| folder.join(pins_path(from)).exists())
    {
        let storage = Storage::lock(&folder, File::try_lock_shared, LOCK_WAIT)?;
        storage.save_pins(to, &storage.pins(from)?)?;
    }
    Ok(())
}

/// The net changes of `points`, which come newest first. While the storage is held, nothing that
/// they need is swept.
pub(super) fn load_changes(
    settings: &Settings,
    root: &Path,
    points: &[UndoPoint],
) -> Result<(Storage, Changes), UndoError> {
    let name = name(root);
    if points.iter().any(|point| point.storage != name) {
        return Err(UndoError::OtherWorkspace { root: root.into() });
    }
    let (storage, mut all) = (Storage::open(settings, name)?, Changes::default());
    for point in points.iter().rev() {
        all.extend(if_intact(storage.objects.load(point.object))?.ok_or(UndoError::Lost)?);
    }
    Ok((storage, all))
}
