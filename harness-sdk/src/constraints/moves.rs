//! Which files a run has moved. A move neither makes a file's old violations the run's own, nor
//! frees the file from its rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::file::{FileChange, IndexedFile};

/// With more pairs of removed and added files than this, only exact copies count as moved.
const MAX_PAIRS: usize = 10_000;

#[derive(Default)]
pub(super) struct Moves {
    /// Each moved file's path before the run, by its present one.
    pub(super) former: BTreeMap<String, String>,
    /// Source files that are not paired yet, since a move may take two calls. Each that is gone is
    /// under its path before the run.
    gone: BTreeMap<String, Arc<IndexedFile>>,
    added: BTreeSet<String>,
}

/// Sorted.
pub(super) fn line_hashes(text: &str) -> Vec<u32> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut hashes: Vec<_> = lines.map(|line| xxh3_64(line.as_bytes()) as u32).collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

impl Moves {
    pub(super) fn new(former: BTreeMap<String, String>) -> Self {
        Self { former, ..Self::default() }
    }

    /// Takes in some changes, and gives the paths that files have newly been moved to.
    pub(super) fn follow(
        &mut self,
        changed: &[FileChange],
        files: &BTreeMap<String, Arc<IndexedFile>>,
    ) -> Vec<String> {
        for FileChange { path, old } in changed {
            match (old, files.get(path)) {
                (Some(old), None) if !self.added.remove(path) && !old.lines.is_empty() => {
                    self.gone.insert(self.former.remove(path).unwrap_or(path.clone()), old.clone());
                }
                (None, Some(_)) if self.gone.remove(path).is_none() => {
                    _ = self.added.insert(path.clone())
                }
                _ => {}
            }
        }
        let mut by_hash: HashMap<u64, Vec<_>> = HashMap::new();
        self.gone.iter().for_each(|gone| by_hash.entry(gone.1.hash).or_default().push(gone));
        let is_small = self.gone.len() * self.added.len() <= MAX_PAIRS;
        let mut pairs = Vec::new();
        for (path, new) in self.added.iter().filter_map(|path| files.get_key_value(path)) {
            let copies = by_hash.get(&new.hash).into_iter().flatten().copied();
            for (former, old) in copies.chain(self.gone.iter().take_while(|_| is_small)) {
                let shared =
                    old.lines.iter().filter(|it| new.lines.binary_search(it).is_ok()).count();
                let percent = 200 * shared / (old.lines.len() + new.lines.len());
                let is_namesake = Path::new(path).file_name() == Path::new(former).file_name();
                pairs.extend(
                    (percent >= 50).then(|| (percent, is_namesake, path.clone(), former.clone())),
                );
            }
        }
        pairs.sort();
        let mut moved = Vec::new();
        for (_, _, path, former) in pairs.into_iter().rev() {
            if self.added.contains(&path) && self.gone.remove(&former).is_some() {
                self.added.remove(&path);
                self.former.insert(path.clone(), former);
                moved.push(path);
            }
        }
        moved
    }
}
