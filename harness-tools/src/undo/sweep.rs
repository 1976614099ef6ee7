//! Removes from storage what has expired, and all that no session pins.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use harness_core::SessionId;
use serde::de::DeserializeOwned;

use super::Settings;
use super::changes::Changes;
use super::objects::{Id, Objects, children};
use super::span::Span;
use super::storage::{LOCK_WAIT, Pins, Storage, if_intact, pins_path, storage_folders};
use super::tree::{Node, Tree};
use crate::local::disk::if_present;

const SWEEP_EVERY: Duration = Duration::from_secs(60 * 60);
/// A span that has been open for this long belongs to a process that died.
const CLAIMS_MATTER_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Sweeps the storage `used` if that is due, and any in which a session has expired. One that is
/// busy is left for next time.
pub(super) fn sweep_if_due(settings: &Settings, used: Id) -> io::Result<()> {
    for folder in storage_folders(settings)? {
        let due = folder.ends_with(used.hex()) && is_older(&folder.join("lock"), SWEEP_EVERY);
        // With no sessions, only what their undos replaced can be left.
        let sessions = children(&folder.join("sessions"))?;
        if due
            || sessions.is_empty()
            || sessions.iter().any(|file| is_older(file, settings.keep_for))
        {
            match Storage::lock(&folder, File::try_lock, Duration::ZERO) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                storage => storage?.sweep(settings.keep_for)?,
            }
        }
    }
    Ok(())
}

pub(super) fn forget(settings: &Settings, session: &SessionId) -> io::Result<()> {
    for folder in
        storage_folders(settings)?.filter(|folder| folder.join(pins_path(session)).exists())
    {
        let storage = Storage::lock(&folder, File::try_lock, LOCK_WAIT)?;
        if_present(fs::remove_file(folder.join(pins_path(session))))?;
        if_present(fs::remove_dir_all(storage.replaced(session)))?;
        // It may hold what only this session saw.
        storage.drop_latest()?;
        storage.sweep(settings.keep_for)?;
    }
    Ok(())
}

impl Storage {
    pub(super) fn sweep_soon(&self) -> io::Result<()> {
        self.lock.set_modified(UNIX_EPOCH)
    }

    /// Removes expired sessions, and all that the others do not keep.
    fn sweep(&self, keep_for: Duration) -> io::Result<()> {
        let mut reachable =
            Reachable { objects: &self.objects, wanted: HashSet::new(), entered: HashSet::new() };
        let (mut in_use, mut has_open_span) = (self.sweep_replaced(keep_for)?, false);
        for file in children(&self.folder.join("sessions"))? {
            match self
                .read::<Pins>(Path::new("sessions").join(file.file_name().unwrap_or_default()))?
            {
                Some(pins) if !is_older(&file, keep_for) => {
                    in_use = true;
                    has_open_span |= pins.closed.is_none() && !is_older(&file, CLAIMS_MATTER_FOR);
                    reachable.session(&pins)?;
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
        reachable.node(self.latest()?.as_ref())?;
        self.objects.retain(&reachable.wanted)?;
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

fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= age))
}

/// The objects that can be reached from what is kept.
struct Reachable<'a> {
    objects: &'a Objects,
    wanted: HashSet<Id>,
    /// Apart from `wanted`, as a file's content can be the same bytes as a tree.
    entered: HashSet<Id>,
}

impl Reachable<'_> {
    fn enter<T: DeserializeOwned>(&mut self, id: Id) -> io::Result<Option<T>> {
        self.wanted.insert(id);
        if self.entered.insert(id) { if_intact(self.objects.load(id)) } else { Ok(None) }
    }

    fn session(&mut self, pins: &Pins) -> io::Result<()> {
        for &id in &pins.spans {
            for capture in self.enter::<Span>(id)?.into_iter().flat_map(|span| span.captures) {
                self.node(capture.node.as_ref())?;
            }
        }
        let turns = pins.turns.iter().map(|&(_, id)| id);
        let latest = pins.closed.map(|(_, id)| id).into_iter().chain(pins.earlier_changes);
        for id in turns.chain(pins.undos.iter().chain(&pins.runs).copied()).chain(latest) {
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
