//! Reads a log back into its [`State`].

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures::TryStreamExt;

use super::entry::{Checkpoint, Entry};
use super::state::State;
use super::{SessionId, in_time};
use crate::ContextStore;
use crate::store::{Head, ReadRequest, Record, Records, StoreError};

const MAX_NAMED: usize = 100;

pub(super) struct Loader<'a> {
    store: &'a dyn ContextStore,
    session: &'a SessionId,
    /// Positions whose records are missing or unreadable.
    lost: Vec<Range<u64>>,
    has_mended: bool,
}

impl<'a> Loader<'a> {
    pub(super) fn new(store: &'a dyn ContextStore, session: &'a SessionId) -> Self {
        Self { store, session, lost: Vec::new(), has_mended: false }
    }

    /// The state at the head, read from the last checkpoint if that is whole.
    pub(super) async fn latest(&mut self, head: &Head) -> Result<State, StoreError> {
        if let Some(position) = head.checkpoint
            && let Some(Entry::Checkpoint(checkpoint)) =
                self.pick([position].into()).await?.remove(&position)
        {
            let state = self.restore(checkpoint).await?;
            return self.fold(state, position + 1, Some(head.next)).await;
        }
        self.fold(State::default(), 0, Some(head.next)).await
    }

    /// Applies the records from `next` on, up to `end` or else to the last that there is.
    pub(super) async fn fold(
        &mut self,
        mut state: State,
        mut next: u64,
        end: Option<u64>,
    ) -> Result<State, StoreError> {
        let mut records = self.read(std::iter::once(next..end.unwrap_or(u64::MAX))).await?;
        while let Some(record) = next_record(&mut records).await? {
            self.note_gap(&mut state, next..record.position);
            next = record.position.saturating_add(1);
            match Entry::from_record(self.session, &record)? {
                Entry::Lost => self.note_gap(&mut state, record.position..next),
                Entry::Checkpoint(checkpoint) if checkpoint.rewound_to.is_some() => {
                    state = self.restore(checkpoint).await?
                }
                entry => state.apply(record.position, entry),
            }
        }
        self.note_gap(&mut state, next..end.unwrap_or(next));
        self.has_mended |= state.mend();
        Ok(state)
    }

    fn note_gap(&mut self, state: &mut State, gap: Range<u64>) {
        if !gap.is_empty() {
            state.apply(gap.start, Entry::Lost);
            self.lost.push(gap);
        }
    }

    pub(super) async fn restore(&mut self, checkpoint: Checkpoint) -> Result<State, StoreError> {
        let wanted = checkpoint
            .messages
            .iter()
            .chain(&checkpoint.withdrawn)
            .map(|source| source.0)
            .chain(checkpoint.entries.iter().copied());
        let entries = self.pick(wanted.collect()).await?;
        Ok(State::restore(checkpoint, entries))
    }

    async fn pick(&mut self, positions: BTreeSet<u64>) -> Result<BTreeMap<u64, Entry>, StoreError> {
        let mut entries = BTreeMap::new();
        let mut records =
            self.read(joined(positions.iter().map(|&at| at..at.saturating_add(1)))).await?;
        while let Some(record) = next_record(&mut records).await? {
            entries.insert(record.position, Entry::from_record(self.session, &record)?);
        }
        let is_lost = |position: &u64| matches!(entries.get(position), None | Some(Entry::Lost));
        self.lost.extend(positions.into_iter().filter(is_lost).map(|at| at..at.saturating_add(1)));
        Ok(entries)
    }

    async fn read(
        &self,
        ranges: impl IntoIterator<Item = Range<u64>>,
    ) -> Result<Records, StoreError> {
        in_time(self.store.read(ReadRequest::new(self.session, ranges))).await
    }

    /// A sentence on what was lost, if anything was.
    pub(super) fn losses(mut self) -> Option<String> {
        self.lost.sort_by_key(|range| range.start);
        let name = |range: Range<u64>| match range.end - 1 {
            last if last == range.start => last.to_string(),
            last => format!("{} to {last}", range.start),
        };
        let places: Vec<_> = joined(self.lost).into_iter().map(name).collect();
        if places.is_empty() {
            return self.has_mended.then(|| "messages that do not fit are left out".into());
        }
        let more = match places.len().saturating_sub(MAX_NAMED) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let named = places[..places.len().min(MAX_NAMED)].join(", ");
        Some(format!("the entries at these positions are lost: {named}{more}"))
    }
}

pub(super) async fn next_record(records: &mut Records) -> Result<Option<Record>, StoreError> {
    in_time(records.try_next()).await
}

/// Merges sorted ranges that touch.
fn joined(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut joined: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    joined
}
