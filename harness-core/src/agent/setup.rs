//! All that a run is set up with. A task that changes any of it gets its own copy.

use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::xxh3_64;

use super::Limits;
use super::handoff::{HAND_BACK, HandoffTarget};
use crate::budget::Meter;
use crate::compact::DropMiddle;
use crate::model::Settings;
use crate::permission::Approver;
use crate::session::{PrefixPart, Sessions};
use crate::store::MemoryStore;
use crate::tokens::Counter;
use crate::tool::{READ_RESULT, ToolSpec, choice, pager, search};
use crate::values::Values;
use crate::workspace::Workspace;
use crate::{
    AnyTool, Check, Compactor, Hook, Lineage, Model, PermissionPolicy, QuickEstimate, TokenCounter,
    Tool, TypedAnswer,
};

/// Why a loop or a task cannot run as it was set up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Providers would refuse a tool's name.
    #[error("{0:?} cannot name a tool; use 1 to 64 letters, digits, '_' or '-'")]
    ToolName(String),
    /// Two tools have one name.
    #[error("two tools are named {0}; rename one, or remove the first with `without_tool`")]
    DuplicateTool(String),
    /// Providers take only objects as arguments.
    #[error("the input of the tool {0} is not an object; use a struct with named fields, or `()`")]
    ToolSchema(String),
    /// A limit on cost cannot be held to.
    #[error(
        "a limit on cost needs the price of the model {0}, and of any that may answer in its place; give each one, or limit tokens instead"
    )]
    UnknownPrice(String),
    /// An empty command would always pass.
    #[error("a check's command is empty")]
    EmptyCheck,
    /// There is nowhere to run a command.
    #[error("the check `{0}` needs a workspace to run in; give one to the builder or to the task")]
    CheckWithoutWorkspace(String),
    /// A run that leaves nothing behind cannot be resumed.
    #[error(
        "a call to {0} would pause the run, which has no session to resume; use `Task::session`"
    )]
    PauseWithoutSession(String),
    /// The next step would have no log to start from.
    #[error("a run that goes one step at a time needs a session; use `Task::session`")]
    StepWithoutSession,
    /// The task's prompt or history is one that providers refuse.
    #[error("the task cannot be sent: {0}")]
    Messages(String),
    /// An approved call looked for a [value](crate::Task::value) that the resuming task lacks.
    #[error(
        "an approved call needs the run's value of {0}; give it to the resuming task, and the approval still holds"
    )]
    MissingValue(String),
    /// A run has one set of limits, whichever agent has the conversation.
    #[error(
        "the agent {0} has its own limit on tokens, cost or time, which cannot hold after a handoff; set it on the first loop, or give the agent a `Budget`"
    )]
    HandoffLimits(String),
    /// The calls that are open are those of an agent that the resuming task cannot reach.
    #[error(
        "the run has open calls of the agent {0}; resume it with that `handoff`, or give a new prompt"
    )]
    MissingAgent(String),
}

/// Every setting of a loop, with its model and policy behind trait objects.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) policy: Arc<dyn PermissionPolicy>,
    pub(crate) approver: Option<Arc<dyn Approver>>,
    pub(crate) sessions: Sessions,
    pub(crate) compactor: Arc<dyn Compactor>,
    pub(crate) counter: Counter,
    pub(crate) hooks: Vec<Arc<dyn Hook>>,
    pub(crate) workspace: Option<Arc<dyn Workspace>>,
    pub(crate) values: Values,
    pub(crate) settings: Settings,
    pub(crate) limits: Limits,
    pub(crate) meter: Meter,
    pub(crate) until: Vec<Check>,
    pub(crate) verify: Vec<Check>,
    pub(crate) holdout: Vec<Check>,
    pub(crate) is_strict: bool,
    pub(crate) allows_fewer_tests: bool,
    pub(crate) traces_content: bool,
    pub(crate) cleans_output: bool,
    pub(crate) lineage: Option<Arc<Lineage>>,
    pub(crate) tools: Vec<AnyTool>,
    pub(super) sections: Vec<(String, String)>,
    pub(super) offers_pager: bool,
    /// The tools that are left out for now, as their conditions have never held.
    pub(crate) hidden_tools: Vec<String>,
    /// The task's typed answer, which is among the hooks too.
    pub(crate) output: Option<TypedAnswer>,
    pub(crate) handoff_targets: Vec<HandoffTarget>,
    /// The names that lead from the first agent to this one.
    pub(crate) agent_path: Vec<String>,
    pub(super) may_hand_back: bool,
    /// Those of the task's changes that hold after a handoff too.
    pub(crate) for_every_agent: Vec<Arc<SharedChange>>,
    /// Made from the tools and sections by [`Setup::seal`].
    pub(crate) prefix: Arc<Prefix>,
}

