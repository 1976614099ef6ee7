//! A project's own settings, and the fingerprint of them that trust is given to.
//!
//! Fingerprints are stored, so what goes into the digest, and in what order, must not change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use harness_context::__private::{
    as_first_released, declared, knowledge_grants, plugin_hooks, shell_commands, with_shadowed,
};
use harness_context::knowledge::Knowledge;
use harness_hooks::__private::{above_workspace, allows_web_fetch, has_newer_kinds};
use harness_hooks::{CommandHooks, Dialect, Source};
use sha2::{Digest, Sha256};

use super::knowledge::{by_file, declared_layer, hook_layers, hooks_in, server_files, text_of};
use super::{
    FOLDERS, Layer, Origin, ServerFile, file, levels_to_root, project_files, scripts_in,
    scripts_of, servers,
};
use crate::Error;

/// Added to the digest of a project with hooks that the first release ignored, so that trust given
/// under that release does not cover them.
const NEWER_HOOKS: &str = "prompt, http and PostCompact hooks";
/// The same for a rule that allows `WebFetch`, which that release did not have.
const WEB_FETCH: &str = "WebFetch is allowed";

/// A project's own settings, as they were at one moment.
#[derive(Clone, Default)]
pub(crate) struct ProjectSettings {
    pub(super) layers: Vec<Layer>,
    pub(super) server_file: Option<ServerFile>,
    pub(super) warnings: Vec<String>,
    /// Of the files' text and of the hooks' scripts. Remembered trust is trust in this.
    digest: Sha256,
    /// The scripts that its servers and its skills' inline shell name, and all else that its knowledge grants.
    scripts: Vec<PathBuf>,
    knowledge_grants_by_file: Vec<(PathBuf, Vec<String>)>,
    folder: PathBuf,
    /// The root of its repository, if that is above it.
    repository_root: Option<PathBuf>,
    /// Whether scripts and inline shell are counted as release 0.5.0 counted them, which is more widely.
    counts_as_first_release: bool,
}

impl ProjectSettings {
    pub(crate) fn read(folder: &Path) -> Result<Self, Error> {
        let mut project = Self { folder: folder.into(), ..Self::default() };
        for path in project_files(folder) {
            let text = file::read(&path)?;
            project.add_to_digest(text.as_deref().unwrap_or_default());
            project.layers.extend(text.map(|text| Layer::parse(&text, &path, folder)).transpose()?);
        }
        let hooks = project.read_hooks_file(folder, 0)?;
        project.layers.splice(..0, hooks);
        project.read_above()?;
        let limits_posts = |it: &Layer| it.hook_urls.is_some() || it.hook_variables.is_some();
        if project.layers.iter().any(|it| it.hooks.iter().any(has_newer_kinds) || limits_posts(it))
        {
            project.add_to_digest(NEWER_HOOKS);
        }
        if project.layers.iter().any(|layer| allows_web_fetch(&layer.permissions)) {
            project.add_to_digest(WEB_FETCH);
        }
        let path = folder.join(servers::FILE_NAME);
        project.server_file = ServerFile::read(&path, Origin::Project, &mut project.warnings);
        if let Some(file) = project.server_file.clone() {
            project.add_servers_to_digest(&file);
        }
        Ok(project)
    }

    /// Adds the settings of the folders above the project, as far as the root of its git
    /// repository. They are the weakest, the root's first.
    fn read_above(&mut self) -> Result<(), Error> {
        let (folder, mut layers) = (self.folder.clone(), Vec::new());
        for levels in (1..=levels_to_root(&folder)).rev() {
            let Some(above) = folder.ancestors().nth(levels) else { continue };
            for name in ["settings.json", "settings.local.json"] {
                for path in FOLDERS.map(|config| above.join(config).join(name)) {
                    let Some(text) = file::read(&path)? else { continue };
                    let layer = Layer::parse_above(&text, &path, above, levels)?;
                    // A file that only restricts is no part of what is trusted.
                    if !layer.clone().withhold().is_empty() {
                        self.add_to_digest(&text);
                    }
                    layers.push(layer);
                }
            }
            layers.extend(self.read_hooks_file(above, levels)?);
            self.repository_root = self.repository_root.take().or(Some(above.into()));
        }
        self.layers.splice(..0, layers);
        Ok(())
    }

