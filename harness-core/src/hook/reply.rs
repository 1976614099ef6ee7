//! [`BeforeReply`]: the event with which a guardrail changes or withholds a reply.

use crate::message::{Block, Role};
use crate::model::Reply;
use crate::{Message, RunContext};

/// The model has replied, and nothing of the reply is logged or acted on yet.
///
/// Its text has been streamed already, unless a hook [holds it](crate::Hook::holds_text). If the
/// reply is then changed or withheld, a [`Retry`](crate::EventKind::Retry) event voids that text.
#[derive(Debug)]
pub struct BeforeReply {
    pub(crate) run: RunContext,
    pub(crate) reply: Reply,
    pub(crate) is_changed: bool,
    pub(crate) verdict: Option<Withheld>,
}

/// Why a reply goes no further.
#[derive(Debug)]
pub(crate) enum Withheld {
    SentBack(String),
    Refused(String),
}

impl BeforeReply {
    pub(crate) fn new(run: RunContext, reply: Reply) -> Self {
        Self { run, reply, is_changed: false, verdict: None }
    }

    /// The reply as earlier hooks left it, with its thinking and its calls.
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    /// Its text alone, which is empty in a reply that only makes calls.
    pub fn text(&self) -> String {
        self.reply.message.text()
    }

    /// Replaces its text, and drops its thinking and its sources, which may say the same. Its calls
    /// stay. The original is not logged. Giving the text that it has changes nothing.
    pub fn set_text(&mut self, text: impl Into<String>) {
        let text = text.into();
        if text != self.text() {
            let calls = self.reply.message.calls().cloned().map(Block::Call);
            let text = (!text.is_empty()).then(|| Block::text(text));
            let message = Message::new(Role::Assistant, text.into_iter().chain(calls));
            self.set_message(message.without_reasoning().unwrap_or(message));
        }
    }

    /// Replaces all of it, calls too. The original is not logged.
    pub fn set_message(&mut self, message: Message) {
        (self.reply.message, self.is_changed) = (message, true);
        (self.reply.searches, self.reply.citations) = Default::default();
    }

    /// Drops it, and asks the model again with `reason`. The reason is logged, so do not quote what
    /// must not be. After [too many](crate::Limits::send_backs) in a row, the reply is refused.
    pub fn send_back(&mut self, reason: impl Into<String>) {
        self.verdict.get_or_insert(Withheld::SentBack(reason.into()));
    }

    /// Drops it and halts the run, whose outcome has the [refusal](crate::Outcome::refusal).
    pub fn refuse(&mut self, reason: impl Into<String>) {
        self.verdict = Some(Withheld::Refused(reason.into()));
    }

    /// Why it was refused, if it was.
    pub fn refusal(&self) -> Option<&str> {
        match &self.verdict {
            Some(Withheld::Refused(reason)) => Some(reason),
            _ => None,
        }
    }

    /// Why it was sent back, if it was.
    pub fn objection(&self) -> Option<&str> {
        match &self.verdict {
            Some(Withheld::SentBack(reason)) => Some(reason),
            _ => None,
        }
    }
}
