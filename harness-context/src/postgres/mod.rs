//! Sessions and budgets in Postgres. Every operation is one statement that is safe to repeat, so no
//! lock waits on a client, and one whose answer is lost is simply sent again.
//!
//! A lease is a token in a row and not a lock of the server's, so it takes no connection. The price is
//! that a dead process holds its sessions until their leases lapse.
//!
//! `lease` writes and `read` reads. `ledger` keeps budgets, `database` renews leases and reservations,
//! and `pool` sends each statement.

mod builder;
mod database;
mod error;
mod lease;
mod ledger;
mod pool;
mod read;
mod rows;
mod schema;
mod tls;
mod url;

use std::fmt;
use std::sync::Arc;

use harness_core::store::{
    Lease, OpenRequest, ReadRequest, Records, SessionQuery, StoreError, StoredSession,
};
use harness_core::{ContextStore, SessionId, async_trait};

pub use builder::PostgresStoreBuilder;
use database::Database;
pub use error::PostgresError;
use lease::{PostgresLease, run_to_completion};
pub use ledger::PostgresLedger;
use pool::get;

const LIST: &str = "
    SELECT info, updated FROM harness_sessions
    WHERE sha256(coalesce(owner, '')) = sha256(coalesce($1::bytea, ''))
        AND owner IS NOT DISTINCT FROM $1 AND coalesce(parent, '') = $2 AND labels @> $3
    ORDER BY updated DESC, id OFFSET $4 LIMIT $5";

const ATTACHMENT: &str = "
    SELECT content FROM harness_sessions
    LEFT JOIN harness_attachments ON session = key AND name = $2 WHERE id = $1";

const DELETE: &str =
    "DELETE FROM harness_sessions WHERE id = $1 AND lease_until < now() RETURNING key";

/// Keeps sessions in a Postgres database that many processes share. Clones share one pool.
///
/// ```no_run
/// use harness_context::PostgresStore;
/// use harness_core::{AllowAll, Budget, Loop};
///
/// # async fn demo(model: impl harness_core::Model) -> Result<(), harness_core::BoxError> {
/// let store = PostgresStore::connect("postgres://app@db.internal/agents?sslmode=verify-full").await?;
/// let budget = Budget::usd(100.0).with_ledger(store.ledger("everyone"));
/// let agent = Loop::builder(model, AllowAll).store(store).budget(budget).build()?;
/// # Ok(()) }
/// ```
///
/// A lease takes no connection. One heartbeat renews all of a store's leases, which lapse within
/// the [lease time](PostgresStoreBuilder::lease_time) of its process's death. A writer whose lease
/// another has taken gets [`StoreError::Conflict`], before the call that it was about to log runs.
///
/// The heartbeat and the connections are tasks of the tokio runtime that connected, which must
/// outlive the store. `docs/services/postgres.md` describes the URL, TLS and the tables.
#[derive(Clone)]
pub struct PostgresStore {
    database: Arc<Database>,
}

impl PostgresStore {
    /// Connects with the default settings, and creates or migrates the tables.
    pub async fn connect(url: impl Into<String>) -> Result<Self, PostgresError> {
        Self::builder(url).connect().await
    }

    /// Starts on a store with other settings.
    pub fn builder(url: impl Into<String>) -> PostgresStoreBuilder {
        PostgresStoreBuilder::new(url.into())
    }

    /// The account called `name`, for [`Budget::with_ledger`](harness_core::Budget::with_ledger).
    /// A new name, of up to 2,000 bytes, has nothing spent.
    pub fn ledger(&self, name: impl Into<String>) -> PostgresLedger {
        PostgresLedger { database: self.database.clone(), name: name.into() }
    }
}

#[async_trait]
impl ContextStore for PostgresStore {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        Ok(Box::new(run_to_completion(PostgresLease::open(self.database.clone(), request)).await?))
    }

    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
        rows::session(&self.database.pool, session).await
    }

    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
        read::stream(self.database.clone(), request).await
    }

    async fn attachment(
        &self,
        session: &SessionId,
        name: &str,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        // Nothing can have been attached under a name that breaks the rules.
        let name = SessionId::new(name).is_ok().then_some(name);
        let found = self.database.pool.query(ATTACHMENT, &[&session.as_str(), &name]).await?;
        Ok(get(found.first().ok_or_else(|| StoreError::not_found(session))?, "content")?)
    }

    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        let (owner, labels) = (rows::owner(&query.owner), rows::labels(&query.labels));
        let parent = query.parent.as_ref().map_or("", SessionId::as_str);
        let [offset, limit] =
            [query.offset, query.limit].map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let found =
            self.database.pool.query(LIST, &[&owner, &parent, &labels, &offset, &limit]).await?;
        found.iter().map(rows::stored).collect()
    }

    async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
        self.info(session).await?;
        if !self.database.pool.query(DELETE, &[&session.as_str()]).await?.is_empty() {
            return Ok(());
        }
        // It is leased, unless a first try removed it and the answer was lost.
        match self.info(session).await {
            Err(StoreError::NotFound { .. }) => Ok(()),
            found => found.and(Err(StoreError::busy(session))),
        }
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").finish_non_exhaustive()
    }
}
