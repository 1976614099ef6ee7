//! Taking changes back: first a plan, which touches nothing, and then the files.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use super::backup::Backup;
use super::changes::{Change, Changes};
use super::objects::{Objects, children};
use super::report::{UndoError, relative};
use super::scan::{leaf, lstat};
use super::storage::{Storage, if_intact};
use super::tree::{Node, Skip, mode, stamp};
use crate::local::disk::if_present;
use crate::local::draft;

/// The changes that would take `changes` back. All that they overwrite is in the store. With
/// `half_made`, `changes` are a plan that was cut short.
pub(super) fn plan(
    changes: &Changes,
    storage: &Storage,
    root: &Path,
    force: bool,
    half_made: bool,
) -> Result<Changes, UndoError> {
    let mut planner = Planner {
        objects: &storage.objects,
        root,
        steps: BTreeMap::new(),
        staying_folders: HashSet::new(),
        conflicts: Vec::new(),
    };
    let mut seen_after_crash = Vec::new();
    for (path, change) in &changes.files {
        let now = planner.capture(path.as_ref())?;
        if now == change.before {
            continue;
        }
        let untouched = match &change.after {
            Some(Node::Skipped { stamp: seen, .. } | Node::SkippedFile { stamp: seen, .. }) => {
                lstat(path.as_ref())?.is_some_and(|file| stamp(&file) == *seen)
            }
            after => now == *after,
        };
        // A folder is removed, made and given its mode in separate steps.
        let is_between = half_made
            && (is_folder(&change.before) || is_folder(&change.after))
            && now.as_ref().is_none_or(Node::is_folder);
        if !(untouched || is_between) || change.interleaved {
            planner.conflicts.push(path.clone());
        } else if change.seen_after_crash {
            seen_after_crash.push(path.clone());
        }
        planner.steps.insert(path.clone(), Change::new(now, change.before.clone()));
    }
    planner.make_room()?;

    let Planner { steps, conflicts, .. } = planner;
    let named = |paths: Vec<OsString>| {
        let mut paths: Vec<PathBuf> = paths.iter().map(|path| relative(path, root)).collect();
        paths.sort();
        paths.dedup();
        paths
    };
    if !force && !conflicts.is_empty() {
        return Err(UndoError::Changed { paths: named([conflicts, seen_after_crash].concat()) });
    } else if !force && !seen_after_crash.is_empty() {
        return Err(UndoError::Interrupted { paths: named(seen_after_crash) });
    }
    let mut uncovered = changes.uncovered.clone();
    let moved_over = uncovered.extract_if(.., |_, skip| *skip == Skip::MovedOver);
    let moved_over: Vec<_> =
        moved_over.map(|(path, _)| path).filter(|path| steps.contains_key(path)).collect();
    if !force && !moved_over.is_empty() {
        return Err(UndoError::LastCopy { paths: named(moved_over) });
    }
    for content in steps.values().filter_map(|step| step.after.as_ref()?.content()) {
        if if_intact(storage.objects.verify(content))?.is_none() {
            storage.drop_latest()?;
            return Err(UndoError::Lost);
        }
    }
    Ok(Changes { files: steps, uncovered, ..Changes::default() })
}

struct Planner<'a> {
    objects: &'a Objects,
    root: &'a Path,
    steps: BTreeMap<OsString, Change>,
    /// Folders that are there and stay.
    staying_folders: HashSet<PathBuf>,
    conflicts: Vec<OsString>,
}

fn is_folder(node: &Option<Node>) -> bool {
    node.as_ref().is_some_and(Node::is_folder)
}

impl Planner<'_> {
    /// Copies what is at `path` now, however large, so that a redo can bring it back.
    fn capture(&self, path: &Path) -> Result<Option<Node>, UndoError> {
        let blocked = |source| UndoError::File { path: relative(path, self.root), source };
        let Some(metadata) = lstat(path).map_err(blocked)? else { return Ok(None) };
        let node = match path.file_name() {
            Some(name) if name == ".git" => Some(Node::skipped(Skip::Repository)),
            _ => leaf(self.objects, path, &metadata, u64::MAX)?,
        };
        match node.as_ref().and_then(Node::skip) {
            Some(_) => Err(blocked(io::Error::other(
                "it is in the way and cannot be copied; move it first",
            ))),
            None => Ok(node),
        }
    }

    /// Adds the steps without which the others cannot be taken.
    fn make_room(&mut self) -> Result<(), UndoError> {
        for (path, step) in self.steps.clone() {
            if step.after.is_some() {
                self.need_folders_of(path.as_ref())?;
            }
            if is_folder(&step.before) && step.after.is_some() && !is_folder(&step.after) {
                self.empty(path.as_ref())?;
            }
        }
        // A new folder stays if someone has put something else in it. Deepest first.
        for (path, step) in self.steps.clone().into_iter().rev() {
            let goes = |child: &PathBuf| {
                self.steps.get(child.as_os_str()).is_some_and(|step| step.after.is_none())
            };
            if is_folder(&step.before)
                && step.after.is_none()
                && !children(path.as_ref())?.iter().all(goes)
            {
                self.steps.remove(&path);
            }
        }
        self.steps.retain(|_, step| step.before != step.after);
        Ok(())
    }

    fn need_folders_of(&mut self, path: &Path) -> Result<(), UndoError> {
        let mut folders: Vec<_> = path.ancestors().skip(1).collect();
        folders.reverse();
        for folder in folders {
            let now = match self.steps.get(folder.as_os_str()) {
                Some(step) if is_folder(&step.after) => continue,
                // A file comes back in the folder's place, so nothing can be below it.
                Some(step) if step.after.is_some() => {
                    self.steps.entry(path.into()).and_modify(|step| step.after = None);
                    self.conflicts.push(path.into());
                    return Ok(());
                }
                _ if self.staying_folders.contains(folder) => continue,
                _ => self.capture(folder)?,
            };
            if is_folder(&now) {
                self.steps.remove(folder.as_os_str());
                self.staying_folders.insert(folder.into());
                continue;
            }
            if now.is_some() {
                self.conflicts.push(folder.into());
            }
            self.steps.insert(
                folder.into(),
                Change::new(now, Some(Node::Folder { mode: 0o755, tree: None })),
            );
        }
        Ok(())
    }

    /// Removes all that is in a folder whose place a file takes.
    fn empty(&mut self, folder: &Path) -> Result<(), UndoError> {
        for child in children(folder)? {
            if !self.steps.contains_key(child.as_os_str()) {
                self.conflicts.push(child.clone().into());
                self.steps.insert(child.clone().into(), Change::new(self.capture(&child)?, None));
            }
            if is_folder(&self.steps[child.as_os_str()].before) {
                self.empty(&child)?;
            }
        }
        Ok(())
    }
}

