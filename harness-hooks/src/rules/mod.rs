//! Permission rules: lists that allow, ask about or deny calls, in Claude Code's syntax.
//!
//! [`permissions`] reads a settings file, and [`entry`] and [`rule`] parse its rules. [`judge`]
//! goes through a call's effects and gives a [`verdict`]. For a command line it goes on to
//! [`commands`], and from there to the [`files`] that each command names and those that [`git`]
//! would show.
//!
//! A rule that restricts is read as widely as it could be meant, and one that allows as narrowly.
//! What cannot be checked against a deny rule needs approval, in every mode. The price is some
//! questions about harmless commands.

mod command_pattern;
mod commands;
mod condition;
mod entry;
mod files;
mod git;
mod host;
mod judge;
mod nearest;
pub(crate) mod path_pattern;
mod permissions;
pub(crate) mod proposal;
mod read_only;
mod restrictions;
mod routine;
mod rule;
mod verdict;
pub(crate) mod web;

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use harness_core::__private::Internal;
use harness_core::permission::{Decision, PathRequest, PermissionRequest};
use harness_core::{Mode, PermissionPolicy, async_trait};

pub use permissions::Permissions;
pub use verdict::Verdict;

use crate::ConfigError;
use crate::paths::spellings;
use judge::Judge;
use restrictions::Restrictions;
pub(crate) use rule::{List, Rule};

/// A [`PermissionPolicy`] made of allow, ask and deny lists, and a [`Mode`] for the rest.
///
/// Deny comes first, then ask, then allow, in every mode. `Read`, `Edit` and `Bash` rules apply to
/// every tool that declares such [`Effects`](harness_core::Effects). Rules judge what a command
/// line says; only a sandbox binds what a program then does.
#[derive(Debug)]
pub struct Rules {
    mode: Mode,
    restrictions: Arc<Restrictions>,
    allow: RwLock<Arc<Vec<Arc<Rule>>>>,
    directories: Vec<PathBuf>,
    home: Option<PathBuf>,
}

impl Rules {
    /// Starts with no rules.
    pub fn new(mode: Mode) -> Self {
        let (restrictions, allow) = Default::default();
        Self { mode, restrictions, allow, directories: Vec::new(), home: std::env::home_dir() }
    }

    /// Lets matching calls run unasked. In a rule given in code, `/x` starts at the workspace.
    pub fn allow(self, rule: &str) -> Result<Self, ConfigError> {
        self.with_entry(rule, List::Allow)
    }

    /// Makes matching calls need approval, whatever allows them.
    pub fn ask(self, rule: &str) -> Result<Self, ConfigError> {
        self.with_entry(rule, List::Ask)
    }

    /// Refuses matching calls, whatever allows them.
    pub fn deny(self, rule: &str) -> Result<Self, ConfigError> {
        self.with_entry(rule, List::Deny)
    }

    /// Adds the rules and folders of a settings file, and [protects](Self::protect) that file.
    /// Its [mode](Permissions::default_mode) is not applied.
    pub fn with(mut self, permissions: Permissions) -> Self {
        self.directories.extend(permissions.directories.iter().flat_map(|path| spellings(path)));
        permissions.rules.into_iter().fold(self.protect(permissions.file), Self::with_rule)
    }

    /// Makes writes to a file, or under a folder, always need approval.
    pub fn protect(mut self, path: impl AsRef<Path>) -> Self {
        Arc::make_mut(&mut self.restrictions).protected.extend(spellings(path.as_ref()));
        self
    }

    /// Sets another mode.
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// The mode.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Whether every call of this tool is denied, so that the model need not be told of it.
    pub fn hides(&self, tool: &str) -> bool {
        self.restrictions.rules.iter().any(|rule| rule.list == List::Deny && rule.covers_tool(tool))
    }

    /// Whether every call that starts this subagent is denied.
    pub(crate) fn hides_subagent(&self, name: &str) -> bool {
        let input = serde_json::json!({"subagent_type": name});
        let mut denials = self.restrictions.rules.iter().filter(|rule| rule.list == List::Deny);
        denials.any(|rule| rule.matches_call("Agent", &input))
    }

    /// Whether no deny or ask rule is against reading `path`, in a workspace at `root`.
    pub(crate) fn lets_read(&self, root: &Path, path: &Path) -> bool {
        self.restrictions.path_rule(root, path, false).is_none()
    }

    /// Decides on a call, with the reason and the rules that would let it run unasked.
    pub async fn judge(&self, call: &PermissionRequest) -> Verdict {
        Judge::new(self, &self.allow_rules(), call).verdict().await
    }

    /// Adds an allow rule while in use, such as one that a [`Verdict`] offered. It is not saved.
    pub fn remember(&self, rule: &str) -> Result<(), ConfigError> {
        Rule::in_code(rule, List::Allow)?.into_iter().for_each(|rule| self.push_allow(rule));
        Ok(())
    }

    fn with_entry(self, entry: &str, list: List) -> Result<Self, ConfigError> {
        Ok(Rule::in_code(entry, list)?.into_iter().fold(self, Self::with_rule))
    }

    fn with_rule(mut self, rule: Rule) -> Self {
        match rule.list {
            List::Allow => self.push_allow(rule),
            _ => Arc::make_mut(&mut self.restrictions).add(rule),
        }
        self
    }

    fn allow_rules(&self) -> Arc<Vec<Arc<Rule>>> {
        self.allow.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn push_allow(&self, rule: Rule) {
        let mut allow = self.allow.write().unwrap_or_else(PoisonError::into_inner);
        Arc::make_mut(&mut allow).push(Arc::new(rule));
    }
}

/// A copy does not share what is [remembered](Rules::remember) afterwards.
impl Clone for Rules {
    fn clone(&self) -> Self {
        let allow = RwLock::new(self.allow_rules());
        let (restrictions, directories) = (self.restrictions.clone(), self.directories.clone());
        Self { mode: self.mode, restrictions, allow, directories, home: self.home.clone() }
    }
}

#[async_trait]
impl PermissionPolicy for Rules {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        self.judge(call).await.into()
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        let root = file.workspace().map_or(Path::new("/"), |workspace| workspace.root());
        self.lets_read(root, file.path())
    }

    fn __only_reads(&self, line: &str, _: Internal) -> bool {
        read_only::only_reads(line, self.home.as_deref())
    }
}
