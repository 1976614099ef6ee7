//! Work on paths that needs no workspace.

use std::path::{Component, Path, PathBuf};

/// Removes `.` and `name/..` without looking at the disk.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}

/// A path on this machine as it is written and, if that differs, as its symlinks lead.
pub(crate) fn spellings(path: &Path) -> Vec<PathBuf> {
    let written = normalize(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
    let resolved = written.ancestors().find_map(|known| {
        Some(normalize(&known.canonicalize().ok()?.join(written.strip_prefix(known).ok()?)))
    });
    let resolved = resolved.filter(|resolved| *resolved != written);
    [written].into_iter().chain(resolved).collect()
}
