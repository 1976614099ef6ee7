//! A window that nobody stated, and the one warning of it.
//!
//! The guess travels in [`ModelInfo`], so that it comes through every wrapper: a fallback that is
//! never asked still narrows the window of its chain.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::ModelInfo;

/// Shared by all copies of one model's info, and so by all its runs and subagents.
#[derive(Clone, Debug, Default)]
pub(super) struct WindowGuess(Option<Arc<Guess>>);

#[derive(Debug)]
struct Guess {
    model: String,
    tokens: u64,
    was_warned_of: AtomicBool,
}

/// Where a figure came from is no part of it.
impl PartialEq for WindowGuess {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for WindowGuess {}

impl ModelInfo {
    /// The warning, for the first who asks, unless a wrapper has set another window.
    pub(crate) fn take_window_warning(&self) -> Option<String> {
        let Guess { model, tokens, was_warned_of } = self.guess.0.as_deref()?;
        let is_due = *tokens == self.context_window && !was_warned_of.swap(true, Ordering::Relaxed);
        is_due.then(|| {
            format!(
                "the context window of {model} is not known, so it is guessed to be {tokens} \
                 tokens; set the true one with `context_window` or --context-window"
            )
        })
    }
}

/// Marks the window as a guess.
pub fn with_guessed_window(info: ModelInfo) -> ModelInfo {
    let (model, tokens) = (info.name.clone(), info.context_window);
    let guess = Guess { model, tokens, was_warned_of: AtomicBool::new(false) };
    ModelInfo { guess: WindowGuess(Some(Arc::new(guess))), ..info }
}

/// Takes `other`'s window if that is smaller.
pub fn narrow_window(info: &mut ModelInfo, other: &ModelInfo) {
    if other.context_window < info.context_window {
        (info.context_window, info.guess) = (other.context_window, other.guess.clone());
    }
}
