//! What runs leave in a folder of sessions, and how they share it.

use std::sync::atomic::Ordering::Relaxed;

use harness_context::FileStore;
use harness_core::session::Sessions;

use super::faulty_store::{FaultyStore, entries};
use super::support::*;

#[tokio::test]
async fn long_results_are_forked_and_deleted_with_their_session() {
    let folder = tempfile::tempdir().unwrap();
    let page = Reply::call("ReadResult", json!({"id": "result-2-0", "offset": 39_999}));
    let rig = Rig::new([act("x".repeat(40_000)), done(), page, done()]);
    let agent = rig.agent().store(FileStore::new(folder.path())).build().unwrap();
    agent.run(task("s")).await.unwrap();
    agent.sessions().fork("s", "copy").await.unwrap().close().await.unwrap();
    agent.sessions().delete("s").await.unwrap();
    assert_eq!(results(agent.run(task("copy")).await.unwrap().new_messages()), ["x"]);
    agent.sessions().delete("copy").await.unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_second_writer_is_refused_before_any_request() {
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig::new([done()]);
    let agent = rig.agent().store(FileStore::new(folder.path())).build().unwrap();
    let first = Sessions::new(FileStore::new(folder.path())).create("s").await.unwrap();
    assert_has(agent.run(task("s")).await.unwrap_err(), "in use");
    assert_has(agent.sessions().delete("s").await.unwrap_err(), "in use");
    assert_eq!(rig.asked(), 0);
    first.close().await.unwrap();
    agent.run(task("s")).await.unwrap();
}

#[tokio::test]
async fn a_log_grows_with_new_content_only_and_a_resume_reads_only_the_live_context() {
    let folder = tempfile::tempdir().unwrap();
    let store = FaultyStore::new(FileStore::new(folder.path()));
    let agent = Rig::wordy(200, 1_300).agent().store(store.clone()).build().unwrap();
    let (mut sizes, mut most_read) = (Vec::new(), 0);
    for turns in (10..=200).step_by(10) {
        let task = if turns == 10 { task("s") } else { Task::resume("s") };
        assert_eq!(end(agent.run(task.max_turns(turns))).await.status(), Status::MaxTurns);
        most_read = most_read.max(store.controls.bytes_read.swap(0, Relaxed));
        sizes.push(folder.path().join("s.jsonl").metadata().unwrap().len());
    }
    let logged = entries(&store).await;
    assert!(logged.iter().filter(|entry| entry["type"] == "compacted").count() >= 100);
    // Once each in the reply, the intent and the result.
    assert_eq!(json!(logged).to_string().matches("<300>").count(), 3);
    assert!(sizes[19] < sizes[9] * 21 / 10, "{sizes:?}");
    assert!(most_read < 20_000 && sizes[19] > 700_000, "{most_read} of {}", sizes[19]);
}

#[tokio::test(flavor = "multi_thread")]
async fn parallel_calls_with_long_results_all_finish() {
    let folder = tempfile::tempdir().unwrap();
    let long = |n: u32| json!({"say": n.to_string().repeat(40_000), "reads": "a"});
    let rig = Rig::new([acts((0..20).map(long)), done()]);
    let rig = rig.with_info(ModelInfo::new("wide").with_context_window(1 << 30));
    let agent = rig.agent().store(FileStore::new(folder.path())).build().unwrap();
    let outcome = agent.run(task("s")).await.unwrap();
    assert_eq!((statuses(&rig.sent()), outcome.warnings()), (vec![Done; 20], &[][..]));
}
