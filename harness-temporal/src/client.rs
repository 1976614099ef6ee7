//! Starts, answers, steers and waits for runs, from any process.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use harness_core::message::{Role, check_history};
use harness_core::session::{Answer, Needs, SessionError, Sessions};
use harness_core::store::StoreError;
use harness_core::{ContextStore, Message, SessionId, Status};
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError,
};
use temporalio_client::{WorkflowExecutionStatus, WorkflowHandle, WorkflowStartOptions};

use crate::inbox::{Inbox, Letter};
use crate::wire::{Ending, LAST_PAUSE, LetterId, Pause, Progress, RunRef, workflow_id};
use crate::workflow::RunWorkflow;
use crate::{Error, Outcome, Server};

/// How long `wait` leaves between its looks for a pause, at first and at most.
const FIRST_LOOK: Duration = Duration::from_millis(50);
const SLOWEST_LOOK: Duration = Duration::from_secs(1);

/// Starts, answers, steers, cancels and waits for runs, each named by its session.
///
/// It holds nothing of any run, so any client can carry on from any other, and it needs no worker to
/// be up. Another owner's sessions are as if they did not exist. Clones are cheap.
#[derive(Clone)]
pub struct Client {
    pub(crate) temporal: temporalio_client::Client,
    pub(crate) task_queue: String,
    pub(crate) inbox: Inbox,
    sessions: Sessions,
    heartbeat_timeout: Duration,
}

type Handle = WorkflowHandle<temporalio_client::Client, RunWorkflow>;

impl Client {
    /// Connects to Temporal. `store` must hold the same sessions as that of the workers' loop.
    pub async fn connect(server: Server, store: impl ContextStore) -> Result<Self, Error> {
        let store: Arc<dyn ContextStore> = Arc::new(store);
        Ok(Self {
            temporal: server.connect().await?,
            task_queue: server.task_queue,
            inbox: Inbox(store.clone()),
            sessions: Sessions::new(store),
            heartbeat_timeout: Duration::from_secs(30),
        })
    }

    /// A client for the sessions of `owner`.
    #[must_use]
    pub fn owner(&self, owner: impl Into<String>) -> Self {
        Self { sessions: self.sessions().owner(owner), ..self.clone() }
    }

    /// A client that puts a label on the sessions that it creates.
    #[must_use]
    pub fn label(&self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { sessions: self.sessions().label(name, value), ..self.clone() }
    }

    /// A client whose runs go to another worker when theirs has been silent this long: 30 s by
    /// default, and at least 3 s.
    #[must_use]
    pub fn heartbeat_timeout(&self, timeout: Duration) -> Self {
        Self { heartbeat_timeout: timeout.max(Duration::from_secs(3)), ..self.clone() }
    }

    /// Its owner's sessions, to list them or read their events.
    pub fn sessions(&self) -> Sessions {
        self.sessions.clone()
    }

    /// Starts a run in a session, after whatever that holds. One that does not exist is created.
    pub async fn start(
        &self,
        session: impl AsRef<str>,
        prompt: impl Into<Message>,
    ) -> Result<(), Error> {
        let (session, prompt) = (SessionId::new(session)?, as_user_message(prompt.into())?);
        match self.sessions.info(&session).await {
            Err(SessionError::Store(StoreError::NotFound { .. })) => {
                self.sessions.open_or_create(&session).await?.close().await?
            }
            found => drop(found?),
        }
        self.launch(session, Letter::Prompt(prompt)).await
    }

    /// Goes on with a session's last run after a limit, a failure or a cancellation, as
    /// [`Task::resume`](harness_core::Task::resume) does. A paused run needs only its answers.
    pub async fn resume(&self, session: impl AsRef<str>) -> Result<(), Error> {
        self.launch(SessionId::new(session)?, Letter::Resume).await
    }

