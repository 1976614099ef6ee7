//! The messages that the model sees, and where in the log each came from.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Message;
use crate::compact::HistoryEdit;
use crate::message::{CallResult, CallStatus, Role, ToolCall, check_history};
use crate::model::Memos;

/// An entry's position, the message's place in that entry, and whether it has lost its signatures.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Source(pub(super) u64, pub(super) usize, pub(super) bool);

/// A message with its source. One that stands in for a lost record has none.
pub(super) type Sourced = (Option<Source>, Message);

pub(super) fn sourced(position: u64, index: usize, message: Message) -> Sourced {
    (Some(Source(position, index, false)), message)
}

#[derive(Default)]
pub(crate) struct History {
    messages: Arc<Vec<Message>>,
    sources: Vec<Option<Source>>,
    memos: Memos,
    call_ids: HashSet<String>,
    estimated_tokens: u64,
    /// The provider's last count of the context, and our estimate of the messages that it covered.
    counted: Option<(u64, u64)>,
}

impl History {
    pub(crate) fn messages(&self) -> &Arc<Vec<Message>> {
        &self.messages
    }

    pub(crate) fn memos(&self) -> &Memos {
        &self.memos
    }

    pub(crate) fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    /// The size of the next request: the provider's last count plus an estimate of what is new.
    pub(crate) fn tokens(&self, prefix_tokens: u64) -> u64 {
        match self.counted {
            Some((counted, covered)) => counted.saturating_add(self.estimated_tokens - covered),
            None => prefix_tokens + self.estimated_tokens,
        }
    }

    pub(super) fn counted_as(&mut self, tokens: u64) {
        self.counted = Some((tokens, self.estimated_tokens));
    }

    pub(super) fn sources(&self) -> Vec<Source> {
        self.sources.iter().flatten().copied().collect()
    }

    pub(super) fn push(&mut self, (source, message): Sourced) {
        self.estimated_tokens += message.estimated_tokens();
        self.call_ids.extend(message.calls().map(|call| call.id.clone()));
        self.sources.push(source);
        // No copy is made unless someone still holds an earlier request.
        Arc::make_mut(&mut self.messages).push(message);
    }

    pub(super) fn push_unsigned(&mut self, (source, message): Sourced) {
        self.push(match message.unsigned() {
            Some(unsigned) => {
                (source.map(|Source(position, index, _)| Source(position, index, true)), unsigned)
            }
            None => (source, message),
        });
    }

    /// Empties it, along with all that was counted or kept about it.
    fn take(&mut self) -> impl Iterator<Item = Sourced> + use<> {
        let old = std::mem::take(self);
        old.sources.into_iter().zip(Arc::unwrap_or_clone(old.messages))
    }

    pub(super) fn prefix_changed(&mut self) {
        self.take().for_each(|message| self.push_unsigned(message));
    }

    /// Applies the edit that is logged at `position`.
    pub(super) fn edit(&mut self, position: u64, edit: &HistoryEdit) {
        let unchanged = edit.first_change();
        let old = self.take().collect();
        for (at, message) in edit
            .apply(old, |index, new| sourced(position, index, new.clone()))
            .into_iter()
            .enumerate()
        {
            if at < unchanged { self.push(message) } else { self.push_unsigned(message) }
        }
    }

    /// After records were lost: drops results that have no call, and answers calls that have none.
    pub(super) fn mend(&mut self) {
        if check_history(&self.messages).is_ok() {
            return;
        }
        let mut old = self.take().peekable();
        while let Some((source, message)) = old.next() {
            if message.role() == Role::Tool {
                continue;
            }
            let results: Vec<_> =
                std::iter::from_fn(|| old.next_if(|(_, next)| next.role() == Role::Tool)).collect();
            self.push((source, message.clone()));
            for call in message.calls() {
                let answers =
                    |(_, kept): &&Sourced| kept.result().is_some_and(|result| result.id == call.id);
                self.push(
                    results.iter().find(answers).cloned().unwrap_or_else(|| lost_result(call)),
                );
            }
        }
    }
}

pub(super) fn lost_result(call: &ToolCall) -> Sourced {
    let text = "There is no record of this call's result. It may have had effects: check before you repeat it.";
    (None, CallResult::new(call, CallStatus::Interrupted, text).into())
}
