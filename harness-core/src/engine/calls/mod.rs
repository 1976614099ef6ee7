//! The step that gives each call of a reply its one result.
//!
//! Calls pass the gate in the model's order and gather in a wave, which runs when the next call
//! conflicts with it. A call is thus judged on the world that the calls before it left, at the
//! price of waiting for a whole wave where one of its calls would do.
//!
//! - `gate` judges a call, once `plan` has worked out what it touches, and gives a `verdict`.
//! - `wave` starts the calls that may run together, and `execute` runs one.
//! - `result` shows its output to the hooks and cuts it to size, and `outcome` logs it.
//! - `direct` takes a call that a hook or a tool makes through the same gate.

pub(crate) mod direct;
mod execute;
mod gate;
mod outcome;
mod plan;
mod result;
mod verdict;
mod wave;

use gate::Gate;
use outcome::CallOutcome;
use verdict::Verdict;
use wave::Wave;

use super::{End, Scope, Step};
use crate::message::{CallStatus, ToolCall};
use crate::session::batch::{Approved, Batch, INTERRUPTED, NOT_STARTED, NextAction};
use crate::session::{CallRef, Journal};
use crate::{Effects, Status};

const REPEATING: &str = "You are repeating calls and getting the same results. Try something else, or say what is in your way.";

pub(super) async fn run(scope: &Scope, journal: &mut Journal) -> Step {
    let mut wave = Wave::new(scope.setup.limits.parallel_calls);
    // Calls that may run, but only after one that waits for an answer.
    let mut held: Vec<Effects> = Vec::new();
    for (at, call) in batch(journal).map(Batch::open_calls).unwrap_or_default() {
        let Some(action) = batch(journal).map(|batch| batch.next_action(at)) else { break };
        let outcome = match action {
            NextAction::Waiting => continue,
            NextAction::Settled(status, text) => {
                CallOutcome::with_text(scope, &call, status, &text)
            }
            NextAction::Supplied(pending, status, output) => {
                result::finalise(scope, at, *pending, &[], status, output).await
            }
            NextAction::Open(approved) => {
                match judge(scope, journal, &mut wave, at, &call, approved).await? {
                    Verdict::Run(ready) => {
                        match must_wait(journal, at, &ready.effects, &held) {
                            true => held.push(ready.effects),
                            false => wave.add(ready),
                        }
                        continue;
                    }
                    Verdict::Ask(pending) => CallOutcome::Paused(pending),
                    // It may not run again, but it did run before a crash.
                    Verdict::Refuse(..) if has_started(journal, at) => {
                        CallOutcome::with_text(scope, &call, CallStatus::Interrupted, INTERRUPTED)
                    }
                    Verdict::Refuse(status, text) => {
                        CallOutcome::with_text(scope, &call, status, &text)
                    }
                }
            }
        };
        outcome::log(scope, journal, vec![(at, outcome)]).await?;
    }
    wave.run(scope, journal).await?;
    if batch(journal).is_some() {
        return Err(End::new(Status::Paused, "calls are waiting for an answer"));
    }
    if journal.progress().repeats == (scope.setup.limits.repeats / 2).max(1) {
        scope.run.add_context(REPEATING);
        scope.run.warn("the model is repeating its calls and getting the same results");
    }
    Ok(journal.flush().await?)
}

/// Takes a call through the gate, and runs the wave whenever the call cannot be judged before that.
async fn judge(
    scope: &Scope,
    journal: &mut Journal,
    wave: &mut Wave,
    at: CallRef,
    call: &ToolCall,
    approved: Option<Approved>,
) -> Step<Verdict> {
    let relayed = batch(journal).and_then(|batch| batch.relayed(at));
    let mut gate = Gate::new(scope, at, call, approved, relayed);
    loop {
        match gate.judge(wave).await? {
            Some(verdict) => return Ok(verdict),
            None => wave.run(scope, journal).await?,
        }
    }
}

/// The run is ending, so its history must be made whole. Questions that were put to someone
/// outside stay open, along with the calls behind them.
pub(super) async fn settle_open(scope: &Scope, journal: &mut Journal) -> Step {
    let Some(batch) = batch(journal).filter(|batch| !batch.has_asked()) else { return Ok(()) };
    let outcome = |(at, call)| match batch.has_started(at) {
        true => (at, CallOutcome::with_text(scope, &call, CallStatus::Interrupted, INTERRUPTED)),
        false => (at, CallOutcome::with_text(scope, &call, CallStatus::NotStarted, NOT_STARTED)),
    };
    let outcomes = batch.open_calls().into_iter().map(outcome).collect();
    outcome::log(scope, journal, outcomes).await
}

fn batch(journal: &Journal) -> Option<&Batch> {
    journal.state.batch.as_ref()
}

fn has_started(journal: &Journal, at: CallRef) -> bool {
    batch(journal).is_some_and(|batch| batch.has_started(at))
}

fn must_wait(journal: &Journal, at: CallRef, effects: &Effects, held: &[Effects]) -> bool {
    let waiting = batch(journal).into_iter().flat_map(Batch::waiting);
    let earlier = waiting.filter(|(other, _)| other.index < at.index);
    let mut in_the_way = earlier.map(|(_, pending)| &pending.effects).chain(held);
    in_the_way.any(|earlier| earlier.conflicts_with(effects))
}