    /// Answers a pending call, and the run goes on. The first answer stands; after an
    /// [`Error::Temporal`] it is safe to give it again.
    pub async fn answer(
        &self,
        session: impl AsRef<str>,
        call_id: &str,
        answer: Answer,
    ) -> Result<(), Error> {
        let info = self.sessions.info(session).await?.info;
        let (session, call_id) = (&info.id, call_id.to_owned());
        let pending = self.sessions.pending(session).await?;
        let Some(call) = pending.into_iter().find(|call| call.id == call_id) else {
            return Err(Error::NotPending { call_id });
        };
        if !meets(&answer, call.needs) {
            return Err(Error::WrongAnswer { call_id, needs: call.needs });
        }
        let id = LetterId::of_answer(&info, &call);
        let letter = Letter::Answer { call: call.clone(), answer };
        let is_ours = match self.inbox.post(&id, &info, &letter).await {
            // Another answer may have been logged, and its letter discarded, since we looked.
            Ok(true) if !self.sessions.pending(session).await?.contains(&call) => {
                self.inbox.discard(&id, session).await?;
                return Err(Error::AlreadyAnswered { call_id });
            }
            Ok(true) => true,
            Ok(false) => self.inbox.read(&id, session).await? == Some(letter),
            Err(Error::Session(SessionError::Store(StoreError::Busy { .. }))) => {
                return Err(Error::AlreadyAnswered { call_id });
            }
            Err(error) => return Err(error),
        };
        // Another's letter is announced too, as its sender may have died before doing so.
        let sent =
            self.handle(session).signal(RunWorkflow::answer, id.clone(), Default::default()).await;
        self.unless_refused(sent.map_err(|error| unsent(session, error)), &id, session).await?;
        if is_ours { Ok(()) } else { Err(Error::AlreadyAnswered { call_id }) }
    }

    /// Gives the model a message before its next request. The step under way finishes first.
    pub async fn steer(
        &self,
        session: impl AsRef<str>,
        message: impl Into<Message>,
    ) -> Result<(), Error> {
        let letter = Letter::Steering(as_user_message(message.into())?);
        let (info, id) = (self.sessions.info(session).await?.info, LetterId::random());
        if self.inbox.is_full(&info).await? {
            return Err(Error::Full);
        }
        self.inbox.post(&id, &info, &letter).await?;
        let session = info.id;
        let sent =
            self.handle(&session).signal(RunWorkflow::steer, id.clone(), Default::default()).await;
        self.unless_refused(sent.map_err(|error| unsent(&session, error)), &id, &session).await
    }

    /// Stops the run, paused or not. Its calls get truthful results, and it can be resumed.
    pub async fn cancel(&self, session: impl AsRef<str>) -> Result<(), Error> {
        let session = self.sessions.info(session).await?.info.id;
        let sent = self.handle(&session).signal(RunWorkflow::cancel, (), Default::default()).await;
        sent.map_err(|error| unsent(&session, error))
    }

    /// Waits until the session's latest run has ended or paused, however long that takes. Dropping
    /// this does nothing to the run.
    ///
    /// It gives `Ok` only if the run finished or paused, so `?` never takes a run that was cut short
    /// for an answer. [`Error::Unfinished`] has the outcome of any other.
    pub async fn wait(&self, session: impl AsRef<str>) -> Result<Outcome, Error> {
        let session = self.sessions.info(session).await?.info.id;
        let handle = self.handle(&session);
        let ending = tokio::select! {
            ending = ended(&handle, &session) => ending?,
            ending = paused(&handle, &session) => ending?,
        };
        let mut undelivered = Vec::new();
        for id in &ending.undelivered {
            if let Some(Letter::Steering(message)) = self.inbox.kept(id, &session).await? {
                undelivered.push(message);
            }
        }
        let outcome = Outcome::read(&self.sessions, session, ending.report, undelivered).await?;
        match outcome.status() {
            Status::Verified | Status::Answered | Status::Paused => Ok(outcome),
            _ => Err(Error::Unfinished(Box::new(outcome))),
        }
    }

