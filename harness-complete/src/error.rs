//! What can go wrong.

use std::io;
use std::path::PathBuf;

use harness_core::model::ModelError;
use harness_providers::ConfigError;

/// Why there is no completion. Each message is one line with the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file may not be sent to a model.
    #[error("{} is never sent to a model, since {reason}", path.display())]
    #[non_exhaustive]
    Withheld {
        /// The file.
        path: PathBuf,
        /// Why.
        reason: &'static str,
    },
    /// The file cannot be read as text.
    #[error("cannot read {}: {source}", path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A position, a family or another choice cannot be used.
    #[error("{problem}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong, and what to give instead.
        problem: String,
    },
    /// The project's settings cannot be read.
    #[error(transparent)]
    Settings(#[from] harness_sdk::Error),
    /// The model's name, address or key cannot be used.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The model or the embedding service failed.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The editor broke the protocol, or went away.
    #[error("the connection to the editor failed: {source}")]
    #[non_exhaustive]
    Editor {
        /// Why.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn invalid(problem: impl Into<String>) -> Self {
        Self::Invalid { problem: problem.into() }
    }
}
