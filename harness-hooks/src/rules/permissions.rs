//! The `permissions` key of a settings file.

use std::path::PathBuf;

use harness_core::Mode;
use serde_json::Value;

use super::rule::{List, Rule};
use crate::text::quoted;
use crate::{ConfigError, Source, Warning};

/// What one settings file permits, ready for [`Rules::with`](crate::Rules::with).
///
/// ```
/// use harness_core::Mode;
/// use harness_hooks::{Dialect, Permissions, Rules, Source};
///
/// let settings = serde_json::json!({"permissions": {"deny": ["Read(/secrets/**)"]}});
/// let source = Source::new("/app/.claude/settings.json", Dialect::ClaudeCode, "/app");
/// let permissions = Permissions::from_json(&settings["permissions"], &source)?;
/// let rules = Rules::new(permissions.default_mode().unwrap_or(Mode::Default)).with(permissions);
/// # Ok::<(), harness_hooks::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub(super) file: PathBuf,
    pub(super) rules: Vec<Rule>,
    pub(super) directories: Vec<PathBuf>,
    mode: Option<Mode>,
    forbids_bypass: bool,
    warnings: Vec<Warning>,
}

impl Permissions {
    /// Reads the value of the `permissions` key. Null permits and forbids nothing.
    pub fn from_json(permissions: &Value, source: &Source) -> Result<Self, ConfigError> {
        let mut read = Self { file: source.file.clone(), ..Self::default() };
        for (key, value) in source.object("permissions", permissions)? {
            let entry = format!("permissions.{key}");
            match key.as_str() {
                _ if value.is_null() => {}
                "allow" => read.read_rules(List::Allow, &entry, value, source)?,
                "ask" => read.read_rules(List::Ask, &entry, value, source)?,
                "deny" => read.read_rules(List::Deny, &entry, value, source)?,
                "defaultMode" if value == "auto" => {
                    read.warnings
                        .push(source.warning(&entry, "there is no auto mode; it is ignored"));
                }
                "defaultMode" => {
                    let mode = source.text(&entry, value)?.parse::<Mode>();
                    read.mode = Some(mode.map_err(|error| source.error(entry, error.to_string()))?);
                }
                "disableBypassPermissionsMode" => read.forbids_bypass = value != false,
                "additionalDirectories" => {
                    for (entry, folder) in source.list(&entry, value)? {
                        let folder = std::path::Path::new(source.text(&entry, folder)?);
                        read.directories.push(
                            match (folder.strip_prefix("~"), std::env::home_dir()) {
                                (Ok(rest), Some(home)) => home.join(rest),
                                _ => source.anchor.join(folder),
                            },
                        );
                    }
                }
                _ => read
                    .warnings
                    .push(source.warning(&entry, "this key is not known; it is ignored")),
            }
        }
        Ok(read)
    }

    fn read_rules(
        &mut self,
        list: List,
        entry: &str,
        value: &Value,
        source: &Source,
    ) -> Result<(), ConfigError> {
        for (entry, text) in source.list(entry, value)? {
            let text = source.text(&entry, text)?;
            // Popular set-ups have such as `Edit:*`, and an allow rule that is lost opens nothing.
            let tool = text.strip_suffix(":*").filter(|it| it.chars().all(char::is_alphabetic));
            if let Some(tool) = tool.filter(|_| list == List::Allow) {
                let problem = format_args!("{} has no effect; write `{tool}`", quoted(text));
                self.warnings.push(source.warning(&entry, problem));
                continue;
            }
            let rules = Rule::parse_entry(text, list, Some(source))
                .map_err(|problem| source.error(&entry, format!("{} {problem}", quoted(text))))?;
            let note = rules
                .iter()
                .find_map(|rule| rule.note)
                .map(|note| source.warning(&entry, format_args!("{} {note}", quoted(text))));
            self.warnings.extend(note);
            self.rules.extend(rules);
        }
        Ok(())
    }

    /// Its `defaultMode`.
    pub fn default_mode(&self) -> Option<Mode> {
        self.mode
    }

    /// Whether it sets `disableBypassPermissionsMode`, for whoever chooses the mode to honour.
    pub fn forbids_bypass(&self) -> bool {
        self.forbids_bypass
    }

    /// What was left out or read differently.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// For a file that is not trusted: drops its allow rules, `additionalDirectories` and
    /// `defaultMode`, and returns a line for each thing dropped. Ask and deny rules stay.
    pub fn withhold_grants(&mut self) -> Vec<String> {
        let rules = self.rules.extract_if(.., |rule| rule.list == List::Allow);
        let rules = rules.map(|rule| format!("allow rule {:?}", rule.text));
        let folders =
            self.directories.drain(..).map(|path| format!("additional directory {path:?}"));
        rules
            .chain(folders)
            .chain(self.mode.take().map(|mode| format!("defaultMode {mode}")))
            .collect()
    }
}
