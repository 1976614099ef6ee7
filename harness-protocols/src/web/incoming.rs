//! What is taken from a client's request, whatever its protocol, and why one is turned away.

use base64::prelude::{BASE64_STANDARD, Engine};
use harness_core::Message;
use harness_core::message::{Block, Document, Image, Role};
use harness_core::session::{Answer, SessionError};
use harness_core::store::StoreError;
use harness_core::tool::ToolSpec;
use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_ID_BYTES: usize = 256;

pub(super) struct Incoming {
    pub(super) chat: String,
    pub(super) prompt: Option<Prompt>,
    /// What the client says of calls, by their ids. Only those that it was asked about count.
    pub(super) decisions: Vec<(String, Answer)>,
    pub(super) declared_tools: Vec<ToolSpec>,
}

/// The client's last message, if that is the user's.
pub(super) struct Prompt {
    pub(super) id: String,
    pub(super) message: Message,
    /// A message that is known already asks for another answer, unless it comes with the attempt
    /// that it had before or with none. Then the request was only sent twice.
    pub(super) attempt: Option<String>,
}

impl Prompt {
    pub(super) fn new(
        id: &str,
        mut blocks: Vec<Block>,
        attempt: Option<String>,
    ) -> Result<Self, Rejection> {
        blocks.retain(|block| !matches!(block, Block::Text { text, .. } if text.trim().is_empty()));
        if blocks.is_empty() {
            return Err(Rejection::bad("the message is empty"));
        }
        let id = checked_id(id, "the message's id")?;
        Ok(Self { id, message: Message::new(Role::User, blocks), attempt })
    }
}

/// A request that starts no run.
pub(super) struct Rejection(pub(super) StatusCode, pub(super) String);

impl Rejection {
    pub(super) fn bad(problem: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, problem.into())
    }
}

impl From<SessionError> for Rejection {
    fn from(error: SessionError) -> Self {
        let (status, problem) = match error {
            SessionError::Store(StoreError::NotFound { .. }) => {
                (StatusCode::NOT_FOUND, "there is no such chat")
            }
            SessionError::Store(StoreError::Busy { .. }) => {
                (StatusCode::CONFLICT, "the chat is busy with another request; try again")
            }
            error => {
                tracing::error!(%error, "a chat's session could not be used");
                (StatusCode::INTERNAL_SERVER_ERROR, "the chat could not be opened")
            }
        };
        Self(status, problem.into())
    }
}

pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Rejection> {
    if body.len() > MAX_BODY_BYTES {
        let problem = format!("the request is over {} MiB", MAX_BODY_BYTES >> 20);
        return Err(Rejection(StatusCode::PAYLOAD_TOO_LARGE, problem));
    }
    serde_json::from_slice(body).map_err(|error| {
        Rejection::bad(format!("the request is not as its protocol says: {error}"))
    })
}

pub(super) fn checked_id(id: &str, what: &str) -> Result<String, Rejection> {
    match id.len() {
        1..=MAX_ID_BYTES => Ok(id.into()),
        _ => Err(Rejection::bad(format!("{what} must have 1 to {MAX_ID_BYTES} bytes"))),
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A file that came inside the request. An address is never fetched.
pub(super) fn file_at(url: &str, media_type: &str, name: &str) -> Result<Block, Rejection> {
    let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (own_type, base64) =
        data.ok_or_else(|| Rejection::bad("send a file as a data URL in base64; none is fetched"))?;
    file(base64, if media_type.is_empty() { own_type } else { media_type }, name)
}

pub(super) fn file(base64: &str, media_type: &str, name: &str) -> Result<Block, Rejection> {
    let unfit = |problem: &dyn std::fmt::Display| {
        let problem = format!("the file {name:.100} ({media_type:.100}) cannot be used: {problem}");
        Rejection(StatusCode::UNSUPPORTED_MEDIA_TYPE, problem)
    };
    let bytes = BASE64_STANDARD.decode(base64).map_err(|error| unfit(&error))?;
    if media_type.starts_with("image/") {
        return Image::from_bytes(&bytes).map(Block::Image).map_err(|error| unfit(&error));
    }
    if media_type == "application/pdf" || bytes.starts_with(b"%PDF-") {
        return Document::from_pdf(name, &bytes)
            .map(Block::Document)
            .map_err(|error| unfit(&error));
    }
    match String::from_utf8(bytes) {
        Ok(text) if media_type.starts_with("text/") || media_type == "application/json" => Ok(
            Block::text(format!("The file {name:?}:\n{}\n", text.trim_start_matches('\u{feff}'))),
        ),
        _ => Err(unfit(&"send a picture, a PDF, or text in UTF-8")),
    }
}
