//! What the benchmarks share.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use harness_core::model::{ModelError, ModelInfo, Reply, Request};
use harness_core::{Model, async_trait};

/// A model that calls the tool `work` a number of times, and then stops. It keeps nothing.
pub struct Worker {
    calls_left: AtomicU32,
    window: u64,
}

impl Worker {
    /// Makes `calls` calls, with a context window of `window` tokens.
    pub fn new(calls: u32, window: u64) -> Self {
        Self { calls_left: calls.into(), window }
    }
}

#[async_trait]
impl Model for Worker {
    async fn respond(&self, _: Request) -> Result<Reply, ModelError> {
        let left = self
            .calls_left
            .try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        Ok(match left {
            Ok(left) => Reply::call("work", serde_json::json!({ "step": left })),
            Err(_) => Reply::text("Done."),
        })
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("worker").with_context_window(self.window)
    }
}

/// The middle one of some times, in milliseconds.
pub fn median_ms(times: &[Duration]) -> f64 {
    let mut times = times.to_vec();
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
