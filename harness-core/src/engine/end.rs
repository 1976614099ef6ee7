//! Why a run ends, and how each kind of error becomes such an end.

use super::contain::Interrupted;
use crate::model::ModelError;
use crate::run::Clock;
use crate::session::SessionError;
use crate::store::StoreError;
use crate::{BuildError, Failure, Refusal, Status};

/// Why the loop stops.
pub(super) struct End {
    pub(super) status: Status,
    pub(super) reason: String,
    pub(super) failure: Option<Failure>,
    pub(super) refusal: Option<Box<Refusal>>,
}

impl End {
    pub(super) fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), failure: None, refusal: None }
    }

    pub(super) fn halted(reason: impl Into<String>, refusal: Option<Refusal>) -> Self {
        Self { refusal: refusal.map(Box::new), ..Self::new(Status::Halted, reason) }
    }

    /// The same end, but with the limit on time or the cancellation as its cause, if that is what
    /// cut a wait short.
    pub(super) fn with_clock_cause(self, clock: &Clock) -> Self {
        let is_cut = matches!(self.failure, Some(Failure::Session(_))) && clock.has_cut_a_write();
        match clock.limit().filter(|_| clock.is_out_of_time()) {
            _ if self.status != Status::Cancelled && !is_cut => self,
            Some(limit) => {
                Self::new(Status::MaxTime, format!("the run reached its limit of {limit:?}"))
            }
            None => Interrupted.into(),
        }
    }
}

impl From<Failure> for End {
    fn from(failure: Failure) -> Self {
        let reason = failure.to_string();
        Self { failure: Some(failure), ..Self::new(Status::Failed, reason) }
    }
}

impl From<Refusal> for End {
    fn from(refusal: Refusal) -> Self {
        Self::halted(refusal.to_string(), Some(refusal))
    }
}

impl From<Interrupted> for End {
    fn from(_: Interrupted) -> Self {
        Self::new(Status::Cancelled, "the run was cancelled")
    }
}

impl From<StoreError> for End {
    fn from(error: StoreError) -> Self {
        SessionError::from(error).into()
    }
}

macro_rules! end_as_failure {
    ($($error:ty),*) => {$(
        impl From<$error> for End {
            fn from(error: $error) -> Self {
                Failure::from(error).into()
            }
        }
    )*};
}
end_as_failure!(BuildError, ModelError, SessionError);
