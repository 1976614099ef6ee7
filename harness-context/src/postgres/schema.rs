//! Creates the tables, or brings them up to date.

use deadpool_postgres::{Client, GenericClient};
use tokio_postgres::IsolationLevel;

use super::PostgresError;

const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql")];
pub(super) const VERSION: i32 = MIGRATIONS.len() as i32;

/// The number is "harness" in ASCII. The timeout frees it if this process freezes.
const LOCK_FOR_MIGRATION: &str = "SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT pg_advisory_xact_lock(29380541684216691)";

pub(super) async fn migrate(client: &mut Client) -> Result<(), PostgresError> {
    // The usual start takes no lock, and needs no right to create tables.
    if version(client).await? == VERSION {
        return Ok(());
    }
    // Any stricter level would hide what the process before us committed.
    let begin = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted);
    let transaction = begin.start().await.map_err(PostgresError::database)?;
    transaction.batch_execute(LOCK_FOR_MIGRATION).await.map_err(PostgresError::database)?;
    let found = version(&transaction).await?;
    for (version, migration) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        let migration = format!("{migration} INSERT INTO harness_schema VALUES ({version})");
        transaction.batch_execute(&migration).await.map_err(PostgresError::database)?;
    }
    transaction.commit().await.map_err(PostgresError::database)
}

async fn version(client: &impl GenericClient) -> Result<i32, PostgresError> {
    // A query of the catalogue, since `to_regclass` can answer from a stale cache.
    let exists = "SELECT FROM pg_tables
        WHERE tablename = 'harness_schema' AND schemaname = ANY (current_schemas(false))";
    if client.query(exists, &[]).await.map_err(PostgresError::database)?.is_empty() {
        return Ok(0);
    }
    let latest = client.query_one("SELECT coalesce(max(version), 0) FROM harness_schema", &[]);
    match latest.await.and_then(|row| row.try_get(0)).map_err(PostgresError::database)? {
        found if found > VERSION => Err(PostgresError::Newer { found }),
        found => Ok(found),
    }
}
