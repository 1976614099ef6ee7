//! [`Session`]: a session that this process has open.

use std::fmt;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::journal::Journal;
use super::{Answer, PendingCall, SessionContext, SessionError, SessionId};
use crate::store::StoreError;
use crate::{Message, Spend};

/// A session that this process has open, and so is the one writer of. Clones share it, and it
/// closes when the last is dropped.
///
/// A [task](crate::Task::session) can open a session by its id. Hold a `Session` to answer or
/// rewind one, or to keep it and its background jobs alive between the runs of a conversation.
/// While a run has it, the async methods here fail with [`StoreError::Busy`].
#[derive(Clone)]
pub struct Session {
    context: SessionContext,
    journal: Arc<Mutex<Journal>>,
}

impl Session {
    pub(crate) fn new(journal: Journal) -> Self {
        Self { context: journal.context.clone(), journal: Arc::new(Mutex::new(journal)) }
    }

    /// Its id.
    pub fn id(&self) -> &SessionId {
        self.context.id()
    }

    /// Its owner, its position, and the state of its tools and hooks.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// The conversation, as the model would next see it.
    pub async fn messages(&self) -> Result<Vec<Message>, SessionError> {
        Ok(self.lock().await?.state.history.messages().to_vec())
    }

    /// What all its runs have spent.
    pub async fn spend(&self) -> Result<Spend, SessionError> {
        Ok(self.lock().await?.state.spend)
    }

    /// The calls that wait for an [answer](Self::answer).
    pub async fn pending(&self) -> Result<Vec<PendingCall>, SessionError> {
        Ok(self.lock().await?.state.pending())
    }

    /// Answers a pending call, once and for good. It takes effect when the run is
    /// [resumed](crate::Task::resume). [`Task::answer`](crate::Task::answer) does both at once.
    pub async fn answer(&self, call_id: &str, answer: Answer) -> Result<(), SessionError> {
        let mut journal = self.lock().await?;
        let entry = journal.state.answer(call_id, answer)?;
        Ok(journal.append([entry]).await?)
    }

    /// Puts the conversation and the state of tools and hooks back as they stood before the entry
    /// at `position`. Files are not touched, and what was spent stays spent. The log keeps
    /// everything, so a later rewind can come forward again.
    pub async fn rewind(&self, position: u64) -> Result<(), SessionError> {
        self.lock().await?.rewind(position).await
    }

    /// Logs the state that was [set](SessionContext::set_state) outside a run.
    pub async fn save(&self) -> Result<(), SessionError> {
        Ok(self.lock().await?.flush().await?)
    }

    /// Closes it now, for all clones, and waits until another process can open it.
    /// [`Loop::close`](crate::Loop::close) also runs the `session_end` hooks.
    pub async fn close(self) -> Result<(), SessionError> {
        let mut journal = self.lock().await?;
        let flushed = journal.flush().await;
        Ok(flushed.and(journal.close().await)?)
    }

    pub(crate) async fn lock(&self) -> Result<OwnedMutexGuard<Journal>, SessionError> {
        let mut journal =
            self.journal.clone().try_lock_owned().map_err(|_| StoreError::busy(self.id()))?;
        journal.refresh().await?;
        if journal.is_writable() {
            Ok(journal)
        } else {
            Err(SessionError::Closed { session: self.id().clone() })
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(self.id()).finish()
    }
}
