//! How much input a request may turn out to have.

use crate::message::{Block, last_reply};
use crate::model::{Reply, Request};
use crate::{Message, QuickEstimate, TokenCounter};

/// What a provider may put around any request.
const FRAMING: u64 = 16;
/// The instructions that a provider adds when there are tools.
const TOOL_PREAMBLE: u64 = 512;
/// Providers scale a picture down to a size of their own. The dearest known take 4,784 tokens.
const IMAGE_AT_MOST: u64 = 5_000;

#[derive(Clone, Copy)]
pub(super) struct InputSize {
    pub(super) likely: u64,
    pub(super) at_most: u64,
}

/// Kept while the prefix is unbroken, so that each message is measured once.
#[derive(Default)]
struct InputTally {
    size: Option<Size>,
    /// The loop's own figure, which outlives a resume.
    expected: Option<u64>,
    /// Whether the replies in it were brought by the caller, so that no provider has seen any of
    /// it.
    is_all_new: bool,
    counted: Option<Count>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    estimated: u64,
    /// No tokenizer makes more of the messages than this.
    bound: u64,
}

/// A provider's count, which says little of another model's.
struct Count {
    model: String,
    tokens: u64,
    /// Our measure of the same messages.
    size: Size,
}

impl Size {
    fn and(self, messages: &[Message]) -> Self {
        messages.iter().fold(self, |size, message| Self {
            estimated: size.estimated + message.estimated_tokens(),
            bound: size.bound + message.tokens(&Bytes) + pictures(message) * IMAGE_EXCESS,
        })
    }

    /// Estimates can be far too low for rare scripts and random text, so new input is held to its
    /// bound.
    fn at_most(self) -> u64 {
        with_margin(self.estimated).max(self.bound + FRAMING)
    }
}

const IMAGE_EXCESS: u64 = IMAGE_AT_MOST - Block::IMAGE_TOKENS;

/// Each page of a PDF is one too.
fn pictures(message: &Message) -> u64 {
    let pages = message.documents().map(|document| u64::from(document.pages()));
    message.images() as u64 + pages.sum::<u64>()
}

/// A token is at least one byte.
struct Bytes;

impl TokenCounter for Bytes {
    fn count(&self, text: &str) -> u64 {
        text.len() as u64
    }
}

fn with_margin(tokens: u64) -> u64 {
    tokens.saturating_add(tokens.div_ceil(4) + FRAMING)
}

impl Request {
    fn tally<R>(&self, read: impl FnOnce(&mut InputTally, Size) -> R) -> R {
        self.memo("budget", |tally: &mut InputTally, new| {
            let prefix = || Size { estimated: self.prefix_tokens(), bound: 0 };
            let size = tally.size.unwrap_or_else(prefix).and(new);
            tally.size = Some(size);
            read(tally, size)
        })
    }

    fn prefix_tokens(&self) -> u64 {
        let tools = self.tools().iter().map(|tool| QuickEstimate.count(&tool.to_text()));
        QuickEstimate.count(self.system()) + tools.sum::<u64>()
    }

    pub(crate) fn expect_input(&self, tokens: u64, was_sent_before: bool) {
        self.tally(|tally, _| {
            (tally.expected, tally.is_all_new) = (Some(tokens), !was_sent_before)
        });
    }

    pub(super) fn input_size(&self, model: &str) -> InputSize {
        self.tally(|tally, size| match &tally.counted {
            Some(count) if count.model == model => {
                let new = Size {
                    estimated: size.estimated.saturating_sub(count.size.estimated),
                    bound: size.bound.saturating_sub(count.size.bound),
                };
                InputSize {
                    likely: count.tokens.saturating_add(new.estimated),
                    at_most: count.tokens.saturating_add(new.at_most()),
                }
            }
            _ => {
                let likely = tally.expected.unwrap_or(size.estimated);
                let new = Size::default().and(self.unsent(tally.is_all_new));
                let excess = new.at_most() - with_margin(new.estimated);
                let preamble = if self.tools().is_empty() { 0 } else { TOOL_PREAMBLE };
                let at_most = with_margin(likely.max(size.estimated));
                InputSize { likely, at_most: at_most.saturating_add(excess + preamble) }
            }
        })
    }

    /// The messages that no provider has counted yet.
    fn unsent(&self, is_all_new: bool) -> &[Message] {
        let last_reply = last_reply(self.messages());
        &self.messages()[last_reply.filter(|_| !is_all_new).map_or(0, |at| at + 1)..]
    }

    /// The reply is part of the next request, with whatever hidden thinking it carries.
    pub(super) fn note_count(&self, model: &str, reply: &Reply) {
        let Some(usage) = reply.usage.filter(|usage| usage.total_input() > 0) else { return };
        self.tally(|tally, size| {
            let size = size.and(std::slice::from_ref(&reply.message));
            tally.counted = Some(Count { model: model.into(), tokens: usage.total(), size });
        });
    }
}
