//! What Temporal's history holds. This is a stored format, which `docs/services/temporal.md` describes: a
//! field that is added needs a default, and any other change needs new names that end in `.v2`.

use harness_core::{Refusal, SessionId, Status};
use serde::{Deserialize, Serialize};

/// The memo that holds a [`Pause`].
pub(crate) const LAST_PAUSE: &str = "harness.last_pause";

pub(crate) fn workflow_id(session: &SessionId) -> String {
    format!("harness-{session}")
}

/// Names something that waits in the [inbox](crate::inbox).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LetterId(pub(crate) SessionId);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunRef {
    pub(crate) session: SessionId,
    pub(crate) owner: Option<String>,
    /// The letter that started the run, whose id tells it from the session's other runs.
    pub(crate) start: LetterId,
}

/// The workflow's input, which is all its state, so that continuing as new loses nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) run: RunRef,
    pub(crate) heartbeat_timeout_ms: u64,
    /// The number of the next step.
    pub(crate) step: u64,
    pub(crate) answers: Vec<LetterId>,
    pub(crate) steering: Vec<LetterId>,
    pub(crate) cancelled: bool,
    pub(crate) last: Option<Report>,
}

impl Progress {
    pub(crate) fn pause(&self) -> Option<&Report> {
        self.last.as_ref().filter(|report| report.status == Status::Paused)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) run: RunRef,
    pub(crate) number: u64,
    /// Where the step before it left the log.
    pub(crate) since: u64,
    pub(crate) answers: Vec<LetterId>,
    pub(crate) steering: Option<LetterId>,
    pub(crate) after_pause: bool,
    /// End the run, in place of going on with it.
    pub(crate) cancel: bool,
}

/// Where a step left the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) status: Status,
    /// The run's entries are among those at the positions `from..to`.
    pub(crate) from: u64,
    pub(crate) to: u64,
    /// Whether the step's steering message is dealt with.
    pub(crate) steered: bool,
    /// Why the run ended, only if the log cannot say: it never started, or ran out of time.
    pub(crate) reason: Option<String>,
    /// The same for a prompt that a hook refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) refusal: Option<Refusal>,
}

/// Takes letters out of the inbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tidy {
    pub(crate) run: RunRef,
    pub(crate) discard: Vec<LetterId>,
    /// Those to keep with the session.
    pub(crate) undelivered: Vec<LetterId>,
}

/// The workflow's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) report: Report,
    pub(crate) undelivered: Vec<LetterId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pause {
    /// Temporal's run id. A memo outlives a continue-as-new, which this shows.
    pub(crate) execution: String,
    pub(crate) report: Report,
}
