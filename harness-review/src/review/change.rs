//! What is reviewed: each changed file as it was and as it is, and what its author says of it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::__private::RunChanges;

use super::ReviewError;
use super::files::{MAX_TOTAL_BYTES, read_regular};

/// A change to review. Clones are cheap.
#[derive(Clone)]
pub struct Change {
    pub(super) root: PathBuf,
    pub(super) files: Arc<[ChangedFile]>,
    pub(super) title: String,
    pub(super) commits: String,
    pub(super) warnings: Vec<String>,
}

#[derive(Default)]
pub(super) struct ChangedFile {
    pub path: PathBuf,
    pub old_path: PathBuf,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    /// Why it cannot be reviewed.
    pub unreadable: Option<String>,
    pub git_mark: Option<GitMark>,
}

/// What git says of a file that makes a review of it pointless.
#[derive(Clone, Copy)]
pub(super) enum GitMark {
    /// It had the attribute `linguist-generated` before the change.
    Generated,
    Unmerged,
}

impl Change {
    /// Says what it is meant to do, as a pull request's title and description do.
    #[must_use]
    pub fn with_title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// The folder that its paths start from.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What an agent's run has changed. This blocks.
    pub(super) fn of_run(root: PathBuf, changes: RunChanges) -> Result<Self, ReviewError> {
        let named = |path: &PathBuf| ChangedFile {
            path: path.clone(),
            old_path: path.clone(),
            ..Default::default()
        };
        let (mut files, mut total) = (Vec::new(), 0);
        for file in &changes.files {
            let old = file.old_copy.as_deref().map(read_regular).transpose();
            let new = (!file.is_removed).then(|| read_regular(&root.join(&file.path))).transpose();
            files.push(named(&file.path).with_content(old, new, &mut total)?);
        }
        let unreadable =
            Some("a link, or a file that is ignored or too large for a snapshot".to_owned());
        files.extend(
            changes
                .others
                .iter()
                .map(|path| ChangedFile { unreadable: unreadable.clone(), ..named(path) }),
        );
        pair_renames(&mut files);
        let (title, commits, warnings) = Default::default();
        Ok(Self { root, files: files.into(), title, commits, warnings })
    }

    /// What a file held before the change, even if the change moved it or replaced a folder above it.
    pub(super) fn before(&self, path: &Path) -> Option<Vec<u8>> {
        if let Some(file) = self.files.iter().find(|file| file.old_path == path) {
            return file.old.clone();
        }
        if self.files.iter().any(|file| path.starts_with(&file.path)) {
            return None;
        }
        let real = self.root.join(path).canonicalize().ok()?;
        match real.strip_prefix(&self.root).ok()? {
            same if same == path => read_regular(&real).ok(),
            target => self.before(target),
        }
    }
}

type Content = Result<Option<Vec<u8>>, String>;

impl ChangedFile {
    pub(super) fn with_content(
        mut self,
        old: Content,
        new: Content,
        total: &mut usize,
    ) -> Result<Self, ReviewError> {
        // What can be read of the new version is reviewed, whatever the old one was.
        self.old = old.clone().ok().flatten();
        match new {
            Ok(None) => self.unreadable = old.err(),
            Ok(new) => self.new = new,
            Err(why) => self.unreadable = Some(why),
        }
        *total += [&self.old, &self.new].into_iter().flatten().map(Vec::len).sum::<usize>();
        if *total > MAX_TOTAL_BYTES { Err(ReviewError::TooLarge) } else { Ok(self) }
    }
}

/// Makes one rename of a deleted file and a new one with the same content, which git does not see
/// until both are staged.
pub(super) fn pair_renames(files: &mut Vec<ChangedFile>) {
    let is_gone = |file: &&ChangedFile| file.new.is_none() && file.unreadable.is_none();
    let mut gone: HashMap<_, _> = files
        .iter()
        .filter(is_gone)
        .filter_map(|it| Some((it.old.clone()?, it.path.clone())))
        .collect();
    let mut moved = HashSet::new();
    for file in files.iter_mut().filter(|file| file.old.is_none()) {
        if let Some((content, path)) = file.new.as_ref().and_then(|new| gone.remove_entry(new)) {
            (file.old, file.old_path) = (Some(content), path.clone());
            moved.insert(path);
        }
    }
    files.retain(|file| !moved.contains(&file.path));
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut change = f.debug_struct("Change");
        change.field("root", &self.root).field("files", &self.files.len()).finish_non_exhaustive()
    }
}
