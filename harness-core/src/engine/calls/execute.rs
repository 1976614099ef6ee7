//! Runs one call that has passed the gate.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use serde_json::Value;
use tracing::Instrument;

use super::outcome::CallOutcome;
use super::result::finalise;
use crate::changes::only_reads;
use crate::engine::Scope;
use crate::engine::contain::{Fault, contain, contain_call, unless_cancelled};
use crate::message::{Block, CallStatus, ToolCall};
use crate::session::batch::{INTERRUPTED, NOT_STARTED};
use crate::session::{CallRef, Entry, Needs, PendingCall};
use crate::text::shorten;
use crate::{
    AnyTool, BuildError, Effects, Failure, Tool, ToolContext, ToolError, ToolOutput, ToolResult,
    trace,
};

/// For a tool that watches its cancellation to tidy up in.
const GRACE: Duration = Duration::from_secs(2);

/// A call with its final input.
pub(super) struct ReadyCall {
    pub(super) at: CallRef,
    pub(super) tool: AnyTool,
    pub(super) input: Value,
    pub(super) effects: Effects,
    /// The calls that hooks see in its place, if it amounts to others.
    pub(super) parts: Vec<PendingCall>,
    /// A line for the end of its result.
    pub(super) note: Option<String>,
    pub(super) timeout: Duration,
    pub(super) context: ToolContext,
    pub(super) was_edited: bool,
    /// Whether it was approved while the run was paused.
    pub(super) was_answered: bool,
}

impl ReadyCall {
    pub(super) fn intent(&self) -> Entry {
        let PendingCall { id, tool, input, effects, .. } =
            self.pending(Needs::Result, String::new());
        let is_reading = !effects.is_read_only() && only_reads(&self.context, &effects);
        Entry::Call {
            call: self.at,
            id,
            tool,
            input,
            effects,
            only_reads: is_reading.then_some(true),
        }
    }

    pub(super) fn pending(&self, needs: Needs, reason: String) -> PendingCall {
        let (id, tool) = (self.context.call_id().to_owned(), self.tool.name().to_owned());
        PendingCall {
            id,
            tool,
            input: self.input.clone(),
            effects: self.effects.clone(),
            needs,
            reason,
            subagent: None,
        }
    }
}

/// How a tool's call ended, before any hook has seen it.
pub(super) enum ToolEnd {
    Done(ToolOutput),
    Failed(ToolError),
    Paused(PendingCall),
    LacksValue(String),
    /// The run was interrupted, and the tool said nothing.
    Stopped(CallStatus, &'static str),
}

pub(super) async fn execute(scope: &Scope, ready: ReadyCall) -> CallOutcome {
    let call = ready.pending(Needs::Result, String::new());
    let span = trace::call(&scope.run, &call);
    let outcome = run_call(scope, ready, call).instrument(span.clone()).await;
    if let CallOutcome::Result { result, .. } = &outcome {
        trace::call_ended(&span, &scope.run, result);
    }
    outcome
}

async fn run_call(scope: &Scope, ready: ReadyCall, call: PendingCall) -> CallOutcome {
    let mut failure = None;
    let (status, output) = match invoke(&ready).await {
        ToolEnd::Done(output) => (CallStatus::Done, output),
        ToolEnd::Failed(error) if scope.run.is_cancelled() => {
            (CallStatus::Interrupted, format!("{INTERRUPTED}\n{error}").into())
        }
        ToolEnd::Failed(error) => {
            let shown = error.to_output();
            tracing::debug!(tool = call.tool, error = %error.source, "a call failed");
            if error.fatal {
                failure = Some(Failure::Tool { tool: call.tool.clone(), source: error.source });
            }
            (CallStatus::Failed, shown)
        }
        ToolEnd::Paused(pending) => return CallOutcome::Paused(pending),
        ToolEnd::LacksValue(name) => return CallOutcome::LacksValue(name),
        ToolEnd::Stopped(status, text) => {
            return CallOutcome::with_text(
                scope,
                &ToolCall::new(call.id, call.tool, ""),
                status,
                text,
            );
        }
    };
    if ready.was_edited {
        let input = ready.input.to_string();
        scope.run.add_context(format!(
            "The user edited call {} before it ran. Its input was: {}",
            call.id,
            shorten(&input, 2000)
        ));
    }
    let mut outcome = finalise(scope, ready.at, call, &ready.parts, status, output).await;
    if let CallOutcome::Result { result, fatal, .. } = &mut outcome {
        *fatal = failure;
        if let (Some(note), Some(Block::Text { text, .. })) =
            (&ready.note, result.content.first_mut())
        {
            text.extend(["\n", note]);
        }
    }
    outcome
}

pub(super) async fn invoke(ready: &ReadyCall) -> ToolEnd {
    if ready.context.is_cancelled() {
        return ToolEnd::Stopped(CallStatus::NotStarted, NOT_STARTED);
    }
    let mut has_waited = false;
    let error = match call_in_time(ready, &mut has_waited).await {
        None => return ToolEnd::Stopped(CallStatus::Interrupted, INTERRUPTED),
        Some(Ok(output)) if output.later => {
            return ToolEnd::Paused(ready.pending(Needs::Result, String::new()));
        }
        Some(Ok(output)) => return ToolEnd::Done(output),
        Some(Err(ToolError { waits_for: Some(call), .. })) => return ToolEnd::Paused(*call),
        Some(Err(error)) => error,
    };
    let lacks = match error.source.downcast_ref() {
        Some(BuildError::MissingValue(name)) if ready.effects.is_delegating() => Some(name.clone()),
        // One that has waited for anything may have had effects, and must not run again.
        _ => ready.context.missed_value().filter(|_| !has_waited),
    };
    lacks.filter(|_| ready.was_answered).map_or(ToolEnd::Failed(error), ToolEnd::LacksValue)
}

/// The tool's result, unless the run was interrupted and it gave none.
async fn call_in_time(ready: &ReadyCall, has_waited: &mut bool) -> Option<ToolResult> {
    let ReadyCall { tool, context, timeout, .. } = ready;
    // However the call ends, dropped too, work that it spawned hears of it.
    let _over = context.token().drop_guard_ref();
    let mut work = pin!(async { tool.call(ready.input.clone(), context).await });
    let mut call = poll_fn(|task| {
        let polled = work.as_mut().poll(task);
        *has_waited |= polled.is_pending();
        polled
    });
    let in_time = contain_call(*timeout, context.wait_clock(), &mut call);
    let timed_out = match unless_cancelled(context, in_time).await {
        Ok(Ok(result)) => return Some(result),
        Ok(Err(fault @ Fault::Panicked(_))) => {
            return Some(Err(format!("The tool {fault}").into()));
        }
        Ok(Err(fault)) => Some(fault),
        Err(_) => None,
    };
    context.token().cancel();
    let late_result =
        if context.watches_cancellation() { contain(GRACE, call).await.ok() } else { None };
    let stopped = |fault| format!("The tool {fault} and was stopped. It may have had effects.");
    timed_out.map(|fault| Err(stopped(fault).into())).or(late_result)
}
