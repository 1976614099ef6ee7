//! What tools, hooks, policies and models know of the run that calls them.

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::budget::Meter;
use crate::model::Request;
use crate::run::EventQueue;
use crate::session::{Entry, SessionContext};
use crate::store::SessionInfo;
use crate::workspace::Workspace;
use crate::{Event, EventKind, Message, SessionId, Spend};

/// A run, as its tools, hooks, policy and model see it. Clones are cheap.
#[derive(Clone)]
pub struct RunContext {
    shared: Arc<Shared>,
    cancellation: Arc<Cancellation>,
}

struct Shared {
    session: SessionContext,
    values: Values,
    workspace: Option<Arc<dyn Workspace>>,
    events: EventQueue,
    halt: OnceLock<String>,
    meter: Meter,
}

struct Cancellation {
    token: CancellationToken,
    watched: AtomicBool,
}

/// The run has no files or processes to work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this run has no workspace; give one to the loop's builder or to the task")]
#[non_exhaustive]
pub struct NoWorkspace;

impl RunContext {
    pub(crate) fn new(
        session: SessionContext,
        values: Values,
        workspace: Option<Arc<dyn Workspace>>,
        events: EventQueue,
        token: CancellationToken,
        meter: Meter,
    ) -> Self {
        let shared =
            Arc::new(Shared { session, values, workspace, events, halt: OnceLock::new(), meter });
        Self {
            shared,
            cancellation: Arc::new(Cancellation { token, watched: AtomicBool::new(false) }),
        }
    }

    /// For a request that no run makes.
    pub(crate) fn detached() -> Self {
        let session = SessionContext::new(SessionInfo::new(SessionId::random()), None);
        let (values, events, token, meter) = Default::default();
        Self::new(session, values, None, events, token, meter)
    }

    /// The same run, with a cancellation that can also fire alone.
    pub(crate) fn child(&self) -> Self {
        let cancellation =
            Cancellation { token: self.token().child_token(), watched: AtomicBool::new(false) };
        Self { shared: self.shared.clone(), cancellation: Arc::new(cancellation) }
    }

    /// The session: its id, and the state that tools and hooks keep in it.
    pub fn session(&self) -> &SessionContext {
        &self.shared.session
    }

    /// The value of this type that was given to the [task](crate::Task::value) or the
    /// [loop](crate::LoopBuilder::value), such as the user or a database handle.
    pub fn value<T: Any + Send + Sync>(&self) -> Option<&T> {
        self.shared.values.get()
    }

    /// The files and processes that the run works on.
    pub fn workspace(&self) -> Result<&Arc<dyn Workspace>, NoWorkspace> {
        self.shared.workspace.as_ref().ok_or(NoWorkspace)
    }

    /// Adds a [note](Message::note) to the conversation, after whatever is under way.
    pub fn add_context(&self, text: impl Into<String>) {
        let message = Message::note(text);
        if !message.is_blank() {
            self.session().post(Entry::Message { message });
        }
    }

    /// Tells whoever is reading the run, and not the model.
    pub fn warn(&self, message: impl Into<String>) {
        let message = message.into();
        tracing::warn!(session = %self.session().id(), "{message}");
        self.emit(|| EventKind::Warning { message });
    }

    /// Ends the run as [halted](crate::Status::Halted). Calls that are running finish, and
    /// nothing new starts.
    pub fn halt(&self, reason: impl Into<String>) {
        self.shared.halt.get_or_init(|| reason.into());
    }

    /// A request of your own, with no system prompt and no tools. [`Request::send_to`] holds it to
    /// this run's limits and budgets, and counts what it uses.
    pub fn new_request(&self, messages: impl IntoIterator<Item = Message>) -> Request {
        Request { run: self.clone(), ..Request::new(messages) }
    }

    /// Counts spend that did not go through [`Request::send_to`] towards the run's totals, limits
    /// and budgets. Nothing was reserved for it, so it can take them past their limit.
    pub fn charge(&self, spend: Spend) {
        self.meter().charge(spend);
        self.session().post(Entry::Spent { spend });
    }

    /// Whether the run was cancelled or dropped or, in a tool, the call is over.
    pub fn is_cancelled(&self) -> bool {
        self.token().is_cancelled()
    }

    /// Waits until [`is_cancelled`](Self::is_cancelled). A tool that has called this gets two
    /// seconds to tidy up and return; any other is dropped at once.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + 'static {
        self.cancellation.watched.store(true, Ordering::Relaxed);
        self.token().clone().cancelled_owned()
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.shared.meter
    }

    pub(crate) fn values(&self) -> &Values {
        &self.shared.values
    }

    pub(crate) fn token(&self) -> &CancellationToken {
        &self.cancellation.token
    }

    pub(crate) fn watches_cancellation(&self) -> bool {
        self.cancellation.watched.load(Ordering::Relaxed)
    }

    pub(crate) fn halted(&self) -> Option<&str> {
        self.shared.halt.get().map(String::as_str)
    }

    pub(crate) fn events(&self) -> &EventQueue {
        &self.shared.events
    }

    /// Sends an event that is not logged. It is only built if someone is reading.
    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        let session = self.session();
        self.events().push(|| Some(Event::live(session.id(), session.position(), kind())));
    }
}

impl fmt::Debug for RunContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunContext").field("session", self.session().id()).finish_non_exhaustive()
    }
}

/// At most one value of each type.
#[derive(Clone, Default)]
pub(crate) struct Values(Vec<Arc<dyn Any + Send + Sync>>);

impl Values {
    pub(crate) fn insert<T: Any + Send + Sync>(&mut self, value: Arc<T>) {
        self.0.retain(|held| !held.is::<T>());
        self.0.push(value);
    }

    pub(crate) fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|held| held.downcast_ref())
    }

    pub(crate) fn shared<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.iter().find_map(|held| held.clone().downcast().ok())
    }

    /// These values, and those of `defaults` for the types that they lack.
    pub(crate) fn or(mut self, defaults: &Self) -> Self {
        self.0.extend(defaults.0.iter().cloned());
        self
    }
}
