//! The keys of front matter that run or store something: `hooks`, `mcpServers` and `memory`.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::document::render_all;
use super::front_matter::FrontMatter;
use super::memory;
use super::plugin::is_here;
use super::reader::Reader;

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

impl Declared {
    /// Reads the `hooks` of the file at `path`.
    pub(super) fn read(
        owner: &str,
        path: &Path,
        plugin_root: Option<&Path>,
        front: &FrontMatter,
        reader: &mut Reader,
    ) -> Self {
        let hooks = front.json("hooks").filter(|_| may_run(path, "its hooks", reader));
        Self {
            owner: owner.into(),
            file: path.into(),
            plugin_root: plugin_root.map(Into::into),
            hooks: hooks.unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Adds what only a subagent can have.
    pub(super) fn of_subagent(mut self, front: &FrontMatter, reader: &mut Reader) -> Self {
        let entries = match front.json("mcpServers") {
            Some(Value::Array(entries)) => entries,
            entry => Vec::from_iter(entry),
        };
        for entry in entries {
            match entry {
                Value::Object(servers) => self.servers.extend(servers),
                Value::String(names) if !names.contains('\n') => {
                    self.shared_servers.extend(names.split(',').map(|name| name.trim().to_owned()));
                }
                _ => reader.warn(&self.file, "mcpServers must list names, or servers in YAML"),
            }
        }
        if !self.servers.is_empty() && !may_run(&self.file, "its MCP servers", reader) {
            self.servers.clear();
        }
        self.memory = front.text("memory").and_then(|scope| self.memory_in(&scope, reader));
        Self { is_subagent: true, ..self }
    }

    fn memory_in(&self, scope: &str, reader: &mut Reader) -> Option<AgentMemory> {
        let project = reader.project.clone();
        let (scope, root, below) = match &*scope.to_lowercase() {
            "project" => (MemoryScope::Project, project, "agent-memory"),
            "local" => (MemoryScope::Project, project, "agent-memory-local"),
            "user" if !reader.permits(&self.file, "memory shared with other projects") => {
                return None;
            }
            "user" => (MemoryScope::User, reader.user_home.clone(), "agent-memory"),
            _ => {
                reader.warn(&self.file, "memory is ignored, as it is not user, project or local");
                return None;
            }
        };
        // Whoever's the subagent is, the project's notes never lead out of the project.
        let own = reader.confined().filter(|_| scope == MemoryScope::Project);
        let (folder_name, mut own, mut kept) =
            (folder_name(&self.owner), own.unwrap_or_default(), Vec::new());
        for product in root.iter().flat_map(|root| [root.join(".claude"), root.join(".codebuddy")])
        {
            kept.extend(memory::read_only(&product.join(below).join(&folder_name), &mut own));
        }
        own.warnings.into_iter().for_each(|warning| reader.add_warning(warning));
        Some(AgentMemory { scope, folder_name, kept_by_others: render_all(&kept) })
    }

    pub(super) fn keep(self, reader: &mut Reader) {
        let is_empty = self.servers.is_empty() && self.shared_servers.is_empty();
        if !(is_empty && self.hooks.is_null() && self.memory.is_none()) {
            reader.declared.push(self);
        }
    }
}

fn may_run(file: &Path, what: &str, reader: &mut Reader) -> bool {
    reader.permits(file, what) && is_here(file, what, reader)
}

pub(super) fn folder_name(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-")
}
