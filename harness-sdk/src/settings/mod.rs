//! The settings files: which there are, in what order, and how far they are trusted.

mod above;
pub(crate) mod file;
mod knowledge;
mod layer;
mod servers;
mod withheld;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use harness_core::workspace::Runner;
use harness_hooks::__private::{
    above_workspace, allows_web_fetch, has_newer_kinds, possible_scripts,
};
use harness_hooks::{CommandHooks, Dialect, Source};
use sha2::{Digest, Sha256};

pub(crate) use layer::Layer;
pub(crate) use servers::{Origin, ServerFile};

use crate::Error;

/// Weakest first.
const FOLDERS: [&str; 3] = [".codebuddy", ".claude", ".harness"];
const MANAGED: [&str; 2] =
    ["/etc/claude-code/managed-settings.json", "/etc/harness/managed-settings.json"];

/// Sets apart the fingerprint of a project with hooks that were left out when it was trusted.
const NEWER_HOOKS: &str = "prompt, http and PostCompact hooks";
/// Likewise for a grant of the tool that did not exist then.
const WEB_FETCH: &str = "WebFetch is allowed";

/// Which settings to read.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) bare: bool,
    pub(crate) user_home: Option<PathBuf>,
    pub(crate) given: Vec<Given>,
    pub(crate) trusted: bool,
    /// Whether the project's folder is only in a workspace, and not on this machine.
    pub(crate) is_elsewhere: bool,
}

pub(crate) enum Given {
    File(PathBuf),
    Json(String),
}

