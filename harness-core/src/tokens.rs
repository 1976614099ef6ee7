//! Counting tokens before the provider has.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Message;

/// Counts the tokens of a text. The loop takes the provider's last reported usage, and uses this
/// only for what is new since. It counts each message once.
///
/// ```
/// struct Words;
///
/// impl harness_core::TokenCounter for Words {
///     fn count(&self, text: &str) -> u64 {
///         text.split_whitespace().count() as u64 * 2
///     }
/// }
/// ```
pub trait TokenCounter: Send + Sync + 'static {
    /// The number of tokens in `text`. Too many is safer than too few.
    fn count(&self, text: &str) -> u64;
}

impl<T: TokenCounter + ?Sized> TokenCounter for Arc<T> {
    fn count(&self, text: &str) -> u64 {
        (**self).count(text)
    }
}

/// The default counter: one pass over the bytes, with no vocabulary. It is meant to err high, for
/// prose, code, dense data such as hashes, and Chinese alike.
#[derive(Clone, Copy, Debug, Default)]
pub struct QuickEstimate;

impl TokenCounter for QuickEstimate {
    fn count(&self, text: &str) -> u64 {
        // Tokenizers split where the kind of character changes, and take digits three at a time.
        let (mut pieces, mut digits, mut foreign, mut previous) = (0, 0, 0_usize, b' ');
        for byte in text.bytes() {
            digits = if byte.is_ascii_digit() { digits + 1 } else { 0 };
            foreign += usize::from(!byte.is_ascii());
            pieces += usize::from(match byte {
                b'a'..=b'z' => !previous.is_ascii_alphabetic(),
                b'A'..=b'Z' => !previous.is_ascii_uppercase(),
                b'0'..=b'9' => digits % 3 == 1,
                b' ' => previous.is_ascii_digit(),
                b'\n' => previous != b'\n',
                _ => byte.is_ascii() && !previous.is_ascii_punctuation(),
            });
            previous = byte;
        }
        ((text.len() - foreign).div_ceil(3).max(pieces + pieces / 8) + foreign.div_ceil(2)) as u64
    }
}

/// A counter with an identity, under which a message can remember its count.
#[derive(Clone)]
pub(crate) struct Counter {
    pub(crate) id: u64,
    pub(crate) text: Arc<dyn TokenCounter>,
}

impl Counter {
    pub(crate) fn new(counter: impl TokenCounter) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), text: Arc::new(counter) }
    }

    pub(crate) fn message(&self, message: &Message) -> u64 {
        let count = || message.tokens(&*self.text);
        match message.remembered_count().get_or_init(|| (self.id, count())) {
            (id, tokens) if *id == self.id => *tokens,
            _ => count(),
        }
    }

    pub(crate) fn messages(&self, messages: &[Message]) -> u64 {
        messages.iter().map(|message| self.message(message)).sum()
    }
}

impl Default for Counter {
    fn default() -> Self {
        Self { id: 0, text: Arc::new(QuickEstimate) }
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.id).finish()
    }
}
