//! One command, and when it runs.

use std::fmt;
use std::time::Duration;

use super::matcher::Matcher;
use super::scripts::Scripts;
use crate::rules::Rule;
use crate::{Dialect, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    PreCompact,
    Stop,
    SubagentStart,
    SubagentStop,
}

impl Event {
    pub(super) const ALL: [Self; 11] = [
        Self::SessionStart,
        Self::SessionEnd,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::PreCompact,
        Self::Stop,
        Self::SubagentStart,
        Self::SubagentStop,
    ];

    pub(super) fn name(self) -> String {
        format!("{self:?}")
    }

    pub(super) fn guards_a_call(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PermissionRequest)
    }

    pub(super) fn is_about_a_call(self) -> bool {
        self.guards_a_call() || matches!(self, Self::PostToolUse | Self::PostToolUseFailure)
    }

    pub(super) fn default_timeout(self, dialect: Dialect) -> Duration {
        Duration::from_millis(match (dialect, self) {
            (Dialect::CodeBuddy, _) => 60_000,
            (_, Self::UserPromptSubmit) => 30_000,
            (_, Self::SessionEnd) => 1_500,
            _ => 600_000,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Launch {
    /// Through the dialect's shell.
    Shell,
    Bash,
    /// With no shell, and these arguments.
    Args(Vec<String>),
}

#[derive(Clone, Debug)]
pub(super) struct Handler {
    pub(super) event: Event,
    pub(super) matcher: Matcher,
    /// Its `if`, of which one must hold if there are any.
    pub(super) conditions: Vec<Rule>,
    pub(super) command: String,
    pub(super) launch: Launch,
    pub(super) timeout: Duration,
    pub(super) in_background: bool,
    /// Its `onFailure`, if it has one.
    pub(super) blocks_on_failure: Option<bool>,
    pub(super) source: Source,
    pub(super) scripts: Scripts,
}

impl Handler {
    pub(super) fn repeats(&self, other: &Self) -> bool {
        self.command == other.command
            && self.launch == other.launch
            && self.in_background == other.in_background
            && self.blocks_on_failure == other.blocks_on_failure
            && self.source.dialect == other.source.dialect
            && self.source.plugin_root == other.source.plugin_root
    }
}

impl fmt::Display for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the {:?} hook `{:.100}` in {}",
            self.event,
            self.command,
            self.source.file.display()
        )
    }
}