    /// Takes in all that the project's knowledge would run or grant if it were trusted.
    pub(crate) fn with_knowledge(mut self) -> Result<Self, Error> {
        let loader = with_shadowed(Knowledge::loader().project(&self.folder).trust(true));
        let knowledge =
            if self.counts_as_first_release { as_first_released(loader) } else { loader }.load();
        let mut texts: Vec<_> = knowledge_grants(&knowledge)
            .iter()
            .map(|(file, what)| format!("{} {what}", file.display()))
            .collect();
        let mut allowed = knowledge_grants(&knowledge)
            .iter()
            .filter_map(|(_, what)| what.strip_prefix("allowed-tools "));
        if allowed.any(|rules| rules.split(' ').any(|rule| rule.starts_with("WebFetch"))) {
            texts.push(WEB_FETCH.into());
        }
        for config in knowledge.plugins().iter().flat_map(plugin_hooks) {
            texts.push(text_of(config)?);
        }
        let with_hooks = || declared(&knowledge).iter().filter(|of| !of.hooks.is_null());
        texts.extend(with_hooks().map(|of| of.hooks.to_string()));
        let mut layers = hook_layers(&knowledge, &self.folder)?;
        if layers.iter().flat_map(|layer| &layer.hooks).any(has_newer_kinds) {
            texts.push(NEWER_HOOKS.into());
        }
        layers.extend(with_hooks().flat_map(|of| declared_layer(of, &knowledge, &self.folder)));
        texts.iter().for_each(|text| self.add_to_digest(text));

        for skill in knowledge.skills() {
            // A skill's folder may lie above the project's, in its repository.
            let is_own = |script: &PathBuf| {
                script.starts_with(&self.folder)
                    || skill.folder().is_some_and(|folder| script.starts_with(folder))
            };
            for command in shell_commands(skill) {
                self.scripts.extend(
                    scripts_of(&command, &self.folder, self.counts_as_first_release)
                        .into_iter()
                        .filter(is_own),
                );
            }
        }
        self.knowledge_grants_by_file = by_file(knowledge_grants(&knowledge));
        for file in server_files(&knowledge, &mut Vec::new()) {
            self.add_servers_to_digest(&file);
            if let Origin::Subagent(..) = file.origin {
                let shown = file.path.strip_prefix(&self.folder).unwrap_or(&file.path);
                self.knowledge_grants_by_file.push((shown.into(), file.grants()));
            }
        }
        self.layers.extend(layers);
        Ok(self)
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
        let layer = hooks_in(&text, &path, &source, folder)?;
        if !layer.clone().withhold().is_empty() {
            self.add_to_digest(&text);
        }
        Ok(Some(layer))
    }

    fn add_servers_to_digest(&mut self, file: &ServerFile) {
        self.add_to_digest(&file.json.to_string());
        let scripts = file.scripts(&self.folder).into_iter();
        self.scripts.extend(scripts.filter(|script| script.starts_with(&self.folder)));
    }

    fn add_to_digest(&mut self, text: &str) {
        self.digest.update(Sha256::digest(text));
    }

    /// Whether `known` was taken of these files, by this release or an earlier one.
    pub(crate) fn has_fingerprint(&self, known: &str) -> Result<bool, Error> {
        let counted = |counts_as_first_release| {
            Self { counts_as_first_release, ..self.clone() }.with_knowledge()
        };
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
            let within = self.repository_root.as_ref().filter(|_| is_above).unwrap_or(&self.folder);
            scripts_in(&hooks, self.counts_as_first_release)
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
        let all = self
            .layers
            .iter_mut()
            .map(by_file)
            .chain(servers)
            .chain(self.knowledge_grants_by_file.drain(..));
        all.filter(|(_, withheld)| !withheld.is_empty()).collect()
    }
}
