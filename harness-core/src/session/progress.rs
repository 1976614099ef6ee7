//! How far a run has come. Like all state, it follows from the log alone.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::agent::Overrides;
use crate::tool::Effect;
use crate::{Effects, Evidence, Spend, Status};

/// How many calls back a repeat is noticed, so that a cycle of calls counts as well.
const RECENT_CALLS: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) due: Due,
    pub(crate) turns: u32,
    pub(crate) spend: Spend,
    pub(crate) send_backs: u32,
    /// Replies in a row that a hook withheld.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) withheld: u32,
    /// Replies in a row that were empty, cut short, or had a call only as text.
    pub(crate) bad_replies: u32,
    pub(crate) last_was_cut: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) last_had_call_as_text: bool,
    /// Turns in a row in which every call and its result had been seen before.
    pub(crate) repeats: u32,
    pub(crate) ended: Option<Status>,
    /// A hash of the last feedback from the checks. It is stored, but only its presence is read.
    pub(crate) feedback: Option<u32>,
    recent: VecDeque<u32>,
    /// The position of the entry that has its prompt.
    #[serde(default)]
    pub(crate) started_at: u64,
    #[serde(rename = "given", default, skip_serializing_if = "Overrides::is_empty")]
    pub(crate) overrides: Overrides,
    /// No entry since the last reply shows that the `after_model` hooks passed it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_reply_unjudged: bool,
    /// No call since its prompt may have changed anything.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_untouched: bool,
    /// What the checks last showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) evidence: Option<Arc<Evidence>>,
    /// What the model last stopped at, unless something has changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) impasse: Option<Impasse>,
    /// Why the checks ended it as unverified.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) gave_up: String,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// A failure that the model stopped at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Impasse {
    /// A hash of it, without what differs on every run.
    pub(crate) failure: u32,
    /// The command of the check that fails.
    pub(crate) command: Option<String>,
}

/// What comes next, once every call has its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Due {
    /// Something may have changed, so `until` may pass.
    #[default]
    Until,
    /// The model is to be asked again.
    Model,
    /// The user has spoken, and no check can end the run until the model has replied.
    #[serde(rename = "reply")]
    ReplyToUser,
    /// The model has stopped.
    Checks,
    End(Status),
}

impl Progress {
    pub(super) fn new(started_at: u64, overrides: Overrides) -> Self {
        Self { started_at, overrides, is_untouched: true, ..Self::default() }
    }

    pub(super) fn resume(&mut self, overrides: Overrides) {
        self.overrides = overrides;
        // Whoever resumes a run that gave up wants it to try again. A crash gains no new tries.
        if self.ended.take().is_some_and(|status| status != Status::Paused) {
            (self.send_backs, self.withheld, self.bad_replies, self.repeats) = (0, 0, 0, 0);
        }
        // The workspace may have changed in the meantime, so old evidence does not count.
        let was_stuck = self.impasse.take().is_some();
        self.gave_up.clear();
        self.due = match self.due {
            // The model has been told of a failure that it stopped at, but never of a holdout's.
            Due::End(Status::Unverified) if was_stuck => Due::Until,
            Due::End(Status::Unverified) => Due::Checks,
            Due::End(status) if status.is_done() => Due::Checks,
            Due::Model => Due::Until,
            due => due,
        };
    }

    /// Takes a hash of each call of a turn together with its result.
    pub(super) fn saw_calls(&mut self, calls: Vec<u32>) {
        let all_seen = calls.iter().all(|call| self.recent.contains(call));
        self.repeats = if all_seen { self.repeats.saturating_add(1) } else { 0 };
        let keep = RECENT_CALLS.max(calls.len());
        self.recent.extend(calls);
        self.recent.drain(..self.recent.len().saturating_sub(keep));
    }

    pub(super) fn may_have_changed(&mut self, effects: &Effects) {
        (self.due, self.is_untouched) = (Due::Until, false);
        // To run the failing check itself is no new attempt.
        let is_check = |effect: &Effect, check: &Option<String>| match effect {
            Effect::Command { line, .. } => Some(line.trim()) == check.as_deref().map(str::trim),
            _ => effect.is_read_only(),
        };
        self.impasse
            .take_if(|stuck| !effects.iter().all(|effect| is_check(effect, &stuck.command)));
    }

    /// New words from the user start the counts of repeats and send-backs afresh.
    pub(super) fn user_spoke(&mut self) {
        (self.due, self.repeats, self.send_backs) = (Due::ReplyToUser, 0, 0);
        self.recent.clear();
        self.impasse = None;
        self.gave_up.clear();
    }
}
