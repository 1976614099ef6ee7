//! Runs a suite of tasks, and says how well an agent did and whether it got worse.
//!
//! Each attempt gets a fresh copy of its task's files, and is graded by the task's own check and
//! not by a model. So a pass can be trusted, at the price that a task needs a check that can tell.
//!
//! ```no_run
//! use harness_sdk::eval::{Eval, Margin, Report, Suite};
//!
//! # async fn demo() -> Result<(), harness_sdk::Error> {
//! let baseline = Report::read("baseline.json")?;
//! let report = Eval::new(Suite::load("evals")?, |agent, _| agent.model("anthropic/claude-sonnet-5-5"))
//!     .attempts(3)
//!     .max_cost_usd(5.0)
//!     .baseline(baseline, Margin::points(10.0))
//!     .run()
//!     .await?;
//! println!("{report}");
//! assert!(report.is_complete() && !report.has_regressed());
//! # Ok(()) }
//! ```

mod attempt;
mod baseline;
mod builder;
mod folders;
mod journal;
mod junit;
mod outages;
mod report;
mod runner;
mod scratch;
mod suite;
mod table;

use std::io;
use std::path::Path;

pub use attempt::{Attempt, Verdict};
pub use baseline::{Comparison, Margin};
pub use builder::{AttemptId, Eval, Flaw};
pub use report::{Report, Summary};
pub use suite::Suite;

use crate::Error;

fn invalid(file: &Path, problem: impl Into<String>) -> Error {
    Error::Eval { file: file.into(), problem: problem.into() }
}

fn unusable(file: &Path) -> impl Fn(io::Error) -> Error {
    |error| invalid(file, format!("cannot be used: {error}"))
}
