//! Calls to a ledger, made so that no cancellation can leak a hold.

use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, poll_immediate};
use tokio::runtime::Handle;

use super::{Amount, Budget, Hold};
use crate::BoxError;

const LEDGER_TIME: Duration = Duration::from_secs(30);

/// A hold that a ledger may be keeping. Dropping it gives it back unused.
pub(super) struct HoldGuard {
    budget: Budget,
    hold: Option<Hold>,
}

impl HoldGuard {
    /// `None` if `amount` does not fit just now.
    pub(super) fn take(
        budget: &Budget,
        amount: Amount,
    ) -> FinishOnDrop<Result<Option<Self>, BoxError>> {
        let budget = budget.clone();
        FinishOnDrop::new(async move {
            let hold = Hold::new(amount, budget.limit());
            // Made first, as a call that fails may still have reached the ledger.
            let mut held = Self { budget, hold: Some(hold.clone()) };
            if call_ledger(held.budget.ledger.reserve(&hold)).await? {
                return Ok(Some(held));
            }
            held.hold = None;
            Ok(None)
        })
    }

    /// Stands for spend that was never reserved.
    pub(super) fn nothing(budget: &Budget) -> Self {
        Self { budget: budget.clone(), hold: Some(Hold::new(Amount::default(), budget.limit())) }
    }

    pub(super) fn settle(&mut self, used: Amount) -> FinishOnDrop<()> {
        let (budget, hold) = (self.budget.clone(), self.hold.take());
        FinishOnDrop::new(async move {
            let Some(hold) = hold else { return };
            if let Err(error) = call_ledger(budget.ledger.settle(&hold, used)).await {
                tracing::warn!(
                    hold = hold.id(),
                    ?used,
                    "a budget's ledger did not settle: {error}"
                );
            }
            budget.in_process.settled.notify_waiters();
        })
    }
}

impl Drop for HoldGuard {
    fn drop(&mut self) {
        if self.hold.is_some() {
            drop(self.settle(Amount::default()));
        }
    }
}

/// Work that is finished even if it is dropped: on the spot if it can be, else as a task.
pub(super) struct FinishOnDrop<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send> FinishOnDrop<T> {
    fn new(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(work.boxed()))
    }
}

impl<T: Send> Future for FinishOnDrop<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let Some(work) = &mut self.0 else { return Poll::Pending };
        let output = ready!(work.poll_unpin(context));
        self.0 = None;
        Poll::Ready(output)
    }
}

impl<T: Send> Drop for FinishOnDrop<T> {
    fn drop(&mut self) {
        if let Some(mut work) = self.0.take()
            && (&mut work).now_or_never().is_none()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(work);
        }
    }
}

/// Keeps a ledger from hanging a run or unwinding through it.
pub(super) async fn call_ledger<T>(
    call: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, BoxError> {
    let in_time = async {
        let mut call = pin!(call);
        // A run may be dropped outside its runtime, where there are no timers.
        if let Some(answer) = poll_immediate(&mut call).await {
            return answer;
        }
        Handle::try_current()?;
        let answer = tokio::time::timeout(LEDGER_TIME, call).await;
        answer.map_err(|_| format!("it gave no answer in {LEDGER_TIME:?}"))?
    };
    AssertUnwindSafe(in_time).catch_unwind().await.unwrap_or_else(|_| Err("it panicked".into()))
}
