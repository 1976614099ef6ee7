//! What a conversation is made of.
//!
//! A [`Message`] is a role and some [`Block`]s, in one form for every provider. What only one
//! provider understands is kept as [`ProviderData`], so a conversation can change models, though it
//! leaves that data behind. Messages are immutable and shared: a request copies none, and a change
//! makes a new one.

mod block;
mod document;
mod history;
mod image;

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::{QuickEstimate, TokenCounter};

pub use block::{Block, CallResult, CallStatus, ProviderData, ToolCall};
pub use document::{Document, DocumentError};
pub use history::{InvalidHistory, check_history};
pub(crate) use history::{first_reply, last_reply, unanswered};
pub use image::{Image, ImageError};

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The user, or a [note](Message::note) from the program.
    User,
    /// The model.
    Assistant,
    /// A tool. The message holds the result of one call.
    Tool,
}

/// One immutable message. Clones share their content.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Message(Arc<Parts>);

#[derive(Serialize, Deserialize)]
struct Parts {
    role: Role,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    note: bool,
    content: Box<[Block]>,
    #[serde(skip)]
    tokens: Counts,
}

/// What has been counted, so that it need not be again.
#[derive(Default)]
struct Counts {
    estimated: OnceLock<u64>,
    /// The id of a counter other than the default, and its count.
    counted: OnceLock<(u64, u64)>,
}

impl std::fmt::Debug for Message {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Parts { role, note, content, .. } = &*self.0;
        f.debug_struct("Message")
            .field("role", role)
            .field("note", note)
            .field("content", content)
            .finish()
    }
}

impl PartialEq for Parts {
    fn eq(&self, other: &Self) -> bool {
        (self.role, self.note, &self.content) == (other.role, other.note, &other.content)
    }
}

impl Message {
    /// A message made of any blocks.
    pub fn new(role: Role, content: impl IntoIterator<Item = Block>) -> Self {
        let content = content.into_iter().collect();
        Self(Arc::new(Parts { role, note: false, content, tokens: Counts::default() }))
    }

