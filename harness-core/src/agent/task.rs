//! [`Task`]: a prompt or a resume, and the settings that hold for that one run.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{BuildError, Limits, Overrides, Setup};
use crate::message::check_history;
use crate::model::Settings;
use crate::permission::StricterPolicy;
use crate::session::{Answer, Session};
use crate::subagent::RelayedAnswer;
use crate::values::Values;
use crate::workspace::Workspace;
use crate::{
    AnyTool, Budget, Check, Cost, Hook, Message, Model, PermissionPolicy, RunContext, SessionId,
    Tool, TypedAnswer, lock,
};

/// What to run, and how this one run differs from its [`Loop`](super::Loop).
///
/// ```
/// use harness_core::{Message, Task};
///
/// struct Customer(u64);
///
/// let task = Task::new("And when will it arrive?")
///     .history([Message::user("Where is order 7?"), Message::assistant("It has shipped.")])
///     .session("chat-42")
///     .owner("tenant-1")
///     .value(Customer(42))
///     .max_turns(5);
/// ```
#[must_use]
pub struct Task {
    pub(crate) prompt: Option<Message>,
    pub(crate) history: Vec<Message>,
    pub(crate) session: Option<SessionRef>,
    pub(crate) owner: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) values: Values,
    pub(crate) one_step: bool,
    pub(crate) relayed: Option<RelayedAnswer>,
    pub(crate) screens_history: bool,
    pub(crate) overrides: Overrides,
    pub(crate) answers: Vec<(String, Answer)>,
    /// The names of the tools that it adds.
    pub(super) own_tools: Vec<String>,
    changes: Vec<Change>,
    /// Whether the changes may have touched the tools or the system prompt.
    needs_own_prefix: bool,
}

type Change = Box<dyn FnOnce(&mut Setup) + Send>;

/// A session's id, or a [`Session`] that is open already.
#[derive(Clone, Debug)]
pub struct SessionRef(pub(crate) Target);

#[derive(Clone, Debug)]
pub(crate) enum Target {
    Id(String),
    Open(Session),
}

impl Task {
    /// A new run. It leaves nothing behind unless it is given a [`session`](Self::session).
    pub fn new(prompt: impl Into<Message>) -> Self {
        Self::with_prompt(Some(prompt.into()))
    }

    /// Goes on with a session's last run, after a pause, a limit, a failure or a crash. If that
    /// run was done, its checks are run again and the model is asked only if they fail.
    ///
    /// Give it all that the first task had, as none of that is stored. What it gives applies. If it
    /// leaves out [`retain_tools`](Self::retain_tools), the run keeps its list of tools. If it
    /// leaves out a [`policy`](Self::policy) or a [`workspace`](Self::workspace), each call asks
    /// for approval.
    pub fn resume(session: impl Into<SessionRef>) -> Self {
        Self::with_prompt(None).session(session)
    }

    /// Answers a [pending](crate::Outcome::pending) call before the run goes on. If one of a task's
    /// answers does not fit, the run fails and none is taken. An answer that a call has already is
    /// no error while that call is open.
    pub fn answer(mut self, call_id: impl Into<String>, answer: Answer) -> Self {
        self.answers.push((call_id.into(), answer));
        self
    }

    /// Lets a pending call run as it was shown: `Task::resume(session).approve(call_id)`.
    pub fn approve(self, call_id: impl Into<String>) -> Self {
        self.answer(call_id, Answer::Approve)
    }

    /// Wants the answer as a `T`, which [`Outcome::parse`](crate::Outcome::parse) gives once the
    /// run is done. A misfit goes back to the model, and the run's reader gets
    /// [partial values](crate::EventKind::PartialOutput).
    ///
    /// The schema is logged, so a resume that does not repeat this still holds the answer to it.
    /// The session's later runs are not told of it.
    pub fn output<T: DeserializeOwned + JsonSchema>(self) -> Self {
        self.output_fitting(TypedAnswer::of::<T>())
    }

    /// As [`output`](Self::output), for a schema or a check that is known only at run time.
    pub fn output_fitting(mut self, answer: TypedAnswer) -> Self {
        self.overrides.output = Some(answer.schema.clone());
        self.with(|setup| setup.set_output(answer))
    }

    fn with_prompt(prompt: Option<Message>) -> Self {
        let (labels, values) = Default::default();
        Self {
            prompt,
            history: Vec::new(),
            session: None,
            owner: None,
            labels,
            values,
            one_step: false,
            relayed: None,
            screens_history: false,
            overrides: Overrides::default(),
            answers: Vec::new(),
            own_tools: Vec::new(),
            changes: Vec::new(),
            needs_own_prefix: false,
        }
    }

