//! The events at which a hook can run.

use std::time::Duration;

use crate::Dialect;

/// `Debug` gives the name that settings files use.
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
    PostCompact,
    Stop,
    SubagentStart,
    SubagentStop,
}

impl Event {
    pub(super) const ALL: [Self; 12] = [
        Self::SessionStart,
        Self::SessionEnd,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::PreCompact,
        Self::PostCompact,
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

    pub(super) fn is_a_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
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
