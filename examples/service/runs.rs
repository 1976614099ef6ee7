//! The runs under way. Each is a task of its own, which no client can slow or stop by leaving.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use harness_core::{Event, EventKind, Run, RunHandle, Session, SessionId, Task};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, broadcast, oneshot, watch};

use crate::Service;
use crate::problem::Problem;
use crate::tenants::Tenant;

/// A reader that falls further behind than this catches up from the log.
const LIVE_EVENTS: usize = 256;
/// At shutdown, how long a run has to finish its turn.
const GRACE: Duration = Duration::from_secs(10);

pub type Feed = broadcast::Receiver<Arc<Event>>;

#[derive(Default)]
pub struct Runs {
    live: Mutex<HashMap<SessionId, Live>>,
    /// Each run holds a receiver, so the channel closes with the last of them.
    stopping: watch::Sender<bool>,
}

struct Live {
    handle: RunHandle,
    events: broadcast::Sender<Arc<Event>>,
}

/// Leave to start one run.
pub struct Place {
    tenant: Arc<Tenant>,
    stopping: watch::Receiver<bool>,
    _permit: OwnedSemaphorePermit,
}

impl Runs {
    pub fn admit(&self, tenant: &Arc<Tenant>) -> Result<Place, Problem> {
        let stopping = self.stopping.subscribe();
        if self.is_stopping() {
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the service is stopping"));
        }
        Ok(Place { tenant: tenant.clone(), stopping, _permit: tenant.runs.take()? })
    }

    pub fn handle(&self, id: &SessionId) -> Option<RunHandle> {
        Some(self.live().get(id)?.handle.clone())
    }

    pub fn feed(&self, id: &SessionId) -> Option<Feed> {
        Some(self.live().get(id)?.events.subscribe())
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    /// Admits no more runs, and waits until the others have wound down and closed their sessions.
    pub async fn stop(&self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }

    fn live(&self) -> MutexGuard<'_, HashMap<SessionId, Live>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Service {
    /// Starts a run, or with no prompt resumes one. It answers once the start is in the log.
    pub async fn run(
        self: &Arc<Self>,
        mut place: Place,
        session: Session,
        prompt: Option<String>,
    ) -> Result<Response, Problem> {
        let (id, from) = (session.id().clone(), session.context().position());
        let task = match prompt {
            Some(prompt) => Task::new(prompt).session(&session),
            None => Task::resume(&session),
        };
        let mut run = self.agent.run(task.budget(place.tenant.budget.clone()));
        let events = broadcast::Sender::new(LIVE_EVENTS);
        self.runs.live().insert(id.clone(), Live { handle: run.handle(), events: events.clone() });

        let (service, (started, has_started)) = (self.clone(), oneshot::channel());
        tokio::spawn(async move {
            let ended = relay(&mut run, &events, started, &mut place.stopping).await;
            service.runs.live().remove(session.id());
            // Boxed, or every run would hold room for it from the start.
            if let Err(error) = Box::pin(service.agent.close(session)).await {
                eprintln!("warning: {error}");
            }
            // Last, so that a client who sees it finds the session free.
            drop(ended.map(|ended| events.send(ended.into())));
            drop(place);
        });
        let refused = |reason| Problem::new(StatusCode::CONFLICT, reason);
        has_started.await.map_err(Problem::unavailable)?.map_err(refused)?;
        Ok((StatusCode::ACCEPTED, Json(json!({ "session": id, "from": from }))).into_response())
    }
}

/// Passes on every event but the last, which it returns. Sending never waits for a reader.
async fn relay(
    run: &mut Run,
    events: &broadcast::Sender<Arc<Event>>,
    started: oneshot::Sender<Result<(), String>>,
    stopping: &mut watch::Receiver<bool>,
) -> Option<Event> {
    let (handle, is_stopping) = (run.handle(), stopping.clone());
    let mut out_of_grace = pin!(async {
        drop(stopping.wait_for(|stopping| *stopping).await);
        tokio::time::sleep(GRACE).await;
        handle.cancel();
        std::future::pending().await
    });
    let (mut started, mut open_calls) = (Some(started), HashSet::new());
    loop {
        let event = tokio::select! {
            event = run.next() => event?,
            never = &mut out_of_grace => never,
        };
        match &event.kind {
            EventKind::Started { .. } => drop(started.take().map(|to| to.send(Ok(())))),
            EventKind::Reply { reply, .. } => {
                open_calls.extend(reply.message.calls().map(|call| call.id.clone()));
            }
            EventKind::CallStarted { call_id, .. } => drop(open_calls.insert(call_id.clone())),
            // The run waits for its reader, so this stops it between turns, with nothing cut short.
            EventKind::CallFinished { result, .. } => {
                open_calls.remove(&result.id);
                if open_calls.is_empty() && *is_stopping.borrow() {
                    handle.cancel();
                }
            }
            EventKind::Ended { reason, .. } => {
                drop(started.map(|to| to.send(Err(reason.clone()))));
                return Some(event);
            }
            _ => {}
        }
        let _ = events.send(event.into());
    }
}
