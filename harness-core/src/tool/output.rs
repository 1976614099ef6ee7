//! What a call gives back: a [`ToolOutput`] or a [`ToolError`].

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::BoxError;
use crate::message::{Document, Image};
use crate::session::PendingCall;
use crate::text::describe;

/// What [`Tool::call`](super::Tool::call) returns.
pub type ToolResult = Result<ToolOutput, ToolError>;

/// What a call gives the model. Make one from a string or a JSON value with `.into()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolOutput {
    pub(crate) text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) images: Vec<Image>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) documents: Vec<Document>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) payload: Option<Arc<Value>>,
    #[serde(skip)]
    pub(crate) later: bool,
    #[serde(skip)]
    pub(crate) command: Option<String>,
}

// What printed it is no part of what it says.
impl PartialEq for ToolOutput {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.images, self.later) == (&other.text, &other.images, other.later)
            && self.documents == other.documents
            && self.payload == other.payload
    }
}

impl ToolOutput {
    /// Any value, as JSON text.
    pub fn json(value: &impl Serialize) -> ToolResult {
        Ok(serde_json::to_string(value)?.into())
    }

    /// No result yet: the run pauses until its caller [supplies](crate::Session::answer) one.
    pub fn later() -> Self {
        Self { later: true, ..Self::default() }
    }

    /// Adds a picture.
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Adds a document. A text file joins the text, so that hooks see it and it is cut to size.
    pub fn with_document(mut self, document: Document) -> Self {
        match document.is_pdf() {
            true => self.documents.push(document),
            false => self.text += &document.to_text(),
        }
        self
    }

    /// Adds data for the run's caller alone, such as the rows behind a chart. It is logged, comes
    /// whole with the [call's event](crate::EventKind::CallFinished) and the
    /// [outcome](crate::Outcome::payloads), and is never sent to the model. One of over 16 MiB, or
    /// over 100 levels deep, fails the call.
    pub fn with_payload(self, payload: impl Into<Value>) -> Self {
        Self { payload: Some(Arc::new(payload.into())), ..self }
    }

    /// Its payload, if it has one.
    pub fn payload(&self) -> Option<&Value> {
        self.payload.as_deref().filter(|payload| !payload.is_null())
    }

    /// Says that the text is what this shell command printed, so that it is
    /// [cleaned](crate::LoopBuilder::clean_output) as Bash's is. Other results are only cut.
    pub fn printed_by(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its pictures.
    pub fn images(&self) -> &[Image] {
        &self.images
    }

    /// Its PDFs.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Value> for ToolOutput {
    fn from(value: Value) -> Self {
        value.to_string().into()
    }
}

impl From<Image> for ToolOutput {
    fn from(image: Image) -> Self {
        Self::default().with_image(image)
    }
}

impl From<Document> for ToolOutput {
    fn from(document: Document) -> Self {
        Self::default().with_document(document)
    }
}

/// Why a call failed. The model is shown the message and can try something else.
///
/// Any error or string converts into one, so `?` works in a tool. That is also why it is not
/// itself an [`Error`].
#[derive(Debug)]
pub struct ToolError {
    pub(crate) source: BoxError,
    pub(crate) shown: Option<String>,
    pub(crate) fatal: bool,
    command: Option<String>,
    /// Set when this is no failure: a subagent has paused for this call of its own.
    pub(crate) waits_for: Option<Box<PendingCall>>,
}

impl ToolError {
    /// Wraps an error or a message.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self { source: error.into(), shown: None, fatal: false, command: None, waits_for: None }
    }

    pub(crate) fn paused(call: PendingCall) -> Self {
        Self { waits_for: Some(Box::new(call)), ..Self::new("a subagent waits for an answer") }
    }

    /// Shows the model only `message`. The detail goes to `tracing`, and not into the session.
    pub fn shown_as(self, message: impl Into<String>) -> Self {
        Self { shown: Some(message.into()), ..self }
    }

    /// Says that the message is what this command printed, as [`ToolOutput::printed_by`] does.
    pub fn printed_by(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    /// What the model is shown.
    pub(crate) fn to_output(&self) -> ToolOutput {
        ToolOutput { command: self.command.clone(), ..self.to_string().into() }
    }

    /// Ends the run as failed, once the calls that are running have their results.
    pub fn fatal(self) -> Self {
        Self { fatal: true, ..self }
    }

    /// Whether it ends the run.
    pub fn is_fatal(&self) -> bool {
        self.fatal
    }

    /// The error inside.
    pub fn source(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.source
    }
}

/// Whether this is no failure: a subagent has paused, and its call will run again.
pub fn is_pause(error: &ToolError) -> bool {
    error.waits_for.is_some()
}

impl<E: Into<BoxError>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// What the model is shown.
impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shown {
            Some(message) => f.write_str(message),
            None => f.write_str(&describe(&*self.source)),
        }
    }
}