pub(crate) type SharedChange = dyn Fn(&mut Setup) + Send + Sync;

/// What every request starts with.
#[derive(Default)]
pub(crate) struct Prefix {
    pub(crate) system: Arc<str>,
    /// All that can be called, whether offered or waiting.
    pub(crate) tools: Vec<AnyTool>,
    pub(crate) specs: Arc<[ToolSpec]>,
    pub(crate) parts: Vec<PrefixPart>,
    texts: Vec<String>,
    tokens: OnceLock<u64>,
}

impl Setup {
    pub(super) fn new(model: Arc<dyn Model>, policy: Arc<dyn PermissionPolicy>) -> Self {
        Self {
            model,
            policy,
            approver: None,
            sessions: Sessions::new(MemoryStore::new()),
            compactor: Arc::new(DropMiddle),
            counter: Counter::default(),
            hooks: Vec::new(),
            workspace: None,
            values: Values::default(),
            settings: Settings::default(),
            limits: Limits::default(),
            meter: Meter::default(),
            until: Vec::new(),
            verify: Vec::new(),
            holdout: Vec::new(),
            is_strict: false,
            allows_fewer_tests: false,
            traces_content: false,
            cleans_output: true,
            lineage: None,
            tools: Vec::new(),
            sections: Vec::new(),
            offers_pager: true,
            hidden_tools: Vec::new(),
            output: None,
            handoff_targets: Vec::new(),
            agent_path: Vec::new(),
            may_hand_back: true,
            for_every_agent: Vec::new(),
            prefix: Arc::default(),
        }
    }

    pub(super) fn retain_tools(&mut self, keep: impl Fn(&str) -> bool) {
        self.tools.retain(|tool| keep(tool.name()));
        self.handoff_targets.retain(|target| keep(&target.tool_name()));
        self.offers_pager &= keep(READ_RESULT);
        self.may_hand_back &= keep(HAND_BACK);
    }

    /// Makes `change` here, and in each agent that the conversation is handed to.
    pub(super) fn change_every_agent(
        &mut self,
        change: impl Fn(&mut Self) + Send + Sync + 'static,
    ) {
        change(self);
        self.for_every_agent.push(Arc::new(change));
    }

    pub(super) fn set_output(&mut self, answer: TypedAnswer) {
        let earlier = self.output.replace(answer.clone());
        match earlier.and_then(|_| self.hooks.iter().rposition(TypedAnswer::is)) {
            Some(at) => self.hooks[at] = Arc::new(answer),
            None => self.hooks.push(Arc::new(answer)),
        }
    }

    pub(crate) fn holds_text(&self) -> bool {
        self.hooks.iter().any(|hook| hook.holds_text())
    }

    pub(crate) fn hands_over(&self) -> bool {
        !(self.handoff_targets.is_empty() && self.agent_path.is_empty())
    }

    pub(crate) fn conditional_tools(&self) -> impl Iterator<Item = &AnyTool> {
        self.tools.iter().filter(|tool| tool.has_condition())
    }

    pub(crate) fn with_hidden_tools(&self, hidden_tools: Vec<String>) -> Result<Self, BuildError> {
        Self { hidden_tools, ..self.clone() }.seal()
    }

