//! What the steps of a run share, and how they wait so that the run can always be stopped.

use std::sync::Arc;
use std::time::Duration;

use super::contain::{Fault, Interrupted, call_hook, contain, unless_cancelled};
use super::{End, Step};
use crate::agent::Setup;
use crate::hook::HookEvent;
use crate::run::Clock;
use crate::{Failure, Hook, RunContext};

#[derive(Clone)]
pub(super) struct Scope {
    pub(super) setup: Arc<Setup>,
    pub(super) run: RunContext,
    pub(super) clock: Arc<Clock>,
}

impl Scope {
    /// For work that has no limit on time of its own.
    pub(super) fn of(setup: Arc<Setup>, run: RunContext) -> Self {
        let clock = Clock::new(run.token().clone(), None, setup.limits.wind_down_time);
        Self { setup, run, clock }
    }

    pub(super) fn with_setup(&self, setup: Setup) -> Self {
        let setup = Arc::new(setup);
        Self { run: self.run.with_setup(setup.clone()), setup, clock: self.clock.clone() }
    }

    /// Lets the reader and other tasks catch up, then ends the run if anyone has asked for that.
    pub(super) async fn pause_for_reader(&self) -> Step {
        self.run.pass_on_session_warnings();
        self.run.events().drained().await;
        tokio::task::coop::consume_budget().await;
        self.may_go_on()
    }

    pub(super) fn may_go_on(&self) -> Step {
        if self.run.is_cancelled() || self.clock.is_out_of_time() {
            return Err(Interrupted.into());
        }
        self.run
            .halted()
            .map_or(Ok(()), |(reason, refusal)| Err(End::halted(reason, refusal.clone())))
    }

    /// Waits for `work` until it ends, faults or the run is interrupted.
    pub(super) async fn wait<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Step<Result<T, Fault>> {
        Ok(unless_cancelled(&self.run, contain(limit, work)).await?)
    }

    /// Sends `event` to one hook, and leaves it to the caller what a failure means.
    pub(super) async fn try_hook(
        &self,
        hook: &dyn Hook,
        event: &mut impl HookEvent,
    ) -> Step<Result<(), Failure>> {
        let outcome = self.call_hook(hook, event).await?;
        self.may_go_on().map(|()| outcome)
    }

    /// The same, where what is under way must finish although the run has been halted.
    pub(super) async fn call_hook(
        &self,
        hook: &dyn Hook,
        event: &mut impl HookEvent,
    ) -> Step<Result<(), Failure>> {
        let called = call_hook(hook, event, self.setup.limits.hook_time);
        Ok(unless_cancelled(&self.run, called).await?)
    }

    /// Sends `event` to every hook. A failure ends the run.
    pub(super) async fn run_hooks(&self, event: &mut impl HookEvent) -> Step {
        for hook in &self.setup.hooks {
            self.try_hook(&**hook, event).await??;
        }
        Ok(())
    }

    /// For the hooks that run even after a cancellation, and whose failures change nothing.
    pub(super) async fn notify<E: HookEvent>(&self, event: &mut E) {
        self.notify_these(&self.setup.hooks, event).await
    }

    pub(super) async fn notify_these<E: HookEvent>(&self, hooks: &[Arc<dyn Hook>], event: &mut E) {
        for hook in hooks {
            let called = call_hook(&**hook, event, self.setup.limits.hook_time);
            let outcome = self.clock.unless_late(called).await.unwrap_or_else(|late| {
                let hook = hook.name().to_owned();
                Err(Failure::Hook { hook, event: E::METHOD, source: late.into() })
            });
            outcome.unwrap_or_else(|failure| self.run.warn(failure.to_string()));
        }
    }
}
