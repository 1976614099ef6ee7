//! What a log amounts to: [`State::apply`] folds it, entry by entry.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::batch::{Batch, Slot};
use super::entry::{CallRef, Checkpoint, Entry, PrefixPart};
use super::history::{History, Source, Sourced, sourced};
use super::progress::{Due, Progress};
use super::touched::TouchedFiles;
use super::{Answer, PendingCall, SessionError};
use crate::compact::HistoryEdit;
use crate::message::Block;
use crate::model::{Reply, StopReason};
use crate::text::fingerprint;
use crate::{Message, Spend, Status};

#[derive(Default)]
pub(crate) struct State {
    pub(crate) history: History,
    pub(crate) batch: Option<Batch>,
    /// The latest run, finished or not.
    pub(crate) run: Option<Progress>,
    pub(crate) last_reply: Option<Reply>,
    /// The user's words that did not fit the window. They come back if their run is resumed.
    withdrawn: Vec<Sourced>,
    pub(crate) spend: Spend,
    pub(crate) prefix: Option<(u64, Vec<PrefixPart>)>,
    /// Collects what joins the conversation, while a run wants to know.
    pub(crate) added: Option<Vec<Message>>,
    /// The same for calls' payloads.
    pub(crate) payloads: Option<Vec<(String, Arc<Value>)>>,
    pub(super) values: BTreeMap<String, (u64, Arc<Value>)>,
    pub(super) turn_start: u64,
    pub(crate) touched: TouchedFiles,
    /// When the provider last cached this prefix, in milliseconds since 1970; 0 once that is lost.
    pub(crate) cached_at_ms: Option<u64>,
    /// The history was read with calls open, and is mended once they have their results.
    mend_after_batch: bool,
}

impl State {
    /// Takes any entry at any time: in a damaged log, what led up to it may be gone.
    pub(super) fn apply(&mut self, position: u64, entry: Entry) {
        if let Some(run) = &mut self.run {
            run.is_reply_unjudged &= !entry.follows_a_judged_reply();
        }
        match entry {
            Entry::History { messages } => {
                let added = self.added.take();
                messages
                    .into_iter()
                    .enumerate()
                    .for_each(|(index, message)| self.add(sourced(position, index, message)));
                self.added = added;
            }
            Entry::Started { prompt: Some(prompt), overrides } => {
                (self.run, self.last_reply) = (Some(Progress::new(position, overrides)), None);
                self.withdrawn.clear();
                if let Some(batch) = &mut self.batch {
                    batch.is_superseded = true;
                }
                self.add(sourced(position, 0, prompt));
            }
            Entry::Started { prompt: None, overrides } => {
                self.progress().resume(overrides);
                std::mem::take(&mut self.withdrawn).into_iter().for_each(|words| self.add(words));
            }
            Entry::Prefix { parts, .. } => {
                if self.prefix.replace((position, parts)).is_some() {
                    self.history.keeping_size(History::prefix_changed);
                    self.cached_at_ms = Some(0);
                }
            }
            Entry::Message { message } => {
                if !message.is_note() {
                    self.progress().user_spoke();
                }
                self.add(sourced(position, 0, message));
            }
            Entry::Reply { reply, spend, call_as_text, at_ms } => {
                self.cached_at_ms = Some(at_ms);
                self.replied(position, reply, spend, call_as_text.is_some());
            }
            Entry::Spent { spend } => self.spent(spend),
            Entry::Withheld { spend } => {
                self.spent(spend);
                let run = self.progress();
                run.withheld = run.withheld.saturating_add(1);
            }
            Entry::Call { call, input, effects, only_reads, .. } => {
                self.touched.note(&effects);
                self.update(call, |slot| {
                    (slot.started, slot.input) = (Some(effects), input);
                    slot.only_reads = only_reads == Some(true);
                })
            }
            Entry::Pending { call, pending } => {
                self.update(call, |slot| (slot.pending, slot.answer) = (Some(pending), None))
            }
            Entry::Answer { call, answer } => self.update(call, |slot| slot.answered(answer)),
            Entry::Result { call, message, payload, .. } => {
                if let (Some(payloads), Some(payload)) = (&mut self.payloads, payload) {
                    payloads.extend(message.result().map(|result| (result.id.clone(), payload)));
                }
                self.update(call, |slot| slot.result = Some(sourced(position, 0, message)))
            }
            Entry::State { key, value } if value.is_null() => drop(self.values.remove(&key)),
            Entry::State { key, value } => drop(self.values.insert(key, (position, value))),
            Entry::Passed { status, evidence } => {
                let run = self.progress();
                (run.due, run.evidence, run.impasse) = (Due::End(status), evidence, None);
            }
            Entry::Rejected { feedback, model_stopped, evidence, impasse, gives_up } => {
                self.rejected(position, feedback, model_stopped);
                let run = self.progress();
                run.evidence = evidence;
                if model_stopped || gives_up.is_some() {
                    run.impasse = impasse;
                }
                if let Some(reason) = gives_up {
                    (run.due, run.gave_up) = (Due::End(Status::Unverified), reason);
                }
            }
            Entry::Compacted { edit, withdrawn: true, .. } => self.withdraw(position, &edit),
            Entry::Compacted { edit, freed_tokens, .. } => {
                // Calls are open here only if a result was lost, and the edit counts that too.
                self.close_batch();
                match freed_tokens {
                    0 => self.history.keeping_size(|history| history.edit(position, &edit)),
                    _ => self.history.edit(position, &edit),
                }
            }
            Entry::Ended { status, .. } => self.progress().ended = Some(status),
            Entry::Lost => self.batch.iter_mut().for_each(Batch::lost_a_record),
            // Restoring from a checkpoint takes further reads, so the loader does it.
            Entry::Checkpoint(_) => {}
        }
    }

