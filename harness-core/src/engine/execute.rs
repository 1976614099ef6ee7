//! Runs a call that has passed the gate, and makes its result fit for the log.

use std::pin::pin;
use std::time::Duration;

use serde_json::Value;
use tracing::Instrument;

use super::contain::{Fault, call_hook, contain, unless_cancelled};
use crate::agent::Setup;
use crate::hook::AfterTool;
use crate::message::{Block, CallResult, CallStatus};
use crate::session::batch::{INTERRUPTED, NOT_STARTED};
use crate::session::{CallRef, Entry, Needs, PendingCall};
use crate::text::{head_and_tail, shorten};
use crate::tool::{READ_RESULT, pager};
use crate::{
    AnyTool, Effects, Failure, RunContext, Tool, ToolContext, ToolError, ToolOutput, ToolResult,
    trace,
};

/// For a tool that watches its cancellation to tidy up in.
const GRACE: Duration = Duration::from_secs(2);
/// How much of one result is kept for paging.
const KEPT_CHARS: usize = 16_000_000;
const MAX_IMAGES: usize = 20;

/// A call with its final input.
pub(super) struct Ready {
    pub(super) at: CallRef,
    pub(super) tool: AnyTool,
    pub(super) input: Value,
    pub(super) effects: Effects,
    pub(super) timeout: Duration,
    pub(super) context: ToolContext,
    pub(super) was_edited: bool,
}

