//! What one call does, as far as its effects and its command lines show.

use std::env;
use std::path::{Path, PathBuf};

use harness_core::tool::Effect;
use harness_core::workspace::{FileKind, Flow, Walk, WalkEntry, Workspace};
use harness_core::{Effects, RunContext};

use super::file_kinds::FOREIGN_FOLDERS;
use crate::paths::normalize;
use crate::shell::options::Arguments;
use crate::shell::usage::{Reach, Touch, Usage};
use crate::shell::{GIT_OPTIONS, Script, SimpleCommand, Word, WordKind};
use crate::text::{list_has, one_line};
use crate::wildcard::{self, ANY, ONE};
use crate::workspace::collect;

/// The most matches of one glob that are looked at.
const MAX_MATCHES: usize = 2000;
/// Stands for the root of a run that has no workspace, so that commands can still be judged.
const NO_ROOT: &str = "/workspace";

/// Programs that neither show nor change what is in a file.
pub(super) const METADATA_PROGRAMS: &str =
    "ls tree du stat file find realpath readlink cd mkdir touch chmod chown chgrp";

pub(super) struct Call<'a> {
    pub(super) run: &'a RunContext,
    pub(super) workspace: Option<&'a dyn Workspace>,
    pub(super) root: &'a Path,
    pub(super) steps: Vec<CommandStep>,
    pub(super) accesses: Vec<Access>,
}

/// One simple command.
pub(super) struct CommandStep {
    pub(super) command: SimpleCommand,
    /// Where it may run. Empty if that is not known.
    pub(super) folders: Vec<PathBuf>,
}

/// A use of the content of a file, or of a folder.
pub(super) struct Access {
    /// As it was named, made absolute. It has a `*` for each part that is not known.
    pub(super) path: PathBuf,
    pub(super) resolved: PathBuf,
    pub(super) writes: bool,
    pub(super) reach: Reach,
    /// The index of the step that does it, unless the tool declared it.
    pub(super) step: Option<usize>,
}

impl CommandStep {
    pub(super) fn program(&self) -> &str {
        self.command.program().unwrap_or_default()
    }

    /// The subcommand and its arguments, if the program is `git`.
    pub(super) fn git(&self) -> Option<(&str, &[Word])> {
        let arguments = Some(self.command.arguments()).filter(|_| self.program() == "git")?;
        let count = Arguments::parse_leading(arguments, GIT_OPTIONS).operands.len();
        let (subcommand, rest) = arguments[arguments.len() - count..].split_first()?;
        Some((&subcommand.text, rest))
    }

    /// The absolute paths that a word may stand for, wildcards and all.
    pub(super) fn paths(&self, word: &Word) -> Vec<PathBuf> {
        let text = with_known_variables(word);
        if text.starts_with('/') {
            vec![text.into()]
        } else if text.starts_with(ANY) && word.kind == WordKind::Unknown || self.folders.is_empty()
        {
            vec![format!("/{ANY}/{text}").into()]
        } else {
            self.folders.iter().map(|folder| folder.join(&text)).collect()
        }
    }
}

/// The word's text, with a leading `$HOME` or `$PWD` filled in.
fn with_known_variables(word: &Word) -> String {
    let raw = word.raw.replace(['"', '{', '}'], "");
    let value = match raw.split('/').next() {
        Some("$HOME") => env::home_dir(),
        Some("$PWD" | "$(pwd)") => Some(".".into()),
        _ => None,
    };
    match (value, word.text.strip_prefix(ANY)) {
        (Some(value), Some(rest)) => format!("{}{rest}", value.display()),
        _ => word.text.clone(),
    }
}

pub(super) fn has_wildcard(path: impl AsRef<Path>) -> bool {
    path.as_ref().to_string_lossy().contains([ANY, ONE])
}

impl<'a> Call<'a> {
    pub(super) async fn read(run: &'a RunContext, effects: &Effects) -> Self {
        let workspace = run.workspace().ok().map(|workspace| &**workspace);
        let root = workspace.map_or(Path::new(NO_ROOT), Workspace::root);
        let mut call = Self { run, workspace, root, steps: Vec::new(), accesses: Vec::new() };
        for effect in effects.iter() {
            match effect {
                Effect::Read { path, resolved, .. } | Effect::Write { path, resolved, .. } => {
                    call.accesses.push(Access {
                        path: normalize(&root.join(path)),
                        resolved: normalize(&root.join(resolved)),
                        writes: matches!(effect, Effect::Write { .. }),
                        reach: Reach::Itself,
                        step: None,
                    });
                }
                Effect::Command { line, directory, .. } => {
                    for command in Script::parse(line, env::home_dir().as_deref()).commands {
                        call.add_step(command, &root.join(directory)).await;
                    }
                }
                _ => {}
            }
        }
        call
    }