    fn progress(&mut self) -> &mut Progress {
        self.run.get_or_insert_default()
    }

    fn add(&mut self, message: Sourced) {
        if let Some(batch) = &mut self.batch {
            return batch.deferred.push(message);
        }
        if let Some(added) = &mut self.added {
            added.push(message.1.clone());
        }
        self.history.push(message);
    }

    fn withdraw(&mut self, position: u64, edit: &HistoryEdit) {
        self.close_batch();
        let history = &mut self.history;
        let sourced = history.sources().iter().copied().zip(history.messages().iter().cloned());
        let removed = sourced.enumerate().filter(|(at, _)| edit.replaces(*at));
        self.withdrawn = removed.map(|(_, words)| words).collect();
        if let Some(added) = &mut self.added {
            added.retain(|kept| !self.withdrawn.iter().any(|(_, words)| words.is_clone_of(kept)));
        }
        // Nothing that was sent has changed.
        let settled = history.settled.clone();
        history.edit(position, edit);
        history.settle(settled);
    }

    /// Whether the latest run stopped between two steps, and has not ended.
    pub(crate) fn is_mid_run(&self) -> bool {
        // A run ends once it has withdrawn its prompt, even if it died before it could log that.
        self.run.as_ref().is_some_and(|run| run.ended.is_none()) && self.withdrawn.is_empty()
    }

    pub(crate) fn can_resume(&self) -> bool {
        self.run.is_some() && !(self.history.messages().is_empty() && self.withdrawn.is_empty())
    }

    /// The text of the latest run's last reply.
    pub(crate) fn last_text(&self) -> String {
        self.last_reply.as_ref().map(|reply| reply.message.text()).unwrap_or_default()
    }

    /// The position of the last reply, unless the log shows that the `after_model` hooks passed it.
    pub(crate) fn unjudged_reply(&self) -> Option<u64> {
        self.run.as_ref().filter(|run| run.is_reply_unjudged).map(|_| self.turn_start)
    }

    pub(super) fn spent(&mut self, spend: Spend) {
        self.spend += spend;
        if let Some(run) = &mut self.run {
            run.spend += spend;
        }
    }

    fn replied(&mut self, position: u64, reply: Reply, spend: Spend, has_call_as_text: bool) {
        let Reply { ref message, stop, usage, .. } = reply;
        self.close_batch();
        let is_opaque = |block: &Block| matches!(block, Block::Opaque(_));
        let is_empty = message.is_blank()
            && !(stop == StopReason::Paused && message.content().iter().any(is_opaque));
        let is_cut = stop == StopReason::MaxTokens;
        if !is_empty {
            self.add(sourced(position, 0, message.clone()));
        }
        if let Some(usage) = usage.filter(|usage| usage.total_input() > 0) {
            self.history.counted_as(if is_empty { usage.total_input() } else { usage.total() });
        }
        self.batch = Batch::new(position, message, is_cut);
        let missed_call = has_call_as_text && self.batch.is_none();
        let is_bad = is_empty || is_cut || missed_call;
        let goes_on = is_bad || stop == StopReason::Paused || self.batch.is_some();

        let run = self.progress();
        (run.turns, run.withheld) = (run.turns.saturating_add(1), 0);
        run.bad_replies = if is_bad { run.bad_replies.saturating_add(1) } else { 0 };
        run.last_had_call_as_text = missed_call;
        (run.last_was_cut, run.is_reply_unjudged) = (is_cut, true);
        run.due = match stop {
            StopReason::Refusal => Due::End(Status::Refused),
            _ if goes_on => Due::Model,
            _ => Due::Checks,
        };
        self.spent(spend);
        (self.turn_start, self.last_reply) = (position, Some(reply));
    }

