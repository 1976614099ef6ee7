//! One step of a run, in such a way that doing it again repeats nothing.
//!
//! An attempt takes the session's lease, and then reads what was logged since the last step that
//! the workflow knows of. That shows what earlier attempts did, however they ended. The price is
//! that every step opens the session anew. This file decides what is left to do, and `drive` does
//! it.

mod drive;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::channel::oneshot::Receiver;
use futures::future::{BoxFuture, Fuse};
use futures::{FutureExt, TryStreamExt};
use harness_core::session::{SessionError, Sessions};
use harness_core::store::{SessionInfo, StoreError};
use harness_core::{BoxError, Event, EventKind, Loop, Message, Session, Status, Task};
use serde::{Deserialize, Serialize};

use crate::inbox::{Inbox, Letter};
use crate::wire::{LetterId, Report, Step};

/// The key of the [`RunMark`] in a session's state.
const MARK: &str = "temporal.run";
const REASON_CHARS: usize = 1000;

type Prepare =
    dyn Fn(Task, SessionInfo) -> BoxFuture<'static, Result<Task, BoxError>> + Send + Sync;

pub(crate) struct StepRunner {
    pub(crate) agent: Loop,
    pub(crate) inbox: Inbox,
    pub(crate) prepare: Box<Prepare>,
    pub(crate) on_event: Box<dyn Fn(&Event) + Send + Sync>,
}

pub(crate) enum Interruption {
    /// The run is to end.
    Cancel,
    /// The run is to go on elsewhere.
    HandOver,
}

/// Why a step failed, and whether Temporal should try it again.
pub(crate) enum StepError {
    Retryable(String),
    Permanent(String),
}

/// Says which run the session is in. It is logged no later than that run's prompt.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunMark {
    start: LetterId,
    position: u64,
    is_resumed: bool,
    /// When the clock for the limit on time was started, and by which step.
    clock_ms: u64,
    clock_step: u64,
}

/// What the log has that the workflow does not know of.
#[derive(Default)]
struct LoggedSince {
    start: bool,
    steering: bool,
    end: Option<Status>,
}

/// One attempt at a step, with the session open.
struct Attempt<'a> {
    runner: &'a StepRunner,
    step: &'a Step,
    session: &'a Session,
    interruption: Fuse<Receiver<Interruption>>,
    /// Whether the last run that it made logged an end.
    has_ended: bool,
}

impl StepRunner {
    pub(crate) async fn step(
        &self,
        step: Step,
        now: SystemTime,
        interruption: Receiver<Interruption>,
    ) -> Result<Report, StepError> {
        let session = self.sessions(&step).open(&step.run.session).await?;
        let mut attempt = Attempt {
            runner: self,
            step: &step,
            session: &session,
            interruption: interruption.fuse(),
            has_ended: false,
        };
        let report = attempt.run(now).await;
        let closed = match &report {
            Ok(report) if report.status != Status::Suspended => self.agent.close(session).await,
            _ => session.close().await.map(|()| Vec::new()),
        };
        match closed {
            Ok(warnings) => warnings.iter().for_each(&self.on_event),
            Err(error) => tracing::warn!(%error, "a session was not closed after its step"),
        }
        report
    }

    fn sessions(&self, step: &Step) -> Sessions {
        step.run.owner.iter().fold(self.agent.sessions(), Sessions::owner)
    }
}

