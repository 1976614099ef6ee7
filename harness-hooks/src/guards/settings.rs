//! How guards are tuned, and the `guards` key of a settings file.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::{Guard, Guards};
use crate::rules::path_pattern::PathPattern;
use crate::text::list_has;
use crate::{ConfigError, Source};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Under the time that the loop gives a hook by default.
const MAX_TIMEOUT_SECONDS: u64 = 600;

#[derive(Clone, Debug, Default)]
pub(super) struct Setting {
    pub(super) on: bool,
    pub(super) include: Vec<Pattern>,
    pub(super) exclude: Vec<Pattern>,
    pub(super) number: Option<u64>,
    pub(super) commands: Vec<GuardCommand>,
}

impl Setting {
    /// Whether the guard applies to a path, given whether it does `by_default`.
    pub(super) fn covers(&self, root: &Path, path: &Path, by_default: bool) -> bool {
        (by_default || any_matches(&self.include, root, path))
            && !any_matches(&self.exclude, root, path)
    }
}

/// A command that a guard runs.
#[derive(Clone, Debug)]
pub(super) struct GuardCommand {
    pub(super) line: String,
    /// The edited files that it is for. `None` is all of them.
    pub(super) files: Option<Pattern>,
    pub(super) timeout: Duration,
}

impl GuardCommand {
    pub(super) fn new(line: impl Into<String>, files: Option<Pattern>) -> Self {
        Self { line: line.into(), files, timeout: DEFAULT_TIMEOUT }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let files = |command: &Self| command.files.as_ref().map(|files| files.text.clone());
        self.line == other.line && files(self) == files(other)
    }
}

/// A pattern for paths, or else plain text.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    pub(super) text: String,
    path: Option<PathPattern>,
}

impl Pattern {
    pub(super) fn included(guard: Guard, text: &str) -> Result<Self, String> {
        match guard {
            Guard::DestructiveCommands | Guard::DebugMarks => Self::plain(text),
            _ if list_has(guard.keys().1, "include") => Self::path(text, true),
            _ => Err("cannot be used, since this guard takes no patterns".into()),
        }
    }

    pub(super) fn excluded(guard: Guard, text: &str) -> Result<Self, String> {
        match guard {
            Guard::DestructiveCommands => Self::plain(text),
            _ if list_has(guard.keys().1, "exclude") => Self::path(text, false),
            _ => Err("cannot be used, since this guard takes no patterns".into()),
        }
    }

    /// A pattern that is read `widely` matches at any depth, and outside the workspace.
    pub(super) fn path(text: &str, widely: bool) -> Result<Self, String> {
        let plain = Self::plain(text)?;
        Ok(Self { path: Some(PathPattern::new(&plain.text, None, widely)?), ..plain })
    }

    fn plain(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("is empty".into()),
            text => Ok(Self { text: text.into(), path: None }),
        }
    }

    pub(super) fn matches(&self, root: &Path, path: &Path) -> bool {
        self.path.as_ref().is_some_and(|pattern| pattern.matches(root, path))
    }
}

fn any_matches(patterns: &[Pattern], root: &Path, path: &Path) -> bool {
    patterns.iter().any(|pattern| pattern.matches(root, path))
}

impl Guards {
    /// Reads the value of a settings file's `guards` key. An unknown or malformed entry is an error
    /// that names it.
    pub fn from_json(guards: &Value, source: &Source) -> Result<Self, ConfigError> {
        let mut read = match &guards["recommended"] {
            Value::Bool(true) => Self::recommended(),
            Value::Bool(false) | Value::Null => Self::new(),
            _ => return Err(source.error("guards.recommended", "must be true or false")),
        };
        for (key, value) in
            source.object("guards", guards)?.filter(|(key, _)| *key != "recommended")
        {
            let entry = format!("guards.{key}");
            let Some(guard) = Guard::ALL.into_iter().find(|guard| guard.keys().0 == key) else {
                let known = Guard::ALL.map(|guard| guard.keys().0).join(", ");
                let of_sdk = "or, with harness-sdk, layers, patterns and reuse";
                let problem = format!("is not a guard; use recommended, {known} {of_sdk}");
                return Err(source.error(entry, problem));
            };
            if !value.is_null() {
                read.settings.insert(guard, Entry { guard, source }.setting(&entry, value)?);
            }
        }
        Ok(read)
    }

    /// Lays a later layer of settings over these. Its switches and numbers win, and its patterns
    /// and commands are added.
    pub fn merge(mut self, later: Self) -> Self {
        for (guard, later) in later.settings {
            let setting = self.settings.entry(guard).or_default();
            setting.on = later.on;
            setting.number = later.number.or(setting.number);
            setting.include.extend(later.include);
            setting.exclude.extend(later.exclude);
            setting
                .commands
                .retain(|command| !later.commands.iter().any(|again| again.is_same_as(command)));
            setting.commands.extend(later.commands);
        }
        self
    }

