//! Responses recorded from the real services, in the folder that `HARNESS_RECORDINGS` names.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_core::message::{Block, CallResult, CallStatus};
use harness_core::model::{ModelError, ModelErrorKind, Reply, Request, StopReason};
use harness_core::{Message, Model, Usage};
use harness_providers::{ApiModel, RetryPolicy, model};
use serde_json::{Value, json};

use crate::server::{Answer, Server};
use crate::support::{Heard, listen};

struct Recording {
    /// Its path without any extension.
    stem: PathBuf,
    name: String,
    body: Vec<u8>,
    expected: Value,
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn recordings() -> Vec<Recording> {
    let root = std::env::var_os("HARNESS_RECORDINGS").expect("set HARNESS_RECORDINGS");
    let folders =
        fs::read_dir(root).unwrap().filter_map(|entry| fs::read_dir(entry.ok()?.path()).ok());
    let mut found = Vec::new();
    for path in folders.flatten().map(|entry| entry.unwrap().path()) {
        let Some(stem) = path.to_str().unwrap().strip_suffix(".expected.json") else { continue };
        let kinds = ["sse", "eventstream", "json"];
        let body = kinds.iter().find_map(|kind| fs::read(format!("{stem}.{kind}")).ok());
        let name = stem.rsplit('/').next().unwrap().to_owned();
        found.push(Recording {
            stem: stem.into(),
            name,
            body: body.unwrap(),
            expected: read_json(&path),
        });
    }
    assert!(!found.is_empty(), "the folder holds no recordings");
    found
}

impl Recording {
    fn answer(&self) -> Answer {
        let answer =
            Answer::new(self.expected["status"].as_u64().unwrap() as u16, self.body.clone());
        match self.expected["error"]["type"].as_str() {
            Some(name) if self.expected["api"] == "bedrock" => {
                answer.header("x-amzn-errortype", name)
            }
            _ => answer,
        }
    }

    fn model(&self, server: &Server) -> ApiModel {
        let provider = match (self.expected["api"].as_str().unwrap(), self.name.split('-').next()) {
            ("openai-chat", Some(vendor @ ("deepseek" | "openrouter"))) => vendor,
            ("openai-chat", Some("azure")) => "azure-chat",
            (_, Some(cloud @ ("azure" | "vertex"))) => cloud,
            ("openai-responses", _) => "openai",
            (api, _) => api,
        };
        let is_resold = self.expected["api"] == "anthropic" && provider != "anthropic";
        let name = if is_resold || provider == "bedrock" { "claude-recorded" } else { "recorded" };
        let builder = model(format!("{provider}/{name}")).base_url(&server.url).no_api_key();
        let builder = if provider == "vertex" { builder.project("recorded") } else { builder };
        builder.retry(RetryPolicy::never()).build().unwrap()
    }

    fn check(&self, result: &Result<Reply, ModelError>, heard: &Heard) {
        let (expected, name) = (&self.expected, self.stem.display());
        let words = |field: &str| expected[field].as_str().unwrap_or_default();
        assert_eq!(heard.text, [words("text"), words("refusal")].concat(), "{name}");
        assert_eq!(heard.thinking, words("reasoning"), "{name}");
        let usage = match result {
            Ok(reply) => reply.usage,
            Err(error) => error.spend().map(|spend| spend.usage),
        };
        let counters = |usage: Usage| {
            json!({
                "input_total": usage.total_input(),
                "cache_read": usage.cache_read,
                "cache_write": usage.cache_write,
                "output": usage.output,
            })
        };
        // Expected values stop short of an error event, but tokens that it reports were still spent.
        let in_error =
            (self.name == "openrouter-mid-stream-error").then(|| counters(Usage::new(43, 10)));
        assert_eq!(
            usage.map_or(Value::Null, counters),
            in_error.unwrap_or(expected["usage"].clone()),
            "{name}"
        );

        if let Some(message) = expected["error"]["message"].as_str() {
            let error = result.as_ref().expect_err(&self.name);
            let start = message.lines().next().unwrap().trim_end_matches(['.', ' ']);
            assert!(error.to_string().contains(start), "{name}: {error}");
            let (kind, retryable) = self.error_kind();
            assert_eq!((error.kind(), error.is_retryable()), (kind, retryable), "{name}");
            return;
        }
        let reply = result.as_ref().unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(reply.message.text(), heard.text, "{name}");
        let thinking = reply.message.content().iter().filter_map(|block| match block {
            Block::Thinking { text, .. } => Some(text.as_str()),
            _ => None,
        });
        assert_eq!(thinking.collect::<String>(), heard.thinking, "{name}");
        let calls = reply.message.calls().map(|call| {
            let id = Some(&call.id).filter(|id| !id.is_empty());
            let mut found = json!({"id": id, "name": call.name, "arguments": call.input().ok()});
            if call.input().is_err() {
                found["arguments_raw"] = call.arguments.as_str().into();
            }
            found
        });
        assert_eq!(calls.collect::<Value>(), expected["tool_calls"], "{name}");
        if let Some(searches) = expected["web_searches"].as_u64() {
            assert_eq!(reply.searches.len() as u64, searches, "{name}");
            assert_eq!(reply.citations.is_empty(), searches == 0, "{name}");
        }
        let stop = match words("stop_reason") {
            "length" | "max_tokens" | "MAX_TOKENS" | "max_output_tokens" => StopReason::MaxTokens,
            "model_context_window_exceeded" => StopReason::MaxTokens,
            "guardrail_intervened" | "content_filtered" => StopReason::Refusal,
            "pause_turn" => StopReason::Paused,
            _ if !words("refusal").is_empty() => StopReason::Refusal,
            _ => StopReason::Complete,
        };
        assert_eq!(reply.stop, stop, "{name}");
    }

