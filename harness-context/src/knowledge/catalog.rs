//! Collects the skills, commands and subagents in a folder.

use std::path::{Path, PathBuf};

use super::dialect::Dialect;
use super::files::Files;
use super::reader::{Reader, name_below};
use super::{AgentDefinition, Skill};

/// What has been read so far, in order. Two may have the same name.
#[derive(Default)]
pub(super) struct Catalog {
    pub(super) skills: Vec<Skill>,
    pub(super) commands: Vec<Skill>,
    pub(super) agents: Vec<AgentDefinition>,
}

impl Catalog {
    /// `folder` holds skills' folders, or is one. `plugin` is a name and a root.
    pub(super) fn skills_in(
        &mut self,
        folder: &Path,
        plugin: Option<(&str, &Path)>,
        dialect: Dialect,
        reader: &mut Reader,
    ) {
        let is_one = plugin.is_some() && reader.files().exists(&folder.join("SKILL.md"));
        for folder in if is_one { vec![folder.into()] } else { reader.list(folder) } {
            let Some(file) = skill_file(&folder, reader.files()) else {
                if looks_like_skills(&folder, reader.files()) {
                    reader.warn(&folder, "is not loaded, as a skill must be skills/NAME/SKILL.md");
                }
                continue;
            };
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let (name, root) = in_plugin(&name, plugin);
            self.skills.extend(Skill::read(name, &file, Some(&folder), root, dialect, reader));
        }
    }

    pub(super) fn commands_in(
        &mut self,
        folder: &Path,
        plugin: Option<(&str, &Path)>,
        dialect: Dialect,
        reader: &mut Reader,
    ) {
        for path in reader.markdown_below(folder) {
            let (name, root) = in_plugin(&name_below(folder, &path, ":"), plugin);
            self.commands.extend(Skill::read(name, &path, None, root, dialect, reader));
        }
    }

    pub(super) fn agents_in(
        &mut self,
        folder: &Path,
        plugin: Option<(&str, &Path)>,
        reader: &mut Reader,
    ) {
        for path in reader.markdown_below(folder) {
            self.agents.extend(AgentDefinition::read(plugin, &path, reader));
        }
    }
}

/// On macOS and Windows, any of these is `SKILL.md`.
fn skill_file(folder: &Path, files: &Files) -> Option<PathBuf> {
    let spellings = ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"].map(|name| folder.join(name));
    spellings.into_iter().find(|file| !files.lacks(file))
}

/// Whether it is a skill with no folder, or a folder with skills one level too deep.
fn looks_like_skills(path: &Path, files: &Files) -> bool {
    let Some(Ok(inside)) = files.is_dir(path).then(|| files.list(path)) else {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_about_them = ["README", "AGENTS", "CLAUDE"].iter().any(|it| name.starts_with(it));
        return name.ends_with(".md") && !is_about_them;
    };
    inside.keys().take(20).any(|entry| files.exists(&entry.join("SKILL.md")))
}

/// A name that can be typed after a slash, and the plugin's root.
fn in_plugin<'a>(name: &str, plugin: Option<(&str, &'a Path)>) -> (String, Option<&'a Path>) {
    let (prefix, root) = plugin.unzip();
    let name = prefix.map_or(name.into(), |prefix| format!("{prefix}:{name}"));
    (name.replace(char::is_whitespace, "-"), root)
}
