//! Takes each of an editor's messages to its session.
//!
//! Requests are handled side by side, as a turn waits for answers that come in later messages.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use harness_core::SessionId;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::incoming::{self, SessionPlace, field};
use super::peer::{Peer, RpcError, messages};
use super::thread::{Start, Thread};
use super::view::View;
use super::{Server, Source, lock};

const MAX_SESSIONS: usize = 256;
const MAX_REQUESTS: usize = 4096;
/// For each step of the end: the runs, the sessions, and the last messages.
const GRACE: Duration = Duration::from_secs(8);

struct Connection<'a> {
    server: &'a Server,
    peer: Arc<Peer>,
    shows_notices: AtomicBool,
    threads: Mutex<HashMap<String, Arc<Thread>>>,
}

pub(super) async fn serve(
    server: &Server,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let ((peer, outbox), (shows_notices, threads)) = (Peer::new(), Default::default());
    let connection = Connection { server, peer: Arc::new(peer), shows_notices, threads };
    let mut reading = pin!(connection.read(input, stop));
    let mut writing = pin!(connection.peer.write(outbox, output));
    let (read, written) = tokio::select! {
        read = &mut reading => {
            connection.peer.finish();
            let unread = |_| Err(io::Error::other("the editor has stopped reading"));
            (read, timeout(GRACE, writing).await.unwrap_or_else(unread))
        }
        written = &mut writing => {
            connection.peer.hang_up();
            (reading.await, written)
        }
    };
    // An editor that quits closes both ends at once.
    read.and(written.or_else(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    }))
}

impl Connection<'_> {
    async fn read(
        &self,
        input: impl AsyncRead + Unpin,
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let (mut messages, mut stop) = (pin!(messages(input)), pin!(stop));
        // Each is first polled in its turn, so a cancel finds the prompt that came before it.
        let mut handlers = FuturesUnordered::new();
        let ending = loop {
            tokio::select! {
                () = &mut stop => break Ok(()),
                () = self.peer.gone() => break Ok(()),
                Some(()) = handlers.next() => {}
                message = messages.next() => match message {
                    Some(Ok(message)) => handlers.push(self.handle(message)),
                    Some(Err(error)) => break Err(error),
                    None => break Ok(()),
                },
            }
            if handlers.len() > MAX_REQUESTS {
                break Err(io::Error::other(format!("over {MAX_REQUESTS} requests are open")));
            }
        };
        self.peer.hang_up();
        // A request that takes longer is dropped. Its session's log stays usable.
        let _ = timeout(GRACE, handlers.count()).await;
        let threads = std::mem::take(&mut *lock(&self.threads));
        let _ = timeout(GRACE, join_all(threads.values().map(|thread| thread.close()))).await;
        ending
    }

    async fn handle(&self, message: Result<Value, RpcError>) {
        let message = match message {
            Ok(message) => message,
            Err(fault) => return self.peer.respond(&Value::Null, Err(fault)),
        };
        let params = &message["params"];
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => {
                let result = self.answer(method, params).await;
                let opened = match (method, &result) {
                    ("session/new", Ok(result)) => self.thread(result).ok(),
                    ("session/load" | "session/resume", Ok(_)) => self.thread(params).ok(),
                    _ => None,
                };
                self.peer.respond(id, result);
                // An editor drops news of a session that it does not know yet.
                opened.inspect(|thread| thread.send_changes());
            }
            (Some("session/cancel"), None) => drop(self.thread(params).map(|it| it.cancel())),
            (Some(_), None) => {}
            (None, _) if message.get("result").or(message.get("error")).is_some() => {
                self.peer.take_response(message);
            }
            (None, id) => {
                let fault = RpcError(RpcError::NOT_A_REQUEST, "the message has no method".into());
                self.peer.respond(id.unwrap_or(&Value::Null), Err(fault));
            }
        }
    }

    async fn answer(&self, method: &str, params: &Value) -> Result<Value, RpcError> {
        match method {
            "initialize" => Ok(self.initialize(params)),
            "session/new" => {
                let id = SessionId::random().to_string();
                let mut opened = self.open(&id, params, Start::New).await?;
                opened["sessionId"] = id.into();
                Ok(opened)
            }
            "session/load" | "session/resume" => {
                let id: String = field(params, "sessionId")?;
                let start = if method == "session/load" { Start::Load } else { Start::Resume };
                self.open(&id, params, start).await
            }
            "session/prompt" => {
                let thread = self.thread(params)?;
                let prompt = incoming::prompt(params, thread.view.root())?;
                Ok(json!({"stopReason": thread.prompt(prompt).await?}))
            }
            "session/set_mode" => {
                self.thread(params)?.set_mode(&field::<String>(params, "modeId")?)?;
                Ok(json!({}))
            }
            "session/close" => {
                let thread = self.thread(params)?;
                lock(&self.threads).remove(thread.view.id());
                thread.close().await?;
                Ok(json!({}))
            }
            _ => Err(RpcError(RpcError::NO_SUCH_METHOD, format!("there is no method {method}"))),
        }
    }

    /// Whichever version the editor asks for, it is told of ours and may then leave.
    fn initialize(&self, params: &Value) -> Value {
        let shows_notices = params["clientCapabilities"]["session"]["notices"].is_object();
        self.shows_notices.store(shows_notices, Ordering::Relaxed);
        let mut sessions = json!({"resume": {}, "close": {}});
        if matches!(self.server.source, Source::Coding { .. }) {
            sessions["additionalDirectories"] = json!({});
        }
        json!({
            "protocolVersion": 1,
            "agentInfo": {"name": "harness", "version": env!("CARGO_PKG_VERSION")},
            "authMethods": [],
            "agentCapabilities": {
                "loadSession": true,
                "promptCapabilities": {"image": true, "embeddedContext": true},
                "mcpCapabilities": {"http": true},
                "sessionCapabilities": sessions,
            },
        })
    }

    async fn open(&self, id: &str, params: &Value, mut start: Start) -> Result<Value, RpcError> {
        let place = SessionPlace::of(params)?;
        // The editor may have other servers for it now.
        let earlier = lock(&self.threads).remove(id);
        if let Some(earlier) = earlier {
            if !earlier.is_stored() {
                start = Start::New;
            }
            earlier.close().await?;
        }
        if lock(&self.threads).len() >= MAX_SESSIONS {
            return Err(RpcError::failed(format!("{MAX_SESSIONS} sessions are open; close one")));
        }
        let shows_notices = self.shows_notices.load(Ordering::Relaxed);
        let view = View::new(self.peer.clone(), id, &place.folder, shows_notices);
        let thread = Thread::open(self.server.clone(), view, place, start).await?;
        let modes = thread.modes();
        lock(&self.threads).insert(id.into(), Arc::new(thread));
        Ok(modes.map_or(json!({}), |modes| json!({"modes": modes})))
    }

    fn thread(&self, params: &Value) -> Result<Arc<Thread>, RpcError> {
        let id: String = field(params, "sessionId")?;
        let unknown = || RpcError(RpcError::NOT_FOUND, format!("session {id} is not open"));
        lock(&self.threads).get(&id).cloned().ok_or_else(unknown)
    }
}
