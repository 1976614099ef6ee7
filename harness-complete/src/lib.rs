#![doc = include_str!("../README.md")]
//!
//! An [`Index`] chooses what to show of other files, a [`Filler`] asks the model, and a [`Completer`]
//! joins the two and trims the answer. Names are matched by their spelling, with no compiler or
//! language server. That is quick and needs no set-up, but cannot tell two things of one name apart.

mod completer;
mod cursor;
mod error;
pub mod eval;
mod family;
mod filler;
mod index;
mod language;
#[cfg(feature = "lsp")]
mod lsp;
mod markers;
mod prompt;
mod retrieve;
mod text;
mod trim;
mod typing;
mod vectors;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use completer::{Completer, Completion};
pub use cursor::Cursor;
pub use error::Error;
pub use family::Family;
pub use filler::{Endpoint, Filler};
pub use index::Index;
#[cfg(feature = "lsp")]
pub use lsp::serve_lsp;
pub use prompt::{Prompt, Snippet};
pub use typing::Typing;

#[cfg(doctest)]
#[doc = include_str!("../../docs/command/completion.md")]
struct Manual;

/// Our locks guard plain data that a panic cannot leave half changed, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
