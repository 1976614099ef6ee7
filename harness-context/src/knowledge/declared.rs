//! What front matter can declare that runs or stores something, as data for other crates.

use std::path::PathBuf;

use serde_json::{Map, Value};

/// What one skill or subagent declares. What needs trust is left out without it.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// The name of the skill or the subagent.
    pub owner: String,
    /// Which of the two it is.
    pub is_subagent: bool,
    /// Its file's absolute path.
    pub file: PathBuf,
    /// The folder of its plugin.
    pub plugin_root: Option<PathBuf>,
    /// As in a settings file, or null.
    pub hooks: Value,
    /// The servers that it defines, as in `.mcp.json`.
    pub servers: Map<String, Value>,
    /// The agent's servers that it names.
    pub shared_servers: Vec<String>,
    /// Its memory.
    pub memory: Option<AgentMemory>,
}

/// A subagent's own memory.
#[derive(Clone, Debug)]
pub struct AgentMemory {
    /// Who shares it.
    pub scope: MemoryScope,
    /// The subagent's name, as that of a folder.
    pub folder_name: String,
    /// What other products have kept for it, ready for the model.
    pub kept_by_others: String,
}

/// Who shares a subagent's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryScope {
    /// The sessions in one project.
    Project,
    /// All of the user's sessions.
    User,
}

pub(super) fn folder_name(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-")
}
