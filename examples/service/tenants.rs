//! Who is asking.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use harness_core::session::Sessions;
use harness_core::{Budget, Loop};
use subtle::ConstantTimeEq;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Service;
use crate::problem::Problem;

/// Of runs, and of streams, for each tenant on each instance.
const MOST_AT_ONCE: usize = 2000;

pub struct Tenant {
    pub name: String,
    token: String,
    pub budget: Budget,
    pub runs: Allowance,
    pub streams: Allowance,
}

impl Tenant {
    pub fn new(name: &str, token: &str, budget: Budget) -> Self {
        let [runs, streams] = ["runs", "streams"]
            .map(|of| Allowance { of, left: Semaphore::new(MOST_AT_ONCE).into() });
        Self { name: name.into(), token: token.into(), budget, runs, streams }
    }

    /// The service reaches sessions only through this, so another tenant's do not exist.
    pub fn sessions(&self, agent: &Loop) -> Sessions {
        agent.sessions().owner(&self.name)
    }
}

pub struct Allowance {
    of: &'static str,
    left: Arc<Semaphore>,
}

impl Allowance {
    pub fn take(&self) -> Result<OwnedSemaphorePermit, Problem> {
        self.left.clone().try_acquire_owned().map_err(|_| {
            let message = format!("{MOST_AT_ONCE} {} are open; wait for one to end", self.of);
            Problem::new(StatusCode::TOO_MANY_REQUESTS, message)
        })
    }
}

/// Stands before every route, and gives it the tenant.
pub async fn authenticate(
    State(service): State<Arc<Service>>,
    mut request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let tenant = header
        .and_then(|header| header.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .and_then(|(_, token)| {
            let token = token.trim().as_bytes();
            service.tenants.iter().find(|tenant| tenant.token.as_bytes().ct_eq(token).into())
        });
    let Some(tenant) = tenant else {
        let problem = Problem::new(StatusCode::UNAUTHORIZED, "send a tenant's bearer token");
        return ([(WWW_AUTHENTICATE, "Bearer")], problem).into_response();
    };
    request.extensions_mut().insert(tenant.clone());
    next.run(request).await
}
