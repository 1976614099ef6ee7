//! A loop in which all six traits are replaced, with a store that passes the conformance suite.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use harness_core::compact::{Compaction, HistoryEdit};
use harness_core::hook::{AfterTool, HookResult};
use harness_core::model::{ModelError, ModelInfo, Reply, Request};
use harness_core::permission::{Decision, PermissionRequest};
use harness_core::store::{
    Append, Head, Lease, OpenMode, OpenRequest, ReadRequest, Record, Records, SessionQuery,
    StoreError, StoredSession,
};
use harness_core::{
    BoxError, Compactor, ContextStore, Hook, Loop, Message, Model, PermissionPolicy, SessionId,
    Task, Tool, ToolContext, ToolResult, async_trait, testing::check_store,
};

/// Reads pages 1 to 12, and then repeats the last result.
struct Reader;

#[async_trait]
impl Model for Reader {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("reader").with_context_window(4_000)
    }
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let last = request.messages().iter().flat_map(Message::calls).last();
        Ok(match last.and_then(|call| call.input().ok()?["number"].as_u64()).unwrap_or(0) {
            12 => Reply::text(request.messages().last().map(Message::text).unwrap_or_default()),
            page => Reply::call("page", serde_json::json!({ "number": page + 1 })),
        })
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Page {
    number: u64,
}

struct Book;

#[async_trait]
impl Tool for Book {
    type Input = Page;
    fn name(&self) -> &str {
        "page"
    }
    fn description(&self) -> &str {
        "Reads a page."
    }
    async fn call(&self, page: Page, _: &ToolContext) -> ToolResult {
        Ok(format!("Page {}: hunter2 {}", page.number, "and so on ".repeat(150)).into())
    }
}

struct Redact;

#[async_trait]
impl Hook for Redact {
    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        call.set_output(call.output().text().replace("hunter2", "[hidden]"));
        Ok(())
    }
}

struct NotPageTwo;

#[async_trait]
impl PermissionPolicy for NotPageTwo {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        if call.input()["number"] == 2 { Decision::deny("sealed") } else { Decision::Allow }
    }
}

struct Forget;

#[async_trait]
impl Compactor for Forget {
    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        let note = Some(Message::note("Earlier pages were dropped."));
        Ok(HistoryEdit::new().drop_turns(history.messages(), history.oldest_turns(), note))
    }
}

struct Log {
    session: StoredSession,
    records: Vec<Record>,
    attachments: HashMap<String, Vec<u8>>,
    leased: bool,
}

#[derive(Clone, Default)]
struct Shelf(Arc<Mutex<HashMap<SessionId, Arc<Mutex<Log>>>>>);

impl Shelf {
    fn with<T>(&self, id: &SessionId, read: impl FnOnce(&Log) -> T) -> Result<T, StoreError> {
        let logs = self.0.lock().unwrap();
        Ok(read(&logs.get(id).ok_or_else(|| StoreError::not_found(id))?.lock().unwrap()))
    }
}

#[async_trait]
impl ContextStore for Shelf {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        let (id, mut logs) = (request.info.id.clone(), self.0.lock().unwrap());
        match (request.mode, logs.contains_key(&id)) {
            (OpenMode::Existing, false) => return Err(StoreError::not_found(&id)),
            (OpenMode::New, true) => return Err(StoreError::exists(&id)),
            _ => {}
        }
        let session = StoredSession::new(request.info, SystemTime::now());
        let new = Log { session, records: Vec::new(), attachments: HashMap::new(), leased: false };
        let log = logs.entry(id.clone()).or_insert(Arc::new(Mutex::new(new)));
        if std::mem::replace(&mut log.lock().unwrap().leased, true) {
            return Err(StoreError::busy(&id));
        }
        Ok(Box::new(Writer(log.clone())))
    }
    async fn info(&self, id: &SessionId) -> Result<StoredSession, StoreError> {
        self.with(id, |log| log.session.clone())
    }
    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
        self.with(&request.session, |log| request.select(&log.records))
    }
    async fn attachment(&self, id: &SessionId, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        self.with(id, |log| log.attachments.get(name).cloned())
    }
    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        let logs = self.0.lock().unwrap();
        Ok(query.select(logs.values().map(|log| log.lock().unwrap().session.clone())))
    }
    async fn delete(&self, id: &SessionId) -> Result<(), StoreError> {
        let info = self.with(id, |log| log.session.info.clone())?;
        let _lease = self.open(OpenRequest::new(info, OpenMode::Existing)).await?;
        self.0.lock().unwrap().remove(id);
        Ok(())
    }
}

struct Writer(Arc<Mutex<Log>>);

#[async_trait]
impl Lease for Writer {
    fn head(&self) -> Head {
        let log = self.0.lock().unwrap();
        let checkpoint = log.records.iter().rfind(|record| record.checkpoint).map(|r| r.position);
        Head::new(log.session.info.clone(), log.records.len() as u64, checkpoint)
    }
    async fn append(&self, append: Append) -> Result<(), StoreError> {
        let mut log = self.0.lock().unwrap();
        if append.records.first().is_some_and(|first| first.position != log.records.len() as u64) {
            return Err(StoreError::conflict(&log.session.info.id));
        }
        log.records.extend(append.records);
        log.session.updated = SystemTime::now();
        Ok(())
    }
    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        self.0.lock().unwrap().attachments.insert(name.into(), content);
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.lock().unwrap().leased = false;
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let shelf = Shelf::default();
    check_store(shelf.clone()).await;

    let builder = Loop::builder(Reader, NotPageTwo).tool(Book).hook(Redact);
    let agent = builder.compactor(Forget).store(shelf.clone()).build()?;
    let outcome = agent.run(Task::new("Read the book").session("book")).await?;
    assert!(outcome.text().starts_with("Page 12: [hidden]"));
    assert!(outcome.messages().iter().any(|kept| kept.text() == "Earlier pages were dropped."));
    assert!(!outcome.messages().iter().any(|kept| kept.text().contains("Page 1:")));

    // The log keeps what compaction dropped, but not what the policy or the hook withheld.
    let records = shelf.with(outcome.session_id(), |log| log.records.clone())?;
    let logged = |text| records.iter().any(|record| record.json.contains(text));
    assert!(logged("Page 1:") && logged("sealed") && !logged("Page 2:") && !logged("hunter2"));
    assert_eq!(agent.sessions().open("book").await?.messages().await?, outcome.messages());
    println!("{} in {} turns, with {} records", outcome.status(), outcome.turns(), records.len());
    Ok(())
}
