use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use harness_core::permission::Approver;
use harness_core::workspace::Workspace;
use harness_core::{
    AnyTool, Check, Compactor, ContextStore, Hook, Loop, LoopBuilder, Mode, Model,
    PermissionPolicy, Price, Tool,
};

use crate::Error;
use crate::model::ModelChoice;
use crate::toolbox::Toolbox;

/// Starts on an agent that reads, edits and runs commands in `folder`.
pub fn coding_agent(folder: impl Into<PathBuf>) -> CodingAgent {
    CodingAgent {
        folder: folder.into(),
        extra_folders: Vec::new(),
        workspace: None,
        model: ModelChoice::default(),
        mode: None,
        policy: None,
        toolbox: Toolbox::new(),
        protected: Vec::new(),
        home: None,
        steps: Vec::new(),
        mistake: None,
    }
}

/// Sets up a coding agent. Start with [`coding_agent`].
#[must_use]
pub struct CodingAgent {
    pub(crate) folder: PathBuf,
    pub(crate) extra_folders: Vec<PathBuf>,
    pub(crate) workspace: Option<Arc<dyn Workspace>>,
    pub(crate) model: ModelChoice,
    pub(crate) mode: Option<Mode>,
    pub(crate) policy: Option<Arc<dyn PermissionPolicy>>,
    pub(crate) toolbox: Toolbox,
    pub(crate) protected: Vec<String>,
    pub(crate) home: Option<PathBuf>,
    pub(crate) steps: Vec<Box<dyn FnOnce(LoopBuilder) -> LoopBuilder + Send>>,
    /// The first error of a method that cannot return one.
    pub(crate) mistake: Option<Error>,
}

/// The model.
impl CodingAgent {
    /// Names the model as `provider/name`. The default is the variable `HARNESS_MODEL`.
    pub fn model(mut self, name: impl Into<String>) -> Self {
        (self.model.name, self.model.own) = (Some(name.into()), None);
        self
    }

    /// Sets the named model's server, as its vendor's own SDK takes it.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.model.base_url = Some(url.into());
        self
    }

    /// Sets the named model's window, in tokens.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.model.context_window = Some(tokens);
        self
    }

    /// Sets the named model's price.
    pub fn price(mut self, price: Price) -> Self {
        self.model.price = Some(price);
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
        self.model.own = Some(Arc::new(model));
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

    /// Replaces a tool with what `wrap` makes of it.
    pub fn wrap_tool<T: Tool>(mut self, name: &str, wrap: impl FnOnce(AnyTool) -> T) -> Self {
        let wrapped = self.toolbox.wrap(name, |tool| AnyTool::new(wrap(tool)));
        self.mistake = self.mistake.or(wrapped.err());
        self
    }

    /// Removes a tool.
    pub fn without_tool(mut self, name: impl Into<String>) -> Self {
        self.toolbox.remove(name.into());
        self
    }

    /// Offers only these tools.
    pub fn only_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.toolbox.keep_only(names.into_iter().map(Into::into).collect());
        self
    }

    /// Counts another folder as inside the workspace. A relative path starts from the project's.
    pub fn add_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.extra_folders.push(folder.into());
        self
    }

    /// Works in this, such as a container, in place of the local folders.
    pub fn workspace(self, workspace: impl Workspace) -> Self {
        Self { workspace: Some(Arc::new(workspace)), ..self }
    }
}

/// What it may do.
impl CodingAgent {
    /// Sets the permission mode.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Decides by this, in place of the mode.
    pub fn policy(self, policy: impl PermissionPolicy) -> Self {
        Self { policy: Some(Arc::new(policy)), ..self }
    }

    /// Sets who answers when a call needs approval. With nobody, it is denied.
    pub fn approver(self, approver: impl Approver) -> Self {
        self.configure(|builder| builder.approver(approver))
    }

    /// Adds a hook.
    pub fn hook(self, hook: impl Hook) -> Self {
        self.configure(|builder| builder.hook(hook))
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

    /// Keeps a run from ending as done while a file that matches is changed, added or removed.
    /// Protect the tests' configuration too: a check can be made to pass from there.
    pub fn protect(mut self, glob: impl Into<String>) -> Self {
        self.protected.push(glob.into());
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

    /// Limits a run's time.
    pub fn max_time(self, time: Duration) -> Self {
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

    /// Keeps the project's state under `home`, such as [`default_home`](crate::default_home), where
    /// [`Project`](crate::Project) and the `harness` command find it. Without this nothing is
    /// written outside the workspace, and sessions stay in memory.
    pub fn home(self, home: impl Into<PathBuf>) -> Self {
        Self { home: Some(home.into()), ..self }
    }

    /// Keeps sessions in `store`.
    pub fn store(self, store: impl ContextStore) -> Self {
        self.configure(|builder| builder.store(store))
    }

    /// Sets how a long history is shortened.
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

    /// Opens the folder, reads the key and makes the loop. Nothing is sent to the model.
    pub async fn build(self) -> Result<Loop, Error> {
        let folder = self.folder.clone();
        let assembled = tokio::task::spawn_blocking(|| self.assemble()).await;
        assembled.map_err(|error| Error::folder(folder)(error.into()))?
    }
}
