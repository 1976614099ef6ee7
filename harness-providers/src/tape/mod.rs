//! Record and replay.
//!
//! A request is a list of parts: the system prompt, each tool and each message. A tape holds each
//! part once, with whatever depends on the machine replaced by a mark. A replay finds a request by
//! its parts alone, so conversations may interleave differently than they did.
//!
//! The price is that any change to a prompt or a tool fails the replay, unless a `mask` covers it.
//!
//! `record` writes the `file`, and `replay` follows a request through the `tree` of its `parts` or
//! else shows the `difference`. `portable` puts in the marks, and `keys` finds what to keep off the
//! tape.

mod difference;
mod file;
mod keys;
mod mask;
mod parts;
mod portable;
mod record;
mod replay;
mod tree;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use keys::note_keys;
pub use record::Recorder;
pub use replay::Replay;

/// Why a tape cannot be recorded or replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TapeError {
    /// The file cannot be read or written.
    #[error("cannot use the tape {}: {source}", .path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The file is cut short, damaged, too large, from a later release, or not a tape at all.
    #[error("{} {problem}", .path.display())]
    #[non_exhaustive]
    Unusable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and the cure.
        problem: String,
    },
    /// A mask cannot be used.
    #[error("the mask {pattern:?} {problem}")]
    #[non_exhaustive]
    Mask {
        /// What was given.
        pattern: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl TapeError {
    fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Io { path: path.into(), source }
    }

    fn unusable(path: &Path, problem: impl Into<String>) -> Self {
        Self::Unusable { path: path.into(), problem: problem.into() }
    }
}

/// A key for [`Request::memo`](harness_core::model::Request::memo) that no other tape has.
fn memo_key() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("tape {}", NEXT.fetch_add(1, Ordering::Relaxed))
}
