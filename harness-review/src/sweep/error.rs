//! What can go wrong in a sweep, or in taking a fix back.

use std::io;
use std::path::{Path, PathBuf};

use harness_core::SessionId;

/// Why a sweep could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// The project's folder or a baseline could not be read or written.
    #[error("cannot use `{}`: {source}", path.display())]
    #[non_exhaustive]
    File {
        /// Which.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The file is no baseline, or a later release wrote it.
    #[error("cannot use `{}` as a baseline: {problem}", path.display())]
    #[non_exhaustive]
    Baseline {
        /// Which.
        path: PathBuf,
        /// What is wrong, and what to do.
        problem: String,
    },
    /// A glob to exclude is not valid.
    #[error("cannot exclude that: {problem}")]
    #[non_exhaustive]
    Glob {
        /// Which, and what is wrong with it.
        problem: String,
    },
    /// The project is past the limit on its size.
    #[error("the project has over a million files; sweep a part of it, or exclude some")]
    TooLarge,
    /// A constraint is not valid, or the agent or its session could not be made.
    #[error(transparent)]
    Agent(#[from] harness_sdk::Error),
    /// A fix that was not accepted is still in the files.
    #[error("a fix could not be taken back: {source}; `harness undo {session}` tries again")]
    #[non_exhaustive]
    NotTakenBack {
        /// The session that made it.
        session: SessionId,
        /// Why not.
        source: harness_sdk::tools::UndoError,
    },
}

impl SweepError {
    pub(super) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }
}
