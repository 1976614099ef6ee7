//! AG-UI 1.0. This file reads requests, and `events` writes the stream.
//!
//! The protocol's messages are plain JSON here, so no crate of it is in the build. The price is
//! that only `tests/clients.sh`, with the real client, shows that they still fit.

mod events;

use harness_core::message::{Block, Role};
use harness_core::session::Answer;
use harness_core::tool::ToolSpec;
use harness_core::{Message, SessionId, ToolOutput};
use http::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::incoming::{self, Incoming, Prompt, Rejection, checked_id, text};
use super::live::Ending;
use super::response::{self, Pipe};
use super::start::Started;
use super::{Body, UserChats};
use events::Events;

const MAX_DECLARED_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    thread_id: String,
    run_id: String,
    messages: Vec<Value>,
    tools: Option<Vec<Value>>,
    resume: Option<Vec<Resume>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resume {
    interrupt_id: String,
    status: String,
    #[serde(default)]
    payload: Value,
}

impl UserChats {
    /// Answers the `POST` of an AG-UI client: a new message, a regeneration, the answers to
    /// interrupts or the results of a page's own tools. A bad request gets a 4xx status and a sentence.
    pub async fn ag_ui(&self, body: &[u8]) -> Response<Body> {
        let followed = async {
            let request: Request = incoming::parse(body)?;
            let started = self.start(self.read(&request)?).await?;
            let events = Events::starting(request.thread_id, request.run_id, request.messages);
            Ok(response::follow(started, events))
        };
        followed.await.unwrap_or_else(response::rejected)
    }

    /// For a page that has just loaded or lost its connection: a run that gives the thread's
    /// messages as a snapshot, and then the answer that is under way or the interrupts that are open.
    pub async fn ag_ui_reconnect(&self, thread: &str) -> Response<Body> {
        let run = self.chats.live.get(&self.session_id(thread));
        let (logged, page_tools) = match &run {
            Some(run) => (self.before(thread, run, 0).await, &run.page_tools),
            None => (self.logged(thread, 0).await, &self.chats.page_tools),
        };
        let logged = match logged {
            Ok(logged) => logged,
            Err(error) => return response::rejected(error.into()),
        };
        let encoder = Events::for_stored(thread.into(), SessionId::random().to_string());
        let mut pipe = Pipe { translator: self.translator(page_tools), encoder };
        pipe.replay(&logged);
        pipe.encoder.restart_with_snapshot();
        match run {
            Some(run) => response::follow(
                Started { run, translator: pipe.translator, missed: Vec::new() },
                pipe.encoder,
            ),
            None => pipe.finish(Ending::Paused),
        }
    }

    fn read(&self, request: &Request) -> Result<Incoming, Rejection> {
        let attempt = Some(checked_id(&request.run_id, "the run's id")?);
        let prompt = (request.messages.last().filter(|last| last["role"] == "user"))
            .map(|last| Prompt::new(text(&last["id"]), blocks(&last["content"])?, attempt));
        let approvals = request.resume.iter().flatten().map(approval);
        let mut decisions = approvals.collect::<Result<Vec<_>, _>>()?;
        let since_reply = request.messages.iter().rev().take_while(|it| it["role"] != "assistant");
        decisions.extend(since_reply.filter(|it| it["role"] == "tool").filter_map(result));
        Ok(Incoming {
            chat: checked_id(&request.thread_id, "the thread's id")?,
            prompt: prompt.transpose()?,
            decisions,
            declared_tools: self.declared(request.tools.as_deref().unwrap_or_default())?,
        })
    }

    fn declared(&self, tools: &[Value]) -> Result<Vec<ToolSpec>, Rejection> {
        if tools.iter().map(|tool| tool.to_string().len()).sum::<usize>() > MAX_DECLARED_BYTES {
            return Err(Rejection::bad(format!(
                "the tools take over {} KiB",
                MAX_DECLARED_BYTES >> 10
            )));
        }
        let is_new =
            |tool: &&Value| !self.chats.page_tools.iter().any(|name| tool["name"] == **name);
        let spec = |tool: &Value| {
            let name = text(&tool["name"]);
            if !self.chats.accepts_declared_tools {
                return Err(Rejection::bad(format!(
                    "this server does not take the tool {name:.100?}; it needs `page_tools` or `accept_declared_tools`"
                )));
            }
            let schema = tool.get("parameters").cloned().unwrap_or(json!({"type": "object"}));
            Ok(ToolSpec::new(name, text(&tool["description"]), schema))
        };
        tools.iter().filter(is_new).map(spec).collect()
    }
}

fn blocks(content: &Value) -> Result<Vec<Block>, Rejection> {
    let block = |part: &Value| {
        let (source, name) = (&part["source"], text(&part["metadata"]["filename"]));
        let (value, media_type) = (text(&source["value"]), text(&source["mimeType"]));
        match (text(&part["type"]), text(&source["type"])) {
            ("text", _) => Ok(Block::text(text(&part["text"]))),
            (_, "data") => incoming::file(value, media_type, name),
            _ => incoming::file_at(value, media_type, name),
        }
    };
    match content {
        Value::Array(parts) => parts.iter().map(block).collect(),
        plain => Ok(vec![Block::text(text(plain))]),
    }
}

fn approval(resume: &Resume) -> Result<(String, Answer), Rejection> {
    let Resume { interrupt_id, status, payload } = resume;
    let answer = match (status.as_str(), payload["approved"].as_bool()) {
        // To run the old arguments would not be what the user approved.
        _ if !payload["editedArgs"].is_null() => {
            return Err(Rejection::bad(
                "a call's arguments cannot be edited; deny it, and say why",
            ));
        }
        ("resolved", Some(true)) => Answer::Approve,
        ("resolved", Some(false)) | ("cancelled", _) => Answer::deny(text(&payload["reason"])),
        _ => {
            return Err(Rejection::bad(
                r#"resolve an interrupt with {"approved": true or false}, or cancel it"#,
            ));
        }
    };
    Ok((interrupt_id.clone(), answer))
}

fn result(message: &Value) -> Option<(String, Answer)> {
    let answer = match (message["error"].as_str(), blocks(&message["content"])) {
        (Some(error), _) => Answer::Error(error.into()),
        (None, Err(Rejection(_, problem))) => Answer::Error(problem),
        (None, Ok(blocks)) => {
            let text = Message::new(Role::User, blocks.clone()).text();
            Answer::Output(blocks.into_iter().fold(ToolOutput::from(text), |output, block| {
                match block {
                    Block::Image(image) => output.with_image(image),
                    Block::Document(pdf) => output.with_document(pdf),
                    _ => output,
                }
            }))
        }
    };
    Some((message["toolCallId"].as_str()?.into(), answer))
}
