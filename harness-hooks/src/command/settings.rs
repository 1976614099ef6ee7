//! The `hooks` key of a settings file.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Map, Value};
use url::Url;

use super::action::{Action, HttpHook, Launch, PromptHook};
use super::event::Event;
use super::handler::{Handler, Owner};
use super::http::expand_variables;
use super::matcher::Matcher;
use crate::rules::{List, Rule};
use crate::{ConfigError, Source, Warning};

/// A `description` is for people, in every product.
const GROUP_KEYS: [&str; 3] = ["matcher", "hooks", "description"];
const COMMON_KEYS: [&str; 5] = ["type", "timeout", "if", "onFailure", "description"];

/// The hooks of one settings file, ready for [`CommandHooks::with`](crate::CommandHooks::with).
/// Reading them runs nothing.
#[derive(Clone, Debug, Default)]
pub struct HookSettings {
    pub(super) handlers: Vec<Handler>,
    warnings: Vec<Warning>,
    owner: Option<Owner>,
    ignored_keys: BTreeSet<String>,
}

impl HookSettings {
    /// Reads the value of the `hooks` key. Null has no hooks.
    pub fn from_json(hooks: &Value, source: &Source) -> Result<Self, ConfigError> {
        Self::read(hooks, source, None)
    }

    pub(super) fn read(
        hooks: &Value,
        source: &Source,
        owner: Option<Owner>,
    ) -> Result<Self, ConfigError> {
        let is_a_subagents = matches!(owner, Some(Owner::Subagent(_)));
        let (mut read, mut unsupported) = (Self { owner, ..Self::default() }, Vec::new());
        for (name, groups) in source.object("hooks", hooks)? {
            let entry = format!("hooks.{name}");
            let bare = name.replace(['_', '-', ' '], "");
            match Event::ALL.into_iter().find(|event| event.name().eq_ignore_ascii_case(&bare)) {
                Some(Event::SessionStart | Event::SessionEnd | Event::UserPromptSubmit)
                    if is_a_subagents =>
                {
                    read.leave_out(source, &entry, "a subagent does not have this event");
                }
                Some(event) if event.name() == *name => {
                    for (entry, group) in source.list(&entry, groups)? {
                        read.read_group(event, &entry, group, source)?;
                    }
                }
                Some(event) => {
                    return Err(source.error(entry, format!("must be spelled {event:?}")));
                }
                None => unsupported.push(entry),
            }
        }
        if !unsupported.is_empty() {
            read.leave_out(source, &unsupported.join(", "), "such an event is not supported");
        }
        if !read.ignored_keys.is_empty() {
            let keys = Vec::from_iter(std::mem::take(&mut read.ignored_keys)).join(", ");
            read.warnings
                .push(source.warning("hooks", format_args!("these keys are ignored: {keys}")));
        }
        Ok(read)
    }

    /// The events and handlers that were left out, and why.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Each hook's event and command, to show to whoever is asked to trust the file.
    pub(crate) fn commands(&self) -> Vec<(String, String)> {
        self.handlers.iter().map(|hook| (hook.event.name(), hook.action.to_string())).collect()
    }

    fn ignore_all_but(&mut self, object: &Value, is_known: impl Fn(&str) -> bool) {
        let keys = object.as_object().into_iter().flat_map(Map::keys);
        self.ignored_keys.extend(keys.filter(|key| !is_known(key)).cloned());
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
        if let Some(problem) = matcher.warning().filter(|_| event.is_about_a_call()) {
            self.warnings.push(source.warning(&format!("{entry}.matcher"), problem));
        }
        self.ignore_all_but(group, |key| GROUP_KEYS.contains(&key));
        for (entry, value) in source.list(&format!("{entry}.hooks"), &group["hooks"])? {
            self.read_handler(event, &matcher, Fields { entry: &entry, value, source })?;
        }
        Ok(())
    }

