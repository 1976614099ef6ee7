//! [`TestRun`]: the contexts and events of a run, with no loop behind them.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::compact::{Compaction, Trigger};
use crate::hook::{
    AfterModel, AfterTool, BeforeCompact, BeforeModel, BeforeReply, BeforeTool, Prompt, RunEnd,
    RunStart, SessionEnd, SessionSource, SessionStart, Stop,
};
use crate::message::CallStatus;
use crate::model::{Reply, Request, Settings};
use crate::permission::{PathRequest, PermissionRequest};
use crate::run::EventQueue;
use crate::session::{Entry, SessionContext, Source};
use crate::store::SessionInfo;
use crate::tokens::Counter;
use crate::tool::{ToolSpec, mend};
use crate::values::Values;
use crate::workspace::Workspace;
use crate::{
    AllowAll, AnyTool, Effects, Event, Message, PermissionPolicy, RunContext, SessionId, Status,
    Tool, ToolContext, ToolError, ToolOutput, ToolResult,
};
use crate::{Model, TokenCounter};

/// A run with no loop behind it, which builds every context struct. They all share its session.
///
/// ```
/// use harness_core::testing::TestRun;
/// use harness_core::tool_fn;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// struct User(&'static str);
/// let whoami = tool_fn("whoami", "Names the user.", async |(), context| {
///     Ok(context.value::<User>().ok_or("nobody")?.0.into())
/// });
///
/// let run = TestRun::builder().value(User("root")).build();
/// assert_eq!(run.call(whoami, serde_json::json!({})).await.unwrap().text(), "root");
/// # }
/// ```
pub struct TestRun {
    run: RunContext,
    policy: Arc<dyn PermissionPolicy>,
    counter: Counter,
    calls: AtomicU64,
}

/// Sets up a [`TestRun`].
#[derive(Default)]
pub struct TestRunBuilder {
    values: Values,
    workspace: Option<Arc<dyn Workspace>>,
    policy: Option<Arc<dyn PermissionPolicy>>,
    counter: Counter,
}

impl TestRunBuilder {
    /// Gives the run a typed value.
    pub fn value<T: Any + Send + Sync>(mut self, value: T) -> Self {
        self.values.insert(Arc::new(value));
        self
    }

    /// Gives the run a workspace.
    pub fn workspace(self, workspace: impl Workspace) -> Self {
        Self { workspace: Some(Arc::new(workspace)), ..self }
    }

    /// Sets the policy behind [`ToolContext::may_read`].
    pub fn policy(self, policy: impl PermissionPolicy) -> Self {
        Self { policy: Some(Arc::new(policy)), ..self }
    }

    /// Sets the counter behind [`TestRun::compaction`].
    pub fn token_counter(self, counter: impl TokenCounter) -> Self {
        Self { counter: Counter::new(counter), ..self }
    }

    /// Makes the run.
    pub fn build(self) -> TestRun {
        let session = SessionContext::new(SessionInfo::new(SessionId::random()), None);
        let events = EventQueue::default();
        events.set_read(true);
        let run = RunContext::new(None, session, self.values, events, CancellationToken::new())
            .in_workspace(self.workspace);
        TestRun {
            run,
            policy: self.policy.unwrap_or_else(|| Arc::new(AllowAll)),
            counter: self.counter,
            calls: AtomicU64::new(0),
        }
    }
}

impl Default for TestRun {
    fn default() -> Self {
        Self::builder().build()
    }
}

/// Closes the session, as the end of a real run does.
impl Drop for TestRun {
    fn drop(&mut self) {
        self.cancel();
        self.run.session().close();
    }
}

impl TestRun {
    /// Starts with no values and no workspace.
    pub fn builder() -> TestRunBuilder {
        TestRunBuilder::default()
    }

    /// The run's context.
    pub fn context(&self) -> &RunContext {
        &self.run
    }

    /// Cancels the run.
    pub fn cancel(&self) {
        self.run.token().cancel();
    }

    /// The warnings and progress since this was last called.
    pub fn take_events(&self) -> Vec<Event> {
        std::iter::from_fn(|| self.run.events().pop()).collect()
    }

    /// The context that was added since this was last called.
    pub fn take_added_context(&self) -> Vec<String> {
        let text = |entry| match entry {
            Entry::Message { message } => Some(message.text()),
            _ => None,
        };
        self.run.session().take_posted().into_iter().filter_map(text).collect()
    }

    /// Why the run was halted, if it was.
    pub fn halted(&self) -> Option<&str> {
        self.run.halted().map(|(reason, _)| reason.as_str())
    }

    /// Mends and checks `input` as the loop would, and calls the tool. A parameter that the tool
    /// does not have is passed over. Pass an `Arc` to call one tool often.
    pub async fn call(&self, tool: impl Tool, input: Value) -> ToolResult {
        let (tool, context) = (AnyTool::new(tool), self.tool_context());
        let mended = mend::arguments(&tool, input.clone(), &[], &context);
        let (tool, input) = mended.map_or((tool, input), |call| (call.tool, call.input));
        tool.plan(&input, &context).map_err(ToolError::new)?;
        tool.call(input, &context).await
    }

    /// The context of a new call.
    pub fn tool_context(&self) -> ToolContext {
        let id = self.call_id();
        let key = format!("{}:{id}", self.run.session().id());
        ToolContext::new(&self.run, id, key, self.policy.clone(), None)
    }

    /// A request that this run makes.
    pub fn request(&self, messages: impl IntoIterator<Item = Message>) -> Request {
        Request { run: self.run.clone(), ..Request::new(messages) }
    }

