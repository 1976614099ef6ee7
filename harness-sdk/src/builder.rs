//! The builder of a coding agent. Methods for one part, such as MCP, are beside that part.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use harness_core::permission::Approver;
use harness_core::workspace::Workspace;
use harness_core::{
    AnyTool, Check, Compactor, ContextStore, Hook, Loop, LoopBuilder, Mode, Model,
    PermissionPolicy, Price, Tool,
};
use harness_hooks::Guards;
use harness_tools::{Sandbox, Subagent};

use crate::Error;
use crate::access::Access;
use crate::model::ModelChoice;
use crate::settings::{JsonSource, Sources};
use crate::tape::TapeOptions;
use crate::toolbox::Toolbox;

/// Starts on an agent that reads, edits and runs commands in `folder`.
#[doc(alias = "agent")]
pub fn coding_agent(folder: impl Into<PathBuf>) -> CodingAgent {
    CodingAgent {
        folder: folder.into(),
        extra_folders: Vec::new(),
        passed_env: Vec::new(),
        workspace: None,
        model: ModelChoice::default(),
        tape_options: TapeOptions::default(),
        access: Access::default(),
        constraints: Default::default(),
        sources: Sources::default(),
        sandbox: None,
        undo: false,
        is_interactive: false,
        toolbox: Toolbox::new(),
        knowledge_options: Default::default(),
        protected: Vec::new(),
        protected_existing: Vec::new(),
        second_opinions: Vec::new(),
        home: None,
        steps: Vec::new(),
        subagents: Vec::new(),
        question_tool: None,
        #[cfg(feature = "web")]
        web_fetch_enabled: false,
        #[cfg(feature = "mcp")]
        servers: Default::default(),
    }
}

pub(crate) type BuildStep = Box<dyn FnOnce(LoopBuilder) -> LoopBuilder + Send>;

/// Sets up a coding agent. Start with [`coding_agent`].
#[must_use]
pub struct CodingAgent {
    pub(crate) folder: PathBuf,
    pub(crate) extra_folders: Vec<PathBuf>,
    pub(crate) passed_env: Vec<String>,
    pub(crate) workspace: Option<Arc<dyn Workspace>>,
    pub(crate) model: ModelChoice,
    pub(crate) tape_options: TapeOptions,
    pub(crate) access: Access,
    pub(crate) constraints: crate::Constraints,
    pub(crate) sources: Sources,
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) undo: bool,
    pub(crate) is_interactive: bool,
    pub(crate) toolbox: Toolbox,
    pub(crate) knowledge_options: crate::knowledge::KnowledgeOptions,
    pub(crate) protected: Vec<String>,
    pub(crate) protected_existing: Vec<String>,
    pub(crate) second_opinions: Vec<String>,
    pub(crate) home: Option<PathBuf>,
    pub(crate) steps: Vec<BuildStep>,
    pub(crate) subagents: Vec<Subagent>,
    pub(crate) question_tool: Option<harness_tools::ask::AskUserQuestion>,
    #[cfg(feature = "web")]
    pub(crate) web_fetch_enabled: bool,
    #[cfg(feature = "mcp")]
    pub(crate) servers: crate::mcp::selection::ServerOptions,
}

/// The model.
impl CodingAgent {
    /// Names the model as `provider/name`. The default is the variable `HARNESS_MODEL`. For one that
    /// you built, see [`custom_model`](Self::custom_model).
    pub fn model(mut self, name: impl Into<String>) -> Self {
        (self.model.name, self.model.custom) = (Some(name.into()), None);
        self
    }

    /// Sets the named model's server, as its vendor's own SDK takes it.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.model.base_url = Some(url.into());
        self
    }

    /// Sets the model's window, in tokens.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.model.context_window = Some(tokens);
        self
    }

    /// Sets the model's price. The models inside a wrapper, such as a `Router`, keep their own.
    pub fn price(mut self, price: Price) -> Self {
        self.model.price = Some(price);
        self
    }

    /// Asks the named model's provider to keep an unused cache for at least this long.
    pub fn cache_life(mut self, life: Duration) -> Self {
        self.model.cache_life = Some(life);
        self
    }

    /// Has the named models' providers hold calls to their tools' schemas, where they can.
    pub fn strict_tools(mut self, strict_tools: bool) -> Self {
        self.model.strict_tools = strict_tools;
        self
    }

    /// Names a model to use while those before it are down. If it is of the first one's provider,
    /// it shares that one's [base URL](Self::base_url).
    pub fn fallback_model(mut self, name: impl Into<String>) -> Self {
        self.model.fallbacks.push(name.into());
        self
    }

    /// Uses a model that you built, in place of a named one.
    pub fn custom_model(mut self, model: impl Model) -> Self {
        self.model.custom = Some(Arc::new(model));
        self
    }
}

