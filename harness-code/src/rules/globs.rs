//! Globs for a project's files.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// They start at the project's root, but one like `*.py` matches at any depth. One that matches a
/// folder matches all that is in it.
pub(crate) struct Globs(GlobSet);

impl Globs {
    pub(crate) fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for text in globs {
            let text = text.as_ref().trim();
            let depth = if text.starts_with('*') && !text.contains('/') { "**/" } else { "" };
            let glob = text.trim_start_matches("./").trim_matches('/');
            if glob.is_empty() {
                return Err(format!("{text:?} is not a glob; for every file, write \"**\""));
            }
            if glob.starts_with('!') {
                return Err(format!("{text:?} cannot be negated; list it under \"exclude\""));
            }
            for end in ["", "/**"] {
                let built =
                    GlobBuilder::new(&[depth, glob, end].concat()).literal_separator(true).build();
                set.add(
                    built.map_err(|error| format!("{text:?} is not a glob: {}", error.kind()))?,
                );
            }
        }
        set.build().map(Self).map_err(|error| error.to_string())
    }

    /// As `new`, but with no glob it matches every file.
    pub(crate) fn or_all(globs: &[String]) -> Result<Self, String> {
        if globs.is_empty() { Self::new(["**"]) } else { Self::new(globs) }
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}
