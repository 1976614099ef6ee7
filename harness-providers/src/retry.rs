use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use harness_core::model::{Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use harness_core::{Model, async_trait};
use tokio::time::Instant;

/// A server that has never been reached is more likely a wrong address than an outage.
const FIRST_CONTACT: Duration = Duration::from_secs(2);

/// How often, and for how long, to try a request again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    attempts: u32,
    first_wait: Duration,
    longest_wait: Duration,
    deadline: Duration,
}

/// Six attempts within ten minutes, with waits that double from half a second up to 30 seconds.
impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            attempts: 6,
            first_wait: Duration::from_millis(500),
            longest_wait: Duration::from_secs(30),
            deadline: Duration::from_secs(600),
        }
    }
}

impl RetryPolicy {
    /// One attempt only.
    pub fn never() -> Self {
        Self::default().with_attempts(1)
    }

    /// Sets the most attempts, counting the first, which is always made.
    pub fn with_attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Sets the first wait and the longest. Each is shortened at random by up to half. A wait
    /// that the server asks for is kept in full instead.
    pub fn with_backoff(self, first: Duration, longest: Duration) -> Self {
        Self { first_wait: first, longest_wait: longest, ..self }
    }

    /// Sets the time after which no new attempt starts. One that is under way may finish.
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    fn wait(&self, failures: u32, error: &ModelError) -> Duration {
        let doubled = self.first_wait.saturating_mul(2u32.saturating_pow(failures - 1));
        let half = doubled.min(self.longest_wait) / 2;
        // The jitter keeps sessions that were told the same time from returning at once.
        error.retry_after().unwrap_or(half).saturating_add(half.mul_f64(fastrand::f64()))
    }
}

/// Tries any model again after an error that [can pass](ModelError::is_retryable).
///
/// Each failed attempt is announced with [`Delta::Retry`]. A server that has never been reached
/// gets two seconds of attempts, whatever the policy, so that a wrong address is reported at once.
/// Models from [`model`](crate::model) retry already.
#[derive(Debug)]
pub struct Retry<M> {
    model: M,
    policy: RetryPolicy,
    reached: AtomicBool,
}

impl<M> Retry<M> {
    /// Wraps `model` with the default policy.
    pub fn new(model: M) -> Self {
        Self { model, policy: RetryPolicy::default(), reached: AtomicBool::new(false) }
    }

    /// Sets the policy.
    pub fn with_policy(self, policy: RetryPolicy) -> Self {
        Self { policy, ..self }
    }
}

fn never_arrived(error: &ModelError) -> bool {
    use ModelErrorKind::*;
    matches!(error.kind(), Connection | TokenBudget | CostBudget)
}

#[async_trait]
impl<M: Model> Model for Retry<M> {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let started = Instant::now();
        let mut failures = 0;
        loop {
            let result = request.clone().send_to(&self.model).await;
            if !result.as_ref().is_err_and(never_arrived) {
                self.reached.store(true, Ordering::Relaxed);
            }
            let Err(error) = result else { return result };
            failures += 1;
            let wait = self.policy.wait(failures, &error);
            let deadline = match self.reached.load(Ordering::Relaxed) {
                true => self.policy.deadline,
                false => self.policy.deadline.min(FIRST_CONTACT),
            };
            if !error.is_retryable()
                || failures >= self.policy.attempts
                || started.elapsed().saturating_add(wait) > deadline
            {
                return Err(error);
            }
            tracing::debug!(%error, failures, ?wait, "retrying a model request");
            request.emit(Delta::Retry(&error));
            tokio::time::sleep(wait).await;
        }
    }

    fn info(&self) -> ModelInfo {
        self.model.info()
    }

    fn delegates(&self) -> bool {
        true
    }
}
