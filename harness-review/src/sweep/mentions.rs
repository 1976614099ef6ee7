//! The words in a file, as hashes. A clash can only silence a finding.

use harness_code::__private::words;
use xxhash_rust::xxh3::xxh3_64;

pub(super) fn hash(word: &str) -> u64 {
    xxh3_64(word.as_bytes())
}

/// Sorted, and each once.
pub(super) fn of(text: &str) -> Vec<u64> {
    let mut hashes: Vec<_> = words(text).map(hash).collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes.shrink_to_fit();
    hashes
}

/// The name, and each start of it from which a program may build it, as in `"_visit_" + kind`.
pub(super) fn spellings(name: &str) -> impl Iterator<Item = u64> {
    let starts = name.match_indices('_').filter(|(at, _)| *at > 2).map(|(at, _)| &name[..=at]);
    starts.chain([name]).map(hash)
}
