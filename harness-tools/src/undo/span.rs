//! The time in which a turn's calls run: what was there before, and how it differs after.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::changes::{Change, Changes};
use super::claims::Claims;
use super::last_copy::SkippedContent;
use super::objects::Objects;
use super::scan::{Basis, Scanner};
use super::tree::{Node, Skip, Trees, find};

/// All that a turn's calls may change, each part as it was before the first call that names it.
/// An earlier capture therefore knows better than a later one.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Span {
    pub(super) root: OsString,
    pub(super) captures: Vec<Capture>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Capture {
    pub(super) path: OsString,
    /// Whether it includes what is below the path.
    pub(super) deep: bool,
    pub(super) node: Option<Node>,
}

fn skip(node: &Option<Node>) -> Option<Skip> {
    node.as_ref()?.skip()
}

impl Span {
    pub(super) fn new(root: &Path) -> Self {
        Self { root: root.into(), captures: Vec::new() }
    }

    /// The capture of the whole workspace, if there is one.
    pub(super) fn whole(&self) -> Option<&Node> {
        self.captures.iter().find(|capture| capture.path == self.root)?.node.as_ref()
    }

    /// Captures `path`, unless it is known already.
    pub(super) fn cover(
        &mut self,
        path: &Path,
        deep: bool,
        trees: &mut Trees,
        scan: impl FnOnce() -> io::Result<Option<Node>>,
    ) -> io::Result<()> {
        if self.captures.iter().any(|capture| capture.path == path && capture.deep >= deep) {
            return Ok(());
        }
        let node = match self.at(path, trees)? {
            // It may turn out to be ignored, and then only a capture of its own will see it.
            Some(None) => None,
            Some(Some(node))
                if node.skip().is_none()
                    && (!deep || !node.is_folder() || node.tree().is_some()) =>
            {
                return Ok(());
            }
            _ => scan()?,
        };
        self.captures.push(Capture { path: path.into(), deep, node });
        Ok(())
    }

    /// What is at `path` by the first capture that knows, or else why none does. The outer `None`
    /// means that no capture reaches it.
    fn at(&self, path: &Path, trees: &mut Trees) -> io::Result<Option<Option<Node>>> {
        let mut skipped = None;
        for capture in &self.captures {
            let Ok(below) = path.strip_prefix(&capture.path) else { continue };
            if capture.deep || below.as_os_str().is_empty() {
                let node = trees.lookup(capture.node.clone(), below)?;
                if skip(&node).is_none() {
                    return Ok(Some(node));
                }
                skipped = Some(node);
            }
        }
        Ok(skipped)
    }

    /// What it knows of these paths alone.
    pub(super) fn part(&self, paths: &[PathBuf], objects: &Objects) -> io::Result<Self> {
        let (mut part, mut trees) = (Self::new(self.root.as_ref()), Trees::new(objects));
        for path in paths {
            let known = self.at(path, &mut trees)?;
            part.captures.extend(known.map(|node| Capture { path: path.into(), deep: true, node }));
        }
        Ok(part)
    }

    /// The same paths as they are now.
    pub(super) fn rescan(&self, scanner: &Scanner) -> io::Result<Self> {
        let mut now = self.clone();
        for capture in &mut now.captures {
            if skip(&capture.node) != Some(Skip::OverLimit) {
                capture.node = scanner.scan(
                    capture.path.as_ref(),
                    capture.deep,
                    Basis::Start(capture.node.as_ref()),
                )?;
            }
        }
        Ok(now)
    }

    /// `since` is the file system's time when this was captured.
    pub(super) fn changes_until(
        &self,
        now: &Self,
        objects: &Objects,
        claims: &Claims,
        since: Option<SystemTime>,
    ) -> io::Result<Changes> {
        let mut diff =
            Diff { trees: Trees::new(objects), paths: BTreeSet::new(), skipped: BTreeMap::new() };
        for (old, new) in self.captures.iter().zip(&now.captures) {
            diff.compare(old.path.as_ref(), old.node.as_ref(), new.node.as_ref())?;
        }
        let Diff { mut trees, paths, skipped } = diff;
        let mut changes = Changes { uncovered: skipped, ..Changes::default() };
        let mut skipped_content = SkippedContent::default();
        for path in paths {
            let before = self.at(path.as_ref(), &mut trees)?.flatten();
            let after = now.at(path.as_ref(), &mut trees)?.flatten();
            skipped_content.note(path.as_ref(), before.as_ref(), after.as_ref());
            // A file that outgrew the limit can still be put back.
            let outgrown = skip(&after) == Some(Skip::TooLarge)
                && before.as_ref().is_some_and(|old| !old.is_folder());
            if skip(&before).is_some() || skip(&after).is_some() && !outgrown {
                continue;
            }
            if changes.uncovered.get(&path) != Some(&Skip::IgnoredFolder) {
                changes.uncovered.remove(&path);
            }
            // A new folder counts by what is in it, which may be all caches.
            let holds_something = before.is_none() && !trees.of(after.as_ref())?.is_empty();
            let [before, after] = [before, after].map(|node| node.as_ref().map(Node::shallow));
            if before != after
                && let Some(change) = claims.our_part(&path, Change::new(before, after))
            {
                changes.counts |= !holds_something;
                changes.files.insert(path, change);
            }
        }
        skipped_content.keep_last_copies(&mut changes, claims, since);
        let too_large =
            |(path, skip): (&OsString, &Skip)| *skip == Skip::TooLarge || *path == self.root;
        changes.counts |= changes.uncovered.iter().any(too_large);
        Ok(changes)
    }
}

/// Finds where two snapshots differ.
struct Diff<'a> {
    trees: Trees<'a>,
    paths: BTreeSet<OsString>,
    /// What was not copied, and changed or may have.
    skipped: BTreeMap<OsString, Skip>,
}

impl Diff<'_> {
    fn compare(&mut self, path: &Path, old: Option<&Node>, new: Option<&Node>) -> io::Result<()> {
        let skip = old.and_then(Node::skip).or(new.and_then(Node::skip));
        if let Some(skip) = skip {
            if old != new || matches!(skip, Skip::IgnoredFolder | Skip::OverLimit) {
                self.skipped.insert(path.into(), skip);
                self.paths.insert(path.into());
            }
            return Ok(());
        }
        if old.map(Node::shallow) != new.map(Node::shallow) {
            self.paths.insert(path.into());
        }
        // Equal folders are entered too, for the ignored folders in them.
        let (old, new) = (self.trees.of(old)?, self.trees.of(new)?);
        for entry in &*old {
            let now = find(&new, &entry.name).map(|now| &now.node);
            if entry.node.content().is_none() || now != Some(&entry.node) {
                self.compare(&path.join(&entry.name), Some(&entry.node), now)?;
            }
        }
        for entry in new.iter().filter(|entry| find(&old, &entry.name).is_none()) {
            self.compare(&path.join(&entry.name), None, Some(&entry.node))?;
        }
        Ok(())
    }
}
