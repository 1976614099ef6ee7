//! Errors, as a client sees them.

use std::fmt::Display;

use axum::Json;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use harness_core::session::SessionError;
use harness_core::store::StoreError;
use serde_json::json;

pub struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// The details are for the operator.
    pub fn unavailable(error: impl Display) -> Self {
        eprintln!("error: {}", error.to_string().escape_debug());
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the service's storage failed; try again")
    }
}

impl From<SessionError> for Problem {
    fn from(error: SessionError) -> Self {
        use SessionError::*;
        let status = match &error {
            Store(StoreError::NotFound { .. }) | InvalidId(_) | NotPending { .. } => {
                StatusCode::NOT_FOUND
            }
            Store(StoreError::Busy { .. } | StoreError::Conflict { .. })
            | AlreadyAnswered { .. }
            | NothingToResume { .. } => StatusCode::CONFLICT,
            WrongAnswer { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            _ => return Self::unavailable(error),
        };
        Self::new(status, error)
    }
}

impl From<JsonRejection> for Problem {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "error": self.message }))).into_response()
    }
}
