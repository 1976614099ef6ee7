//! Plugins: folders that bundle skills, commands, subagents, hooks and MCP servers.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::catalog::Catalog;
use super::dialect::Dialect;
use super::reader::Reader;

const MANIFESTS: [(&str, Dialect); 3] = [
    (".harness-plugin/plugin.json", Dialect::Claude),
    (".claude-plugin/plugin.json", Dialect::Claude),
    (".codebuddy-plugin/plugin.json", Dialect::CodeBuddy),
];
const DEFAULT_PARTS: [&str; 5] = ["skills", "commands", "agents", "hooks", ".mcp.json"];

/// A plugin. Its skills, commands and subagents are listed with the others, as `plugin:name`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plugin {
    /// Its name: the manifest's, or else the folder's.
    pub name: String,
    /// Its version.
    pub version: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// Its folder's real path, which `${CLAUDE_PLUGIN_ROOT}` stands for.
    pub root: PathBuf,
    pub(super) manifest: Option<PathBuf>,
    pub(super) hooks: Vec<PluginConfig>,
    pub(super) mcp: Vec<PluginConfig>,
}

/// Configuration that a plugin brings, for another part of the program to parse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PluginConfig {
    /// A JSON file, by its real path.
    File(PathBuf),
    /// JSON from the manifest.
    Inline(Value),
}

pub(super) fn is_plugin(folder: &Path, reader: &Reader) -> bool {
    let mut parts = MANIFESTS.iter().map(|(name, _)| name).chain(&DEFAULT_PARTS);
    parts.any(|part| reader.files().exists(&folder.join(part)))
}

struct Manifest {
    root: PathBuf,
    /// The root, if there is no such file.
    file: PathBuf,
    json: Value,
}

/// Adds the plugin in `folder` to `plugins`, and its skills, commands and subagents to `catalog`.
pub(super) fn read(
    folder: &Path,
    catalog: &mut Catalog,
    plugins: &mut Vec<Plugin>,
    reader: &mut Reader,
) -> Option<()> {
    let root = reader.locate(folder)?;
    let declared = MANIFESTS.map(|(name, dialect)| (root.join(name), dialect));
    let (file, dialect) =
        declared.into_iter().find(|(file, _)| reader.files().exists(file)).unzip();
    let json = match &file {
        Some(file) => parse(&reader.read(file)?)
            .map_err(|problem| {
                reader.warn(file, format_args!("the plugin is not loaded, as this {problem}"))
            })
            .ok()?,
        None => Value::Null,
    };
    let text = |key: &str| json[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let (version, description) = (text("version"), text("description"));
    let name = text("name").or_else(|| Some(root.file_name()?.to_string_lossy().into()))?;
    if plugins.iter().any(|plugin| plugin.name == name) {
        reader.warn(folder, format_args!("is not loaded, as another plugin is named {name}"));
        return None;
    }

    let manifest =
        Manifest { file: file.clone().unwrap_or(root.clone()), root: root.clone(), json };
    let (dialect, plugin) = (dialect.unwrap_or(Dialect::Claude), Some((&*name, &*root)));
    for skills in [root.join("skills")].into_iter().chain(manifest.paths("skills", reader)) {
        catalog.skills_in(&skills, plugin, dialect, reader);
    }
    for commands in manifest.paths_or_default("commands", reader) {
        catalog.commands_in(&commands, plugin, dialect, reader);
    }
    for agents in manifest.paths_or_default("agents", reader) {
        catalog.agents_in(&agents, plugin, reader);
    }
    let hooks = manifest.configs("hooks", "hooks/hooks.json", "the plugin's hooks", reader);
    let mcp = manifest.configs("mcpServers", ".mcp.json", "the plugin's MCP servers", reader);
    plugins.push(Plugin { name, version, description, root, manifest: file, hooks, mcp });
    Some(())
}

fn parse(text: &str) -> Result<Value, String> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    match parsed.map_err(|error| format!("is not JSON: {error}"))?.value.map(Value::from) {
        Some(object @ Value::Object(_)) => Ok(object),
        _ => Err("does not hold a JSON object".into()),
    }
}

impl Manifest {
    fn values(&self, key: &str) -> &[Value] {
        match &self.json[key] {
            Value::Array(values) => values,
            value => std::slice::from_ref(value),
        }
    }

    fn paths(&self, key: &str, reader: &mut Reader) -> Vec<PathBuf> {
        let path = |named: &str| {
            let below = named
                .replace("${CLAUDE_PLUGIN_ROOT}", ".")
                .replace("${CODEBUDDY_PLUGIN_ROOT}", ".");
            let path: PathBuf = self.root.join(below).components().collect();
            let leaves = path.components().any(|part| part == Component::ParentDir);
            let problem = match () {
                () if leaves || !path.starts_with(&self.root) => "is outside the plugin",
                () if !reader.files().exists(&path) => "does not exist",
                () => return Some(path),
            };
            reader.warn(&self.file, format_args!("{named} in {key} {problem}"));
            None
        };
        self.values(key).iter().filter_map(Value::as_str).filter_map(path).collect()
    }

    fn paths_or_default(&self, key: &str, reader: &mut Reader) -> Vec<PathBuf> {
        if self.json[key].is_null() { vec![self.root.join(key)] } else { self.paths(key, reader) }
    }

    fn configs(
        &self,
        key: &str,
        default: &str,
        what: &str,
        reader: &mut Reader,
    ) -> Vec<PluginConfig> {
        let mut configs = Vec::new();
        for path in [self.root.join(default)].into_iter().chain(self.paths(key, reader)) {
            if let Some(file) = reader.locate(&path).map(PluginConfig::File)
                && !configs.contains(&file)
                && reader.may_run(&path, what)
            {
                configs.push(file);
            }
        }
        let inline = self.values(key).iter().filter(|value| value.is_object());
        let permitted = inline.filter(|_| reader.may_run(&self.file, what));
        configs.extend(permitted.cloned().map(PluginConfig::Inline));
        configs
    }
}
