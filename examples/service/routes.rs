//! The routes.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router, middleware};
use harness_core::session::{Answer, SessionError};
use harness_core::store::{SessionQuery, StoreError};
use harness_core::{Session, SessionId};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::problem::Problem;
use crate::tenants::{Tenant, authenticate};
use crate::{Service, events};

type App = State<Arc<Service>>;
type Caller = Extension<Arc<Tenant>>;
type Body<T> = Result<Json<T>, JsonRejection>;
type Parameters<T> = Result<Query<T>, QueryRejection>;
type Reply<T = Json<Value>> = Result<T, Problem>;

pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/sessions", post(create).get(list))
        .route("/sessions/{id}/events", get(stream))
        .route("/sessions/{id}/prompts", post(prompt))
        .route("/sessions/{id}/resume", post(resume))
        .route("/sessions/{id}/cancel", post(cancel))
        .route("/sessions/{id}/calls", get(pending))
        .route("/sessions/{id}/calls/{call}", post(answer))
        .route("/budget", get(budget))
        .layer(middleware::from_fn_with_state(service.clone(), authenticate))
        .with_state(service)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Prompt {
    prompt: String,
}

fn text(body: Body<Prompt>) -> Reply<String> {
    let empty = || Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "the prompt is empty");
    Some(body?.0.prompt).filter(|prompt| !prompt.trim().is_empty()).ok_or_else(empty)
}

/// The service chooses the id, since a taken one would tell a tenant of another's session.
async fn create(
    State(service): App,
    Extension(tenant): Caller,
    body: Body<Prompt>,
) -> Reply<Response> {
    let (prompt, place) = (text(body)?, service.runs.admit(&tenant)?);
    let session = tenant.sessions(&service.agent).create(SessionId::random()).await?;
    service.run(place, session, Some(prompt)).await
}

async fn prompt(
    State(service): App,
    Extension(tenant): Caller,
    Path(id): Path<String>,
    body: Body<Prompt>,
) -> Reply<Response> {
    let (prompt, place) = (text(body)?, service.runs.admit(&tenant)?);
    service.run(place, open(&service, &tenant, &id).await?, Some(prompt)).await
}

async fn resume(
    State(service): App,
    Extension(tenant): Caller,
    Path(id): Path<String>,
) -> Reply<Response> {
    let place = service.runs.admit(&tenant)?;
    service.run(place, open(&service, &tenant, &id).await?, None).await
}

/// The last answer that a run waits for resumes it.
async fn answer(
    State(service): App,
    Extension(tenant): Caller,
    Path((id, call)): Path<(String, String)>,
    body: Body<Answer>,
) -> Reply<Response> {
    let (Json(answer), place) = (body?, service.runs.admit(&tenant)?);
    let session = open(&service, &tenant, &id).await?;
    session.answer(&call, answer).await?;
    let pending = session.pending().await?;
    if pending.is_empty() {
        return service.run(place, session, None).await;
    }
    session.close().await?;
    Ok(Json(json!({ "pending": pending })).into_response())
}

/// A client can read a run's last event a moment before its session is closed, so this waits a little.
async fn open(service: &Service, tenant: &Tenant, id: &str) -> Result<Session, SessionError> {
    let sessions = tenant.sessions(&service.agent);
    for pause in [10, 40, 150, 300, 500, 1000] {
        match sessions.open(id).await {
            Err(SessionError::Store(StoreError::Busy { .. })) => {
                tokio::time::sleep(Duration::from_millis(pause)).await;
            }
            opened => return opened,
        }
    }
    sessions.open(id).await
}

async fn cancel(
    State(service): App,
    Extension(tenant): Caller,
    Path(id): Path<String>,
) -> Reply<StatusCode> {
    let id = tenant.sessions(&service.agent).info(id).await?.info.id;
    let idle = || Problem::new(StatusCode::CONFLICT, "the session has no run on this instance");
    service.runs.handle(&id).ok_or_else(idle)?.cancel();
    Ok(StatusCode::ACCEPTED)
}

#[derive(Deserialize)]
struct Start {
    #[serde(default)]
    from: u64,
}

async fn stream(
    State(service): App,
    Extension(tenant): Caller,
    Path(id): Path<String>,
    start: Parameters<Start>,
    headers: HeaderMap,
) -> Reply<Response> {
    let bad = || Problem::new(StatusCode::BAD_REQUEST, "Last-Event-ID must be an event's id");
    let from = match headers.get("last-event-id") {
        Some(last) => {
            let last = last.to_str().ok().and_then(|last| last.parse::<u64>().ok());
            last.and_then(|last| last.checked_add(1)).ok_or_else(bad)?
        }
        None => start?.from,
    };
    let id = tenant.sessions(&service.agent).info(id).await?.info.id;
    events::stream(service, &tenant, id, from)
}

async fn pending(State(service): App, Extension(tenant): Caller, Path(id): Path<String>) -> Reply {
    Ok(Json(json!({ "pending": tenant.sessions(&service.agent).pending(id).await? })))
}

async fn list(State(service): App, Extension(tenant): Caller, start: Parameters<Start>) -> Reply {
    let page = SessionQuery::default().with_page(start?.from.try_into().unwrap_or(usize::MAX), 100);
    let found = tenant.sessions(&service.agent).list(page).await?;
    Ok(Json(json!({ "sessions": Vec::from_iter(found.iter().map(|found| &found.info.id)) })))
}

async fn budget(Extension(tenant): Caller) -> Reply {
    let balance = tenant.budget.balance().await.map_err(Problem::unavailable)?;
    Ok(Json(json!({ "spent": balance.spent.tokens, "reserved": balance.reserved.tokens })))
}
