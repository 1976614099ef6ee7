//! Runs calls through a real loop, and records what its hooks and policy are shown.

use std::sync::{Arc, Mutex};

use harness_core::hook::{AfterTool, BeforeTool, HookResult};
use harness_core::message::{CallResult, CallStatus};
use harness_core::model::Reply;
use harness_core::permission::{Decision, policy_fn};
use harness_core::testing::ScriptedModel;
use harness_core::{Hook, Loop, LoopBuilder, Message, Outcome, async_trait};
use harness_tools::{Agent, ApplyPatch, Bash, Edit, Glob, Grep, Read, TodoWrite, Write};
use serde_json::{Value, json};

use crate::support::Project;

pub(crate) type Call = (&'static str, Value);

/// To whom a call was shown, its tool and its input.
type LogEntry = (&'static str, String, Value);

#[derive(Clone, Default)]
pub(crate) struct CallLog(Arc<Mutex<Vec<LogEntry>>>);

impl CallLog {
    pub(crate) fn push(&self, by: &'static str, tool: &str, input: &Value) {
        self.0.lock().unwrap().push((by, tool.into(), input.clone()));
    }

    /// As `[[tool, input], ...]`.
    pub(crate) fn by(&self, whom: &str) -> Value {
        let log = self.0.lock().unwrap();
        log.iter()
            .filter(|(by, ..)| *by == whom)
            .map(|(_, tool, input)| json!([tool, input]))
            .collect()
    }
}

#[async_trait]
impl Hook for CallLog {
    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        self.push("before", call.tool(), call.input());
        Ok(())
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        self.push("after", call.tool(), call.input());
        Ok(())
    }
}

pub(crate) struct BeforeToolFn(pub(crate) fn(&mut BeforeTool));

#[async_trait]
impl Hook for BeforeToolFn {
    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        self.0(call);
        Ok(())
    }
}

impl Project {
    /// An agent that makes one call a turn. Its policy denies a path with "denied" in it, and asks
    /// about one with "asked".
    pub(crate) fn agent(
        &self,
        log: &CallLog,
        calls: impl IntoIterator<Item = Call>,
    ) -> LoopBuilder {
        let replies = calls.into_iter().map(|(tool, input)| Reply::call(tool, input));
        let log = log.clone();
        let policy = policy_fn(async move |call| {
            log.push("policy", call.tool(), call.input());
            match call.input()["file_path"].as_str().unwrap_or_default() {
                path if path.contains("denied") => Decision::deny(path),
                path if path.contains("asked") => Decision::ask(path),
                _ => Decision::Allow,
            }
        });
        Loop::builder(ScriptedModel::new(replies.chain([Reply::text("Done.")])), policy)
            .workspace(self.workspace.clone())
            .tool(Read::new())
            .tool(Write::new())
            .tool(Edit::new())
            .tool(ApplyPatch::new())
            .tool(Glob::new())
            .tool(Grep::new())
            .tool(Bash::new())
            .tool(TodoWrite::new())
            .tool(Agent::new())
    }

    /// The result of the last call, and what was shown.
    pub(crate) async fn make(
        &self,
        calls: impl IntoIterator<Item = Call>,
    ) -> (LastResult, CallLog) {
        let log = CallLog::default();
        (last_of(self.agent(&log, calls).hook(log.clone())).await, log)
    }
}

#[derive(Debug)]
pub(crate) struct LastResult {
    pub(crate) status: CallStatus,
    pub(crate) text: String,
}

impl LastResult {
    pub(crate) fn of(outcome: &Outcome) -> Self {
        let result: &CallResult =
            outcome.messages().iter().rev().find_map(Message::result).unwrap();
        Self { status: result.status, text: result.text() }
    }

    #[track_caller]
    pub(crate) fn is(&self, status: CallStatus, parts: &[&str]) {
        assert_eq!(self.status, status, "{}", self.text);
        crate::support::assert_has(&self.text, parts);
    }
}

pub(crate) async fn last_of(agent: LoopBuilder) -> LastResult {
    LastResult::of(&agent.build().unwrap().run("Go").await.unwrap())
}
