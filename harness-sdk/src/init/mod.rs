//! A starter set of instructions, rules and guards.
//!
//! `detect` finds the languages and their commands, `layers` proposes layers from the imports, and
//! `text` writes the files. Nothing is run and no model is asked, so it is safe in a stranger's
//! project. The price is that a test command is a guess from the files at the root.

mod detect;
mod languages;
#[cfg(any(feature = "languages", feature = "c-languages"))]
mod layers;
mod text;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::Error;
use detect::Stack;

/// With any of these, the project has its instructions already.
const INSTRUCTIONS: [&str; 7] = [
    "AGENTS.md",
    "CLAUDE.md",
    "CODEBUDDY.md",
    ".claude/CLAUDE.md",
    ".codebuddy/CODEBUDDY.md",
    ".harness/AGENTS.md",
    ".harness/CLAUDE.md",
];

/// Starts on a small set of instructions, rules and guards for the languages found in `folder`.
///
/// ```no_run
/// let started = harness_sdk::init(".").write()?;
/// println!("wrote {:?}, and left {:?} alone", started.written, started.kept);
/// # Ok::<(), harness_sdk::Error>(())
/// ```
pub fn init(folder: impl Into<PathBuf>) -> Init {
    Init { folder: folder.into(), checks: false }
}

/// A starter that is not written yet. Start with [`init`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Init {
    folder: PathBuf,
    checks: bool,
}

/// What [`Init::write`] found and did. Paths are from the project's folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InitReport {
    /// The languages whose manifests are in the folder, such as `Rust`.
    pub languages: Vec<String>,
    /// The commands that run their tests.
    pub test_commands: Vec<String>,
    /// The layers that the project's imports suggest, the top one first. They are in
    /// `.harness/settings.json` if that is among the files written.
    pub layers: Vec<String>,
    /// The files that it created.
    pub written: Vec<PathBuf>,
    /// The files that were there already, and that it left as they were.
    pub kept: Vec<PathBuf>,
}

impl Init {
    /// Also writes local settings that let the tests run unasked, and run them before a run that
    /// edited code may end. Unlike the rest, these hold only once the project is
    /// [trusted](crate::Project::trust).
    pub fn checks(self, checks: bool) -> Self {
        Self { checks, ..self }
    }

    /// Creates the files that are missing. It overwrites nothing, and runs nothing.
    pub fn write(self) -> Result<InitReport, Error> {
        let stacks = detect::stacks(&self.folder).map_err(Error::folder(&self.folder))?;
        let mut report = InitReport {
            languages: stacks.iter().map(|stack| stack.language.name.into()).collect(),
            test_commands: stacks.iter().filter_map(|stack| stack.test.clone()).collect(),
            #[cfg(any(feature = "languages", feature = "c-languages"))]
            layers: layers::propose(&self.folder),
            ..InitReport::default()
        };
        for (name, text) in self.files(&stacks, &report.layers) {
            match create(&self.folder.join(&name), &text) {
                Ok(true) => report.written.push(name.into()),
                Ok(false) => report.kept.push(name.into()),
                Err(error) => {
                    return Err(Error::settings(name, format!("cannot be written: {error}")));
                }
            }
        }
        Ok(report)
    }

    fn files(&self, stacks: &[Stack], layers: &[String]) -> Vec<(String, String)> {
        let exists = |name: &&str| self.folder.join(name).symlink_metadata().is_ok();
        let instructions = INSTRUCTIONS.into_iter().find(exists).unwrap_or(INSTRUCTIONS[0]);
        let mut files = vec![(instructions.into(), text::instructions(stacks))];
        let mut add = |name: &str, text| files.push((format!(".harness/{name}"), text));
        for Stack { language, .. } in stacks.iter().filter(|it| !it.language.advice.is_empty()) {
            add(&format!("rules/{}.md", language.file), text::language_rule(language));
        }
        add("rules/tests.md", text::tests_rule(stacks));
        add("settings.json", text::settings(stacks, layers));
        if let Some(checks) = text::checks(stacks).filter(|_| self.checks) {
            add("settings.local.json", checks);
            add(".gitignore", "settings.local.json\n".into());
        }
        files
    }
}

/// Whether the file is new. Anything of that name stays, a link that leads nowhere too.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        file => file?,
    };
    // Half a file would be kept by the next try.
    file.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))?;
    Ok(true)
}
