//! What a project's skills, subagents and plugins add to its settings, and to the question of trust.

use std::path::{Path, PathBuf};

use harness_context::knowledge::{Knowledge, Plugin, PluginConfig};
use harness_hooks::{Dialect, HookSettings, Source};
use serde_json::Value;

use super::{Layer, Origin, ProjectSettings, ServerFile, Settings, file, scripts_of};
use crate::Error;

impl Settings {
    /// Adds the plugins' hooks and servers as the weakest, and warns of what was withheld.
    pub(crate) fn add_knowledge(
        &mut self,
        knowledge: &Knowledge,
        folder: &Path,
    ) -> Result<(), Error> {
        let mut layers = hook_layers(knowledge, folder)?;
        self.warnings
            .extend(layers.iter_mut().flat_map(|layer| std::mem::take(&mut layer.warnings)));
        self.layers.splice(..0, layers);
        self.server_files.splice(..0, server_files(knowledge, &mut self.warnings));
        self.warn_of_withheld(by_file(knowledge.grants()));
        Ok(())
    }
}

impl ProjectSettings {
    /// Takes in all that the project's knowledge would run or grant if it were trusted.
    pub(crate) fn with_knowledge(mut self) -> Result<Self, Error> {
        let knowledge = Knowledge::loader().project(&self.folder).trust(true).load();
        let mut texts: Vec<_> = knowledge
            .grants()
            .iter()
            .map(|(file, what)| format!("{} {what}", file.display()))
            .collect();
        for config in knowledge.plugins().iter().flat_map(|plugin| &plugin.hooks) {
            texts.push(text_of(config)?);
        }
        texts.iter().for_each(|text| self.take_in(text));

        for skill in knowledge.skills() {
            // A skill's folder may lie above the project's, in its repository.
            let is_own = |script: &PathBuf| {
                script.starts_with(&self.folder)
                    || skill.folder().is_some_and(|folder| script.starts_with(folder))
            };
            for command in skill.shell_commands() {
                self.scripts.extend(scripts_of(&command, &self.folder).into_iter().filter(is_own));
            }
        }
        for file in server_files(&knowledge, &mut Vec::new()) {
            self.take_in_servers(&file);
        }
        self.layers.extend(hook_layers(&knowledge, &self.folder)?);
        self.of_knowledge = by_file(knowledge.grants());
        Ok(self)
    }
}

fn by_file(grants: &[(PathBuf, String)]) -> Vec<(PathBuf, Vec<String>)> {
    let files = grants.chunk_by(|one, next| one.0 == next.0);
    files
        .map(|all| (all[0].0.clone(), all.iter().map(|(_, what)| what.clone()).collect()))
        .collect()
}

fn text_of(config: &PluginConfig) -> Result<String, Error> {
    Ok(match config {
        PluginConfig::File(path) => file::read(path)?.unwrap_or_default(),
        PluginConfig::Inline(json) => json.to_string(),
        _ => String::new(),
    })
}

fn server_files(knowledge: &Knowledge, warnings: &mut Vec<String>) -> Vec<ServerFile> {
    let mut files = Vec::new();
    for plugin in knowledge.plugins() {
        for config in &plugin.mcp {
            let origin = Origin::Plugin(plugin.clone().into());
            files.extend(match config {
                PluginConfig::File(path) => ServerFile::read(path, origin, warnings),
                PluginConfig::Inline(json) => (plugin.manifest.clone()).map(|path| ServerFile {
                    path,
                    json: json.clone(),
                    origin,
                }),
                _ => None,
            });
        }
    }
    files
}

fn hook_layers(knowledge: &Knowledge, folder: &Path) -> Result<Vec<Layer>, Error> {
    let layers = knowledge.plugins().iter().flat_map(|plugin| {
        plugin.hooks.iter().map(move |config| hook_layer(plugin, config, folder))
    });
    layers.collect()
}

fn hook_layer(plugin: &Plugin, config: &PluginConfig, folder: &Path) -> Result<Layer, Error> {
    let path = match config {
        PluginConfig::File(path) => path,
        _ => plugin.manifest.as_ref().unwrap_or(&plugin.root),
    };
    let json = file::parse(&text_of(config)?, path)?;
    let is_codebuddy = plugin
        .manifest
        .as_ref()
        .is_some_and(|file| file.ends_with(".codebuddy-plugin/plugin.json"));
    let dialect = if is_codebuddy { Dialect::CodeBuddy } else { Dialect::ClaudeCode };
    let source = Source::new(path, dialect, folder).with_plugin_root(&plugin.root);
    // A manifest may give the events with no `hooks` around them.
    let events: &Value = json.get("hooks").unwrap_or(&json);
    let hooks = HookSettings::from_json(events, &source)?;
    let warnings = hooks.warnings().iter().map(ToString::to_string).collect();
    Ok(Layer { hooks: Some(hooks), warnings, ..Layer::parse("", path, folder)? })
}
