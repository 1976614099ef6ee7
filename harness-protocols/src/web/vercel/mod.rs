//! Vercel's UI message stream, which `useChat` of the `ai` package reads.
//!
//! This file reads requests, and `chunks` writes the stream. `messages` folds those same chunks
//! into a stored chat's messages, so a reloaded page shows what a live one did. The price is that
//! each load translates the whole log again.

mod chunks;
mod messages;

use harness_core::message::Block;
use harness_core::session::Answer;
use harness_core::{SessionId, ToolOutput};
use http::{HeaderValue, Response};
use serde::Deserialize;
use serde_json::Value;

use super::incoming::{self, Incoming, Prompt, Rejection, checked_id, text};
use super::response::{self, Encoder, Pipe};
use super::start::Started;
use super::{Body, UserChats};
use chunks::Chunks;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    id: String,
    /// A page may send its last message alone, as `message`.
    #[serde(default)]
    messages: Vec<UiMessage>,
    message: Option<UiMessage>,
    trigger: Option<String>,
    message_id: Option<String>,
}

#[derive(Deserialize)]
struct UiMessage {
    id: String,
    role: String,
    parts: Vec<Value>,
}

impl UserChats {
    /// Answers the `POST` of a Vercel chat client: a new message, an edit, a regeneration, an
    /// approval or the result of a page's own tool. A bad request gets a 4xx status and a sentence.
    pub async fn vercel(&self, body: &[u8]) -> Response<Body> {
        let started = async { self.start(read(incoming::parse(body)?)?).await };
        started.await.map_or_else(response::rejected, follow)
    }

    /// Answers `GET …/CHAT/stream`: the answer that is under way, from its start, or else 204.
    pub async fn vercel_reconnect(&self, chat: &str) -> Response<Body> {
        let Some(run) = self.chats.live.get(&self.session_id(chat)) else {
            return response::no_content();
        };
        match self.before(chat, &run, run.prompt_at).await {
            Ok(missed) => {
                follow(Started { translator: self.translator(&run.page_tools), run, missed })
            }
            Err(error) => response::rejected(error.into()),
        }
    }

    /// A chat as a JSON list of `UIMessage`s, for a page that has just loaded. It is empty for a new one.
    pub async fn vercel_messages(&self, chat: &str) -> Response<Body> {
        let events = match self.logged(chat, 0).await {
            Ok(events) => events,
            Err(error) => return response::rejected(error.into()),
        };
        let translator = self.translator(&self.chats.page_tools);
        let mut pipe = Pipe { translator, encoder: Chunks::with_prompts() };
        pipe.replay(&events);
        response::json(messages::fold(pipe.encoder.take()).into())
    }
}

fn follow(started: Started) -> Response<Body> {
    let mut response = response::follow(started, Chunks::default());
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    response
}

fn read(request: Request) -> Result<Incoming, Rejection> {
    let Request { id, mut messages, message, trigger, message_id } = request;
    let last = message.or(messages.pop()).ok_or_else(|| Rejection::bad("there is no message"))?;
    let (mut prompt, mut decisions) = (None, Vec::new());
    match last.role.as_str() {
        "user" => {
            let is_edit = message_id.is_some_and(|edited| edited == last.id);
            let is_again = is_edit || trigger.is_some_and(|it| it == "regenerate-message");
            let blocks = last.parts.iter().map(block).collect::<Result<_, _>>()?;
            let attempt = is_again.then(|| SessionId::random().to_string());
            prompt = Some(Prompt::new(&last.id, blocks, attempt)?);
        }
        "assistant" => decisions.extend(last.parts.iter().filter_map(decision)),
        _ => return Err(Rejection::bad("the last message must be the user's or the assistant's")),
    }
    Ok(Incoming {
        chat: checked_id(&id, "the chat's id")?,
        prompt,
        decisions,
        declared_tools: Vec::new(),
    })
}

fn block(part: &Value) -> Result<Block, Rejection> {
    match text(&part["type"]) {
        "text" => Ok(Block::text(text(&part["text"]))),
        "file" => {
            incoming::file_at(text(&part["url"]), text(&part["mediaType"]), text(&part["filename"]))
        }
        other => Err(Rejection::bad(format!("a message cannot have a part of type {other:.100?}"))),
    }
}

fn decision(part: &Value) -> Option<(String, Answer)> {
    let (approval, id) = (&part["approval"], part["toolCallId"].as_str()?);
    let answer = match part["state"].as_str()? {
        "approval-responded" if approval["id"] == id => match approval["approved"].as_bool()? {
            true => Answer::Approve,
            false => Answer::deny(text(&approval["reason"])),
        },
        "output-available" => Answer::Output(match &part["output"] {
            Value::String(text) => text.as_str().into(),
            other => ToolOutput::from(other.clone()),
        }),
        "output-error" => Answer::Error(text(&part["errorText"]).into()),
        _ => return None,
    };
    Some((id.into(), answer))
}
