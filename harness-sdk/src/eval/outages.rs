//! What an attempt's events say of its provider, whose failings are not the agent's.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use harness_core::{EventKind, Status};

pub(super) struct OutageDetector {
    model: String,
    /// What the request that is under way is being tried again after.
    failure: Option<String>,
    last_event: Instant,
    running_calls: HashSet<String>,
    /// The longest wait since the last reply, with no call running.
    silence: Duration,
    pub(super) lost_subagent: Option<String>,
}

impl OutageDetector {
    pub(super) fn new(model: String) -> Self {
        let (failure, running_calls, silence, lost_subagent) = Default::default();
        Self { model, failure, last_event: Instant::now(), running_calls, silence, lost_subagent }
    }

    /// Gives a warning if another model has had to answer.
    pub(super) fn note(&mut self, event: &EventKind, is_subagents: bool) -> Option<String> {
        let waited = std::mem::replace(&mut self.last_event, Instant::now()).elapsed();
        if self.running_calls.is_empty() {
            self.silence = self.silence.max(waited);
        }
        match (event, is_subagents) {
            (EventKind::CallStarted { call_id, .. }, false) => {
                self.running_calls.insert(call_id.clone());
            }
            (EventKind::CallFinished { result, .. }, false) => {
                self.running_calls.remove(&result.id);
            }
            (EventKind::Checked { .. }, _) => self.silence = Duration::ZERO,
            (EventKind::Retry { reason, .. }, _) => self.failure = Some(reason.clone()),
            (EventKind::Reply { reply, .. }, _) => {
                self.silence = Duration::ZERO;
                self.failure.take()?;
                let other =
                    reply.model.as_ref().filter(|name| !is_subagents && **name != self.model)?;
                return Some(format!("{other} answered in place of {}, which failed", self.model));
            }
            (EventKind::Ended { status: Status::Failed, reason, .. }, true) => {
                self.lost_subagent = Some(reason.clone());
            }
            _ => {}
        }
        None
    }

    /// Why the provider is to blame if a run of this `duration` ran out of time.
    pub(super) fn outage(&self, duration: Duration) -> Option<String> {
        let retrying =
            self.failure.as_ref().map(|cause| format!("while trying again after: {cause}"));
        let is_silent = self.silence * 2 > duration;
        retrying
            .or_else(|| is_silent.then(|| "as the provider gave no reply for most of it".into()))
    }
}
