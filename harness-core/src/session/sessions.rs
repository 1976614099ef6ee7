//! [`Sessions`]: creates, opens, lists, forks and deletes one owner's sessions.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::entry::Entry;
use super::journal::Journal;
use super::load::{Loader, next_record};
use super::state::State;
use super::{PendingCall, Session, SessionError, SessionId, in_time};
use crate::hook::SessionSource;
use crate::store::{
    Append, FORMAT, Lease, OpenMode, OpenRequest, ReadRequest, Record, SessionInfo, SessionQuery,
    StoreError, StoredSession,
};
use crate::{ContextStore, Event, unix_millis};

/// How much of a log a fork holds in memory at once.
const FORK_BATCH_BYTES: usize = 4 << 20;
/// A fork writes an entry for each lost record, and one damaged position can stand for any number.
const MAX_FORKED_LOSSES: u64 = 100_000;

/// One owner's sessions in a store. Another owner's are as if they did not exist.
///
/// ```
/// use harness_core::session::{SessionError, Sessions};
/// use harness_core::store::{MemoryStore, SessionQuery};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), SessionError> {
/// let store = MemoryStore::new();
/// let first = Sessions::new(store.clone()).owner("tenant-1");
/// first.create("ticket-7").await?.close().await?;
/// assert_eq!(first.list(SessionQuery::default()).await?.len(), 1);
/// assert!(Sessions::new(store).owner("tenant-2").open("ticket-7").await.is_err());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Sessions {
    store: Arc<dyn ContextStore>,
    pub(crate) owner: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) parent: Option<SessionId>,
}

impl Sessions {
    /// The sessions in `store` that have no owner.
    pub fn new(store: impl ContextStore) -> Self {
        Self { store: Arc::new(store), owner: None, labels: BTreeMap::new(), parent: None }
    }

    /// The sessions of `owner` instead.
    pub fn owner(self, owner: impl Into<String>) -> Self {
        Self { owner: Some(owner.into()), ..self }
    }

    /// Puts a label on the sessions that this creates or forks.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// Creates a session and opens it.
    pub async fn create(&self, id: impl AsRef<str>) -> Result<Session, SessionError> {
        self.open_as(SessionId::new(id)?, OpenMode::New).await
    }

    /// Opens a session that exists.
    pub async fn open(&self, id: impl AsRef<str>) -> Result<Session, SessionError> {
        self.open_as(SessionId::new(id)?, OpenMode::Existing).await
    }

    /// Opens a session, creating it if need be.
    pub async fn open_or_create(&self, id: impl AsRef<str>) -> Result<Session, SessionError> {
        self.open_as(SessionId::new(id)?, OpenMode::Either).await
    }

    /// Copies a session as it stands, even one that is in use, and opens the copy.
    pub async fn fork(
        &self,
        from: impl AsRef<str>,
        to: impl AsRef<str>,
    ) -> Result<Session, SessionError> {
        let parent = self.info(from).await?.info;
        let mut info = self.new_info(SessionId::new(to)?);
        info.labels = parent.labels.into_iter().chain(info.labels).collect();
        info.forked_from = Some(parent.id.clone());
        let id = info.id.clone();
        let lease: Arc<dyn Lease> =
            in_time(self.store.open(OpenRequest::new(info, OpenMode::New))).await?.into();
        if let Err(error) = self.copy(&parent.id, &*lease).await {
            // Half a copy must not pass for a session. The first error is the one worth reporting.
            let _ = in_time(lease.release()).await;
            drop(lease);
            let _ = in_time(self.store.delete(&id)).await;
            return Err(error.into());
        }
        let mut journal = Journal::load(self.store.clone(), lease).await?;
        journal.session_start_due = Some(SessionSource::Forked);
        Ok(Session::new(journal))
    }

    /// What is known of a session without opening it.
    pub async fn info(&self, id: impl AsRef<str>) -> Result<StoredSession, SessionError> {
        let stored = in_time(self.store.info(&SessionId::new(id)?)).await?;
        self.admit(&stored.info, OpenMode::Existing)?;
        Ok(stored)
    }

    /// One page of this owner's sessions, most recently changed first.
    pub async fn list(&self, mut query: SessionQuery) -> Result<Vec<StoredSession>, SessionError> {
        query.owner.clone_from(&self.owner);
        Ok(in_time(self.store.list(&query)).await?)
    }

    /// Removes a session and all that the store kept for it, its subagents' sessions too.
    pub async fn delete(&self, id: impl AsRef<str>) -> Result<(), SessionError> {
        let mut to_delete = vec![self.info(id).await?.info.id];
        // The parent goes first, as that is refused while a run has it.
        while let Some(id) = to_delete.pop() {
            in_time(self.store.delete(&id)).await?;
            let children = SessionQuery::default().with_parent(&id).with_page(0, usize::MAX);
            to_delete.extend(self.list(children).await?.into_iter().map(|child| child.info.id));
        }
        Ok(())
    }

