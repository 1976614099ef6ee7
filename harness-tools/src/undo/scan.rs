//! Copies what is at a path into the store, reading only the files that may have changed.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use rustix::fs::OFlags;

use super::Settings;
use super::ignore_rules::IgnoreRules;
use super::objects::Objects;
use super::tree::{Entry, Node, Skip, Tree, find, mode, stamp};
use crate::local::disk::if_present;
use crate::local::draft::is_draft;

const MAX_ENTRIES: u64 = 500_000;
const MAX_DEPTH: usize = 100;
/// Below a hook's own time limit, so that a slow snapshot costs the undo and not the call.
const MAX_TIME: Duration = Duration::from_secs(120);
const MAX_THREADS: usize = 8;
/// A file that changed this lately could change again and keep its times, on a coarse clock.
const RACY: Duration = Duration::from_secs(2);
const IN_MEMORY_BYTES: u64 = 1 << 20;

/// An earlier snapshot of the same path.
#[derive(Clone, Copy)]
pub(super) enum Basis<'a> {
    /// It only saves reading.
    Cache(Option<&'a Node>),
    /// What it covers also stays covered, whatever the ignore files now say.
    Start(Option<&'a Node>),
}

pub(super) struct Scanner<'a> {
    objects: &'a Objects,
    settings: &'a Settings,
    root: &'a Path,
    state_folder: Option<PathBuf>,
    deadline: Instant,
    stopped: Arc<AtomicBool>,
}

enum ScanError {
    OverLimit,
    Failed(io::Error),
}

impl From<io::Error> for ScanError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

impl<'a> Scanner<'a> {
    pub(super) fn new(
        objects: &'a Objects,
        settings: &'a Settings,
        root: &'a Path,
        stopped: Arc<AtomicBool>,
    ) -> Self {
        let state_folder = settings.folder.canonicalize().ok();
        Self { objects, settings, root, state_folder, deadline: Instant::now() + MAX_TIME, stopped }
    }

    /// What is at `path`, ignored or not, and with `deep` what is below it.
    pub(super) fn scan(&self, path: &Path, deep: bool, basis: Basis) -> io::Result<Option<Node>> {
        let in_state = |state: &PathBuf| path.starts_with(state) && !self.root.starts_with(state);
        let within = path.strip_prefix(self.root).unwrap_or(path);
        if within.iter().any(|name| name == ".git") {
            return Ok(Some(Node::skipped(Skip::Repository)));
        }
        let metadata = match lstat(path) {
            _ if self.state_folder.as_ref().is_some_and(in_state) => {
                return Ok(Some(Node::skipped(Skip::Outside)));
            }
            Ok(Some(metadata)) => metadata,
            Ok(None) => return Ok(None),
            Err(_) => return Ok(Some(Node::skipped(Skip::Unreadable))),
        };
        if !(deep && metadata.is_dir()) {
            return leaf(self.objects, path, &metadata, self.settings.max_file_bytes);
        }

        let (Basis::Cache(earlier) | Basis::Start(earlier)) = basis;
        let trusted_before =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(RACY);
        let walk = Walk {
            scanner: self,
            keeps_covered: matches!(basis, Basis::Start(_)),
            trusted_before: (
                trusted_before.as_secs().cast_signed(),
                trusted_before.subsec_nanos().into(),
            ),
            entries: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20).build();
        let rules = IgnoreRules::above(path, self.root);
        match pool
            .map_err(io::Error::other)?
            .install(|| walk.folder(path, &metadata, earlier, &rules, 0))
        {
            Ok(node) => Ok(node),
            Err(ScanError::OverLimit) => Ok(Some(Node::skipped(Skip::OverLimit))),
            Err(ScanError::Failed(error)) => Err(error),
        }
    }
}

/// What is at a path that had no symlinks. One that now leads through a symlink names nothing.
pub(super) fn lstat(path: &Path) -> io::Result<Option<Metadata>> {
    let Some(metadata) = if_present(path.symlink_metadata())? else { return Ok(None) };
    Ok((!path.ancestors().skip(1).any(Path::is_symlink)).then_some(metadata))
}

/// Stores one thing, without what is in it. Only the store's failures are errors.
pub(super) fn leaf(
    objects: &Objects,
    path: &Path,
    metadata: &Metadata,
    max_bytes: u64,
) -> io::Result<Option<Node>> {
    let skipped = |reason| Ok(Some(Node::skipped_file(reason, metadata)));
    if metadata.is_dir() {
        return Ok(Some(Node::Folder { mode: mode(metadata), tree: None }));
    } else if metadata.is_symlink() {
        return Ok(fs::read_link(path).ok().map(|target| Node::Link { target: target.into() }));
    } else if !metadata.is_file() {
        return skipped(Skip::Special);
    } else if metadata.len() > max_bytes {
        return skipped(Skip::TooLarge);
    }
    let read_start = || {
        // It may have become a link or a pipe since it was seen.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file =
            File::options().read(true).custom_flags(flags.bits().cast_signed()).open(path)?;
        let mut start = Vec::with_capacity(metadata.len().min(IN_MEMORY_BYTES) as usize + 1);
        (&file).take(IN_MEMORY_BYTES).read_to_end(&mut start)?;
        Ok((start, file))
    };
    let content = match if_present(read_start()) {
        Ok(Some((whole, _))) if (whole.len() as u64) < IN_MEMORY_BYTES => objects.put(&whole)?,
        Ok(Some((start, rest))) => objects.put_stream(start.chain(rest.take(metadata.len())))?,
        Ok(None) => return Ok(None),
        Err(_) => return skipped(Skip::Unreadable),
    };
    Ok(Some(Node::File { mode: mode(metadata), content }))
}

