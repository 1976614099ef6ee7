//! Which folders are read, in what order, and how far they are trusted.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::workspace::Workspace;

use super::catalog::Catalog;
use super::dialect::Dialect;
use super::document::Document;
use super::files::Files;
use super::instructions::{FILES, InstructionFiles};
use super::reader::{Filter, Reader, Scope};
use super::{AgentDefinition, Knowledge, Parts, Rule, Skill, memory, plugin};

/// Strongest first.
const FOLDERS: [(&str, Dialect); 5] = [
    (".harness", Dialect::Claude),
    (".claude", Dialect::Claude),
    (".codebuddy", Dialect::CodeBuddy),
    (".cursor", Dialect::Cursor),
    (".agents", Dialect::Claude),
];
const MANAGED: [&str; 2] = ["/etc/claude-code/CLAUDE.md", "/etc/harness/CLAUDE.md"];

/// Reads [`Knowledge`] from the folders that it is given, and no others.
///
/// ```
/// # use harness_context::knowledge::Knowledge;
/// let knowledge = Knowledge::loader().project(".").load();
/// for command in knowledge.commands() {
///     println!("/{} {}", command.name(), command.description());
/// }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Loader {
    project: Option<PathBuf>,
    user_home: Option<PathBuf>,
    plugins: Vec<PathBuf>,
    is_trusted: bool,
    readable: Option<Filter>,
    pub(super) plugin_data: Option<PathBuf>,
    pub(super) counts_quoted_shell: bool,
    pub(super) keeps_shadowed: bool,
}

impl Loader {
    /// Reads a project's folder, and those above it in its git repository.
    pub fn project(self, folder: impl Into<PathBuf>) -> Self {
        Self { project: Some(folder.into()), ..self }
    }

    /// Also reads what is in this user's home folder, the machine's managed instructions, and the
    /// instruction files of every folder above the project.
    pub fn user(self, user_home: impl Into<PathBuf>) -> Self {
        Self { user_home: Some(user_home.into()), ..self }
    }

    /// Also reads the plugin in `folder`, which is trusted.
    pub fn plugin(mut self, folder: impl Into<PathBuf>) -> Self {
        self.plugins.push(folder.into());
        self
    }

    /// Keeps what the project's files run, grant or bring in from outside it.
    pub fn trust(self, is_trusted: bool) -> Self {
        Self { is_trusted, ..self }
    }

    /// Follows an import or a link only if `may_read` accepts the real path that it leads to.
    pub fn readable(self, may_read: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self { readable: Some(Arc::new(may_read)), ..self }
    }

    /// Reads the files, blocking meanwhile. What cannot be read is a [warning](Knowledge::warnings).
    pub fn load(self) -> Knowledge {
        let mut reader = Reader::default();
        reader.project = self.project.as_ref().and_then(|folder| real(folder, &mut reader));
        self.read(reader)
    }

    /// Like [`load`](Self::load), but the project is the root of `workspace`, and is read through it.
    /// The [user's](Self::user) files and the [plugins](Self::plugin) are still this machine's.
    pub async fn load_from(self, workspace: impl Workspace) -> Knowledge {
        let project = Some(workspace.root().into());
        let workspace = Some(Files::of(Arc::new(workspace)));
        let reader = Reader { project, workspace, ..Reader::default() };
        tokio::task::spawn_blocking(|| self.read(reader)).await.unwrap_or_else(|error| {
            let warning = format!("the workspace's knowledge cannot be read: {error}");
            Knowledge::new().with(|parts| parts.reader.add_warning(warning))
        })
    }

