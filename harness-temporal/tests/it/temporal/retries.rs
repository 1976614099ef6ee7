//! What is tried again, what is not, and that trying again repeats nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::TryStreamExt;
use harness_core::message::CallStatus::{Done, Interrupted};
use harness_core::session::Answer;
use harness_core::store::{
    Append, Head, Lease, MemoryStore, OpenRequest, ReadRequest, Records, SessionQuery, StoreError,
    StoredSession,
};
use harness_core::{ContextStore, SessionId, Status, async_trait};
use harness_temporal::{Error, Worker};

use super::{Fixture, until, with};

/// Keeps the first record of each append and reports a failure, so that a step is cut off after
/// every entry. It spares a call's intent, or no tool would ever run.
struct Failing<T>(T);

#[async_trait]
impl Lease for Failing<Box<dyn Lease>> {
    fn head(&self) -> Head {
        self.0.head()
    }
    async fn append(&self, mut append: Append) -> Result<(), StoreError> {
        if append.records[0].json.starts_with(r#"{"type":"call""#) {
            return self.0.append(append).await;
        }
        append.records.truncate(1);
        self.0.append(append).await?;
        Err(StoreError::backend("the connection broke"))
    }
    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        self.0.attach(name, content).await
    }
    async fn release(&self) -> Result<(), StoreError> {
        self.0.release().await
    }
}

#[async_trait]
impl ContextStore for Failing<Arc<dyn ContextStore>> {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        Ok(Box::new(Failing(self.0.open(request).await?)))
    }
    async fn info(&self, id: &SessionId) -> Result<StoredSession, StoreError> {
        self.0.info(id).await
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
    async fn delete(&self, id: &SessionId) -> Result<(), StoreError> {
        self.0.delete(id).await
    }
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_step_that_is_cut_off_after_any_entry_logs_nothing_twice() {
    let fixture = Fixture::new().await;
    let agent = fixture.agent().store(Failing(fixture.store.clone())).build().unwrap();
    fixture.start("do deploy").await;
    fixture.client.steer(&fixture.id, "be quick").await.unwrap();
    fixture.client.steer(&fixture.id, "be quick").await.unwrap();

    with(Worker::new(&fixture.client, agent), async {
        let paused = fixture.wait(Status::Paused).await;
        fixture.client.answer(&fixture.id, &paused.pending()[0].id, Answer::Approve).await.unwrap();
        assert_eq!(fixture.wait(Status::Answered).await.text(), "did deploy");
    })
    .await;

    let log = fixture.store.read(ReadRequest::starting_at(&fixture.id.parse().unwrap(), 0)).await;
    let kinds: Vec<String> = (log.unwrap())
        .map_ok(|record| record.json.split('"').nth(3).unwrap().into())
        .try_collect()
        .await
        .unwrap();
    assert_eq!(
        kinds.join(" "),
        "state started message message prefix reply pending ended \
         state answer started call result reply passed ended"
    );
    assert_eq!((fixture.effects().len(), fixture.letters().await), (1, 0));
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_session_in_use_and_a_failure_to_prepare_are_tried_again() {
    let fixture = Fixture::new().await;
    let held = fixture.client.sessions().create(&fixture.id).await.unwrap();
    let tries = Arc::new(AtomicUsize::new(0));
    let worker = fixture.worker().prepare(async move |task, _| match tries.fetch_add(1, Relaxed) {
        0 => Err("the database is down".into()),
        _ => Ok(task),
    });
    fixture.start("do one").await;

    with(worker, async {
        let workflow = fixture.workflow().await;
        while !format!("{:?}", workflow.describe(Default::default()).await).contains("is in use") {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        held.close().await.unwrap();
        assert_eq!(fixture.wait(Status::Answered).await.text(), "did one");
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_providers_failure_and_a_refused_prompt_are_outcomes() {
    let fixture = Fixture::new().await;
    with(fixture.worker(), async {
        fixture.start("do one fail").await;
        let failed = fixture.wait(Status::Failed).await;
        assert!(failed.reason().contains("no credit is left"), "{failed:?}");
        assert_eq!(failed.turns(), 1);

        fixture.start("do forbidden").await;
        let refused = fixture.wait(Status::Halted).await;
        assert_eq!((refused.reason(), refused.turns()), ("a hook refused the prompt: not that", 0));
    })
    .await;
    assert_eq!(fixture.endings().await, [Status::Failed]);
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_worker_that_shuts_down_hands_its_step_over_and_cancels_nothing() {
    let fixture = Fixture::new().await;
    fixture.start("do stuck one").await;
    with(fixture.worker(), fixture.until_stuck()).await;

    with(fixture.worker(), fixture.wait(Status::Answered)).await;

    assert_eq!(fixture.effects(), ["stuck", "one"]);
    assert_eq!(fixture.results().await, [Interrupted, Done]);
    assert_eq!(fixture.endings().await, [Status::Answered]);
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_worker_with_another_store_says_so() {
    let fixture = Fixture::new().await;
    let agent = fixture.agent().store(MemoryStore::new()).build().unwrap();
    fixture.start("do one").await;

    with(Worker::new(&fixture.client, agent), async {
        let error = fixture.client.wait(&fixture.id).await.unwrap_err();
        assert!(matches!(error, Error::Stopped { .. }), "{error}");
        assert!(error.to_string().contains("the store that the client has"), "{error}");
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_terminated_workflow_leaves_its_run_resumable() {
    let fixture = Fixture::new().await;
    fixture.start("do stuck one").await;
    with(fixture.worker(), async {
        until(|| !fixture.effects().is_empty()).await;
        fixture.workflow().await.terminate(Default::default()).await.unwrap();
        assert!(matches!(fixture.client.wait(&fixture.id).await, Err(Error::Stopped { .. })));

        fixture.client.resume(&fixture.id).await.unwrap();
        assert_eq!(fixture.wait(Status::Answered).await.turns(), 3);
    })
    .await;
    assert_eq!(fixture.effects(), ["stuck", "one"]);
}
