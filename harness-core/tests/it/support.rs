//! What the tests share: a tool that does as it is told, hooks from closures, and a few readers.

use std::sync::{Arc, Mutex};

pub(crate) use std::time::Duration;

use harness_core::hook::*;
pub(crate) use harness_core::message::CallStatus::{self, *};
pub(crate) use harness_core::message::{Block, Role, check_history};
pub(crate) use harness_core::model::{
    Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request, StopReason, model_fn,
};
pub(crate) use harness_core::testing::ScriptedModel;
pub(crate) use harness_core::*;
pub(crate) use serde_json::{Value, json};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// A list that tools and hooks write to. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Trace(Arc<Mutex<Vec<String>>>);

impl Trace {
    pub(crate) fn push(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// The input of the tool `act`, which traces `say`, takes `secs`, and returns `say`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Act {
    say: String,
    #[serde(default)]
    secs: u64,
    reads: Option<String>,
    writes: Option<String>,
}

pub(crate) fn act_tool(ran: &Trace) -> impl Tool {
    let ran = ran.clone();
    tool_fn("act", "Acts.", async move |act: Act, _| {
        ran.push(&act.say);
        if act.secs > 0 {
            tokio::time::sleep(Duration::from_secs(act.secs)).await;
        }
        Ok(act.say.into())
    })
    .with_effects(|act| match (&act.reads, &act.writes) {
        (Some(path), _) => Effects::none().reads(path),
        (_, Some(path)) => Effects::none().writes(path),
        _ => Effects::unknown(),
    })
}

/// A reply that calls `act` with each input.
pub(crate) fn acts(inputs: impl IntoIterator<Item = Value>) -> Reply {
    inputs.into_iter().fold(Reply::new([]), |reply, input| reply.and_call("act", input))
}

pub(crate) fn act(say: impl ToString) -> Reply {
    acts([json!({"say": say.to_string()})])
}

pub(crate) fn done() -> Reply {
    Reply::text("done")
}

/// A scripted model, and the trace of what `act` ran.
pub(crate) struct Rig {
    pub(crate) model: ScriptedModel,
    pub(crate) ran: Trace,
}

impl Rig {
    pub(crate) fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { model: ScriptedModel::new(replies), ran: Trace::default() }
    }

    /// Turns of three parallel calls, of sizes that put the cut at every place in a turn.
    pub(crate) fn wordy(turns: usize, window: u64) -> Rig {
        let call =
            |n: usize| json!({"say": format!("<{n}>{}", "x".repeat(n * 37 % 400)), "reads": "a"});
        Rig::new((0..turns).map(|turn| acts((0..3).map(|n| call(turn * 3 + n)))).chain([done()]))
            .with_info(ModelInfo::new("narrow").with_context_window(window))
    }

    pub(crate) fn with_info(self, info: ModelInfo) -> Self {
        Self { model: self.model.with_info(info), ..self }
    }

    pub(crate) fn agent(&self) -> LoopBuilder {
        self.under(AllowAll)
    }

    pub(crate) fn under(&self, policy: impl PermissionPolicy) -> LoopBuilder {
        Loop::builder(self.model.clone(), policy).tool(act_tool(&self.ran))
    }

    pub(crate) fn asked(&self) -> usize {
        self.model.requests().len()
    }

    /// The messages of the latest request.
    pub(crate) fn sent(&self) -> Vec<Message> {
        self.model.requests().last().unwrap().messages().to_vec()
    }
}

/// The outcome, however the run ended.
pub(crate) async fn end(run: Run) -> Outcome {
    run.await.unwrap_or_else(RunError::into_outcome)
}

pub(crate) async fn go(agent: LoopBuilder) -> Outcome {
    end(agent.build().unwrap().run("go")).await
}

pub(crate) async fn stream(mut run: Run) -> (Vec<Event>, Outcome) {
    let mut events = Vec::new();
    while let Some(event) = run.next().await {
        events.push(event);
    }
    (events, end(run).await)
}

/// Drops a run after `secs`, as a crash would end it.
pub(crate) async fn crash_after(secs: u32, run: Run) {
    assert!(tokio::time::timeout(SECOND * secs, run).await.is_err(), "the run ended by itself");
}

pub(crate) fn task(session: impl Into<SessionRef>) -> Task {
    Task::new("go").session(session)
}

