//! Tells violations that are known from new ones, though their lines and files have moved.

use std::collections::{BTreeMap, HashMap, HashSet};

use harness_code::__private::Violation;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// What a project breaks at one time, as hashes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ViolationSet {
    pub(super) violations: Vec<Key>,
    /// The imports that are part of a cycle. Sorted.
    pub(super) tangled: Vec<u32>,
}

/// A violation's rule and file, its subject, and its context.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Key(u32, u32, u32);

/// Each moved file's path before the run, by its present one.
type FormerPaths = BTreeMap<String, String>;

fn hash(texts: &[&str], former: &FormerPaths) -> u32 {
    let of = |text: &str| xxh3_64(former.get(text).map_or(text, String::as_str).as_bytes());
    texts.iter().fold(0, |all: u64, text| all.rotate_left(17) ^ of(text)) as u32
}

pub(super) fn import_key(importer: &str, imported: &str, former: &FormerPaths) -> u32 {
    hash(&[importer, imported], former)
}

impl Key {
    pub(super) fn of(it: &Violation, former: &FormerPaths) -> Self {
        let hash = |texts| hash(texts, former);
        Self(hash(&[&it.rule, &it.path]), hash(&[&it.subject]), hash(&[&it.context]))
    }
}

/// The items that no known key accounts for. Each known key accounts for one item: its like, or
/// else one that differs in subject or in context alone.
pub(super) fn not_among<T>(mut items: Vec<(Key, T)>, known: &[Key]) -> Vec<(Key, T)> {
    let likenesses: [fn(Key) -> Key; 3] =
        [|it| it, |it| Key(it.0, it.1, 0), |it| Key(it.0, 0, it.2)];
    let mut known = known.to_vec();
    for likeness in likenesses {
        let mut spare: HashMap<Key, Vec<Key>> = HashMap::new();
        known.into_iter().for_each(|key| spare.entry(likeness(key)).or_default().push(key));
        items.retain(|item| spare.get_mut(&likeness(item.0)).and_then(Vec::pop).is_none());
        known = spare.into_values().flatten().collect();
    }
    items
}

impl ViolationSet {
    pub(super) fn has_import(&self, key: u32) -> bool {
        self.tangled.binary_search(&key).is_ok()
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        let keys = self.violations.iter().map(|&key| (key, ())).collect();
        Self {
            violations: not_among(keys, &other.violations).into_iter().map(|it| it.0).collect(),
            tangled: self.tangled.iter().copied().filter(|&key| !other.has_import(key)).collect(),
        }
    }

    pub(super) fn extend(&mut self, more: Self) {
        self.violations.extend(more.violations);
        let all: HashSet<_> = self.tangled.drain(..).chain(more.tangled).collect();
        self.tangled.extend(all);
        self.tangled.sort_unstable();
    }
}
