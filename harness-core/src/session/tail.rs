//! The end of a stored log, where the journal appends and where spend is written beside it.
//!
//! A call may spend for hours before the journal's next entry, and a kill would lose all of that.
//! So spend is written as it happens, by a task of its own that takes turns with the journal.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{Entry, SessionContext, in_time};
use crate::store::{Append, Lease, MemoryLease, StoreError};
use crate::{Spend, lock, unix_millis};

#[derive(Default)]
pub(super) struct Tail {
    /// The position of the next entry.
    pub(super) next: u64,
    /// An append failed or was dropped, so the log may be ahead of `next`.
    pub(super) is_unsure: bool,
    /// Why spend could not be written, for the journal to report.
    pub(super) failure: Option<StoreError>,
}

/// The spend that is being written beside the journal. It can be read while a write holds the
/// [`Tail`].
#[derive(Default)]
pub(super) struct SpendWriter {
    pub(super) tail: Arc<tokio::sync::Mutex<Tail>>,
    /// Cancelled when the session closes, so that a write that hangs does not keep its lease.
    pub(super) closed: CancellationToken,
    has_spend: AtomicBool,
    /// Spend that the journal has yet to take into its state, and when it was written, if it was.
    spend: Mutex<Vec<(Entry, Option<u64>)>>,
}

impl SpendWriter {
    pub(super) fn take_written(&self) -> Vec<(Entry, u64)> {
        let mut spend = lock(&self.spend);
        let written = spend.extract_if(.., |(_, at_ms)| at_ms.is_some());
        written.filter_map(|(entry, at_ms)| Some((entry, at_ms?))).collect()
    }

    pub(super) fn take_unwritten(&self) -> Vec<Entry> {
        lock(&self.spend).drain(..).map(|(entry, _)| entry).collect()
    }
}

impl Tail {
    pub(super) async fn append(
        &mut self,
        lease: &dyn Lease,
        entries: &[Entry],
        at_ms: u64,
    ) -> Result<(), StoreError> {
        if let Some(memory) = (lease as &dyn Any).downcast_ref::<MemoryLease>() {
            memory.share(self.next, entries, at_ms)?;
        } else {
            let records = entries.iter().zip(self.next..);
            let records = records.map(|(entry, position)| entry.to_record(position, at_ms));
            let records = records.collect::<Result<_, _>>()?;
            let append = Append::new(records, entries.iter().any(must_be_durable));
            self.is_unsure = true;
            in_time(lease.append(append)).await?;
            self.is_unsure = false;
        }
        self.next += entries.len() as u64;
        Ok(())
    }
}

impl SessionContext {
    /// Adds spend to the log without waiting for the journal's next entry.
    pub(crate) fn log_spend(&self, spend: Spend) {
        self.post(Entry::Spent { spend });
        // A run may be dropped outside its runtime. The next append then writes it.
        if let (true, Ok(runtime)) = (self.is_stored(), Handle::try_current()) {
            self.spend_writer().has_spend.store(true, Ordering::Relaxed);
            runtime.spawn(self.clone().write_spend());
        }
    }

    /// Waits until the log has all that was given to [`log_spend`](Self::log_spend), and says
    /// whether it has.
    pub(crate) async fn has_logged_spend(&self) -> bool {
        // A task, as a write that its waiter drops half way would leave the log's end unsure.
        !self.spend_writer().has_spend.load(Ordering::Relaxed)
            || tokio::spawn(self.clone().write_spend()).await.unwrap_or(false)
    }

    async fn write_spend(self) -> bool {
        let SpendWriter { tail, closed, spend, .. } = self.spend_writer();
        let Ok(mut tail) = in_time(async { Ok(tail.lock().await) }).await else { return false };
        let Some(storage) = self.storage() else { return true };
        if tail.is_unsure {
            return false;
        }
        let (entries, at_ms) = (self.take_spend(), unix_millis());
        if entries.is_empty() {
            return true;
        }
        lock(spend).extend(entries.iter().map(|entry| (entry.clone(), None)));
        match closed.run_until_cancelled(tail.append(&*storage.lease, &entries, at_ms)).await {
            Some(Ok(())) => lock(spend).iter_mut().for_each(|(_, at)| _ = at.get_or_insert(at_ms)),
            Some(Err(error)) => (tail.is_unsure, tail.failure) = (true, Some(error)),
            None => {}
        }
        !tail.is_unsure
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