    fn rejected(&mut self, position: u64, feedback: Option<Message>, model_stopped: bool) {
        let run = self.progress();
        run.due = Due::Model;
        run.send_backs = run.send_backs.saturating_add(model_stopped.into());
        if let Some(feedback) = feedback {
            run.feedback = Some(fingerprint(&feedback.text()));
            self.add(sourced(position, 0, feedback));
        }
    }

    fn update(&mut self, call: CallRef, change: impl FnOnce(&mut Slot)) {
        let Some(batch) = &mut self.batch else { return };
        if let Some(slot) = batch.slot(call) {
            change(slot);
        }
        if batch.is_complete() {
            self.close_batch();
        }
    }

    pub(super) fn close_batch(&mut self) {
        let Some(batch) = self.batch.take() else { return };
        if !batch.is_superseded {
            self.progress().saw_calls(batch.fingerprints());
        }
        batch.possible_changes().for_each(|effects| self.progress().may_have_changed(effects));
        batch.into_messages().for_each(|message| self.add(message));
        if std::mem::take(&mut self.mend_after_batch) {
            self.history.mend();
        }
    }

    /// Makes a history that was read from a log one that a provider accepts, and says if it
    /// changed.
    pub(super) fn mend(&mut self) -> bool {
        // With calls open, the history is meant to end in a reply that has no results yet.
        self.mend_after_batch = self.batch.is_some();
        !self.mend_after_batch && self.history.mend()
    }

    pub(crate) fn pending(&self) -> Vec<PendingCall> {
        self.batch.iter().flat_map(Batch::waiting).map(|(_, pending)| pending.clone()).collect()
    }

    /// The entry that gives a waiting call its answer.
    pub(crate) fn answer(&self, call_id: &str, answer: Answer) -> Result<Entry, SessionError> {
        let (batch, call_id) = (self.batch.as_ref(), call_id.to_owned());
        let Some((call, pending)) =
            batch.and_then(|batch| batch.waiting().find(|(_, pending)| pending.id == call_id))
        else {
            return Err(match batch.and_then(|batch| batch.answer_to(&call_id)) {
                Some(_) => SessionError::AlreadyAnswered { call_id },
                None => SessionError::NotPending { call_id },
            });
        };
        match answer.meets(pending.needs) {
            true => Ok(Entry::Answer { call, answer }),
            false => Err(SessionError::WrongAnswer { call_id, needs: pending.needs }),
        }
    }

    /// Only whole turns can be pointed at, so there must be no open batch.
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        let values = self.values.values().map(|(position, _)| *position);
        Checkpoint {
            messages: self.history.sources().iter().flatten().copied().collect(),
            withdrawn: self.withdrawn.iter().filter_map(|(source, _)| *source).collect(),
            settled: self.history.settled.clone(),
            touched: self.touched.clone(),
            entries: values.chain(self.prefix.iter().map(|(position, _)| *position)).collect(),
            spend: self.spend,
            run: self.run.clone().map(Box::new),
            rewound_to: None,
        }
    }

    /// The state at `checkpoint`, given those of the entries that it points at that could be read.
    pub(super) fn restore(checkpoint: Checkpoint, mut entries: BTreeMap<u64, Entry>) -> Self {
        let mut state = Self {
            spend: checkpoint.spend,
            run: checkpoint.run.map(|run| *run),
            touched: checkpoint.touched,
            ..Self::default()
        };
        for (position, entry) in
            checkpoint.entries.iter().filter_map(|position| entries.remove_entry(position))
        {
            state.apply(position, entry);
        }
        let messages: BTreeMap<_, _> =
            entries.iter().map(|(position, entry)| (*position, entry.messages())).collect();
        let message_at = |source: Source| messages.get(&source.0)?.get(source.1).copied();
        let words = |source| Some((Some(source), message_at(source)?.clone()));
        state.withdrawn = checkpoint.withdrawn.into_iter().filter_map(words).collect();
        let mut is_whole = true;
        for source in checkpoint.messages {
            let Some(message) = message_at(source) else {
                is_whole = false;
                continue;
            };
            if let Entry::Reply { reply, .. } = &entries[&source.0] {
                let is_this_runs = state.run.as_ref().is_some_and(|run| run.turns > 0);
                state.turn_start = source.0;
                state.last_reply = is_this_runs.then(|| reply.clone());
            }
            let sourced = (Some(source), message.clone());
            if source.2 || !is_whole {
                state.history.push_unsigned(sourced)
            } else {
                state.history.push(sourced)
            }
        }
        state.history.mend();
        state.history.settle(checkpoint.settled);
        state
    }
}
