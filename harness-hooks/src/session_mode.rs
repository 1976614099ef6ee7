//! The mode that a person has put one session in, in place of the agent's own.

use std::sync::{Mutex, PoisonError};

use harness_core::Mode;
use harness_core::session::SessionContext;

/// It is never logged, so an undo does not take it back and a resume does not bring it along.
#[derive(Default)]
struct SessionMode(Mutex<Option<Mode>>);

/// The session's mode, if it has one of its own.
pub fn switched_mode(session: &SessionContext) -> Option<Mode> {
    *session.live::<SessionMode>().0.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the session a mode of its own, until it is closed.
pub fn switch_mode(session: &SessionContext, mode: Mode) {
    *session.live::<SessionMode>().0.lock().unwrap_or_else(PoisonError::into_inner) = Some(mode);
}
