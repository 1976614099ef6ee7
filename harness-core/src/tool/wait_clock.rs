//! The time that a call spends waiting for a person, which does not count towards its timeout.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::lock;

/// How often a call with next to no time left looks whether its wait is over.
const LEAST_SLEEP: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(crate) struct WaitClock {
    waits: Mutex<Waits>,
    /// The clock of the call that started the subagent which makes this call.
    parent: Option<Arc<Self>>,
}

#[derive(Debug, Default)]
struct Waits {
    open: usize,
    since: Option<Instant>,
    ended: Duration,
}

/// One wait, which lasts until this is dropped.
pub(crate) struct Wait<'a>(&'a WaitClock);

impl WaitClock {
    pub(crate) fn with_parent(parent: Option<Arc<Self>>) -> Self {
        Self { parent, ..Self::default() }
    }

    pub(crate) fn begin(&self) -> Wait<'_> {
        self.for_each_level(|waits| {
            waits.open += 1;
            waits.since.get_or_insert_with(Instant::now);
        });
        Wait(self)
    }

    /// Ends once `limit` has passed outside any wait.
    pub(crate) async fn time_out_after(&self, limit: Duration) {
        let began = Instant::now();
        let mut left = limit;
        loop {
            sleep(left).await;
            let waits = lock(&self.waits);
            let waited = waits.ended + waits.since.map_or(Duration::ZERO, |since| since.elapsed());
            left = limit.saturating_sub(began.elapsed().saturating_sub(waited));
            if waits.open > 0 {
                left = left.max(LEAST_SLEEP);
            } else if left.is_zero() {
                return;
            }
        }
    }

    fn for_each_level(&self, change: impl Fn(&mut Waits)) {
        let levels = std::iter::successors(Some(self), |level| level.parent.as_deref());
        levels.for_each(|level| change(&mut lock(&level.waits)));
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.for_each_level(|waits| {
            waits.open -= 1;
            if let Some(since) = waits.since.take_if(|_| waits.open == 0) {
                waits.ended += since.elapsed();
            }
        });
    }
}
