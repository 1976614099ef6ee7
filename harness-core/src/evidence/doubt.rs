//! [`Doubt`]: a change that could make a check pass for the wrong reason.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A change by the run that could make its checks pass although the task is not done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Doubt {
    /// A name for programs, such as `assertion_changed`.
    pub kind: String,
    /// The file, from the workspace's root.
    pub path: String,
    /// The line, counted from 1, unless the doubt is about the whole file.
    pub line: Option<u32>,
    /// What is doubtful, in a sentence.
    pub message: String,
}

impl Doubt {
    /// One for a hook to [report](crate::hook::Stop::doubt).
    pub fn new(
        kind: impl Into<String>,
        path: impl Into<String>,
        line: Option<u32>,
        message: impl Into<String>,
    ) -> Self {
        Self { kind: kind.into(), path: path.into(), line, message: message.into() }
    }
}

/// As `path:line: message`.
impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.message),
            None => write!(f, "{}: {}", self.path, self.message),
        }
    }
}