pub(crate) fn statuses(messages: &[Message]) -> Vec<CallStatus> {
    messages.iter().filter_map(Message::result).map(|result| result.status).collect()
}

pub(crate) fn results(messages: &[Message]) -> Vec<String> {
    messages.iter().filter_map(Message::result).map(|result| result.text()).collect()
}

pub(crate) fn texts(messages: &[Message]) -> Vec<String> {
    messages.iter().map(Message::text).collect()
}

pub(crate) fn mentions(messages: &[Message], text: &str) -> usize {
    messages.iter().filter(|message| message.text().contains(text)).count()
}

/// Plays `model`'s script as a stream, three characters at a time.
pub(crate) fn streaming(model: &ScriptedModel) -> impl Model {
    let model = model.clone();
    model_fn(async move |request| {
        let reply = model.respond(request.clone()).await?;
        let pieces = |text: &str| -> Vec<String> {
            text.chars().collect::<Vec<_>>().chunks(3).map(String::from_iter).collect()
        };
        for block in reply.message.content() {
            match block {
                Block::Text { text, .. } => {
                    pieces(text).iter().for_each(|piece| request.emit(Delta::Text(piece)))
                }
                Block::Thinking { text, .. } => request.emit(Delta::Thinking(text)),
                Block::Call(call) => {
                    let mut so_far = message::ToolCall::new(&call.id, &call.name, "");
                    for piece in pieces(&call.arguments) {
                        so_far.arguments += &piece;
                        request.emit(Delta::Arguments(&so_far, &piece));
                    }
                }
                _ => {}
            }
        }
        Ok(reply)
    })
}

/// The text that a reader has on its screen once it has taken back what was voided.
pub(crate) fn shown(events: &[Event]) -> String {
    let (mut text, mut kept) = (String::new(), 0);
    for event in events {
        match &event.kind {
            EventKind::RequestStarted { .. } => kept = text.len(),
            EventKind::TextDelta { text: more, .. } => text += more,
            EventKind::Retry { .. } => text.truncate(kept),
            _ => {}
        }
    }
    text
}

/// A session's whole log, as its store has it.
pub(crate) async fn log_of(store: &impl ContextStore, session: &str) -> String {
    use futures::TryStreamExt;
    let id = SessionId::new(session).unwrap();
    let records = store.read(store::ReadRequest::new(&id, std::iter::once(0..u64::MAX)));
    records.await.unwrap().map_ok(|record| record.json).try_collect().await.unwrap()
}

pub(crate) fn offered(request: &Request) -> Vec<&str> {
    let names = request.tools().iter().map(|tool| tool.name.as_str());
    names.filter(|name| *name != tool::READ_RESULT).collect()
}

pub(crate) fn warnings(events: &[Event]) -> Vec<&str> {
    let warnings = events.iter().filter_map(|event| match &event.kind {
        EventKind::Warning { message, .. } => Some(message.as_str()),
        _ => None,
    });
    warnings.collect()
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

/// A hook for one event: `On(|call: &mut BeforeTool| call.deny("no"))`.
pub(crate) struct On<E>(pub(crate) fn(&mut E));

/// A hook for every event, which is given the method's name.
pub(crate) struct OnAll<F>(pub(crate) F);

macro_rules! hooks {
    ($($method:ident($event:ident))*) => {
        $(#[async_trait]
        impl Hook for On<$event> {
            async fn $method(&self, event: &mut $event) -> HookResult {
                self.0(event);
                Ok(())
            }
        })*

        #[async_trait]
        impl<F, Fut> Hook for OnAll<F>
        where
            F: FnOnce(&'static str, RunContext) -> Fut + Clone + Send + Sync + 'static,
            Fut: Future<Output = HookResult> + Send,
        {
            $(async fn $method(&self, event: &mut $event) -> HookResult {
                self.0.clone()(stringify!($method), RunContext::clone(event)).await
            })*
        }
    };
}

hooks! {
    session_start(SessionStart) run_start(RunStart) prompt(Prompt)
    before_model(BeforeModel) after_model(AfterModel) before_tool(BeforeTool) after_tool(AfterTool)
    before_compact(BeforeCompact) stop(Stop) run_end(RunEnd) session_end(SessionEnd)
}

/// A number from the environment, for a longer run of a seeded test.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}
