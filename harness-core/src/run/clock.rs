//! A run's limit on time, and the little that is left to it once it has been told to stop.

use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::select;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::store::StoreError;

/// What any one wait is given, so that a slow hook does not cost the log its last entry.
const LEAST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Clock {
    token: CancellationToken,
    began: Instant,
    limit: Option<Duration>,
    wind_down: Duration,
    stopped_at: OnceLock<Instant>,
    has_cut_a_write: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
#[error("it was still at work when the run had to stop")]
pub(crate) struct Late;

impl Clock {
    pub(crate) fn new(
        token: CancellationToken,
        limit: Option<Duration>,
        wind_down: Duration,
    ) -> Arc<Self> {
        let (stopped_at, has_cut_a_write) = Default::default();
        let began = Instant::now();
        Arc::new(Self { token, began, limit, wind_down, stopped_at, has_cut_a_write })
    }

    pub(crate) fn limit(&self) -> Option<Duration> {
        self.limit
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.limit.is_some_and(|limit| self.began.elapsed() >= limit)
    }

    /// Cancels the run at its limit, and lets `work` wind down. That is large, and so is borrowed.
    pub(crate) async fn keep_time<T>(&self, work: Pin<&mut impl Future<Output = T>>) -> T {
        let deadline = self.limit.and_then(|limit| self.began.checked_add(limit));
        let alarm = async {
            if let Some(deadline) = deadline {
                sleep_until(deadline).await;
                self.token.cancel();
            }
            std::future::pending().await
        };
        select(pin!(alarm), work).await.factor_first().0
    }

    /// Waits for work that a cancellation should not cut short at once, such as the log's last entries.
    pub(crate) async fn unless_late<T>(&self, work: impl Future<Output = T>) -> Result<T, Late> {
        let late = async {
            self.token.cancelled().await;
            let used = self.stopped_at.get_or_init(Instant::now).elapsed();
            sleep(self.wind_down.saturating_sub(used).max(LEAST_WAIT)).await;
            Err(Late)
        };
        select(pin!(async { Ok(work.await) }), pin!(late)).await.factor_first().0
    }

    /// The same for the store, to which being late is a failure like any other.
    pub(crate) async fn store<T, E: From<StoreError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.unless_late(work).await.unwrap_or_else(|late| {
            self.has_cut_a_write.store(true, Ordering::Relaxed);
            Err(StoreError::backend(late).into())
        })
    }

    pub(crate) fn has_cut_a_write(&self) -> bool {
        self.has_cut_a_write.load(Ordering::Relaxed)
    }
}
