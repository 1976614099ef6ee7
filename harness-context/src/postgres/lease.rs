//! A lease is a token in its session's row. Every write names it, so a writer that lost it is refused.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use harness_core::store::{Append, Head, Lease, OpenMode, OpenRequest, StoreError};
use harness_core::{SessionId, async_trait};
use tokio::runtime::Handle;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::database::Database;
use super::pool::get;
use super::rows;

/// Well under the 1 GB that Postgres takes in one message.
const MAX_WRITE_BYTES: usize = 256 << 20;

// Both accept their own token, which they find if the answer to their first try was lost.
const TAKE: &str = "
    UPDATE harness_sessions
    SET lease = $2, lease_append = 0, lease_until = now() + make_interval(secs => $3)
    WHERE id = $1 AND (lease = $2 OR lease_until < now())
    RETURNING info, next, checkpoint";
const CREATE: &str = "
    INSERT INTO harness_sessions AS old (id, lease, lease_until, info, owner, parent, labels)
    VALUES ($1, $2, now() + make_interval(secs => $3), $4, $5, $6, $7)
    ON CONFLICT (id) DO UPDATE SET lease = $2, lease_append = 0, lease_until = excluded.lease_until
    WHERE old.lease = $2 OR ($8 AND old.lease_until < now())
    RETURNING info, next, checkpoint";

const APPEND: &str = "
    WITH moved AS (
        UPDATE harness_sessions
        SET next = $4 + cardinality($6::bytea[])::bigint, checkpoint = coalesce($7, checkpoint),
            updated = now(), lease_append = $3, lease_until = now() + make_interval(secs => $8)
        WHERE id = $1 AND lease = $2 AND next = $4
        RETURNING key, next, checkpoint, lease_append
    ), added AS (
        INSERT INTO harness_records (session, position, checkpoint, entry)
        SELECT key, $4 + number - 1, new.checkpoint, entry
        FROM moved, unnest($5::boolean[], $6) WITH ORDINALITY AS new (checkpoint, entry, number)
    )
    SELECT next, checkpoint, lease_append,
        CASE WHEN $9 AND current_setting('synchronous_commit') = 'off'
            THEN set_config('synchronous_commit', 'on', true) END
    FROM moved";
const HEAD: &str =
    "SELECT next, checkpoint, lease_append FROM harness_sessions WHERE id = $1 AND lease = $2";

const ATTACH: &str = "
    INSERT INTO harness_attachments (session, name, content)
    SELECT key, $3, $4 FROM harness_sessions WHERE id = $1 AND lease = $2 FOR SHARE
    ON CONFLICT (session, name) DO UPDATE SET content = excluded.content
    RETURNING session";

const RELEASE: &str = "
    UPDATE harness_sessions SET lease = NULL, lease_until = '-infinity' WHERE id = $1 AND lease = $2";

pub(super) struct PostgresLease(Arc<Writer>);

struct Writer {
    database: Arc<Database>,
    id: SessionId,
    token: String,
    head: Mutex<Head>,
    /// How many appends were begun. Holding it is the turn to write.
    appends: tokio::sync::Mutex<i64>,
}

impl PostgresLease {
    pub(super) async fn open(
        database: Arc<Database>,
        OpenRequest { info, mode, .. }: OpenRequest,
    ) -> Result<Self, StoreError> {
        let (id, token) = (info.id.clone(), SessionId::random().to_string());
        let (pool, name, seconds) = (&database.pool, id.as_str(), database.lease_seconds);
        let taken = if mode == OpenMode::Existing {
            pool.query(TAKE, &[&name, &token, &seconds]).await?
        } else {
            let json = serde_json::to_vec(&info).map_err(StoreError::backend)?;
            let (owner, labels) = (rows::owner(&info.owner), rows::labels(&info.labels));
            let (parent, may_exist) =
                (info.parent.as_ref().map(SessionId::as_str), mode == OpenMode::Either);
            let values: [&(dyn ToSql + Sync); _] =
                [&name, &token, &seconds, &json, &owner, &parent, &labels, &may_exist];
            pool.query(CREATE, &values).await?
        };
        let Some(row) = taken.first() else {
            return Err(match mode {
                OpenMode::New => StoreError::exists(&id),
                OpenMode::Either => StoreError::busy(&id),
                OpenMode::Existing => {
                    rows::session(pool, &id).await.map(|_| StoreError::busy(&id))?
                }
            });
        };
        database.claims().leases.insert(token.clone(), id.clone());
        let head = Mutex::new(Head::new(info, 0, None));
        let lease = Self(Arc::new(Writer { database, id, token, head, appends: 0.into() }));
        lease.0.head().info = rows::info(row)?;
        lease.0.move_head(row)?;
        Ok(lease)
    }
}