    fn read_handler(
        &mut self,
        event: Event,
        matcher: &Matcher,
        fields: Fields,
    ) -> Result<(), ConfigError> {
        let Fields { entry, value, source } = fields;
        let mut leave_out = |why: &str| {
            self.leave_out(source, entry, why);
            Ok(())
        };
        let can_be_judged =
            event.is_about_a_call() || event.is_a_stop() || event == Event::UserPromptSubmit;
        let (action, own_keys): (_, &[&str]) = match (fields.text("type")?, fields.text("shell")?) {
            _ if !value["if"].is_null() && !event.is_about_a_call() => {
                return leave_out("`if` never holds at an event that has no call");
            }
            (None | Some("command"), Some(shell)) if shell != "bash" => {
                return leave_out(&format!("shell {shell:?} is not supported"));
            }
            (None | Some("command"), _) => {
                (fields.command()?, &["command", "args", "shell", "async"])
            }
            (Some("prompt"), _) if !can_be_judged => {
                return leave_out("a prompt has nothing to judge at this event");
            }
            (Some("prompt"), _) => (fields.prompt_hook()?, &["prompt", "model", "continueOnBlock"]),
            (Some("http"), _) => {
                let http_hook = fields.http_hook()?;
                let note = |name: &str| {
                    if !http_hook.variables.iter().any(|listed| listed == name) {
                        let problem =
                            format_args!("${name} is left empty, as allowedEnvVars lacks it");
                        self.warnings.push(source.warning(entry, problem));
                    }
                    None
                };
                expand_variables(
                    &http_hook.headers.iter().flat_map(|(_, text)| [text, " "]).collect::<String>(),
                    note,
                );
                (Action::Http(http_hook), &["url", "headers", "allowedEnvVars"])
            }
            (Some(kind), _) => return leave_out(&format!("type {kind:?} is not supported")),
        };
        let is_a_skills = matches!(self.owner, Some(Owner::Skill(_)));
        self.ignore_all_but(value, |key| {
            COMMON_KEYS.contains(&key) || own_keys.contains(&key) || (key == "once" && is_a_skills)
        });
        let once = is_a_skills && fields.flag("once")? == Some(true);
        let handler = fields.handler(event, matcher.clone(), action)?;
        self.handlers.push(Handler { once, owner: self.owner.clone(), ..handler });
        Ok(())
    }
}

#[derive(Clone, Copy)]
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

    fn flag(&self, key: &str) -> Result<Option<bool>, ConfigError> {
        self.get(key, "true or false", Value::as_bool)
    }

    fn words(&self, key: &str) -> Result<Option<Vec<String>>, ConfigError> {
        self.get(key, "a list of strings", |list| serde_json::from_value(list.clone()).ok())
    }

    fn required(&self, key: &str) -> Result<&'a str, ConfigError> {
        let text = self.text(key)?.filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| self.error(key, "is missing or empty"))
    }

    fn command(&self) -> Result<Action, ConfigError> {
        let command = self.required("command")?.into();
        let shell = if self.text("shell")?.is_some() { Launch::Bash } else { Launch::Shell };
        Ok(Action::Command { command, launch: self.words("args")?.map_or(shell, Launch::Args) })
    }

    fn prompt_hook(&self) -> Result<Action, ConfigError> {
        Ok(Action::Prompt(PromptHook {
            prompt: self.required("prompt")?.into(),
            model: self.text("model")?.map(Into::into),
            halts: self.flag("continueOnBlock")? == Some(false),
        }))
    }

    fn http_hook(&self) -> Result<HttpHook, ConfigError> {
        let url = Url::parse(self.required("url")?).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let headers = self.get("headers", "an object of strings", |headers| {
            let header =
                |(name, text): (&String, &Value)| Some((name.clone(), text.as_str()?.into()));
            headers.as_object()?.iter().map(header).collect()
        })?;
        Ok(HttpHook {
            url: url.ok_or_else(|| self.error("url", "must start with http:// or https://"))?,
            headers: headers.unwrap_or_default(),
            variables: self.words("allowedEnvVars")?.unwrap_or_default(),
        })
    }

    fn handler(
        &self,
        event: Event,
        matcher: Matcher,
        action: Action,
    ) -> Result<Handler, ConfigError> {
        let usual_time = match action {
            Action::Prompt(_) => Duration::from_secs(30),
            _ => event.default_timeout(self.source.dialect),
        };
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
            owner: None,
            timeout: timeout.unwrap_or(usual_time),
            in_background: matches!(action, Action::Command { .. })
                && self.flag("async")? == Some(true),
            action,
            once: false,
            blocks_on_failure: self.get("onFailure", r#""block" or "continue""#, blocks)?,
            source: self.source.clone(),
            scripts: Default::default(),
        })
    }
}
