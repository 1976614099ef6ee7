//! A conversation with a person, apart from how it is shown.
//!
//! A terminal and an editor differ in keys and display. What a typed line means, which mode a
//! session is in and what a slash command does are the same for both, and are here.
//! Nothing here prints or reads keys, so a front end draws everything itself and runs each task.

mod attach;
mod commands;
mod completion;
mod diff;
mod modes;
mod plan;
mod shell;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use harness_core::workspace::Workspace;
use harness_core::{AnyTool, Loop, Message, Mode, Model, Session, Task};

pub use commands::{Input, Performed, SlashCommand};
pub(crate) use plan::PlanEndNotice;

use crate::access::Policy;
use crate::toolbox::Toolbox;
use crate::{CodingAgent, Error, Project};

/// One person's conversation with an [interactive](CodingAgent::interactive) agent: its session,
/// its mode and its model. Clones are cheap, and share all that.
///
/// ```
/// use harness_sdk::chat::{Chat, Input, Performed};
///
/// async fn respond(chat: &Chat, typed: &str) -> Result<String, harness_sdk::BoxError> {
///     let prompt = match Input::of(typed) {
///         Input::Shell(line) => return Ok(chat.shell(line, |_| {}).await?.to_string()),
///         Input::Command(name, arguments) => match chat.perform(name, arguments).await? {
///             Performed::Prompt(prompt) => prompt,
///             performed => return Ok(performed.to_string()),
///         },
///         _ => typed.into(),
///     };
///     Ok(chat.agent().run(chat.task(prompt)).await?.text().into())
/// }
/// ```
#[derive(Clone)]
pub struct Chat {
    agent: Loop,
    setup: ChatSetup,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    session: Option<Session>,
    /// The mode that was chosen while there was no session.
    mode: Option<Mode>,
    model: Option<Arc<dyn Model>>,
    /// The person's own commands since the last prompt.
    shell_runs: Vec<shell::ShellRun>,
}

/// What a chat needs to know of how its agent was built. An interactive agent has it as a value.
#[derive(Clone)]
pub(crate) struct ChatSetup {
    pub(crate) policy: Arc<Policy>,
    pub(crate) project: Option<Project>,
    pub(crate) has_undo: bool,
    pub(crate) has_tape: bool,
}

impl CodingAgent {
    /// Readies it for a [`Chat`]. Files that a prompt names as `@path` are then attached to it, and
    /// plan mode ends in a call of `ExitPlanMode`, which the [approver](Self::approver) is asked about.
    pub fn interactive(mut self, is_interactive: bool) -> Self {
        self.is_interactive = is_interactive;
        self
    }
}

impl ChatSetup {
    /// Adds the tool, and gives the step that adds the rest. That must come before the knowledge's
    /// hook, so that only what the person typed can name a file.
    pub(crate) fn install(self, toolbox: &mut Toolbox, can_ask: bool) -> crate::builder::BuildStep {
        let has_tool = toolbox.wants(plan::TOOL) && can_ask && !self.policy.hides(plan::TOOL);
        if has_tool {
            toolbox.add_default(AnyTool::new(plan::ExitPlanMode(self.policy.clone())));
        }
        let planning = plan::PlanModeHook { policy: self.policy.clone(), has_tool };
        Box::new(|builder| builder.hook(planning).hook(attach::Attachments).value(self))
    }
}

impl Chat {
    /// A conversation that has no session yet.
    pub fn new(agent: Loop) -> Result<Self, Error> {
        let plain = || Error::chat("a chat needs a coding agent that is built as `interactive`");
        let setup = agent.value::<ChatSetup>().ok_or_else(plain)?.clone();
        Ok(Self { agent, setup, state: Arc::default() })
    }

    /// The agent, which runs its [tasks](Self::task).
    pub fn agent(&self) -> &Loop {
        &self.agent
    }

    /// The session that it is in.
    pub fn session(&self) -> Option<Session> {
        self.state().session.clone()
    }

    /// Goes on in this session. A mode that was chosen while there was none now becomes its mode.
    pub fn enter(&self, session: Session) {
        let mut state = self.state();
        if let Some(mode) = state.mode.take() {
            modes::switch(session.context(), mode);
        }
        state.session = Some(session);
    }

    /// Leaves the session, with its mode, and gives it to be [closed](Loop::close).
    pub fn leave(&self) -> Option<Session> {
        let mut state = self.state();
        state.shell_runs.clear();
        state.session.take()
    }

    /// The task for a prompt, in its session and with its model. The model also learns of the
    /// [commands](Self::shell) that the person has run since the last.
    pub fn task(&self, prompt: impl Into<Message>) -> Task {
        let task = self.with_model(Task::new(prompt));
        let Some(session) = self.session() else { return task };
        attach::queue_shell_runs(session.context(), std::mem::take(&mut self.state().shell_runs));
        task.session(&session)
    }

    /// The task that goes on with the session's unfinished run.
    pub fn resume(&self) -> Result<Task, Error> {
        Ok(self.with_model(Task::resume(&self.require_session()?)))
    }

    /// The agent's model, or the one that `/model` chose.
    pub fn model_info(&self) -> harness_core::model::ModelInfo {
        self.state().model.as_deref().unwrap_or(self.agent.model()).info()
    }

    fn with_model(&self, task: Task) -> Task {
        self.state().model.iter().cloned().fold(task, Task::model)
    }

    fn require_session(&self) -> Result<Session, Error> {
        self.session().ok_or_else(|| Error::chat("nothing has been said yet"))
    }

    fn workspace(&self) -> Result<&dyn Workspace, Error> {
        let workspace = self.agent.workspace().map(|workspace| &**workspace);
        workspace.ok_or_else(|| Error::chat("the agent has no workspace"))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chat").field("agent", &self.agent).finish_non_exhaustive()
    }
}