    async fn add_step(&mut self, command: SimpleCommand, start: &Path) {
        let folders = command.directories.iter().flat_map(|all| all.iter());
        let step =
            CommandStep { folders: folders.map(|folder| start.join(folder)).collect(), command };
        let first = self.accesses.len();
        for redirect in &step.command.redirects {
            let places = self.places(&step, &redirect.target).await;
            self.add_accesses(places, redirect.writes, Reach::Itself).await;
        }
        if !list_has(METADATA_PROGRAMS, step.program()) {
            for touch in Usage::of(step.program(), step.command.arguments()).touches {
                self.add_touch(&step, touch).await;
            }
        }
        self.accesses[first..].iter_mut().for_each(|access| access.step = Some(self.steps.len()));
        self.steps.push(step);
    }

    async fn add_touch(&mut self, step: &CommandStep, touch: Touch) {
        let sources = self.places(step, &touch.path).await;
        let mut copies = Vec::new();
        for destination in touch.destination.iter().flat_map(|word| step.paths(word)) {
            if self.kind(&destination).await == Some(FileKind::Directory) {
                let names = sources.iter().filter_map(|source| source.file_name());
                copies.extend(names.map(|name| destination.join(name)));
            } else {
                copies.push(destination);
            }
        }
        // Making a link does not change what it leads to.
        self.add_accesses(sources, touch.writes && step.program() != "ln", touch.reach).await;
        self.add_accesses(copies, true, Reach::Itself).await;
    }

    async fn add_accesses(&mut self, paths: Vec<PathBuf>, writes: bool, reach: Reach) {
        for path in paths {
            let path = PathBuf::from(wildcard::spelled(&path.to_string_lossy()));
            let (path, resolved) = (normalize(&path), self.resolve(&path).await);
            self.accesses.push(Access { path, resolved, writes, reach: reach.clone(), step: None });
        }
    }

    /// The paths that a word stands for, with a glob expanded as the shell would do now.
    pub(super) async fn places(&self, step: &CommandStep, word: &Word) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for path in step.paths(word) {
            match word.kind == WordKind::Glob && !step.folders.is_empty() {
                true => places.extend(self.matches(&path).await.unwrap_or(vec![path])),
                false => places.push(path),
            }
        }
        places
    }

    async fn matches(&self, glob: &Path) -> Option<Vec<PathBuf>> {
        let start = glob.ancestors().find(|folder| !has_wildcard(folder))?;
        let parts: Vec<String> = glob
            .strip_prefix(start)
            .ok()?
            .iter()
            .map(|part| part.to_string_lossy().into())
            .collect();
        let start = self.resolve(start).await;
        let walk = Walk::new(&start);
        let inspect = move |entry: &dyn WalkEntry| {
            let depth = entry.path().strip_prefix(&start).map_or(0, |rest| rest.iter().count());
            let Some(part) = depth.checked_sub(1).and_then(|index| parts.get(index)) else {
                return (Flow::Continue, None);
            };
            let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
            let fits =
                wildcard::matches(part, &name) && (part.starts_with('.') || !name.starts_with('.'));
            match (fits, depth == parts.len()) {
                (true, false) => (Flow::Continue, None),
                _ => (Flow::Skip, fits.then(|| entry.path().to_owned())),
            }
        };
        let mut found = collect(self.workspace?, walk, inspect).await?;
        found.sort();
        found.truncate(MAX_MATCHES);
        Some(found)
    }

    /// Where a path leads. What cannot be resolved cannot be opened either, so its name will do.
    pub(super) async fn resolve(&self, path: &Path) -> PathBuf {
        match self.workspace {
            Some(workspace) => workspace.resolve(path).await.unwrap_or_else(|_| normalize(path)),
            None => normalize(path),
        }
    }

    pub(super) async fn kind(&self, path: &Path) -> Option<FileKind> {
        Some(self.workspace?.metadata(path).await.ok()?.kind)
    }

    pub(super) fn is_inside(&self, resolved: &Path) -> bool {
        self.workspace
            .map_or(resolved.starts_with(self.root), |workspace| workspace.contains(resolved))
    }

    /// The writes to the project's own files.
    pub(super) fn edits(&self) -> impl Iterator<Item = &Access> {
        self.accesses.iter().filter(|access| {
            let mut names = self.relative(&access.resolved).iter().filter_map(|name| name.to_str());
            access.writes
                && self.is_inside(&access.resolved)
                && !names.any(|name| list_has(FOREIGN_FOLDERS, name))
        })
    }

    pub(super) fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.root).unwrap_or(path)
    }

    pub(super) fn display_path(&self, path: &Path) -> String {
        one_line(&self.relative(path).to_string_lossy())
    }
}
