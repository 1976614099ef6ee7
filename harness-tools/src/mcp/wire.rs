//! Stands between a transport and rmcp, which would start a task for all that a server sends
//! unasked. Only answers get through, so a flood takes bounded memory.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rmcp::model::{
    ClientJsonRpcMessage, ClientResult, CustomResult, ErrorCode, ErrorData, JsonRpcMessage,
    ProgressNotificationParam, ProgressToken, RequestId, ServerJsonRpcMessage, ServerNotification,
    ServerRequest,
};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::elicit::{self, Asked, Listeners};
use super::notices::Notices;
use crate::lock;

/// Replies that may wait for a server to read them. Its further requests get none.
const MAX_REPLIES: usize = 16;
const MAX_REMEMBERED: usize = 1024;

/// What a connection and its transport both know.
pub(super) struct Shared {
    pub(super) notices: Arc<Notices>,
    /// How the connection ended, as a predicate: "exited".
    pub(super) ending: OnceLock<String>,
    /// Where the latest progress of each open request goes.
    pub(super) progress: Mutex<HashMap<ProgressToken, watch::Sender<String>>>,
    /// Whether the server was told that it may ask the user.
    pub(super) may_ask: bool,
    pub(super) listeners: Listeners,
}

type Answer = (RequestId, Value, OwnedSemaphorePermit);

pub(super) struct Wire<T> {
    transport: T,
    shared: Arc<Shared>,
    replies: Arc<Semaphore>,
    /// What the user has answered, on its way to the server.
    answers: (mpsc::UnboundedSender<Answer>, mpsc::UnboundedReceiver<Answer>),
    pace: Pace,
    /// Our requests that have no answer yet, oldest first.
    unanswered: VecDeque<RequestId>,
}

impl<T> Wire<T> {
    pub(super) fn new(transport: T, shared: Arc<Shared>) -> Self {
        let pace = Pace::new(shared.notices.clone());
        let replies = Arc::new(Semaphore::new(MAX_REPLIES));
        let answers = mpsc::unbounded_channel();
        Self { transport, shared, replies, answers, pace, unanswered: VecDeque::new() }
    }

    fn ask(&self, id: RequestId, request: &ServerRequest, permit: OwnedSemaphorePermit) {
        let (params, replies) = (json!(request)["params"].take(), self.answers.0.clone());
        let asked = Asked { params, request: Some((id.clone(), permit)), replies };
        if let Err(why) = self.shared.listeners.route(&id, asked) {
            self.shared.notices.add(format_args!("asked a question that got no answer, as {why}"));
        }
    }

    fn report(&self, update: &ProgressNotificationParam) {
        if let Some(call) = lock(&self.shared.progress).get(&update.progress_token) {
            let total = update.total.map(|total| format!("/{total}")).unwrap_or_default();
            let message = update.message.as_deref().unwrap_or_default();
            call.send_replace(format!("{}{total} {message}", update.progress));
        }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Wire<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(request) = &message {
            self.pace.allow_an_answer();
            if self.unanswered.len() == MAX_REMEMBERED {
                self.unanswered.pop_front();
            }
            self.unanswered.push_back(request.id.clone());
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            self.pace.wait().await;
            let received = tokio::select! {
                biased;
                Some((id, result, permit)) = self.answers.1.recv() => {
                    let result = ClientResult::CustomResult(CustomResult::new(result));
                    let sent = self.transport.send(JsonRpcMessage::response(result, id));
                    tokio::spawn(async move { drop((sent.await, permit)) });
                    continue;
                }
                received = self.transport.receive() => received,
            };
            let Some(message) = received else {
                self.shared.ending.get_or_init(|| "closed the connection".into());
                return None;
            };
            self.pace.count();
            match message {
                JsonRpcMessage::Notification(notice) => {
                    if let ServerNotification::ProgressNotification(update) = notice.notification {
                        self.report(&update.params);
                    }
                }
                JsonRpcMessage::Request(request) => {
                    let Ok(permit) = self.replies.clone().try_acquire_owned() else { continue };
                    if self.shared.may_ask && request.request.method() == elicit::METHOD {
                        self.ask(request.id, &request.request, permit);
                        continue;
                    }
                    let reply = if let ServerRequest::PingRequest(_) = request.request {
                        JsonRpcMessage::response(ClientResult::empty(()), request.id)
                    } else {
                        let error =
                            ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "not offered", None);
                        JsonRpcMessage::error(error, Some(request.id))
                    };
                    let sent = self.transport.send(reply);
                    tokio::spawn(async move { drop((sent.await, permit)) });
                }
                JsonRpcMessage::Response(response) => {
                    self.unanswered.retain(|id| *id != response.id);
                    return Some(JsonRpcMessage::Response(response));
                }
                JsonRpcMessage::Error(mut error) => {
                    // A server that turns a request away unread gives no id, and does so at once.
                    error.id = error.id.or_else(|| self.unanswered.back().cloned());
                    self.unanswered.retain(|id| Some(id) != error.id.as_ref());
                    return Some(JsonRpcMessage::Error(error));
                }
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}

/// Slows the reading of a server that floods, so that it does not take a core.
pub(super) struct Pace {
    notices: Arc<Notices>,
    /// How many more messages are read at full speed.
    allowance: f64,
    counted: Instant,
    has_warned: bool,
}

impl Pace {
    const BURST: f64 = 5_000.0;
    const PER_SECOND: f64 = 100.0;
    /// How many are read after each pause of a millisecond.
    const PER_PAUSE: f64 = 5.0;

    pub(super) fn new(notices: Arc<Notices>) -> Self {
        Self { notices, allowance: Self::BURST, counted: Instant::now(), has_warned: false }
    }

    pub(super) fn count(&mut self) {
        let since = std::mem::replace(&mut self.counted, Instant::now()).elapsed();
        self.allowance =
            Self::BURST.min(self.allowance + since.as_secs_f64() * Self::PER_SECOND) - 1.0;
    }

    fn allow_an_answer(&mut self) {
        self.allowance += 1.0;
    }

    pub(super) async fn wait(&mut self) {
        if self.allowance < 0.0 {
            if !std::mem::replace(&mut self.has_warned, true) {
                self.notices.add("sends a flood of output, which is now read slowly");
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
            self.allowance += Self::PER_PAUSE;
        }
    }
}
