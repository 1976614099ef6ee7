//! The parts of a message: text, thinking, calls and their results.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Document, Image};
use crate::TokenCounter;

/// One part of a [`Message`](super::Message).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Block {
    /// Plain text.
    #[non_exhaustive]
    Text {
        /// The text.
        text: String,
        /// What the provider wants back with it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        data: Option<ProviderData>,
    },
    /// The model's reasoning.
    #[non_exhaustive]
    Thinking {
        /// The readable part, which may be empty.
        text: String,
        /// Its signature or encrypted form. The loop drops this once anything before it changes,
        /// unless it is [portable](ProviderData::portable).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        data: Option<ProviderData>,
    },
    /// A picture.
    Image(Image),
    /// The model asks for a tool.
    Call(ToolCall),
    /// What came of a call.
    Result(CallResult),
    /// A block that only its provider understands. In a user's message it is sent as it is, to the
    /// provider that its origin names, such as `anthropic`.
    Opaque(ProviderData),
    /// A PDF or a text file.
    Document(Document),
}

impl Block {
    /// What a picture is taken to cost.
    pub(crate) const IMAGE_TOKENS: u64 = 1_600;

    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), data: None }
    }

    /// The model's reasoning.
    pub fn thinking(text: impl Into<String>) -> Self {
        Self::Thinking { text: text.into(), data: None }
    }

    /// Attaches provider data to text, thinking or a call. Other blocks carry none.
    pub fn with_data(mut self, provider_data: ProviderData) -> Self {
        if let Self::Text { data, .. }
        | Self::Thinking { data, .. }
        | Self::Call(ToolCall { data, .. }) = &mut self
        {
            *data = Some(provider_data);
        }
        self
    }

    pub(super) fn tokens(&self, counter: &dyn TokenCounter) -> u64 {
        const CALL_FRAMING: u64 = 12;
        match self {
            Self::Text { text, .. } | Self::Thinking { text, .. } => counter.count(text),
            Self::Image(_) => Self::IMAGE_TOKENS,
            Self::Document(document) => document.tokens(counter),
            Self::Call(call) => {
                CALL_FRAMING + counter.count(&call.name) + counter.count(&call.arguments)
            }
            Self::Result(result) => {
                CALL_FRAMING + result.content.iter().map(|block| block.tokens(counter)).sum::<u64>()
            }
            Self::Opaque(data) => counter.count(&data.value.to_string()),
        }
    }
}

impl From<Image> for Block {
    fn from(image: Image) -> Self {
        Self::Image(image)
    }
}

impl From<Document> for Block {
    fn from(document: Document) -> Self {
        Self::Document(document)
    }
}

impl From<ToolCall> for Block {
    fn from(call: ToolCall) -> Self {
        Self::Call(call)
    }
}

pub(super) fn joined_text(blocks: &[Block]) -> String {
    let mut joined = String::new();
    for block in blocks {
        match block {
            Block::Text { text, .. } => joined.push_str(text),
            Block::Result(result) => joined.push_str(&result.text()),
            _ => {}
        }
    }
    joined
}

/// Data that must go back unchanged to the provider that sent it, and to no other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProviderData {
    /// Who sent it, in whatever form that [`Model`](crate::Model) will recognise.
    pub origin: String,
    /// The data.
    pub value: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) portable: bool,
}

impl ProviderData {
    /// Tags `value` with its origin.
    pub fn new(origin: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { origin: origin.into(), value: value.into(), portable: false }
    }

    /// Marks it as good whatever comes before it, so that thinking keeps it through a compaction.
    pub fn portable(self) -> Self {
        Self { portable: true, ..self }
    }
}

/// A call, as the model wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs it with its result. The loop replaces an id that is empty or already in use.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// JSON text, which may be empty or malformed.
    pub arguments: String,
    /// What the provider wants back with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<ProviderData>,
}

impl ToolCall {
    /// A call whose `arguments` are JSON text.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into(), data: None }
    }

    /// The arguments as JSON. No arguments at all read as an empty object.
    pub fn input(&self) -> Result<Value, serde_json::Error> {
        match self.arguments.trim() {
            "" | "null" => Ok(Value::Object(Default::default())),
            json => serde_json::from_str(json),
        }
    }
}

/// What came of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallResult {
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// How it ended.
    pub status: CallStatus,
    /// Text, images and documents for the model.
    pub content: Vec<Block>,
}

impl CallResult {
    /// The result of `call`.
    pub fn new(call: &ToolCall, status: CallStatus, text: impl Into<String>) -> Self {
        Self {
            id: call.id.clone(),
            name: call.name.clone(),
            status,
            content: vec![Block::text(text)],
        }
    }

    /// Whether it ended in any way but [`CallStatus::Done`].
    pub fn is_error(&self) -> bool {
        self.status != CallStatus::Done
    }

    /// Its text, joined with nothing between.
    pub fn text(&self) -> String {
        joined_text(&self.content)
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallStatus {
    /// The tool ran and succeeded.
    Done,
    /// The tool ran and gave an error, panicked or timed out.
    Failed,
    /// It named no known tool, or its arguments were cut short or did not fit. Nothing ran.
    Invalid,
    /// A hook, the policy or the approver refused it. Nothing ran.
    Denied,
    /// It was stopped part of the way through, and may have had effects.
    Interrupted,
    /// The run was stopped before its turn came. Nothing ran.
    NotStarted,
}
