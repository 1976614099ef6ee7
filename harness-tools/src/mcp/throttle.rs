//! Slows the reading of a server that floods, so that it does not take a core.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::notices::Notices;

pub(super) struct Throttle {
    notices: Arc<Notices>,
    /// How many more messages are read at full speed.
    allowance: f64,
    counted: Instant,
    has_warned: bool,
}

impl Throttle {
    const BURST: f64 = 5_000.0;
    const PER_SECOND: f64 = 100.0;
    /// How many are read after each pause of a millisecond.
    const PER_PAUSE: f64 = 5.0;

    pub(super) fn new(notices: Arc<Notices>) -> Self {
        Self { notices, allowance: Self::BURST, counted: Instant::now(), has_warned: false }
    }

    pub(super) fn count(&mut self) {
        let since = std::mem::replace(&mut self.counted, Instant::now()).elapsed();
        self.allowance =
            Self::BURST.min(self.allowance + since.as_secs_f64() * Self::PER_SECOND) - 1.0;
    }

    pub(super) fn allow_an_answer(&mut self) {
        self.allowance += 1.0;
    }

    pub(super) async fn wait(&mut self) {
        if self.allowance < 0.0 {
            if !std::mem::replace(&mut self.has_warned, true) {
                self.notices.add("sends a flood of output, which is now read slowly");
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
            self.allowance += Self::PER_PAUSE;
        }
    }
}
