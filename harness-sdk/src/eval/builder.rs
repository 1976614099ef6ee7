//! What a run of a suite is given.

use std::fmt;
use std::path::PathBuf;

use harness_core::Cost;

use super::{Attempt, Margin, Report, Suite};
use crate::CodingAgent;

const MAX_ATTEMPTS: u32 = 1000;
const MAX_JOBS: usize = 256;

type MakeAgent = dyn Fn(CodingAgent, &AttemptId<'_>) -> CodingAgent + Send + Sync;

/// Sets up a run of a [`Suite`].
///
/// Each attempt works in a scratch copy of its task. Unless the agent is given a mode or a policy,
/// its calls run unasked, but its tools cannot read or write outside the copy. Its commands and the
/// check run in the [sandbox](harness_tools::Sandbox), from which the suite is hidden.
#[must_use]
pub struct Eval {
    pub(super) suite: Suite,
    pub(super) agent: Box<MakeAgent>,
    pub(super) attempts: u32,
    pub(super) jobs: usize,
    pub(super) max_tokens: Option<u64>,
    pub(super) max_cost: Option<Cost>,
    pub(super) is_sandboxed: bool,
    pub(super) included: Vec<PathBuf>,
    pub(super) progress_file: Option<PathBuf>,
    pub(super) transcripts: Option<PathBuf>,
    pub(super) baseline: Option<(Report, Margin)>,
    pub(super) on_attempt: Box<dyn Fn(&Attempt) + Send + Sync>,
}

/// The attempt that an agent is being set up for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AttemptId<'a> {
    /// The task's name.
    pub task: &'a str,
    /// Which of its attempts, from 1.
    pub number: u32,
}

/// A task whose check does not tell done from not done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flaw {
    /// The task's name.
    pub task: String,
    /// What is wrong.
    pub problem: String,
}

impl Eval {
    /// `agent` sets up the agent that is under test, which has a scratch copy as its folder. It is
    /// called for each attempt, and once for each task beforehand.
    pub fn new(
        suite: Suite,
        agent: impl Fn(CodingAgent, &AttemptId<'_>) -> CodingAgent + Send + Sync + 'static,
    ) -> Self {
        Self {
            suite,
            agent: Box::new(agent),
            attempts: 1,
            jobs: 4,
            max_tokens: None,
            max_cost: None,
            is_sandboxed: true,
            included: Vec::new(),
            progress_file: None,
            transcripts: None,
            baseline: None,
            on_attempt: Box::new(|_| {}),
        }
    }

    /// Tries each task this many times, in place of once. It is held to between 1 and 1,000.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts: attempts.clamp(1, MAX_ATTEMPTS), ..self }
    }

    /// Runs this many attempts at once, in place of 4. It is held to between 1 and 256.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.clamp(1, MAX_JOBS), ..self }
    }

    /// Limits the tokens of all attempts together.
    pub fn max_total_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Limits the cost of all attempts together. The model must have a price.
    pub fn max_cost_usd(self, usd: f64) -> Self {
        Self { max_cost: Some(Cost::from_usd(usd)), ..self }
    }

    /// With `false`, commands and checks can reach all that this program can, the solutions too.
    pub fn sandboxed(self, is_sandboxed: bool) -> Self {
        Self { is_sandboxed, ..self }
    }

    /// Copies a file or a folder, such as your instructions, into the root of each scratch copy.
    pub fn include(mut self, path: impl Into<PathBuf>) -> Self {
        self.included.push(path.into());
        self
    }

    /// Keeps what has been done and spent in `file`, and goes on from what is there. The file is
    /// removed once every attempt has passed or failed.
    ///
    /// An attempt is made again if its task has changed since, or the agent's model, system prompt,
    /// tools, rules, settings or included files have.
    pub fn progress_file(self, file: impl Into<PathBuf>) -> Self {
        Self { progress_file: Some(file.into()), ..self }
    }

    /// Writes each attempt's conversation to `TASK-NUMBER.json` in `folder`.
    pub fn transcripts(self, folder: impl Into<PathBuf>) -> Self {
        Self { transcripts: Some(folder.into()), ..self }
    }

    /// Has the report [compared](Report::compare) with an earlier one.
    pub fn baseline(self, baseline: Report, margin: Margin) -> Self {
        Self { baseline: Some((baseline, margin)), ..self }
    }

    /// Calls `notify` as each attempt ends, and first for each that is [resumed](Attempt::resumed).
    pub fn on_attempt(self, notify: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        Self { on_attempt: Box::new(notify), ..self }
    }
}

impl fmt::Debug for Eval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Eval")
            .field("tasks", &self.suite.tasks.len())
            .field("attempts", &self.attempts)
            .finish_non_exhaustive()
    }
}
