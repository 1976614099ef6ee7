//! A real server, and an agent whose prompt is its script.

mod control;
mod history;
mod processes;
mod product;
mod retries;
mod tls;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use harness_context::PostgresStore;
use harness_core::hook::{BeforeTool, HookResult, Prompt, RunEnd, RunStart, SessionEnd};
use harness_core::message::{CallStatus, Role};
use harness_core::model::{ModelError, ModelErrorKind, Reply, Request, model_fn};
use harness_core::permission::Pause;
use harness_core::store::SessionQuery;
use harness_core::tool::external_tool;
use harness_core::{
    AllowAll, ContextStore, EventKind, Hook, Loop, LoopBuilder, SessionId, Status, ToolContext,
    Usage, async_trait, tool_fn,
};
use harness_temporal::{Client, Error, Outcome, Server, Worker};
use serde_json::{Value, json};
use tempfile::TempDir;
use temporalio_client::{
    ClientOptions, Connection, ConnectionOptions, UntypedWorkflow, UntypedWorkflowHandle, Url,
};

/// Only so that a test that is broken ends.
const PATIENCE: Duration = Duration::from_secs(300);

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}, or use tests/services.sh"))
}

/// One test's session, task queue and folder.
struct Fixture {
    id: String,
    folder: PathBuf,
    store: Arc<dyn ContextStore>,
    client: Client,
    _scratch: Option<TempDir>,
}

impl Fixture {
    async fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let fixture = Self::join(SessionId::random().to_string(), scratch.path().into()).await;
        Self { _scratch: Some(scratch), ..fixture }
    }

    async fn join(id: String, folder: PathBuf) -> Self {
        let store = PostgresStore::builder(variable("HARNESS_POSTGRES_URL")).connections(4);
        let store: Arc<dyn ContextStore> = Arc::new(store.connect().await.unwrap());
        let server = Server::new(variable("HARNESS_TEMPORAL_ADDRESS")).task_queue(&id);
        let client = Client::connect(server, store.clone()).await.unwrap();
        Self { id, folder, store, client, _scratch: None }
    }

    fn agent(&self) -> LoopBuilder {
        let folder = self.folder.clone();
        let act = async move |input: Value, call: ToolContext| {
            let what = input["what"].as_str().unwrap_or_default();
            record(&folder, "effects", &format!("{what} {}", std::process::id()));
            if what.starts_with("stuck") {
                call.cancelled().await;
                record(&folder, "heard", what);
            }
            Ok(format!("did {what}").into())
        };
        let schema = json!({ "type": "object" });
        Loop::builder(model_fn(follow_script), AllowAll)
            .tool(tool_fn("act", "Acts.", act).with_schema(schema.clone()))
            .tool(external_tool::<Value>("ask", "Asks.").with_schema(schema))
            .hook(RecordingHook(self.folder.clone()))
            .approver(Pause)
            .store(self.store.clone())
    }

    fn worker(&self) -> Worker {
        Worker::new(&self.client, self.agent().build().unwrap())
    }

    async fn start(&self, script: &str) {
        self.client.start(&self.id, script).await.unwrap();
    }

    /// The outcome, which must have this status and be `Ok` only if that is a good one.
    async fn wait(&self, status: Status) -> Outcome {
        let waited = tokio::time::timeout(PATIENCE, self.client.wait(&self.id)).await.unwrap();
        let outcome = match waited {
            Ok(outcome) if matches!(status, Status::Answered | Status::Paused) => outcome,
            Err(Error::Unfinished(outcome)) if !status.is_done() => *outcome,
            other => panic!("expected {status}, and got {other:?}"),
        };
        assert_eq!(outcome.status(), status, "{outcome:?}");
        outcome
    }

    fn lines(&self, file: &str) -> Vec<String> {
        let text = std::fs::read_to_string(self.folder.join(file)).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    fn effects(&self) -> Vec<String> {
        self.lines("effects").iter().map(|line| line.rsplit_once(' ').unwrap().0.into()).collect()
    }

    async fn until_stuck(&self) {
        until(|| self.effects().iter().any(|effect| effect.starts_with("stuck"))).await;
    }

    async fn events(&self) -> Vec<EventKind> {
        let events = self.client.sessions().events(&self.id, 0).await.unwrap();
        events.map_ok(|event| event.kind).try_collect().await.unwrap()
    }

    async fn logged<T>(&self, pick: impl Fn(EventKind) -> Option<T>) -> Vec<T> {
        self.events().await.into_iter().filter_map(pick).collect()
    }

    async fn endings(&self) -> Vec<Status> {
        self.logged(|event| match event {
            EventKind::Ended { status, .. } => Some(status),
            _ => None,
        })
        .await
    }

    async fn results(&self) -> Vec<CallStatus> {
        self.logged(|event| match event {
            EventKind::CallFinished { result, .. } => Some(result.status),
            _ => None,
        })
        .await
    }

    /// The prompts and steering messages.
    async fn said(&self) -> Vec<String> {
        self.logged(|event| match event {
            EventKind::Started { prompt, .. } => prompt.map(|prompt| prompt.text()),
            EventKind::Message { message, .. } if !message.is_note() => Some(message.text()),
            _ => None,
        })
        .await
    }

    async fn letters(&self) -> usize {
        let query = SessionQuery::default().with_parent(&self.id.parse().unwrap());
        self.client.sessions().list(query).await.unwrap().len()
    }

    /// The workflow as Temporal's own tools see it.
    async fn workflow(&self) -> UntypedWorkflowHandle<temporalio_client::Client> {
        let url = Url::parse(&format!("http://{}", variable("HARNESS_TEMPORAL_ADDRESS"))).unwrap();
        let connection = Connection::connect(ConnectionOptions::new(url).build()).await.unwrap();
        temporalio_client::Client::new(connection, ClientOptions::new("default").build())
            .unwrap()
            .get_workflow_handle::<UntypedWorkflow>(format!("harness-{}", self.id))
    }
}

