//! What skills and subagents declare that other crates carry out.

use std::path::PathBuf;

pub use super::declared::{AgentMemory, Declared, MemoryScope};
pub use super::fork::{Delegate, Forks, fork_due};
use super::{Knowledge, Loader, Plugin};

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
