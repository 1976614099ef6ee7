//! The calls of one reply, until each has its result.

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3Default;

use super::history::{Sourced, lost_result};
use super::{Answer, CallRef, Needs, PendingCall};
use crate::message::{Block, CallStatus, ToolCall};
use crate::subagent::RelayedAnswer;
use crate::{Effects, Message, ToolOutput};

pub(crate) const INTERRUPTED: &str =
    "Interrupted while running. It may have had effects: check before you repeat it.";
pub(crate) const NOT_STARTED: &str =
    "Not started, as the run was interrupted first. It had no effects.";
const CUT: &str = "Not run: your reply was cut off by the output limit. Send the call again, in smaller pieces if it is large.";
const SUPERSEDED: &str = "The user moved on without answering this call.";

pub(crate) struct Batch {
    turn: u64,
    slots: Vec<Slot>,
    cut: bool,
    /// A new prompt came, so only what was answered goes on.
    pub(crate) is_superseded: bool,
    /// Messages that must wait until the results are in.
    pub(super) deferred: Vec<Sourced>,
}

pub(super) struct Slot {
    call: ToolCall,
    pub(super) started: Option<Effects>,
    /// Its commands are known to only read.
    pub(super) only_reads: bool,
    /// The input that it started with.
    pub(super) input: Value,
    pub(super) pending: Option<PendingCall>,
    pub(super) answer: Option<Answer>,
    pub(super) result: Option<Sourced>,
}

/// What is to be done with a call that has no result yet.
pub(crate) enum NextAction {
    /// It goes to the gate.
    Open(Option<Approved>),
    /// It gets this result without running.
    Settled(CallStatus, String),
    /// An external tool's result has come.
    Supplied(Box<PendingCall>, CallStatus, ToolOutput),
    Waiting,
}

/// What a person agreed to. An edited input has no effects that they were shown.
pub(crate) struct Approved {
    pub(crate) input: Value,
    pub(crate) effects: Option<Effects>,
}

impl Batch {
    pub(super) fn new(turn: u64, reply: &Message, cut: bool) -> Option<Self> {
        let slot = |call: &ToolCall| Slot {
            call: call.clone(),
            started: None,
            only_reads: false,
            input: Value::Null,
            pending: None,
            answer: None,
            result: None,
        };
        let slots: Vec<_> = reply.calls().map(slot).collect();
        (!slots.is_empty()).then_some(Self {
            turn,
            slots,
            cut,
            is_superseded: false,
            deferred: Vec::new(),
        })
    }

    pub(super) fn slot(&mut self, call: CallRef) -> Option<&mut Slot> {
        self.slots
            .get_mut(call.index)
            .filter(|slot| call.turn == self.turn && slot.result.is_none())
    }

    fn unfinished(&self) -> impl Iterator<Item = (CallRef, &Slot)> {
        let slots = self.slots.iter().enumerate().filter(|(_, slot)| slot.result.is_none());
        slots.map(|(index, slot)| (CallRef { turn: self.turn, index }, slot))
    }

    pub(crate) fn open_calls(&self) -> Vec<(CallRef, ToolCall)> {
        self.unfinished().map(|(at, slot)| (at, slot.call.clone())).collect()
    }

    pub(super) fn is_complete(&self) -> bool {
        self.unfinished().next().is_none()
    }

    pub(crate) fn waiting(&self) -> impl Iterator<Item = (CallRef, &PendingCall)> {
        self.unfinished().filter_map(|(at, slot)| {
            Some((at, slot.pending.as_ref().filter(|_| slot.answer.is_none())?))
        })
    }

    /// The answer that was given for the pending call of this id.
    pub(crate) fn answer_to(&self, id: &str) -> Option<&Answer> {
        let is_named = |slot: &&Slot| {
            slot.call.id == id || slot.pending.as_ref().is_some_and(|pending| pending.id == id)
        };
        self.slots.iter().find(is_named)?.answer.as_ref()
    }

    /// Whether someone outside has been asked about any call that is still open.
    pub(crate) fn has_asked(&self) -> bool {
        self.unfinished().any(|(_, slot)| slot.pending.is_some())
    }

    pub(crate) fn called_as(&self, call: CallRef) -> &str {
        &self.slots[call.index].call.name
    }

    pub(crate) fn answer(&self, call: CallRef) -> Option<Answer> {
        self.slots[call.index].answer.clone()
    }

    pub(crate) fn has_started(&self, call: CallRef) -> bool {
        self.slots[call.index].started.is_some()
    }

    /// The effects of the calls that may have changed something.
    pub(super) fn possible_changes(&self) -> impl Iterator<Item = &Effects> {
        self.slots
            .iter()
            .filter(|slot| !slot.only_reads)
            .filter_map(|slot| slot.started.as_ref())
            .filter(|effects| !effects.is_read_only())
    }

