//! Stands between a transport and rmcp, which would start a task for all that a server sends
//! unasked. Only answers get through, so a flood takes bounded memory.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use rmcp::model::{
    ClientJsonRpcMessage, ClientResult, CustomResult, ErrorCode, ErrorData, JsonRpcMessage,
    ProgressNotificationParam, ProgressToken, RequestId, ServerJsonRpcMessage, ServerNotification,
    ServerRequest,
};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::elicit::{self, OpenCalls, ServerQuestion};
use super::notices::Notices;
use super::throttle::Throttle;
use crate::lock;

/// Replies that may wait for a server to read them. Its further requests get none.
const MAX_REPLIES: usize = 16;
const MAX_REMEMBERED: usize = 1024;

/// What a connection and its transport both know.
pub(super) struct ConnectionState {
    pub(super) notices: Arc<Notices>,
    /// How the connection ended, as a predicate: "exited".
    pub(super) ending: OnceLock<String>,
    /// Where the latest progress of each open request goes.
    pub(super) progress: Mutex<HashMap<ProgressToken, watch::Sender<String>>>,
    /// Whether the server was told that it may ask the user.
    pub(super) may_ask: bool,
    pub(super) open_calls: OpenCalls,
}

type Answer = (RequestId, Value, OwnedSemaphorePermit);

pub(super) struct Filter<T> {
    transport: T,
    shared: Arc<ConnectionState>,
    replies: Arc<Semaphore>,
    /// What the user has answered, on its way to the server.
    answers: (mpsc::UnboundedSender<Answer>, mpsc::UnboundedReceiver<Answer>),
    throttle: Throttle,
    /// Our requests that have no answer yet, oldest first.
    unanswered: VecDeque<RequestId>,
}

impl<T> Filter<T> {
    pub(super) fn new(transport: T, shared: Arc<ConnectionState>) -> Self {
        let throttle = Throttle::new(shared.notices.clone());
        let replies = Arc::new(Semaphore::new(MAX_REPLIES));
        let answers = mpsc::unbounded_channel();
        Self { transport, shared, replies, answers, throttle, unanswered: VecDeque::new() }
    }

    fn ask(&self, id: RequestId, request: &ServerRequest, permit: OwnedSemaphorePermit) {
        let (params, replies) = (json!(request)["params"].take(), self.answers.0.clone());
        let question = ServerQuestion { params, request: Some((id.clone(), permit)), replies };
        if let Err(why) = self.shared.open_calls.route(&id, question) {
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

impl<T: Transport<RoleClient>> Transport<RoleClient> for Filter<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(request) = &message {
            self.throttle.allow_an_answer();
            if self.unanswered.len() == MAX_REMEMBERED {
                self.unanswered.pop_front();
            }
            self.unanswered.push_back(request.id.clone());
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            self.throttle.wait().await;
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
            self.throttle.count();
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