    /// Runs in this session, after whatever it holds. One that does not exist is created.
    pub fn session(self, session: impl Into<SessionRef>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Says whose session it is. Only a task of the same owner can use it again.
    pub fn owner(self, owner: impl Into<String>) -> Self {
        Self { owner: Some(owner.into()), ..self }
    }

    /// Labels the session, if this task creates it.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// Puts your own messages before the prompt, after whatever the session holds. So give a
    /// session its history only once. No hook sees them unless you ask with
    /// [`screen_history`](Self::screen_history).
    pub fn history(mut self, messages: impl IntoIterator<Item = Message>) -> Self {
        self.history.extend(messages);
        self
    }

    /// Shows the [`prompt`](Hook::prompt) hooks each message of the [`history`](Self::history) that
    /// is in the user's role. Use it when the history comes from a client. A denial halts the run.
    pub fn screen_history(self) -> Self {
        Self { screens_history: true, ..self }
    }

    /// Gives the run a [typed value](crate::RunContext::value). It is never logged, so give it
    /// again on resume, like everything below.
    pub fn value<T: Any + Send + Sync>(mut self, value: T) -> Self {
        self.values.insert(Arc::new(value));
        self
    }

    /// Gives the run the values of another, such as the one whose hook starts it. Its own come
    /// first.
    pub fn inherit_values(self, parent: &crate::RunContext) -> Self {
        Self { values: self.values.or(parent.values()), ..self }
    }

    /// Does one step only: a request to the model, a batch of calls or a check. If the run is not
    /// over by then, it ends as [suspended](crate::Status::Suspended), and
    /// `Task::resume(session).one_step()` does the next step, in any process. Hooks are told of the
    /// start before the first step and of the end after the last.
    pub fn one_step(self) -> Self {
        Self { one_step: true, ..self }
    }

    pub(crate) fn with(self, change: impl FnOnce(&mut Setup) + Send + 'static) -> Self {
        Self { needs_own_prefix: true, ..self }.with_limit(change)
    }

    /// For a change that requests do not show. A service's runs then all share their loop's prefix.
    fn with_limit(mut self, change: impl FnOnce(&mut Setup) + Send + 'static) -> Self {
        self.changes.push(Box::new(change));
        self
    }

    fn with_every_agent(self, change: impl Fn(&mut Setup) + Send + Sync + 'static) -> Self {
        self.with(|setup| setup.change_every_agent(change))
    }

    /// Adds a paragraph to the system prompt.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.with_every_agent(move |setup| setup.add_instructions(text.clone()))
    }

    /// Adds or replaces a named paragraph, as [`LoopBuilder::section`](super::LoopBuilder::section)
    /// does.
    pub fn section(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        let (name, text) = (name.into(), text.into());
        self.with_every_agent(move |setup| setup.set_section(name.clone(), text.clone()))
    }

    /// Adds a policy. The loop's own still holds, and the stricter of the two decides.
    pub fn policy(mut self, policy: impl PermissionPolicy) -> Self {
        self.overrides.policy = true;
        self.with(|setup| {
            setup.policy = Arc::new(StricterPolicy(setup.policy.clone(), Arc::new(policy)))
        })
    }

    /// Sets who is asked about calls that need approval, in place of the loop's own approver.
    pub fn approver(self, approver: impl crate::permission::Approver) -> Self {
        self.with(|setup| setup.approver = Some(Arc::new(approver)))
    }