/// What it can do, and where.
impl CodingAgent {
    /// Adds a tool, or replaces the one of the same name.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.toolbox.add(AnyTool::new(tool));
        self
    }

    /// Replaces a tool with what `wrap` makes of it. The wrapper should pass on the methods of
    /// [`Tool`] that have defaults too, such as `effects` and `always_offered`.
    pub fn wrap_tool<T: Tool>(
        mut self,
        name: impl Into<String>,
        wrap: impl FnOnce(AnyTool) -> T + Send + 'static,
    ) -> Self {
        self.toolbox.wrap(name.into(), Box::new(|tool| AnyTool::new(wrap(tool))));
        self
    }

    /// Removes a tool. `mcp__server` stands for all of a server's. Use this to drop a few tools,
    /// [`only_tools`](Self::only_tools) to list all that stay, and [`deny`](Self::deny) to refuse
    /// only some calls of a tool.
    pub fn without_tool(mut self, name: impl Into<String>) -> Self {
        self.toolbox.remove(name.into());
        self
    }

    /// Offers only these tools. `mcp__server` stands for all of a server's. To drop a few and keep
    /// the rest, use [`without_tool`](Self::without_tool).
    pub fn only_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.toolbox.keep_only(names.into_iter().map(Into::into).collect());
        self
    }

    /// Counts another folder as inside the workspace. A relative path starts from the project's.
    pub fn add_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.extra_folders.push(folder.into());
        self
    }

    /// Works in this, such as a container, in place of the local folders, and reads the project's
    /// knowledge through it. The agent's folder may then be one that only the workspace has.
    pub fn workspace(self, workspace: impl Workspace) -> Self {
        Self { workspace: Some(Arc::new(workspace)), ..self }
    }
}

/// What it may do.
impl CodingAgent {
    /// Sets the permission mode, in place of the settings' `defaultMode`.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.access.mode = Some(mode);
        self
    }

    /// Lets the calls that match a rule, such as `Bash(cargo test *)`, run unasked.
    pub fn allow(mut self, rule: impl Into<String>) -> Self {
        self.access.allow.push(rule.into());
        self
    }

    /// Makes the calls that match a rule need approval, whatever allows them.
    pub fn ask(mut self, rule: impl Into<String>) -> Self {
        self.access.ask.push(rule.into());
        self
    }

    /// Refuses the calls that match a rule, in every mode. A bare tool's name hides that tool.
    pub fn deny(mut self, rule: impl Into<String>) -> Self {
        self.access.deny.push(rule.into());
        self
    }

    /// Switches ready-made guards on or off, over what the settings say.
    pub fn guards(mut self, guards: Guards) -> Self {
        self.access.guards = self.access.guards.merge(guards);
        self
    }

    /// Confines commands and checks in the kernel. Where that cannot be done, `build` fails.
    pub fn sandbox(self, sandbox: Sandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// Decides by this, in place of the mode and the allow rules. Deny and ask rules still apply.
    pub fn policy(mut self, policy: impl PermissionPolicy) -> Self {
        self.access.policy = Some(Arc::new(policy));
        self
    }

    /// Sets who answers when a call needs approval. With nobody, it is denied.
    pub fn approver(mut self, approver: impl Approver) -> Self {
        self.access.approver = Some(Arc::new(approver));
        self
    }

    /// Adds a hook.
    pub fn hook(self, hook: impl Hook) -> Self {
        self.configure(|builder| builder.hook(hook))
    }
}

/// Which settings it reads. By default: the project's own, and of those only what restricts.
impl CodingAgent {
    /// Uses what the project's settings run or grant: hooks, MCP servers, `env`, allow rules and
    /// modes. Without this they are withheld, with a warning, unless the project is
    /// [trusted](crate::Project::trust).
    pub fn trust(mut self, trusted: bool) -> Self {
        self.sources.trusted = trusted;
        self
    }

    /// Also reads the settings and knowledge in this user's home folder, and the machine's managed settings.
    pub fn user_settings(mut self, user_home: impl Into<PathBuf>) -> Self {
        self.sources.user_home = Some(user_home.into());
        self
    }

    /// Adds a settings file, which is trusted and outranks the project's. A relative path starts
    /// from the project's folder.
    pub fn settings_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.sources.given.push(JsonSource::File(file.into()));
        self
    }

    /// The same, from JSON text.
    pub fn settings_json(mut self, json: impl Into<String>) -> Self {
        self.sources.given.push(JsonSource::Json(json.into()));
        self
    }

    /// Reads no settings or knowledge but those that are given to this builder.
    pub fn bare(mut self, bare: bool) -> Self {
        self.sources.bare = bare;
        self
    }
}

/// When it stops.
impl CodingAgent {
    /// Stops as soon as `check` passes; see [`LoopBuilder::until`].
    pub fn until(self, check: impl Into<Check>) -> Self {
        let check = check.into();
        self.configure(|builder| builder.until(check))
    }

    /// Lets the model stop only when `check` passes; see [`LoopBuilder::verify`].
    pub fn verify(self, check: impl Into<Check>) -> Self {
        let check = check.into();
        self.configure(|builder| builder.verify(check))
    }

    /// Adds a last check, of which the model hears nothing; see [`LoopBuilder::holdout`].
    pub fn holdout(self, check: impl Into<Check>) -> Self {
        let check = check.into();
        self.configure(|builder| builder.holdout(check))
    }

