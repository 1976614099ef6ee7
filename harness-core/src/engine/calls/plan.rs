//! Works out what a call is, before anyone judges it: what it touches, and what it amounts to.

use serde_json::Value;

use super::execute::ReadyCall;
use super::verdict::GateStop;
use crate::engine::Scope;
use crate::engine::contain::catch;
use crate::message::ToolCall;
use crate::session::{Needs, PendingCall};
use crate::tool::Plan;
use crate::tool::dialect::{Part, REWRITTEN};
use crate::tool::mend::{self, MendedCall};
use crate::{AnyTool, Effects, Tool, ToolContext};

/// The call that the model meant.
pub(super) fn mended(scope: &Scope, call: &ToolCall) -> Result<MendedCall, GateStop> {
    let input = call
        .input()
        .map_err(|error| GateStop::Invalid(format!("The arguments are not valid JSON: {error}")))?;
    catch(|| mend::call(&scope.setup.prefix.tools, &call.name, input, &scope.run))
        .map_err(|fault| GateStop::Invalid(format!("The tool {fault}")))?
        .map_err(GateStop::Invalid)
}

/// Checks the input, and asks the tool what it touches.
pub(super) async fn of(
    scope: &Scope,
    tool: &AnyTool,
    input: &Value,
    context: &ToolContext,
) -> Result<Plan, GateStop> {
    let plan = catch(|| tool.plan(input, context))
        .map_err(|fault| GateStop::Invalid(format!("The tool {fault}")))?
        .map_err(|problem| GateStop::Invalid(mend::misfit(tool, &problem)))?;
    Ok(Plan { effects: resolved(scope, plan.effects).await?, ..plan })
}

/// The calls that are judged in its place. Most calls have none, and are judged themselves.
pub(super) async fn parts(scope: &Scope, ready: &ReadyCall) -> Result<Vec<PendingCall>, GateStop> {
    let Some(splitter) = ready.tool.__dialect().and_then(|dialect| dialect.splitter()) else {
        return Ok(Vec::new());
    };
    let split = splitter.parts(&ready.input, &ready.context);
    let parts = (scope.wait(scope.setup.limits.tool_time, split).await?)
        .map_err(|fault| GateStop::Invalid(format!("The tool {fault}")))?
        .map_err(|problem| GateStop::Invalid(mend::misfit(&ready.tool, &problem)))?;
    let (id, count) = (ready.context.call_id(), parts.len());
    let mut calls = Vec::new();
    for (number, Part { tool, input, effects }) in (1..).zip(parts) {
        calls.push(PendingCall {
            // Hooks pair what they see before and after by the id.
            id: if count == 1 { id.into() } else { format!("{id}.{number}") },
            tool: tool.into(),
            input,
            effects: resolved(scope, effects).await?,
            needs: Needs::Result,
            reason: String::new(),
            subagent: None,
        });
    }
    Ok(calls)
}

/// The call's input once its part at `index`, or the call itself if it has no parts, is given
/// `new`.
pub(super) fn rewritten(mut ready: ReadyCall, index: usize, new: Value) -> Value {
    if ready.parts.is_empty() {
        return new;
    }
    // The tool has read this input, so the field is an object or absent.
    ready.input[REWRITTEN][index.to_string()] = new;
    ready.input
}

async fn resolved(scope: &Scope, effects: Effects) -> Result<Effects, GateStop> {
    let Ok(workspace) = scope.run.workspace() else { return Ok(effects) };
    (scope.wait(scope.setup.limits.tool_time, effects.resolve(&**workspace)).await?)
        .map_err(|fault| GateStop::Denied(format!("resolving its paths {fault}")))?
        .map_err(|error| GateStop::Invalid(format!("The path cannot be used: {error}")))
}
