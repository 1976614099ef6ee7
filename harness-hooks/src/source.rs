//! Where rules and hooks were written, and what is said about them.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

/// The product whose conventions a settings file follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// For `.claude` and `.harness`.
    #[default]
    ClaudeCode,
    /// For `.codebuddy`.
    CodeBuddy,
}

/// A settings file.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) file: PathBuf,
    pub(crate) dialect: Dialect,
    pub(crate) anchor: PathBuf,
    pub(crate) plugin_root: Option<PathBuf>,
    pub(crate) plugin_data: Option<PathBuf>,
    /// How many folders above the workspace the project that it belongs to is.
    pub(crate) levels_up: usize,
}

impl Source {
    /// `file` names it in messages, and is not read. `anchor` is where a `/x` pattern starts: the
    /// project's root, or for user settings the folder that holds them.
    pub fn new(file: impl Into<PathBuf>, dialect: Dialect, anchor: impl Into<PathBuf>) -> Self {
        let (file, anchor) = (file.into(), anchor.into());
        Self { file, dialect, anchor, plugin_root: None, plugin_data: None, levels_up: 0 }
    }

    /// Says that it belongs to a plugin, whose hooks get this folder as `CLAUDE_PLUGIN_ROOT`.
    pub fn with_plugin_root(self, folder: impl Into<PathBuf>) -> Self {
        Self { plugin_root: Some(folder.into()), ..self }
    }

    pub(crate) fn error(
        &self,
        entry: impl Into<String>,
        problem: impl Into<String>,
    ) -> ConfigError {
        ConfigError { file: Some(self.file.clone()), entry: entry.into(), problem: problem.into() }
    }

    pub(crate) fn warning(&self, entry: &str, message: impl fmt::Display) -> Warning {
        Warning(format!("{}: {entry}: {message}", self.file.display()))
    }

    /// The members of an object. A key that is absent or null has none.
    pub(crate) fn object<'a>(
        &self,
        entry: &str,
        value: &'a Value,
    ) -> Result<impl Iterator<Item = (&'a String, &'a Value)> + use<'a>, ConfigError> {
        match value {
            Value::Null | Value::Object(_) => Ok(value.as_object().into_iter().flat_map(Map::iter)),
            _ => Err(self.error(entry, "must be an object")),
        }
    }

    /// The items of a list, each with the name of its entry. A key that is absent or null has none.
    pub(crate) fn list<'a>(
        &self,
        entry: &str,
        value: &'a Value,
    ) -> Result<Vec<(String, &'a Value)>, ConfigError> {
        if !(value.is_null() || value.is_array()) {
            return Err(self.error(entry, "must be a list"));
        }
        let items = value.as_array().into_iter().flatten().enumerate();
        Ok(items.map(|(index, item)| (format!("{entry}[{index}]"), item)).collect())
    }

    pub(crate) fn text<'a>(&self, entry: &str, value: &'a Value) -> Result<&'a str, ConfigError> {
        value.as_str().ok_or_else(|| self.error(entry, "must be a string"))
    }
}

/// A rule or a hook that cannot be used. Do not start without it: it may be a guard.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{entry}: {problem}", .file.as_ref().map_or(String::new(), |file| format!("{}: ", file.display())))]
pub struct ConfigError {
    file: Option<PathBuf>,
    entry: String,
    problem: String,
}

impl ConfigError {
    pub(crate) fn in_code(entry: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { file: None, entry: entry.into(), problem: problem.into() }
    }

    /// The settings file, unless it was given in code.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Which entry it is, such as `permissions.deny[2]`.
    pub fn entry(&self) -> &str {
        &self.entry
    }
}

/// An entry that is left out or read differently. `Display` names its file and says why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning(String);

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
