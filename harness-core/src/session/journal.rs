//! A session's one writer: it appends entries, and keeps the state in step with them. Only spend
//! is written beside it, by [`tail`](super::tail).

use std::pin::pin;
use std::sync::{Arc, LazyLock, Weak};

use tokio::sync::OwnedMutexGuard;

use super::context::Storage;
use super::entry::Entry;
use super::load::Loader;
use super::state::State;
use super::tail::Tail;
use super::{Progress, SessionContext, SessionError, in_time};
use crate::hook::SessionSource;
use crate::run::{Clock, EventQueue};
use crate::store::{Lease, SessionInfo, StoreError};
use crate::{ContextStore, Status, unix_millis};

pub(crate) struct Journal {
    pub(crate) state: State,
    pub(crate) context: SessionContext,
    /// Set until the `session_start` hooks have run.
    pub(crate) session_start_due: Option<SessionSource>,
    /// What loading found amiss.
    pub(crate) damage: Vec<String>,
    /// The time of the latest entries.
    pub(crate) written_at_ms: u64,
    events: EventQueue,
    /// That of the run that has the journal, for as long as the run lasts.
    clock: Weak<Clock>,
    /// The position of the next entry that the state takes.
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
            journal.session_start_due = Some(SessionSource::Resumed);
        }
        Ok(journal)
    }

    fn new(context: SessionContext) -> Self {
        Self {
            state: State::default(),
            context,
            session_start_due: Some(SessionSource::New),
            damage: Vec::new(),
            written_at_ms: 0,
            events: EventQueue::default(),
            clock: Weak::new(),
            next: 0,
            stale: false,
        }
    }

    /// From here on a run's reader gets an event for each entry, and its clock ends each wait for the store.
    pub(crate) fn attach_run(&mut self, events: EventQueue, clock: &Arc<Clock>) {
        (self.events, self.clock) = (events, Arc::downgrade(clock));
    }

    pub(crate) fn stop_events(&mut self) {
        self.events = EventQueue::default();
    }

    /// How far the latest run has come.
    pub(crate) fn progress(&self) -> &Progress {
        static NOT_STARTED: LazyLock<Progress> = LazyLock::new(Progress::default);
        self.state.run.as_ref().unwrap_or(&NOT_STARTED)
    }

    /// Brings the state up to the log, which is read again if the state cannot be trusted.
    pub(crate) async fn refresh(&mut self) -> Result<(), StoreError> {
        let Some(Storage { store, lease }) = self.context.storage() else { return Ok(()) };
        let mut tail = self.catch_up().await?;
        if !self.stale && !tail.is_unsure {
            return Ok(());
        }
        self.stale = true;
        let head = lease.head();
        let mut loader = Loader::new(&*store, &head.info.id);
        let state = if head.next == 0 { State::default() } else { loader.latest(&head).await? };
        let found = head.damage.iter().cloned().chain(loader.losses());
        self.damage =
            found.map(|what| format!("session {} is damaged: {what}", head.info.id)).collect();
        self.context.spend_writer().take_unwritten();
        *tail = Tail { next: head.next, ..Tail::default() };
        (self.next, self.stale) = (head.next, false);
        self.replace_state(state);
        Ok(())
    }

    fn replace_state(&mut self, state: State) {
        self.context.restore_state(
            state.values.iter().map(|(key, (_, value))| (key.clone(), value.clone())).collect(),
        );
        self.context.moved_to(self.next, &state);
        self.state = state;
    }

    /// Logs `entries` along with what tools and hooks have posted: their state before, so that it
    /// is never missing from a log that has the entries, and their notes after.
    pub(crate) async fn append(
        &mut self,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<(), StoreError> {
        let entries: Vec<_> = entries.into_iter().collect();
        let tail = self.catch_up().await;
        let is_note = |entry: &Entry| matches!(entry, Entry::Message { .. });
        let (notes, mut all): (Vec<_>, Vec<_>) =
            self.context.take_posted().into_iter().partition(is_note);
        all.extend(entries.into_iter().chain(notes));
        self.write(tail, all).await
    }

    /// Logs an entry that the reader is told of later, and gives its position.
    pub(crate) async fn append_without_event(&mut self, entry: Entry) -> Result<u64, StoreError> {
        let tail = self.catch_up().await;
        self.stop_events();
        let position = self.next;
        self.write(tail, vec![entry]).await.map(|()| position)
    }

    /// Logs what tools and hooks have posted.
    pub(crate) async fn flush(&mut self) -> Result<(), StoreError> {
        self.append([]).await
    }

    /// Lets the next reader start here.
    pub(crate) async fn checkpoint(&mut self) -> Result<(), StoreError> {
        let tail = self.catch_up().await;
        self.write(tail, vec![Entry::Checkpoint(self.state.checkpoint())]).await
    }

    /// Takes the log's end, and the spend that was written there meanwhile.
    async fn catch_up(&mut self) -> Result<OwnedMutexGuard<Tail>, StoreError> {
        let end = self.context.spend_writer().tail.clone();
        let tail = match end.clone().try_lock_owned() {
            Ok(tail) => Ok(tail),
            Err(_) => Box::pin(self.wait(in_time(async { Ok(end.lock_owned().await) }))).await,
        };
        for (entry, at_ms) in self.context.spend_writer().take_written() {
            self.apply(entry, at_ms);
        }
        tail
    }

    async fn write(
        &mut self,
        tail: Result<OwnedMutexGuard<Tail>, StoreError>,
        entries: Vec<Entry>,
    ) -> Result<(), StoreError> {
        let (at_ms, was_stale) = (unix_millis(), std::mem::replace(&mut self.stale, true));
        let written = async {
            let mut tail = tail?;
            if let Some(error) = tail.failure.take() {
                return Err(error);
            }
            match self.context.storage() {
                _ if was_stale || tail.is_unsure => Err(StoreError::conflict(self.context.id())),
                Some(Storage { lease, .. }) if !entries.is_empty() => {
                    self.wait(pin!(tail.append(&*lease, &entries, at_ms))).await
                }
                _ => Ok(()),
            }
        };
        if let Err(error) = written.await {
            // The outcome must still say what was spent. The state is read again before reuse.
            let aside = self.context.spend_writer().take_unwritten();
            entries
                .iter()
                .chain(&aside)
                .filter_map(Entry::spend)
                .for_each(|spend| self.state.spent(spend));
            return Err(error);
        }
        self.stale = false;
        entries.into_iter().for_each(|entry| self.apply(entry, at_ms));
        Ok(())
    }

    fn apply(&mut self, entry: Entry, at_ms: u64) {
        self.events.push(|| entry.to_event(self.context.id(), self.next, at_ms));
        self.written_at_ms = at_ms;
        self.state.apply(self.next, entry);
        self.next += 1;
        self.context.moved_to(self.next, &self.state);
    }

    async fn wait<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        match self.clock.upgrade() {
            Some(clock) => clock.store(work).await,
            None => work.await,
        }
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
        let tail = self.catch_up().await;
        // Money that was spent stays spent.
        earlier.spend = self.state.spend;
        if let Some(run) = &mut earlier.run {
            run.ended.get_or_insert(Status::Cancelled);
        }
        let mut checkpoint = earlier.checkpoint();
        checkpoint.rewound_to = Some(position);
        self.write(tail, vec![Entry::Checkpoint(checkpoint)]).await?;
        self.replace_state(earlier);
        Ok(())
    }

    /// Gives the lease back, and ends whatever the session kept alive.
    pub(crate) async fn close(&mut self) -> Result<(), StoreError> {
        // Spend that is being written holds the lease too. It is waited for, or else stopped.
        let tail = if self.stale { None } else { self.catch_up().await.ok() };
        let storage = self.context.storage();
        self.context.close();
        self.stale = true;
        drop(tail);
        drop(self.catch_up().await);
        match storage {
            Some(Storage { lease, .. }) => self.wait(in_time(lease.release())).await,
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
