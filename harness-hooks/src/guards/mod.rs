//! Ready-made guards against common mistakes, behind one builder.
//!
//! [`hook`] says which guard acts when, and [`call`] works out what a call does, for all of them.
//! The guards that deny are in [`destructive`], [`secrets`] and [`commit`]. Those that remind or
//! check are in [`reminders`], [`edits`] and [`on_stop`]. What they remember is in the session
//! ([`state`]), so it survives a resume.
//!
//! A guard acts only on what it recognises, and lets the rest run. So it seldom raises a false
//! alarm, but it catches only mistakes. The [rules](crate::Rules) do the opposite, and ask about
//! what they cannot read.

mod call;
mod commit;
mod debug_marks;
mod destructive;
mod edits;
mod file_kinds;
mod guard;
mod hook;
mod on_stop;
mod referrers;
mod reminders;
mod secrets;
mod settings;
mod state;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::permission::PathRequest;
use harness_core::session::SessionContext;

use crate::ConfigError;
pub use guard::Guard;
use settings::{GuardCommand, Pattern, Setting};

/// A [`Hook`](harness_core::Hook) made of ready-made [guards](Guard), each off until it is
/// switched on. Tuning a guard switches it on.
///
/// Guards go by a call's declared [`Effects`](harness_core::Effects) and by what a command line
/// says, so they cover your own tools too. They catch mistakes; only a sandbox binds a program.
///
/// ```
/// use harness_hooks::{Guard, Guards};
///
/// let guards = Guards::recommended()
///     .disable(Guard::SuggestCompaction)
///     .include(Guard::SecretFiles, "config/master.yml")?
///     .exclude(Guard::DestructiveCommands, "git clean *")?
///     .max_lines(600)
///     .before_commit("cargo clippy -- -D warnings")
///     .format_on_stop("*.py", "ruff format {files}")?;
/// # Ok::<(), harness_hooks::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Guards {
    settings: BTreeMap<Guard, Setting>,
}

impl Guards {
    /// Starts with every guard off.
    pub fn new() -> Self {
        Self::default()
    }

    /// The ten guards that need no command from you. A guard that a later release adds stays off.
    pub fn recommended() -> Self {
        Guard::RECOMMENDED.into_iter().fold(Self::new(), Self::enable)
    }

    /// Switches a guard on. One that runs commands does nothing until it is given some.
    pub fn enable(self, guard: Guard) -> Self {
        self.tune(guard, |_| {})
    }

    /// Switches a guard off, also in what this is [merged](Self::merge) into.
    pub fn disable(self, guard: Guard) -> Self {
        self.tune(guard, |setting| setting.on = false)
    }

    /// Adds to what a guard looks for. Each [`Guard`] says what its patterns are.
    pub fn include(self, guard: Guard, pattern: &str) -> Result<Self, ConfigError> {
        let pattern = Pattern::included(guard, pattern).map_err(in_code(guard, pattern))?;
        Ok(self.tune(guard, |setting| setting.include.push(pattern)))
    }

    /// Makes an exception to a guard. It wins over what is included.
    pub fn exclude(self, guard: Guard, pattern: &str) -> Result<Self, ConfigError> {
        let pattern = Pattern::excluded(guard, pattern).map_err(in_code(guard, pattern))?;
        Ok(self.tune(guard, |setting| setting.exclude.push(pattern)))
    }

    /// Sets how many lines [`Guard::LongFiles`] accepts. 400 by default.
    pub fn max_lines(self, lines: u64) -> Self {
        self.tune(Guard::LongFiles, |setting| setting.number = Some(lines))
    }

    /// Sets after how many calls [`Guard::SuggestCompaction`] speaks. 35 by default.
    pub fn suggest_compaction_after(self, calls: u64) -> Self {
        self.tune(Guard::SuggestCompaction, |setting| setting.number = Some(calls))
    }

    /// Sets from how many files in a commit [`Guard::SuggestReview`] speaks. 3 by default.
    pub fn suggest_review_from(self, files: u64) -> Self {
        self.tune(Guard::SuggestReview, |setting| setting.number = Some(files))
    }

    /// Adds a command line that must succeed before `git commit` may run.
    pub fn before_commit(self, line: impl Into<String>) -> Self {
        self.tune(Guard::BeforeCommit, |setting| {
            setting.commands.push(GuardCommand::new(line, None))
        })
    }

    /// Adds a formatter for the edited files that match `files`. It runs once, with `{files}` in
    /// `line` standing for all of them.
    pub fn format_on_stop(self, files: &str, line: impl Into<String>) -> Result<Self, ConfigError> {
        self.on_stop(Guard::FormatOnStop, files, line.into())
    }

    /// Adds a check that runs, after the formatters, if an edited file matches `files`.
    pub fn check_on_stop(self, files: &str, line: impl Into<String>) -> Result<Self, ConfigError> {
        self.on_stop(Guard::CheckOnStop, files, line.into())
    }

    /// Sets how long each of the commands added so far may run. 120 s by default.
    pub fn command_timeout(mut self, timeout: Duration) -> Self {
        let commands = self.settings.values_mut().flat_map(|setting| &mut setting.commands);
        commands.for_each(|command| command.timeout = timeout);
        self
    }

    /// Whether a guard is on.
    pub fn is_enabled(&self, guard: Guard) -> bool {
        self.if_enabled(guard).is_some()
    }

    /// [`Guard::SecretFiles`] as deny rules such as `Read(.env)`, which keep those files out of
    /// search results too. A hook cannot do that. Rules cannot be negated, so of the exclusions
    /// only one that repeats a whole pattern takes effect; [`may_read`](Self::may_read) is exact.
    pub fn deny_rules(&self) -> Vec<String> {
        self.if_enabled(Guard::SecretFiles).map(secrets::deny_rules).unwrap_or_default()
    }

    /// Whether [`Guard::SecretFiles`] lets a search show this file. It is for a policy's own
    /// [`may_read`](harness_core::PermissionPolicy::may_read).
    pub fn may_read(&self, file: &PathRequest<'_>) -> bool {
        let root = file.workspace().map_or(Path::new("/"), |workspace| workspace.root());
        self.if_enabled(Guard::SecretFiles)
            .is_none_or(|on| !secrets::is_secret(on, root, file.path()))
    }

    /// What [`Guard::EditedFiles`] has collected in a session: paths from the workspace's root, in
    /// the order of their first change. Some may have been removed.
    pub fn edited_files(session: &SessionContext) -> Vec<PathBuf> {
        state::edited(session)
    }

    fn if_enabled(&self, guard: Guard) -> Option<&Setting> {
        self.settings.get(&guard).filter(|setting| setting.on)
    }

    fn tune(mut self, guard: Guard, change: impl FnOnce(&mut Setting)) -> Self {
        let setting = self.settings.entry(guard).or_default();
        setting.on = true;
        change(setting);
        self
    }

    fn on_stop(self, guard: Guard, files: &str, line: String) -> Result<Self, ConfigError> {
        let files = Pattern::path(files, false).map_err(in_code(guard, files))?;
        Ok(self.tune(guard, |setting| setting.commands.push(GuardCommand::new(line, Some(files)))))
    }
}

fn in_code(guard: Guard, pattern: &str) -> impl FnOnce(String) -> ConfigError {
    move |problem| ConfigError::in_code(format!("guards.{guard}"), format!("{pattern:?} {problem}"))
}
