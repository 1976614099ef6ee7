//! [`TestCounts`]: how many tests passed, failed and were skipped.

use std::fmt;
use std::iter::Sum;

use serde::{Deserialize, Serialize};

use super::read::TestReport;

/// How many tests a check ran, and how they ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestCounts {
    /// Those that passed.
    pub passed: u64,
    /// Those that failed or broke.
    pub failed: u64,
    /// Those that were skipped, deselected or expected to fail.
    pub skipped: u64,
}

impl TestCounts {
    /// Counts that you have found yourself.
    pub fn new(passed: u64, failed: u64, skipped: u64) -> Self {
        Self { passed, failed, skipped }
    }

    /// Reads the output of pytest, unittest, cargo, nextest, go, jest, vitest, node, Maven or
    /// Gradle, or a report in JUnit XML or TAP. `None` if `text` is none of those.
    ///
    /// ```
    /// use harness_core::TestCounts;
    ///
    /// let counts = TestCounts::read("1 failed, 39 passed, 2 xfailed in 2.10s");
    /// assert_eq!(counts, Some(TestCounts::new(39, 1, 2)));
    /// ```
    pub fn read(text: &str) -> Option<Self> {
        TestReport::of("", text).counts()
    }

    pub(super) fn ran(self) -> u64 {
        self.passed.saturating_add(self.failed)
    }

    pub(super) fn total(self) -> u64 {
        self.ran().saturating_add(self.skipped)
    }
}

impl Sum for TestCounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            passed: sum.passed.saturating_add(next.passed),
            failed: sum.failed.saturating_add(next.failed),
            skipped: sum.skipped.saturating_add(next.skipped),
        })
    }
}

/// As `39 passed, 1 failed, 2 skipped`, without the last two if they are 0.
impl fmt::Display for TestCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let others = [(self.failed, "failed"), (self.skipped, "skipped")];
        let mut others = others.into_iter().filter(|(count, _)| *count > 0);
        others.try_for_each(|(count, how)| write!(f, ", {count} {how}"))
    }
}