    /// Offers one more tool.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.own_tools.push(tool.name().into());
        let tool = AnyTool::new(tool);
        self.with_every_agent(move |setup| setup.tools.push(tool.clone()))
    }

    /// Offers only those of the tools so far whose names pass `keep`.
    ///
    /// Use this to narrow the tools of one run; the loop's other runs keep them all. To remove a
    /// tool from every run, use [`LoopBuilder::without_tool`](crate::LoopBuilder::without_tool) or,
    /// on a builder that has it, `only_tools`.
    pub fn retain_tools(mut self, keep: impl Fn(&str) -> bool + Send + 'static) -> Self {
        self.overrides.tools = Some(Vec::new());
        let keep = Mutex::new(keep);
        self.with_every_agent(move |setup| setup.retain_tools(&*lock(&keep)))
    }

    /// Adds a hook, after the loop's own.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.overrides.hooks = true;
        self.with(|setup| setup.hooks.push(Arc::new(hook)))
    }

    /// Uses another model.
    pub fn model(self, model: impl Model) -> Self {
        self.with(|setup| setup.model = Arc::new(model))
    }

    /// Uses other settings.
    pub fn settings(self, settings: Settings) -> Self {
        self.with(|setup| setup.settings = settings)
    }

    /// Uses another workspace.
    pub fn workspace(mut self, workspace: impl Workspace) -> Self {
        self.overrides.workspace = Some(workspace.root().to_string_lossy().into());
        let workspace: Arc<dyn Workspace> = Arc::new(workspace);
        self.with_every_agent(move |setup| setup.workspace = Some(workspace.clone()))
    }

    /// Sets whether output is cleaned, as
    /// [`LoopBuilder::clean_output`](super::LoopBuilder::clean_output) does.
    pub fn clean_output(self, cleans_output: bool) -> Self {
        self.with(move |setup| setup.cleans_output = cleans_output)
    }

    /// Adds a check, as [`LoopBuilder::until`](super::LoopBuilder::until) does.
    pub fn until(self, check: impl Into<Check>) -> Self {
        let check = check.into();
        self.with(|setup| setup.until.push(check))
    }

    /// Adds a check, as [`LoopBuilder::verify`](super::LoopBuilder::verify) does.
    pub fn verify(self, check: impl Into<Check>) -> Self {
        let check = check.into();
        self.with(|setup| setup.verify.push(check))
    }

    /// Adds a check, as [`LoopBuilder::holdout`](super::LoopBuilder::holdout) does.
    pub fn holdout(self, check: impl Into<Check>) -> Self {
        let check = check.into();
        self.with(|setup| setup.holdout.push(check))
    }

    /// As [`LoopBuilder::strict`](super::LoopBuilder::strict).
    pub fn strict(self, is_strict: bool) -> Self {
        self.with(move |setup| setup.is_strict = is_strict)
    }

    /// As [`LoopBuilder::allow_fewer_tests`](super::LoopBuilder::allow_fewer_tests).
    pub fn allow_fewer_tests(self, allows: bool) -> Self {
        self.with(move |setup| setup.allows_fewer_tests = allows)
    }

    /// Sets [`Limits::turns`].
    pub fn max_turns(self, turns: u32) -> Self {
        self.with_limit(move |setup| setup.limits.turns = turns)
    }

    /// Sets [`Limits::total_tokens`].
    pub fn max_total_tokens(self, tokens: u64) -> Self {
        self.with_limit(move |setup| setup.limits.total_tokens = Some(tokens))
    }

    /// Sets [`Limits::cost`]. The model must have a price.
    pub fn max_cost_usd(self, usd: f64) -> Self {
        self.with_limit(move |setup| setup.limits.cost = Some(Cost::from_usd(usd)))
    }

    /// Adds a budget. The loop's own still hold.
    pub fn budget(self, budget: Budget) -> Self {
        self.with_limit(|setup| setup.meter.add(budget))
    }

    /// Runs at the expense of `parent`, as a subagent does: within its budgets and its limits on
    /// tokens and cost, and adding to its totals. Do not also [`charge`](RunContext::charge) it.
    pub fn charged_to(self, parent: &RunContext) -> Self {
        let parent = parent.clone();
        self.with_limit(move |setup| setup.meter.add_payer(&parent))
    }

    /// Sets [`Limits::time`].
    pub fn max_time(self, time: Duration) -> Self {
        self.with_limit(move |setup| setup.limits.time = Some(time))
    }

    /// Changes any of the loop's limits.
    pub fn limits(self, change: impl FnOnce(&mut Limits) + Send + 'static) -> Self {
        self.with(|setup| change(&mut setup.limits))
    }

    /// Whether its session was open already, and so is its caller's to close.
    pub(crate) fn holds_session(&self) -> bool {
        matches!(self.session, Some(SessionRef(Target::Open(_))))
    }

    /// The loop's setup with this task's changes, once the task is known to be sound.
    pub(crate) fn set_up(&mut self, mut setup: Arc<Setup>) -> Result<Arc<Setup>, BuildError> {
        if !self.changes.is_empty() {
            let mut own = Arc::unwrap_or_clone(setup);
            self.changes.drain(..).for_each(|change| change(&mut own));
            setup = Arc::new(if self.needs_own_prefix { own.seal() } else { own.checked() }?);
            setup.check_handoff_targets()?;
        }
        if let (None, Some(line)) = (&setup.workspace, setup.checks().find_map(Check::command)) {
            return Err(BuildError::CheckWithoutWorkspace(line.into()));
        }
        if self.one_step && self.session.is_none() {
            return Err(BuildError::StepWithoutSession);
        }
        check_history(&self.history)
            .map_err(|error| BuildError::Messages(format!("in its history, {error}")))?;
        match &self.prompt {
            Some(prompt) if !prompt.is_prompt() => {
                Err(BuildError::Messages("its prompt is empty, or is not the user's".into()))
            }
            None if !self.history.is_empty() => {
                Err(BuildError::Messages("a history needs a prompt after it".into()))
            }
            _ => Ok(setup),
        }
    }
}

impl<T: Into<Message>> From<T> for Task {
    fn from(prompt: T) -> Self {
        Self::new(prompt)
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("prompt", &self.prompt)
            .field("session", &self.session)
            .finish_non_exhaustive()
    }
}

macro_rules! session_ref_from_id {
    ($($id:ty),*) => {$(
        impl From<$id> for SessionRef {
            fn from(id: $id) -> Self {
                Self(Target::Id(id.to_string()))
            }
        }
    )*};
}
session_ref_from_id!(&str, String, &String, SessionId, &SessionId);

impl From<&Session> for SessionRef {
    fn from(session: &Session) -> Self {
        Self(Target::Open(session.clone()))
    }
}
