//! Runs other people's code so that it can neither hang the loop nor unwind through it.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Either, select};

use crate::hook::HookEvent;
use crate::tool::wait_clock::WaitClock;
use crate::{Failure, Hook, RunContext};

/// The run was cancelled, or is out of time.
pub(super) struct Interrupted;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("panicked: {0}")]
    Panicked(String),
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
}

impl From<Box<dyn Any + Send>> for Fault {
    fn from(panic: Box<dyn Any + Send>) -> Self {
        let text = panic
            .downcast_ref::<&str>()
            .copied()
            .or(panic.downcast_ref::<String>().map(String::as_str));
        Self::Panicked(text.unwrap_or("no message").to_owned())
    }
}

pub(super) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Fault> {
    Ok(std::panic::catch_unwind(AssertUnwindSafe(work))?)
}

pub(super) async fn contain<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Fault> {
    let work = AssertUnwindSafe(work).catch_unwind();
    Ok(tokio::time::timeout(limit, work).await.map_err(|_| Fault::TimedOut(limit))??)
}

/// As [`contain`], but the time spent waiting for a person does not count.
pub(super) async fn contain_call<T>(
    limit: Duration,
    wait_clock: &WaitClock,
    work: impl Future<Output = T>,
) -> Result<T, Fault> {
    match select(
        pin!(AssertUnwindSafe(work).catch_unwind()),
        pin!(wait_clock.time_out_after(limit)),
    )
    .await
    {
        Either::Left((done, _)) => Ok(done?),
        Either::Right(_) => Err(Fault::TimedOut(limit)),
    }
}

/// Work that is ready wins over a cancellation, so that no finished result is thrown away.
pub(super) async fn unless_cancelled<T>(
    run: &RunContext,
    work: impl Future<Output = T>,
) -> Result<T, Interrupted> {
    match select(pin!(work), pin!(run.token().cancelled())).await {
        Either::Left((done, _)) => Ok(done),
        Either::Right(_) => Err(Interrupted),
    }
}

pub(super) async fn call_hook<E: HookEvent>(
    hook: &dyn Hook,
    event: &mut E,
    limit: Duration,
) -> Result<(), Failure> {
    let outcome = contain(limit, async { event.send_to(hook).await })
        .await
        .unwrap_or_else(|fault| Err(fault.into()));
    outcome.map_err(|source| Failure::Hook {
        hook: hook.name().to_owned(),
        event: E::METHOD,
        source,
    })
}
