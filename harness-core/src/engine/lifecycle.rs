//! All that comes before a run's first step and after its last.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::contain::call_hook;
use super::{End, Engine, Step};
use crate::agent::{SessionRef, Setup, Target};
use crate::hook::{HookEvent, RunEnd, RunStart, SessionEnd, SessionStart};
use crate::run::EventQueue;
use crate::session::{Entry, Journal, Session, SessionError};
use crate::store::{OpenMode, StoreError};
use crate::{
    Event, EventKind, Failure, Message, Outcome, RunContext, RunError, RunHandle, SessionId, Spend,
    Status, Task, trace,
};

/// The key under which one step tells the next that compacting now would be in vain.
const COMPACT_AGAIN_AT: &str = "compact_again_at";

pub(crate) async fn drive(
    setup: Arc<Setup>,
    mut task: Task,
    handle: RunHandle,
    events: EventQueue,
    span: tracing::Span,
) -> Result<Outcome, RunError> {
    let began = Instant::now();
    let holds_session = matches!(task.session, Some(SessionRef(Target::Open(_))));
    let mut outcome = Outcome::unstarted(handle.session_id(), &setup);
    let mut logged_at_ms = None;
    let mut end = match Engine::open(setup, &mut task, &handle, &events).await {
        Ok(mut engine) => {
            trace::run_began(&span, &engine.setup);
            let end = engine.perform(task, &mut outcome).await;
            logged_at_ms = outcome.end_position.map(|_| engine.journal.written_at_ms);
            engine.journal.events = EventQueue::default();
            let closed = match end.status {
                _ if holds_session => Ok(()),
                Status::Suspended => engine.journal.close().await,
                _ => end_session(&engine.setup, &engine.run, &mut engine.journal).await,
            };
            closed.unwrap_or_else(|error| engine.run.warn(error.to_string()));
            outcome.warnings = engine.run.take_warnings();
            end
        }
        Err(end) => end,
    };
    // Held back until the session is closed, so that a reader who sees it can open the session.
    let (position, logged) =
        (outcome.end_position.unwrap_or_default(), outcome.end_position.is_some());
    let kind = EventKind::Ended { status: end.status, reason: end.reason.clone() };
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

pub(crate) async fn close(
    setup: &Arc<Setup>,
    session: Session,
) -> Result<Vec<Event>, SessionError> {
    let mut journal = session.lock().await?;
    let events = EventQueue::default();
    events.set_read(true);
    let (context, values) = (journal.context.clone(), setup.values.clone());
    let run = RunContext::new(
        Some(setup.clone()),
        context,
        values,
        events.clone(),
        CancellationToken::new(),
    );
    end_session(setup, &run, &mut journal).await?;
    Ok(std::iter::from_fn(|| events.pop()).collect())
}

pub(crate) async fn compact(
    setup: Arc<Setup>,
    mut task: Task,
    instructions: String,
) -> Result<u64, Failure> {
    let holds_session = matches!(task.session, Some(SessionRef(Target::Open(_))));
    let compacted = async {
        let handle = RunHandle::new(SessionId::random());
        let mut engine = Engine::open(setup, &mut task, &handle, &EventQueue::default()).await?;
        let freed = engine.compact_by_hand(instructions).await;
        engine.journal.flush().await?;
        if !holds_session {
            engine.journal.close().await?;
        }
        freed
    };
    compacted.await.map_err(|end: End| end.failure.unwrap_or(Failure::NotCompacted(end.reason)))
}

async fn end_session(
    setup: &Setup,
    run: &RunContext,
    journal: &mut Journal,
) -> Result<(), StoreError> {
    if journal.unannounced.is_none() {
        notify(setup, run, &mut SessionEnd { run: run.clone() }).await;
    }
    let flushed = if journal.is_writable() { journal.flush().await } else { Ok(()) };
    flushed.and(journal.close().await)
}

/// For the hooks that run even after a cancellation, and whose failures change nothing.
async fn notify(setup: &Setup, run: &RunContext, event: &mut impl HookEvent) {
    for hook in &setup.hooks {
        if let Err(failure) = call_hook(&**hook, event, setup.limits.hook_time).await {
            run.warn(failure.to_string());
        }
    }
}

impl Engine {
    async fn open(
        setup: Arc<Setup>,
        task: &mut Task,
        handle: &RunHandle,
        events: &EventQueue,
    ) -> Step<Self> {
        let setup = task.set_up(setup)?;
        let deadline = setup.limits.time.and_then(|time| Instant::now().checked_add(time));
        let mut sessions = setup.sessions.clone();
        (sessions.owner, sessions.labels) = (task.owner.take(), std::mem::take(&mut task.labels));
        sessions.parent = setup.lineage.as_ref().map(|lineage| lineage.parent().clone());
        let session = match task.session.take().map(|session| session.0) {
            None => Session::new(Journal::unstored(sessions.new_info(handle.session_id().clone()))),
            Some(Target::Id(id)) => {
                let mode =
                    if task.prompt.is_some() { OpenMode::Either } else { OpenMode::Existing };
                sessions.open_as(SessionId::new(id).map_err(SessionError::from)?, mode).await?
            }
            Some(Target::Open(session))
                if sessions.owner.is_none() || sessions.owner == session.context().info().owner =>
            {
                session
            }
            Some(Target::Open(session)) => return Err(StoreError::not_found(session.id()).into()),
        };
        if let Some(relayed) = &task.relayed
            && session.pending().await?.iter().any(|call| call.is_same_as(&relayed.call))
        {
            session.answer(&relayed.call.id, relayed.answer.clone()).await?;
        }
        let mut journal = session.lock().await?;
        journal.events = events.clone();
        // A subagent whose call runs again has had its prompt.
        if setup.lineage.is_some() && journal.state.run.is_some() {
            (task.prompt, task.history) = (None, Vec::new());
        }
        let values = std::mem::take(&mut task.values).or(&setup.values);
        let run = RunContext::new(
            Some(setup.clone()),
            journal.context.clone(),
            values,
            events.clone(),
            handle.token.clone(),
        );
        if let (None, Some(resumed)) = (&task.prompt, &journal.state.run) {
            run.meter().catch_up(resumed.spend);
        }
        journal.damage.drain(..).for_each(|damage| run.warn(damage));
        Ok(Self {
            setup,
            run,
            handle: handle.clone(),
            journal,
            deadline,
            compact_again_at: 0,
            token_scale: 1.0,
            has_warned_of_usage: false,
            one_step: task.one_step,
        })
    }

    async fn perform(&mut self, task: Task, outcome: &mut Outcome) -> End {
        self.journal.state.added = Some(Vec::new());
        let (handle, deadline) = (self.handle.clone(), self.deadline);
        let mut has_started = false;
        let mut end = cancel_at(deadline, &handle, async {
            if let Err(end) = self.start(task.history, task.prompt).await {
                return end;
            }
            has_started = true;
            self.run().await
        })
        .await;
        if end.status == Status::Cancelled && self.is_out_of_time() {
            end = End::new(
                Status::MaxTime,
                format!(
                    "the run reached its limit of {:?}",
                    self.setup.limits.time.unwrap_or_default()
                ),
            );
        }
        if end.status == Status::Suspended {
            end = self.suspend().await.map_or_else(End::from, |()| end);
        // A run that never started leaves the session's last run as it was, paused perhaps.
        } else if has_started {
            match self.finish(&end).await {
                Ok(position) => outcome.end_position = Some(position),
                Err(error) if end.status != Status::Failed => end = error.into(),
                Err(_) => {}
            }
        }
        self.report(has_started, outcome);
        end
    }

    async fn start(&mut self, history: Vec<Message>, prompt: Option<Message>) -> Step {
        self.may_go_on()?;
        let state = &self.journal.state;
        if prompt.is_none() && (state.run.is_none() || state.history.messages().is_empty()) {
            return Err(
                SessionError::NothingToResume { session: self.run.session().id().clone() }.into()
            );
        }
        if self.one_step && prompt.is_none() && self.progress().ended.is_none() {
            self.journal.unannounced = None;
            self.compact_again_at = self.run.session().state(COMPACT_AGAIN_AT).unwrap_or(0);
            return Ok(());
        }
        if let Some(source) = self.journal.unannounced {
            self.hooks(&mut SessionStart { run: self.run.clone(), source }).await?;
            self.journal.unannounced = None;
        }
        self.hooks(&mut RunStart { run: self.run.clone() }).await?;
        let opening_notes = self.run.session().take_posted();
        let prompt = match prompt {
            Some(prompt) => self
                .screen(prompt)
                .await
                .and_then(|screened| screened.map_err(|denial| End::new(Status::Halted, denial)))
                .map(Some),
            None => Ok(None),
        };
        // What the hooks said of the session is kept even if the prompt is not; the history is not,
        // as its caller would bring it again.
        let history =
            (prompt.is_ok() && !history.is_empty()).then_some(Entry::History { messages: history });
        let started = prompt.as_ref().ok().map(|prompt| Entry::Started { prompt: prompt.clone() });
        self.journal.append(history.into_iter().chain(opening_notes).chain(started)).await?;
        prompt.map(drop)
    }

    /// Leaves the run as it is for the next step, with no entry to end it and no hook told.
    async fn suspend(&mut self) -> Result<(), StoreError> {
        let compact_again_at = Some(self.compact_again_at).filter(|tokens| *tokens > 0);
        let kept = self.run.session().set_state(COMPACT_AGAIN_AT, &compact_again_at);
        kept.map_err(StoreError::backend)?;
        self.journal.flush().await
    }

    /// Gives the position of the entry that ends the run.
    async fn finish(&mut self, end: &End) -> Result<u64, StoreError> {
        let settled = self.settle_open_calls().await;
        notify(&self.setup, &self.run, &mut RunEnd { run: self.run.clone(), status: end.status })
            .await;
        settled?;
        self.journal.flush().await?;
        self.journal.events = EventQueue::default();
        let position = self.run.session().position();
        self.journal
            .append([Entry::Ended { status: end.status, reason: end.reason.clone() }])
            .await?;
        Ok(position)
    }

    fn report(&mut self, has_started: bool, outcome: &mut Outcome) {
        let has_price = self.setup.model.info().price.is_some();
        let state = &mut self.journal.state;
        if let Some(run) = state.run.as_ref().filter(|_| has_started) {
            (outcome.turns, outcome.spend) = (run.turns, run.spend);
            outcome.text = state.last_reply.as_ref().map(Message::text).unwrap_or_default();
        }
        outcome.spend = priced(outcome.spend, has_price);
        outcome.session_spend = priced(state.spend, has_price);
        outcome.had_checks = self.setup.checks().next().is_some();
        outcome.messages = state.history.messages().clone();
        outcome.new_messages = state.added.take().unwrap_or_default();
        outcome.pending = state.pending();
    }
}

/// With no price, even the cost of nothing is reported as unknown.
fn priced(spend: Spend, has_price: bool) -> Spend {
    Spend { cost: spend.cost.filter(|_| has_price || spend.usage.total() > 0), ..spend }
}

/// Cancels the run at its deadline, and lets `work` wind down.
async fn cancel_at<T>(
    deadline: Option<Instant>,
    handle: &RunHandle,
    work: impl Future<Output = T>,
) -> T {
    let Some(deadline) = deadline else { return work.await };
    let alarm = async {
        tokio::time::sleep_until(deadline).await;
        handle.cancel();
        std::future::pending().await
    };
    select(pin!(alarm), pin!(work)).await.factor_first().0
}

impl Outcome {
    fn unstarted(session: &SessionId, setup: &Setup) -> Self {
        let nothing = priced(Spend::default(), setup.model.info().price.is_some());
        Self {
            status: Status::Failed,
            reason: String::new(),
            session: session.clone(),
            end_position: None,
            text: String::new(),
            had_checks: setup.checks().next().is_some(),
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
