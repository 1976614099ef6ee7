//! One workspace's snapshots: who keeps what, and removing the rest.
//!
//! A shelf is a folder with `objects/`, a [`Kept`] for each session in `sessions/`, the `latest`
//! snapshot of the whole workspace, the sessions' `claims`, the files that their undos
//! `replaced/`, and a `lock` whose time is that of the last sweep.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use harness_core::SessionId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Settings;
use super::changes::Changes;
use super::objects::{
    Id, Objects, children, create_private, decode, encode, if_present, write_whole,
};
use super::span::Span;
use super::state::Mark;
use super::tree::{Node, Tree};

const LOCK_WAIT: Duration = Duration::from_secs(150);
const SWEEP_EVERY: Duration = Duration::from_secs(60 * 60);
/// A span that has been open for this long belongs to a process that died.
const CLAIMS_MATTER_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// What one session keeps from being swept. Fields are only added at the end, and must read a zero
/// byte as empty.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Kept {
    /// The latest [`Span`]: first as the log names it, and last as it has become since.
    pub(super) spans: Vec<Id>,
    /// A span and its [`Changes`], in case the process dies before the log has them.
    pub(super) closed: Option<(Id, Id)>,
    /// The [`Changes`] of turns, by position.
    pub(super) turns: Vec<(u64, Id)>,
    /// The [`Changes`] that undos made.
    pub(super) undos: Vec<Id>,
    /// The paths that calls have declared, oldest first.
    pub(super) declared: Vec<OsString>,
    pub(super) opening: Option<Opening>,
    /// The [`Changes`] that were taken out of the latest span while it was open.
    pub(super) settled: Option<Id>,
    /// The [`Changes`] of runs, as they stood after each of the latest turns.
    pub(super) runs: Vec<Id>,
}

/// When the latest span made its first capture.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Opening {
    /// Its turn.
    pub(super) position: u64,
    pub(super) time: SystemTime,
    /// Where the claims ended.
    pub(super) claims: u64,
}

impl Kept {
    pub(super) fn opening_of(&self, open: Mark) -> Option<Opening> {
        self.opening.filter(|opening| opening.position == open.position)
    }

    /// What the span that the log names has become.
    pub(super) fn span(&self, open: Mark) -> Id {
        self.opening_of(open).and(self.spans.last().copied()).unwrap_or(open.object)
    }
}

/// Holds the shelf's lock: shared while it is used, and alone while it is swept.
pub(super) struct Shelf {
    folder: PathBuf,
    lock: File,
    pub(super) objects: Objects,
}

impl Drop for Shelf {
    fn drop(&mut self) {
        // Closing is not enough: a child between `fork` and `exec` shares the lock.
        let _ = self.lock.unlock();
    }
}

/// The name of a workspace's shelf. The number changes with the layout of anything on it.
pub(super) fn name(root: &Path) -> Id {
    Id::of(&[b"1:", root.as_os_str().as_encoded_bytes()].concat())
}

fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= age))
}

/// Turns an object that is missing or damaged into `None`.
pub(super) fn if_sound<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::InvalidData => Ok(None),
        other => if_present(other),
    }
}

impl Shelf {
    pub(super) fn open(settings: &Settings, name: Id) -> io::Result<Self> {
        Self::lock(&settings.shelves().join(name.hex()), File::try_lock_shared, LOCK_WAIT)
    }

