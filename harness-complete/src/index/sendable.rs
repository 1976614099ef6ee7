//! Which files may be sent to a model.

use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use harness_code::__private::ImportGraph;
use harness_sdk::__private::Readable;
use ignore::WalkBuilder;

use crate::Error;
use crate::language::Language;

/// Other people's code, which is not searched even where nothing ignores it.
const DEPENDENCY_FOLDERS: [&str; 5] =
    [".git", "node_modules", ".venv", "site-packages", "__pycache__"];
const MAX_FILES: usize = 100_000;

/// A file's size and time, which change with its text.
pub(super) type Stamp = (u64, Option<SystemTime>);

pub(super) struct SendableFiles(pub(super) Readable);

impl SendableFiles {
    pub(super) fn root(&self) -> &Path {
        self.0.root()
    }

    /// A file's path from the root, if it may be sent. It need not exist.
    pub(super) fn sendable_path(&self, path: &Path) -> Result<String, Error> {
        let withheld = |reason| Error::Withheld { path: path.into(), reason };
        let named = self.root().join(path);
        let real = resolved(&named);
        let inside =
            real.strip_prefix(self.root()).map_err(|_| withheld("it is outside the project"))?;
        // A link counts under its own name too.
        let beside =
            resolved(named.parent().unwrap_or(&named)).join(named.file_name().unwrap_or_default());
        let mut ignored = self.walker().build_matchers();
        for spelling in [&real, &beside, &named] {
            let Ok(relative) = spelling.strip_prefix(self.root()) else { continue };
            if relative.components().any(|part| !matches!(part, Component::Normal(_))) {
                if spelling == &real {
                    return Err(withheld("it is outside the project"));
                }
            } else if let Some(reason) = self.0.objection(spelling) {
                return Err(withheld(reason));
            } else if relative.iter().any(|part| part == ".git")
                || ignored.iter_mut().any(|it| it.matched(relative, false).is_ignore())
            {
                return Err(withheld("it is ignored"));
            }
        }
        Ok(inside.to_string_lossy().into())
    }

    /// The source files that may be sent, and the manifests that say how imports resolve. Links are not followed.
    pub(super) fn list(&self, warnings: &mut Vec<String>) -> Vec<(String, Stamp)> {
        let mut walker = self.walker();
        walker.sort_by_file_name(Ord::cmp);
        walker.filter_entry(|entry| {
            !DEPENDENCY_FOLDERS.iter().any(|name| entry.file_name() == *name)
        });
        let mut files = Vec::new();
        for entry in walker.build() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    warnings.push(format!("part of the project is not searched: {error}"));
                    continue;
                }
            };
            if entry.file_type().is_some_and(|kind| kind.is_file())
                && let Some(path) =
                    entry.path().strip_prefix(self.root()).ok().and_then(Path::to_str)
                && (Language::of(path).is_some() || ImportGraph::is_manifest(path))
                && self.0.objection(entry.path()).is_none()
                && let Ok(metadata) = entry.metadata()
            {
                if files.len() == MAX_FILES {
                    warnings.push(format!("only the first {MAX_FILES} source files are searched"));
                    break;
                }
                files.push((path.into(), (metadata.len(), metadata.modified().ok())));
            }
        }
        files
    }

    fn walker(&self) -> WalkBuilder {
        // In a repository, ignore files above it do not apply: a home folder's may well say `*`.
        let in_repository = self.root().ancestors().any(|folder| folder.join(".git").exists());
        let mut walker = WalkBuilder::new(self.root());
        walker.hidden(false).require_git(in_repository).current_dir(self.root());
        walker
    }
}

/// A path with the links resolved in as much of it as exists.
fn resolved(path: &Path) -> PathBuf {
    let real = |start: &Path| {
        let mut real = start.canonicalize().ok()?;
        real.extend(path.strip_prefix(start).ok()?);
        Some(real)
    };
    path.ancestors().find_map(real).unwrap_or_else(|| path.into())
}
