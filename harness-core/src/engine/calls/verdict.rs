//! What the gate can say of a call.

use super::execute::ReadyCall;
use crate::engine::End;
use crate::message::CallStatus;
use crate::session::PendingCall;

/// What is to be done with a call that has been judged.
pub(super) enum Verdict {
    Run(ReadyCall),
    /// Someone is to answer later.
    Ask(PendingCall),
    Refuse(CallStatus, String),
}

/// Why a call gets no further.
pub(super) enum GateStop {
    Invalid(String),
    Denied(String),
    DeniedByUser(String),
    /// It cannot join the wave, whose calls may change what it touches.
    BehindWave,
    RunEnded(End),
}

impl<E: Into<End>> From<E> for GateStop {
    fn from(end: E) -> Self {
        Self::RunEnded(end.into())
    }
}