    /// The user's own words.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, [Block::text(text)])
    }

    /// Something that the model said.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, [Block::text(text)])
    }

    /// Text from the program, such as a failing check's output. It is sent in the user's role,
    /// but compaction may drop it, which it never does to the user's own words.
    pub fn note(text: impl Into<String>) -> Self {
        let content = [Block::text(text)].into();
        Self(Arc::new(Parts { role: Role::User, note: true, content, tokens: Counts::default() }))
    }

    /// Who it is from.
    pub fn role(&self) -> Role {
        self.0.role
    }

    /// Whether it was made with [`Message::note`].
    pub fn is_note(&self) -> bool {
        self.0.note
    }

    /// Its blocks, in order.
    pub fn content(&self) -> &[Block] {
        &self.0.content
    }

    /// The same kind of message with other blocks.
    pub fn with_content(&self, content: impl IntoIterator<Item = Block>) -> Self {
        let content = content.into_iter().collect();
        Self(Arc::new(Parts { content, tokens: Counts::default(), ..*self.0 }))
    }

    /// Its text, or that of the result it holds, joined with nothing between. Thinking and
    /// documents are left out.
    pub fn text(&self) -> String {
        block::joined_text(self.content())
    }

    /// The calls that it asks for.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content().iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            _ => None,
        })
    }

    /// The result that a [`Role::Tool`] message holds.
    pub fn result(&self) -> Option<&CallResult> {
        match self.content() {
            [Block::Result(result)] => Some(result),
            _ => None,
        }
    }

    /// Its size by the [`QuickEstimate`], which errs high.
    pub fn estimated_tokens(&self) -> u64 {
        *self.0.tokens.estimated.get_or_init(|| self.tokens(&QuickEstimate))
    }

    /// Its size by `counter`, with an allowance for framing, images and the pages of PDFs.
    pub fn tokens(&self, counter: &dyn TokenCounter) -> u64 {
        const FRAMING: u64 = 4;
        FRAMING + self.content().iter().map(|block| block.tokens(counter)).sum::<u64>()
    }

    pub(crate) fn remembered_count(&self) -> &OnceLock<(u64, u64)> {
        &self.0.tokens.counted
    }

    /// How many pictures it holds, those in a result too.
    pub(crate) fn images(&self) -> usize {
        let blocks = self.result().map_or(self.content(), |result| &result.content);
        blocks.iter().filter(|block| matches!(block, Block::Image(_))).count()
    }

    /// The documents that it holds, those in a result too.
    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        let blocks = self.result().map_or(self.content(), |result| &result.content);
        blocks.iter().filter_map(|block| match block {
            Block::Document(document) => Some(document),
            _ => None,
        })
    }

    /// The message with [its text](Document::to_text) in the place of each document that is chosen.
    pub fn with_documents_as_text(&self, mut is_chosen: impl FnMut(&Document) -> bool) -> Self {
        let mut plain = |block: &Block| match block {
            Block::Document(document) if is_chosen(document) => Block::text(document.to_text()),
            other => other.clone(),
        };
        self.with_content(self.content().iter().map(|block| match block {
            Block::Result(result) => {
                let content = result.content.iter().map(&mut plain).collect();
                Block::Result(CallResult { content, ..result.clone() })
            }
            other => plain(other),
        }))
    }

    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether it can be sent as something that the user says.
    pub(crate) fn is_prompt(&self) -> bool {
        self.role() == Role::User && check_history(std::slice::from_ref(self)).is_ok()
    }

    /// Whether the user wrote it, as opposed to a note from the program.
    pub(crate) fn is_users_words(&self) -> bool {
        self.role() == Role::User && !self.is_note()
    }

    /// Whether it has no text, image, document, call or result: providers refuse such a message.
    pub(crate) fn is_blank(&self) -> bool {
        self.content().iter().all(|block| match block {
            Block::Text { text, .. } => text.trim().is_empty(),
            Block::Thinking { .. } | Block::Opaque(_) => true,
            Block::Image(_) | Block::Document(_) | Block::Call(_) | Block::Result(_) => false,
        })
    }

    /// Whether it holds thinking, signatures or anything else that only its provider reads.
    pub(crate) fn has_reasoning(&self) -> bool {
        self.role() != Role::User
            && self.content().iter().any(|block| match block {
                Block::Text { data, .. } | Block::Call(ToolCall { data, .. }) => data.is_some(),
                other => matches!(other, Block::Thinking { .. } | Block::Opaque(_)),
            })
    }

    /// The message without any of that, unless nothing would be left.
    pub(crate) fn without_reasoning(&self) -> Option<Self> {
        let plain = self.with_content(self.content().iter().filter_map(|block| match block {
            Block::Text { text, .. } => (!text.is_empty()).then(|| Block::text(text)),
            Block::Call(call) => Some(ToolCall { data: None, ..call.clone() }.into()),
            Block::Thinking { .. } | Block::Opaque(_) if self.role() != Role::User => None,
            other => Some(other.clone()),
        }));
        (!plain.is_blank()).then_some(plain)
    }

    /// The message without the signatures that are bound to all that came before it, if it has any.
    pub(crate) fn without_bound_signatures(&self) -> Option<Self> {
        let is_bound = |block: &Block| matches!(block, Block::Thinking { data: Some(data), .. } if !data.portable);
        self.content().iter().any(is_bound).then(|| {
            self.with_content(self.content().iter().map(|block| match block {
                Block::Thinking { text, .. } if is_bound(block) => Block::thinking(text.clone()),
                other => other.clone(),
            }))
        })
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::user(text)
    }
}

impl From<&String> for Message {
    fn from(text: &String) -> Self {
        Self::user(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::user(text)
    }
}

impl From<CallResult> for Message {
    fn from(result: CallResult) -> Self {
        Self::new(Role::Tool, [Block::Result(result)])
    }
}
