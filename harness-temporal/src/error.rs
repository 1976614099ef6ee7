//! The one error type of this crate.

use harness_core::session::{InvalidSessionId, Needs, SessionError};
use harness_core::store::StoreError;
use harness_core::{BoxError, SessionId};

use crate::Outcome;
use crate::inbox::{MAX_BYTES, MAX_WAITING};

/// Why a client or a worker could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The run neither finished nor paused.
    #[error("{}", .0.reason())]
    Unfinished(Box<Outcome>),
    /// The workflow stopped before the run had an outcome: its retries ran out, or it was terminated.
    #[error("the workflow of session {session} stopped: {reason}; resume the run to go on")]
    #[non_exhaustive]
    Stopped {
        /// The session.
        session: SessionId,
        /// What Temporal said.
        reason: String,
    },
    /// The session has a run already, which may be paused.
    #[error("session {session} has a run already; wait for it, steer it or cancel it")]
    #[non_exhaustive]
    AlreadyRunning {
        /// The session.
        session: SessionId,
    },
    /// The session's run has ended, or Temporal knows of none.
    #[error("session {session} has no run on Temporal; start or resume one")]
    #[non_exhaustive]
    NotRunning {
        /// The session.
        session: SessionId,
    },
    /// No call of this id waits for an answer.
    #[error("no call {call_id:?} waits for an answer")]
    #[non_exhaustive]
    NotPending {
        /// The id that was given.
        call_id: String,
    },
    /// Another answer came first.
    #[error("call {call_id:?} is already answered")]
    #[non_exhaustive]
    AlreadyAnswered {
        /// The call's id.
        call_id: String,
    },
    /// An approval was given where a result is needed, or the reverse.
    #[error("call {call_id:?} waits for {}", if *.needs == Needs::Approval { "an approval, not a result" } else { "a result, not an approval" })]
    #[non_exhaustive]
    WrongAnswer {
        /// The call's id.
        call_id: String,
        /// What it waits for.
        needs: Needs,
    },
    /// It cannot be sent as the user's words.
    #[error("the message is empty, or is not the user's")]
    InvalidMessage,
    /// A prompt, a steering message or an answer is too large.
    #[error("the message has {bytes} bytes, and the limit is {} MiB; send less", MAX_BYTES >> 20)]
    #[non_exhaustive]
    TooLarge {
        /// Its size as JSON.
        bytes: usize,
    },
    /// Too many steering messages are waiting.
    #[error("{MAX_WAITING} messages are waiting already; wait until the run has heard some")]
    Full,
    /// A setting cannot be used.
    #[error("{0}")]
    Setting(String),
    /// The session does not exist or is another owner's, or the store failed.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// Temporal could not be reached, or refused.
    #[error("could not {action}: {source}")]
    #[non_exhaustive]
    Temporal {
        /// What was being done.
        action: String,
        /// What went wrong.
        source: BoxError,
    },
}

impl Error {
    pub(crate) fn temporal(action: impl Into<String>, source: impl Into<BoxError>) -> Self {
        Self::Temporal { action: action.into(), source: source.into() }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Session(error.into())
    }
}

impl From<InvalidSessionId> for Error {
    fn from(error: InvalidSessionId) -> Self {
        Self::Session(error.into())
    }
}
