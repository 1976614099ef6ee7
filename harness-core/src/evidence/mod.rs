//! What a run's checks showed, and whether a pass counts.
//!
//! An exit status is easy to fake, so the tests are counted too, and compared with those at the
//! start. The counts come from what the tests' own process printed, so they only make a cheat
//! harder: `docs/safety/evidence.md` says what still gets through.
//!
//! `read` finds the counts in a runner's output, `baseline` keeps those of the start, and `void`
//! compares the two. `carried_doubts` passes an unverified run's doubts on to the next.

pub(crate) mod baseline;
pub(crate) mod carried_doubts;
mod counts;
mod doubt;
pub(crate) mod read;
mod void;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use counts::TestCounts;
pub use doubt::Doubt;

use crate::clean::terminal::without_codes;
use crate::text::split_at_char;
use crate::workspace::Finished;
use read::TestReport;

const TAIL_LINES: usize = 5;
const TAIL_LINE_CHARS: usize = 200;

/// What a run's checks showed when they last ran. `Display` gives a line for each finding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    /// The checks in the order in which they ran. Those after one that failed may not have run.
    pub checks: Vec<CheckResult>,
    /// What the stop hooks doubted. They are asked once the checks pass.
    pub doubts: Vec<Doubt>,
    /// Why the run's changes could not be looked at for doubts, if they could not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes_unknown: Option<String>,
}

/// What came of one check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CheckResult {
    /// Its command. A closure has none.
    pub command: Option<String>,
    /// Whether it passed, and the pass counts.
    pub passed: bool,
    /// The last lines of its output.
    pub tail: String,
    /// Its tests, if it reported any.
    pub tests: Option<TestCounts>,
    /// The same before the run changed anything, if that is known.
    pub tests_at_start: Option<TestCounts>,
    /// Why its pass does not count, if it does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub void: Option<String>,
    /// Whether it is a [holdout](crate::LoopBuilder::holdout).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub holdout: bool,
}

/// One run of a check.
pub(crate) struct CheckRun {
    pub(crate) passed: bool,
    /// All that the command printed and, if it failed, how it ended; or the closure's error.
    /// Nothing has been cleaned, folded or cut.
    pub(crate) output: String,
    pub(crate) tests: TestReport,
    /// The shell did not find a command.
    pub(crate) is_not_found: bool,
}

impl CheckRun {
    pub(crate) fn new(passed: bool, output: String) -> Self {
        Self { passed, output, tests: TestReport::default(), is_not_found: false }
    }

    /// Holds a pass to the tests that there were at the `start`.
    pub(crate) fn judge(
        &self,
        command: Option<&str>,
        start: &TestReport,
        allows_fewer: bool,
    ) -> CheckResult {
        let why_void =
            || void::reason(command.unwrap_or_default(), start, &self.tests, allows_fewer);
        let void = self.passed.then(why_void).flatten();
        CheckResult {
            command: command.map(str::to_owned),
            passed: self.passed && void.is_none(),
            tail: tail(&self.output),
            tests: self.tests.counts(),
            tests_at_start: start.counts(),
            void,
            holdout: false,
        }
    }
}

/// Judges a command that no loop ran, given what it printed at the start.
pub fn judge_command(
    command: &str,
    finished: &Finished,
    output_at_start: &str,
    allows_fewer: bool,
) -> CheckResult {
    let mut check_run = CheckRun::new(finished.success(), finished.to_string());
    check_run.tests = TestReport::of(command, &check_run.output);
    check_run.judge(Some(command), &TestReport::of(command, output_at_start), allows_fewer)
}

/// A line as a terminal would leave it.
fn plain(line: &str) -> String {
    without_codes(line.trim_end().rsplit('\r').next().unwrap_or_default())
}

fn tail(output: &str) -> String {
    let lines = output.lines().rev().map(plain).filter(|line| !line.trim().is_empty());
    let cut = |line: String| split_at_char(line.trim_end(), TAIL_LINE_CHARS).0.to_owned();
    let mut last: Vec<_> = lines.take(TAIL_LINES).map(cut).collect();
    last.reverse();
    last.join("\n")
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checks = self.checks.iter().map(CheckResult::to_string);
        let doubts = self.doubts.iter().map(|doubt| format!("doubt: {doubt}"));
        let unknown = self.changes_unknown.iter().map(|why| format!("doubts are not known: {why}"));
        // A path or a test's output must not pass for a line of ours, or move a cursor.
        let one_line = |line: String| line.replace(char::is_control, " ");
        f.write_str(&Vec::from_iter(checks.chain(doubts).chain(unknown).map(one_line)).join("\n"))
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.holdout { "holdout" } else { "check" })?;
        self.command.iter().try_for_each(|command| write!(f, " `{command}`"))?;
        if let Some(why) = &self.void {
            return write!(f, " does not count: {why}");
        }
        f.write_str(if self.passed { " passes" } else { " fails" })?;
        // A failing command's last line only says how it ended.
        let skipped = usize::from(!self.passed && self.command.is_some());
        match (self.tests, self.tail.lines().rev().nth(skipped)) {
            (Some(tests), _) => write!(f, ": {tests}")?,
            (None, Some(line)) => write!(f, ": {}", line.trim())?,
            (None, None) => {}
        }
        self.tests_at_start.iter().try_for_each(|tests| write!(f, " (at the start: {tests})"))
    }
}
