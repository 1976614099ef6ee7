//! Names each key of front matter that has no effect, once for all the files that have it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::front_matter::FrontMatter;
use super::reader::Reader;

/// The files that have each key, by what they are.
pub(super) type Ignored = BTreeMap<&'static str, BTreeMap<String, Vec<PathBuf>>>;

impl Reader {
    /// Notes the keys of `front` that nothing has asked for. `kind` is such as "rules".
    pub(super) fn note_unread(&mut self, kind: &'static str, path: &Path, front: &FrontMatter) {
        let shown = self.shown(path);
        for key in front.unread() {
            let keys = self.ignored.entry(kind).or_default();
            keys.entry(key.into()).or_default().push(shown.clone());
        }
    }

    pub(super) fn warn_of_ignored(&mut self) {
        for (kind, keys) in std::mem::take(&mut self.ignored) {
            let place = |(key, files): (&String, &Vec<PathBuf>)| match files.len() - 1 {
                0 => format!("{key} ({})", files[0].display()),
                more => format!("{key} ({} and {more} more)", files[0].display()),
            };
            let places: Vec<_> = keys.iter().map(place).collect();
            // A warning's length is bounded, and no key should fall off its end.
            for some in places.chunks(8) {
                self.add_warning(format!("these keys of {kind} are ignored: {}", some.join(", ")));
            }
        }
    }
}