    fn error_kind(&self) -> (ModelErrorKind, bool) {
        use ModelErrorKind::*;
        match self.name.as_str() {
            name if name.ends_with("context-too-long") => (ContextTooLong, false),
            name if name.contains("429") => (RateLimit, true),
            "401-bad-key" => (Authentication, false),
            "mid-stream-quota-error" => (Quota, false),
            "groq-mid-stream-error" => (BrokenStream, true),
            "llamacpp-500" | "openrouter-mid-stream-error" => (BadRequest, false),
            _ if self.expected["error"]["type"] == "ValidationException" => (BadRequest, false),
            name if name.starts_with("403") => (Authentication, false),
            other => panic!("say which kind of error {other} is"),
        }
    }
}

#[tokio::test]
#[ignore = "needs HARNESS_RECORDINGS"]
async fn every_recording_gives_its_values_whole_and_split_at_any_byte() {
    // Pieces of one byte cut at every byte at once. Two-way cuts are sampled unless asked for.
    let most_cuts = if std::env::var_os("HARNESS_EVERY_CUT").is_some() { usize::MAX } else { 10 };
    for recording in recordings() {
        let next = Arc::new(Mutex::new(recording.answer()));
        let served = next.clone();
        let server = Server::start(move |_, _| served.lock().unwrap().clone()).await;
        let model = recording.model(&server);
        let length = recording.body.len();
        let pieces = [length, 1, 7, 64].map(|size| recording.answer().in_pieces_of(size));
        let cuts = (1..length).step_by(length.div_ceil(most_cuts));
        let mut whole = None;
        for answer in pieces.into_iter().chain(cuts.map(|at| recording.answer().split_at(at))) {
            *next.lock().unwrap() = answer;
            let (request, heard) = listen(Request::new([Message::user("Hello")]));
            let result = model.respond(request).await;
            recording.check(&result, &heard.lock().unwrap());
            let reply = result.ok();
            assert_eq!(*whole.get_or_insert_with(|| reply.clone()), reply, "{}", recording.name);
        }
    }
}

#[tokio::test]
#[ignore = "needs HARNESS_RECORDINGS"]
async fn recorded_replies_go_back_as_the_real_services_accepted_them() {
    let mut compared = 0;
    for recording in recordings() {
        let accepted = recording.stem.with_extension("request.json");
        if !accepted.exists() {
            continue;
        }
        let server = Server::script([recording.answer()]).await;
        let model = recording.model(&server);
        let mut history = vec![Message::user("Hello")];
        let reply = model.respond(Request::new(history.clone())).await.unwrap().message;
        history.push(reply.clone());
        history
            .extend(reply.calls().map(|call| CallResult::new(call, CallStatus::Done, "ok").into()));
        model.respond(Request::new(history)).await.unwrap();
        let mut accepted = replay(read_json(&accepted));
        // After a reply without calls, the recorded user went on in words of their own.
        accepted.pop_if(|last| reply.calls().next().is_none() && last["role"] == "user");
        let mut sent = replay(server.last().body);
        sent.pop_if(|last| reply.calls().next().is_none() && last["role"] == "user");
        assert_eq!(sent, accepted, "{}", recording.name);
        compared += 1;
    }
    assert!(compared > 0);
}

/// What follows the prompt, without the results' own text and what each client is free to vary.
fn replay(mut body: Value) -> Vec<Value> {
    fn normalise(value: &mut Value) {
        match value {
            Value::Array(items) => {
                items.retain(|item| item.get("cachePoint").is_none());
                items.iter_mut().for_each(normalise);
            }
            Value::Object(fields) => {
                let is_result = fields.contains_key("tool_call_id")
                    || fields.contains_key("tool_use_id")
                    || fields.contains_key("toolUseId");
                fields.retain(|name, value| {
                    let free = ["index", "status", "format", "cache_control", "output", "response"]
                        .contains(&&**name);
                    !(free || value.is_null() || is_result && name == "content")
                });
                if let Some(Value::String(arguments)) = fields.get("arguments") {
                    fields["arguments"] = serde_json::from_str(arguments).unwrap();
                }
                if let Some(Value::String(signature)) = fields.get_mut("thoughtSignature") {
                    *signature = signature.replace('-', "+").replace('_', "/");
                }
                fields.values_mut().for_each(normalise);
            }
            _ => {}
        }
    }
    normalise(&mut body);
    let list = ["messages", "input", "contents"].iter().find_map(|name| body[name].as_array());
    list.unwrap().iter().skip_while(|item| item["role"] != "user").skip(1).cloned().collect()
}