struct Walk<'a> {
    scanner: &'a Scanner<'a>,
    keeps_covered: bool,
    /// The ctime before which a file's stamp can be trusted.
    trusted_before: (i64, i64),
    entries: AtomicU64,
    bytes: AtomicU64,
}

impl Walk<'_> {
    fn folder(
        &self,
        path: &Path,
        metadata: &Metadata,
        earlier: Option<&Node>,
        rules: &IgnoreRules,
        depth: usize,
    ) -> Result<Option<Node>, ScanError> {
        let listing = match if_present(list(path)) {
            Ok(Some(listing)) => listing,
            Ok(None) => return Ok(None),
            Err(_) => {
                return Ok(Some(Node::Skipped {
                    reason: Skip::Unreadable,
                    stamp: stamp(metadata),
                }));
            }
        };
        if self.entries.fetch_add(listing.len() as u64, Relaxed) + listing.len() as u64
            > MAX_ENTRIES
        {
            return Err(ScanError::OverLimit);
        }
        let objects = self.scanner.objects;
        let earlier =
            earlier.and_then(Node::tree).and_then(|id| Some((id, objects.load::<Tree>(id).ok()?)));
        let has = |wanted: &str| {
            listing.binary_search_by(|(name, _)| name.as_os_str().cmp(wanted.as_ref())).is_ok()
        };
        let rules = rules.enter(path, has);

        let entries = listing.into_par_iter().filter_map(|(name, metadata)| {
            let known = earlier.as_ref().and_then(|(_, tree)| find(tree, &name));
            let found =
                self.entry(&path.join(&name), &metadata, known, &rules, depth).transpose()?;
            let is_trusted = (metadata.ctime(), metadata.ctime_nsec()) < self.trusted_before;
            Some(found.map(|node| Entry {
                name,
                stamp: (is_trusted && node.content().is_some()).then(|| stamp(&metadata)),
                node,
            }))
        });
        let entries: Tree = entries.collect::<Result<_, ScanError>>()?;
        let tree = match earlier {
            Some((id, tree)) if tree == entries => id,
            _ => objects.save(&entries)?,
        };
        Ok(Some(Node::Folder { mode: mode(metadata), tree: Some(tree) }))
    }

    fn entry(
        &self,
        path: &Path,
        metadata: &Metadata,
        known: Option<&Entry>,
        rules: &IgnoreRules,
        depth: usize,
    ) -> Result<Option<Node>, ScanError> {
        let Scanner { objects, settings, state_folder, .. } = self.scanner;
        if path.file_name().is_some_and(|name| name == ".git") {
            return Ok(Some(Node::skipped(Skip::Repository)));
        }
        let covered = self.keeps_covered && known.is_some_and(|known| known.node.skip().is_none());
        if metadata.is_dir() {
            self.check_time()?;
            let reason = match () {
                () if state_folder.as_deref() == Some(path) => Skip::Outside,
                () if !covered && rules.ignores(path, true) => Skip::IgnoredFolder,
                () if depth == MAX_DEPTH => Skip::OverLimit,
                () => {
                    return self.folder(
                        path,
                        metadata,
                        known.map(|known| &known.node),
                        rules,
                        depth + 1,
                    );
                }
            };
            return Ok(Some(Node::skipped(reason)));
        }
        if !covered && rules.ignores(path, false) {
            return Ok(Some(Node::skipped_file(Skip::Ignored, metadata)));
        }
        if metadata.len() <= settings.max_file_bytes {
            if self.bytes.fetch_add(metadata.len(), Relaxed) + metadata.len()
                > settings.max_total_bytes
            {
                return Err(ScanError::OverLimit);
            }
            if let Some(known) = known.filter(|known| known.stamp == Some(stamp(metadata))) {
                return Ok(Some(known.node.clone()));
            }
        }
        self.check_time()?;
        Ok(leaf(objects, path, metadata, settings.max_file_bytes)?)
    }

    fn check_time(&self) -> Result<(), ScanError> {
        if self.scanner.stopped.load(Relaxed) {
            return Err(io::Error::other("the snapshot was cancelled").into());
        }
        if Instant::now() > self.scanner.deadline { Err(ScanError::OverLimit) } else { Ok(()) }
    }
}

/// A folder's entries by name. One more than the limit is enough to exceed it.
fn list(folder: &Path) -> io::Result<Vec<(OsString, Metadata)>> {
    let mut listing = Vec::new();
    for entry in fs::read_dir(folder)?.take(MAX_ENTRIES as usize + 1) {
        let entry = entry?;
        if is_draft(&entry.file_name()) {
            continue;
        }
        listing.extend(if_present(entry.metadata())?.map(|metadata| (entry.file_name(), metadata)));
    }
    listing.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok(listing)
}
