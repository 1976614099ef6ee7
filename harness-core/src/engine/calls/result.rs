//! Makes a tool's output fit for the log: the hooks see it, and it is cut to size.

use super::fate::Fate;
use crate::ToolOutput;
use crate::engine::Scope;
use crate::engine::contain::{call_hook, unless_cancelled};
use crate::hook::AfterTool;
use crate::message::{Block, CallResult, CallStatus};
use crate::session::{CallRef, PendingCall};
use crate::text::{head_and_tail, shorten};
use crate::tool::{READ_RESULT, pager};

/// How much of one result is kept for paging.
const KEPT_CHARS: usize = 16_000_000;
const MAX_IMAGES: usize = 20;

/// An output as the hooks leave it.
pub(super) async fn review(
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
    status: CallStatus,
    output: ToolOutput,
) -> Fate {
    let (id, name) = (call.id.clone(), call.tool.clone());
    // Hooks come before the cut, so that what one redacts is not kept for paging.
    let ToolOutput { text, images, .. } = review(scope, call, status, output).await;
    let (mut text, kept) = cut(scope, at, text).await;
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
    Fate::Result { result: CallResult { id, name, status, content }, kept, fatal: None }
}

/// The text that the model is shown and, if that is not all, the attachment that has the whole.
async fn cut(scope: &Scope, at: CallRef, text: String) -> (String, Option<String>) {
    let Scope { setup, run, clock } = scope;
    let limit = setup.limits.result_chars;
    if text.len() <= limit || text.chars().count() <= limit {
        return (text, None);
    }
    let name = pager::attachment_name(at);
    let whole = shorten(&text, KEPT_CHARS).into_owned().into_bytes();
    let kept = match clock.store(run.session().attach(&name, whole)).await {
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