    /// The answer that the call must hand on to its subagent.
    pub(crate) fn relayed(&self, call: CallRef) -> Option<RelayedAnswer> {
        let Slot { call, pending: Some(pending), answer: Some(answer), .. } =
            &self.slots[call.index]
        else {
            return None;
        };
        let id = pending.id.strip_prefix(&call.id)?.strip_prefix('/')?.to_owned();
        Some(RelayedAnswer { call: PendingCall { id, ..pending.clone() }, answer: answer.clone() })
    }

    pub(crate) fn next_action(&self, call: CallRef) -> NextAction {
        let slot = &self.slots[call.index];
        let settled = |status, text: &str| NextAction::Settled(status, text.to_owned());
        let approved = |input: &Value, effects| {
            NextAction::Open(Some(Approved { input: input.clone(), effects }))
        };
        let awaits_result = slot
            .pending
            .as_ref()
            .is_some_and(|pending| pending.needs == Needs::Result || pending.subagent.is_some());
        let may_repeat = |effects: &Effects| effects.is_repeatable() && !self.is_superseded;
        if self.cut {
            return settled(CallStatus::Invalid, CUT);
        }
        if !awaits_result && slot.started.as_ref().is_some_and(|effects| !may_repeat(effects)) {
            return settled(CallStatus::Interrupted, INTERRUPTED);
        }
        // Later calls were written on the assumption that this one would finish.
        if slot.started.is_none() && self.slots[..call.index].iter().any(Slot::was_interrupted) {
            return settled(CallStatus::NotStarted, NOT_STARTED);
        }
        let Some(pending) = &slot.pending else {
            return if self.is_superseded {
                settled(CallStatus::NotStarted, NOT_STARTED)
            } else {
                NextAction::Open(None)
            };
        };
        match &slot.answer {
            Some(_) if pending.subagent.is_some() => approved(&slot.input, slot.started.clone()),
            Some(Answer::Approve) => approved(&pending.input, Some(pending.effects.clone())),
            Some(Answer::Edit(input)) => approved(input, None),
            Some(Answer::Deny(reason)) => {
                NextAction::Settled(CallStatus::Denied, denied_by_user(reason))
            }
            Some(Answer::Output(output)) => {
                NextAction::Supplied(pending.clone().into(), CallStatus::Done, output.clone())
            }
            Some(Answer::Error(text)) => NextAction::Supplied(
                pending.clone().into(),
                CallStatus::Failed,
                text.as_str().into(),
            ),
            None if self.is_superseded => settled(CallStatus::Denied, SUPERSEDED),
            None => NextAction::Waiting,
        }
    }

    /// A record is gone, and it may have been the start of any call that was free to start.
    pub(super) fn lost_a_record(&mut self) {
        if self.waiting().next().is_none() {
            for slot in self.slots.iter_mut().filter(|slot| slot.result.is_none()) {
                slot.started.get_or_insert_with(Effects::unknown);
            }
        }
    }

    /// A hash of each call with its result. It is the same in every process and release.
    pub(super) fn fingerprints(&self) -> Vec<u32> {
        let fingerprint = |slot: &Slot| {
            let mut hash = Xxh3Default::new();
            hash.update(slot.call.name.as_bytes());
            hash.update(
                slot.call.input().map(|input| input.to_string()).unwrap_or_default().as_bytes(),
            );
            for block in slot
                .result
                .iter()
                .filter_map(|(_, message)| message.result())
                .flat_map(|result| &result.content)
            {
                match block {
                    // The line that marks a cut names the call, so it differs even when nothing
                    // else does.
                    Block::Text { text, .. } => crate::tool::pager::around_gap(text)
                        .iter()
                        .for_each(|part| hash.update(part.as_bytes())),
                    Block::Image(image) => hash.update(image.base64().as_bytes()),
                    Block::Document(document) => hash.update(document.base64().as_bytes()),
                    _ => {}
                }
            }
            hash.digest() as u32
        };
        self.slots.iter().map(fingerprint).collect()
    }

    /// The results in the calls' order, then what waited for them.
    pub(super) fn into_messages(self) -> impl Iterator<Item = Sourced> {
        self.slots
            .into_iter()
            .map(|slot| slot.result.unwrap_or_else(|| lost_result(&slot.call)))
            .chain(self.deferred)
    }
}

impl Slot {
    /// An approval that is logged again, after the call's intent, says that the call did nothing.
    pub(super) fn answered(&mut self, answer: Answer) {
        let is_own = self.pending.as_ref().is_some_and(|pending| pending.subagent.is_none());
        if self.answer.replace(answer).is_some() && is_own {
            self.started = None;
        }
    }

    fn was_interrupted(&self) -> bool {
        let result = self.result.as_ref().and_then(|(_, message)| message.result());
        result.is_some_and(|result| result.status == CallStatus::Interrupted)
    }
}

pub(crate) fn denied_by_user(reason: &str) -> String {
    match reason.trim() {
        "" => "The user denied this call.".into(),
        reason => format!("The user denied this call: {reason}"),
    }
}
