//! What can go wrong with Postgres.

use std::error::Error;
use std::time::Duration;

use harness_core::BoxError;
use harness_core::store::StoreError;

use super::schema::VERSION;

/// Why Postgres could not be used. No message has the URL's password in it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PostgresError {
    /// The URL, or a file that it names, cannot be used.
    #[error("the Postgres URL cannot be used: {problem}")]
    #[non_exhaustive]
    Url {
        /// What is wrong, and what to write instead.
        problem: String,
    },
    /// A later release has migrated the database.
    #[error(
        "the database has harness schema version {found}, and this release reads version {VERSION}; upgrade harness to use it"
    )]
    #[non_exhaustive]
    Newer {
        /// The database's version.
        found: i32,
    },
    /// The server could not be reached, or refused.
    #[error("Postgres failed: {}", with_causes(&**source))]
    #[non_exhaustive]
    Database {
        /// What it said.
        source: BoxError,
    },
    /// The server gave no answer in time, or no connection came free.
    #[error("Postgres gave no answer in {waited:?}; check the server, or allow more connections")]
    #[non_exhaustive]
    Silent {
        /// How long it was given.
        waited: Duration,
    },
}

impl PostgresError {
    pub(super) fn url(problem: impl Into<String>) -> Self {
        Self::Url { problem: problem.into() }
    }

    pub(super) fn database(source: impl Into<BoxError>) -> Self {
        Self::Database { source: source.into() }
    }
}

impl From<PostgresError> for StoreError {
    fn from(error: PostgresError) -> Self {
        Self::backend(error)
    }
}

/// The driver's own message is only a heading, such as "db error".
pub(super) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
