//! Runs one check against its counts at the start, and is the step that takes those counts.

use std::time::Duration;

use super::{Scope, Step};
use crate::evidence::Checked;
use crate::evidence::start::Start;
use crate::session::Journal;
use crate::{Check, CheckResult};

/// A command times itself out, and then needs a moment to be stopped and to hand over its output.
const STOPPING_TIME: Duration = Duration::from_secs(10);

/// A check, with its place in the run.
pub(super) struct Trial<'a> {
    scope: &'a Scope,
    journal: &'a Journal,
    pub(super) check: &'a Check,
    pub(super) start: Start<'a>,
    pub(super) is_holdout: bool,
    /// Whether it is run at the start, if only for its counts.
    is_early: bool,
}

/// All the checks, in the order in which they run.
pub(super) fn trials<'a>(
    scope: &'a Scope,
    journal: &'a Journal,
) -> impl Iterator<Item = Trial<'a>> + Send {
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
            let start = Start::new(&scope.run, &id, journal.progress().started_at);
            let is_early =
                !is_holdout && check.can_count() && (is_early || check.is_counted_at_start());
            all.push(Trial { scope, journal, check, start, is_holdout, is_early });
        }
    }
    all.into_iter()
}

/// Whether a check has yet to be counted, while the run has changed nothing.
pub(super) fn owes_counts(scope: &Scope, journal: &Journal) -> bool {
    journal.progress().is_untouched && trials(scope, journal).any(|trial| trial.is_owed())
}

/// The model is told nothing of this.
pub(super) async fn count_at_start(scope: &Scope, journal: &mut Journal) -> Step {
    let owed = trials(scope, journal).find(Trial::is_owed);
    if let Some(trial) = owed {
        trial.run().await?;
    }
    Ok(journal.flush().await?)
}

impl Trial<'_> {
    fn is_owed(&self) -> bool {
        self.is_early && self.start.tests().is_none()
    }

    pub(super) async fn run(&self) -> Step<(Checked, CheckResult)> {
        let (Scope { setup, run, .. }, check) = (self.scope, self.check);
        let (time, command) = (setup.limits.check_time, check.command());
        let backstop = if command.is_some() { time.saturating_add(STOPPING_TIME) } else { time };
        let running = check.run(run, self.journal.state.history.messages(), time);
        let outcome = self.scope.wait(backstop, running).await?;
        let checked = outcome.unwrap_or_else(|fault| Checked::new(false, format!("It {fault}")));

        let mut start = self.start.tests();
        // A model that stops before it has changed anything shows the start too.
        let shows_start = self.is_early || (!checked.passed && checked.tests.counts().is_some());
        if start.is_none() && shows_start && self.journal.progress().is_untouched {
            self.start.set(start.insert(checked.tests.clone()).clone());
        }
        let mut result =
            checked.judge(command, &start.unwrap_or_default(), setup.allows_fewer_tests);
        result.holdout = self.is_holdout;
        if checked.is_not_found {
            self.warn_of_missing_command(&result);
        }
        Ok((checked, result))
    }

    fn warn_of_missing_command(&self, result: &CheckResult) {
        let mut earlier = self.journal.progress().evidence.iter().flat_map(|it| &it.checks);
        if !earlier.any(|known| known.command == result.command && known.tail == result.tail) {
            let command = result.command.as_deref().unwrap_or_default();
            let said = result.tail.lines().rev().nth(1).map(|line| format!(" ({line})"));
            self.scope.run.warn(format!(
                "the check `{command}` exits with 127, so a command was not found{}; unless the task is to add it, mend the check or PATH",
                said.unwrap_or_default()
            ));
        }
    }
}
