//! Finds the files that a turn seems to have made, but which may hold content that was there
//! before and that no snapshot has, as after `mv .env .env.bak` or `gzip big.csv`.
//!
//! That content was never read, so this goes by signs, and errs towards leaving a file.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::changes::Changes;
use super::claims::Claims;
use super::tree::{Node, Skip};

/// What became of the things that a snapshot left out.
#[derive(Default)]
pub(super) struct SkippedContent {
    gone: HashSet<Signature>,
    arrived: HashSet<Signature>,
    /// The old sizes of the files that were rewritten, and may have been copied first.
    rewritten: HashSet<u64>,
}

/// What such a thing is known by after a move.
#[derive(PartialEq, Eq, Hash)]
enum Signature {
    File(u64),
    Folder(OsString),
}

fn signature(path: &Path, node: Option<&Node>) -> Option<Signature> {
    match *node? {
        Node::SkippedFile { bytes: bytes @ 1.., .. } => Some(Signature::File(bytes)),
        Node::Skipped { reason, .. } if !matches!(reason, Skip::Special | Skip::Outside) => {
            Some(Signature::Folder(path.file_name()?.into()))
        }
        _ => None,
    }
}

impl SkippedContent {
    pub(super) fn note(&mut self, path: &Path, before: Option<&Node>, after: Option<&Node>) {
        match (signature(path, before), signature(path, after)) {
            _ if before == after => {}
            (Some(Signature::File(old)), Some(Signature::File(new))) if new >= old => {
                self.rewritten.insert(old);
            }
            (Some(Signature::Folder(_)), Some(Signature::Folder(_))) => {}
            (old, new) => {
                self.gone.extend(old);
                self.arrived.extend(new);
            }
        }
    }

    /// Takes such files out of `changes` if they are new, and marks those that replaced another.
    /// `since` is the file system's time when the span began.
    pub(super) fn keep_last_copies(
        &self,
        changes: &mut Changes,
        claims: &Claims,
        since: Option<SystemTime>,
    ) {
        let is_any_gone = !self.gone.is_subset(&self.arrived);
        let known: HashSet<_> =
            changes.files.values().filter_map(|change| change.before.as_ref()?.content()).collect();
        changes.files.retain(|path, change| {
            let content = change.after.as_ref().and_then(Node::content);
            if content.is_none_or(|content| known.contains(&content))
                || claims.is_ours(path, change)
            {
                return true;
            }
            let Some(file) = Path::new(path).symlink_metadata().ok().filter(|it| it.len() > 0)
            else {
                return true;
            };
            let moved = since.and_then(|since| MovedFile::since(&file, since));
            if change.before.is_some() {
                // An edit in place that sets the time back looks the same, but for the birth.
                if moved.is_some_and(|moved| moved.is_unedited && !moved.is_backdated) {
                    changes.uncovered.insert(path.clone(), Skip::MovedOver);
                }
                return true;
            }
            // An edited one is more likely one of the known files, if there are any.
            let is_last_copy = is_any_gone
                || self.rewritten.contains(&file.len())
                || moved.is_some_and(|moved| moved.is_unedited || known.is_empty());
            if is_last_copy {
                changes.uncovered.insert(path.clone(), Skip::LastCopy);
            }
            !is_last_copy
        });
    }
}

/// A file that is older than the span, and was renamed or otherwise touched in it.
struct MovedFile {
    is_unedited: bool,
    is_backdated: bool,
}

impl MovedFile {
    fn since(file: &Metadata, since: SystemTime) -> Option<Self> {
        let modified = file.modified().ok()?;
        let born = file.created().unwrap_or(modified);
        let touched = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
        (born < since && UNIX_EPOCH + touched >= since && file.nlink() == 1)
            .then_some(Self { is_unedited: modified < since, is_backdated: modified < born })
    }
}