    /// For [`PermissionPolicy::decide`] or an approver, with paths resolved in the workspace.
    ///
    /// # Panics
    /// If the workspace cannot resolve a path, here and in the other methods that take `effects`.
    pub async fn permission_request(
        &self,
        tool: &str,
        input: Value,
        effects: Effects,
    ) -> PermissionRequest {
        self.permission_request_after(self.before_tool(tool, input, effects).await)
    }

    /// For [`PermissionPolicy::decide`], once hooks have had their say.
    pub fn permission_request_after(&self, event: BeforeTool) -> PermissionRequest {
        let BeforeTool { run, id, tool, input, effects, decision } = event;
        PermissionRequest {
            run,
            id,
            tool,
            input,
            effects,
            hooks_said: decision,
            reason: String::new(),
            subagent_runs: Vec::new(),
        }
    }

    /// For [`PermissionPolicy::may_read`].
    pub fn path_request<'a>(&'a self, path: &'a Path) -> PathRequest<'a> {
        PathRequest { run: &self.run, path }
    }

    /// For [`Hook::session_start`](crate::Hook::session_start).
    pub fn session_start(&self, source: SessionSource) -> SessionStart {
        SessionStart { run: self.run.clone(), source }
    }

    /// For [`Hook::run_start`](crate::Hook::run_start).
    pub fn run_start(&self) -> RunStart {
        RunStart { run: self.run.clone() }
    }

    /// For [`Hook::prompt`](crate::Hook::prompt).
    pub fn prompt(&self, message: impl Into<Message>) -> Prompt {
        Prompt { run: self.run.clone(), message: message.into(), denial: None, is_history: false }
    }

    /// For [`Hook::before_model`](crate::Hook::before_model).
    pub fn before_model(
        &self,
        turn: u32,
        messages: impl IntoIterator<Item = Message>,
    ) -> BeforeModel {
        let messages = Arc::new(messages.into_iter().collect());
        BeforeModel { run: self.run.clone(), messages, settings: Settings::default(), turn }
    }

    /// For [`Hook::before_reply`](crate::Hook::before_reply).
    pub fn before_reply(&self, reply: Reply) -> BeforeReply {
        BeforeReply::new(self.run.clone(), reply)
    }

    /// For [`Hook::after_model`](crate::Hook::after_model).
    pub fn after_model(&self, reply: Reply) -> AfterModel {
        AfterModel { run: self.run.clone(), reply }
    }

    /// For [`Hook::before_tool`](crate::Hook::before_tool).
    pub async fn before_tool(&self, tool: &str, input: Value, effects: Effects) -> BeforeTool {
        let effects = match self.run.workspace() {
            Ok(workspace) => effects.resolve(&**workspace).await.expect("the paths should resolve"),
            Err(_) => effects,
        };
        BeforeTool {
            run: self.run.clone(),
            id: self.call_id(),
            tool: tool.into(),
            input,
            effects,
            decision: None,
        }
    }

    /// For [`Hook::after_tool`](crate::Hook::after_tool): the call of `before`, once it has run.
    pub fn after_tool(&self, before: BeforeTool, result: ToolResult) -> AfterTool {
        let BeforeTool { run, id, tool, input, effects, .. } = before;
        let (status, output) = match result {
            Ok(output) => (CallStatus::Done, output),
            Err(error) => (CallStatus::Failed, ToolOutput::from(error.to_string())),
        };
        AfterTool { run, id, tool, input, effects, status, output }
    }

    /// For [`Hook::before_compact`](crate::Hook::before_compact).
    pub fn before_compact(&self, tokens: u64) -> BeforeCompact {
        BeforeCompact { run: self.run.clone(), tokens, instructions: None, denial: None }
    }

    /// For a [`Compactor`](crate::Compactor): `request`, about to go to `model`, `idle` after the
    /// last.
    pub fn compaction(&self, request: Request, model: impl Model, idle: Duration) -> Compaction {
        let (info, counter) = (model.info(), self.counter.clone());
        let specs = request.tools().iter().map(ToolSpec::to_text);
        let prefix_tokens =
            specs.chain([request.system().into()]).map(|text| counter.text.count(&text)).sum();
        Compaction {
            sources: Arc::new(
                (0..request.messages().len() as u64).map(|at| Some(Source(at, 0, false))).collect(),
            ),
            tokens: prefix_tokens + counter.messages(request.messages()),
            is_cold: idle > info.cache_life,
            request: Request { run: self.run.clone(), ..request },
            model: Arc::new(model),
            trigger: Trigger::Turn,
            info,
            counter,
            prefix_tokens,
        }
    }

    /// For [`Hook::stop`](crate::Hook::stop) and
    /// [`Hook::subagent_stop`](crate::Hook::subagent_stop).
    pub fn stop(&self, text: impl Into<String>, times_sent_back: u32) -> Stop {
        Stop::new(self.run.clone(), text.into(), times_sent_back)
    }

    /// For [`Hook::run_end`](crate::Hook::run_end).
    pub fn run_end(&self, status: Status) -> RunEnd {
        RunEnd { run: self.run.clone(), status }
    }

    /// For [`Hook::session_end`](crate::Hook::session_end).
    pub fn session_end(&self) -> SessionEnd {
        SessionEnd { run: self.run.clone() }
    }

    fn call_id(&self) -> String {
        format!("call_{}", self.calls.fetch_add(1, Ordering::Relaxed))
    }
}
