//! The parts of the knowledge that other crates act on, such as hooks, servers and grants.

use std::path::{Path, PathBuf};

use harness_core::RunContext;

pub use super::declared::{AgentMemory, Declared, MemoryScope};
pub use super::fork::{Delegate, Forks};
pub use super::plugin::PluginConfig;
pub use super::skill_tool::fork_due;
use super::{Knowledge, Loader, Plugin, Skill, invoke};

/// The hooks, servers and memory in the front matter of its skills and subagents.
pub fn declared(knowledge: &Knowledge) -> &[Declared] {
    &knowledge.0.reader.declared
}

/// Takes out the skill or the subagent that declared this.
pub fn without_owner(knowledge: Knowledge, of: &Declared) -> Knowledge {
    knowledge.with(|parts| {
        parts.skills.retain(|skill| skill.path() != Some(&of.file));
        parts.agents.retain(|agent| agent.path.as_ref() != Some(&of.file));
    })
}

/// Gives each plugin a folder for its data, in `folder`.
pub fn with_plugin_data(mut loader: Loader, folder: PathBuf) -> Loader {
    loader.plugin_data = Some(folder);
    loader
}

/// The folder that `${CLAUDE_PLUGIN_DATA}` stands for.
pub fn plugin_data(knowledge: &Knowledge, plugin: &Plugin) -> Option<PathBuf> {
    knowledge.0.reader.data_of(&plugin.name)
}

/// Also counts as inline shell what release 0.5.0 took for it, to know the trust that it stored.
/// What this loads is not for running.
pub fn as_first_released(mut loader: Loader) -> Loader {
    loader.counts_quoted_shell = true;
    loader
}

/// Also keeps what is declared by a skill or a subagent that another of its name hides, since it
/// loads once that one cannot be read. What this loads is not for running.
pub fn with_shadowed(mut loader: Loader) -> Loader {
    loader.keeps_shadowed = true;
    loader
}

/// Whether one of its skills has `context: fork`.
pub fn has_forks(knowledge: &Knowledge) -> bool {
    knowledge.skills().iter().any(|skill| skill.forks)
}

/// Does not offer the tool `Skill`, and so no menu either, or the tool `Memory`.
pub fn without_tool(knowledge: Knowledge, name: impl Into<String>) -> Knowledge {
    knowledge.with(|parts| parts.left_out_tools.push(name.into()))
}

/// Starts a skill with no arguments. Gives its text, or why it cannot start.
pub async fn start_skill(skill: &Skill, run: &RunContext) -> Result<String, String> {
    invoke::start(skill, "", run).await.map(|output| output.text().into())
}

/// The folders outside the project from which other products' memory was read.
pub fn memory_folders(knowledge: &Knowledge) -> &[PathBuf] {
    &knowledge.0.memory_folders
}

/// What the project's files run or grant, by file and in words. Unless the project is
/// [trusted](Loader::trust), all of it has been withheld.
pub fn knowledge_grants(knowledge: &Knowledge) -> &[(PathBuf, String)] {
    &knowledge.0.reader.grants
}

/// Whether the model is given the tool of this name.
pub fn has_tool(knowledge: &Knowledge, name: &str) -> bool {
    knowledge.tools().iter().any(|tool| tool.spec().name == name)
}

/// A skill's inline shell commands, with its folders but no arguments filled in.
pub fn shell_commands(skill: &Skill) -> Vec<String> {
    skill.shell_commands()
}

/// The folder that may be read while a skill is in use.
pub fn granted_folder(skill: &Skill) -> Option<&Path> {
    skill.granted_folder()
}

/// A plugin's manifest, if it has one.
pub fn plugin_manifest(plugin: &Plugin) -> Option<&Path> {
    plugin.manifest.as_deref()
}

/// A plugin's hooks. An untrusted project's plugin has none.
pub fn plugin_hooks(plugin: &Plugin) -> &[PluginConfig] {
    &plugin.hooks
}

/// A plugin's MCP servers. An untrusted project's plugin has none.
pub fn plugin_servers(plugin: &Plugin) -> &[PluginConfig] {
    &plugin.mcp
}
