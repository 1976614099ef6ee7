//! What the tests share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use harness_core::message::{CallResult, CallStatus, Image};
use harness_core::model::{Delta, Request};
use harness_core::tool::ToolSpec;
use harness_core::{AllowAll, Loop, LoopBuilder, Message, Model, tool_fn};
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
            Delta::Arguments(..) | Delta::Search(_) => {}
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

/// A loop whose one tool, `lookup`, notes each `n` that it is called with.
pub fn agent(model: impl Model) -> (LoopBuilder, Arc<Mutex<Vec<u64>>>) {
    let ran = Arc::new(Mutex::new(Vec::new()));
    let log = ran.clone();
    let lookup =
        tool_fn("lookup", "Looks a number up.", async move |input: HashMap<String, u64>, _| {
            log.lock().unwrap().push(input["n"]);
            Ok(format!("Entry {} is blue.", input["n"]).into())
        });
    (Loop::builder(model, AllowAll).instructions("Be brief.").tool(lookup), ran)
}

/// A body without its cache breakpoints, which move from one request to the next.
pub fn unmarked(raw: &str) -> String {
    raw.replace(r#","cache_control":{"type":"ephemeral"}"#, "")
        .replace(r#",{"cachePoint":{"type":"default"}}"#, "")
}

/// Runs the test called `name` again in a process that has only these variables, where `body` runs.
pub async fn in_environment(
    name: &str,
    variables: &[(&str, &str)],
    body: impl Future<Output = ()>,
) {
    const MARK: &str = "HARNESS_TEST_IN_OWN_ENVIRONMENT";
    if std::env::var_os(MARK).is_some() {
        return body.await;
    }
    let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
    child
        .args(["--include-ignored", "--exact", name])
        .env_clear()
        .env(MARK, "1")
        .envs(variables.iter().copied());
    let report = String::from_utf8(child.output().await.unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
}
