//! What one settings file says.

use std::path::{Path, PathBuf};

use harness_hooks::__private::{above_workspace, hook_commands};
use harness_hooks::{Dialect, Guards, HookSettings, Permissions, Source};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::file;
use super::servers::ServerChoice;
use crate::{Constraints, Error};

const OUR_KEYS: [&str; 13] = [
    "permissions",
    "hooks",
    "disableAllHooks",
    "failOpen",
    "allowedHttpHookUrls",
    "httpHookAllowedEnvVars",
    "env",
    "guards",
    "protectExisting",
    "sandbox",
    "enabledMcpjsonServers",
    "disabledMcpjsonServers",
    "enableAllProjectMcpServers",
];

#[derive(Clone)]
pub(crate) struct Layer {
    pub(crate) file: PathBuf,
    pub(crate) permissions: Permissions,
    pub(crate) hooks: Option<HookSettings>,
    pub(crate) disables_hooks: Option<bool>,
    pub(crate) fails_open: Option<bool>,
    pub(crate) hook_urls: Option<Vec<String>>,
    pub(crate) hook_variables: Option<Vec<String>>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) guards: Guards,
    pub(crate) constraints: Constraints,
    pub(crate) protect_existing: Vec<String>,
    pub(crate) sandbox: SandboxSettings,
    #[cfg_attr(not(feature = "mcp"), allow(dead_code))]
    pub(crate) servers: ServerChoice,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SandboxSettings {
    pub(crate) enabled: bool,
    pub(crate) hide: Vec<PathBuf>,
    pub(crate) allow_read: Vec<PathBuf>,
    pub(crate) allow_write: Vec<PathBuf>,
    pub(crate) allow_network: bool,
}

impl Layer {
    /// `anchor` is where a `/x` pattern starts.
    pub(crate) fn parse(text: &str, path: &Path, anchor: &Path) -> Result<Self, Error> {
        Self::parse_above(text, path, anchor, 0)
    }

    /// For a file whose project, `anchor`, is `levels` above the workspace.
    pub(super) fn parse_above(
        text: &str,
        path: &Path,
        anchor: &Path,
        levels: usize,
    ) -> Result<Self, Error> {
        let mut json = file::parse(text, path)?;
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        let dialect = if folder == ".codebuddy" { Dialect::CodeBuddy } else { Dialect::ClaudeCode };
        let source = above_workspace(Source::new(path, dialect, anchor), levels);
        let (permissions, hooks) = (
            Permissions::from_json(&json["permissions"], &source)?,
            HookSettings::from_json(&json["hooks"], &source)?,
        );
        let mut warnings: Vec<_> = permissions
            .warnings()
            .iter()
            .chain(hooks.warnings())
            .map(ToString::to_string)
            .collect();

        // The other products have keys of their own, and a `sandbox` of another shape.
        let is_foreign = folder == ".codebuddy" || folder == ".claude" || folder == "claude-code";
        let sandbox = match key::<SandboxSettings>(&json, "sandbox", path) {
            Err(_) if is_foreign => {
                warnings.push(format!("{}: sandbox is another product's and is not applied; set it in .harness/settings.json", path.display()));
                None
            }
            sandbox => sandbox?,
        };
        let mut sandbox = sandbox.unwrap_or_default();
        let keys = || json.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        let strays = keys().filter(|key| !key.starts_with('$') && !OUR_KEYS.contains(key));
        let (slips, others): (Vec<_>, Vec<_>) =
            strays.partition(|key| folder == ".harness" || is_slip(key));
        for key in slips {
            warnings.push(format!("{}: {key} is not a setting, and is ignored", path.display()));
        }
        if !others.is_empty() {
            warnings.push(format!(
                "{}: these keys are ignored: {}",
                path.display(),
                others.join(", ")
            ));
        }
        if levels > 0 {
            let SandboxSettings { hide, allow_read, allow_write, .. } = &mut sandbox;
            let paths = [hide, allow_read, allow_write].into_iter().flatten();
            paths.filter(|path| !path.starts_with("~")).for_each(|path| *path = anchor.join(&path));
            // Their globs and commands start at the workspace, so here they would mean other files.
            for key in ["guards", "protectExisting"] {
                if json.as_object_mut().and_then(|all| all.remove(key)).is_some() {
                    warnings.push(format!(
                        "{}: {key} is ignored, as it holds only for a start in that folder",
                        path.display()
                    ));
                }
            }
        }
        let protect_existing: Vec<String> =
            key(&json, "protectExisting", path)?.unwrap_or_default();
        harness_tools::Protect::existing(&protect_existing).map_err(|error| {
            Error::settings(path, format!("has a malformed protectExisting: {error}"))
        })?;
        let mut guards = json["guards"].clone();
        let constraints = Constraints::take_from(&mut guards)
            .map_err(|error| Error::settings(path, format!("has a malformed guard: {error}")))?;
        Ok(Self {
            file: path.into(),
            permissions,
            hooks: Some(hooks),
            disables_hooks: key(&json, "disableAllHooks", path)?,
            fails_open: key(&json, "failOpen", path)?,
            hook_urls: key(&json, "allowedHttpHookUrls", path)?,
            hook_variables: key(&json, "httpHookAllowedEnvVars", path)?,
            env: env(key(&json, "env", path)?.unwrap_or_default(), path)?,
            guards: Guards::from_json(&guards, &source)?,
            constraints,
            protect_existing,
            sandbox,
            servers: ServerChoice {
                enabled: key(&json, "enabledMcpjsonServers", path)?.unwrap_or_default(),
                disabled: key(&json, "disabledMcpjsonServers", path)?.unwrap_or_default(),
                enables_all: key(&json, "enableAllProjectMcpServers", path)?,
            },
            warnings,
        })
    }

