//! Subagents' definitions, as plain data.

use std::path::{Path, PathBuf};

use harness_core::Mode;

use super::declared::Declared;
use super::front_matter;
use super::reader::Reader;
use super::skill::with_folders;

/// What a subagent is for, and what it may use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentDefinition {
    /// Its name. That of a plugin's is `plugin:name`.
    pub name: String,
    /// When to use it.
    pub description: String,
    /// Its system prompt.
    pub prompt: String,
    /// The tools that it is offered, as written: `*` and other products' names occur. With none
    /// given it inherits all.
    pub tools: Option<Vec<String>>,
    /// The tools that it is not offered.
    pub disallowed_tools: Vec<String>,
    /// Its model, as written: `inherit` and aliases such as `sonnet` occur.
    pub model: Option<String>,
    /// Its permission mode. One that grants something is withheld from an untrusted project.
    pub permission_mode: Option<Mode>,
    /// The most turns that it may take.
    pub max_turns: Option<u32>,
    /// The names of the skills that it starts with.
    pub skills: Vec<String>,
    /// Whether it works in a git worktree of its own: `isolation: worktree`.
    pub in_worktree: bool,
    /// Its file's absolute path.
    pub path: Option<PathBuf>,
}

impl AgentDefinition {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// `plugin` is the name and the folder of the one that it belongs to.
    pub(super) fn read(
        plugin: Option<(&str, &Path)>,
        path: &Path,
        reader: &mut Reader,
    ) -> Option<Self> {
        let text = reader.read(path)?;
        let (front, body) = front_matter::split(&text, path, reader);
        let (name, description) = match (front.text("name"), front.text("description")) {
            _ if front.flag("enabled") == Some(false) => return None,
            (Some(name), Some(description)) => (name, description),
            // A README among the definitions is no mistake.
            (None, None) if path.ends_with("README.md") => return None,
            _ => {
                reader.warn(path, "is not loaded, as a subagent needs a name and a description");
                return None;
            }
        };
        let mode = front
            .text("permissionMode")
            .and_then(|mode| mode.parse::<Mode>().map_err(|error| reader.warn(path, error)).ok());
        let max_turns = front.text("maxTurns").and_then(|turns| {
            turns.parse().map_err(|_| reader.warn(path, "maxTurns is not a whole number")).ok()
        });
        let isolation = front.text("isolation");
        if let Some(other) = isolation.as_ref().filter(|it| *it != "worktree") {
            reader.warn(path, format!("isolation {other:?} is ignored; only worktree is known"));
        }
        let root = plugin.map(|(_, root)| ("PLUGIN_ROOT", root.display().to_string()));
        let agent = Self {
            name: plugin.map(|(plugin, _)| format!("{plugin}:{name}")).unwrap_or(name),
            description,
            prompt: with_folders(body.trim(), root),
            tools: front.words("tools"),
            disallowed_tools: front.words("disallowedTools").unwrap_or_default(),
            model: front.text("model").filter(|model| reader.permits_model(path, model)),
            permission_mode: mode.filter(|mode| {
                matches!(mode, Mode::Default | Mode::Plan | Mode::DontAsk)
                    || reader.permits(path, format_args!("permissionMode {mode}"))
            }),
            max_turns,
            skills: front.list("skills").unwrap_or_default(),
            in_worktree: isolation.is_some_and(|it| it == "worktree"),
            path: Some(path.into()),
        };
        let declared =
            Declared::read(&agent.name, path, plugin.map(|(_, root)| root), &front, reader);
        declared.of_subagent(&front, reader).keep(reader);
        reader.note_ignored("subagents", path, front.unread());
        Some(agent)
    }
}
