//! Hooks from settings files, as Claude Code and CodeBuddy run them: commands, prompts and
//! requests.
//!
//! [`settings`] reads each hook into a [`handler`], which has an [`event`], a [`matcher`] and an
//! [`action`]. [`hook`] turns the loop's events into theirs, and [`dispatch`] runs the handlers
//! that match, through [`process`], [`prompt`] or [`http`]. Each gives an [`answer`].
//!
//! A hook that guards a call and gives no answer blocks that call, where Claude Code would let it
//! run. So a broken guard opens nothing. The price is that it stops the agent's calls until it is
//! mended, or told to [fail open](CommandHooks::fail_open).

mod action;
mod answer;
mod compaction;
mod dispatch;
mod env_file;
mod event;
pub(crate) mod for_sdk;
mod handler;
mod hook;
mod http;
mod matcher;
mod process;
mod prompt;
mod scripts;
mod settings;
mod stdout;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use harness_core::permission::Approver;
use harness_core::workspace::Runner;
use harness_core::{Mode, Model};
use serde_json::json;
use tokio::sync::Semaphore;

pub use settings::HookSettings;

use crate::{ConfigError, Dialect, Source};
use handler::Handler;
use scripts::Fingerprint;

/// Hooks with `"async": true` that run at once.
const MAX_IN_BACKGROUND: usize = 64;

/// A [`Hook`](harness_core::Hook) that runs commands on this machine, outside any sandbox.
///
/// Each gets the event as JSON on its standard input, and answers with its exit code and output.
/// A hook from [settings](HookSettings) may instead ask a model or, with the `http` feature, a server.
///
/// ```
/// use harness_hooks::CommandHooks;
///
/// let hooks = CommandHooks::new("/app").on("PreToolUse", "Write|Edit", "scripts/guard.sh")?;
/// assert_eq!(hooks.scripts(), [std::path::Path::new("/app/scripts/guard.sh")]);
/// # Ok::<(), harness_hooks::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct CommandHooks {
    project: PathBuf,
    handlers: Vec<Arc<Handler>>,
    transcripts: Option<PathBuf>,
    mode: Mode,
    env: Vec<(String, String)>,
    runner: Runner,
    fails_open: bool,
    pinned: Option<BTreeMap<PathBuf, Fingerprint>>,
    background: Arc<Semaphore>,
    models: BTreeMap<String, Option<Arc<dyn Model>>>,
    env_folder: Option<PathBuf>,
    allowed_urls: Option<Vec<String>>,
    allowed_variables: Option<Vec<String>>,
}

impl CommandHooks {
    /// Starts with no hooks. They will run in `project`, until Bash moves elsewhere.
    pub fn new(project: impl Into<PathBuf>) -> Self {
        let project = project.into();
        Self {
            project: std::path::absolute(&project).unwrap_or(project),
            handlers: Vec::new(),
            transcripts: None,
            mode: Mode::Default,
            env: Vec::new(),
            runner: Runner::new(),
            fails_open: false,
            pinned: None,
            background: Arc::new(Semaphore::new(MAX_IN_BACKGROUND)),
            models: BTreeMap::new(),
            env_folder: None,
            allowed_urls: None,
            allowed_variables: None,
        }
    }

    /// Adds one hook, in Claude Code's dialect. An empty matcher matches everything.
    pub fn on(self, event: &str, matcher: &str, command: &str) -> Result<Self, ConfigError> {
        let hooks = json!({event: [{"matcher": matcher, "hooks": [{"command": command}]}]});
        let source = Source::new("the program", Dialect::ClaudeCode, &self.project);
        let settings = HookSettings::from_json(&hooks, &source)?;
        if settings.handlers.is_empty() {
            return Err(ConfigError::in_code(event, "this event is not supported"));
        }
        Ok(self.with(settings))
    }

    /// Adds the hooks of a settings file.
    pub fn with(mut self, settings: HookSettings) -> Self {
        for mut handler in settings.handlers {
            let (plugin_root, project) =
                (handler.source.plugin_root.as_deref(), handler.project(&self.project));
            handler.scripts = scripts::named_by(&handler.action, plugin_root, project);
            self.handlers.push(Arc::new(handler));
        }
        if self.pinned.is_some() { self.pin_scripts() } else { self }
    }

    /// Tells hooks that a session's log is `<folder>/<session id>.jsonl`.
    pub fn transcripts(self, folder: impl Into<PathBuf>) -> Self {
        Self { transcripts: Some(folder.into()), ..self }
    }

    /// Tells hooks the permission mode.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Sets an environment variable for every hook.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Says which model a `prompt` hook means by a name. One that names none asks the run's own.
    pub fn model(mut self, name: impl Into<String>, model: impl Model) -> Self {
        self.models.insert(name.into(), Some(Arc::new(model)));
        self
    }

    /// Sets the runner, which decides what hooks inherit of the environment.
    pub fn runner(self, runner: Runner) -> Self {
        Self { runner, ..self }
    }

    /// Lets a call go on when a hook that guards it gives no answer, as Claude Code does. One hook
    /// can choose for itself with `"onFailure": "continue"` or `"block"`.
    pub fn fail_open(self) -> Self {
        Self { fails_open: true, ..self }
    }

    /// Fingerprints the [scripts](Self::scripts) now, and refuses to run a hook once one of its
    /// scripts differs. Use it with a sandbox, whose commands could otherwise rewrite a script that
    /// then runs outside.
    pub fn pin_scripts(mut self) -> Self {
        let scripts = self.scripts();
        let pinned = self.pinned.get_or_insert_default();
        for script in scripts {
            pinned.entry(script).or_insert_with_key(|script| Fingerprint::of(script));
        }
        self
    }

    /// The script files that the hooks' commands name, to [protect](crate::Rules::protect).
    pub fn scripts(&self) -> Vec<PathBuf> {
        let scripts = self.handlers.iter().flat_map(|handler| &handler.scripts.all);
        scripts.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// An approver that lets `PermissionRequest` hooks answer first, and leaves the rest to `next`.
    pub fn approver<A: Approver>(&self, next: A) -> impl Approver + use<A> {
        hook::HookApprover { hooks: self.clone(), next }
    }
}

// The environment may hold secrets.
impl fmt::Debug for CommandHooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommandHooks")
            .field("project", &self.project)
            .field("handlers", &self.handlers)
            .finish_non_exhaustive()
    }
}
