//! A run from the outside: its events, its handle and its outcome.
//!
//! A [`Run`] is the engine's future (`work`) and a `queue` of its events. It does nothing unless it
//! is polled, and it waits for its reader. So a reader can react before the next call starts, but a
//! slow reader slows the run. `handle` cancels and steers, and `clock` keeps the limit on time.

mod clock;
mod event;
mod handle;
mod outcome;
mod queue;
mod refusal;
mod status;
mod work;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::{Stream, StreamExt};
use tracing::Instrument;

pub(crate) use clock::Clock;
pub use event::{Event, EventKind};
pub use handle::{RunHandle, SendError};
pub use outcome::{Failure, Outcome, RunError};
pub(crate) use queue::EventQueue;
pub use refusal::Refusal;
pub use status::Status;
use work::Work;

use crate::agent::{SessionRef, Setup, Target};
use crate::{SessionId, Task, engine, trace};

/// A run: await it for its outcome, or first read it as a stream of [`Event`]s.
///
/// It gives `Ok` only if it finished, or paused as its caller allowed, so `?` never takes a run
/// that was cut short for an answer. It works only while it is polled, on a tokio runtime with
/// timers. Dropping it stops it at once, as a crash would; [`RunHandle::cancel`] stops it tidily.
///
/// ```
/// use harness_core::model::{Reply, model_fn};
/// use harness_core::{AllowAll, EventKind, Loop};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), harness_core::BoxError> {
/// # let agent = Loop::builder(model_fn(async |_| Ok(Reply::text("Hello."))), AllowAll).build()?;
/// let mut run = agent.run("Say hello");
/// while let Some(event) = run.next().await {
///     if let EventKind::TextDelta { text, .. } = event.kind {
///         print!("{text}");
///     }
/// }
/// assert_eq!(run.await?.text(), "Hello.");
/// # Ok(()) }
/// ```
#[must_use = "a run does nothing until it is awaited or read"]
pub struct Run {
    work: Work<Result<Outcome, RunError>>,
    events: EventQueue,
    handle: RunHandle,
}

impl Run {
    pub(crate) fn new(setup: Arc<Setup>, task: Task) -> Self {
        let id = match &task.session {
            Some(SessionRef(Target::Open(session))) => Some(session.id().clone()),
            Some(SessionRef(Target::Id(id))) => SessionId::new(id).ok(),
            None => None,
        };
        let handle = RunHandle::new(id.unwrap_or_else(SessionId::random));
        let events = EventQueue::default();
        let span = trace::run(handle.session_id(), task.labels.get("subagent").map(String::as_str));
        let work = engine::drive(setup, task, handle.clone(), events.clone(), span.clone());
        let work = Work::new(Box::pin(work).instrument(span));
        Self { work, events, handle }
    }

    /// A handle with which to cancel or steer it.
    pub fn handle(&self) -> RunHandle {
        self.handle.clone()
    }

    /// The next event; the last is always [`EventKind::Ended`]. The run waits for its reader.
    /// This is safe to use in `select!`.
    pub async fn next(&mut self) -> Option<Event> {
        StreamExt::next(self).await
    }
}

impl Stream for Run {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.set_read(true);
        if let Some(event) = self.events.pop() {
            return Poll::Ready(Some(event));
        }
        self.events.stop_waiting();
        let is_over = self.work.advance(task.waker()).is_ready();
        if let Some(event) = self.events.pop_or_wait(task.waker()) {
            return Poll::Ready(Some(event));
        }
        if is_over { Poll::Ready(None) } else { Poll::Pending }
    }
}

impl Future for Run {
    type Output = Result<Outcome, RunError>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        self.events.set_read(false);
        std::task::ready!(self.work.advance(task.waker()));
        self.work.take_output().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.events.set_read(false);
        self.handle.cancel();
        self.handle.close();
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("session", self.handle.session_id()).finish_non_exhaustive()
    }
}