/// Runs `worker` for as long as `test` takes.
async fn with(worker: Worker, test: impl Future) {
    let test = async { tokio::time::timeout(PATIENCE, test).await.map(drop).unwrap() };
    worker.shutdown_grace(Duration::ZERO).run_until(test).await.unwrap();
}

async fn until(is_so: impl Fn() -> bool) {
    let looking = async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, looking).await.unwrap();
}

fn record(folder: &Path, file: &str, line: &str) {
    let mut file =
        std::fs::File::options().create(true).append(true).open(folder.join(file)).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// The latest prompt of the form `do a b c` asks for one call a word, and then for the results.
async fn follow_script(request: Request) -> Result<Reply, ModelError> {
    let messages = request.messages();
    let at = messages.iter().rposition(|message| message.text().starts_with("do ")).unwrap();
    let turns = messages[at..].iter().filter(|message| message.role() == Role::Assistant).count();
    let reply = match messages[at].text().split(' ').nth(turns + 1) {
        Some("fail") => return Err(ModelError::new(ModelErrorKind::Quota, "no credit is left")),
        Some("ask") => Reply::call("ask", "{}"),
        Some(what) => Reply::call("act", json!({ "what": what })),
        None => {
            let results = messages[at..].iter().filter(|message| message.result().is_some());
            Reply::text(results.map(|result| result.text()).collect::<Vec<_>>().join(", "))
        }
    };
    Ok(reply.with_usage(Usage::new(10, 1)))
}

/// Asks before a deploy, refuses what is forbidden, and records the starts and ends.
struct RecordingHook(PathBuf);

#[async_trait]
impl Hook for RecordingHook {
    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        if prompt.message().text().contains("forbidden") {
            prompt.deny("not that");
        }
        Ok(())
    }

    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        if call.input()["what"] == "deploy" {
            call.ask("it is a deploy");
        }
        Ok(())
    }

    async fn run_start(&self, _: &mut RunStart) -> HookResult {
        record(&self.0, "hooks", "start");
        Ok(())
    }

    async fn run_end(&self, end: &mut RunEnd) -> HookResult {
        record(&self.0, "hooks", &end.status().to_string());
        Ok(())
    }

    async fn session_end(&self, _: &mut SessionEnd) -> HookResult {
        record(&self.0, "hooks", "closed");
        Ok(())
    }
}
