//! Remembers a refusal that no remedy cured, so that the session's next run does not send the same
//! again.

use serde::{Deserialize, Serialize};

use super::set_state;
use crate::engine::ask::NextRequest;
use crate::message::unanswered;

const KEY: &str = "refused_at";

/// Where a run ended on a refusal that nothing cured.
#[derive(Serialize, Deserialize)]
pub(super) struct UncuredRefusal {
    position: u64,
    /// The words of the filter or the model, if it was they that declined.
    declined: Option<String>,
}

impl UncuredRefusal {
    pub(super) fn save(turn: &NextRequest<'_>, declined: Option<String>) {
        set_state(turn, KEY, &Self { position: turn.scope.run.session().position(), declined });
    }

    /// The last, unless there has been a reply to what was refused.
    pub(super) fn load(turn: &NextRequest<'_>) -> Option<Self> {
        let history = &turn.journal.state.history;
        turn.scope.run.session().state(KEY).filter(|uncured: &Self| {
            let was_refused =
                |at: usize| history.sources()[at].is_some_and(|it| it.0 < uncured.position);
            unanswered(history.messages()).any(|(at, _)| was_refused(at))
        })
    }

    pub(super) fn declined_before_this_run(&self, turn: &NextRequest<'_>) -> Option<String> {
        self.declined.clone().filter(|_| self.position <= turn.journal.progress().started_at)
    }
}
