//! [`Refusal`]: which hook refused a prompt or a reply, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a guard refused, in a run that [halted](super::Status::Halted) for that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// A hook [denied](crate::hook::Prompt::deny) the prompt, or a message of its history.
    #[non_exhaustive]
    Prompt {
        /// The hook's name.
        hook: String,
        /// Its reason.
        reason: String,
    },
    /// A hook [refused](crate::hook::BeforeReply::refuse) a reply, or sent too many back.
    #[non_exhaustive]
    Reply {
        /// The hook's name.
        hook: String,
        /// Its reason.
        reason: String,
    },
}

impl Refusal {
    /// The name of the hook that refused.
    pub fn hook(&self) -> &str {
        let (Self::Prompt { hook, .. } | Self::Reply { hook, .. }) = self;
        hook
    }

    /// The reason, in the hook's own words.
    pub fn reason(&self) -> &str {
        let (Self::Prompt { reason, .. } | Self::Reply { reason, .. }) = self;
        reason
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prompt { reason, .. } => write!(f, "a hook refused the prompt: {reason}"),
            Self::Reply { reason, .. } => write!(f, "a hook refused the reply: {reason}"),
        }
    }
}
