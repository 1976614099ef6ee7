//! The loop itself. A run is a series of steps, and each is decided from the log alone, so any
//! process can take the next. The price is a write to the log around everything that matters.
//!
//! One turn, from top to bottom:
//!
//! ```text
//! ask/     limits -> compaction -> before_model hooks -> window
//!             |
//!          send: reserve from the budgets, ask the model, settle --rejected--> recover
//!             |
//!          reply: before_reply hooks, log it, after_model hooks --no calls--+
//!             |                                                             |
//! calls/   gate: mend, before_tool hooks, policy, approval (for each call)  |
//!             |                                                             |
//!          wave: log the intents, start the calls together                  |
//!             |    execute: run one under its timeout                       |
//!             |    result: after_tool hooks, cut to size                    |
//!             |  log each result while the other calls go on                |
//!             |                                                             |
//! checks/  until, verify, stop hooks, holdouts <----------------------------+
//!             |
//!          the next turn, or the end
//! ```
//!
//! [`Engine::step`] picks the next step. It gets the [`Scope`], which it cannot change, and the
//! [`Journal`], which it can. Between turns a step may take in a steering message (`prompts`) or
//! carry out a `handoff`, and the [`BaseScope`] replaces the scope if the agent or its tools have
//! changed. `lifecycle/` has all that comes before the first step and after the last.

mod ask;
mod base_scope;
pub(crate) mod calls;
mod checks;
mod conditional_tools;
mod contain;
mod end;
mod handoff;
mod lifecycle;
mod prompts;
mod scope;

use std::pin::Pin;

use tokio::sync::OwnedMutexGuard;

use base_scope::BaseScope;
pub use checks::WAY_OUT;
use end::End;
pub(crate) use lifecycle::{close, compact, drive};
use scope::Scope;

use crate::session::{Due, Journal};
use crate::{RunHandle, Status};

struct Engine {
    scope: Scope,
    base: BaseScope,
    journal: OwnedMutexGuard<Journal>,
    handle: RunHandle,
    ask_step: ask::AskStep,
    one_step: bool,
}

/// `Err` ends the run, in whatever way.
type Step<T = ()> = Result<T, End>;

/// Makes a future on the heap, in a frame that returns at once. A subagent is polled on top of its
/// parent's frames, which in a debug build hold a copy of each future that they make.
fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(make())
}

impl Engine {
    async fn run(&mut self) -> End {
        loop {
            match self.step().await {
                Err(end) => return end,
                Ok(()) if self.one_step => return End::new(Status::Suspended, ""),
                Ok(()) => {}
            }
        }
    }

    /// Takes the first step that is due: calls, a handoff, steering, a check, a request or the end.
    async fn step(&mut self) -> Step {
        let Self { scope, base, journal, handle, ask_step, .. } = self;
        scope.pause_for_reader().await?;
        // A resumed run may have stopped between a reply and the hooks that must see it.
        if ask_step.is_after_model_due(journal) {
            ask_step.run_after_model(scope, journal).await?;
        }
        // The batch is the last reply's calls, until each has its result.
        if journal.state.batch.is_some() {
            return match ask_step.cache_warmer(scope, journal) {
                Some(warmer) => boxed(|| warmer.during(scope, calls::run(scope, journal))).await,
                None => boxed(|| calls::run(scope, journal)).await,
            };
        }
        if handoff::is_due(scope) {
            return boxed(|| handoff::run(base, scope, journal)).await;
        }
        if let Some(message) = handle.steering() {
            return prompts::steer(scope, journal, message).await.map(|()| handle.delivered());
        }
        match journal.progress().due {
            Due::Until if !scope.setup.until.is_empty() => {
                boxed(|| check_between_turns(scope, journal, ask_step)).await
            }
            Due::Until | Due::Model | Due::ReplyToUser
                if checks::is_baseline_due(scope, journal) =>
            {
                boxed(|| checks::count_baseline(scope, journal)).await
            }
            Due::Until | Due::Model | Due::ReplyToUser => {
                base.update_tools(scope)?;
                boxed(|| ask_step.run(scope, journal)).await
            }
            Due::Checks => boxed(|| checks::run(scope, journal, true)).await,
            // A message has come in meanwhile, and the next step takes it.
            Due::End(status) if status.is_done() && !handle.close_if_idle() => Ok(()),
            Due::End(Status::Refused) => {
                Err(End::new(Status::Refused, "the model declined the task"))
            }
            Due::End(status) => Err(End::new(status, &journal.progress().gave_up)),
        }
    }
}

/// The provider's cache is kept warm during this check, but not during the final one, after which
/// there is seldom another request.
async fn check_between_turns(
    scope: &Scope,
    journal: &mut Journal,
    ask_step: &mut ask::AskStep,
) -> Step {
    match ask_step.cache_warmer(scope, journal) {
        Some(warmer) => warmer.during(scope, checks::run(scope, journal, false)).await,
        None => checks::run(scope, journal, false).await,
    }
}