impl Ready {
    pub(super) fn intent(&self) -> Entry {
        let PendingCall { id, tool, input, effects, .. } =
            self.pending(Needs::Result, String::new());
        Entry::Call { call: self.at, id, tool, input, effects }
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

/// A call's result, and the attachment that has the whole of it if it was cut.
pub(super) struct Finished {
    pub(super) at: CallRef,
    pub(super) result: CallResult,
    pub(super) kept: Option<String>,
}

pub(super) enum Executed {
    /// With the tool's error, if that ends the run.
    Finished(Finished, Option<Failure>),
    Later(CallRef, PendingCall),
}

pub(super) async fn execute(setup: &Setup, run: &RunContext, ready: Ready) -> Executed {
    let call = ready.pending(Needs::Result, String::new());
    let span = trace::call(run, &call);
    let executed = run_call(setup, run, ready, call).instrument(span.clone()).await;
    if let Executed::Finished(finished, _) = &executed {
        trace::call_ended(&span, run, &finished.result);
    }
    executed
}

async fn run_call(setup: &Setup, run: &RunContext, ready: Ready, call: PendingCall) -> Executed {
    let mut fatal = None;
    let (status, output) = match invoke(&ready).await {
        Ok(Ok(output)) if output.later => return Executed::Later(ready.at, call),
        Ok(Err(ToolError { waits_for: Some(call), .. })) => {
            return Executed::Later(ready.at, *call);
        }
        Ok(Ok(output)) => (CallStatus::Done, output),
        Ok(Err(error)) if run.is_cancelled() => {
            (CallStatus::Interrupted, format!("{INTERRUPTED}\n{error}").into())
        }
        Ok(Err(error)) => {
            let shown = error.to_string();
            tracing::debug!(tool = call.tool, error = %error.source, "a call failed");
            fatal = error
                .fatal
                .then(|| Failure::Tool { tool: call.tool.clone(), source: error.source });
            (CallStatus::Failed, shown.into())
        }
        Err((status, text)) => {
            let result = CallResult {
                id: call.id,
                name: call.tool,
                status,
                content: vec![Block::text(text)],
            };
            return Executed::Finished(Finished { at: ready.at, result, kept: None }, None);
        }
    };
    if ready.was_edited {
        let input = ready.input.to_string();
        run.add_context(format!(
            "The user edited call {} before it ran. Its input was: {}",
            call.id,
            shorten(&input, 2000)
        ));
    }
    Executed::Finished(finalise(setup, run, ready.at, call, status, output).await, fatal)
}

/// The tool's own result, or else what the interruption of the run made of the call.
pub(super) async fn invoke(ready: &Ready) -> Result<ToolResult, (CallStatus, String)> {
    let Ready { tool, context, timeout, .. } = ready;
    if context.is_cancelled() {
        return Err((CallStatus::NotStarted, NOT_STARTED.into()));
    }
    // However the call ends, dropped too, work that it spawned hears of it.
    let _over = context.token().drop_guard_ref();
    let mut call = pin!(async { tool.call(ready.input.clone(), context).await });
    let timed_out = match unless_cancelled(context, contain(*timeout, &mut call)).await {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(fault @ Fault::Panicked(_))) => {
            return Ok(Err(ToolError::new(format!("The tool {fault}"))));
        }
        Ok(Err(fault)) => Some(fault),
        Err(_) => None,
    };
    context.token().cancel();
    let last_word =
        if context.watches_cancellation() { contain(GRACE, call).await.ok() } else { None };
    match (timed_out, last_word) {
        (Some(fault), _) => Ok(Err(ToolError::new(format!(
            "The tool {fault} and was stopped. It may have had effects."
        )))),
        (None, Some(result)) => Ok(result),
        (None, None) => Err((CallStatus::Interrupted, INTERRUPTED.into())),
    }
}

/// An output as the hooks leave it.
pub(super) async fn review(
    setup: &Setup,
    run: &RunContext,
    call: PendingCall,
    status: CallStatus,
    output: ToolOutput,
) -> ToolOutput {
    let PendingCall { id, tool, input, effects, .. } = call;
    let mut event = AfterTool { run: run.clone(), id, tool, input, effects, status, output };
    for hook in &setup.hooks {
        let problem =
            match unless_cancelled(run, call_hook(&**hook, &mut event, setup.limits.hook_time))
                .await
            {
                Ok(Ok(())) => continue,
                Ok(Err(failure)) => failure.to_string(),
                Err(_) => "the run was interrupted before hooks had checked it".into(),
            };
        run.warn(format!("the output of {} was withheld: {problem}", event.tool));
        event.output = format!("The call ran, but its output is withheld: {problem}").into();
        break;
    }
    event.output
}

/// Shows an output to the hooks, cuts it to size and keeps the whole.
pub(super) async fn finalise(
    setup: &Setup,
    run: &RunContext,
    at: CallRef,
    call: PendingCall,
    status: CallStatus,
    output: ToolOutput,
) -> Finished {
    let (id, name) = (call.id.clone(), call.tool.clone());
    // Hooks come before the cut, so that what one redacts is not kept for paging.
    let ToolOutput { text, images, .. } = review(setup, run, call, status, output).await;
    let (mut text, kept) = cut(setup, run, at, text).await;
    if images.len() > MAX_IMAGES {
        text += &format!("\n[Only the first {MAX_IMAGES} of {} images are shown.]", images.len());
    } else if text.trim().is_empty() {
        text = if images.is_empty() { "(no output)" } else { "(image)" }.into();
    }
    // It stays for as long as the session does.
    text.shrink_to_fit();
    let content = [Block::text(text)]
        .into_iter()
        .chain(images.into_iter().take(MAX_IMAGES).map(Block::Image))
        .collect();
    Finished { at, result: CallResult { id, name, status, content }, kept }
}

/// The text that the model is shown and, if that is not all, the attachment that has the whole.
async fn cut(
    setup: &Setup,
    run: &RunContext,
    at: CallRef,
    text: String,
) -> (String, Option<String>) {
    let limit = setup.limits.result_chars;
    if text.len() <= limit || text.chars().count() <= limit {
        return (text, None);
    }
    let name = pager::attachment_name(at);
    let kept = match run
        .session()
        .attach(&name, shorten(&text, KEPT_CHARS).into_owned().into_bytes())
        .await
    {
        Ok(()) => Some(name),
        Err(error) => {
            run.warn(format!("the middle of a long result could not be kept: {error}"));
            None
        }
    };
    let pageable = kept.as_deref().filter(|_| setup.tool(READ_RESULT).is_some());
    (
        head_and_tail(&text, limit, |offset, dropped| pager::gap(pageable, offset, dropped))
            .into_owned(),
        kept,
    )
}
