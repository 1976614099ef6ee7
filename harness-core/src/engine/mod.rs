//! The loop itself. A run is a series of steps, and each is decided from the log alone, so any
//! process can take the next. The price is a write to the log around everything that matters.
//!
//! One turn, from top to bottom:
//!
//! ```text
//! ask/     limits -> compaction -> before_model hooks -> window
//!             |
//!          send: reserve from the budgets, ask the model, settle --refused--> recover
//!             |
//!          reply: before_reply hooks, log it, after_model hooks --no calls--+
//!             |                                                             |
//! calls/   gate: parse, before_tool hooks, policy, approval (for each call) |
//!             |                                                             |
//!          wave: log the intents, start the calls together                  |
//!             |    execute: run one under its timeout                       |
//!             |    result: after_tool hooks, cut to size                    |
//!             |  log each result while the other calls go on                |
//!             |                                                             |
//! checks   until, verify, stop hooks, holdouts <----------------------------+
//!             |
//!          the next turn, or the end
//! ```
//!
//! `lifecycle/` has all that comes before the first step and after the last. A step gets the
//! [`Scope`], which it cannot change, and the [`Journal`], which it can. Between turns the
//! [`Lineup`] replaces the scope, after a handoff or when a tool comes on.

mod ask;
pub(crate) mod calls;
mod checks;
mod contain;
mod end;
mod lifecycle;
mod lineup;
mod prompts;
mod scope;
mod trial;

use std::pin::Pin;

use tokio::sync::OwnedMutexGuard;

pub use checks::WAY_OUT;
use end::End;
pub(crate) use lifecycle::{close, compact, drive};
use lineup::Lineup;
use scope::Scope;

use crate::session::{Due, Journal};
use crate::{RunHandle, Status};

struct Engine {
    scope: Scope,
    lineup: Lineup,
    journal: OwnedMutexGuard<Journal>,
    handle: RunHandle,
    asker: ask::Asker,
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

    async fn step(&mut self) -> Step {
        let Self { scope, lineup, journal, handle, asker, .. } = self;
        scope.pause_for_reader().await?;
        if asker.owes_hooks_a_reply(journal) {
            asker.show_hooks_the_reply(scope, journal).await?;
        }
        if journal.state.batch.is_some() {
            return match asker.warmer(scope, journal) {
                Some(warmer) => boxed(|| warmer.during(scope, calls::run(scope, journal))).await,
                None => calls::run(scope, journal).await,
            };
        }
        if Lineup::is_handoff_due(scope) {
            return boxed(|| lineup.hand_over(scope, journal)).await;
        }
        if let Some(message) = handle.steering() {
            return prompts::steer(scope, journal, message).await.map(|()| handle.delivered());
        }
        match journal.progress().due {
            Due::Until if !scope.setup.until.is_empty() => {
                boxed(|| check_between_turns(scope, journal, asker)).await
            }
            Due::Until | Due::Model | Due::Reply if trial::owes_counts(scope, journal) => {
                boxed(|| trial::count_at_start(scope, journal)).await
            }
            Due::Until | Due::Model | Due::Reply => {
                lineup.update_tools(scope)?;
                boxed(|| asker.ask(scope, journal)).await
            }
            Due::Checks => boxed(|| checks::run(scope, journal, true)).await,
            Due::End(status) if status.is_done() && !handle.close_if_idle() => Ok(()),
            Due::End(Status::Refused) => {
                Err(End::new(Status::Refused, "the model declined the task"))
            }
            Due::End(status) => Err(End::new(status, &journal.progress().gave_up)),
        }
    }
}

/// A check between turns. The last one is not warmed for, as the run most often ends with it.
async fn check_between_turns(scope: &Scope, journal: &mut Journal, asker: &mut ask::Asker) -> Step {
    match asker.warmer(scope, journal) {
        Some(warmer) => warmer.during(scope, checks::run(scope, journal, false)).await,
        None => checks::run(scope, journal, false).await,
    }
}
