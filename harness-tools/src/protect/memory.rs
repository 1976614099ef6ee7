//! What protected files held at the start.
//!
//! Copies are held in memory while a run lasts. One goes into the session only once its file has
//! changed, since any other can be read again by whichever process goes on with the run.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use harness_core::BoxError;
use harness_core::session::SessionContext;
use harness_core::workspace::{FileKind, Metadata, WalkEntry};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::lock;

pub(super) const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_HELD_BYTES: usize = 32 << 20;
const MAX_STORED_FILES: usize = 200;

/// The state that lists the hashes of the stored copies.
const STORED: &str = "protect-copies";
/// Ends the fingerprint of a file that can be run.
pub(super) const EXECUTABLE: &str = "+x";

/// What is known of a session's protected files in this process only.
#[derive(Default)]
pub(super) struct Memory(pub(super) Mutex<MemoryState>);

#[derive(Default)]
pub(super) struct MemoryState {
    /// By the hash of their content.
    copies: HashMap<String, Vec<u8>>,
    bytes: usize,
    /// Each file as it was last read.
    last_read: HashMap<PathBuf, (Metadata, String)>,
    /// The keys of the sets whose files have been copied.
    pub(super) copied: HashSet<String>,
    /// Whether a file, at a fingerprint, has only gained tests.
    #[cfg(any(feature = "languages", feature = "c-languages"))]
    pub(super) verdicts: HashMap<(String, String), bool>,
    /// The files that the model has been told differ, for each hook by the keys of its sets.
    pub(super) reported: HashMap<Vec<String>, HashSet<String>>,
}

/// How a scan reads files.
#[derive(Clone)]
pub(super) enum ReadMode {
    Whole,
    /// Also keeps copies.
    Copying(Arc<Memory>),
    /// Passes over a file whose size and time are as they were, which can be faked.
    Cached(Arc<Memory>),
}

impl ReadMode {
    pub(super) fn fingerprint(&self, entry: &dyn WalkEntry) -> io::Result<String> {
        match entry.kind() {
            FileKind::File => self.of_file(entry),
            FileKind::Symlink => Ok(format!("-> {:?} ", entry.link_target()?)),
            other => Ok(other.to_string()),
        }
    }

    fn of_file(&self, entry: &dyn WalkEntry) -> io::Result<String> {
        let metadata = entry.metadata()?;
        if let Self::Cached(memory) = self
            && let Some((was, fingerprint)) = lock(&memory.0).last_read.get(entry.path())
            && *was == metadata
            && metadata.modified.is_some()
        {
            return Ok(fingerprint.clone());
        }
        let (mut file, mut start, mut hasher) = (entry.open()?, Vec::new(), Xxh3::new());
        file.by_ref().take(MAX_FILE_BYTES).read_to_end(&mut start)?;
        hasher.update(&start);
        let is_whole = io::copy(&mut file, &mut hasher)? == 0;
        let hash = format!("{:032x}", hasher.digest128());
        let executable = if metadata.mode & 0o100 == 0 { "" } else { EXECUTABLE };
        let fingerprint = format!("{hash}{executable}");
        if let Self::Copying(memory) | Self::Cached(memory) = self {
            let mut held = lock(&memory.0);
            held.last_read.insert(entry.path().into(), (metadata, fingerprint.clone()));
            let fits = is_whole && held.bytes + start.len() <= MAX_HELD_BYTES;
            if matches!(self, Self::Copying(_)) && fits && !held.copies.contains_key(&hash) {
                held.bytes += start.len();
                held.copies.insert(hash, start);
            }
        }
        Ok(fingerprint)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredCopy {
    Text(String),
    Bytes(Vec<u8>),
}

fn hash(fingerprint: &str) -> &str {
    fingerprint.trim_end_matches(EXECUTABLE)
}

fn key(hash: &str) -> String {
    format!("protect-copy:{hash}")
}

/// The content that has a fingerprint, if it was kept.
pub(super) fn copy(session: &SessionContext, fingerprint: &str) -> Option<Vec<u8>> {
    let held = lock(&session.live::<Memory>().0).copies.get(hash(fingerprint)).cloned();
    held.or_else(|| match session.state(&key(hash(fingerprint)))? {
        StoredCopy::Text(text) => Some(text.into_bytes()),
        StoredCopy::Bytes(bytes) => Some(bytes),
    })
}

/// Puts the copies of these into the session, as far as there is room.
pub(super) fn store<'a>(
    session: &SessionContext,
    fingerprints: impl Iterator<Item = &'a str>,
) -> Result<(), BoxError> {
    let memory = session.live::<Memory>();
    let held = lock(&memory.0);
    let mut stored: Vec<String> = session.state(STORED).unwrap_or_default();
    let before = stored.len();
    for (hash, copy) in fingerprints.filter_map(|it| held.copies.get_key_value(hash(it))) {
        if stored.len() < MAX_STORED_FILES && !stored.contains(hash) {
            let copy = String::from_utf8(copy.clone());
            session.set_state(
                key(hash),
                &copy.map_or_else(|it| StoredCopy::Bytes(it.into_bytes()), StoredCopy::Text),
            )?;
            stored.push(hash.clone());
        }
    }
    if stored.len() > before {
        session.set_state(STORED, &stored)?;
    }
    Ok(())
}

pub(super) fn drop_stored(session: &SessionContext) {
    if let Some(stored) = session.state::<Vec<String>>(STORED) {
        stored.iter().for_each(|hash| session.remove_state(key(hash)));
        session.remove_state(STORED);
    }
}
