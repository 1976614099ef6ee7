//! A Chat Completions server on loopback, which answers at once after it is released.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::post;
use harness_core::BoxError;
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;

pub(crate) const TURNS: usize = 20;

pub(crate) struct ModelServer {
    pub(crate) url: String,
    stage: Arc<Stage>,
    server: JoinHandle<std::io::Result<()>>,
}

#[derive(Default)]
struct Stage {
    was_asked: AtomicBool,
    flood: Notify,
    waiting: watch::Sender<usize>,
    is_released: watch::Sender<bool>,
}

impl ModelServer {
    pub(crate) fn start() -> Result<Self, BoxError> {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let (url, stage) = (format!("http://{}", socket.local_addr()?), Arc::<Stage>::default());
        let router = Router::new().fallback(post(respond)).with_state(stage.clone());
        let server = tokio::spawn(axum::serve(socket.listen(4096)?, router).into_future());
        Ok(Self { url, stage, server })
    }

    /// Answers the first request with 12 MiB of text that breaks off. Clients are sent the text,
    /// but it joins no conversation, as the request is made again.
    pub(crate) async fn flood(&self) {
        self.stage.flood.notify_one();
        self.has_waiting(1).await;
    }

    pub(crate) async fn has_waiting(&self, requests: usize) {
        let _ = self.stage.waiting.subscribe().wait_for(|waiting| *waiting >= requests).await;
    }

    pub(crate) fn release(&self) {
        self.stage.is_released.send_replace(true);
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn respond(State(stage): State<Arc<Stage>>, request: String) -> impl IntoResponse {
    let body = if stage.was_asked.swap(true, Ordering::Relaxed) {
        stage.waiting.send_modify(|waiting| *waiting += 1);
        let _ = stage.is_released.subscribe().wait_for(|is_released| *is_released).await;
        reply(request.matches("tool_call_id").count(), request.len() / 4)
    } else {
        stage.flood.notified().await;
        chunk(json!({ "content": "x".repeat(64 << 10) })).repeat(192)
    };
    ([("content-type", "text/event-stream")], body)
}

/// 1 KiB of text in eight pieces, and a call unless this is the last turn.
fn reply(calls_so_far: usize, input_tokens: usize) -> String {
    let mut body =
        chunk(json!({ "content": "I am checking on it right away. ".repeat(4) })).repeat(8);
    let is_last = calls_so_far + 1 >= TURNS;
    if !is_last {
        let function =
            json!({ "name": "find_order", "arguments": format!(r#"{{"id":{calls_so_far}}}"#) });
        let call =
            json!({ "index": 0, "id": format!("call_{calls_so_far}"), "function": function });
        body += &chunk(json!({ "tool_calls": [call] }));
    }
    let end = json!({
        "choices": [{ "index": 0, "delta": {}, "finish_reason": if is_last { "stop" } else { "tool_calls" } }],
        "usage": { "prompt_tokens": input_tokens, "completion_tokens": 270 },
    });
    format!("{body}data: {end}\n\ndata: [DONE]\n\n")
}

fn chunk(delta: Value) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta }] }))
}
