//! Sessions.
mod context;
mod entry;
mod id;
mod pending;
use crate::store::StoreError;
pub use context::SessionContext;
pub(crate) use entry::Entry;
pub use id::{InvalidSessionId, SessionId};
pub use pending::{Answer, Needs, PendingCall};
async fn in_time<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    tokio::time::timeout(std::time::Duration::from_secs(60), work)
        .await
        .map_err(StoreError::backend)?
}
