//! The one error type of this crate.

use std::io;
use std::path::PathBuf;

use harness_core::BuildError;
use harness_core::session::SessionError;

/// Why an agent could not be built, or a project's state could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No model was named.
    #[error("no model is set; name one like anthropic/claude-sonnet-5-5, here or in HARNESS_MODEL")]
    NoModel,
    /// The model's name, URL or key cannot be used.
    #[error(transparent)]
    Model(#[from] harness_providers::ConfigError),
    /// A tape cannot be recorded or replayed.
    #[error(transparent)]
    Tape(#[from] harness_providers::TapeError),
    /// A folder cannot be opened.
    #[error("cannot use the folder {}: {source}", .path.display())]
    #[non_exhaustive]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// There is nowhere to keep state.
    #[error(
        "there is no folder to keep sessions and snapshots in; set HARNESS_HOME, or in code `home`"
    )]
    NoHome,
    /// A tool was named that the agent does not have.
    #[error("there is no tool {name:?}; the tools are {known}")]
    #[non_exhaustive]
    UnknownTool {
        /// The name that was given.
        name: String,
        /// Those that there are.
        known: String,
    },
    /// A settings file cannot be used. No run starts without it, as it may hold guards.
    #[error("{} {problem}", .file.display())]
    #[non_exhaustive]
    Settings {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A task's file, a baseline or another file of an eval cannot be used.
    #[error("{} {problem}", .file.display())]
    #[non_exhaustive]
    Eval {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// What was typed in a [chat](crate::chat::Chat) cannot be done.
    #[error("{problem}")]
    #[non_exhaustive]
    Chat {
        /// Why not, in words for the person.
        problem: String,
    },
    /// A baseline has nothing to compare an eval with.
    #[error("the baseline has no result for any of these tasks; save one from this suite")]
    ForeignBaseline,
    /// A rule, a hook or a guard is malformed.
    #[error(transparent)]
    Guard(#[from] harness_hooks::ConfigError),
    /// A layer, a forbidden import or a pattern is malformed.
    #[error("a constraint cannot be used: {0}")]
    Constraint(String),
    /// The sandbox cannot be enforced.
    #[error(transparent)]
    Sandbox(#[from] harness_tools::SandboxError),
    /// The sandbox was asked for along with a workspace of the caller's.
    #[error("the sandbox cannot be put around a workspace of your own; confine that yourself")]
    SandboxElsewhere,
    /// Turns could not be undone.
    #[error(transparent)]
    Undo(#[from] harness_tools::UndoError),
    /// A glob to protect is malformed.
    #[error(transparent)]
    Glob(#[from] harness_tools::GlobError),
    /// A JSON Schema is malformed.
    #[error("the JSON Schema cannot be used: {0}")]
    Schema(String),
    /// The loop refused its setup.
    #[error(transparent)]
    Loop(#[from] BuildError),
    /// A session could not be used.
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl Error {
    pub(crate) fn chat(problem: impl ToString) -> Self {
        Self::Chat { problem: problem.to_string() }
    }

    pub(crate) fn settings(file: impl Into<PathBuf>, problem: impl Into<String>) -> Self {
        Self::Settings { file: file.into(), problem: problem.into() }
    }

    pub(crate) fn folder(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Folder { path: path.into(), source }
    }
}
