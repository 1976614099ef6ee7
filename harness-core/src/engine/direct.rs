//! A call that a hook or a tool makes in place of the model. It passes the same gate.

use serde_json::Value;
use tracing::Instrument;

use super::execute::{invoke, review};
use super::gate::{Gate, Stopped};
use crate::message::{CallResult, CallStatus, ToolCall};
use crate::permission::Decision;
use crate::session::{CallRef, Needs};
use crate::text::shorten;
use crate::{RunContext, ToolError, ToolOutput, ToolResult, trace};

/// A hook that makes a call sees that call too, and could go on for ever.
const MAX_NESTING: u8 = 4;

impl RunContext {
    /// Calls one of the run's tools, through its hooks and policy. Nobody is asked, so a call that
    /// needs approval is refused. It is not logged: put what matters of it in a prompt or a result.
    pub async fn call_tool(&self, name: &str, input: Value) -> ToolResult {
        let setup = self.setup()?.clone();
        let run = self.nested(MAX_NESTING).ok_or("calls that make calls nest too deep")?;
        let id = format!("direct_{}", uuid::Uuid::new_v4().simple());
        let mut gate = Gate {
            setup: setup.clone(),
            run: run.clone(),
            at: CallRef { turn: self.session().position(), index: usize::MAX },
            key: id.clone(),
            id,
            tool: name.into(),
            relayed: None,
            wave: None,
        };
        let refusal = |stopped| match stopped {
            Stopped::Invalid(text) => text,
            Stopped::Denied(reason) => format!("Permission denied: {reason}"),
            Stopped::RunEnded(end) => end.reason,
        };
        let ready = match gate.judge(input, false).await.map_err(refusal)? {
            (ready, _, Decision::Allow) => ready,
            (.., Decision::Ask { reason } | Decision::Deny { reason }) => {
                return Err(refusal(Stopped::Denied(reason)).into());
            }
        };

        let call = ready.pending(Needs::Result, String::new());
        let span = trace::call(&run, &call);
        let (status, output) = match invoke(&ready).instrument(span.clone()).await {
            Ok(Ok(output)) if output.later => return Err("this call cannot pause the run".into()),
            Ok(Ok(output)) => (CallStatus::Done, output),
            Ok(Err(error)) => (CallStatus::Failed, error.to_string().into()),
            Err((_, text)) => return Err(text.into()),
        };
        let asked = ToolCall::new(&call.id, &call.tool, "");
        let output = review(&setup, &run, call, status, output).await;
        let text = shorten(&output.text, setup.limits.result_chars).into_owned();
        trace::call_ended(&span, &run, &CallResult::new(&asked, status, text.as_str()));
        match status {
            CallStatus::Done => Ok(ToolOutput { text, ..output }),
            _ => Err(ToolError::new(text)),
        }
    }
}
