//! The files that list MCP servers, and what trusting one would run.

use std::path::{Path, PathBuf};

use harness_context::knowledge::Plugin;
use serde_json::Value;

use super::{file, scripts_of};

pub(super) const FILE_NAME: &str = ".mcp.json";

/// One such file as it was when it was read, so that what starts is what was trusted.
#[derive(Clone)]
pub(crate) struct ServerFile {
    #[cfg_attr(not(feature = "mcp"), allow(dead_code))]
    pub(crate) path: PathBuf,
    pub(crate) json: Value,
    pub(crate) origin: Origin,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "mcp"), allow(dead_code))]
pub(crate) enum Origin {
    /// With the folder for its data.
    Plugin(Box<Plugin>, Option<PathBuf>),
    /// The front matter of the subagent of this name, with the folder of its plugin.
    Subagent(String, Option<PathBuf>),
    User,
    Project,
}

/// Which of a trusted project's servers a settings file wants.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "mcp"), allow(dead_code))]
pub(crate) struct ServerChoice {
    pub(crate) enabled: Vec<String>,
    pub(crate) disabled: Vec<String>,
    pub(crate) enables_all: Option<bool>,
}

impl ServerFile {
    /// A broken file costs only its servers, so it is a warning.
    pub(super) fn read(path: &Path, origin: Origin, warnings: &mut Vec<String>) -> Option<Self> {
        let json = file::read(path).transpose()?.and_then(|text| file::parse(&text, path));
        let json = json.map_err(|error| warnings.push(format!("{error}; its servers are skipped")));
        Some(Self { path: path.into(), json: json.ok()?, origin })
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        let lists = [&self.json["mcpServers"], &self.json["servers"], &self.json];
        let entries = lists.into_iter().filter_map(Value::as_object).flatten();
        entries.filter(|(_, entry)| !entry["command"].is_null() || entry["url"].is_string())
    }

    /// Each server in words, with no header, variable or query, as those may hold keys.
    pub(super) fn grants(&self) -> Vec<String> {
        let grant = |(name, entry): (&String, &Value)| {
            let url = entry["url"].as_str().and_then(|url| url.split(['?', '#']).next());
            let words: Vec<_> = words(entry).chain(url.map(str::to_owned)).collect();
            format!("the MCP server {name} `{}`", words.join(" "))
        };
        self.entries().map(grant).collect()
    }

    /// Where the scripts that its entries name may be.
    pub(crate) fn scripts(&self, project: &Path) -> Vec<PathBuf> {
        let plugin_root = match &self.origin {
            Origin::Plugin(plugin, _) => plugin.root.to_string_lossy(),
            Origin::Subagent(_, Some(root)) => root.to_string_lossy(),
            _ => "".into(),
        };
        let quoted = |word: String| {
            let word = word
                .replace("${CLAUDE_PLUGIN_ROOT}", &plugin_root)
                .replace("${CODEBUDDY_PLUGIN_ROOT}", &plugin_root);
            format!("\"{}\" ", word.replace('\\', "\\\\").replace('"', "\\\""))
        };
        let line = |(_, entry): (_, &Value)| {
            let folder = quoted(entry["cwd"].as_str().unwrap_or(".").into());
            format!("cd {folder}&& {}", words(entry).map(quoted).collect::<String>())
        };
        self.entries().map(line).flat_map(|line| scripts_of(&line, project, true)).collect()
    }
}

/// An entry's program and arguments, as written.
fn words(entry: &Value) -> impl Iterator<Item = String> {
    let arguments = entry["args"].as_array().into_iter().flatten();
    let given = [&entry["command"]].into_iter().chain(arguments).filter(|word| !word.is_null());
    given.map(|word| word.as_str().map_or_else(|| word.to_string(), str::to_owned))
}
