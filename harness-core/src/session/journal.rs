//! A session's one writer: it appends entries, and keeps the state in step with them.

use std::any::Any;
use std::sync::Arc;

use super::context::Storage;
use super::entry::Entry;
use super::load::Loader;
use super::state::State;
use super::{SessionContext, SessionError, in_time};
use crate::hook::SessionSource;
use crate::run::EventQueue;
use crate::store::{Append, Lease, MemoryLease, SessionInfo, StoreError};
use crate::{ContextStore, Status, unix_millis};

pub(crate) struct Journal {
    pub(crate) state: State,
    pub(crate) context: SessionContext,
    /// Set until the `session_start` hooks have run.
    pub(crate) unannounced: Option<SessionSource>,
    /// What loading found amiss.
    pub(crate) damage: Vec<String>,
    pub(crate) events: EventQueue,
    /// The time of the latest entries.
    pub(crate) written_at_ms: u64,
    next: u64,
    /// An append failed or was dropped, so the log may be ahead of the state.
    stale: bool,
}

impl Journal {
    /// For a run that leaves nothing behind.
    pub(crate) fn unstored(info: SessionInfo) -> Self {
        Self::new(SessionContext::new(info, None))
    }

    pub(super) async fn load(
        store: Arc<dyn ContextStore>,
        lease: Arc<dyn Lease>,
    ) -> Result<Self, StoreError> {
        let mut journal =
            Self::new(SessionContext::new(lease.head().info, Some(Storage { store, lease })));
        journal.stale = true;
        journal.refresh().await?;
        if journal.next > 0 {
            journal.unannounced = Some(SessionSource::Resumed);
        }
        Ok(journal)
    }

    fn new(context: SessionContext) -> Self {
        let (state, events, unannounced) =
            (State::default(), EventQueue::default(), Some(SessionSource::New));
        Self {
            state,
            context,
            unannounced,
            damage: Vec::new(),
            events,
            written_at_ms: 0,
            next: 0,
            stale: false,
        }
    }

    /// Reads the log again if the state cannot be trusted.
    pub(crate) async fn refresh(&mut self) -> Result<(), StoreError> {
        let Some(Storage { store, lease }) = self.context.storage().filter(|_| self.stale) else {
            return Ok(());
        };
        let head = lease.head();
        let mut loader = Loader::new(&*store, &head.info.id);
        let state = if head.next == 0 { State::default() } else { loader.latest(&head).await? };
        let found = head.damage.iter().cloned().chain(loader.losses());
        self.damage =
            found.map(|what| format!("session {} is damaged: {what}", head.info.id)).collect();
        (self.next, self.stale) = (head.next, false);
        self.replace_state(state);
        Ok(())
    }

    fn replace_state(&mut self, state: State) {
        self.context.restore_state(
            state.values.iter().map(|(key, (_, value))| (key.clone(), value.clone())).collect(),
        );
        self.context.moved_to(self.next, state.turn_start);
        self.state = state;
    }

    /// Logs `entries` along with what tools and hooks have posted: their state before, so that it
    /// is never missing from a log that has the entries, and their notes after.
    pub(crate) async fn append(
        &mut self,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<(), StoreError> {
        let is_note = |entry: &Entry| matches!(entry, Entry::Message { .. });
        let (notes, mut all): (Vec<_>, Vec<_>) =
            self.context.take_posted().into_iter().partition(is_note);
        all.extend(entries.into_iter().chain(notes));
        self.write(all).await
    }

    /// Logs what tools and hooks have posted.
    pub(crate) async fn flush(&mut self) -> Result<(), StoreError> {
        self.append([]).await
    }

    /// Lets the next reader start here.
    pub(crate) async fn checkpoint(&mut self) -> Result<(), StoreError> {
        self.write(vec![Entry::Checkpoint(self.state.checkpoint())]).await
    }

    async fn write(&mut self, entries: Vec<Entry>) -> Result<(), StoreError> {
        if self.stale {
            return Err(StoreError::conflict(self.context.id()));
        }
        let at_ms = unix_millis();
        if let Some(Storage { lease, .. }) = self.context.storage().filter(|_| !entries.is_empty())
        {
            let memory = (&*lease as &dyn Any).downcast_ref::<MemoryLease>();
            let appended = if let Some(memory) = memory {
                memory.share(self.next, &entries, at_ms)
            } else {
                let records = entries
                    .iter()
                    .zip(self.next..)
                    .map(|(entry, position)| entry.to_record(position, at_ms));
                let append = Append::new(
                    records.collect::<Result<_, _>>()?,
                    entries.iter().any(must_be_durable),
                );
                self.stale = true;
                in_time(lease.append(append)).await
            };
            if let Err(error) = appended {
                // The outcome must still say what was spent. The state is read again before reuse.
                entries.iter().filter_map(Entry::spend).for_each(|spend| self.state.spent(spend));
                return Err(error);
            }
            self.stale = false;
        }
        for entry in entries {
            self.events.push(|| entry.to_event(self.context.id(), self.next, at_ms));
            self.written_at_ms = at_ms;
            self.state.apply(self.next, entry);
            self.next += 1;
        }
        self.context.moved_to(self.next, self.state.turn_start);
        Ok(())
    }

    pub(super) async fn rewind(&mut self, position: u64) -> Result<(), SessionError> {
        self.flush().await?;
        let Some(Storage { store, .. }) = self.context.storage().filter(|_| position <= self.next)
        else {
            return Err(SessionError::NoSuchPosition { position });
        };
        let id = self.context.id().clone();
        let mut earlier =
            Loader::new(&*store, &id).fold(State::default(), 0, Some(position)).await?;
        earlier.close_batch();
        // Money that was spent stays spent.
        earlier.spend = self.state.spend;
        if let Some(run) = &mut earlier.run {
            run.ended.get_or_insert(Status::Cancelled);
        }
        let mut checkpoint = earlier.checkpoint();
        checkpoint.rewound_to = Some(position);
        self.write(vec![Entry::Checkpoint(checkpoint)]).await?;
        self.replace_state(earlier);
        Ok(())
    }

    /// Gives the lease back, and ends whatever the session kept alive.
    pub(crate) async fn close(&mut self) -> Result<(), StoreError> {
        let storage = self.context.storage();
        self.context.close();
        self.stale = true;
        match storage {
            Some(Storage { lease, .. }) => in_time(lease.release()).await,
            None => Ok(()),
        }
    }

    pub(crate) fn is_writable(&self) -> bool {
        !self.stale
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.context.close();
    }
}

/// Whether losing it in a power cut could make something happen twice, or break a promise.
fn must_be_durable(entry: &Entry) -> bool {
    match entry {
        Entry::Call { effects, .. } => !effects.is_read_only(),
        Entry::Checkpoint(checkpoint) => checkpoint.rewound_to.is_some(),
        entry => matches!(entry, Entry::Answer { .. } | Entry::Ended { .. }),
    }
}
