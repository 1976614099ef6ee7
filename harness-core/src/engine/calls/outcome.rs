//! What came of a call, whether it ran or not, and the one way in which that reaches the log.

use std::sync::Arc;

use serde_json::Value;

use crate::engine::{Scope, Step};
use crate::message::{CallResult, CallStatus, ToolCall};
use crate::session::{CallRef, Entry, Journal, PendingCall};
use crate::text::shorten;
use crate::{BuildError, Failure};

pub(super) enum CallOutcome {
    Result {
        result: CallResult,
        /// The attachment that has the whole of it, if it was cut.
        kept: Option<String>,
        payload: Option<Arc<Value>>,
        /// The tool's error, if that ends the run.
        fatal: Option<Failure>,
    },
    /// It waits for an approval, an external result, or the answer to a call of its subagent.
    Paused(PendingCall),
    /// It was approved, but lacks a value of this type. The approval holds for the next resume.
    LacksValue(String),
}

impl CallOutcome {
    /// A result in the loop's own words, which no hook needs to see.
    pub(super) fn with_text(
        scope: &Scope,
        call: &ToolCall,
        status: CallStatus,
        text: &str,
    ) -> Self {
        let result = CallResult::new(call, status, shorten(text, scope.setup.limits.result_chars));
        Self::Result { result, kept: None, payload: None, fatal: None }
    }
}

/// Logs them all in one write. Fails if that does, or if one of them ends the run.
pub(super) async fn log(
    scope: &Scope,
    journal: &mut Journal,
    outcomes: Vec<(CallRef, CallOutcome)>,
) -> Step {
    let Some(batch) = &journal.state.batch else { return Ok(()) };
    let (mut entries, mut failure) = (Vec::new(), None);
    for (call, outcome) in outcomes {
        match outcome {
            CallOutcome::Result { mut result, kept, payload, fatal } => {
                // Providers pair a result with its call by the name that the model used.
                result.name = batch.called_as(call).into();
                entries.push(Entry::Result { call, message: result.into(), kept, payload });
                failure = failure.or(fatal);
            }
            CallOutcome::Paused(pending) if scope.run.session().is_stored() => {
                entries.push(Entry::Pending { call, pending })
            }
            CallOutcome::Paused(pending) => {
                failure = failure.or(Some(BuildError::PauseWithoutSession(pending.tool).into()))
            }
            CallOutcome::LacksValue(name) => {
                entries.extend(batch.answer(call).map(|answer| Entry::Answer { call, answer }));
                failure = failure.or(Some(BuildError::MissingValue(name).into()));
            }
        }
    }
    journal.append(entries).await?;
    failure.map_or(Ok(()), |failure| Err(failure.into()))
}
