//! Reads `hooks`, `mcpServers` and `memory` from front matter, as far as the file is trusted.

use std::path::Path;

use serde_json::Value;

use super::declared::{AgentMemory, Declared, MemoryScope, folder_name};
use super::document::render_all;
use super::front_matter::FrontMatter;
use super::memory;
use super::reader::Reader;

impl Declared {
    /// Reads the `hooks` of the file at `path`.
    pub(super) fn read(
        owner: &str,
        path: &Path,
        plugin_root: Option<&Path>,
        front: &FrontMatter,
        reader: &mut Reader,
    ) -> Self {
        let hooks = front.json("hooks").filter(|_| reader.may_run(path, "its hooks"));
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
        if !self.servers.is_empty() && !reader.may_run(&self.file, "its MCP servers") {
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
        // Even for one of the user's own subagents, the project's notes never lead out of the project.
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
