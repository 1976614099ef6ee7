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

/// The default counter: it looks only at kinds of bytes, with no vocabulary. It is meant to err high, for
/// prose, code, dense data such as hashes, and Chinese alike.
#[derive(Clone, Copy, Debug, Default)]
pub struct QuickEstimate;

impl TokenCounter for QuickEstimate {
    fn count(&self, text: &str) -> u64 {
        let bytes = text.as_bytes();
        let first = bytes.first().map_or(0, |&first| usize::from(starts_piece(b' ', first)));
        let pieces = first + count_pairs(bytes, 1, starts_piece) + further_digit_pieces(bytes);
        let is_foreign = |_, byte: u8| !byte.is_ascii();
        let foreign = if text.is_ascii() { 0 } else { count_pairs(bytes, 0, is_foreign) };
        ((text.len() - foreign).div_ceil(3).max(pieces + pieces / 8) + foreign.div_ceil(2)) as u64
    }
}

/// Tokenizers split where the kind of character changes. With no branch in it, this is vectorised.
fn starts_piece(previous: u8, byte: u8) -> bool {
    let is_letter = |byte: u8| within(byte | 0x20, b'a', b'z');
    let is_word = |byte| is_letter(byte) | is_digit(byte);
    let is_other = byte.is_ascii() & !is_word(byte) & (byte != b' ') & (byte != b'\n');
    (within(byte, b'a', b'z') & !is_letter(previous))
        | (within(byte, b'A', b'Z') & !within(previous, b'A', b'Z'))
        | (is_digit(byte) & !is_digit(previous))
        | ((byte == b' ') & is_digit(previous))
        | ((byte == b'\n') & (previous != b'\n'))
        | (is_other & (is_word(previous) | !within(previous, b'!', b'~')))
}

fn within(byte: u8, first: u8, last: u8) -> bool {
    byte.wrapping_sub(first) <= last - first
}

fn is_digit(byte: u8) -> bool {
    within(byte, b'0', b'9')
}

/// Tokenizers take digits three at a time.
fn further_digit_pieces(bytes: &[u8]) -> usize {
    // Most text has no long number, which is far quicker to see than where its numbers are.
    let places = bytes.len().saturating_sub(3);
    if places == 0 {
        return 0;
    }
    let from = |start: usize| &bytes[start..][..places];
    let (first, second, third, fourth) = (from(0), from(1), from(2), from(3));
    let worst = |at: usize| {
        let value = |bytes: &[u8]| bytes[at].wrapping_sub(b'0');
        value(first).max(value(second)).max(value(third)).max(value(fourth))
    };
    if (0..places).map(worst).fold(u8::MAX, u8::min) > 9 {
        return 0;
    }
    bytes.split(|&byte| !is_digit(byte)).map(|digits| digits.len().saturating_sub(1) / 3).sum()
}

/// How many pairs of bytes that lie `apart` pass a test.
fn count_pairs(bytes: &[u8], apart: usize, test: impl Fn(u8, u8) -> bool) -> usize {
    // A block's sum fits a byte, so that a vector holds as many sums as it does bytes.
    const BLOCK: usize = 128;
    let count = |(earlier, later): (&[u8], &[u8])| {
        let passed = earlier.iter().zip(later).map(|(&a, &b)| u8::from(test(a, b)));
        usize::from(passed.sum::<u8>())
    };
    bytes.chunks(BLOCK).zip(bytes.get(apart..).unwrap_or_default().chunks(BLOCK)).map(count).sum()
}

const DEFAULT_ID: u64 = 0;

/// A counter with an identity, under which a message can remember its count.
#[derive(Clone)]
pub(crate) struct Counter {
    pub(crate) id: u64,
    pub(crate) text: Arc<dyn TokenCounter>,
}

impl Counter {
    pub(crate) fn new(counter: impl TokenCounter) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(DEFAULT_ID + 1);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), text: Arc::new(counter) }
    }

    pub(crate) fn message(&self, message: &Message) -> u64 {
        if self.id == DEFAULT_ID {
            return message.estimated_tokens();
        }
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
        Self { id: DEFAULT_ID, text: Arc::new(QuickEstimate) }
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.id).finish()
    }
}
