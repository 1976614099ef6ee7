//! Makes a tool's output fit for the log: the hooks see it, and it is cleaned and cut to size.

use serde_json::Value;

use super::outcome::CallOutcome;
use crate::ToolOutput;
use crate::clean::show::{RawOutput, ShownOutput, can_show_unchanged};
use crate::engine::Scope;
use crate::engine::contain::{call_hook, unless_cancelled};
use crate::hook::AfterTool;
use crate::message::{Block, CallResult, CallStatus};
use crate::session::{CallRef, PendingCall};
use crate::tool::pager;

const MAX_IMAGES: usize = 20;
const MAX_DOCUMENTS: usize = 5;
const MAX_PAYLOAD_BYTES: usize = 16 << 20;
/// Shallow enough to be read back from inside a log entry.
const MAX_PAYLOAD_DEPTH: usize = 100;

/// An output as the hooks leave it. They see it once for each of the call's `parts`, if it has any.
pub(super) async fn review(
    scope: &Scope,
    call: PendingCall,
    parts: &[PendingCall],
    status: CallStatus,
    mut output: ToolOutput,
) -> ToolOutput {
    for seen in parts.iter().cloned().chain(parts.is_empty().then_some(call)) {
        output = after_tool(scope, seen, status, output).await;
    }
    output
}

async fn after_tool(
    scope: &Scope,
    call: PendingCall,
    status: CallStatus,
    output: ToolOutput,
) -> ToolOutput {
    let Scope { setup, run, .. } = scope;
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
    scope: &Scope,
    at: CallRef,
    call: PendingCall,
    parts: &[PendingCall],
    mut status: CallStatus,
    output: ToolOutput,
) -> CallOutcome {
    let (id, name) = (call.id.clone(), call.tool.clone());
    let command = output.command.clone();
    // Hooks come before the cut, so that what one redacts is not kept for paging.
    let ToolOutput { text, images, documents, mut payload, .. } =
        review(scope, call, parts, status, output).await;
    let ShownOutput { mut text, kept } = show(scope, at, command.as_deref(), text).await;
    payload.take_if(|payload| payload.is_null());
    if payload.take_if(|payload| is_too_large(payload)).is_some() {
        let mib = MAX_PAYLOAD_BYTES >> 20;
        let problem =
            format!("is over {mib} MiB or {MAX_PAYLOAD_DEPTH} levels deep, and was dropped");
        scope.run.warn(format!("the payload of {name} {problem}"));
        text += &format!("\n[The call ran, but what it had for the user {problem}.]");
        status = CallStatus::Failed;
    }
    if documents.len() > MAX_DOCUMENTS {
        let all = documents.len();
        text += &format!("\n[Only the first {MAX_DOCUMENTS} of {all} documents are shown.]");
    } else if text.trim().is_empty() && !documents.is_empty() {
        text = "(document)".into();
    }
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
        .chain(documents.into_iter().take(MAX_DOCUMENTS).map(Block::Document))
        .collect();
    CallOutcome::Result {
        result: CallResult { id, name, status, content },
        kept,
        payload,
        fatal: None,
    }
}

fn is_too_large(payload: &Value) -> bool {
    fn is_deeper(value: &Value, levels: usize) -> bool {
        let is_inner_deeper = |inner| levels == 0 || is_deeper(inner, levels - 1);
        match value {
            Value::Array(items) => items.iter().any(is_inner_deeper),
            Value::Object(fields) => fields.values().any(is_inner_deeper),
            _ => false,
        }
    }
    is_deeper(payload, MAX_PAYLOAD_DEPTH) || payload.to_string().len() > MAX_PAYLOAD_BYTES
}

/// What the model is shown. Only what a `command` printed is cleaned before it is cut.
async fn show(scope: &Scope, at: CallRef, command: Option<&str>, text: String) -> ShownOutput {
    let Scope { setup, run, clock } = scope;
    let limit = setup.limits.result_chars;
    if can_show_unchanged(command, &text, limit) {
        return ShownOutput { text, kept: None };
    }
    let printed = RawOutput::new(run, command, &text, limit);
    printed.show(run, Some(clock), pager::attachment_name(at)).await
}
