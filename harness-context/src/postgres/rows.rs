//! A session's row, to and from its columns.

use std::collections::BTreeMap;

use harness_core::SessionId;
use harness_core::store::{SessionInfo, StoreError, StoredSession};
use tokio_postgres::Row;

use super::pool::{Pool, get};

pub(super) fn owner(owner: &Option<String>) -> Option<&[u8]> {
    owner.as_deref().map(str::as_bytes)
}

pub(super) fn labels(labels: &BTreeMap<String, String>) -> Vec<Vec<u8>> {
    labels.iter().map(|label| serde_json::json!(label).to_string().into_bytes()).collect()
}

pub(super) fn info(row: &Row) -> Result<SessionInfo, StoreError> {
    serde_json::from_slice(get(row, "info")?).map_err(StoreError::backend)
}

pub(super) fn stored(row: &Row) -> Result<StoredSession, StoreError> {
    Ok(StoredSession::new(info(row)?, get(row, "updated")?))
}

pub(super) async fn session(pool: &Pool, id: &SessionId) -> Result<StoredSession, StoreError> {
    let sql = "SELECT info, updated FROM harness_sessions WHERE id = $1";
    stored(
        pool.query(sql, &[&id.as_str()]).await?.first().ok_or_else(|| StoreError::not_found(id))?,
    )
}
