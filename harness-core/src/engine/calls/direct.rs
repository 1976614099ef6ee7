//! A call that a hook or a tool makes in place of the model. It passes the same gate.

use serde_json::Value;
use tracing::Instrument;

use super::execute::{ToolEnd, invoke};
use super::gate::Gate;
use super::result::review;
use super::verdict::Verdict;
use super::wave::Wave;
use crate::engine::Scope;
use crate::message::{CallResult, CallStatus, ToolCall};
use crate::session::Needs;
use crate::text::shorten;
use crate::{BuildError, RunContext, ToolError, ToolOutput, ToolResult, trace};

/// A hook that makes a call sees that call too, and could go on for ever.
const MAX_NESTING: u8 = 4;
const CANNOT_PAUSE: &str = "this call cannot pause the run";

impl RunContext {
    /// Calls one of the run's tools, through its hooks and policy. Nobody is asked, so a call that
    /// needs approval is refused. It is not logged: put what matters of it in a prompt or a result.
    pub async fn call_tool(&self, name: &str, input: Value) -> ToolResult {
        let run = self.nested(MAX_NESTING).ok_or("calls that make calls nest too deep")?;
        let scope = Scope::of(self.setup()?.clone(), run);
        let asked = direct_call(name);
        let verdict = Gate::direct(&scope, &asked, input).judge(&Wave::new(1)).await;
        let ready = match verdict.map_err(|end| end.reason)? {
            Some(Verdict::Run(ready)) => ready,
            Some(Verdict::Refuse(_, text)) => return Err(text.into()),
            Some(Verdict::Ask(_)) | None => return Err(CANNOT_PAUSE.into()),
        };

        let call = ready.pending(Needs::Result, String::new());
        let span = trace::call(&scope.run, &call);
        let (status, output) = match invoke(&ready).instrument(span.clone()).await {
            ToolEnd::Done(output) => (CallStatus::Done, output),
            ToolEnd::Failed(error) => (CallStatus::Failed, error.to_string().into()),
            ToolEnd::Paused(_) => return Err(CANNOT_PAUSE.into()),
            ToolEnd::LacksValue(name) => return Err(BuildError::MissingValue(name).into()),
            ToolEnd::Stopped(_, text) => return Err(text.into()),
        };
        let output = review(&scope, call, &ready.parts, status, output).await;
        let text = shorten(&output.text, scope.setup.limits.result_chars).into_owned();
        trace::call_ended(&span, &scope.run, &CallResult::new(&asked, status, text.as_str()));
        match status {
            CallStatus::Done => Ok(ToolOutput { text, ..output }),
            _ => Err(ToolError::new(text)),
        }
    }
}

/// Takes a call through the hooks and the policy without running it, and gives its input as they
/// left it, or the refusal. Unless it `is_approved` already, one that needs approval is refused.
pub async fn judge_call(
    run: &RunContext,
    name: &str,
    input: Value,
    is_approved: bool,
) -> Result<Value, String> {
    let scope = Scope::of(run.setup().map_err(|error| error.to_string())?.clone(), run.clone());
    let asked = direct_call(name);
    let mut gate = Gate::direct(&scope, &asked, input).approved_if(is_approved);
    match gate.judge(&Wave::new(1)).await.map_err(|end| end.reason)? {
        Some(Verdict::Run(ready)) => Ok(ready.input),
        Some(Verdict::Refuse(_, text)) => Err(text),
        Some(Verdict::Ask(_)) | None => Err(CANNOT_PAUSE.into()),
    }
}

fn direct_call(name: &str) -> ToolCall {
    ToolCall::new(format!("direct_{}", uuid::Uuid::new_v4().simple()), name, "")
}
