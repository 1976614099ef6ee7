//! Globs, read the same way by Glob, Grep and Protect.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};
use harness_core::BoxError;

const MAX_BYTES: usize = 16 << 10;

/// A glob that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("`{glob:.200}` is not a usable glob; write one such as `tests/**` or `*.snap`")]
pub struct GlobError {
    glob: String,
    source: BoxError,
}

impl GlobError {
    pub(crate) fn new(glob: &str, source: impl Into<BoxError>) -> Self {
        Self { glob: glob.into(), source: source.into() }
    }
}

/// A glob as the folder that it names outright, and a pattern for what is below that.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub(crate) base: PathBuf,
    below: GlobSet,
    /// How many levels below the base a match can be.
    depth: usize,
}

impl Pattern {
    /// `*` stays within a folder, and a glob with no slash matches at any depth. A name such as
    /// `[lang]` or `{{project}}` also matches itself.
    pub(crate) fn new(glob: &str) -> Result<Self, GlobError> {
        let trimmed = glob.trim().trim_end_matches('/');
        let literal = &trimmed[..trimmed.find(['*', '?', '[', '{', '\\']).unwrap_or(trimmed.len())];
        let (base, below) = match literal.rfind('/') {
            _ if trimmed.is_empty() => return Err(GlobError::new(glob, "it is empty")),
            _ if trimmed.len() > MAX_BYTES => {
                return Err(GlobError::new(glob, format!("it is over {MAX_BYTES} bytes")));
            }
            _ if trimmed == "." => ("", "*".into()),
            Some(slash) => (&trimmed[..=slash], trimmed[slash + 1..].into()),
            None if trimmed.contains('/') => ("", trimmed.into()),
            None => ("", format!("**/{trimmed}")),
        };
        let depth = if below.contains("**") { usize::MAX } else { below.split('/').count() };
        let below = compile(&or_literally(&below));
        // A set reports a glob that is too complex to compile, where a single matcher panics.
        let below = below.and_then(|below| GlobSet::new([below]));
        let below = below.map_err(|error| GlobError::new(glob, error.kind().to_string()))?;
        let base = Path::new(base);
        let base = base.strip_prefix(".").unwrap_or(base).components().collect();
        Ok(Self { base, below, depth })
    }

    /// Whether it matches a path that starts where the glob does.
    pub(crate) fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|below| self.matches_below(below))
    }

    /// Whether it matches a path that starts from the base.
    pub(crate) fn matches_below(&self, below: &Path) -> bool {
        !below.as_os_str().is_empty() && self.below.is_match(below)
    }

    /// Whether a match could be inside a folder, given from the base.
    pub(crate) fn reaches_into(&self, below: &Path) -> bool {
        self.depth == usize::MAX || below.components().count() < self.depth
    }
}

fn compile(glob: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build()
}

/// Lets each group in brackets, or in braces with no comma, stand for its own text as well.
fn or_literally(glob: &str) -> String {
    let (mut widened, mut rest) = (String::new(), glob);
    while let Some(first) = rest.chars().next() {
        let (token, is_name) = match group(rest) {
            Some(group) => (group, true),
            None if first == '\\' => (&rest[..rest.ceil_char_boundary(2)], false),
            // A class is copied whole, so that nothing in it is taken for a group.
            None if first == '[' => {
                let end = rest
                    .match_indices(']')
                    .map(|(at, _)| at + 1)
                    .find(|&end| compile(&rest[..end]).is_ok());
                (&rest[..end.unwrap_or(rest.len())], false)
            }
            None => (&rest[..first.len_utf8()], false),
        };
        let literal = || token.chars().flat_map(|c| ['\\', c]).collect::<String>();
        match is_name {
            true if compile(token).is_ok() => widened += &format!("{{{token},{}}}", literal()),
            true => widened += &literal(),
            false => widened += token,
        }
        rest = &rest[token.len()..];
    }
    widened
}

/// The group that `glob` starts with, if it could be part of a name.
fn group(glob: &str) -> Option<&str> {
    let (open, close) =
        [('[', ']'), ('{', '}')].into_iter().find(|(open, _)| glob.starts_with(*open))?;
    let depth = glob.len() - glob.trim_start_matches(open).len();
    let is_plain = |c: char| c.is_alphanumeric() || "._-= ".contains(c);
    let inside = glob[depth..].find(|c| !is_plain(c)).filter(|&length| length > 0)?;
    let end = 2 * depth + inside;
    glob.get(depth + inside..end)?.chars().all(|c| c == close).then(|| &glob[..end])
}
