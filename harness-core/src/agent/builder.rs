//! [`LoopBuilder`]: the settings that hold for every run of a loop.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::{BuildError, Limits, Loop, Setup};
use crate::model::Settings;
use crate::permission::Approver;
use crate::session::Sessions;
use crate::workspace::Workspace;
use crate::{
    AnyTool, Budget, Check, Compactor, ContextStore, Cost, Hook, Model, PermissionPolicy, Tool,
};

/// Sets up a [`Loop`].
#[must_use]
#[doc(alias = "AgentBuilder")]
pub struct LoopBuilder<M: ?Sized = dyn Model, P: ?Sized = dyn PermissionPolicy> {
    model: Arc<M>,
    policy: Arc<P>,
    setup: Setup,
}

impl<M: Model + ?Sized, P: PermissionPolicy + ?Sized> LoopBuilder<M, P> {
    pub(super) fn new(model: Arc<M>, policy: Arc<P>) -> Self {
        let setup = Setup::new(Arc::new(model.clone()), Arc::new(policy.clone()));
        Self { model, policy, setup }
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut Setup)) -> Self {
        change(&mut self.setup);
        self
    }

    /// Adds a paragraph to the system prompt.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        self.with(|setup| setup.add_instructions(text.into()))
    }

    /// Adds a named paragraph to the system prompt, or replaces the one of that name where it
    /// stands. An empty one is left out.
    pub fn section(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.with(|setup| setup.set_section(name.into(), text.into()))
    }

    /// Offers a tool.
    pub fn tool(self, tool: impl Tool) -> Self {
        self.tools([AnyTool::new(tool)])
    }

    /// Offers several tools.
    pub fn tools(self, tools: impl IntoIterator<Item = AnyTool>) -> Self {
        self.with(|setup| setup.tools.extend(tools))
    }

    /// Takes back a tool that was added earlier, or [`READ_RESULT`](crate::tool::READ_RESULT).
    ///
    /// Use this when no run of the loop should have the tool. To narrow the tools of one run, use
    /// [`Task::retain_tools`](crate::Task::retain_tools). The builders in other crates have
    /// `without_tool` too, and some have `only_tools`, which names the tools to keep in place of
    /// one to drop.
    pub fn without_tool(self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.with(|setup| setup.retain_tools(|offered| offered != name))
    }

    /// Adds a hook, after those added so far.
    pub fn hook(self, hook: impl Hook) -> Self {
        self.with(|setup| setup.hooks.push(Arc::new(hook)))
    }

    /// Sets who answers when the policy or a hook asks. With nobody, such calls are denied.
    pub fn approver(self, approver: impl Approver) -> Self {
        self.with(|setup| setup.approver = Some(Arc::new(approver)))
    }

    /// Sets where sessions are kept, in place of a [`MemoryStore`](crate::store::MemoryStore).
    pub fn store(self, store: impl ContextStore) -> Self {
        self.with(|setup| setup.sessions = Sessions::new(store))
    }

    /// Sets how a long history is shortened, in place of
    /// [`DropMiddle`](crate::compact::DropMiddle).
    pub fn compactor(self, compactor: impl Compactor) -> Self {
        self.with(|setup| setup.compactor = Arc::new(compactor))
    }

    /// Sets how new text is counted, in place of the [`QuickEstimate`](crate::QuickEstimate).
    pub fn token_counter(self, counter: impl crate::TokenCounter) -> Self {
        self.with(|setup| setup.counter = crate::tokens::Counter::new(counter))
    }

    /// Sets the files and processes to work on. By default there are none.
    pub fn workspace(self, workspace: impl Workspace) -> Self {
        self.with(|setup| setup.workspace = Some(Arc::new(workspace)))
    }

    /// Gives every run a [typed value](crate::RunContext::value), unless its task has its own.
    pub fn value<T: Any + Send + Sync>(self, value: T) -> Self {
        self.with(|setup| setup.values.insert(Arc::new(value)))
    }

    /// Sets how the model should answer.
    pub fn settings(self, settings: Settings) -> Self {
        self.with(|setup| setup.settings = settings)
    }

    /// Puts prompts, replies, arguments and results in `tracing` spans, which otherwise hold none.
    pub fn trace_content(self, traces_content: bool) -> Self {
        self.with(|setup| setup.traces_content = traces_content)
    }

    /// Sets whether the output of commands and checks is cleaned, as it is by default: escape codes
    /// go, passing tests and repeats fold to a count, and a cut keeps the errors. If not, the model
    /// gets the output as it was printed, or both ends of a long one.
    pub fn clean_output(self, cleans_output: bool) -> Self {
        self.with(|setup| setup.cleans_output = cleans_output)
    }

    /// Ends a run as verified as soon as `check` passes, along with every other check. It is tried
    /// at the start, after each turn that may have changed something, and when the model stops.
    pub fn until(self, check: impl Into<Check>) -> Self {
        self.with(|setup| setup.until.push(check.into()))
    }

    /// Lets the model stop only when `check` passes. It is tried only when the run would end.
    pub fn verify(self, check: impl Into<Check>) -> Self {
        self.with(|setup| setup.verify.push(check.into()))
    }

    /// Adds a check that runs last, once all else lets the run end. The model is told nothing of
    /// it, and if it fails the run ends as [unverified](crate::Status::Unverified).
    pub fn holdout(self, check: impl Into<Check>) -> Self {
        self.with(|setup| setup.holdout.push(check.into()))
    }

    /// Makes a [doubt](crate::Doubt) void a pass, and runs the [`verify`](Self::verify) checks at
    /// the start too, for their counts.
    pub fn strict(self, is_strict: bool) -> Self {
        self.with(|setup| setup.is_strict = is_strict)
    }

    /// Lets a pass count although it has fewer tests or more skipped ones than at the start, for
    /// tasks that are meant to remove or skip some.
    pub fn allow_fewer_tests(self, allows: bool) -> Self {
        self.with(|setup| setup.allows_fewer_tests = allows)
    }

    /// Sets [`Limits::turns`].
    pub fn max_turns(self, turns: u32) -> Self {
        self.limits(|limits| limits.turns = turns)
    }

    /// Sets [`Limits::total_tokens`].
    pub fn max_total_tokens(self, tokens: u64) -> Self {
        self.limits(|limits| limits.total_tokens = Some(tokens))
    }

    /// Sets [`Limits::cost`]. The model must have a price.
    pub fn max_cost_usd(self, usd: f64) -> Self {
        self.limits(|limits| limits.cost = Some(Cost::from_usd(usd)))
    }

    /// Adds a budget that all its runs share, with one another and with whoever has a clone.
    pub fn budget(self, budget: Budget) -> Self {
        self.with(|setup| setup.meter.add(budget))
    }

    /// Sets [`Limits::time`].
    pub fn max_time(self, time: Duration) -> Self {
        self.limits(|limits| limits.time = Some(time))
    }

    /// Changes any of the limits: `.limits(|limits| limits.parallel_calls = 4)`.
    pub fn limits(self, change: impl FnOnce(&mut Limits)) -> Self {
        self.with(|setup| change(&mut setup.limits))
    }

    /// Checks the setup and makes the loop.
    pub fn build(self) -> Result<Loop<M, P>, BuildError> {
        let setup = self.setup.seal()?;
        setup.check_handoff_targets()?;
        Ok(Loop { model: self.model, policy: self.policy, setup: Arc::new(setup) })
    }
}
