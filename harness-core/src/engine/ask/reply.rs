//! Logs a reply that has come whole, between the `before_reply` hooks and the `after_model` hooks.

use std::collections::HashSet;

use super::NextRequest;
use super::guardrails::{self, PassedReply};
use super::receive::expected;
use crate::engine::{Scope, Step};
use crate::hook::AfterModel;
use crate::markup::{self};
use crate::message::{Block, Role};
use crate::model::{Reply, StopReason};
use crate::session::{Entry, Journal};
use crate::{Message, Spend, unix_millis};

const EMPTY_REPLY: &str = "Your last reply was empty. Go on with the task, or give your answer.";
const CUT_REPLY: &str = "Your last reply was cut off by the output limit. Give it again, shorter.";
const CALL_AS_TEXT: &str = "You wrote a tool call as text in your last reply, so it did not run \
    and the text from there on was dropped. Make the call through the tool-calling interface. To \
    only show such markup, put it in a code fence.";

/// Says whether the reply was logged. It is not if a hook sent it back.
pub(super) async fn log(turn: &mut NextRequest<'_>, mut reply: Reply, spend: Spend) -> Step<bool> {
    let mut call_as_text = markup::strip(&mut reply.message, &expected(turn.scope));
    if !turn.scope.setup.hooks.is_empty() {
        let passed = guardrails::screen(turn, reply, spend).await?;
        let Some(PassedReply { reply: passed, is_changed }) = passed else { return Ok(false) };
        reply = passed;
        // No hook has seen that markup, and it may hold what they keep out of the log.
        if is_changed || turn.scope.setup.holds_text() {
            call_as_text.iter_mut().for_each(String::clear);
        }
    }
    let NextRequest { scope: Scope { run, .. }, journal, ask_step, model, .. } = turn;
    let is_taken = |id: &str| journal.state.history.has_call(id);
    reply.message = fit_for_history(&reply, run.session().position(), is_taken);
    if reply.usage.is_none() && run.meter().is_limited() && !ask_step.has_warned_of_usage {
        ask_step.has_warned_of_usage = true;
        run.warn(format!("{} reports no usage, so its tokens are estimated", model.name));
    }
    let has_calls = reply.message.calls().next().is_some();
    if call_as_text.is_some() && has_calls {
        // This note must wait for the results of the calls that were made properly.
        run.add_context(CALL_AS_TEXT);
    }
    let nudge = match reply.stop {
        _ if has_calls => None,
        StopReason::MaxTokens => Some(CUT_REPLY),
        StopReason::Complete if call_as_text.is_some() => Some(CALL_AS_TEXT),
        StopReason::Complete if reply.message.is_blank() => Some(EMPTY_REPLY),
        _ => None,
    };
    let nudge = nudge.map(|text| Entry::Message { message: Message::note(text) });
    let reply = Entry::Reply { reply, spend, call_as_text, at_ms: unix_millis() };
    journal.append([reply].into_iter().chain(nudge)).await?;
    Ok(true)
}

/// Shows the hooks the last reply, as the log has it.
pub(super) async fn after_model(scope: &Scope, journal: &Journal) -> Step {
    match journal.state.last_reply.as_ref().filter(|_| !scope.setup.hooks.is_empty()) {
        Some(reply) => {
            scope.run_hooks(&mut AfterModel { run: scope.run.clone(), reply: reply.clone() }).await
        }
        None => Ok(()),
    }
}

/// The reply's message, fit for the history: a refusal has no calls, and each call has an id of its
/// own, so that an answer meant for one can never reach another.
fn fit_for_history(reply: &Reply, position: u64, is_taken: impl Fn(&str) -> bool) -> Message {
    let belongs = |block: &&Block| match block {
        Block::Call(_) => reply.stop != StopReason::Refusal,
        other => !matches!(other, Block::Result(_)),
    };
    let mut blocks: Vec<_> = reply.message.content().iter().filter(belongs).cloned().collect();
    let mut ids = HashSet::new();
    for (index, block) in blocks.iter_mut().enumerate() {
        let Block::Call(call) = block else { continue };
        while call.id.is_empty() || is_taken(&call.id) || !ids.insert(call.id.clone()) {
            let stem = if call.id.is_empty() { "call" } else { &call.id };
            call.id = format!("{stem}_{position}_{index}");
        }
    }
    Message::new(Role::Assistant, blocks)
}