    fn lock(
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
                let shelf =
                    Self { folder: folder.into(), lock, objects: Objects(folder.join("objects")) };
                match take(&shelf.lock) {
                    // The last holder may have removed the whole shelf.
                    Ok(()) if shelf.lock.metadata()?.nlink() > 0 => return Ok(shelf),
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

    fn read<T: DeserializeOwned>(&self, name: impl AsRef<Path>) -> io::Result<Option<T>> {
        if_sound(fs::read(self.folder.join(name)).and_then(|mut bytes| {
            // The fields that an earlier release did not write.
            bytes.extend([0; 3]);
            decode(&bytes)
        }))
    }

    pub(super) fn kept(&self, session: &SessionId) -> io::Result<Kept> {
        Ok(self.read(pins(session))?.unwrap_or_default())
    }

    pub(super) fn keep(&self, session: &SessionId, kept: &Kept) -> io::Result<()> {
        write_whole(&self.folder.join(pins(session)), &encode(kept)?)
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

    pub(super) fn sweep_soon(&self) -> io::Result<()> {
        self.lock.set_modified(UNIX_EPOCH)
    }

    /// Removes expired sessions, and all that the others do not keep.
    fn sweep(&self, keep_for: Duration) -> io::Result<()> {
        let mut marks =
            Marks { objects: &self.objects, wanted: HashSet::new(), entered: HashSet::new() };
        let (mut in_use, mut has_open_span) = (self.sweep_replaced(keep_for)?, false);
        for file in children(&self.folder.join("sessions"))? {
            match self
                .read::<Kept>(Path::new("sessions").join(file.file_name().unwrap_or_default()))?
            {
                Some(kept) if !is_older(&file, keep_for) => {
                    in_use = true;
                    has_open_span |= kept.closed.is_none() && !is_older(&file, CLAIMS_MATTER_FOR);
                    marks.session(&kept)?;
                }
                _ => fs::remove_file(file)?,
            }
        }
        if !has_open_span {
            if_present(fs::remove_file(self.claims()))?;
        }
        if !in_use {
            // The lock goes last, or a newcomer could start to fill what is being emptied.
            self.drop_latest()?;
            for folder in ["objects", "sessions", "replaced"] {
                if_present(fs::remove_dir_all(self.folder.join(folder)))?;
            }
            fs::remove_file(self.folder.join("lock"))?;
            let _ = fs::remove_dir(&self.folder);
            return Ok(());
        }
        marks.node(self.latest()?.as_ref())?;
        self.objects.retain(&marks.wanted)?;
        self.lock.set_modified(SystemTime::now())
    }

    /// Removes what was replaced too long ago, and says whether any is left.
    fn sweep_replaced(&self, keep_for: Duration) -> io::Result<bool> {
        let mut is_any_left = false;
        for session in children(&self.folder.join("replaced"))? {
            for folder in children(&session)? {
                match is_older(&folder, keep_for) {
                    true => fs::remove_dir_all(folder)?,
                    false => is_any_left = true,
                }
            }
        }
        Ok(is_any_left)
    }
}

fn pins(session: &SessionId) -> PathBuf {
    Path::new("sessions").join(session.as_str())
}

fn shelves(settings: &Settings) -> io::Result<impl Iterator<Item = PathBuf>> {
    Ok(children(&settings.shelves())?.into_iter().filter(|folder| folder.is_dir()))
}

/// Sweeps the shelf `used` if that is due, and any on which a session has expired. One that is
/// busy is left for next time.
pub(super) fn tidy(settings: &Settings, used: Id) -> io::Result<()> {
    for folder in shelves(settings)? {
        let due = folder.ends_with(used.hex()) && is_older(&folder.join("lock"), SWEEP_EVERY);
        // With no sessions, only what their undos replaced can be left.
        let sessions = children(&folder.join("sessions"))?;
        if due
            || sessions.is_empty()
            || sessions.iter().any(|file| is_older(file, settings.keep_for))
        {
            match Shelf::lock(&folder, File::try_lock, Duration::ZERO) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                shelf => shelf?.sweep(settings.keep_for)?,
            }
        }
    }
    Ok(())
}

pub(super) fn forget(settings: &Settings, session: &SessionId) -> io::Result<()> {
    for folder in shelves(settings)?.filter(|folder| folder.join(pins(session)).exists()) {
        let shelf = Shelf::lock(&folder, File::try_lock, LOCK_WAIT)?;
        if_present(fs::remove_file(folder.join(pins(session))))?;
        if_present(fs::remove_dir_all(shelf.replaced(session)))?;
        // It may hold what only this session saw.
        shelf.drop_latest()?;
        shelf.sweep(settings.keep_for)?;
    }
    Ok(())
}

pub(super) fn fork(settings: &Settings, from: &SessionId, to: &SessionId) -> io::Result<()> {
    for folder in shelves(settings)?.filter(|folder| folder.join(pins(from)).exists()) {
        let shelf = Shelf::lock(&folder, File::try_lock_shared, LOCK_WAIT)?;
        shelf.keep(to, &shelf.kept(from)?)?;
    }
    Ok(())
}

/// The objects that can be reached from what is kept.
struct Marks<'a> {
    objects: &'a Objects,
    wanted: HashSet<Id>,
    /// Apart from `wanted`, as a file's content can be the same bytes as a tree.
    entered: HashSet<Id>,
}

impl Marks<'_> {
    fn enter<T: DeserializeOwned>(&mut self, id: Id) -> io::Result<Option<T>> {
        self.wanted.insert(id);
        if self.entered.insert(id) { if_sound(self.objects.load(id)) } else { Ok(None) }
    }

    fn session(&mut self, kept: &Kept) -> io::Result<()> {
        for &id in &kept.spans {
            for capture in self.enter::<Span>(id)?.into_iter().flat_map(|span| span.captures) {
                self.node(capture.node.as_ref())?;
            }
        }
        let turns = kept.turns.iter().map(|&(_, id)| id);
        let latest = kept.closed.map(|(_, id)| id).into_iter().chain(kept.settled);
        for id in turns.chain(kept.undos.iter().chain(&kept.runs).copied()).chain(latest) {
            if let Some(changes) = self.enter::<Changes>(id)? {
                self.wanted.extend(changes.contents());
            }
        }
        Ok(())
    }

    fn node(&mut self, node: Option<&Node>) -> io::Result<()> {
        self.wanted.extend(node.and_then(Node::content));
        let Some(tree) = node.and_then(Node::tree) else { return Ok(()) };
        self.enter::<Tree>(tree)?
            .iter()
            .flatten()
            .try_for_each(|entry| self.node(Some(&entry.node)))
    }
}