#[async_trait]
impl Lease for PostgresLease {
    fn head(&self) -> Head {
        self.0.head().clone()
    }

    async fn append(&self, append: Append) -> Result<(), StoreError> {
        check_size(append.records.iter().map(|record| record.json.len()).sum())?;
        let writer = self.0.clone();
        run_to_completion(async move { writer.append(append).await }).await
    }

    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        SessionId::new(name).map_err(StoreError::backend)?;
        check_size(content.len())?;
        let Writer { database, id, token, .. } = &*self.0;
        let kept = database.pool.query(ATTACH, &[&id.as_str(), token, &name, &content]).await?;
        if kept.is_empty() { Err(StoreError::conflict(id)) } else { Ok(()) }
    }

    async fn release(&self) -> Result<(), StoreError> {
        if !self.0.stop_renewing() {
            return Ok(());
        }
        run_to_completion(self.0.clone().release()).await
    }
}

impl Drop for PostgresLease {
    fn drop(&mut self) {
        // With no runtime, or if this fails, the lease lapses instead.
        if self.0.stop_renewing()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(self.0.clone().release());
        }
    }
}

impl Writer {
    fn head(&self) -> MutexGuard<'_, Head> {
        self.head.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn move_head(&self, row: &Row) -> Result<(), StoreError> {
        let (next, checkpoint): (i64, Option<i64>) = (get(row, "next")?, get(row, "checkpoint")?);
        let mut head = self.head();
        (head.next, head.checkpoint) = (next as u64, checkpoint.map(|position| position as u64));
        Ok(())
    }

    async fn append(&self, Append { records, durable, .. }: Append) -> Result<(), StoreError> {
        let mut number = self.appends.lock().await;
        let next = self.head().next;
        if (next..).zip(&records).any(|(next, record)| record.position != next) {
            return Err(StoreError::conflict(&self.id));
        }
        *number += 1;
        let (flags, entries): (Vec<_>, Vec<_>) =
            records.iter().map(|record| (record.checkpoint, record.json.as_bytes())).unzip();
        let checkpoint = records.iter().rfind(|it| it.checkpoint).map(|it| it.position as i64);
        let Database { pool, lease_seconds, .. } = &*self.database;
        let (id, token, next) = (self.id.as_str(), &self.token, next as i64);
        let values: [&(dyn ToSql + Sync); _] =
            [&id, token, &*number, &next, &flags, &entries, &checkpoint, lease_seconds, &durable];
        let mut found = pool.query(APPEND, &values).await?;
        if found.is_empty() {
            // The log is ahead if an answer was lost: this append's, or that of one that gave up.
            found = pool.query(HEAD, &[&id, token]).await?;
        }
        let row = found.first().ok_or_else(|| StoreError::conflict(&self.id))?;
        self.move_head(row)?;
        match get::<i64>(row, "lease_append")? == *number {
            true => Ok(()),
            false => Err(StoreError::conflict(&self.id)),
        }
    }

    /// Whether it was being renewed.
    fn stop_renewing(&self) -> bool {
        self.database.claims().leases.remove(&self.token).is_some()
    }

    async fn release(self: Arc<Self>) -> Result<(), StoreError> {
        let _turn = self.appends.lock().await;
        self.database.pool.query(RELEASE, &[&self.id.as_str(), &self.token]).await?;
        Ok(())
    }
}

/// Finishes `work` even if its caller is dropped, so that this process knows what the server did.
pub(super) async fn run_to_completion<T: Send + 'static>(
    work: impl Future<Output = Result<T, StoreError>> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::spawn(work).await.map_err(StoreError::backend)?
}

fn check_size(bytes: usize) -> Result<(), StoreError> {
    if bytes <= MAX_WRITE_BYTES {
        return Ok(());
    }
    let limit = MAX_WRITE_BYTES >> 20;
    Err(StoreError::backend(format!(
        "{bytes} bytes cannot be written at once; the limit is {limit} MiB"
    )))
}
