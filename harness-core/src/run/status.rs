//! [`Status`]: the ways in which a run can end.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Done, and a check outside the model says so.
    Verified,
    /// Done, on the model's word alone: no check was given.
    Answered,
    /// Calls wait for approval, or for an external tool's result. Give each
    /// [pending](crate::Outcome::pending) call an [answer](crate::Task::answer), and resume. A run
    /// that needs only to be resumed is [`Suspended`](Self::Suspended).
    Paused,
    /// It did the [one step](crate::Task::one_step) that it was asked for, and has more to do.
    /// Resume it; it needs no answer. A run that waits for one is [`Paused`](Self::Paused).
    Suspended,
    /// The model kept stopping while a check failed or a hook objected, or a holdout failed.
    Unverified,
    /// The model kept making the same calls and getting the same results.
    Stalled,
    /// The model or its provider declined.
    Refused,
    /// The limit on turns was reached.
    MaxTurns,
    /// The next request would not fit in the limit on tokens.
    MaxTokens,
    /// The next request would not fit in the limit on cost.
    MaxCost,
    /// The limit on time was reached.
    MaxTime,
    /// Its caller cancelled it.
    Cancelled,
    /// A hook or a tool ended it on purpose.
    Halted,
    /// Something broke; the error says what.
    Failed,
}

impl Status {
    /// Whether the task was finished: verified or answered.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Verified | Self::Answered)
    }

    /// Whether it finished, or stopped as its caller allowed.
    pub(crate) fn is_ok(self) -> bool {
        self.is_done() || matches!(self, Self::Paused | Self::Suspended)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Verified => "verified",
            Self::Answered => "answered",
            Self::Paused => "paused",
            Self::Suspended => "suspended",
            Self::Unverified => "unverified",
            Self::Stalled => "stalled",
            Self::Refused => "refused",
            Self::MaxTurns => "out of turns",
            Self::MaxTokens => "out of tokens",
            Self::MaxCost => "out of budget",
            Self::MaxTime => "out of time",
            Self::Cancelled => "cancelled",
            Self::Halted => "halted",
            Self::Failed => "failed",
        })
    }
}
