//! The review of a change, precision first.
//!
//! Plain code does all that takes no judgement. It drops the hunks that need no model, gathers each
//! unit's context and rules, and afterwards checks, merges and ranks what was found. A model finds
//! faults in each unit, and then tries to refute them. `docs/command/review.md` has the details.
//!
//! Claims that cannot be confirmed are dropped, so some real faults go unreported. That is the price
//! of findings that people keep reading.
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

// In the order of a review:
//
// - `from_git` reads the two versions of each file into a `change`, and `diff` compares them.
// - `plan` drops files (`skip`) and hunks (`filter`), and cuts the rest into units, each with its
//   `context` and `rules`. `language`, `lexer`, `symbols` and `project` tell it what the code says.
// - `run` hands each unit to `examine`, which asks the model. `quote` checks each claim.
// - `merge` makes findings of the claims, by their `similarity` and the team's `feedback`.
// - `report` and `formats` print them, and `state` remembers them for the next review.

mod change;
mod check;
mod claim;
mod context;
mod diff;
mod error;
mod examine;
mod feedback;
mod files;
mod filter;
mod formats;
mod from_git;
mod git;
mod language;
mod lexer;
mod merge;
mod plan;
mod policy;
mod project;
mod prompt;
mod quote;
mod report;
mod reviewer;
mod rules;
mod run;
pub(crate) mod similarity;
mod skip;
mod stages;
mod state;
mod stats;
mod symbols;
mod unit;

pub use change::Change;
pub use claim::{Claim, Severity};
pub use error::ReviewError;
pub use examine::Examination;
pub use feedback::Feedback;
pub use git::repository_root;
pub use plan::{Hunk, Omission, Plan};
pub use report::{Finding, Place, Review};
pub use reviewer::Reviewer;
pub use stages::Stages;
pub use stats::{CategoryStats, Stats};
pub use unit::Unit;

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
