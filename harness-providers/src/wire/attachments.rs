//! Blocks that not every model takes: documents, and what the user wrote in a provider's own form,
//! such as a file's id.

use std::borrow::Cow;

use harness_core::Message;
use harness_core::message::{Block, Document, Role};
use harness_core::model::ModelErrorKind;

use super::Target;
use super::history::is_blank;
use crate::failure::{Failure, Fallible};
use crate::preset::Api;

const LEFT_OUT: &str = "[An attachment was here, in a form that this model does not take.]";

impl Target {
    /// The origin of a block that cannot go to this model. One for its provider or its name can.
    fn foreign<'a>(&self, block: &'a Block) -> Option<&'a str> {
        let Block::Opaque(data) = block else { return None };
        let rest = self.origin.strip_prefix(&data.origin);
        let is_own = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '@']));
        (!is_own).then_some(&data.origin)
    }

    /// Whether a document goes as a file, and not as its text. Servers that copy Chat Completions
    /// may drop a file without a word, so one that is not known to take it gets any text there is.
    fn takes(&self, document: &Document) -> bool {
        let is_likely = self.preset.api != Api::Chat || self.preset.chat.relays_cache_control;
        document.is_pdf() && self.takes_documents.unwrap_or(is_likely || document.text().is_none())
    }

    /// Refuses a prompt that would lose a block. Earlier ones pass, so that a session can go on.
    pub(crate) fn check_prompt(&self, messages: &[Message]) -> Fallible {
        let mut unanswered = messages.iter().rev().take_while(|it| it.role() != Role::Assistant);
        let prompt = unanswered.find(|it| it.role() == Role::User && !it.is_note());
        let is_lost = |document: &&Document| !self.takes(document) && document.text().is_none();
        if let Some(scan) = prompt.into_iter().flat_map(Message::documents).find(is_lost) {
            let (model, name) = (&self.model, scan.name());
            let problem =
                format!("{model} takes no PDFs, and {name:?} has no text to send instead");
            return Err(Failure::new(ModelErrorKind::Other, problem));
        }
        match prompt.into_iter().flat_map(Message::content).find_map(|block| self.foreign(block)) {
            None => Ok(()),
            Some(origin) => Err(Failure::new(
                ModelErrorKind::Other,
                format!(
                    "the prompt has an opaque block for {origin:?}; write it in this provider's form, with the origin {:?}",
                    self.preset.name
                ),
            )),
        }
    }

    /// The message with text or a note in the place of each block that cannot be sent.
    pub(super) fn sendable<'a>(&self, message: &'a Message) -> Cow<'a, Message> {
        let message = match message.documents().all(|document| self.takes(document)) {
            true => Cow::Borrowed(message),
            false => Cow::Owned(message.with_documents_as_text(|document| !self.takes(document))),
        };
        let is_foreign = |block: &Block| self.foreign(block).is_some();
        if message.role() != Role::User || !message.content().iter().any(is_foreign) {
            return message;
        }
        let noted =
            |block: &Block| if is_foreign(block) { Block::text(LEFT_OUT) } else { block.clone() };
        Cow::Owned(message.with_content(message.content().iter().map(noted)))
    }
}

/// Whether a block of the user's or of a result has anything to send.
pub(super) fn is_sendable(block: &Block) -> bool {
    match block {
        Block::Text { text, .. } => !is_blank(text),
        other => matches!(other, Block::Image(_) | Block::Document(_) | Block::Opaque(_)),
    }
}
