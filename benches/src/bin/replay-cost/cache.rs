//! A provider's prefix cache, which is written and read only at a request's breakpoints.

use std::time::Duration;

use harness_core::compact::Compaction;
use harness_core::{Message, TokenCounter};

pub(crate) const PREFIX_TOKENS: u64 = 2_000;
pub(crate) const LIFE: Duration = Duration::from_secs(300);
const MESSAGE_FRAMING: u64 = 4;
const READ: f64 = 0.1;
const WRITE: f64 = 1.25;
/// The loop refreshes at nine tenths of the life, until that has cost what a rewrite would.
const REFRESH_SECONDS: f64 = LIFE.as_secs_f64() * 0.9;
const MOST_REFRESHES: f64 = ((WRITE - READ) / READ).floor();

#[derive(Default)]
pub(crate) struct Cache {
    /// The last request, and after how many of its messages it had breakpoints.
    messages: Vec<Message>,
    breakpoints: Vec<usize>,
    tokens: u64,
}

impl Cache {
    pub(crate) fn expire(&mut self) {
        self.breakpoints.clear();
    }

    /// What the refreshes of a wait cost, in fresh input tokens, and how long the cache then lay unused.
    pub(crate) fn keep_warm(&self, wait: Duration) -> (f64, Duration) {
        let refreshes = (wait.as_secs_f64() / REFRESH_SECONDS).floor().min(MOST_REFRESHES);
        let warm = Duration::from_secs_f64(refreshes * REFRESH_SECONDS);
        (refreshes * self.tokens as f64 * READ, wait.saturating_sub(warm))
    }

    /// What sending the request costs, in fresh input tokens. Its breakpoints are the providers
    /// crate's: both ends of what is settled, where the last request ended, and its own end.
    pub(crate) fn send(&mut self, history: &Compaction, scale: Scale) -> f64 {
        let (messages, settled) = (history.messages(), history.request().settled());
        let same = messages.iter().zip(&self.messages).take_while(|(new, old)| new == old).count();
        let breakpoints = vec![settled.start, settled.end, self.messages.len(), messages.len()];
        let hit =
            breakpoints.iter().filter(|at| **at <= same && self.breakpoints.contains(at)).max();
        let cached = hit.map_or(0, |at| scale.size(history, &messages[..*at]));
        (self.messages, self.breakpoints) = (messages.to_vec(), breakpoints);
        self.tokens = scale.size(history, messages);
        cached as f64 * READ + (self.tokens - cached) as f64 * WRITE
    }
}

/// How requests are measured for the bill.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    /// Tokens that the provider adds around each call and its result.
    pub(crate) call_overhead: u64,
}

impl Scale {
    /// The size of a request that has these messages.
    pub(crate) fn size(self, history: &Compaction, messages: &[Message]) -> u64 {
        let size = |message: &Message| {
            // The loop's count includes allowances that are meant to err high. This leaves the text.
            let text = history.count(message) - message.tokens(&NoText);
            text + MESSAGE_FRAMING + message.calls().count() as u64 * self.call_overhead
        };
        PREFIX_TOKENS + messages.iter().map(size).sum::<u64>()
    }
}

struct NoText;

impl TokenCounter for NoText {
    fn count(&self, _: &str) -> u64 {
        0
    }
}
