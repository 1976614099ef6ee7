//! Keeps in the session what each check counted before the run changed anything.
//!
//! The counts hold until a run is verified with that check. So a further prompt cannot make what an
//! unverified run left behind the new start.

use serde::{Deserialize, Serialize};

use super::read::TestReport;
use crate::RunContext;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredBaseline {
    tests: TestReport,
    /// The run that counted them.
    counted_in: u64,
    /// The run that was verified against them, after which they hold for no other.
    verified_in: Option<u64>,
}

/// One check's counts from before the run changed anything.
pub(crate) struct Baseline<'a> {
    run: &'a RunContext,
    key: String,
    /// The position of the run's prompt, which tells it from the session's other runs.
    started_at: u64,
}

impl<'a> Baseline<'a> {
    /// `id` tells the check from the others, in this run and in later ones.
    pub(crate) fn new(run: &'a RunContext, id: &str, started_at: u64) -> Self {
        let key = format!("check:start:{:016x}", xxhash_rust::xxh3::xxh3_64(id.as_bytes()));
        Self { run, key, started_at }
    }

    fn kept(&self) -> Option<StoredBaseline> {
        let holds = |kept: &StoredBaseline| {
            kept.counted_in == self.started_at
                || (kept.tests.counts().is_some()
                    && kept.verified_in.is_none_or(|run| run == self.started_at))
        };
        self.run.session().state(&self.key).filter(holds)
    }

    fn keep(&self, kept: &StoredBaseline) {
        // Strings and numbers always have a JSON form.
        let _ = self.run.session().set_state(&self.key, kept);
    }

    /// `None` if the check was not run at the start.
    pub(crate) fn tests(&self) -> Option<TestReport> {
        self.kept().map(|kept| kept.tests)
    }

    pub(crate) fn set(&self, tests: TestReport) {
        self.keep(&StoredBaseline { tests, counted_in: self.started_at, verified_in: None });
    }

    /// A resume can take a verified run up again, so this is said after every round of checks.
    pub(crate) fn set_verified(&self, is_verified: bool) {
        if let Some(kept) = self.kept().filter(|kept| kept.tests.counts().is_some()) {
            self.keep(&StoredBaseline {
                verified_in: is_verified.then_some(self.started_at),
                ..kept
            });
        }
    }
}
