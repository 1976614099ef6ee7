use std::sync::Arc;

use harness_core::model::{Delta, model_fn};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::client::calls;
use super::{Instance, gated};
use crate::agent;

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_reconnects_after_every_event_loses_none() {
    let (folder, (model, gate)) = (tempfile::tempdir().unwrap(), gated(0));
    let Instance { acme, stop: _stop, .. } = Instance::on(folder.path(), model).await;
    let session = acme.start("Orders 1, 2, 3, 4, 5\n\nid: 99\ndata: x\0").await;
    let mut seen: Vec<Value> = Vec::new();
    'stream: loop {
        let mut events = acme.events(&session, seen.last()).await;
        // The run moves on only as the client does, so most reconnections are to a live one.
        if seen
            .last()
            .is_some_and(|last| last["type"] == "started" || last["type"] == "call_finished")
        {
            gate.add_permits(1);
        }
        loop {
            match events.next().await {
                Some(event) if event["logged"] == true => break seen.push(event),
                Some(_) => {}
                None => break 'stream,
            }
        }
    }
    assert_eq!(calls(&seen).len(), 6);
    assert_eq!(seen, acme.log(&session).await);
}

#[tokio::test]
async fn text_is_streamed_before_its_reply_is_whole() {
    let (folder, (model, gate)) = (tempfile::tempdir().unwrap(), gated(0));
    let Instance { acme, stop: _stop, .. } = Instance::on(folder.path(), model).await;
    let mut events = acme.events(&acme.start("Order 7?").await, None).await;
    events.until("started").await;
    gate.add_permits(1);
    events.until("call_finished").await;
    assert_eq!(events.next().await.unwrap()["type"], "request_started");
    assert_eq!(events.next().await.unwrap()["text"], "Hm. ");
}

#[tokio::test]
async fn a_client_that_never_reads_holds_nobody_up_and_loses_nothing() {
    let (folder, gate) = (tempfile::tempdir().unwrap(), Arc::new(Semaphore::new(0)));
    let connected = gate.clone();
    // More bytes than sockets buffer, in more events than the live feed holds.
    let model = model_fn(async move |request| {
        drop(connected.acquire().await);
        for _ in 0..200 {
            request.emit(Delta::Text(&"x".repeat(16 << 10)));
            tokio::task::yield_now().await;
        }
        Ok(agent::stand_in(&request))
    });
    let Instance { acme, stop: _stop, .. } = Instance::on(folder.path(), Arc::new(model)).await;
    let session = acme.start("Orders 1, 2, 3, 4, 5").await;
    let (mut stalled, mut reader) =
        (acme.events(&session, None).await, acme.events(&session, None).await);
    gate.close();
    let log = reader.logged().await;
    assert_eq!(log.last().unwrap()["status"], "answered");

    let (mut logged, mut deltas) = (Vec::new(), 0);
    while let Some(event) = stalled.next().await {
        if event["logged"] == true { logged.push(event) } else { deltas += 1 }
    }
    assert_eq!(logged, log);
    assert!(deltas < 6 * 200, "it never fell behind");
}