impl Attempt<'_> {
    async fn run(&mut self, now: SystemTime) -> Result<Report, StepError> {
        let now_ms = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let mark = self.mark(now_ms).await?;
        let logged = self.logged_since(self.step.since.max(mark.position)).await?;
        let should_wake = self.answer().await? || self.step.cancel;
        let mut report = Report {
            status: Status::Suspended,
            from: if mark.is_resumed { 0 } else { mark.position },
            to: self.session.context().position(),
            steered: logged.steering && self.step.steering.is_some(),
            reason: None,
            refusal: None,
        };
        match logged.end {
            Some(Status::Paused) if should_wake || self.session.pending().await?.is_empty() => {}
            Some(status) => return Ok(Report { status, ..report }),
            // That was the step. Going on would put a request before the messages that still wait.
            None if report.steered && !self.step.cancel => return Ok(report),
            None => {}
        }

        let prompt =
            if self.step.number == 0 && !logged.start { self.prompt().await? } else { None };
        let outcome = if self.step.cancel {
            self.end(prompt, Status::Cancelled).await?
        } else {
            let steering = if report.steered { None } else { self.steering().await? };
            let spent = Duration::from_millis(now_ms.saturating_sub(mark.clock_ms));
            let (mut outcome, limit) = self.advance(prompt.clone(), steering, spent).await?;
            report.steered = self.step.steering.is_some() && outcome.undelivered().is_empty();
            if matches!(outcome.status(), Status::Cancelled | Status::MaxTime) && !self.has_ended {
                outcome = self.end(prompt, outcome.status()).await?;
            }
            // The loop knows only of the time that was left.
            report.reason = limit
                .filter(|_| outcome.status() == Status::MaxTime)
                .map(|limit| format!("the run reached its limit of {limit:?}"));
            outcome
        };
        if !self.has_ended && outcome.status() != Status::Suspended {
            report.reason.get_or_insert_with(|| shorten(outcome.reason()));
            report.refusal = outcome.refusal().cloned();
        }
        Ok(Report { status: outcome.status(), to: self.session.context().position(), ..report })
    }

    async fn mark(&self, now_ms: u64) -> Result<RunMark, StepError> {
        let (context, step) = (self.session.context(), self.step);
        let mark = match context.state::<RunMark>(MARK).filter(|mark| mark.start == step.run.start)
        {
            Some(mark) if step.after_pause && mark.clock_step < step.number => {
                RunMark { clock_ms: now_ms, clock_step: step.number, ..mark }
            }
            Some(mark) => mark,
            None if step.number == 0 => RunMark {
                start: step.run.start.clone(),
                position: context.position(),
                is_resumed: self.prompt().await?.is_none(),
                clock_ms: now_ms,
                clock_step: 0,
            },
            None => {
                return Err(StepError::Permanent(
                    "the session was rewound, or has another run".into(),
                ));
            }
        };
        context.set_state(MARK, &mark).map_err(StoreError::backend)?;
        Ok(mark)
    }

    async fn logged_since(&self, position: u64) -> Result<LoggedSince, StepError> {
        let mut logged = LoggedSince::default();
        if position >= self.session.context().position() {
            return Ok(logged);
        }
        let sessions = self.runner.sessions(self.step);
        let mut events = sessions.events(self.session.id(), position).await?;
        while let Some(event) = events.try_next().await? {
            match event.kind {
                EventKind::Started { .. } => (logged.start, logged.end) = (true, None),
                EventKind::Message { message, .. } => logged.steering |= !message.is_note(),
                EventKind::Ended { status, .. } => logged.end = Some(status),
                _ => {}
            }
        }
        Ok(logged)
    }

    async fn letter(&self, id: &LetterId) -> Result<Option<Letter>, StepError> {
        Ok(self.runner.inbox.read(id, self.session.id()).await?)
    }

    async fn prompt(&self) -> Result<Option<Message>, StepError> {
        match self.letter(&self.step.run.start).await? {
            Some(Letter::Prompt(prompt)) => Ok(Some(prompt)),
            Some(Letter::Resume) => Ok(None),
            _ => Err(StepError::Permanent("the run's prompt is not in the store".into())),
        }
    }

    async fn steering(&self) -> Result<Option<Message>, StepError> {
        let Some(id) = &self.step.steering else { return Ok(None) };
        Ok(match self.letter(id).await? {
            Some(Letter::Steering(message)) => Some(message),
            _ => None,
        })
    }

    /// Logs the answers whose calls still wait, and says whether there were any.
    async fn answer(&self) -> Result<bool, StepError> {
        let mut has_answered = false;
        for id in &self.step.answers {
            if let Some(Letter::Answer { call, answer }) = self.letter(id).await?
                && self.session.pending().await?.contains(&call)
            {
                self.session.answer(&call.id, answer).await?;
                has_answered = true;
            }
        }
        Ok(has_answered)
    }
}

fn shorten(reason: &str) -> String {
    reason.chars().take(REASON_CHARS).collect()
}

impl From<SessionError> for StepError {
    fn from(error: SessionError) -> Self {
        match error {
            SessionError::Store(StoreError::NotFound { .. }) => Self::Permanent(format!(
                "{error} in the worker's store; give the loop the store that the client has"
            )),
            // Most often the lease of a worker that has died, or a database that is starting again.
            SessionError::Store(_) | SessionError::Closed { .. } => {
                Self::Retryable(shorten(&error.to_string()))
            }
            _ => Self::Permanent(error.to_string()),
        }
    }
}

impl From<StoreError> for StepError {
    fn from(error: StoreError) -> Self {
        SessionError::from(error).into()
    }
}