    /// A layer that has nothing but `hooks`.
    pub(super) fn of_hooks(hooks: HookSettings, path: &Path, anchor: &Path) -> Result<Self, Error> {
        let warnings = hooks.warnings().iter().map(ToString::to_string).collect();
        Ok(Self { hooks: Some(hooks), warnings, ..Self::parse("", path, anchor)? })
    }

    /// Drops all that runs or grants something, and names each thing dropped.
    pub(crate) fn withhold(&mut self) -> Vec<String> {
        let hooks = self.hooks.take().map(|hooks| hook_commands(&hooks)).unwrap_or_default();
        let mut withheld: Vec<_> = hooks
            .into_iter()
            .map(|(event, command)| format!("the {event} hook `{command}`"))
            .collect();
        withheld.extend(self.permissions.withhold_grants());
        withheld.extend(self.env.drain(..).map(|(name, _)| format!("env {name}")));
        withheld.extend(self.guards.withhold_grants());
        withheld.extend(self.constraints.withhold_grants());
        for (name, switch) in
            [("disableAllHooks", &mut self.disables_hooks), ("failOpen", &mut self.fails_open)]
        {
            withheld.extend(switch.take().filter(|is_on| *is_on).map(|_| name.to_owned()));
        }
        // A short list switches off the user's `http` hooks, and a long one adds to the user's list.
        withheld.extend(self.hook_urls.take().map(|_| "allowedHttpHookUrls".to_owned()));
        withheld.extend(self.hook_variables.take().map(|_| "httpHookAllowedEnvVars".to_owned()));
        let SandboxSettings { allow_read, allow_write, allow_network, .. } = &mut self.sandbox;
        withheld.extend(
            allow_read.drain(..).map(|path| format!("sandbox.allowRead {}", path.display())),
        );
        withheld.extend(
            allow_write.drain(..).map(|path| format!("sandbox.allowWrite {}", path.display())),
        );
        withheld.extend(std::mem::take(allow_network).then(|| "sandbox.allowNetwork".to_owned()));
        withheld
    }
}

/// Whether a top-level key was meant to guard something, but is misspelt or belongs a level down.
fn is_slip(key: &str) -> bool {
    let guard_keys = ["permission", "hook", "guard", "deny", "ask", "allow", "pretooluse"];
    guard_keys.contains(&key.trim().to_lowercase().trim_end_matches('s'))
}

fn key<T: DeserializeOwned>(json: &Value, name: &str, path: &Path) -> Result<Option<T>, Error> {
    Option::deserialize(&json[name])
        .map_err(|error| Error::settings(path, format!("has a malformed {name}: {error}")))
}

fn env(variables: Map<String, Value>, path: &Path) -> Result<Vec<(String, String)>, Error> {
    let variable = |(name, value): (String, Value)| {
        let value = match value {
            Value::String(text) => Some(text),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        match value.filter(|value| {
            !value.contains('\0') && !name.is_empty() && !name.contains(['=', '\0'])
        }) {
            Some(value) => Ok((name, value)),
            None => Err(Error::settings(
                path,
                format!("has a malformed env.{name}: give a variable's name and a string"),
            )),
        }
    };
    variables.into_iter().map(variable).collect()
}
