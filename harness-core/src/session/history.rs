//! The messages that the model sees, and where in the log each came from.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::view::CallsInView;
use crate::compact::HistoryEdit;
use crate::message::{CallResult, CallStatus, Role, ToolCall, check_history};
use crate::model::{Memos, settled_or_opening};
use crate::tokens::Counter;
use crate::{Message, lock};

/// An entry's position, the message's place in that entry, and whether it has lost its signatures.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Source(pub(crate) u64, pub(crate) usize, pub(crate) bool);

impl Source {
    /// What the model names the message by, to read it again after it was cleared.
    pub(crate) fn recall_id(self) -> String {
        match self {
            Self(position, 0, _) => position.to_string(),
            Self(position, index, _) => format!("{position}.{index}"),
        }
    }

    pub(super) fn from_recall_id(id: &str) -> Option<Self> {
        let (position, index) = id.split_once('.').unwrap_or((id, "0"));
        Some(Self(position.parse().ok()?, index.parse().ok()?, false))
    }
}

/// A message with its source. One that stands in for a lost record has none.
pub(super) type Sourced = (Option<Source>, Message);

pub(super) fn sourced(position: u64, index: usize, message: Message) -> Sourced {
    (Some(Source(position, index, false)), message)
}

#[derive(Default)]
pub(crate) struct History {
    messages: Arc<Vec<Message>>,
    sources: Arc<Vec<Option<Source>>>,
    memos: Memos,
    pub(super) view: CallsInView,
    /// See [`Request::settled`](crate::model::Request::settled).
    pub(crate) settled: Range<usize>,
    /// The provider's last count of the context, and how many messages it covered.
    counted: Option<(u64, usize)>,
    /// The same from before a change that freed nothing, such as a handoff. Only budgets go by it.
    counted_before: Option<(u64, usize)>,
    running_count: Mutex<RunningCount>,
}

/// Our own running count, so that a provider that reports no usage costs no pass over the history.
#[derive(Default)]
struct RunningCount {
    counter: u64,
    messages: usize,
    tokens: u64,
}

impl History {
    pub(crate) fn messages(&self) -> &Arc<Vec<Message>> {
        &self.messages
    }

    pub(crate) fn memos(&self) -> &Memos {
        &self.memos
    }

    pub(crate) fn has_call(&self, id: &str) -> bool {
        self.view.has_call(id)
    }

    /// The provider's last count plus a count of what is new, unless it has changed since.
    pub(crate) fn tokens(&self, counter: &Counter) -> Option<u64> {
        self.counted.map(|count| self.with_new(count, counter))
    }

    /// What that would be if the last change had cost nothing, until the provider counts again.
    pub(crate) fn tokens_before_change(&self, counter: &Counter) -> Option<u64> {
        self.counted_before.map(|count| self.with_new(count, counter))
    }

    fn with_new(&self, (tokens, covered): (u64, usize), counter: &Counter) -> u64 {
        tokens.saturating_add(counter.messages(&self.messages[covered..]))
    }

    /// Makes a change that leaves the messages about as large as they were.
    pub(super) fn keeping_size(&mut self, change: impl FnOnce(&mut Self)) {
        let (count, before) = (self.counted.or(self.counted_before), self.messages.len());
        change(self);
        let covered = |covered| self.messages.len().saturating_sub(before - covered);
        self.counted_before = count.map(|(tokens, old)| (tokens, covered(old)));
    }

    /// The count of every message by `counter` alone.
    pub(crate) fn own_count(&self, counter: &Counter) -> u64 {
        let mut running_count = lock(&self.running_count);
        if running_count.counter != counter.id {
            *running_count = RunningCount { counter: counter.id, ..RunningCount::default() };
        }
        running_count.tokens += counter.messages(&self.messages[running_count.messages..]);
        running_count.messages = self.messages.len();
        running_count.tokens
    }

    pub(super) fn counted_as(&mut self, tokens: u64) {
        (self.counted, self.counted_before) = (Some((tokens, self.messages.len())), None);
    }

    pub(crate) fn sources(&self) -> &Arc<Vec<Option<Source>>> {
        &self.sources
    }

    pub(super) fn push(&mut self, (source, message): Sourced) {
        self.view.add(&message);
        Arc::make_mut(&mut self.sources).push(source);
        // No copy is made unless someone still holds an earlier request.
        Arc::make_mut(&mut self.messages).push(message);
    }

    pub(super) fn push_unsigned(&mut self, (source, message): Sourced) {
        self.push(match message.without_bound_signatures() {
            Some(without_bound_signatures) => (
                source.map(|Source(position, index, _)| Source(position, index, true)),
                without_bound_signatures,
            ),
            None => (source, message),
        });
    }

    /// Empties it, along with all that was counted or kept about it.
    fn take(&mut self) -> impl Iterator<Item = Sourced> + use<> {
        let old = std::mem::take(self);
        Arc::unwrap_or_clone(old.sources).into_iter().zip(Arc::unwrap_or_clone(old.messages))
    }

    /// After records were lost, `range` may lie past the end.
    pub(super) fn settle(&mut self, range: Range<usize>) {
        let fits = range.start <= range.end && range.end <= self.messages.len();
        self.settled = if fits { range } else { 0..0 };
    }

    pub(super) fn prefix_changed(&mut self) {
        let settled = self.settled.clone();
        self.take().for_each(|message| self.push_unsigned(message));
        self.settled = settled;
    }

    /// Applies the edit that is logged at `position`.
    pub(super) fn edit(&mut self, position: u64, edit: &HistoryEdit) {
        let (unchanged, settled) =
            (edit.first_change(), edit.settled(settled_or_opening(&self.settled, &self.messages)));
        let old = self.take().collect();
        for (at, message) in edit
            .apply(old, |index, new| sourced(position, index, new.clone()))
            .into_iter()
            .enumerate()
        {
            if at < unchanged { self.push(message) } else { self.push_unsigned(message) }
        }
        self.settle(settled);
    }

    /// After records were lost or changed: drops messages that cannot be sent and results that have
    /// no call, and answers calls that have none. Says whether there was anything to mend.
    pub(super) fn mend(&mut self) -> bool {
        if check_history(&self.messages).is_ok() {
            return false;
        }
        let mut old = self.take().peekable();
        while let Some((source, message)) = old.next() {
            if message.role() == Role::Tool {
                continue;
            }
            let results: Vec<_> =
                std::iter::from_fn(|| old.next_if(|(_, next)| next.role() == Role::Tool)).collect();
            let mut turn = vec![(source, message.clone())];
            turn.extend(message.calls().map(|call| {
                let answers =
                    |(_, kept): &&Sourced| kept.result().is_some_and(|result| result.id == call.id);
                results.iter().find(answers).cloned().unwrap_or_else(|| lost_result(call))
            }));
            let messages: Vec<_> = turn.iter().map(|(_, message)| message.clone()).collect();
            if check_history(&messages).is_ok() {
                turn.into_iter().for_each(|message| self.push(message));
            }
        }
        true
    }
}

pub(super) fn lost_result(call: &ToolCall) -> Sourced {
    let text = "There is no record of this call's result. It may have had effects: check before you repeat it.";
    (None, CallResult::new(call, CallStatus::Interrupted, text).into())
}
