//! Reads the counts of tests from a runner's output.
//!
//! A test can print what looks like a summary. So a summary adds to another only when each has the
//! runner's own lines to back it, and of two that compete the worse is believed.
//!
//! `invocation` says which runners the command may start. `summaries` reads those that end with a
//! summary, and `listings` those whose tests must be counted one by one.

mod invocation;
mod listings;
mod summaries;

use serde::{Deserialize, Serialize};

pub(super) use invocation::Invocation;

use super::{TestCounts, plain};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Runner {
    Pytest,
    Unittest,
    Cargo,
    Nextest,
    Go,
    /// Without `-v`, go names only packages.
    GoPackages,
    Jest,
    Vitest,
    Node,
    Maven,
    Gradle,
    JunitXml,
    Tap,
    /// The user's reader or closure.
    #[default]
    #[serde(other)]
    Own,
}

/// One part of a check's tests, such as a test binary, or one of several commands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tally {
    pub(super) runner: Runner,
    pub(super) name: Option<String>,
    pub(super) counts: TestCounts,
    /// What passed or failed and is no test, such as a file that did not load or a teardown.
    pub(super) not_tests: u64,
    /// The skipped tests that the command's own filter left out. New tests may add to them.
    pub(super) filtered_by_user: u64,
    /// Tests that the runner announced, and stopped before.
    pub(super) not_reached: u64,
    /// Some tests were not looked at, so there may be more skipped ones than it says.
    pub(super) is_cut_short: bool,
    /// The lines before the summary bear it out.
    pub(super) is_backed: bool,
    /// It began, and gave no summary.
    pub(super) is_unfinished: bool,
    /// The runner gives counts only when a test fails.
    pub(super) is_silent_on_success: bool,
}

impl Tally {
    fn new(runner: Runner, counts: TestCounts) -> Self {
        Self { runner, counts, ..Self::default() }
    }

    pub(super) fn sum(parts: &[&Self]) -> Self {
        let add = |field: fn(&Self) -> u64| {
            parts.iter().fold(0, |sum: u64, part| sum.saturating_add(field(part)))
        };
        Self {
            runner: parts.first().map(|part| part.runner).unwrap_or_default(),
            counts: parts.iter().map(|part| part.counts).sum(),
            not_tests: add(|part| part.not_tests),
            filtered_by_user: add(|part| part.filtered_by_user),
            not_reached: add(|part| part.not_reached),
            is_cut_short: parts.iter().any(|part| part.is_cut_short),
            is_silent_on_success: parts.iter().all(|part| part.is_silent_on_success),
            ..Self::default()
        }
    }

    /// Takes a `later` summary of the same tests. Nobody forges a failure, so one that has any
    /// wins.
    fn merge_competing(&mut self, later: Self) {
        let (old, new) = (self.counts, later.counts);
        self.is_backed |= later.is_backed;
        self.is_cut_short |= later.is_cut_short;
        self.not_tests = self.not_tests.saturating_add(later.not_tests);
        self.filtered_by_user = self.filtered_by_user.min(later.filtered_by_user);
        self.not_reached = later.not_reached;
        self.counts = match new.failed {
            0 => TestCounts::new(
                old.passed.min(new.passed),
                old.failed,
                old.skipped.max(new.skipped),
            ),
            _ => {
                self.filtered_by_user = later.filtered_by_user;
                new
            }
        };
    }
}

/// All that one run of a check said of its tests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TestReport(pub(super) Vec<Tally>);

impl TestReport {
    pub(crate) fn from_counts(counts: Option<TestCounts>) -> Self {
        Self(counts.map(|counts| Tally::new(Runner::Own, counts)).into_iter().collect())
    }

