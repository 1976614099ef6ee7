//! Names each key of front matter that has no effect, once for all the files that have it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A warning's length is bounded, and no key should fall off its end.
const KEYS_PER_WARNING: usize = 8;

/// For each kind of file, such as "rules", the files that have each key.
#[derive(Clone, Default)]
pub(super) struct IgnoredKeys(BTreeMap<&'static str, BTreeMap<String, Vec<PathBuf>>>);

impl IgnoredKeys {
    pub(super) fn add(&mut self, kind: &'static str, key: &str, file: &Path) {
        self.0.entry(kind).or_default().entry(key.into()).or_default().push(file.into());
    }

    pub(super) fn into_warnings(self) -> Vec<String> {
        let place = |(key, files): (&String, &Vec<PathBuf>)| match files.len() - 1 {
            0 => format!("{key} ({})", files[0].display()),
            more => format!("{key} ({} and {more} more)", files[0].display()),
        };
        let mut warnings = Vec::new();
        for (kind, keys) in self.0 {
            let places: Vec<_> = keys.iter().map(place).collect();
            for some in places.chunks(KEYS_PER_WARNING) {
                warnings.push(format!("these keys of {kind} are ignored: {}", some.join(", ")));
            }
        }
        warnings
    }
}
