//! Retrying a chain of models, round after round. The chain waits an outage out in place of its
//! first model, which would otherwise keep the others from being asked.

use std::cell::Cell;

use harness_core::model::{Delta, ModelError, Request};
use tokio::time::Instant;

use super::{RetryPolicy, warn_of_wait};

tokio::task_local! {
    /// Set while a chain asks one of its models. It holds the policy of a model that left the
    /// waiting to the chain.
    static DEFERRED_POLICY: Cell<Option<RetryPolicy>>;
    /// Whether the chain has warned of its waiting, so that its models need not.
    static HAS_WARNED: bool;
}

pub(super) fn has_warned() -> bool {
    HAS_WARNED.try_with(|has| *has).unwrap_or(false)
}

/// If a chain is asking, leaves the waiting to it.
pub(super) fn leave_wait_to_chain(policy: RetryPolicy) -> bool {
    DEFERRED_POLICY.try_with(|slot| slot.set(Some(policy))).is_ok()
}

/// One request's rounds of a chain.
pub(crate) struct Rounds {
    started: Instant,
    finished: u32,
    /// The policy of a model that left the waiting to the chain in this round.
    policy: Option<RetryPolicy>,
}

impl Rounds {
    pub(crate) fn start() -> Self {
        Self { started: Instant::now(), finished: 0, policy: None }
    }

    /// Asks one model, and says too whether it would have gone on trying.
    pub(crate) async fn ask<T>(&mut self, asking: impl Future<Output = T>) -> (T, bool) {
        let asking = HAS_WARNED.scope(self.finished > 0 || has_warned(), asking);
        let with_policy = async { (asking.await, DEFERRED_POLICY.with(Cell::get)) };
        let (result, policy) = DEFERRED_POLICY.scope(Cell::new(None), with_policy).await;
        self.policy = policy.or(self.policy);
        (result, policy.is_some())
    }

    /// After a round that ended in `error`, waits for the next. False if there is to be none.
    pub(crate) async fn wait(&mut self, request: &Request, error: &ModelError) -> bool {
        let Some(policy) = self.policy.take().filter(|policy| !leave_wait_to_chain(*policy)) else {
            return false;
        };
        self.finished += 1;
        let wait = policy.longest_wait.mul_f64(0.5 + fastrand::f64() / 2.0);
        let left = policy.deadline.saturating_sub(self.started.elapsed());
        if wait > left || self.finished >= super::OUTAGE_ATTEMPTS {
            return false;
        }
        request.emit(Delta::Retry(error));
        if self.finished == 1 {
            warn_of_wait(request, error, wait, left);
        }
        tokio::time::sleep(wait).await;
        true
    }
}
