//! The requests of a chat page, one a line. One that has a `threadId` is AG-UI's, and any other
//! Vercel's. The model first calls a tool that needs approval, and one of the page's own.
//!
//! No request is the server's fault, every stream ends and holds only JSON, the chat can be loaded
//! again, and nothing runs that no request approved.
#![no_main]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::TryStreamExt;
use harness_core::message::{ToolCall, check_history};
use harness_core::model::{Reply, model_fn};
use harness_core::store::MemoryStore;
use harness_core::tool::external_tool;
use harness_core::{AllowAll, Loop, Tool, tool_fn};
use harness_fuzz::{block_on, mutate_json};
use harness_protocols::web::{Body, Chats};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate_json(data, size, most, seed)
});

fuzz_target!(|requests: &str| block_on(chat(requests)));

async fn chat(requests: &str) {
    let refunds = Arc::new(AtomicUsize::new(0));
    let chats = Chats::new(agent(refunds.clone())).page_tools(["locate"]).accept_declared_tools();
    let user = chats.user("ada");
    for request in requests.lines().take(8) {
        let response = match request.contains("threadId") {
            true => user.ag_ui(request.as_bytes()).await,
            false => user.vercel(request.as_bytes()).await,
        };
        assert!(!response.status().is_server_error(), "{}", read(response.into_body()).await);
        read(response.into_body()).await;
    }
    assert!(refunds.load(Ordering::Relaxed) <= requests.matches("true").count());
    let loaded = read(user.vercel_messages("c").await.into_body()).await;
    assert!(serde_json::from_str::<Value>(&loaded).unwrap().is_array());
    read(user.ag_ui_reconnect("c").await.into_body()).await;
}

fn agent(refunds: Arc<AtomicUsize>) -> Loop {
    let model = model_fn(async |request| {
        check_history(request.messages()).unwrap();
        if request.messages().iter().any(|message| message.calls().count() > 0) {
            return Ok(Reply::text("Done."));
        }
        let calls = [ToolCall::new("c1", "refund", "{}"), ToolCall::new("c2", "locate", "{}")];
        Ok(Reply::new(calls.map(Into::into)))
    });
    let refund = tool_fn("refund", "Refunds.", async move |_: Value, _| {
        refunds.fetch_add(1, Ordering::Relaxed);
        Ok("Refunded.".into())
    });
    let builder = Loop::builder(model, AllowAll).store(MemoryStore::new());
    let builder = builder.tool(refund.needs_approval());
    builder.tool(external_tool::<Value>("locate", "Locates the user.")).build().unwrap()
}

async fn read(body: Body) -> String {
    let text = String::from_utf8(body.try_collect::<Vec<_>>().await.unwrap().concat()).unwrap();
    for data in text.split(['\n', '\r']).filter_map(|line| line.strip_prefix("data: ")) {
        assert!(data == "[DONE]" || serde_json::from_str::<Value>(data).is_ok(), "{data}");
    }
    text
}
