//! The [`ContextStore`] trait: where sessions are kept.
//!
//! A store keeps numbered records that it need not understand, and gives one writer at a time a
//! [`Lease`]. That makes a store short to write, and lets the format grow without it. In return a
//! store can list sessions only by what is in their [`SessionInfo`], and not by what was said.

mod error;
mod memory;
mod types;

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;

pub use error::StoreError;
pub(crate) use memory::MemoryLease;
pub use memory::MemoryStore;
pub use types::{
    Append, Head, OpenMode, OpenRequest, ReadRequest, Record, SessionInfo, SessionQuery,
    StoredSession,
};

use crate::SessionId;

/// The version of the session format that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// Records in the order of their positions.
pub type Records = BoxStream<'static, Result<Record, StoreError>>;

/// Keeps sessions, each an append-only log of records that the store need not understand.
///
/// Owners are checked above the store, by [`Sessions`](crate::session::Sessions). With the
/// `testing` feature, `testing::check_store` tests an implementation against all that is asked
/// here.
///
/// ```
/// use harness_core::store::{ContextStore, MemoryStore, OpenMode, OpenRequest, SessionInfo, StoreError};
/// use harness_core::SessionId;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), StoreError> {
/// let store = MemoryStore::new();
/// let request = OpenRequest::new(SessionInfo::new(SessionId::random()), OpenMode::Either);
/// let _writer = store.open(request.clone()).await?;
/// assert!(matches!(store.open(request).await, Err(StoreError::Busy { .. })));
/// # Ok(()) }
/// ```
#[doc(alias = "persistence", alias = "storage")]
#[async_trait]
pub trait ContextStore: Send + Sync + 'static {
    /// Opens or creates a session for its one writer. While the lease lives, any other `open` or
    /// `delete` fails at once with [`StoreError::Busy`]. Opening changes no existing record.
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError>;

    /// What is known of a session without reading its log. This needs no lease.
    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError>;

    /// Reads records, with or without a lease, skipping any that are damaged.
    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError>;

    /// What was [attached](Lease::attach) to a session under `name`. This needs no lease.
    async fn attachment(
        &self,
        session: &SessionId,
        name: &str,
    ) -> Result<Option<Vec<u8>>, StoreError>;

    /// One page of sessions, most recently changed first. [`SessionQuery::select`] does this for
    /// a store that has no index.
    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError>;

    /// Removes a session with its log and its attachments.
    async fn delete(&self, session: &SessionId) -> Result<(), StoreError>;
}

/// The right to write one session. It ends when it is dropped, or when its process dies.
///
/// ```
/// use harness_core::async_trait;
/// use harness_core::store::{Append, Head, Lease, StoreError};
///
/// /// Syncs every append of another store's lease.
/// struct Careful(Box<dyn Lease>);
///
/// #[async_trait]
/// impl Lease for Careful {
///     fn head(&self) -> Head {
///         self.0.head()
///     }
///     async fn append(&self, append: Append) -> Result<(), StoreError> {
///         self.0.append(Append::new(append.records, true)).await
///     }
///     async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
///         self.0.attach(name, content).await
///     }
///     async fn release(&self) -> Result<(), StoreError> {
///         self.0.release().await
///     }
/// }
/// ```
#[async_trait]
pub trait Lease: Any + Send + Sync {
    /// The session as it stands after the last append.
    fn head(&self) -> Head;

    /// Adds records, or fails with [`StoreError::Conflict`] if the first is not at
    /// [`Head::next`]. Once this returns, they must outlive the process. If it fails or is
    /// dropped, a leading part of them may have been kept.
    async fn append(&self, append: Append) -> Result<(), StoreError>;

    /// Keeps bytes with the session, replacing any of that name. A name follows the rules of a
    /// [`SessionId`].
    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError>;

    /// Ends the lease now, for a store that cannot do so in `Drop` without waiting.
    async fn release(&self) -> Result<(), StoreError> {
        Ok(())
    }
}

macro_rules! forward_store {
    ($($pointer:ident)*) => {$(
        #[async_trait]
        impl<T: ContextStore + ?Sized> ContextStore for $pointer<T> {
            async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
                (**self).open(request).await
            }
            async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
                (**self).info(session).await
            }
            async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
                (**self).read(request).await
            }
            async fn attachment(&self, session: &SessionId, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
                (**self).attachment(session, name).await
            }
            async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
                (**self).list(query).await
            }
            async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
                (**self).delete(session).await
            }
        }
    )*};
}
forward_store!(Arc Box);
