//! What a hook does: it runs a command, asks a model, or posts to a server.

use std::fmt;

use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    Command { command: String, launch: Launch },
    Prompt(PromptHook),
    Http(HttpHook),
}

/// How a command is started.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Launch {
    /// Through the dialect's shell.
    Shell,
    Bash,
    /// With no shell, and these arguments.
    Args(Vec<String>),
}

/// A hook of the type `prompt`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PromptHook {
    pub(super) prompt: String,
    pub(super) model: Option<String>,
    /// Whether an objection ends the run, as `"continueOnBlock": false` asks.
    pub(super) halts: bool,
}

/// A hook of the type `http`.
#[derive(Clone, PartialEq)]
pub(super) struct HttpHook {
    pub(super) url: Url,
    pub(super) headers: Vec<(String, String)>,
    /// The variables that the headers may name.
    pub(super) variables: Vec<String>,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command { command, launch: Launch::Args(args) } => {
                write!(f, "{command} {args:?}")
            }
            Self::Command { command, .. } => f.write_str(command),
            Self::Prompt(prompt_hook) => prompt_hook.fmt(f),
            Self::Http(http_hook) => http_hook.fmt(f),
        }
    }
}

impl fmt::Display for PromptHook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ask {}: {}", self.model.as_deref().unwrap_or("the model"), self.prompt)
    }
}

/// With no password, query or header, as those may hold keys.
impl fmt::Display for HttpHook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "POST {}{}", self.url.origin().ascii_serialization(), self.url.path())?;
        self.variables.iter().try_for_each(|name| write!(f, " with ${name}"))
    }
}

impl fmt::Debug for HttpHook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
