//! [`StoreError`]: why a store could not do what was asked.

use super::FORMAT;
use crate::{BoxError, SessionId};

/// Why a store could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no such session, or it is another owner's.
    #[error("there is no session {session}")]
    #[non_exhaustive]
    NotFound {
        /// Its id.
        session: SessionId,
    },
    /// A new session was asked for, and the id is taken.
    #[error("the session id {session} is taken; choose another")]
    #[non_exhaustive]
    Exists {
        /// Its id.
        session: SessionId,
    },
    /// Someone else holds the lease.
    #[error(
        "session {session} is in use; wait for its run to end, close it where it is open, or fork it"
    )]
    #[non_exhaustive]
    Busy {
        /// Its id.
        session: SessionId,
    },
    /// The log is not where the writer expected it to be.
    #[error("session {session} was changed by another writer; open it again")]
    #[non_exhaustive]
    Conflict {
        /// Its id.
        session: SessionId,
    },
    /// A later release wrote the session.
    #[error(
        "session {session} has {found}, and this release reads format {FORMAT}; upgrade harness to open it"
    )]
    #[non_exhaustive]
    Newer {
        /// Its id.
        session: SessionId,
        /// What was not understood, such as `format 2`.
        found: String,
    },
    /// The disk, the database or the network failed.
    #[error("the session store failed: {source}")]
    #[non_exhaustive]
    Backend {
        /// What it said.
        source: BoxError,
    },
}

impl StoreError {
    /// See [`StoreError::NotFound`].
    pub fn not_found(session: &SessionId) -> Self {
        Self::NotFound { session: session.clone() }
    }

    /// See [`StoreError::Exists`].
    pub fn exists(session: &SessionId) -> Self {
        Self::Exists { session: session.clone() }
    }

    /// See [`StoreError::Busy`].
    pub fn busy(session: &SessionId) -> Self {
        Self::Busy { session: session.clone() }
    }

    /// See [`StoreError::Conflict`].
    pub fn conflict(session: &SessionId) -> Self {
        Self::Conflict { session: session.clone() }
    }

    /// See [`StoreError::Newer`].
    pub fn newer(session: &SessionId, found: impl Into<String>) -> Self {
        Self::Newer { session: session.clone(), found: found.into() }
    }

    /// See [`StoreError::Backend`].
    pub fn backend(source: impl Into<BoxError>) -> Self {
        Self::Backend { source: source.into() }
    }
}