    fn read(self, mut reader: Reader) -> Knowledge {
        reader.readable = self.readable.clone();
        reader.user_home = self.user_home.as_ref().and_then(|home| home.canonicalize().ok());
        let home = Vec::from_iter(reader.user_home.clone().map(|home| (home, Scope::Own)));
        // In the home folder, the project's files are the user's own.
        let repository: Vec<_> =
            (reader.project.iter().flat_map(|it| folders_to_repository_root(it, &reader)))
                .filter(|folder| reader.home_beside_project() != Some(folder))
                .map(|folder| (folder.to_owned(), self.scope(folder)))
                .collect();

        (reader.plugin_data, reader.counts_quoted_shell) =
            (self.plugin_data.clone(), self.counts_quoted_shell);
        let mut parts = Parts { instructions: self.instructions(&mut reader), ..Parts::default() };
        let (mut catalog, mut plugins) = (Catalog::default(), Vec::new());
        for (folder, dialect, scope) in config_folders([&home, &repository], &reader) {
            reader.scope = scope;
            let rules = folder.join("rules");
            for path in reader.markdown_below(&rules) {
                parts.rules.extend(Rule::read(&rules, &path, dialect, &mut reader));
            }
            catalog.skills_in(&folder.join("skills"), None, dialect, &mut reader);
            catalog.commands_in(&folder.join("commands"), None, dialect, &mut reader);
            parts.read_only_memory.extend(memory::read_only(&folder.join("memory"), &mut reader));
        }
        for (folder, _, scope) in config_folders([&repository, &home], &reader) {
            reader.scope = scope;
            catalog.agents_in(&folder.join("agents"), None, &mut reader);
        }

        reader.scope = Scope::Own;
        for folder in other_products_memory(&reader) {
            parts.read_only_memory.extend(memory::read_only(&folder, &mut reader));
            parts.memory_folders.push(folder);
        }
        for folder in &self.plugins {
            match real(folder, &mut reader) {
                Some(real) if plugin::is_plugin(&real, &reader) => {
                    _ = plugin::read(&real, &mut catalog, &mut plugins, &mut reader)
                }
                Some(_) => {
                    reader.warn(folder, "has no plugin manifest, skills, commands, agents or hooks")
                }
                None => {}
            }
        }
        // Plugins bring hooks and servers, which like settings are not looked for above the project.
        let owners = [&home, &repository[..repository.len().min(1)]];
        for (folder, _, scope) in config_folders(owners, &reader) {
            reader.scope = scope;
            for folder in reader.list(&folder.join("plugins")) {
                if plugin::is_plugin(&folder, &reader) {
                    plugin::read(&folder, &mut catalog, &mut plugins, &mut reader);
                }
            }
        }

        let skills = first_of_each(catalog.skills.into_iter().chain(catalog.commands), Skill::name);
        let agents = first_of_each(catalog.agents, AgentDefinition::name);
        let of_agents = agents.iter().filter_map(|agent| agent.path.as_deref());
        let kept: HashSet<_> = skills.iter().filter_map(Skill::path).chain(of_agents).collect();
        reader.declared.retain(|declared| self.keeps_shadowed || kept.contains(&*declared.file));
        reader.warn_of_ignored_keys();
        Knowledge(Arc::new(Parts { skills, agents, plugins, reader, ..parts }))
    }

    fn scope(&self, folder: &Path) -> Scope {
        Scope::Project { folder: folder.into(), is_trusted: self.is_trusted }
    }

    /// The machine's, the user's, then each folder's down to the project.
    fn instructions(&self, reader: &mut Reader) -> Vec<Document> {
        let mut instructions = InstructionFiles::default();
        if let Some(home) = reader.user_home.clone() {
            let own = FILES.iter().filter(|name| name.contains('/')).map(|name| home.join(name));
            for path in MANAGED.iter().map(PathBuf::from).chain(own) {
                instructions.file(&path, reader);
            }
        }
        let Some(project) = reader.project.clone() else { return instructions.documents };
        let top = folders_to_repository_root(&project, reader).pop().unwrap_or(&project);
        for folder in project.ancestors().collect::<Vec<_>>().into_iter().rev() {
            reader.scope = match &reader.user_home {
                _ if reader.home_beside_project() == Some(folder) => Scope::Own,
                _ if folder.starts_with(top) => self.scope(folder),
                Some(_) => Scope::Confined(folder.into()),
                None => continue,
            };
            instructions.folder(folder, reader);
            if folder == top {
                instructions.miscased(folder, reader);
            }
        }
        instructions.documents
    }
}

/// The project's folder, then those above it as far as the root of its git repository.
fn folders_to_repository_root<'a>(project: &'a Path, reader: &Reader) -> Vec<&'a Path> {
    let files = reader.workspace.as_ref().unwrap_or(&Files::Host);
    // A home folder under version control is not the project's repository.
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut below_home = project.ancestors().take_while(|folder| home.as_deref() != Some(folder));
    let above = below_home.position(|folder| files.exists(&folder.join(".git"))).unwrap_or(0);
    project.ancestors().take(above + 1).collect()
}

fn real(folder: &Path, reader: &mut Reader) -> Option<PathBuf> {
    let unreadable = |error| reader.warn(folder, format_args!("cannot be read: {error}"));
    folder.canonicalize().map_err(unreadable).ok()
}

fn config_folders(
    owners: [&[(PathBuf, Scope)]; 2],
    reader: &Reader,
) -> Vec<(PathBuf, Dialect, Scope)> {
    let of_owner = |(root, scope): &(PathBuf, Scope)| {
        FOLDERS.map(|(name, dialect)| (root.join(name), dialect, scope.clone()))
    };
    let folders = owners.into_iter().flatten().flat_map(of_owner);
    folders.filter(|(folder, _, scope)| reader.files_of(scope).exists(folder)).collect()
}

fn other_products_memory(reader: &Reader) -> Vec<PathBuf> {
    let Some(home) = &reader.user_home else { return Vec::new() };
    let claude = reader.project.iter().map(|project| {
        let name = project.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        home.join(".claude/projects").join(name).join("memory")
    });
    claude
        .chain([home.join(".codebuddy/memories/global")])
        .filter(|folder| folder.is_dir())
        .collect()
}

fn first_of_each<T>(all: impl IntoIterator<Item = T>, name: fn(&T) -> &str) -> Vec<T> {
    let mut names = HashSet::new();
    all.into_iter().filter(|item| names.insert(name(item).to_owned())).collect()
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("project", &self.project)
            .field("user_home", &self.user_home)
            .field("plugins", &self.plugins)
            .field("is_trusted", &self.is_trusted)
            .finish_non_exhaustive()
    }
}
