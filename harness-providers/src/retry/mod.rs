//! Trying a request again: briefly after a fault, and for minutes in an outage.
//!
//! A run that is left alone should outlast a rate limit, so the default is to wait for up to ten
//! minutes. The price is that a server which stays down is reported late. `stated_wait` reads a
//! wait from an error's words, and `rounds` does the waiting for a chain of models.

mod rounds;
mod stated_wait;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use harness_core::model::{Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use harness_core::{Model, async_trait};
use tokio::time::Instant;

pub(crate) use self::rounds::Rounds;
pub(crate) use self::stated_wait::stated_wait;

/// A server that has never been reached is more likely a wrong address than an outage.
const UNREACHED_DEADLINE: Duration = Duration::from_secs(2);
/// For a failure that may be billed, or that the request itself may be the cause of.
const FAULT_ATTEMPTS: u32 = 6;
/// Enough to fill the default deadline, and a bound for a policy with very short waits.
const OUTAGE_ATTEMPTS: u32 = 50;
/// Two retries fit in this, so a blip gives no warning.
const QUIET_WAITING: Duration = Duration::from_secs(2);

/// How often, and for how long, to try a request again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    attempts: Option<u32>,
    first_wait: Duration,
    longest_wait: Duration,
    deadline: Duration,
}

/// Waits out a rate limit, an overload or a lost server for ten minutes, and makes six attempts
/// after any other failure. The waits double from half a second up to 30 seconds.
impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            attempts: None,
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

    /// Sets the most attempts, counting the first, which is always made. The number holds for
    /// every kind of failure.
    pub fn with_attempts(self, attempts: u32) -> Self {
        Self { attempts: Some(attempts), ..self }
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
        let least = match error.retry_after() {
            // A server that keeps asking for a moment must not use up the attempts in moments.
            Some(asked) if self.attempts.is_none() && failures >= FAULT_ATTEMPTS => asked.max(half),
            asked => asked.unwrap_or(half),
        };
        // The jitter keeps sessions that were told the same time from returning at once.
        least.saturating_add(half.mul_f64(fastrand::f64()))
    }

    /// Whether another attempt may follow `failures`, of which `faults` were not outages.
    fn allows_another(&self, failures: u32, faults: u32) -> bool {
        match self.attempts {
            Some(attempts) => failures < attempts,
            None if faults >= FAULT_ATTEMPTS || failures >= OUTAGE_ATTEMPTS => false,
            None => failures < FAULT_ATTEMPTS || !rounds::leave_wait_to_chain(*self),
        }
    }
}

/// Tries any model again after an error that [can pass](ModelError::is_retryable).
///
/// Each failed attempt is announced with [`Delta::Retry`], and a long wait with a warning. A server
/// that has never been reached gets two seconds of attempts, whatever the policy, so that a wrong
/// address is reported at once. Models from [`model`](crate::model) retry already.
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
    // A key that cannot be fetched fails before anything is sent.
    matches!(error.kind(), Connection | Authentication | TokenBudget | CostBudget)
}

/// Whether waiting is the cure. A bare 500 is also how some servers refuse what a request holds,
/// and waiting on that would only put off a plainer request.
fn is_outage(error: &ModelError) -> bool {
    let says_so = || {
        let text = error.to_string().to_lowercase();
        ["overload", "capacity", "busy", "unavailable", "high demand"]
            .iter()
            .any(|it| text.contains(it))
    };
    match error.kind() {
        ModelErrorKind::RateLimit | ModelErrorKind::Connection => true,
        ModelErrorKind::Overloaded => {
            error.http_status() != Some(500) || error.retry_after().is_some() || says_so()
        }
        _ => false,
    }
}

fn with_stated_wait(error: ModelError) -> ModelError {
    match error.retry_after().or_else(|| stated_wait(&error.to_string())) {
        Some(wait) => error.with_retry_after(wait),
        None => error,
    }
}

fn warn_of_wait(request: &Request, error: &ModelError, wait: Duration, left: Duration) {
    let (wait, left) = (wait.as_secs_f64().ceil(), left.as_secs_f64().ceil());
    request
        .run()
        .warn(format!("waiting {wait} s to try again, and up to {left} s in all: {error}"));
}

impl<M> Retry<M> {
    pub(crate) fn inner(&self) -> &M {
        &self.model
    }

    /// Repeats `attempt` as the policy allows. Whoever made `request` is told of the waits.
    pub(crate) async fn with_retries<T, Fut: Future<Output = Result<T, ModelError>>>(
        &self,
        request: &Request,
        attempt: impl Fn() -> Fut,
    ) -> Result<T, ModelError> {
        let started = Instant::now();
        let (mut failures, mut faults, mut waited) = (0, 0, Duration::ZERO);
        loop {
            let result = attempt().await;
            if !result.as_ref().is_err_and(never_arrived) {
                self.reached.store(true, Ordering::Relaxed);
            }
            let error = match result {
                Err(error) if error.is_retryable() => with_stated_wait(error),
                result => return result,
            };
            failures += 1;
            faults += u32::from(!is_outage(&error));
            let wait = self.policy.wait(failures, &error);
            let deadline = match self.reached.load(Ordering::Relaxed) {
                true => self.policy.deadline,
                false => self.policy.deadline.min(UNREACHED_DEADLINE),
            };
            if started.elapsed().saturating_add(wait) > deadline
                || !self.policy.allows_another(failures, faults)
            {
                return Err(error);
            }
            tracing::debug!(%error, failures, ?wait, "retrying a model request");
            request.emit(Delta::Retry(&error));
            let before = waited;
            waited = waited.saturating_add(wait);
            if before <= QUIET_WAITING && waited > QUIET_WAITING && !rounds::has_warned() {
                warn_of_wait(request, &error, wait, deadline.saturating_sub(started.elapsed()));
            }
            tokio::time::sleep(wait).await;
        }
    }
}

#[async_trait]
impl<M: Model> Model for Retry<M> {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        self.with_retries(&request, || request.clone().send_to(&self.model)).await
    }

    fn info(&self) -> ModelInfo {
        self.model.info()
    }

    fn delegates(&self) -> bool {
        true
    }
}
