//! How much input a request may turn out to have.

use crate::model::{Reply, Request};
use crate::tool::ToolSpec;
use crate::{Message, QuickEstimate, TokenCounter};

/// What a provider may put around any request.
const FRAMING: u64 = 16;
/// The instructions that a provider adds when there are tools.
const TOOL_PREAMBLE: u64 = 512;

#[derive(Clone, Copy)]
pub(super) struct InputSize {
    pub(super) likely: u64,
    pub(super) at_most: u64,
}

/// Kept while the prefix is unbroken, so that each message is measured once.
#[derive(Default)]
struct Tally {
    estimated: Option<u64>,
    /// The loop's own figure, which outlives a resume.
    expected: Option<u64>,
    counted: Option<Count>,
}

/// A provider's count, which says little of another model's.
struct Count {
    model: String,
    tokens: u64,
    /// Our estimate of the same messages.
    estimated: u64,
}

impl Request {
    fn tally<R>(&self, read: impl FnOnce(&mut Tally, u64) -> R) -> R {
        self.memo("budget", |tally: &mut Tally, new| {
            let before = tally.estimated.unwrap_or_else(|| self.prefix_tokens());
            let estimated = before + new.iter().map(Message::estimated_tokens).sum::<u64>();
            tally.estimated = Some(estimated);
            read(tally, estimated)
        })
    }

    fn prefix_tokens(&self) -> u64 {
        let tools = self.tools().iter().map(|ToolSpec { name, description, schema }| {
            QuickEstimate.count(&format!("{name} {description} {schema}"))
        });
        QuickEstimate.count(self.system()) + tools.sum::<u64>()
    }

    pub(crate) fn expect_input(&self, tokens: u64) {
        self.tally(|tally, _| tally.expected = Some(tokens));
    }

    pub(super) fn input_size(&self, model: &str) -> InputSize {
        let with_margin = |tokens: u64| tokens.saturating_add(tokens.div_ceil(4) + FRAMING);
        self.tally(|tally, estimated| match &tally.counted {
            Some(count) if count.model == model => {
                let new = estimated.saturating_sub(count.estimated);
                InputSize {
                    likely: count.tokens.saturating_add(new),
                    at_most: count.tokens.saturating_add(with_margin(new)),
                }
            }
            _ => {
                let likely = tally.expected.unwrap_or(estimated);
                let preamble = if self.tools().is_empty() { 0 } else { TOOL_PREAMBLE };
                let at_most = with_margin(likely.max(estimated)).saturating_add(preamble);
                InputSize { likely, at_most }
            }
        })
    }

    /// The reply is part of the next request, with whatever hidden thinking it carries.
    pub(super) fn note_count(&self, model: &str, reply: &Reply) {
        let Some(usage) = reply.usage.filter(|usage| usage.total_input() > 0) else { return };
        self.tally(|tally, estimated| {
            let estimated = estimated + reply.message.estimated_tokens();
            tally.counted = Some(Count { model: model.into(), tokens: usage.total(), estimated });
        });
    }
}
