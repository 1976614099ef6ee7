//! All that comes before a run's first step and after its last. However a run ends, its session is
//! left so that it can go on, but no wait for that outlasts a cancellation by more than a moment.
//!
//! [`drive`] is a whole run: `open` takes the session, `start` logs the prompt, the engine takes
//! its steps, and `finish` logs the end and fills in the outcome.

mod finish;
mod open;
mod start;

use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{BaseScope, End, Engine, Scope, Step, boxed};
use crate::agent::Setup;
use crate::run::{Clock, EventQueue};
use crate::session::{Journal, Session, SessionError};
use crate::{
    Event, EventKind, Failure, Outcome, RunContext, RunError, RunHandle, SessionId, Status, Task,
    trace,
};

pub(crate) async fn drive(
    setup: Arc<Setup>,
    mut task: Task,
    handle: RunHandle,
    events: EventQueue,
    span: tracing::Span,
) -> Result<Outcome, RunError> {
    let began = Instant::now();
    let mut outcome = Outcome::unstarted(handle.session_id(), &setup);
    let mut logged_at_ms = None;
    let mut end = match task.set_up(setup) {
        Ok(setup) => {
            let clock = clock(&setup, &handle);
            let work = pin!(async {
                let mut engine =
                    boxed(|| open::open(setup, &mut task, &handle, &events, &clock)).await?;
                trace::run_began(&span, &engine.scope.setup);
                let holds_session = task.holds_session();
                let end = run_to_end(&mut engine, task, &mut outcome).await;
                logged_at_ms = outcome.end_position.map(|_| engine.journal.written_at_ms);
                boxed(|| finish::release_session(&mut engine, end.status, holds_session)).await;
                outcome.warnings = engine.scope.run.take_warnings();
                Ok(end)
            });
            clock.keep_time(work).await.unwrap_or_else(|end: End| end.with_clock_cause(&clock))
        }
        Err(error) => error.into(),
    };
    // Held back until the session is closed, so that a reader who sees it can open the session.
    let (position, logged) =
        (outcome.end_position.unwrap_or_default(), outcome.end_position.is_some());
    outcome.refusal = end.refusal.take().map(|refusal| *refusal);
    let (reason, refusal) = (end.reason.clone(), outcome.refusal.clone());
    let kind = EventKind::Ended { status: end.status, reason, refusal };
    let at_ms = logged_at_ms.unwrap_or_else(crate::unix_millis);
    events.push(|| Some(Event { session: outcome.session.clone(), position, logged, at_ms, kind }));

    (outcome.status, outcome.reason) = (end.status, std::mem::take(&mut end.reason));
    (outcome.undelivered, outcome.duration) = (handle.close(), began.elapsed());
    handle.cancel();
    trace::run_ended(&span, &outcome);
    match end.status.is_ok() {
        true => Ok(outcome),
        false => Err(RunError { outcome: Box::new(outcome), failure: end.failure }),
    }
}

async fn run_to_end(engine: &mut Engine, task: Task, outcome: &mut Outcome) -> End {
    engine.journal.state.added = Some(Vec::new());
    engine.journal.state.payloads = Some(Vec::new());
    let (has_started, end) = match boxed(|| start::start(engine, task)).await {
        Ok(()) => (true, boxed(|| engine.run()).await),
        Err(end) => (false, end),
    };
    let mut end = end.with_clock_cause(&engine.scope.clock);
    // A run that never started leaves the session's last run as it was, paused perhaps.
    if has_started {
        match boxed(|| finish::log_end(engine, &end)).await {
            Ok(position) => outcome.end_position = position,
            Err(unlogged) => {
                // What went wrong first says more than the write that failed after it.
                let was_stopped = engine.scope.clock.has_cut_a_write();
                if was_stopped {
                    engine.scope.run.warn(
                        "the store did not answer in time, so the end of the run is not logged",
                    );
                }
                if was_stopped || end.status != Status::Failed {
                    end = unlogged.with_clock_cause(&engine.scope.clock);
                }
            }
        }
    }
    finish::report(engine, has_started, outcome);
    end
}

pub(crate) async fn close(
    setup: &Arc<Setup>,
    session: Session,
) -> Result<Vec<Event>, SessionError> {
    let mut journal = session.lock().await?;
    let events = EventQueue::default();
    events.set_read(true);
    let (context, values, token) =
        (journal.context.clone(), setup.values.clone(), CancellationToken::new());
    let run = RunContext::new(Some(setup.clone()), context, values, events.clone(), token);
    let base = BaseScope(Scope::of(setup.clone(), run));
    finish::end_session(&base.current().unwrap_or(base.0), &mut journal).await?;
    Ok(std::iter::from_fn(|| events.pop()).collect())
}

pub(crate) async fn compact(
    setup: Arc<Setup>,
    mut task: Task,
    instructions: String,
) -> Result<u64, Failure> {
    let (setup, handle) = (task.set_up(setup)?, RunHandle::new(SessionId::random()));
    let clock = clock(&setup, &handle);
    let work = pin!(async {
        let events = EventQueue::default();
        let mut engine = open::open(setup, &mut task, &handle, &events, &clock).await?;
        let Engine { scope, journal, ask_step, .. } = &mut engine;
        let freed = ask_step.compact_by_hand(scope, journal, instructions).await;
        journal.flush().await?;
        if !task.holds_session() {
            journal.close().await?;
        }
        freed
    });
    let freed: Step<u64> = clock.keep_time(work).await;
    let failure = |end: End| end.failure.unwrap_or(Failure::NotCompacted(end.reason));
    freed.map_err(|end| failure(end.with_clock_cause(&clock)))
}

/// Whether the task goes on with a run that has only been suspended since its last step.
fn is_next_step(task: &Task, journal: &Journal) -> bool {
    task.one_step && task.prompt.is_none() && journal.state.is_mid_run()
}

fn clock(setup: &Setup, handle: &RunHandle) -> Arc<Clock> {
    Clock::new(handle.token.clone(), setup.limits.time, setup.limits.wind_down_time)
}