    async fn launch(&self, session: SessionId, letter: Letter) -> Result<(), Error> {
        let (info, start) = (self.sessions.info(&session).await?.info, LetterId::random());
        self.inbox.post(&start, &info, &letter).await?;
        let progress = Progress {
            run: RunRef { session: session.clone(), owner: info.owner, start: start.clone() },
            heartbeat_timeout_ms: self.heartbeat_timeout.as_millis().try_into().unwrap_or(u64::MAX),
            step: 0,
            answers: Vec::new(),
            steering: Vec::new(),
            cancelled: false,
            last: None,
        };
        let options = WorkflowStartOptions::new(&self.task_queue, workflow_id(&session)).build();
        let started = match self.temporal.start_workflow(RunWorkflow::run, progress, options).await
        {
            Ok(_) => Ok(()),
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                Err(Error::AlreadyRunning { session: session.clone() })
            }
            Err(error) => Err(Error::temporal("start the run on Temporal", error)),
        };
        self.unless_refused(started, &start, &session).await
    }

    /// Takes back a letter that no workflow will read. After any other error, one still may.
    async fn unless_refused(
        &self,
        sent: Result<(), Error>,
        letter: &LetterId,
        session: &SessionId,
    ) -> Result<(), Error> {
        if matches!(sent, Err(Error::AlreadyRunning { .. } | Error::NotRunning { .. })) {
            self.inbox.discard(letter, session).await?;
        }
        sent
    }

    fn handle(&self, session: &SessionId) -> Handle {
        self.temporal.get_workflow_handle(workflow_id(session))
    }
}

fn as_user_message(message: Message) -> Result<Message, Error> {
    let is_valid =
        message.role() == Role::User && check_history(std::slice::from_ref(&message)).is_ok();
    is_valid.then_some(message).ok_or(Error::InvalidMessage)
}

fn meets(answer: &Answer, needs: Needs) -> bool {
    match answer {
        Answer::Approve | Answer::Edit(_) => needs == Needs::Approval,
        Answer::Output(_) | Answer::Error(_) => needs == Needs::Result,
        _ => true,
    }
}

fn unsent(session: &SessionId, error: WorkflowInteractionError) -> Error {
    match error {
        WorkflowInteractionError::NotFound(_) => Error::NotRunning { session: session.clone() },
        error => Error::temporal("reach the run on Temporal", error),
    }
}

async fn ended(handle: &Handle, session: &SessionId) -> Result<Ending, Error> {
    let session = session.clone();
    handle.get_result(Default::default()).await.map_err(|error| match error {
        WorkflowGetResultError::NotFound(_) => Error::NotRunning { session },
        WorkflowGetResultError::Failed(failure) => {
            let causes = std::iter::successors(Some(failure.failure()), |at| at.cause.as_deref());
            let reason = causes.last().map(|cause| cause.message.clone()).unwrap_or_default();
            Error::Stopped { session, reason }
        }
        WorkflowGetResultError::Terminated { .. }
        | WorkflowGetResultError::Cancelled { .. }
        | WorkflowGetResultError::TimedOut => Error::Stopped { session, reason: error.to_string() },
        error => Error::temporal("wait for the run on Temporal", error),
    })
}

/// A signal schedules a workflow task at once, so a workflow that has nothing scheduled has seen every
/// answer and is still paused. A query would say the same, but only with a worker up.
async fn paused(handle: &Handle, session: &SessionId) -> Result<Ending, Error> {
    let mut interval = FIRST_LOOK;
    loop {
        let workflow =
            handle.describe(Default::default()).await.map_err(|error| unsent(session, error))?;
        let is_idle = workflow.status() == WorkflowExecutionStatus::Running
            && workflow.raw().pending_workflow_task.is_none()
            && workflow.raw().pending_activities.is_empty();
        let pause = workflow.memo().get::<Pause>(LAST_PAUSE);
        let pause = pause.map_err(|error| Error::temporal("read the run's memo", error))?;
        if let Some(pause) = pause.filter(|pause| is_idle && pause.execution == workflow.run_id()) {
            return Ok(Ending { report: pause.report, undelivered: Vec::new() });
        }
        tokio::time::sleep(interval).await;
        interval = (interval * 2).min(SLOWEST_LOOK);
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("task_queue", &self.task_queue)
            .field("sessions", &self.sessions)
            .finish_non_exhaustive()
    }
}
