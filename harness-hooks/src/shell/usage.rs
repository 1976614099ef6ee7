//! What one use of a program does to files. [`programs`](super::programs) works that out.

use super::Word;

/// What one use of a program does.
#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) class: Class,
    pub(crate) touches: Vec<Touch>,
    pub(crate) shown: Option<ShownFiles>,
}

/// The most that a use of a program may do.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Class {
    /// It changes nothing, and reads only what it is shown to touch.
    ReadOnly,
    /// It only reads a repository, whose configuration can name programs to run.
    GitQuery { shows_content: bool },
    /// It only makes, copies or moves what it is shown to touch.
    FileEdit,
    /// It may do more.
    #[default]
    Other,
}

/// A file or folder that a program reads or writes.
pub(crate) struct Touch {
    pub(crate) path: Word,
    pub(crate) writes: bool,
    pub(crate) reach: Reach,
    /// Where it is copied or moved to.
    pub(crate) destination: Option<Word>,
}

/// How much of a folder is touched.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Names, sizes and dates, but no content.
    Names,
    /// Nothing in it.
    Itself,
    /// The files that are neither hidden nor ignored.
    Visible,
    /// The files whose names match one of these wildcard patterns.
    Named(Vec<String>),
    All,
    /// Everything, and what its symlinks lead to.
    AllAndLinks,
}

/// The content that a git command shows of files that it need not name.
pub(crate) struct ShownFiles {
    /// Where git runs, from the command's folder.
    pub(crate) folder: Word,
    /// Each is a revision or a path.
    pub(crate) operands: Vec<Word>,
    /// What follows `--`.
    pub(crate) paths: Vec<Word>,
    /// Whether, given no path, it stays in its folder. Most go over the whole repository.
    pub(crate) stays_in_folder: bool,
    /// Whether it reads files that git does not track.
    pub(crate) reads_untracked: bool,
    /// Arguments that make git name just those files, and do nothing else.
    pub(crate) listing: Option<Vec<String>>,
}

impl Usage {
    pub(super) fn touch<'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a Word>,
        writes: bool,
        reach: Reach,
    ) {
        self.touches.extend(paths.into_iter().map(|path| Touch {
            path: path.clone(),
            writes,
            reach: reach.clone(),
            destination: None,
        }));
    }

    pub(super) fn class_if(&mut self, sure: bool, class: Class) {
        self.class = if sure { class } else { Class::Other };
    }
}