    /// For a file that is not trusted: drops its commands, its exclusions and what it switches off,
    /// and returns a line for each thing dropped. What only restricts or reminds stays.
    pub fn withhold_grants(&mut self) -> Vec<String> {
        let mut withheld = Vec::new();
        self.settings.retain(|guard, setting| {
            let commands = setting
                .commands
                .drain(..)
                .map(|command| format!("{guard} command {:?}", command.line));
            let exclusions =
                setting.exclude.drain(..).map(|p| format!("{guard} exclusion {:?}", p.text));
            let switch = (!setting.on).then(|| format!("{guard} switched off"));
            withheld.extend(commands.chain(exclusions).chain(switch));
            setting.on && !guard.runs_commands()
        });
        withheld
    }
}

/// Reads what a settings file says of one guard.
struct Entry<'a> {
    guard: Guard,
    source: &'a Source,
}

impl Entry<'_> {
    fn setting(&self, entry: &str, value: &Value) -> Result<Setting, ConfigError> {
        let mut setting = Setting { on: *value != false, ..Setting::default() };
        match value {
            Value::Bool(false) => {}
            Value::Array(_) if self.guard.runs_commands() => {
                for (entry, value) in self.source.list(entry, value)? {
                    setting.commands.push(self.command(&entry, value)?);
                }
            }
            _ if self.guard.runs_commands() => setting.commands.push(self.command(entry, value)?),
            Value::Bool(true) => {}
            Value::Object(_) => {
                for (key, entry, value) in self.options(entry, value)? {
                    match key {
                        "include" => {
                            setting.include = self.patterns(&entry, value, Pattern::included)?
                        }
                        "exclude" => {
                            setting.exclude = self.patterns(&entry, value, Pattern::excluded)?
                        }
                        _ => setting.number = Some(self.number(&entry, value, u32::MAX.into())?),
                    }
                }
            }
            _ => return Err(self.source.error(entry, "must be true, false or an object")),
        }
        Ok(setting)
    }

    fn command(&self, entry: &str, value: &Value) -> Result<GuardCommand, ConfigError> {
        let mut command = GuardCommand::new(value.as_str().unwrap_or_default(), None);
        let options = if value.is_object() { self.options(entry, value)? } else { Vec::new() };
        for (key, entry, value) in options {
            match key {
                "run" => command.line = self.source.text(&entry, value)?.into(),
                "files" => {
                    command.files = Some(self.pattern(&entry, value, |p| Pattern::path(p, false))?)
                }
                _ => {
                    command.timeout =
                        Duration::from_secs(self.number(&entry, value, MAX_TIMEOUT_SECONDS)?)
                }
            }
        }
        if command.line.trim().is_empty() {
            return Err(self.source.error(entry, r#"needs a command, as in {"run": "make lint"}"#));
        }
        Ok(command)
    }

    /// Each option's key, entry and value.
    fn options<'v>(
        &self,
        entry: &str,
        value: &'v Value,
    ) -> Result<Vec<(&'v str, String, &'v Value)>, ConfigError> {
        let known = self.guard.keys().1;
        let option = |(key, value): (&'v String, &'v Value)| {
            let entry = format!("{entry}.{key}");
            let choices = if known.is_empty() { "none".into() } else { known.replace(' ', ", ") };
            match list_has(known, key) {
                true => Ok((key.as_str(), entry, value)),
                false => {
                    Err(self.source.error(entry, format!("is not an option; it has {choices}")))
                }
            }
        };
        self.source.object(entry, value)?.map(option).collect()
    }

    fn patterns(
        &self,
        entry: &str,
        value: &Value,
        read: fn(Guard, &str) -> Result<Pattern, String>,
    ) -> Result<Vec<Pattern>, ConfigError> {
        let items = self.source.list(entry, value)?.into_iter();
        items
            .map(|(entry, item)| self.pattern(&entry, item, |text| read(self.guard, text)))
            .collect()
    }

    fn pattern(
        &self,
        entry: &str,
        value: &Value,
        read: impl FnOnce(&str) -> Result<Pattern, String>,
    ) -> Result<Pattern, ConfigError> {
        let text = self.source.text(entry, value)?;
        read(text).map_err(|problem| self.source.error(entry, format!("{text:?} {problem}")))
    }

    fn number(&self, entry: &str, value: &Value, max: u64) -> Result<u64, ConfigError> {
        let number = value.as_u64().filter(|number| (1..=max).contains(number));
        number.ok_or_else(|| {
            self.source.error(entry, format!("must be a whole number from 1 to {max}"))
        })
    }
}
