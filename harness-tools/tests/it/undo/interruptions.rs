//! A write or an undo that is cut short.

use std::fs::{self, File};

use harness_core::model::Reply;
use harness_core::store::{
    Append, Head, Lease, MemoryStore, OpenRequest, ReadRequest, Records, SessionQuery, StoreError,
    StoredSession,
};
use harness_core::{Effects, SessionId, Status, ToolContext, async_trait, tool_fn};
use serde_json::{Value, json};

use super::{Fixture, bash, names, write};

const LEFTOVER: &str = ".harness-a1B2c3.unfinished-write";

#[tokio::test]
async fn a_write_that_has_begun_is_waited_for_and_recorded() {
    let fixture = Fixture::new("echo 0 > a").await;
    let (sender, begun) = tokio::sync::watch::channel(false);
    let slow = async move |_: Value, context: ToolContext| {
        let write = context.workspace()?.write("a".as_ref(), vec![b'x'; 30 << 20]);
        // The write is polled first, so it has begun when the run is cancelled.
        tokio::join!(biased; write, async { sender.send(true) }).0?;
        Ok("".into())
    };
    let slow = tool_fn("slow", "Writes.", slow).with_effects(|_| Effects::none().writes("a"));
    let agent = fixture.agent([Reply::call("slow", json!({}))]).tool(slow).build().unwrap();
    let run = agent.run(fixture.task());
    let handle = run.handle();
    let cancel = async {
        begun.clone().wait_for(|begun| *begun).await.unwrap();
        handle.cancel();
    };
    assert_eq!(tokio::join!(run.into_future(), cancel).0.unwrap_err().status(), Status::Cancelled);
    assert_eq!(fixture.project.path("a").metadata().unwrap().len(), 30 << 20);
    assert_eq!(fixture.changed_files(), ["a"]);
    assert_eq!(fixture.undo().await.unwrap().to_string(), "restored a");
}

#[tokio::test]
async fn a_write_clears_the_leftovers_of_dead_writers_and_nothing_else() {
    let in_use = ".harness-d4E5f6.unfinished-write";
    let fixture = Fixture::new(&format!("touch {LEFTOVER} {in_use} .harness-config")).await;
    let writer = File::open(fixture.project.path(in_use)).unwrap();
    writer.lock().unwrap();
    fixture.run([bash("true").and_call("Write", json!({"file_path": "a", "content": "1"}))]).await;
    let there =
        [LEFTOVER, in_use, ".harness-config"].map(|name| fixture.project.path(name).exists());
    assert_eq!((there, fixture.changed_files()), ([false, true, true], vec!["a".into()]));
}

/// Refuses to rewind, which leaves a log as a kill does once the files have begun to change.
struct NoRewinds<T>(T);

#[async_trait]
impl harness_core::ContextStore for NoRewinds<MemoryStore> {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        Ok(Box::new(NoRewinds(self.0.open(request).await?)))
    }
    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
        self.0.info(session).await
    }
    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
        self.0.read(request).await
    }
    async fn attachment(&self, id: &SessionId, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        self.0.attachment(id, name).await
    }
    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        self.0.list(query).await
    }
    async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
        self.0.delete(session).await
    }
}

#[async_trait]
impl Lease for NoRewinds<Box<dyn Lease>> {
    fn head(&self) -> Head {
        self.0.head()
    }
    async fn append(&self, append: Append) -> Result<(), StoreError> {
        if append.records.iter().any(|record| record.json.contains("rewound_to")) {
            return Err(StoreError::backend("killed"));
        }
        self.0.append(append).await
    }
    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        self.0.attach(name, content).await
    }
    async fn release(&self) -> Result<(), StoreError> {
        self.0.release().await
    }
}

/// Two turns, and an undo of the second, or a redo after that, which stopped halfway.
async fn cut_short(is_redo: bool) -> Fixture {
    let mut fixture = Fixture::new("echo 0 | tee a b swapped").await;
    let second = bash("echo 1 | tee a b; rm swapped; mkdir swapped");
    fixture.run([write("first", "1"), second]).await;
    if is_redo {
        fixture.undo().await.unwrap();
    }
    fixture.session.clone().close().await.unwrap();
    let sessions = harness_core::session::Sessions::new(NoRewinds(fixture.store.clone()));
    fixture.session = sessions.open("demo").await.unwrap();
    if is_redo { fixture.redo(false).await } else { fixture.undo().await }.unwrap_err();
    let unreached = u8::from(!is_redo);
    fixture.user(&format!("echo {unreached} > b; rm -r swapped; touch {LEFTOVER}"));
    fixture.reopened().await
}

fn has(fixture: &Fixture, content: &str) {
    assert_eq!(["a", "b"].map(|name| fixture.project.text(name)), [content; 2]);
    assert_eq!(fixture.project.path("swapped").metadata().unwrap().is_dir(), content == "1\n");
    assert_eq!(fs::read_dir(fixture.project.root()).unwrap().count(), 4, "{:?}", fixture.files());
}

#[tokio::test]
async fn the_next_undo_or_redo_settles_one_that_was_cut_short_and_goes_no_further() {
    for was_redo in [false, true] {
        let fixture = cut_short(was_redo).await;
        assert!(fixture.undo().turns(2).await.unwrap().followed_interruption);
        has(&fixture, "0\n");
        assert_eq!(fixture.session.messages().await.unwrap().len(), 3);
        assert!(!fixture.redo(false).await.unwrap().followed_interruption);
        has(&fixture, "1\n");

        let fixture = cut_short(was_redo).await;
        assert!(fixture.redo(false).await.unwrap().followed_interruption);
        has(&fixture, "1\n");
        assert_eq!(names(&fixture.undo().await.unwrap().restored), ["a", "b", "swapped"]);
    }
}

#[tokio::test]
async fn a_run_takes_back_an_undo_that_was_cut_short_and_says_so() {
    let fixture = cut_short(false).await;
    let outcome = fixture.agent([]).build().unwrap().run(fixture.task()).await.unwrap();
    assert!(outcome.warnings()[0].contains("cut short"));
    has(&fixture, "1\n");
    assert!(!fixture.undo().await.unwrap().followed_interruption);
    has(&fixture, "0\n");
}
