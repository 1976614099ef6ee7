//! A session's events as SSE. The log is the truth and the live feed a short cut: a client that
//! reconnects, falls behind or asks another instance gets every logged event once, in order.

use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{self, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures::TryStreamExt;
use harness_core::session::Sessions;
use harness_core::{BoxError, Event, EventKind, SessionId};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::mpsc;

use crate::Service;
use crate::problem::Problem;
use crate::runs::Feed;
use crate::tenants::Tenant;

/// How often the log is read while its run is on another instance, or on none.
const POLL: Duration = Duration::from_millis(500);

struct Follower {
    sessions: Sessions,
    id: SessionId,
    /// The first position that the client has not had.
    next: u64,
    client: mpsc::Sender<Result<sse::Event, BoxError>>,
}

pub fn stream(
    service: Arc<Service>,
    tenant: &Tenant,
    id: SessionId,
    from: u64,
) -> Result<Response, Problem> {
    let permit = tenant.streams.take()?;
    let (client, mut body) = mpsc::channel(8);
    let sessions = tenant.sessions(&service.agent);
    let mut follower = Follower { sessions, id, next: from, client: client.clone() };
    tokio::spawn(async move {
        tokio::select! {
            () = client.closed() => {}
            followed = follower.follow(&service) => if let Err(error) = followed {
                // This breaks the connection, so that the client knows to reconnect.
                let _ = client.send(Err(error)).await;
            }
        }
        drop(permit);
    });
    let body = futures::stream::poll_fn(move |task| body.poll_recv(task));
    Ok(Sse::new(body).keep_alive(KeepAlive::default()).into_response())
}

impl Follower {
    /// Goes on until the client has the end of the session's last run.
    async fn follow(&mut self, service: &Service) -> Result<(), BoxError> {
        loop {
            // Listening starts before reading, so that nothing falls between the two.
            let feed = service.runs.feed(&self.id);
            let is_stopping = service.runs.is_stopping();
            let has_ended = self.replay().await?;
            match feed {
                Some(feed) => {
                    if self.listen(feed).await? {
                        return Ok(());
                    }
                }
                None if has_ended || is_stopping => return Ok(()),
                None => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Sends what the log has, and says whether that ends with the end of a run.
    async fn replay(&mut self) -> Result<bool, BoxError> {
        // From one earlier, as the client may have had that end already.
        let mut events = self.sessions.events(&self.id, self.next.saturating_sub(1)).await?;
        let mut has_ended = false;
        while let Some(event) = events.try_next().await? {
            has_ended = matches!(event.kind, EventKind::Ended { .. });
            if event.position >= self.next {
                self.send(&event).await?;
            }
        }
        Ok(has_ended)
    }

    /// Says whether it reached the end of the run, and did not fall behind.
    async fn listen(&mut self, mut feed: Feed) -> Result<bool, BoxError> {
        loop {
            let event = match feed.recv().await {
                Ok(event) => event,
                Err(RecvError::Lagged(_) | RecvError::Closed) => return Ok(false),
            };
            let has_ended = matches!(event.kind, EventKind::Ended { .. });
            // A run whose store failed has an end that is in no log, and at no position.
            if event.position >= self.next || (has_ended && !event.logged) {
                self.send(&event).await?;
                if has_ended {
                    return Ok(true);
                }
            }
        }
    }

    /// Only logged events have an id, so `Last-Event-ID` always names a place in the log.
    async fn send(&mut self, event: &Event) -> Result<(), BoxError> {
        let mut message = sse::Event::default();
        if event.logged {
            message = message.id(event.position.to_string());
            self.next = event.position + 1;
        }
        let message = message.data(serde_json::to_string(event)?);
        self.client.send(Ok(message)).await.map_err(|_| "the client has left".into())
    }
}
