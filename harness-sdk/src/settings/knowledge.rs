//! The hooks and servers that a project's skills, subagents and plugins add to its settings.

use std::path::{Path, PathBuf};

use harness_context::__private::{
    Declared, PluginConfig, declared, knowledge_grants, plugin_data, plugin_hooks, plugin_manifest,
    plugin_servers, without_owner,
};
use harness_context::knowledge::{Knowledge, Plugin};
use harness_hooks::__private::{Owner, above_workspace, hooks_of, with_plugin_data};
use harness_hooks::{Dialect, HookSettings, Source};
use serde_json::{Value, json};

use super::{Layer, Origin, ServerFile, Settings, file, levels_to_root};
use crate::Error;

const CONFIG_FOLDERS: [&str; 5] = [".harness", ".claude", ".codebuddy", ".cursor", ".agents"];

impl Settings {
    /// Adds the knowledge's hooks and servers as the weakest, and warns of what was withheld. A skill
    /// or a subagent whose hooks are malformed is taken out, since they may be its guards.
    pub(crate) fn add_knowledge(
        &mut self,
        mut knowledge: Knowledge,
        folder: &Path,
    ) -> Result<Knowledge, Error> {
        let mut layers = hook_layers(&knowledge, folder)?;
        for of in declared(&knowledge.clone()).iter().filter(|of| !of.hooks.is_null()) {
            match declared_layer(of, &knowledge, folder) {
                Ok(layer) => layers.push(layer),
                Err(error) => {
                    self.warnings.push(format!("{} is not loaded: {error}", of.owner));
                    knowledge = without_owner(knowledge, of);
                }
            }
        }
        self.warnings
            .extend(layers.iter_mut().flat_map(|layer| std::mem::take(&mut layer.warnings)));
        self.layers.splice(..0, layers);
        self.server_files.splice(..0, server_files(&knowledge, &mut self.warnings));
        self.warn_of_withheld_knowledge(by_file(knowledge_grants(&knowledge)));
        Ok(knowledge)
    }
}

pub(super) fn by_file(grants: &[(PathBuf, String)]) -> Vec<(PathBuf, Vec<String>)> {
    let files = grants.chunk_by(|one, next| one.0 == next.0);
    files
        .map(|all| (all[0].0.clone(), all.iter().map(|(_, what)| what.clone()).collect()))
        .collect()
}

pub(super) fn text_of(config: &PluginConfig) -> Result<String, Error> {
    Ok(match config {
        PluginConfig::File(path) => file::read(path)?.unwrap_or_default(),
        PluginConfig::Inline(json) => json.to_string(),
    })
}

pub(super) fn server_files(knowledge: &Knowledge, warnings: &mut Vec<String>) -> Vec<ServerFile> {
    let mut files = Vec::new();
    for plugin in knowledge.plugins() {
        for config in plugin_servers(plugin) {
            let origin = Origin::Plugin(plugin.clone().into(), plugin_data(knowledge, plugin));
            files.extend(match config {
                PluginConfig::File(path) => ServerFile::read(path, origin, warnings),
                PluginConfig::Inline(json) => plugin_manifest(plugin).map(|path| ServerFile {
                    path: path.into(),
                    json: json.clone(),
                    origin,
                }),
            });
        }
    }
    for of in declared(knowledge).iter().filter(|of| !of.servers.is_empty()) {
        let origin = Origin::Subagent(of.owner.clone(), of.plugin_root.clone());
        files.push(ServerFile {
            path: of.file.clone(),
            json: json!({"mcpServers": of.servers}),
            origin,
        });
    }
    files
}

pub(super) fn hook_layers(knowledge: &Knowledge, folder: &Path) -> Result<Vec<Layer>, Error> {
    let layers = knowledge.plugins().iter().flat_map(|plugin| {
        plugin_hooks(plugin).iter().map(move |config| hook_layer(plugin, config, knowledge, folder))
    });
    layers.collect()
}

fn hook_layer(
    plugin: &Plugin,
    config: &PluginConfig,
    knowledge: &Knowledge,
    folder: &Path,
) -> Result<Layer, Error> {
    let path = match config {
        PluginConfig::File(path) => path,
        PluginConfig::Inline(_) => plugin_manifest(plugin).unwrap_or(&plugin.root),
    };
    hooks_in(&text_of(config)?, path, &plugin_source(path, plugin, knowledge, folder), folder)
}

fn plugin_source(file: &Path, plugin: &Plugin, knowledge: &Knowledge, folder: &Path) -> Source {
    let is_codebuddy = match plugin_manifest(plugin) {
        Some(manifest) => manifest.ends_with(".codebuddy-plugin/plugin.json"),
        None => plugin.root.parent().is_some_and(|it| it.ends_with(".codebuddy/plugins")),
    };
    let dialect = if is_codebuddy { Dialect::CodeBuddy } else { Dialect::ClaudeCode };
    let source = Source::new(file, dialect, folder).with_plugin_root(&plugin.root);
    with_plugin_data(source, plugin_data(knowledge, plugin))
}

/// Reads a `hooks.json`.
pub(super) fn hooks_in(
    text: &str,
    path: &Path,
    source: &Source,
    folder: &Path,
) -> Result<Layer, Error> {
    let json = file::parse(text, path)?;
    // A manifest may give the events with no `hooks` around them.
    let events: &Value = json.get("hooks").unwrap_or(&json);
    let mut layer = Layer::of_hooks(HookSettings::from_json(events, source)?, path, folder)?;
    let beside = json.as_object().filter(|all| all.contains_key("hooks")).into_iter().flatten();
    let ignored: Vec<_> = (beside.map(|(key, _)| key.as_str()))
        .filter(|key| !["hooks", "description"].contains(key) && !key.starts_with('$'))
        .collect();
    if !ignored.is_empty() {
        layer.warnings.push(format!(
            "{}: these keys are ignored: {}",
            path.display(),
            ignored.join(", ")
        ));
    }
    Ok(layer)
}

pub(super) fn declared_layer(
    of: &Declared,
    knowledge: &Knowledge,
    folder: &Path,
) -> Result<Layer, Error> {
    let is_its_own = |plugin: &&Plugin| of.plugin_root.as_ref() == Some(&plugin.root);
    let source = match knowledge.plugins().iter().find(is_its_own) {
        Some(plugin) => plugin_source(&of.file, plugin, knowledge, folder),
        None => {
            let is_config = |above: &&Path| CONFIG_FOLDERS.iter().any(|name| above.ends_with(name));
            let config = of.file.ancestors().find(is_config).unwrap_or(folder);
            let is_codebuddy = config.ends_with(".codebuddy");
            let dialect = if is_codebuddy { Dialect::CodeBuddy } else { Dialect::ClaudeCode };
            // One from higher up in the repository names its scripts from there.
            let mut upward = folder.ancestors().take(levels_to_root(folder) + 1).enumerate();
            let (levels, project) =
                upward.find(|(_, it)| Some(*it) == config.parent()).unwrap_or((0, folder));
            above_workspace(Source::new(&of.file, dialect, project), levels)
        }
    };
    let owner = if of.is_subagent { Owner::Subagent } else { Owner::Skill };
    Layer::of_hooks(hooks_of(owner(of.owner.clone()), &of.hooks, &source)?, &of.file, folder)
}