    /// The calls that wait for an answer. This does not open the session, so it works on one in
    /// use.
    pub async fn pending(&self, id: impl AsRef<str>) -> Result<Vec<PendingCall>, SessionError> {
        let id = self.info(id).await?.info.id;
        Ok(Loader::new(&*self.store, &id).fold(State::default(), 0, None).await?.pending())
    }

    /// The logged events from `position` to the log's present end, also of a session in use.
    pub async fn events(
        &self,
        id: impl AsRef<str>,
        position: u64,
    ) -> Result<BoxStream<'static, Result<Event, SessionError>>, SessionError> {
        let id = self.info(id).await?.info.id;
        let records = in_time(self.store.read(ReadRequest::starting_at(&id, position))).await?;
        let event = move |record: Record| {
            Ok(Entry::from_record(&id, &record)?.to_event(
                &id,
                record.position,
                Entry::time_of(&record),
            ))
        };
        Ok(records
            .try_filter_map(move |record| std::future::ready(event(record)))
            .err_into()
            .boxed())
    }

    pub(crate) fn new_info(&self, id: SessionId) -> SessionInfo {
        SessionInfo {
            owner: self.owner.clone(),
            labels: self.labels.clone(),
            parent: self.parent.clone(),
            ..SessionInfo::new(id)
        }
    }

    pub(crate) async fn open_as(
        &self,
        id: SessionId,
        mode: OpenMode,
    ) -> Result<Session, SessionError> {
        // Checked before the lease too, so that a stranger can neither take it nor see that it is
        // taken.
        match in_time(self.store.info(&id)).await {
            Ok(stored) => self.admit(&stored.info, mode)?,
            Err(StoreError::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
        let lease: Arc<dyn Lease> =
            in_time(self.store.open(OpenRequest::new(self.new_info(id), mode))).await?.into();
        self.admit(&lease.head().info, mode)?;
        Ok(Session::new(Journal::load(self.store.clone(), lease).await?))
    }

    fn admit(&self, info: &SessionInfo, mode: OpenMode) -> Result<(), StoreError> {
        match mode {
            OpenMode::Existing if info.owner != self.owner => Err(StoreError::not_found(&info.id)),
            _ if info.owner != self.owner => Err(StoreError::exists(&info.id)),
            _ if info.format > FORMAT => {
                Err(StoreError::newer(&info.id, format!("format {}", info.format)))
            }
            _ => Ok(()),
        }
    }

    async fn copy(&self, from: &SessionId, to: &dyn Lease) -> Result<(), StoreError> {
        let mut records = in_time(self.store.read(ReadRequest::starting_at(from, 0))).await?;
        let (mut batch, mut bytes, mut next, mut lost) = (Vec::new(), 0, 0, 0_u64);
        while let Some(record) = next_record(&mut records).await? {
            if let Entry::Result { kept: Some(name), .. } = Entry::from_record(from, &record)?
                && let Some(content) = in_time(self.store.attachment(from, &name)).await?
            {
                in_time(to.attach(&name, content)).await?;
            }
            lost = lost.saturating_add(record.position.saturating_sub(next));
            if lost > MAX_FORKED_LOSSES {
                return Err(StoreError::backend(format!(
                    "session {from} is too damaged to fork, as over {MAX_FORKED_LOSSES} records are lost; resume it instead"
                )));
            }
            // Checkpoints point at positions, so a lost record keeps its place.
            for position in next..record.position {
                batch.push(Entry::Lost.to_record(position, unix_millis())?);
            }
            (bytes, next) = (bytes + record.json.len(), record.position.saturating_add(1));
            batch.push(record);
            if bytes >= FORK_BATCH_BYTES {
                in_time(to.append(Append::new(std::mem::take(&mut batch), false))).await?;
                bytes = 0;
            }
        }
        in_time(to.append(Append::new(batch, true))).await
    }
}

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sessions").field("owner", &self.owner).finish_non_exhaustive()
    }
}

/// How many records are missing between those of a log that can be read.
pub async fn lost_records(sessions: &Sessions, id: &SessionId) -> Result<u64, SessionError> {
    let id = sessions.info(id).await?.info.id;
    let mut records = in_time(sessions.store.read(ReadRequest::starting_at(&id, 0))).await?;
    let (mut found, mut lost) = (0, 0);
    while let Some(record) = records.try_next().await? {
        (found, lost) = (found + 1, record.position.saturating_sub(found));
    }
    Ok(lost)
}
