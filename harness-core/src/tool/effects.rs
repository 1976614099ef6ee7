//! [`Effects`]: what a call touches, and which calls must therefore wait for each other.

use std::fmt;
use std::io;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::workspace::Workspace;

/// Everything that one call touches, and whether it is safe to repeat.
///
/// ```
/// # use harness_core::Effects;
/// let copy = Effects::none().reads("a.txt").writes("b.txt").repeatable();
/// assert!(!copy.is_read_only());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effects {
    touches: Vec<Effect>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    repeatable: bool,
}

/// One thing that a call touches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Reads a file, or anything under a folder.
    #[non_exhaustive]
    Read {
        /// The path as the call named it. The loop makes it absolute.
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
        /// Where it leads. The loop resolves `..` and symlinks before it asks the policy.
        #[serde(serialize_with = "lossy")]
        resolved: PathBuf,
    },
    /// Creates, changes or removes a file, or anything under a folder.
    #[non_exhaustive]
    Write {
        /// The path as the call named it. The loop makes it absolute.
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
        /// Where it leads. The loop resolves `..` and symlinks before it asks the policy.
        #[serde(serialize_with = "lossy")]
        resolved: PathBuf,
    },
    /// Reads something that is not a file, such as a table.
    #[non_exhaustive]
    ReadResource {
        /// A name of the tool's choosing.
        name: String,
    },
    /// Changes something that is not a file.
    #[non_exhaustive]
    WriteResource {
        /// A name of the tool's choosing.
        name: String,
    },
    /// Uses the session's own state, such as its todo list. This needs no permission.
    #[non_exhaustive]
    Session {
        /// Which part. Calls that use the same part run one after another.
        name: String,
    },
    /// Runs a shell command.
    #[non_exhaustive]
    Command {
        /// The command line.
        line: String,
        /// The folder that it starts in.
        #[serde(serialize_with = "lossy")]
        directory: PathBuf,
    },
    /// Runs a subagent. This needs no permission, as each of the subagent's calls does.
    #[non_exhaustive]
    Delegate {},
    /// Could do anything.
    Unknown,
}

/// A name that is not UTF-8 must not stop an entry from being logged.
fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl Effects {
    /// Touches nothing. Add to it with the other methods.
    pub fn none() -> Self {
        Self { touches: Vec::new(), repeatable: false }
    }

    /// Could do anything.
    pub fn unknown() -> Self {
        Self::none().and(Effect::Unknown)
    }

    /// Reads a file or a folder. A relative path starts from the workspace's root.
    pub fn reads(self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.and(Effect::Read { resolved: path.clone(), path })
    }

    /// Writes a file or a folder. A relative path starts from the workspace's root.
    pub fn writes(self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.and(Effect::Write { resolved: path.clone(), path })
    }

    /// Reads a named resource.
    pub fn reads_resource(self, name: impl Into<String>) -> Self {
        self.and(Effect::ReadResource { name: name.into() })
    }

    /// Changes a named resource.
    pub fn writes_resource(self, name: impl Into<String>) -> Self {
        self.and(Effect::WriteResource { name: name.into() })
    }

    /// Uses a named part of the session's own state.
    pub fn uses_session(self, name: impl Into<String>) -> Self {
        self.and(Effect::Session { name: name.into() })
    }

    /// Runs a shell command in a folder.
    pub fn runs(self, line: impl Into<String>, directory: impl Into<PathBuf>) -> Self {
        self.and(Effect::Command { line: line.into(), directory: directory.into() })
    }

    /// Runs a [subagent](crate::ToolContext::run_subagent). Such calls run side by side, and after
    /// a crash they go on from the subagent's own log.
    pub fn delegates(self) -> Self {
        self.and(Effect::Delegate {})
    }

    /// Says that running the call twice is the same as running it once, so that it may run again
    /// after a crash. A call that only reads is repeatable already.
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    /// Each thing touched.
    pub fn iter(&self) -> impl Iterator<Item = &Effect> {
        self.touches.iter()
    }

    /// Whether it changes nothing outside the session.
    pub fn is_read_only(&self) -> bool {
        self.iter().all(Effect::is_read_only)
    }

    /// Whether it may run again after a crash.
    pub fn is_repeatable(&self) -> bool {
        let is_harmless = |effect: &Effect| effect.is_read_only() || *effect == Effect::Delegate {};
        self.repeatable || self.iter().all(is_harmless)
    }

    pub(crate) fn is_delegating(&self) -> bool {
        self.touches.contains(&Effect::Delegate {})
    }

    fn and(mut self, effect: Effect) -> Self {
        self.touches.push(effect);
        self
    }

    /// Whether a `later` call must wait for this one.
    pub(crate) fn conflicts_with(&self, later: &Self) -> bool {
        self.iter().any(|ours| later.iter().any(|theirs| ours.conflicts_with(theirs)))
    }

    pub(crate) async fn resolve(mut self, workspace: &dyn Workspace) -> io::Result<Self> {
        for effect in &mut self.touches {
            match effect {
                Effect::Read { path, resolved } | Effect::Write { path, resolved } => {
                    *path = workspace.root().join(&path);
                    *resolved = workspace.resolve(path).await?;
                }
                Effect::Command { directory, .. } => *directory = workspace.root().join(&directory),
                _ => {}
            }
        }
        Ok(self)
    }
}

impl Effect {
    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self, Self::Read { .. } | Self::ReadResource { .. } | Self::Session { .. })
    }

    fn conflicts_with(&self, later: &Self) -> bool {
        use Effect::*;
        match (self, later) {
            (Unknown | Command { .. }, _) | (_, Unknown | Command { .. }) => true,
            (Delegate {}, other) | (other, Delegate {}) => {
                !matches!(other, Delegate {} | Session { .. })
            }
            // A write may make a symlink, and so change where a later `..` leads.
            (Write { .. }, Read { path, .. } | Write { path, .. })
                if path.components().any(|part| part == Component::ParentDir) =>
            {
                true
            }
            (Write { resolved: a, .. }, Read { resolved: b, .. } | Write { resolved: b, .. })
            | (Read { resolved: a, .. }, Write { resolved: b, .. }) => {
                a.starts_with(b) || b.starts_with(a)
            }
            (WriteResource { name: a }, ReadResource { name: b } | WriteResource { name: b })
            | (ReadResource { name: a }, WriteResource { name: b })
            | (Session { name: a }, Session { name: b }) => a == b,
            _ => false,
        }
    }
}

/// A phrase such as `writes /app/a.txt`.
impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { resolved, .. } => write!(f, "reads {}", resolved.display()),
            Self::Write { resolved, .. } => write!(f, "writes {}", resolved.display()),
            Self::ReadResource { name } => write!(f, "reads {name}"),
            Self::WriteResource { name } => write!(f, "changes {name}"),
            Self::Session { name } => write!(f, "uses the session's {name}"),
            Self::Command { .. } => f.write_str("runs a command"),
            Self::Delegate {} => f.write_str("runs a subagent"),
            Self::Unknown => f.write_str("has unknown effects"),
        }
    }
}
