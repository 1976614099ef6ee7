//! What can go wrong before a review starts, or when feedback is stored.

use std::io;
use std::path::{Path, PathBuf};

use super::files::{MAX_FILES, MAX_TOTAL_BYTES};

/// Why a review did not start, or feedback was not kept. A review that starts and is cut short is
/// no error: it [says so](super::Review::is_complete).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReviewError {
    /// Git is missing, or it failed.
    #[error("git: {problem}")]
    #[non_exhaustive]
    Git {
        /// What it said.
        problem: String,
    },
    /// The revision names no commit to compare with.
    #[error(
        "{revision:?} names no commit to compare with; give one such as HEAD~1, main, or main... for where this branch left main, and fetch its history if the clone is shallow"
    )]
    #[non_exhaustive]
    Revision {
        /// What was given.
        revision: String,
    },
    /// The change is past a limit.
    #[error(
        "the change has over {} files or {} MiB; have git ignore what is built or installed, or review it in parts",
        MAX_FILES,
        MAX_TOTAL_BYTES >> 20
    )]
    TooLarge,
    /// A file cannot be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    File {
        /// Which.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A setting, a template or a stored file cannot be used.
    #[error("{what} {problem}")]
    #[non_exhaustive]
    Invalid {
        /// Which.
        what: String,
        /// What is wrong with it.
        problem: String,
    },
    /// No one finding has this id.
    #[error("no one finding has the id {id:?}; give it as a review printed it")]
    #[non_exhaustive]
    UnknownFinding {
        /// What was given.
        id: String,
    },
    /// The project's settings cannot be read, or the model cannot be used as it was set up.
    #[error(transparent)]
    Agent(#[from] harness_sdk::Error),
}

impl ReviewError {
    pub(super) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }

    pub(super) fn invalid(what: impl ToString, problem: impl Into<String>) -> Self {
        Self::Invalid { what: what.to_string(), problem: problem.into() }
    }
}
