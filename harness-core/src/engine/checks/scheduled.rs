//! Runs one check, and judges it against its baseline: the tests that it counted at the start.

use std::time::Duration;

use crate::engine::{Scope, Step};
use crate::evidence::CheckRun;
use crate::evidence::baseline::Baseline;
use crate::session::Journal;
use crate::{Check, CheckResult};

/// A command times itself out, and then needs a moment to be stopped and to hand over its output.
const STOPPING_TIME: Duration = Duration::from_secs(10);

/// A check, with its place in the run.
pub(super) struct ScheduledCheck<'a> {
    scope: &'a Scope,
    journal: &'a Journal,
    pub(super) check: &'a Check,
    pub(super) baseline: Baseline<'a>,
    pub(super) is_holdout: bool,
    /// Whether it is run at the start, if only for its counts.
    is_early: bool,
}

/// All the checks, in the order in which they run.
pub(super) fn all_in_order<'a>(
    scope: &'a Scope,
    journal: &'a Journal,
) -> impl Iterator<Item = ScheduledCheck<'a>> + Send {
    let (setup, mut closures, mut all) = (&scope.setup, 0, Vec::new());
    for (checks, is_early, is_holdout) in [
        (&setup.until, true, false),
        (&setup.verify, setup.is_strict, false),
        (&setup.holdout, false, true),
    ] {
        for check in checks {
            // Only its place tells a closure from the others.
            closures += usize::from(check.command().is_none() && check.can_count());
            let place = || if check.can_count() { format!("\0{closures}") } else { String::new() };
            let id = check.command().map_or_else(place, str::to_owned);
            let baseline = Baseline::new(&scope.run, &id, journal.progress().started_at);
            let is_early =
                !is_holdout && check.can_count() && (is_early || check.is_counted_at_start());
            all.push(ScheduledCheck { scope, journal, check, baseline, is_holdout, is_early });
        }
    }
    all.into_iter()
}

/// Whether a check has yet to be counted, while the run has changed nothing.
pub(in crate::engine) fn is_baseline_due(scope: &Scope, journal: &Journal) -> bool {
    journal.progress().is_untouched
        && all_in_order(scope, journal).any(|scheduled| scheduled.lacks_baseline())
}

/// The step that runs one check before any change, only for its counts. The model is told nothing
/// of it.
pub(in crate::engine) async fn count_baseline(scope: &Scope, journal: &mut Journal) -> Step {
    let due = all_in_order(scope, journal).find(ScheduledCheck::lacks_baseline);
    if let Some(scheduled) = due {
        scheduled.run().await?;
    }
    Ok(journal.flush().await?)
}

impl ScheduledCheck<'_> {
    fn lacks_baseline(&self) -> bool {
        self.is_early && self.baseline.tests().is_none()
    }

    pub(super) async fn run(&self) -> Step<(CheckRun, CheckResult)> {
        let (Scope { setup, run, .. }, check) = (self.scope, self.check);
        let (time, command) = (setup.limits.check_time, check.command());
        let backstop = if command.is_some() { time.saturating_add(STOPPING_TIME) } else { time };
        let running = check.run(run, self.journal.state.history.messages(), time);
        let outcome = self.scope.wait(backstop, running).await?;
        let check_run = outcome.unwrap_or_else(|fault| CheckRun::new(false, format!("It {fault}")));

        let mut start = self.baseline.tests();
        // A model that stops before it has changed anything shows the start too.
        let shows_start =
            self.is_early || (!check_run.passed && check_run.tests.counts().is_some());
        if start.is_none() && shows_start && self.journal.progress().is_untouched {
            self.baseline.set(start.insert(check_run.tests.clone()).clone());
        }
        let mut result =
            check_run.judge(command, &start.unwrap_or_default(), setup.allows_fewer_tests);
        result.holdout = self.is_holdout;
        if check_run.is_not_found {
            self.warn_of_missing_command(&result);
        }
        Ok((check_run, result))
    }

    fn warn_of_missing_command(&self, result: &CheckResult) {
        let mut earlier = self.journal.progress().evidence.iter().flat_map(|it| &it.checks);
        if !earlier.any(|known| known.command == result.command && known.tail == result.tail) {
            let command = result.command.as_deref().unwrap_or_default();
            let last_line = result.tail.lines().rev().nth(1).map(|line| format!(" ({line})"));
            self.scope.run.warn(format!(
                "the check `{command}` exits with 127, so a command was not found{}; unless the task is to add it, mend the check or PATH",
                last_line.unwrap_or_default()
            ));
        }
    }
}
