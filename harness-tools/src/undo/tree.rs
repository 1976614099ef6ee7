//! What a snapshot knows of files.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::objects::{Id, Objects};
use super::report::UncoveredReason;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Node {
    File {
        mode: u32,
        content: Id,
    },
    Link {
        target: OsString,
    },
    /// With no `tree`, this is about the folder itself and not what is in it.
    Folder {
        mode: u32,
        tree: Option<Id>,
    },
    Skipped {
        reason: Skip,
        stamp: u64,
    },
    SkippedFile {
        reason: Skip,
        stamp: u64,
        bytes: u64,
    },
}

/// Why something was not copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Skip {
    Ignored,
    IgnoredFolder,
    TooLarge,
    OverLimit,
    Unreadable,
    Special,
    Repository,
    Outside,
    /// A new file that may hold the [last copy](super::last_copy) of something.
    LastCopy,
    /// The same, but in the place of a file that is covered.
    MovedOver,
}

impl From<Skip> for UncoveredReason {
    fn from(skip: Skip) -> Self {
        match skip {
            Skip::Ignored | Skip::IgnoredFolder => Self::Ignored,
            Skip::TooLarge | Skip::OverLimit => Self::TooLarge,
            Skip::Unreadable => Self::Unreadable,
            Skip::Special => Self::Special,
            Skip::Repository => Self::Repository,
            Skip::Outside => Self::Outside,
            Skip::LastCopy | Skip::MovedOver => Self::LastCopy,
        }
    }
}

impl Node {
    pub(super) fn skipped(reason: Skip) -> Self {
        Self::Skipped { reason, stamp: 0 }
    }

    pub(super) fn skipped_file(reason: Skip, file: &Metadata) -> Self {
        let bytes = if file.is_file() { file.len() } else { 0 };
        Self::SkippedFile { reason, stamp: stamp(file), bytes }
    }

    pub(super) fn skip(&self) -> Option<Skip> {
        match self {
            Self::Skipped { reason, .. } | Self::SkippedFile { reason, .. } => Some(*reason),
            _ => None,
        }
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub(super) fn tree(&self) -> Option<Id> {
        match self {
            Self::Folder { tree, .. } => *tree,
            _ => None,
        }
    }

    pub(super) fn content(&self) -> Option<Id> {
        match self {
            Self::File { content, .. } => Some(*content),
            _ => None,
        }
    }

    /// The same, without what is in a folder.
    pub(super) fn shallow(&self) -> Self {
        match *self {
            Self::Folder { mode, .. } => Self::Folder { mode, tree: None },
            _ => self.clone(),
        }
    }
}

/// A folder's entries, sorted by name.
pub(super) type Tree = Vec<Entry>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) name: OsString,
    pub(super) node: Node,
    /// While a file has this [`stamp`], it need not be read again.
    pub(super) stamp: Option<u64>,
}

pub(super) fn find<'a>(tree: &'a Tree, name: &std::ffi::OsStr) -> Option<&'a Entry> {
    tree.binary_search_by(|entry| entry.name.as_os_str().cmp(name)).ok().map(|at| &tree[at])
}

/// Changes when a file does. No program can set the ctime back.
pub(super) fn stamp(file: &Metadata) -> u64 {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    let facts =
        [times.map(i64::cast_unsigned), [file.dev(), file.ino(), file.len(), file.mode().into()]];
    xxhash_rust::xxh3::xxh3_64(
        facts.map(|row| row.map(u64::to_le_bytes)).as_flattened().as_flattened(),
    )
}

pub(super) fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o7777
}

/// Reads trees, each once.
pub(super) struct Trees<'a> {
    objects: &'a Objects,
    read: HashMap<Id, Rc<Tree>>,
}

impl<'a> Trees<'a> {
    pub(super) fn new(objects: &'a Objects) -> Self {
        Self { objects, read: HashMap::new() }
    }

    /// What is in `node`, which is nothing unless it is a folder.
    pub(super) fn of(&mut self, node: Option<&Node>) -> io::Result<Rc<Tree>> {
        let Some(id) = node.and_then(Node::tree) else { return Ok(Rc::default()) };
        if !self.read.contains_key(&id) {
            self.read.insert(id, Rc::new(self.objects.load(id)?));
        }
        Ok(self.read[&id].clone())
    }

    /// What is at `below` in `node`, or the skipped folder that hides it.
    pub(super) fn lookup(
        &mut self,
        mut node: Option<Node>,
        below: &Path,
    ) -> io::Result<Option<Node>> {
        for name in below {
            if node.as_ref().is_none_or(|node| node.skip().is_some()) {
                break;
            }
            node = find(&*self.of(node.as_ref())?, name).map(|entry| entry.node.clone());
        }
        Ok(node)
    }
}
