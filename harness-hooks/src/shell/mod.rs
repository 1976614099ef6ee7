//! Finds the simple commands in a line of bash, and what they do to files.
//!
//! [`structure`] finds the commands, [`words`] reads each, and [`wrappers`] looks inside those that
//! run others. [`programs`] and [`git`] know the [`usage`] of common programs.
//!
//! tree-sitter gives the structure. Its grammar splits words differently from bash in places, so
//! the text of each simple command is read again here. Any disagreement, and any syntax that is not
//! on a short list, is a [doubt](Script::doubt): the line may run more than was found. The price is
//! that some harmless lines are doubted too.

mod directories;
pub(crate) mod git;
mod heredoc;
pub(crate) mod options;
pub(crate) mod programs;
mod structure;
pub(crate) mod usage;
mod words;
mod wrappers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use directories::Directories;
pub(crate) use wrappers::GIT_OPTIONS;

/// Linux refuses a longer argument to `bash -c`.
const MAX_LINE: usize = 128 * 1024;
const MAX_COMMANDS: usize = 1000;
const MAX_DEPTH: usize = 16;

/// All that a command line runs, as far as its text shows.
#[derive(Debug, Default)]
pub(crate) struct Script {
    /// Every simple command, with those in substitutions, wrappers and nested shells.
    pub(crate) commands: Vec<SimpleCommand>,
    /// Why the line may run more than `commands`, as a phrase such as "a function".
    pub(crate) doubt: Option<String>,
}

/// One program with its arguments. Assignments and redirects can also stand with no program.
#[derive(Clone, Debug, Default)]
pub(crate) struct SimpleCommand {
    /// The `NAME=value` words before the program.
    pub(crate) assignments: Vec<Word>,
    /// The program, then its arguments.
    pub(crate) words: Vec<Word>,
    pub(crate) redirects: Vec<Redirect>,
    /// The text of a here-document or here-string.
    pub(crate) input: Option<Word>,
    /// The folders that it may run in, from where the line starts. `None` if they are unknown.
    pub(crate) directories: Option<Arc<[PathBuf]>>,
    /// The index of the command that runs this one, as `sudo` or `bash -c` does.
    pub(crate) wrapper: Option<usize>,
    /// Whether it does nothing but run the command that it wraps, as `timeout` does.
    pub(crate) transparent: bool,
}

/// A file that the shell opens for a command.
#[derive(Clone, Debug)]
pub(crate) struct Redirect {
    pub(crate) writes: bool,
    pub(crate) target: Word,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Word {
    /// As it was written.
    pub(crate) raw: String,
    /// Without quotes, and with a [wildcard](crate::wildcard) for each part that is not known.
    pub(crate) text: String,
    pub(crate) kind: WordKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WordKind {
    #[default]
    Literal,
    /// It stands for the files that match it.
    Glob,
    /// Only running the line would tell.
    Unknown,
}

impl Word {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { raw: text.clone(), text, kind: WordKind::Literal }
    }

    pub(crate) fn unknown(raw: impl Into<String>) -> Self {
        Self { raw: raw.into(), text: crate::wildcard::ANY.into(), kind: WordKind::Unknown }
    }

    pub(crate) fn literal(&self) -> Option<&str> {
        (self.kind == WordKind::Literal).then_some(&self.text)
    }

    /// The variable that it sets, if it has the form of an assignment.
    pub(crate) fn assigned_name(&self) -> Option<&str> {
        assigned_name(&self.raw)
    }
}

impl SimpleCommand {
    /// The program's name without its folder, if it is known.
    pub(crate) fn program(&self) -> Option<&str> {
        self.words.first()?.literal()?.rsplit('/').next()
    }

    /// Whether the program is looked up in `PATH`, so that its name says what it is.
    pub(crate) fn is_on_path(&self) -> bool {
        self.words.first().and_then(Word::literal).is_some_and(|name| !name.contains('/'))
    }

    pub(crate) fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Its assignments and words as they were written.
    pub(crate) fn written(&self) -> String {
        join(self.assignments.iter().chain(&self.words).map(|word| &*word.raw))
    }
}

impl Script {
    /// Reads `line`, in which `~` stands for `home`.
    pub(crate) fn parse(line: &str, home: Option<&Path>) -> Self {
        let mut reader = Reader {
            script: Self::default(),
            home: home.and_then(Path::to_str),
            directories: Directories::default(),
            wrapper: None,
            depth: 0,
        };
        reader.line(line);
        reader.script
    }
}

struct Reader<'a> {
    script: Script,
    home: Option<&'a str>,
    directories: Directories,
    wrapper: Option<usize>,
    depth: usize,
}

impl Reader<'_> {
    fn doubt(&mut self, what: impl Into<String>) {
        self.script.doubt.get_or_insert_with(|| what.into());
    }

    fn doubt_ambiguous(&mut self) {
        self.doubt("syntax that could be read in more than one way");
    }

    /// Runs `read` one level further in, unless a limit has been reached.
    fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            return self.doubt(format!("more than {MAX_DEPTH} levels of nesting"));
        }
        if self.script.commands.len() >= MAX_COMMANDS {
            return self.doubt(format!("more than {MAX_COMMANDS} commands"));
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    /// Runs `read` for a part whose `cd` does not outlast it.
    fn subshell(&mut self, read: impl FnOnce(&mut Self)) {
        let outer = self.directories.enter();
        read(self);
        self.directories = outer;
    }
}

pub(crate) fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let mut line = String::with_capacity(64);
    for word in words {
        line.push_str(word);
        line.push(' ');
    }
    line.pop();
    line
}

fn assigned_name(word: &str) -> Option<&str> {
    let (name, _) = word.split_once('=')?;
    Some(name.strip_suffix('+').unwrap_or(name)).filter(|name| is_name(name))
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
