//! A session's file: its lines, its entries, and all that is done with them.
//!
//! A session that opens must go on from a valid history, open again, and keep its old bytes.
#![no_main]

use std::fs;

use futures::StreamExt;
use harness_context::{FileStore, Report};
use harness_core::message::check_history;
use harness_core::model::Reply;
use harness_core::session::Answer;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, Task, tool_fn};
use harness_fuzz::{block_on, mutate_json, put, scratch};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate_json(data, size, most, seed)
});

fuzz_target!(|log: &[u8]| {
    let _ = fs::remove_dir_all(scratch().join("sessions"));
    let path = put("sessions/s.jsonl", log);
    block_on(use_session());
    assert!(fs::read(path).unwrap().starts_with(log));
});

async fn use_session() -> Option<()> {
    let model = ScriptedModel::new([Reply::text("One."), Reply::text("Two.")]);
    let act = tool_fn("act", "Acts.", async |_: Value, _| Ok("done".into()));
    let store = FileStore::new(scratch().join("sessions"));
    let agent = Loop::builder(model.clone(), AllowAll).tool(act).store(store).build().unwrap();
    let sessions = agent.sessions().owner("acme");

    if let Ok(report) = Report::read(&sessions, "s").await {
        let _ = (report.to_string(), report.to_html(), serde_json::to_string(&report).unwrap());
    }
    sessions.events("s", 3).await.ok()?.count().await;
    let _ = sessions.pending("s").await;

    let session = sessions.open("s").await.ok()?;
    drop(sessions.fork("s", "copy").await);
    for call in session.pending().await.unwrap() {
        let _ = session.answer(&call.id, Answer::Approve).await;
    }
    let _ = agent.run(Task::resume(&session)).await;
    let _ = session.rewind(session.context().position() / 2).await;
    let _ = agent.run(Task::new("Go on.").session(&session)).await;
    session.close().await.unwrap();
    sessions.open("s").await.unwrap();
    for request in model.requests() {
        check_history(request.messages()).unwrap();
    }
    Some(())
}
