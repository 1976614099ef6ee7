//! What tools, hooks, policies and models know of the run that calls them.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::agent::Setup;
use crate::budget::Meter;
use crate::model::Request;
use crate::run::EventQueue;
use crate::session::{Entry, SessionContext};
use crate::store::SessionInfo;
use crate::values::Values;
use crate::workspace::Workspace;
use crate::workspace::worktree::is_copy;
use crate::{Event, EventKind, Lineage, Message, Refusal, SessionId, Spend, ToolError, lock};

const MAX_KEPT_WARNINGS: usize = 100;

/// A run, as its tools, hooks, policy and model see it. Clones are cheap.
#[derive(Clone)]
pub struct RunContext {
    shared: Arc<Shared>,
    agent: Arc<Agent>,
    cancellation: Arc<Cancellation>,
    workspace: Option<Arc<dyn Workspace>>,
    lineage: Option<Arc<Lineage>>,
    /// How many [`call_tool`](Self::call_tool)s this is inside.
    nesting: u8,
}

struct Shared {
    session: SessionContext,
    subagents_started: AtomicU32,
    events: EventQueue,
    halt: OnceLock<(String, Option<Refusal>)>,
    /// The first value that was looked for, and that the run had only before it was resumed.
    missed_value: OnceLock<&'static str>,
    warnings: Mutex<Vec<String>>,
}

/// What changes when the conversation is handed over.
struct Agent {
    /// Absent when no loop is behind the run.
    setup: Option<Arc<Setup>>,
    values: Values,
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
        setup: Option<Arc<Setup>>,
        session: SessionContext,
        values: Values,
        events: EventQueue,
        token: CancellationToken,
    ) -> Self {
        let workspace = setup.as_ref().and_then(|setup| setup.workspace.clone());
        let meter = setup.as_ref().map(|setup| setup.meter.for_run(&setup.limits));
        let lineage = setup.as_ref().and_then(|setup| setup.lineage.clone());
        let shared = Arc::new(Shared {
            subagents_started: AtomicU32::new(0),
            halt: OnceLock::new(),
            missed_value: OnceLock::new(),
            warnings: Mutex::default(),
            session,
            events,
        });
        let agent = Arc::new(Agent { setup, values, meter: meter.unwrap_or_default() });
        let cancellation = Arc::new(Cancellation { token, watched: AtomicBool::new(false) });
        Self { shared, agent, cancellation, workspace, lineage, nesting: 0 }
    }

    /// The same run with other tools, or in another agent's hands.
    pub(crate) fn with_setup(&self, setup: Arc<Setup>) -> Self {
        let (values, mut meter) = (self.values().clone().or(&setup.values), self.meter().clone());
        meter.add_budgets_of(&setup.meter);
        let workspace = setup.workspace.clone();
        let agent = Arc::new(Agent { setup: Some(setup), values, meter });
        Self { agent, workspace, ..self.clone() }
    }

    /// For a request that no run makes.
    pub(crate) fn detached() -> Self {
        let session = SessionContext::new(SessionInfo::new(SessionId::random()), None);
        let (values, events, token) = Default::default();
        Self::new(None, session, values, events, token)
    }

    /// The same run, with a cancellation that can also fire alone.
    pub(crate) fn child(&self) -> Self {
        let cancellation =
            Cancellation { token: self.token().child_token(), watched: AtomicBool::new(false) };
        Self { cancellation: Arc::new(cancellation), ..self.clone() }
    }

    /// This run, but naming the subagent that `below` is, and in its worktree if it has one.
    pub(crate) fn on_behalf_of(&self, below: &Self) -> Self {
        let workspace = match (&below.workspace, &self.workspace) {
            (Some(theirs), Some(ours)) if is_copy(theirs.root(), ours.root()) => &below.workspace,
            _ => &self.workspace,
        };
        Self { lineage: below.lineage.clone(), workspace: workspace.clone(), ..self.clone() }
    }

    pub(crate) fn in_workspace(&self, workspace: Option<Arc<dyn Workspace>>) -> Self {
        Self { workspace, ..self.clone() }
    }

    pub(crate) fn nested(&self, most: u8) -> Option<Self> {
        (self.nesting < most).then(|| Self { nesting: self.nesting + 1, ..self.clone() })
    }

    /// The session: its id, and the state that tools and hooks keep in it.
    pub fn session(&self) -> &SessionContext {
        &self.shared.session
    }

    /// The value of this type that was given to the [task](crate::Task::value) or the
    /// [loop](crate::LoopBuilder::value), such as the user or a database handle.
    pub fn value<T: Any + Send + Sync>(&self) -> Option<&T> {
        let (values, name) = (self.values(), type_name::<T>());
        if values.is_omitted(name) {
            self.shared.missed_value.get_or_init(|| name);
        }
        values.get()
    }

    /// The files and processes that the run works on.
    pub fn workspace(&self) -> Result<&Arc<dyn Workspace>, NoWorkspace> {
        self.workspace.as_ref().ok_or(NoWorkspace)
    }

    /// If this is a subagent's run, which one.
    pub fn subagent(&self) -> Option<&Lineage> {
        self.lineage.as_deref()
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
        let mut kept = lock(&self.shared.warnings);
        if kept.len() < MAX_KEPT_WARNINGS {
            kept.push(message.clone());
        }
        drop(kept);
        self.emit(|| EventKind::Warning { message });
    }

    /// Ends the run as [halted](crate::Status::Halted). Calls that are running finish, and
    /// nothing new starts.
    pub fn halt(&self, reason: impl Into<String>) {
        self.halt_for(reason.into(), None);
    }

    pub(crate) fn halt_for(&self, reason: String, refusal: Option<Refusal>) {
        self.shared.halt.get_or_init(|| (reason, refusal));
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
        self.session().log_spend(spend);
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

    pub(crate) fn setup(&self) -> Result<&Arc<Setup>, ToolError> {
        self.agent.setup.as_ref().ok_or_else(|| "this needs a run of a real loop".into())
    }

    /// How many the outermost run and all below it have started.
    pub(crate) fn subagents_started(&self) -> &AtomicU32 {
        &self.outermost().shared.subagents_started
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.agent.meter
    }

    pub(crate) fn values(&self) -> &Values {
        &self.agent.values
    }

    pub(crate) fn token(&self) -> &CancellationToken {
        &self.cancellation.token
    }

    pub(crate) fn watches_cancellation(&self) -> bool {
        self.cancellation.watched.load(Ordering::Relaxed)
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.shared.warnings))
    }

    /// Gives the warnings that came up where only the session was at hand.
    pub(crate) fn pass_on_session_warnings(&self) {
        self.session().take_warnings().into_iter().for_each(|warning| self.warn(warning));
    }

    pub(crate) fn missed_value(&self) -> Option<String> {
        self.shared.missed_value.get().map(|name| name.to_string())
    }

    pub(crate) fn halted(&self) -> Option<&(String, Option<Refusal>)> {
        self.shared.halt.get()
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