/// Carries out a [`plan`].
pub(super) fn apply(plan: &Changes, objects: &Objects, backup: &Backup) -> Result<(), UndoError> {
    let (mut files, root) = (Files { objects, backup, modes: BTreeMap::new() }, backup.root);
    let failed = |path: &OsStr, source| UndoError::File { path: relative(path, root), source };
    let mut done = (plan.files.iter().rev())
        .try_for_each(|(path, step)| {
            files.remove(path.as_ref(), step).map_err(|error| failed(path, error))
        })
        .and_then(|()| {
            (plan.files.iter()).try_for_each(|(path, step)| {
                files.create(path.as_ref(), step).map_err(|error| failed(path, error))
            })
        });
    for (folder, mode) in files.modes.into_iter().rev() {
        let set = fs::set_permissions(&folder, Permissions::from_mode(mode));
        done = done.and(set.map_err(|error| failed(folder.as_os_str(), error)));
    }
    done
}

struct Files<'a> {
    objects: &'a Objects,
    backup: &'a Backup<'a>,
    /// The modes that folders get at the end, since until then they must be writable.
    modes: BTreeMap<PathBuf, u32>,
}

impl Files<'_> {
    fn open_folder_of<'p>(&mut self, path: &'p Path) -> io::Result<&'p Path> {
        let folder = path.parent().unwrap_or(path);
        let metadata =
            lstat(folder)?.filter(fs::Metadata::is_dir).ok_or(ErrorKind::NotADirectory)?;
        let mode = mode(&metadata);
        if mode & 0o300 != 0o300 {
            fs::set_permissions(folder, Permissions::from_mode(mode | 0o300))?;
            self.modes.entry(folder.into()).or_insert(mode);
        }
        Ok(folder)
    }

    /// Removes what cannot be replaced by a rename.
    fn remove(&mut self, path: &Path, Change { before, after, .. }: &Change) -> io::Result<()> {
        if before.is_none() || after.is_some() && is_folder(before) == is_folder(after) {
            return Ok(());
        }
        self.open_folder_of(path)?;
        self.backup.keep(path)?;
        if_present(if is_folder(before) { fs::remove_dir(path) } else { fs::remove_file(path) })?;
        self.modes.remove(path);
        Ok(())
    }

    fn create(&mut self, path: &Path, Change { before, after, .. }: &Change) -> io::Result<()> {
        match after {
            Some(Node::Folder { mode, .. }) => {
                if !is_folder(before) {
                    self.open_folder_of(path)?;
                    fs::create_dir(path)?;
                }
                self.modes.insert(path.into(), *mode);
            }
            Some(Node::File { mode, content }) => {
                let folder = self.open_folder_of(path)?;
                let mut draft = draft::create(folder, 0o600)?;
                io::copy(&mut self.objects.open(*content)?, draft.as_file_mut())?;
                // Only root can give a file away, and it should not take the user's files over.
                let owner = path.symlink_metadata().or_else(|_| folder.metadata())?;
                let _ = fchown(draft.as_file(), Some(owner.uid()), Some(owner.gid()));
                draft.as_file().set_permissions(Permissions::from_mode(*mode))?;
                self.backup.keep(path)?;
                draft.persist(path)?;
            }
            Some(Node::Link { target }) => {
                let folder = self.open_folder_of(path)?;
                let draft = draft::builder().make_in(folder, |link| symlink(target, link))?;
                self.backup.keep(path)?;
                draft.persist(path)?;
            }
            Some(Node::Skipped { .. } | Node::SkippedFile { .. }) | None => {}
        }
        Ok(())
    }
}
