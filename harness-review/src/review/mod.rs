//! The review of a change, precision first.
//!
//! Plain code does all that takes no judgement. It drops the hunks that need no model, gathers each
//! unit's context and rules, and afterwards checks, merges and ranks what was found. A model finds
//! faults in each unit, and then tries to refute them. `docs/command/review.md` has the details.
//!
//! ```no_run
//! use harness_review::review::{Change, Reviewer};
//!
//! # async fn demo() -> Result<(), harness_core::BoxError> {
//! let model = harness_sdk::providers::model("anthropic/claude-sonnet-5-5").build()?;
//! let change = Change::working_tree(".", "main...").await?;
//! let review = Reviewer::new().model(model).review(&change).await?;
//! println!("{review}");
//! # Ok(()) }
//! ```

mod change;
mod check;
mod context;
mod diff;
mod examine;
mod feedback;
mod filter;
mod formats;
mod git;
mod language;
mod lexer;
pub(crate) mod likeness;
mod plan;
mod project;
mod prompt;
mod report;
mod reviewer;
mod rules;
mod run;
mod sift;
mod skip;
mod stages;
mod state;
mod stats;
mod symbols;

use std::io;
use std::path::{Path, PathBuf};

pub use change::Change;
pub use examine::{Claim, Examination};
pub use feedback::Feedback;
pub use git::repository_root;
pub use plan::{Hunk, Omission, Plan, Unit};
pub use report::{Finding, Place, Review, Severity};
pub use reviewer::Reviewer;
pub use stages::Stages;
pub use stats::{CategoryStats, Stats};

/// Why a review did not start, or feedback was not kept. A review that starts and is cut short is
/// no error: it [says so](Review::is_complete).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReviewError {
    /// Git is missing, or it failed.
    #[error("git: {problem}")]
    #[non_exhaustive]
    Git {
        /// What it said.
        problem: String,
    },
    /// The revision names no commit to compare with.
    #[error(
        "{given:?} names no commit to compare with; give one such as HEAD~1, main, or main... for where this branch left main, and fetch its history if the clone is shallow"
    )]
    #[non_exhaustive]
    Revision {
        /// What was given.
        given: String,
    },
    /// The change is past a limit.
    #[error(
        "the change has over {} files or {} MiB; have git ignore what is built or installed, or review it in parts",
        change::MAX_FILES,
        change::MAX_TOTAL_BYTES >> 20
    )]
    TooLarge,
    /// A file cannot be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    File {
        /// Which.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A setting, a template or a stored file cannot be used.
    #[error("{what} {problem}")]
    #[non_exhaustive]
    Invalid {
        /// Which.
        what: String,
        /// What is wrong with it.
        problem: String,
    },
    /// No one finding has this id.
    #[error("no one finding has the id {id:?}; give it as a review printed it")]
    #[non_exhaustive]
    UnknownFinding {
        /// What was given.
        id: String,
    },
    /// The project's settings cannot be read, or the model cannot be used as it was set up.
    #[error(transparent)]
    Agent(#[from] harness_sdk::Error),
}

impl ReviewError {
    fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }

    fn invalid(what: impl ToString, problem: impl Into<String>) -> Self {
        Self::Invalid { what: what.to_string(), problem: problem.into() }
    }
}

/// Runs work that would hold up the other tasks on an async thread.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ReviewError> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| ReviewError::invalid("a stage of the review", format!("broke: {error}")))
}

/// A text on one line, with no control characters, and cut after `limit` characters.
fn one_line(text: &str, limit: usize) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    cut(&words.collect::<Vec<_>>().join(" "), limit)
}

fn cut(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/command/review.md")]
struct Manual;
