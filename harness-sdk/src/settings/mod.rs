//! The settings files: which there are, in what order, and how far they are trusted.
//!
//! `file` turns bytes into JSON, and `layer` reads what one file says. `project` gathers a
//! project's own files and their fingerprint, `knowledge` and `servers` add what plugins and
//! `.mcp.json` bring, and `withheld` words the warnings.
//!
//! Layers are kept apart and never merged, so that a rule is anchored at its own file and an
//! untrusted file can lose only what it grants. The price is that each reader of a key folds the
//! layers itself.

pub(crate) mod file;
mod knowledge;
mod layer;
mod project;
mod servers;
mod withheld;

use std::path::{Path, PathBuf};

use harness_core::workspace::Runner;
use harness_hooks::__private::possible_scripts;
use harness_hooks::CommandHooks;

pub(crate) use layer::Layer;
pub(crate) use project::ProjectSettings;
pub(crate) use servers::{Origin, ServerFile};

use crate::Error;

/// Weakest first.
const FOLDERS: [&str; 3] = [".codebuddy", ".claude", ".harness"];
const MANAGED: [&str; 2] =
    ["/etc/claude-code/managed-settings.json", "/etc/harness/managed-settings.json"];

/// Which settings to read.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) bare: bool,
    pub(crate) user_home: Option<PathBuf>,
    pub(crate) given: Vec<JsonSource>,
    pub(crate) trusted: bool,
    /// Whether the project's folder is only in a workspace, and not on this machine.
    pub(crate) is_only_in_workspace: bool,
}

pub(crate) enum JsonSource {
    File(PathBuf),
    Json(String),
}

impl JsonSource {
    /// What to call it, and its text.
    fn read(&self, folder: &Path) -> Result<(PathBuf, String), Error> {
        match self {
            Self::File(path) => match file::read(&folder.join(path))? {
                Some(text) => Ok((folder.join(path), text)),
                None => Err(Error::settings(path, "does not exist")),
            },
            Self::Json(text) => Ok(("(inline settings)".into(), text.clone())),
        }
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn json(&self, folder: &Path) -> Result<(PathBuf, serde_json::Value), Error> {
        let (path, text) = self.read(folder)?;
        file::parse(&text, &path).map(|json| (path, json))
    }
}

/// All layers, weakest first, with what may not be used already dropped.
#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) layers: Vec<Layer>,
    /// These outrank flags and code too.
    pub(crate) managed: Vec<Layer>,
    pub(crate) server_files: Vec<ServerFile>,
    pub(crate) warnings: Vec<String>,
    /// Why what the project's files run or grant is withheld, if it is.
    pub(crate) distrust: Option<&'static str>,
}

impl Sources {
    /// Reads every file once. `remembered` is the fingerprint that the user last trusted.
    pub(crate) fn read(&self, folder: &Path, remembered: Option<&str>) -> Result<Settings, Error> {
        let mut settings = Settings::default();
        if let Some(home) = self.user_home.as_ref().filter(|_| !self.bare) {
            for anchor in FOLDERS.map(|name| home.join(name)) {
                settings.layers.extend(read_layer(&anchor.join("settings.json"), &anchor)?);
            }
            let path = home.join(".harness").join(servers::FILE_NAME);
            settings.server_files.extend(ServerFile::read(
                &path,
                Origin::User,
                &mut settings.warnings,
            ));
            for path in MANAGED {
                settings.managed.extend(read_layer(path.as_ref(), folder)?);
            }
        }
        if !self.bare {
            let mut project = match self.is_only_in_workspace {
                true => ProjectSettings::default(),
                false => ProjectSettings::read(folder)?,
            };
            settings.distrust = match remembered {
                _ if self.trusted => None,
                Some(known) if project.has_fingerprint(known)? => None,
                Some(_) => Some("what it runs or grants changed since it was trusted"),
                None => Some("it is not trusted"),
            };
            // In the home folder, the project's files are the user's own, which are in already.
            if self
                .user_home
                .as_ref()
                .and_then(|home| home.canonicalize().ok())
                .is_some_and(|home| home == folder)
            {
                project.layers.retain(|layer| !layer.file.ends_with("settings.json"));
            }
            if settings.distrust.is_some() {
                settings.warn_of_withheld(project.withhold());
            }
            settings.layers.append(&mut project.layers);
            settings.server_files.extend(project.server_file);
            settings.warnings.append(&mut project.warnings);
        }
        for given in &self.given {
            let (path, text) = given.read(folder)?;
            settings.layers.push(Layer::parse(&text, &path, folder)?);
        }
        let layers = settings.layers.iter_mut().chain(&mut settings.managed);
        settings.warnings.extend(layers.flat_map(|layer| std::mem::take(&mut layer.warnings)));
        Ok(settings)
    }
}

/// Where a project's settings may be, weakest first.
pub(crate) fn project_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let in_each_folder = |name| FOLDERS.map(|config| folder.join(config).join(name));
    ["settings.json", "settings.local.json"].into_iter().flat_map(in_each_folder)
}

fn read_layer(path: &Path, anchor: &Path) -> Result<Option<Layer>, Error> {
    file::read(path)?.map(|text| Layer::parse(&text, path, anchor)).transpose()
}

/// Where the scripts that a command line names may be.
fn scripts_of(line: &str, folder: &Path, as_first_release: bool) -> Vec<PathBuf> {
    // A hook's command is searched for its scripts in just the way that this needs.
    let hook = CommandHooks::new(folder).on("Stop", "", line);
    hook.iter().flat_map(|hook| scripts_in(hook, as_first_release)).collect()
}

fn scripts_in(hooks: &CommandHooks, as_first_release: bool) -> Vec<PathBuf> {
    if as_first_release { possible_scripts(hooks) } else { hooks.scripts() }
}

impl Settings {
    /// Weakest first.
    pub(crate) fn all(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.layers.iter().chain(&self.managed)
    }

    /// The files that were read, and those of the project that could be added.
    pub(crate) fn files(&self, folder: &Path) -> Vec<PathBuf> {
        self.all().map(|layer| layer.file.clone()).chain(project_files(folder)).collect()
    }

    /// Weakest first, so that a later value replaces an earlier.
    pub(crate) fn env(&self) -> impl Iterator<Item = &(String, String)> {
        self.all().flat_map(|layer| &layer.env)
    }

    /// Starts hooks and servers.
    pub(crate) fn runner(&self) -> Runner {
        self.env().fold(Runner::new(), |runner, (name, value)| runner.with_env(name, value))
    }
}

/// How many folders lie between a project and the root of its git repository.
fn levels_to_root(project: &Path) -> usize {
    // A home folder under version control is not the project's repository.
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut below_home = project.ancestors().take_while(|folder| home.as_deref() != Some(folder));
    below_home.position(|folder| folder.join(".git").exists()).unwrap_or(0)
}
