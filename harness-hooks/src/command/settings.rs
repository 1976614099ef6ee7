//! The `hooks` key of a settings file.

use std::time::Duration;

use serde_json::Value;

use super::handler::{Event, Handler, Launch};
use super::matcher::Matcher;
use crate::rules::{List, Rule};
use crate::{ConfigError, Source, Warning};

/// The hooks of one settings file, ready for [`CommandHooks::with`](crate::CommandHooks::with).
/// Reading them runs nothing.
#[derive(Clone, Debug, Default)]
pub struct HookSettings {
    pub(super) handlers: Vec<Handler>,
    warnings: Vec<Warning>,
}

impl HookSettings {
    /// Reads the value of the `hooks` key. Null has no hooks.
    pub fn from_json(hooks: &Value, source: &Source) -> Result<Self, ConfigError> {
        let mut read = Self::default();
        for (name, groups) in source.object("hooks", hooks)? {
            let entry = format!("hooks.{name}");
            let bare = name.replace(['_', '-', ' '], "");
            match Event::ALL.into_iter().find(|event| event.name().eq_ignore_ascii_case(&bare)) {
                Some(event) if event.name() == *name => {
                    for (entry, group) in source.list(&entry, groups)? {
                        read.read_group(event, &entry, group, source)?;
                    }
                }
                Some(event) => {
                    return Err(source.error(entry, format!("must be spelled {event:?}")));
                }
                None => read.leave_out(source, &entry, "this event is not supported"),
            }
        }
        Ok(read)
    }

    /// The events and handlers that were left out, and why.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Each hook's event and command, to show to whoever is asked to trust the file.
    #[doc(hidden)]
    pub fn commands(&self) -> Vec<(String, String)> {
        let line = |handler: &Handler| match &handler.launch {
            Launch::Args(args) => format!("{} {args:?}", handler.command),
            _ => handler.command.clone(),
        };
        self.handlers.iter().map(|handler| (handler.event.name(), line(handler))).collect()
    }

    fn leave_out(&mut self, source: &Source, entry: &str, why: &str) {
        self.warnings.push(source.warning(entry, format_args!("{why}, so it will not run")));
    }

    fn read_group(
        &mut self,
        event: Event,
        entry: &str,
        group: &Value,
        source: &Source,
    ) -> Result<(), ConfigError> {
        if !group["hooks"].is_array() {
            return Err(source.error(entry, r#"must be {"matcher": ..., "hooks": [...]}"#));
        }
        let matcher = Fields { entry, value: group, source }.text("matcher")?.unwrap_or_default();
        let matcher = Matcher::new(matcher, source, event.is_about_a_call())
            .map_err(|problem| source.error(format!("{entry}.matcher"), problem))?;
        if let Some(problem) = matcher.oddity().filter(|_| event.is_about_a_call()) {
            self.warnings.push(source.warning(&format!("{entry}.matcher"), problem));
        }
        for (entry, value) in source.list(&format!("{entry}.hooks"), &group["hooks"])? {
            let fields = Fields { entry: &entry, value, source };
            let why = match (fields.text("type")?, fields.text("shell")?) {
                (Some(kind), _) if kind != "command" => format!("type {kind:?} is not supported"),
                (_, Some(shell)) if shell != "bash" => format!("shell {shell:?} is not supported"),
                _ if !value["if"].is_null() && !event.is_about_a_call() => {
                    "`if` never holds at an event that has no call".into()
                }
                _ => {
                    self.handlers.push(fields.handler(event, matcher.clone())?);
                    continue;
                }
            };
            self.leave_out(source, &entry, &why);
        }
        Ok(())
    }
}

struct Fields<'a> {
    entry: &'a str,
    value: &'a Value,
    source: &'a Source,
}

impl<'a> Fields<'a> {
    fn error(&self, key: &str, problem: impl Into<String>) -> ConfigError {
        self.source.error(format!("{}.{key}", self.entry), problem)
    }

    /// A field that may be absent, but must otherwise be `expected`.
    fn get<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, ConfigError> {
        let value = Some(&self.value[key]).filter(|value| !value.is_null());
        value
            .map(|v| read(v).ok_or_else(|| self.error(key, format!("must be {expected}"))))
            .transpose()
    }

    fn text(&self, key: &str) -> Result<Option<&'a str>, ConfigError> {
        self.get(key, "a string", Value::as_str)
    }

    fn handler(&self, event: Event, matcher: Matcher) -> Result<Handler, ConfigError> {
        let command = self.text("command")?.filter(|command| !command.trim().is_empty());
        let command = command.ok_or_else(|| self.error("command", "is missing or empty"))?;
        let args =
            self.get("args", "a list of strings", |v| serde_json::from_value(v.clone()).ok())?;
        let shell = if self.text("shell")?.is_some() { Launch::Bash } else { Launch::Shell };
        let timeout = self.get("timeout", "a positive number of seconds", |seconds| {
            Duration::try_from_secs_f64(seconds.as_f64()?).ok().filter(|time| !time.is_zero())
        })?;
        let condition = self.text("if")?.map(|rule| {
            Rule::parse_entry(rule, List::Ask, Some(self.source))
                .map_err(|problem| self.error("if", format!("{rule:?} {problem}")))
        });
        let blocks = |choice: &Value| match choice.as_str()? {
            "block" => Some(true),
            "continue" => Some(false),
            _ => None,
        };
        Ok(Handler {
            event,
            matcher,
            conditions: condition.transpose()?.unwrap_or_default(),
            command: command.into(),
            launch: args.map_or(shell, Launch::Args),
            timeout: timeout.unwrap_or(event.default_timeout(self.source.dialect)),
            in_background: self.get("async", "true or false", Value::as_bool)?.unwrap_or(false),
            blocks_on_failure: self.get("onFailure", r#""block" or "continue""#, blocks)?,
            source: self.source.clone(),
            scripts: Default::default(),
        })
    }
}