impl Given {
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

/// A project's own settings, as they were at one moment.
#[derive(Clone, Default)]
pub(crate) struct ProjectSettings {
    layers: Vec<Layer>,
    server_file: Option<ServerFile>,
    warnings: Vec<String>,
    /// Of the files' text and of the hooks' scripts. Remembered trust is trust in this.
    digest: Sha256,
    /// The scripts that its servers and its skills' inline shell name, and all else that its knowledge grants.
    scripts: Vec<PathBuf>,
    of_knowledge: Vec<(PathBuf, Vec<String>)>,
    folder: PathBuf,
    /// The root of its repository, if that is above it.
    top: Option<PathBuf>,
    /// Whether scripts and inline shell are counted as release 0.5.0 counted them, which is more widely.
    counts_widely: bool,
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
            let mut project = match self.is_elsewhere {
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
fn scripts_of(line: &str, folder: &Path, widely: bool) -> Vec<PathBuf> {
    // A hook's command is searched for its scripts in just the way that this needs.
    let hook = CommandHooks::new(folder).on("Stop", "", line);
    hook.iter().flat_map(|hook| scripts_in(hook, widely)).collect()
}

fn scripts_in(hooks: &CommandHooks, widely: bool) -> Vec<PathBuf> {
    if widely { possible_scripts(hooks) } else { hooks.scripts() }
}

impl ProjectSettings {
    pub(crate) fn read(folder: &Path) -> Result<Self, Error> {
        let mut project = Self { folder: folder.into(), ..Self::default() };
        for path in project_files(folder) {
            let text = file::read(&path)?;
            project.take_in(text.as_deref().unwrap_or_default());
            project.layers.extend(text.map(|text| Layer::parse(&text, &path, folder)).transpose()?);
        }
        let hooks = project.read_hooks_file(folder, 0)?;
        project.layers.splice(..0, hooks);
        project.read_above()?;
        let limits_posts = |it: &Layer| it.hook_urls.is_some() || it.hook_variables.is_some();
        if project.layers.iter().any(|it| it.hooks.iter().any(has_newer_kinds) || limits_posts(it))
        {
            project.take_in(NEWER_HOOKS);
        }
        if project.layers.iter().any(|layer| allows_web_fetch(&layer.permissions)) {
            project.take_in(WEB_FETCH);
        }
        let path = folder.join(servers::FILE_NAME);
        project.server_file = ServerFile::read(&path, Origin::Project, &mut project.warnings);
        if let Some(file) = project.server_file.clone() {
            project.take_in_servers(&file);
        }
        Ok(project)
    }

    /// A `.codebuddy` folder may be laid out as a plugin is.
    fn read_hooks_file(&mut self, folder: &Path, levels: usize) -> Result<Option<Layer>, Error> {
        let unread = folder.join(".claude/hooks/hooks.json");
        if unread.exists() {
            let advice = "is not read, as in Claude Code; its hooks belong in settings.json";
            self.warnings.push(format!("{}: {advice}", unread.display()));
        }
        let (root, path) = (folder.join(".codebuddy"), folder.join(".codebuddy/hooks/hooks.json"));
        let Some(text) = file::read(&path)? else { return Ok(None) };
        let source = Source::new(&path, Dialect::CodeBuddy, folder).with_plugin_root(root);
        let source = above_workspace(source, levels);
        let layer = knowledge::hooks_in(&text, &path, &source, folder)?;
        if !layer.clone().withhold().is_empty() {
            self.take_in(&text);
        }
        Ok(Some(layer))
    }

    fn take_in_servers(&mut self, file: &ServerFile) {
        self.take_in(&file.json.to_string());
        let scripts = file.scripts(&self.folder).into_iter();
        self.scripts.extend(scripts.filter(|script| script.starts_with(&self.folder)));
    }

    fn take_in(&mut self, text: &str) {
        self.digest.update(Sha256::digest(text));
    }

    /// Whether `known` was taken of these files, by this release or an earlier one.
    pub(crate) fn has_fingerprint(&self, known: &str) -> Result<bool, Error> {
        let counted = |counts_widely| Self { counts_widely, ..self.clone() }.with_knowledge();
        Ok(counted(false)?.fingerprint() == known || counted(true)?.fingerprint() == known)
    }

    pub(crate) fn fingerprint(&self) -> String {
        let scripts_of = |layer: &Layer| {
            let hooks = layer
                .hooks
                .iter()
                .cloned()
                .fold(CommandHooks::new(&self.folder), CommandHooks::with);
            // A file above the project's folder has its scripts there.
            let is_above = !layer.file.starts_with(&self.folder);
            let within = self.top.as_ref().filter(|_| is_above).unwrap_or(&self.folder);
            scripts_in(&hooks, self.counts_widely)
                .into_iter()
                .filter(move |it| it.starts_with(within))
        };
        let scripts: BTreeSet<_> = self.layers.iter().flat_map(scripts_of).collect();
        let mut digest = self.digest.clone();
        for script in scripts.iter().chain(&self.scripts) {
            let mut content = Sha256::new();
            // A script that cannot be read counts as empty, and so differs once it can be.
            if script.is_file() {
                let _ = std::fs::File::open(script)
                    .and_then(|mut file| std::io::copy(&mut file, &mut content));
            }
            digest.update(content.finalize());
        }
        format!("{:x}", digest.finalize())
    }

    /// Drops what needs trust, and gives it by file, from the project's folder.
    pub(crate) fn withhold(&mut self) -> Vec<(PathBuf, Vec<String>)> {
        let by_file = |layer: &mut Layer| {
            (
                layer.file.strip_prefix(&self.folder).unwrap_or(&layer.file).to_owned(),
                layer.withhold(),
            )
        };
        let servers =
            self.server_file.take().map(|file| (servers::FILE_NAME.into(), file.grants()));
        let all =
            self.layers.iter_mut().map(by_file).chain(servers).chain(self.of_knowledge.drain(..));
        all.filter(|(_, withheld)| !withheld.is_empty()).collect()
    }
}

impl Settings {
    /// Weakest first.
    pub(crate) fn all(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.layers.iter().chain(&self.managed)
    }

    /// The files that were read, and those of the project that could be added.
    pub(crate) fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let local = FOLDERS.map(|name| folder.join(name));
        let local = local
            .iter()
            .flat_map(|it| ["settings.json", "settings.local.json"].map(|name| it.join(name)));
        self.all().map(|layer| layer.file.clone()).chain(local).collect()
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
