//! Counting tokens with a real vocabulary.

use harness_core::TokenCounter;

/// The tokenizer is quadratic in a run of one character, and overflows its stack on a long one.
const PIECE_BYTES: usize = 2048;

/// Counts with OpenAI's `o200k_base` vocabulary. Needs the `tiktoken` feature.
///
/// It is exact for that vendor's models only, and others may count a third more. The vocabulary is
/// loaded on first use, once for the process, and takes about 50 MiB.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tiktoken;

impl TokenCounter for Tiktoken {
    fn count(&self, mut text: &str) -> u64 {
        let mut tokens = 0;
        while !text.is_empty() {
            let most = text.floor_char_boundary(PIECE_BYTES);
            // A token rarely reaches past the end of a line, so that is the place to cut.
            let end = text[..most]
                .rfind('\n')
                .filter(|_| most < text.len())
                .map_or(most, |newline| newline + 1);
            tokens +=
                tiktoken_rs::o200k_base_singleton().encode_ordinary(&text[..end]).len() as u64;
            text = &text[end..];
        }
        tokens
    }
}