    /// `command` is the shell line that printed `output`, or empty if that is not known.
    pub(crate) fn of(command: &str, output: &str) -> Self {
        let invocation = Invocation::of(command);
        let lines: Vec<_> = output.lines().map(plain).collect();
        let lines: Vec<_> = lines.iter().map(|line| line.trim_start_matches('\u{feff}')).collect();
        let mut found = Vec::new();
        for (runner, read) in summaries::READERS {
            if invocation.may_run(runner) {
                found.extend(reconcile(
                    read(&lines),
                    invocation.times(runner),
                    invocation.has_fallback,
                ));
            }
        }
        // Nextest shows what the binary of a failing test printed.
        let is_nextests = |it: &Tally| it.runner == Runner::Nextest && it.counts.failed > 0;
        if invocation.may_run(Runner::Cargo) && !found.iter().any(is_nextests) {
            found.extend(listings::cargo(&lines));
        }
        if invocation.may_run(Runner::Go) {
            found.extend(listings::go(&lines));
        }
        // A report tells of the same tests as its runner's summary.
        if found.is_empty() {
            found.extend(listings::junit_xml(output));
        }
        if found.is_empty() {
            found.extend(listings::tap(&lines));
        }
        for tally in &mut found {
            tally.is_cut_short |= invocation.stops_early && tally.counts.failed > 0;
            if !invocation.may_filter(tally.runner) {
                tally.filtered_by_user = 0;
            }
        }
        Self(found)
    }

    pub(crate) fn counts(&self) -> Option<TestCounts> {
        let has_go_tests = self.by(Runner::Go).next().is_some();
        let shown = self.0.iter().filter(|it| !(has_go_tests && it.runner == Runner::GoPackages));
        (!self.0.is_empty()).then(|| shown.map(|tally| tally.counts).sum())
    }

    pub(super) fn by(&self, runner: Runner) -> impl Iterator<Item = &Tally> {
        self.0.iter().filter(move |tally| tally.runner == runner)
    }

    pub(super) fn runners(&self) -> impl Iterator<Item = Runner> {
        self.0.chunk_by(|a, b| a.runner == b.runner).map(|parts| parts[0].runner)
    }
}

/// Decides which of one runner's summaries are parts that add up, and which compete. `times` is how
/// often the command runs it, if that is known.
fn reconcile(mut summaries: Vec<Tally>, times: Option<usize>, has_fallback: bool) -> Vec<Tally> {
    if times.is_some_and(|times| summaries.len() <= times) {
        // After `||`, the second run tries the first one's failures again.
        if let [first, second] = &mut summaries[..]
            && has_fallback
            && first.counts.failed > 0
        {
            let failed = second.counts.failed.min(first.counts.failed);
            first.counts =
                TestCounts::new(first.counts.ran() - failed, failed, first.counts.skipped);
            summaries.truncate(1);
        }
        return summaries;
    }
    let mut parts: Vec<Tally> = Vec::new();
    for next in summaries {
        match parts.last_mut() {
            Some(last) if times == Some(1) || !(last.is_backed && next.is_backed) => {
                last.merge_competing(next);
            }
            _ => parts.push(next),
        }
    }
    parts
}

/// A list such as `1 failed, 2 passed`.
struct Figures<'a>(Vec<(u64, &'a str)>);

impl<'a> Figures<'a> {
    /// `None` unless every item is a number and then words.
    fn parse(list: &'a str, separator: char) -> Option<Self> {
        let item = |item: &'a str| {
            let (count, words) = item.trim().split_once(' ')?;
            Some((count.parse().ok()?, words.split(" (").next()?))
        };
        list.split(separator).map(item).collect::<Option<_>>().map(Self)
    }

    /// The same for `failures=1, errors=2`, where other items are passed over.
    fn parse_named(list: &'a str, sign: char) -> Self {
        let item = |item: &'a str| {
            let (name, count) = item.split_once(sign)?;
            Some((count.trim().parse().ok()?, name.trim()))
        };
        Self(list.split(',').filter_map(item).collect())
    }

    fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|(_, name)| names.contains(name))
    }

    fn of(&self, names: &[&str]) -> u64 {
        let named = self.0.iter().filter(|(_, name)| names.contains(name));
        named.fold(0, |sum, (count, _)| sum.saturating_add(*count))
    }
}

/// The number in `running 3 tests`, given `running `.
fn number_after(line: &str, start: &str) -> Option<u64> {
    line.strip_prefix(start)?.split(' ').next()?.parse().ok()
}
