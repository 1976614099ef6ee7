//! The script files that a hook's command names.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::action::{Action, Launch};
use crate::paths::normalize;
use crate::shell::{Script, SimpleCommand, Word};
use crate::text::list_has;
use crate::wildcard::{ANY, ONE};

const MAX_SCRIPT: u64 = 1 << 30;
const INTERPRETERS: &str =
    "sh bash dash zsh source . python python3 node bun deno tsx ruby perl php";
/// Further programs that run the first script among their arguments.
const RUNNERS: &str = "ksh fish nodejs ts-node zx pypy lua luajit pwsh";
/// These find a tool or a script, and run it.
const LAUNCHERS: &str = "uv uvx npx bunx npm pnpm pnpx yarn poetry pipenv pipx pdm hatch rye pixi conda mise bundle direnv";
/// What follows one of these is code.
const BEFORE_CODE: &str = "run -c --config -r --require --import --loader --preload";
const HOOK_FOLDERS: [&str; 6] = [".claude", ".codebuddy", ".harness", "hooks", "scripts", "bin"];
const EXTENSIONS: &str = "sh bash zsh py js mjs cjs ts mts rb pl php lua awk jq jar";

#[derive(Clone, Debug, Default)]
pub(super) struct Scripts {
    /// Every place where a script may be.
    pub(super) all: Vec<PathBuf>,
    /// Those, and every other file that it names which looks like a script.
    pub(super) possible: Vec<PathBuf>,
    /// The scripts that it names from its working directory, as written and from the project.
    relative: Vec<(PathBuf, PathBuf)>,
    /// Where the script may be, if the command does nothing but interpret one.
    main: Vec<PathBuf>,
}

impl Scripts {
    pub(super) fn main_is_missing(&self) -> bool {
        !self.main.is_empty() && !self.main.iter().any(|place| place.exists())
    }

    /// Whether the command runs the project's own scripts, or copies of them, if it starts in `folder`.
    pub(super) fn are_the_same_from(&self, folder: &Path) -> bool {
        let is_same = |(written, own): &(PathBuf, PathBuf)| {
            Fingerprint::of(&folder.join(written)) == Fingerprint::of(own)
        };
        self.relative.iter().all(is_same)
    }
}

/// The scripts that `action` names, if it runs in `project`.
pub(super) fn named_by(action: &Action, plugin_root: Option<&Path>, project: &Path) -> Scripts {
    let home = std::env::home_dir();
    let Action::Command { command, launch } = action else { return Scripts::default() };
    let line = match launch {
        Launch::Args(args) => {
            let words = [command].into_iter().chain(args);
            words.map(|word| format!("\"{}\" ", word.replace('"', "\\\""))).collect()
        }
        _ => command.clone(),
    };
    // A path that starts with a variable starts at the project, unless the name says otherwise.
    let path = |word: &Word| -> Option<PathBuf> {
        let Some(rest) = word.text.strip_prefix(ANY) else { return word.literal().map(Into::into) };
        let start = match plugin_root {
            Some(plugin) if word.raw.contains("_PLUGIN_ROOT") => plugin,
            _ if word.raw.contains("$HOME") || word.raw.contains("${HOME") => home.as_deref()?,
            _ => project,
        };
        let rest = rest.strip_prefix('/').filter(|rest| !rest.contains([ANY, ONE]))?;
        Some(start.join(rest))
    };
    let mut folders = vec![PathBuf::new()];
    let (mut scripts, mut programs) = (Scripts::default(), 0);
    let commands = Script::parse(&line, home.as_deref()).commands;
    // As in `cat hook.sh | sh`, where any file may be the code.
    let runs_text = commands.iter().any(|command| {
        command.program() == Some("eval") || (interprets(command) && command.words.len() == 1)
    });
    for command in commands {
        if command.program() == Some("cd") {
            let target = command.arguments().last().and_then(path);
            folders.extend(target.zip(folders.last()).map(|(target, from)| from.join(target)));
        }
        programs += usize::from(command.program() != Some("cd") && !command.transparent);
        let relative_paths = |word| {
            let script = path(word);
            folders.iter().filter_map(|from| Some(from.join(script.as_ref()?))).collect::<Vec<_>>()
        };
        let place = |relative: &PathBuf| normalize(&project.join(relative));
        let places = |word| relative_paths(word).iter().map(place).collect::<Vec<_>>();
        for (index, word) in possible_scripts(&command) {
            scripts.possible.extend(places(word));
            if runs_text || is_run(&command.words, index) {
                scripts.all.extend(places(word));
                let relative = relative_paths(word).pop().filter(|relative| relative.is_relative());
                scripts
                    .relative
                    .extend(relative.map(|relative| (relative.clone(), place(&relative))));
            }
        }
        let mut operands =
            possible_scripts(&command).filter(|(_, word)| word.raw != command.words[0].raw);
        if let Some((_, script)) = operands.next().filter(|_| interprets(&command)) {
            scripts.main = places(script);
        }
    }
    scripts.all.dedup();
    if programs > 1 {
        scripts.main.clear();
    }
    scripts
}

fn interprets(command: &SimpleCommand) -> bool {
    command.program().is_some_and(|program| list_has(INTERPRETERS, program))
}

fn extension(word: &Word) -> &str {
    word.text.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Whether the word at `index`, which looks like a script, is run and not only read or written.
fn is_run(words: &[Word], index: usize) -> bool {
    let text = |at: usize| &*words[at].text;
    let name = |at| text(at).rsplit('/').next().unwrap_or_default();
    let runs_scripts = |at: &usize| {
        let name = name(*at);
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        (list_has(INTERPRETERS, name) && (name != "." || *at == 0))
            || list_has(INTERPRETERS, unversioned)
            || list_has(RUNNERS, unversioned)
    };
    if index == 0 || list_has("awk jq jar", extension(&words[index])) {
        return true;
    }
    let program = match list_has(LAUNCHERS, name(0)) {
        true => (1..index).find(runs_scripts).unwrap_or(0),
        false => 0,
    };
    let is_launched = program == 0 && list_has(LAUNCHERS, name(0));
    // A dispatcher or a test runner is given the hook that it should run.
    let is_among_hooks = text(index).split('/').any(|part| HOOK_FOLDERS.contains(&part));
    if !is_launched && !runs_scripts(&program) && !text(0).contains('/') {
        return is_among_hooks || list_has("run --config", text(index - 1));
    }
    // That is code, and no file.
    if runs_scripts(&program) && list_has("-c -e", text(index - 1)) && text(index).contains(' ') {
        return false;
    }
    let is_own_option = |at: usize| {
        text(at).starts_with('-')
            || list_has("run exec dlx x", text(at))
            || text(at - 1).starts_with("--")
            || list_has("-r -W -X -o -p", text(at - 1))
    };
    let is_first = (program + 1..index).all(|at| is_own_option(at) && !list_has("-m -e", text(at)));
    list_has(BEFORE_CODE, text(index - 1))
        || (is_first && (is_launched || runs_scripts(&program)))
        || is_among_hooks
        || (!is_launched && list_has("sh bash zsh", extension(&words[index])))
}

/// The words that look like scripts, each with its index.
fn possible_scripts(command: &SimpleCommand) -> impl Iterator<Item = (usize, &Word)> {
    command.words.iter().enumerate().filter(move |(index, word)| match index {
        0 => word.text.contains('/'),
        _ if word.text.starts_with('-') => false,
        1 if interprets(command) && !list_has("run test", &word.text) => true,
        _ => list_has(EXTENSIONS, extension(word)),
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