    pub(super) fn set_section(&mut self, name: String, text: String) {
        match self.sections.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = text,
            None => self.sections.push((name, text)),
        }
    }

    pub(super) fn add_instructions(&mut self, text: String) {
        self.sections.push(("instructions".into(), text));
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&AnyTool> {
        self.prefix.tools.iter().find(|tool| tool.name() == name)
    }

    /// Counted on first use, as a counter may be slow to start.
    pub(crate) fn prefix_tokens(&self) -> u64 {
        *self.prefix.tokens.get_or_init(|| {
            self.prefix.texts.iter().map(|text| self.counter.text.count(text)).sum()
        })
    }

    pub(crate) fn checks(&self) -> impl Iterator<Item = &Check> {
        self.until.iter().chain(&self.verify).chain(&self.holdout)
    }

    pub(crate) fn has_checks(&self) -> bool {
        self.checks().next().is_some()
    }

    /// Refuses limits and checks that could not hold.
    pub(super) fn checked(self) -> Result<Self, BuildError> {
        let model = self.model.info();
        if (self.limits.cost.is_some() || self.meter.needs_price()) && model.price.is_none() {
            return Err(BuildError::UnknownPrice(model.name));
        }
        if self.checks().filter_map(Check::command).any(|line| line.trim().is_empty()) {
            return Err(BuildError::EmptyCheck);
        }
        Ok(self)
    }

    /// Checks the setup, and works out its prefix. A change that may touch the prefix needs this again.
    pub(crate) fn seal(mut self) -> Result<Self, BuildError> {
        self = self.checked()?;
        let mut tools = choice::suited(&self.tools, &self.model.info().name);
        tools.retain(|tool| !self.hidden_tools.iter().any(|name| name == tool.name()));
        tools.extend(self.handoff_tools());
        if self.offers_pager && !tools.is_empty() {
            tools.push(pager::tool(self.limits.result_chars));
        }
        let spec = |tool: &AnyTool| tool.spec().clone();
        let (offered, waiting): (Vec<_>, Vec<_>) =
            tools.iter().cloned().partition(|tool| choice::is_always_offered(tool, &self.settings));
        let tokens = waiting.iter().map(|tool| QuickEstimate.count(&tool.spec().to_text()));
        let specs = if tokens.sum::<u64>() > self.limits.tool_tokens {
            let (search, dispatcher) = (search::tool(waiting), search::dispatcher());
            tools.push(search.clone());
            check_tools(tools.iter().map(AnyTool::spec).chain([&dispatcher]))?;
            offered.iter().chain([&search]).map(spec).chain([dispatcher]).collect()
        } else {
            check_tools(tools.iter().map(AnyTool::spec))?;
            tools.iter().map(spec).collect()
        };
        self.prefix = Arc::new(Prefix::new(tools, specs, &self.sections));
        Ok(self)
    }
}

fn check_tools<'a>(specs: impl Iterator<Item = &'a ToolSpec>) -> Result<(), BuildError> {
    let mut names = std::collections::HashSet::new();
    for ToolSpec { name, schema, .. } in specs {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if !(1..=64).contains(&name.len()) || !name.bytes().all(allowed) {
            return Err(BuildError::ToolName(name.clone()));
        }
        if !names.insert(name) {
            return Err(BuildError::DuplicateTool(name.clone()));
        }
        if !schema.is_object() || schema.get("type").is_some_and(|kind| kind != "object") {
            return Err(BuildError::ToolSchema(name.clone()));
        }
    }
    Ok(())
}

impl Prefix {
    fn new(tools: Vec<AnyTool>, specs: Arc<[ToolSpec]>, sections: &[(String, String)]) -> Self {
        let sections: Vec<_> =
            sections.iter().filter(|(_, text)| !text.trim().is_empty()).collect();
        let system =
            sections.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n\n");

        let tool_texts = specs.iter().map(|spec| (format!("tool {}", spec.name), spec.to_text()));
        let section_texts =
            sections.iter().map(|(name, text)| (format!("section {name}"), text.clone()));
        let (mut parts, mut texts) = (Vec::new(), Vec::new());
        for (name, text) in tool_texts.chain(section_texts) {
            parts.push(PrefixPart { name, hash: format!("{:016x}", xxh3_64(text.as_bytes())) });
            texts.push(text);
        }
        Self { system: system.into(), tools, specs, parts, texts, tokens: OnceLock::new() }
    }
}
