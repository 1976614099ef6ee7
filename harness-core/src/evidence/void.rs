//! When a check's pass does not count.

use super::TestCounts;
use super::read::{Invocation, Runner, Tally, TestReport};

/// Why a pass with the tests of `now` is void, as the end of a sentence.
pub(super) fn reason(
    command: &str,
    start: &TestReport,
    now: &TestReport,
    allows_fewer: bool,
) -> Option<String> {
    let invocation = Invocation::of(command);
    let counts = now.counts();
    if let Some(counts) = counts.filter(|counts| counts.ran() == 0) {
        return Some(format!("no test ran ({counts})"));
    }
    if now.0.iter().any(|tally| tally.is_unfinished) {
        return Some("a test binary ended before it had reported its tests".into());
    }
    let rules = Rules { invocation: &invocation, allows_fewer };
    if let Some(why) = start.runners().find_map(|runner| rules.compare(runner, start, now)) {
        return Some(why);
    }
    // A script may know of failures that it lets pass. A runner does not.
    let had_failures = !allows_fewer && start.counts().is_some_and(|tests| tests.failed > 0);
    let is_runners_status = invocation.sole_runner().is_some() && !invocation.has_fallback;
    let must_all_pass = !invocation.is_negated && (had_failures || is_runners_status);
    let failing = counts.filter(|counts| must_all_pass && counts.failed > 0);
    failing.map(|counts| format!("it reports tests that fail ({counts})"))
}

struct Rules<'a> {
    invocation: &'a Invocation,
    allows_fewer: bool,
}

impl Rules<'_> {
    /// Each runner is held to its own start, so that another's counts make up for nothing.
    fn compare(&self, runner: Runner, start: &TestReport, now: &TestReport) -> Option<String> {
        let before: Vec<_> = start.by(runner).collect();
        // A pipe may cut off the lines that back a summary.
        let needs_backing = !self.invocation.is_piped && before.iter().all(|it| it.is_backed);
        let after: Vec<_> = now.by(runner).filter(|it| it.is_backed || !needs_backing).collect();
        let mut was = Tally::sum(&before);
        if after.is_empty() && !was.is_silent_on_success {
            return Some(format!(
                "it does not report its tests as it did at the start ({}), so they may not have run",
                was.counts
            ));
        }
        if self.allows_fewer {
            return None;
        }
        if after.is_empty() {
            let report: Vec<_> = now.by(Runner::JunitXml).collect();
            was.is_cut_short = true;
            return self.loss(&was, &Tally::sum(&report)).filter(|_| !report.is_empty());
        }
        if was.counts.failed == 0 || after.len() <= before.len() {
            return self.loss(&was, &Tally::sum(&after));
        }
        // The start stopped at a failing part. The parts that it never reached may have skips of
        // their own, and must not make up for a loss in those that it did reach.
        let mut rest = after.into_iter();
        before.into_iter().find_map(|was| {
            let is_same = |now: &&Tally| match (&was.name, &now.name) {
                (Some(old), Some(new)) => old == new,
                _ => now.counts.total() >= was.counts.total().saturating_sub(was.counts.failed),
            };
            self.loss(was, rest.find(is_same).unwrap_or(&Tally::default()))
        })
    }

    fn loss(&self, was: &Tally, now: &Tally) -> Option<String> {
        let place = was.name.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let unit = if was.runner == Runner::GoPackages { "packages" } else { "tests" };
        let TestCounts { passed, skipped, .. } = now.counts;
        let passed = passed.saturating_sub(now.not_tests);
        let ran = if self.invocation.is_negated { was.counts.passed } else { was.counts.ran() };
        let ran = ran.saturating_sub(was.not_tests);
        let planned = ran.saturating_add(was.counts.skipped).saturating_add(was.not_reached);
        let chosen = |tally: &Tally| tally.counts.skipped.saturating_sub(tally.filtered_by_user);
        if passed < ran {
            Some(format!(
                "fewer {unit} pass{place} than passed or failed at the start: {passed}, down from {ran}"
            ))
        } else if !was.is_cut_short && chosen(now) > chosen(was) {
            Some(format!(
                "more tests are skipped, deselected or expected to fail{place} than at the start: {skipped}, up from {}",
                was.counts.skipped
            ))
        } else if was.not_reached > 0 && now.counts.total() < planned {
            let total = now.counts.total();
            Some(format!("there are fewer tests than at the start: {total}, down from {planned}"))
        } else {
            None
        }
    }
}
