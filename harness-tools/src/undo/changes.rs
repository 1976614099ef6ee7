//! What some turns did to files.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use harness_core::__private::{ChangedFile, RunChanges};
use serde::{Deserialize, Serialize};

use super::objects::{Id, Objects};
use super::report::{Uncovered, UndoReport, relative};
use super::tree::{Node, Skip};

/// Paths are absolute, and a folder sorts before what is in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Changes {
    pub(super) files: BTreeMap<OsString, Change>,
    pub(super) uncovered: BTreeMap<OsString, Skip>,
    /// Whether this counts as having changed files. Build output alone does not.
    pub(super) counts: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Change {
    /// Never skipped.
    pub(super) before: Option<Node>,
    pub(super) after: Option<Node>,
    /// Someone else changed it between two turns.
    pub(super) interleaved: bool,
    /// It was first seen after a crash, so anyone may have made it.
    pub(super) seen_after_crash: bool,
}

impl Change {
    pub(super) fn new(before: Option<Node>, after: Option<Node>) -> Self {
        Self { before, after, interleaved: false, seen_after_crash: false }
    }
}

impl Changes {
    /// Adds what happened next.
    pub(super) fn extend(&mut self, later: Self) {
        for (path, next) in later.files {
            match self.files.entry(path) {
                Entry::Vacant(vacant) => _ = vacant.insert(next),
                Entry::Occupied(mut occupied) => {
                    let change = occupied.get_mut();
                    change.interleaved |= next.interleaved || change.after != next.before;
                    change.seen_after_crash |= next.seen_after_crash;
                    change.after = next.after;
                    if change.before == change.after && !change.interleaved {
                        occupied.remove();
                    }
                }
            }
        }
        for (path, skip) in later.uncovered {
            let known = self.uncovered.entry(path).or_insert(skip);
            if *known != Skip::MovedOver {
                *known = skip;
            }
        }
        self.counts |= later.counts;
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = Id> {
        let nodes = self.files.values().flat_map(|change| [&change.before, &change.after]);
        nodes.flatten().filter_map(Node::content)
    }

    /// The files and links that differ, very large ones too.
    pub(super) fn changed_files(&self, root: &Path) -> Vec<PathBuf> {
        let differs = |Change { before, after, .. }: &Change| {
            before != after && before.iter().chain(after).any(|node| !node.is_folder())
        };
        let covered = self.files.iter().filter(|(_, change)| differs(change)).map(|(path, _)| path);
        let large = self
            .uncovered
            .iter()
            .filter(|(_, skip)| matches!(skip, Skip::TooLarge | Skip::LastCopy))
            .map(|(path, _)| path);
        let mut paths: Vec<_> = covered.chain(large).map(|path| relative(path, root)).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// These changes for the rest of the loop, unless a command ran with no snapshot.
    pub(super) fn describe(&self, objects: &Objects, root: &Path) -> Option<RunChanges> {
        if self.uncovered.contains_key(root.as_os_str()) {
            return None;
        }
        let (mut files, mut others) = (BTreeMap::new(), Vec::new());
        let is_file = |node: &Node| node.content().is_some() || node.skip().is_some();
        for (path, Change { before, after, .. }) in &self.files {
            let old = before.as_ref().and_then(Node::content);
            if before == after || before.iter().chain(after).all(Node::is_folder) {
                continue;
            }
            if before.iter().chain(after).any(is_file) {
                files.insert(path, (old, after.as_ref().is_none_or(Node::is_folder)));
            } else {
                others.push(relative(path, root));
            }
        }
        for (path, skip) in &self.uncovered {
            match skip {
                // An undo leaves it, but it is new all the same.
                Skip::LastCopy if Path::new(path).is_file() => {
                    _ = files.insert(path, (None, false))
                }
                Skip::LastCopy => _ = files.remove(path),
                Skip::IgnoredFolder | Skip::MovedOver => {}
                _ => others.push(relative(path, root)),
            }
        }
        let files = files.into_iter().map(|(path, (old, is_removed))| ChangedFile {
            path: relative(path, root),
            old_copy: old.map(|content| objects.path(content)),
            is_removed,
        });
        let mut files: Vec<_> = files.collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        others.sort();
        Some(RunChanges { files, others })
    }

    /// Describes a plan that was carried out.
    pub(super) fn report(&self, root: &Path) -> UndoReport {
        let mut report = UndoReport::default();
        for (path, change) in &self.files {
            let list =
                if change.after.is_some() { &mut report.restored } else { &mut report.removed };
            list.push(relative(path, root));
        }
        for (path, &skip) in
            self.uncovered.iter().filter(|(path, _)| !self.files.contains_key(*path))
        {
            report.uncovered.push(Uncovered { path: relative(path, root), reason: skip.into() });
        }
        report
    }
}