    /// Has the model of this `provider/name` give a [second opinion](crate::second_opinion) after
    /// the other `verify` checks. This turns [`undo`](Self::undo) on, for the diff.
    pub fn second_opinion(mut self, name: impl Into<String>) -> Self {
        self.second_opinions.push(name.into());
        self.undo(true)
    }

    /// Makes a doubt void a pass; see [`LoopBuilder::strict`].
    pub fn strict(self, is_strict: bool) -> Self {
        self.configure(move |builder| builder.strict(is_strict))
    }

    /// Lets the task remove or skip tests; see [`LoopBuilder::allow_fewer_tests`].
    pub fn allow_fewer_tests(self, allows: bool) -> Self {
        self.configure(move |builder| builder.allow_fewer_tests(allows))
    }

    /// Keeps a run from ending as done while a file that matches is changed, added or removed.
    /// Protect the tests' configuration too: a check can be made to pass from there.
    pub fn protect(mut self, glob: impl Into<String>) -> Self {
        self.protected.push(glob.into());
        self
    }

    /// As [`protect`](Self::protect), but the model may add tests, in new files or beside the others.
    pub fn protect_existing(mut self, glob: impl Into<String>) -> Self {
        self.protected_existing.push(glob.into());
        self
    }

    /// Limits a run's turns, in place of 50.
    pub fn max_turns(self, turns: u32) -> Self {
        self.configure(move |builder| builder.max_turns(turns))
    }

    /// Limits a run's tokens.
    pub fn max_total_tokens(self, tokens: u64) -> Self {
        self.configure(move |builder| builder.max_total_tokens(tokens))
    }

    /// Limits a run's cost. The model must have a price.
    pub fn max_cost_usd(self, usd: f64) -> Self {
        self.configure(move |builder| builder.max_cost_usd(usd))
    }

    /// Draws on a budget that other runs and agents may share. For a limit that starts anew with
    /// each run, use [`max_cost_usd`](Self::max_cost_usd) or
    /// [`max_total_tokens`](Self::max_total_tokens).
    pub fn budget(self, budget: harness_core::Budget) -> Self {
        self.configure(|builder| builder.budget(budget))
    }

    /// Limits a run's time. It also shortens the default wait for MCP servers in [`build`](Self::build).
    #[cfg_attr(not(feature = "mcp"), allow(unused_mut))]
    pub fn max_time(mut self, time: Duration) -> Self {
        #[cfg(feature = "mcp")]
        self.servers.max_time.replace(time);
        self.configure(move |builder| builder.max_time(time))
    }
}

/// What it is told, and what it remembers.
impl CodingAgent {
    /// Adds a paragraph to the system prompt.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.configure(|builder| builder.instructions(text))
    }

    /// Replaces a section of the system prompt, or with empty text removes it. They are `role`,
    /// `read_first`, `smallest_change`, `honesty` and `persistence`; another name adds one.
    pub fn section(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        let (name, text) = (name.into(), text.into());
        self.configure(|builder| builder.section(name, text))
    }

    /// Sets whether commands' output is cleaned; see [`LoopBuilder::clean_output`].
    pub fn clean_output(self, cleans_output: bool) -> Self {
        self.configure(move |builder| builder.clean_output(cleans_output))
    }

    /// Keeps the project's state under `home`, such as [`default_home`](crate::default_home), where
    /// [`Project`](crate::Project) and the `harness` command find it. Without this nothing is
    /// written outside the workspace, and sessions stay in memory.
    pub fn home(self, home: impl Into<PathBuf>) -> Self {
        Self { home: Some(home.into()), ..self }
    }

    /// Takes snapshots, so that a session's turns can be [undone](crate::Project::snapshots). They are
    /// kept under the [`home`](Self::home), which must be set.
    pub fn undo(self, undo: bool) -> Self {
        Self { undo, ..self }
    }

    /// Keeps sessions in `store`.
    pub fn store(self, store: impl ContextStore) -> Self {
        self.configure(|builder| builder.store(store))
    }

    /// Sets how a long history is shortened, in place of all three [`Tiers`](harness_context::Tiers).
    pub fn compactor(self, compactor: impl Compactor) -> Self {
        self.configure(|builder| builder.compactor(compactor))
    }

    /// Sets anything else on the loop's own builder, after the agent's defaults.
    pub fn configure(
        mut self,
        step: impl FnOnce(LoopBuilder) -> LoopBuilder + Send + 'static,
    ) -> Self {
        self.steps.push(Box::new(step));
        self
    }

    /// Reads the settings and the key, once, starts any MCP servers and makes the loop. Nothing is
    /// sent to the model.
    pub async fn build(mut self) -> Result<Loop, Error> {
        self.model.override_custom_info();
        let folder = self.folder.clone();
        let parts = tokio::task::spawn_blocking(|| self.read_parts()).await;
        parts.map_err(|error| Error::folder(folder)(error.into()))??.assemble().await
    }
}
