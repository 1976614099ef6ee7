use std::sync::{Arc, Mutex};

use harness_core::Message;
use harness_core::message::{CallResult, CallStatus, Image};
use harness_core::model::{Delta, Request};
use harness_core::tool::ToolSpec;
use serde_json::json;

/// What a stream's reader is left with.
#[derive(Debug, Default)]
pub struct Heard {
    pub text: String,
    pub thinking: String,
    pub retries: usize,
}

pub fn listen(request: Request) -> (Request, Arc<Mutex<Heard>>) {
    let heard = Arc::new(Mutex::new(Heard::default()));
    let shared = heard.clone();
    let request = request.with_listener(move |delta| {
        let mut heard = shared.lock().unwrap();
        match delta {
            Delta::Text(text) => heard.text.push_str(text),
            Delta::Thinking(text) => heard.thinking.push_str(text),
            _ => *heard = Heard { retries: heard.retries + 1, ..Heard::default() },
        }
    });
    (request, heard)
}

pub fn hello() -> Request {
    Request::new([Message::user("Hello")])
}

pub fn lookup_spec() -> ToolSpec {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    ToolSpec::new("lookup", "Looks a number up.", schema)
}

/// A reply, and a result for each of its calls.
pub fn answered(reply: Message) -> Vec<Message> {
    let results = reply.calls().map(|call| CallResult::new(call, CallStatus::Done, "ok").into());
    [reply.clone()].into_iter().chain(results).collect()
}

pub fn image() -> Image {
    Image::from_bytes(b"GIF89a\x01\x00\x01\x00\x00\x00\x00\x00\x3b").unwrap()
}
