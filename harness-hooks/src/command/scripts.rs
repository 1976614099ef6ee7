//! The script files that a hook's command names.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::handler::{Handler, Launch};
use crate::paths::normalize;
use crate::shell::options::listed;
use crate::shell::{Script, Simple, Word};
use crate::wildcard::{ANY, ONE};

const MAX_SCRIPT: u64 = 1 << 30;
const INTERPRETERS: &str =
    "sh bash dash zsh source . python python3 node bun deno tsx ruby perl php";
const EXTENSIONS: &str = "sh bash zsh py js mjs cjs ts mts rb pl php lua awk jq jar";

#[derive(Clone, Debug, Default)]
pub(super) struct Scripts {
    /// Every place where a script may be.
    pub(super) all: Vec<PathBuf>,
    /// Where the script may be, if the command does nothing but interpret one.
    main: Vec<PathBuf>,
    /// Whether one is named by a path from the working directory.
    pub(super) any_is_relative: bool,
}

impl Scripts {
    pub(super) fn main_is_missing(&self) -> bool {
        !self.main.is_empty() && !self.main.iter().any(|place| place.exists())
    }
}

pub(super) fn named_by(handler: &Handler, project: &Path) -> Scripts {
    let home = std::env::home_dir();
    let line = match &handler.launch {
        Launch::Args(args) => {
            let words = [&handler.command].into_iter().chain(args);
            words.map(|word| format!("\"{}\" ", word.replace('"', "\\\""))).collect()
        }
        _ => handler.command.clone(),
    };
    // A path that starts with a variable starts at the project, unless the name says otherwise.
    let path = |word: &Word| -> Option<PathBuf> {
        let Some(rest) = word.text.strip_prefix(ANY) else { return word.literal().map(Into::into) };
        let start = match &handler.source.plugin_root {
            Some(plugin) if word.raw.contains("_PLUGIN_ROOT") => plugin,
            _ if word.raw.contains("$HOME") || word.raw.contains("${HOME") => home.as_deref()?,
            _ => project,
        };
        let rest = rest.strip_prefix('/').filter(|rest| !rest.contains([ANY, ONE]))?;
        Some(start.join(rest))
    };
    let mut folders = vec![project.to_owned()];
    let (mut scripts, mut programs) = (Scripts::default(), 0);
    for command in Script::parse(&line, home.as_deref()).commands {
        if command.program() == Some("cd") {
            let target = command.arguments().last().and_then(path);
            folders.extend(target.zip(folders.last()).map(|(target, from)| from.join(target)));
        }
        programs += usize::from(command.program() != Some("cd") && !command.transparent);
        let places = |word| {
            let script = path(word);
            folders
                .iter()
                .filter_map(|from| Some(normalize(&from.join(script.as_ref()?))))
                .collect::<Vec<_>>()
        };
        scripts.all.extend(script_words(&command).flat_map(places));
        scripts.any_is_relative |=
            script_words(&command).filter_map(path).any(|it| it.is_relative());
        let mut operands = script_words(&command).filter(|word| word.raw != command.words[0].raw);
        if let Some(script) = operands.next().filter(|_| interprets(&command)) {
            scripts.main = places(script);
        }
    }
    scripts.all.dedup();
    if programs > 1 {
        scripts.main.clear();
    }
    scripts
}

fn interprets(command: &Simple) -> bool {
    command.program().is_some_and(|program| listed(INTERPRETERS, program))
}

fn script_words(command: &Simple) -> impl Iterator<Item = &Word> {
    command.words.iter().enumerate().filter_map(move |(index, word)| {
        let extension = word.text.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_script = match index {
            0 => word.text.contains('/'),
            _ if word.text.starts_with('-') => false,
            1 if interprets(command) && !listed("run test", &word.text) => true,
            _ => listed(EXTENSIONS, extension),
        };
        is_script.then_some(word)
    })
}

/// A file's content, or why it cannot be read: a script that appears later has changed too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fingerprint(Result<[u8; 32], io::ErrorKind>);

impl Fingerprint {
    pub(super) fn of(script: &Path) -> Self {
        let hash = || {
            // Opening a pipe would wait.
            if !fs::metadata(script)?.is_file() {
                return Err(io::ErrorKind::InvalidInput.into());
            }
            let mut hasher = Sha256::new();
            io::copy(&mut File::open(script)?.take(MAX_SCRIPT), &mut hasher)?;
            Ok(hasher.finalize().into())
        };
        Self(hash().map_err(|error: io::Error| error.kind()))
    }
}
