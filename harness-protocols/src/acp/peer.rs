//! JSON-RPC with the editor, one message a line.

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::Stream;
use harness_core::session::SessionError;
use harness_core::store::StoreError;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot, watch};

use super::lock;

const MAX_LINE_BYTES: usize = 64 << 20;
/// A run waits while the editor is this far behind.
const MAX_BACKLOG_BYTES: usize = 4 << 20;

/// Why a request is refused: a code of the protocol's, and words for the person.
pub(super) struct RpcError(pub(super) i32, pub(super) String);

impl RpcError {
    pub(super) const NOT_JSON: i32 = -32700;
    pub(super) const NOT_A_REQUEST: i32 = -32600;
    pub(super) const NO_SUCH_METHOD: i32 = -32601;
    pub(super) const NOT_FOUND: i32 = -32002;

    pub(super) fn invalid(problem: impl ToString) -> Self {
        Self(-32602, problem.to_string())
    }

    pub(super) fn failed(problem: impl ToString) -> Self {
        Self(-32603, problem.to_string())
    }
}

impl From<SessionError> for RpcError {
    fn from(error: SessionError) -> Self {
        match error {
            SessionError::Store(StoreError::NotFound { .. }) | SessionError::InvalidId(_) => {
                Self(Self::NOT_FOUND, error.to_string())
            }
            error => Self::failed(error),
        }
    }
}

/// The editor. Sending never waits, so messages leave in the order in which they were made.
pub(super) struct Peer {
    /// `None` is the end.
    lines: mpsc::UnboundedSender<Option<String>>,
    backlog: watch::Sender<usize>,
    is_gone: watch::Sender<bool>,
    asked: AtomicU64,
    unanswered: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
}

pub(super) struct Outbox(mpsc::UnboundedReceiver<Option<String>>);

/// Withdraws a request when nobody waits for its answer any more.
struct PendingRequest<'a>(&'a Peer, u64);

impl Drop for PendingRequest<'_> {
    fn drop(&mut self) {
        if lock(&self.0.unanswered).remove(&self.1).is_some() {
            self.0.notify("$/cancel_request", json!({"requestId": self.1}));
        }
    }
}

impl Peer {
    pub(super) fn new() -> (Self, Outbox) {
        let (lines, outbox) = mpsc::unbounded_channel();
        let (backlog, is_gone, asked, unanswered) = Default::default();
        (Self { lines, backlog, is_gone, asked, unanswered }, Outbox(outbox))
    }

    pub(super) fn notify(&self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub(super) fn respond(&self, id: &Value, result: Result<Value, RpcError>) {
        self.send(match result {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(RpcError(code, message)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        });
    }

    /// Gives the whole response, which has a `result` or an `error`.
    pub(super) async fn request(&self, method: &str, params: Value) -> Value {
        let asked = PendingRequest(self, self.asked.fetch_add(1, Ordering::Relaxed));
        let (sender, response) = oneshot::channel();
        lock(&self.unanswered).insert(asked.1, sender);
        self.send(json!({"jsonrpc": "2.0", "id": asked.1, "method": method, "params": params}));
        response.await.unwrap_or_default()
    }

    /// One that comes after its request was withdrawn has no use.
    pub(super) fn take_response(&self, response: Value) {
        let asker = response["id"].as_u64().and_then(|id| lock(&self.unanswered).remove(&id));
        if let Some(asker) = asker {
            drop(asker.send(response));
        }
    }

    fn send(&self, message: Value) {
        let line = format!("{message}\n");
        self.backlog.send_modify(|bytes| *bytes += line.len());
        drop(self.lines.send(Some(line)));
    }

    pub(super) async fn has_room(&self) {
        drop(self.backlog.subscribe().wait_for(|bytes| *bytes < MAX_BACKLOG_BYTES).await);
    }

    pub(super) fn hang_up(&self) {
        self.is_gone.send_replace(true);
    }

    pub(super) async fn gone(&self) {
        drop(self.is_gone.subscribe().wait_for(|is_gone| *is_gone).await);
    }

    /// Has [`write`](Self::write) return once all that was sent is written.
    pub(super) fn finish(&self) {
        drop(self.lines.send(None));
    }

    pub(super) async fn write(
        &self,
        Outbox(mut lines): Outbox,
        mut output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut waiting = Vec::new();
        while !waiting.contains(&None) {
            waiting.clear();
            lines.recv_many(&mut waiting, 256).await;
            let text: String = waiting.iter().flatten().map(String::as_str).collect();
            output.write_all(text.as_bytes()).await?;
            output.flush().await?;
            self.backlog.send_modify(|bytes| *bytes -= text.len());
        }
        Ok(())
    }
}

/// The editor's messages. A bad line costs only itself.
pub(super) fn messages(
    input: impl AsyncRead + Unpin,
) -> impl Stream<Item = io::Result<Result<Value, RpcError>>> {
    futures::stream::try_unfold(BufReader::new(input), |mut input| async move {
        let (mut line, mut is_too_long) = (Vec::new(), false);
        loop {
            line.clear();
            let read =
                (&mut input).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await?;
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            let message = if read == MAX_LINE_BYTES && !line.ends_with(b"\n") {
                is_too_long = true;
                continue;
            } else if is_too_long {
                let problem = format!("a message may have {} MiB", MAX_LINE_BYTES >> 20);
                Err(RpcError(RpcError::NOT_A_REQUEST, problem))
            } else if read == 0 {
                return Ok(None);
            } else if text.is_empty() {
                continue;
            } else {
                serde_json::from_slice(text).map_err(|error| {
                    RpcError(RpcError::NOT_JSON, format!("it is not JSON: {error}"))
                })
            };
            return Ok(Some((message, input)));
        }
    })
}
