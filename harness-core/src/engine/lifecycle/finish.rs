//! Ends a run: in the log, for the hooks, and in its outcome.

use std::sync::Arc;
use std::time::Duration;

use crate::agent::Setup;
use crate::engine::{End, Engine, Scope, Step, calls};
use crate::hook::{RunEnd, SessionEnd};
use crate::session::{Entry, Journal};
use crate::store::StoreError;
use crate::{Outcome, SessionId, Spend, Status};

/// Gives the position of the entry that ends the run. A suspended run has none, and no hook is
/// told.
pub(super) async fn log_end(engine: &mut Engine, end: &End) -> Step<Option<u64>> {
    let Engine { scope, journal, ask_step, .. } = engine;
    let is_suspended = end.status == Status::Suspended;
    if !end.status.is_done() {
        ask_step.save_state(scope, journal, is_suspended)?;
    }
    if is_suspended {
        return Ok(journal.flush().await.map(|()| None)?);
    }
    let settled = calls::settle_open(scope, journal).await;
    scope.notify(&mut RunEnd { run: scope.run.clone(), status: end.status }).await;
    settled.and(journal.flush().await.map_err(End::from))?;
    let (reason, refusal) = (end.reason.clone(), end.refusal.as_deref().cloned());
    let ended = Entry::Ended { status: end.status, reason, refusal };
    Ok(Some(journal.append_without_event(ended).await?))
}

/// Closes the session, unless the caller holds it.
pub(super) async fn release_session(engine: &mut Engine, status: Status, holds_session: bool) {
    let Engine { scope, journal, .. } = engine;
    journal.stop_events();
    let closed = match status {
        _ if holds_session => Ok(()),
        Status::Suspended => journal.close().await,
        _ => end_session(scope, journal).await,
    };
    closed.unwrap_or_else(|error| scope.run.warn(error.to_string()));
    scope.run.pass_on_session_warnings();
}

pub(super) async fn end_session(scope: &Scope, journal: &mut Journal) -> Result<(), StoreError> {
    if journal.session_start_due.is_none() {
        scope.notify(&mut SessionEnd { run: scope.run.clone() }).await;
    }
    scope.run.pass_on_session_warnings();
    let flushed = if journal.is_writable() { journal.flush().await } else { Ok(()) };
    flushed.and(journal.close().await)
}

pub(super) fn report(engine: &mut Engine, has_started: bool, outcome: &mut Outcome) {
    let (setup, state) = (&engine.scope.setup, &mut engine.journal.state);
    if let Some(run) = state.run.as_ref().filter(|_| has_started) {
        (outcome.turns, outcome.spend, outcome.text) = (run.turns, run.spend, state.last_text());
    }
    let evidence = state.run.as_ref().filter(|_| has_started).and_then(|run| run.evidence.clone());
    outcome.evidence = setup.has_checks().then(|| evidence.unwrap_or_default());
    outcome.spend = priced(outcome.spend, setup);
    outcome.session_spend = priced(state.spend, setup);
    outcome.messages = state.history.messages().clone();
    outcome.new_messages = state.added.take().unwrap_or_default();
    outcome.payloads = state.payloads.take().unwrap_or_default();
    outcome.agent = setup.agent_path.last().cloned();
    outcome.pending = state.pending();
}

/// With no price, even the cost of nothing is reported as unknown.
fn priced(spend: Spend, setup: &Setup) -> Spend {
    let is_known = spend.usage.total() > 0 || setup.model.info().price.is_some();
    Spend { cost: spend.cost.filter(|_| is_known), ..spend }
}

impl Outcome {
    pub(super) fn unstarted(session: &SessionId, setup: &Setup) -> Self {
        let nothing = priced(Spend::default(), setup);
        Self {
            status: Status::Failed,
            reason: String::new(),
            refusal: None,
            agent: None,
            payloads: Vec::new(),
            session: session.clone(),
            end_position: None,
            text: String::new(),
            evidence: setup.has_checks().then(Arc::default),
            turns: 0,
            spend: nothing,
            session_spend: nothing,
            duration: Duration::ZERO,
            messages: Arc::default(),
            new_messages: Vec::new(),
            pending: Vec::new(),
            undelivered: Vec::new(),
            warnings: Vec::new(),
        }
    }
}
