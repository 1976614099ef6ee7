//! Finds the call that a question belongs to, where a server sends it as a request of its own.
//!
//! Such a request does not name its call. Runs share a connection, so a question that could be
//! another session's is put to nobody.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use rmcp::model::RequestId;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::{Caller, cancelled};
use crate::lock;

const MAX_ORIGINS: usize = 1024;

/// A question, which is answered when it is dropped.
pub(in crate::mcp) struct ServerQuestion {
    pub(in crate::mcp) params: Value,
    /// Its id, and its place among the replies that may wait.
    pub(in crate::mcp) request: Option<(RequestId, OwnedSemaphorePermit)>,
    pub(in crate::mcp) replies: mpsc::UnboundedSender<(RequestId, Value, OwnedSemaphorePermit)>,
}

impl ServerQuestion {
    fn reply(&mut self, result: Value) {
        if let Some((id, permit)) = self.request.take() {
            let _ = self.replies.send((id, result, permit));
        }
    }
}

impl Drop for ServerQuestion {
    fn drop(&mut self) {
        self.reply(cancelled());
    }
}

/// The open calls of one connection.
#[derive(Default)]
pub(in crate::mcp) struct OpenCalls {
    calls: Mutex<Vec<Weak<Call>>>,
    /// For a question that came over HTTP, the request in whose stream it came.
    origins: Mutex<HashMap<RequestId, RequestId>>,
}

pub(in crate::mcp) struct Call {
    session: String,
    /// Unset for the moment that it takes to send the request.
    pub(in crate::mcp) id: OnceLock<RequestId>,
    questions: mpsc::UnboundedSender<ServerQuestion>,
}

impl OpenCalls {
    /// The future answers the call's questions, one at a time, for as long as the call is kept.
    pub(in crate::mcp) fn add<'a>(
        &self,
        caller: Caller<'a>,
    ) -> (Arc<Call>, impl Future<Output = Infallible> + use<'a>) {
        let (questions, mut waiting) = mpsc::unbounded_channel::<ServerQuestion>();
        let session = caller.context.session().id().to_string();
        let call = Arc::new(Call { session, id: OnceLock::new(), questions });
        let mut calls = lock(&self.calls);
        calls.retain(|call| call.strong_count() > 0);
        calls.push(Arc::downgrade(&call));
        let answering = async move {
            while let Some(mut question) = waiting.recv().await {
                let result = caller.answer(&question.params).await;
                question.reply(result);
            }
            std::future::pending().await
        };
        (call, answering)
    }

    pub(in crate::mcp) fn note_origin(&self, question: RequestId, call: RequestId) {
        let mut origins = lock(&self.origins);
        if origins.len() == MAX_ORIGINS {
            origins.clear();
        }
        origins.insert(question, call);
    }

    /// The error says why nobody is asked.
    pub(in crate::mcp) fn route(
        &self,
        id: &RequestId,
        question: ServerQuestion,
    ) -> Result<(), &'static str> {
        let mut calls = Vec::from_iter(lock(&self.calls).iter().filter_map(Weak::upgrade));
        if let Some(origin) = lock(&self.origins).remove(id) {
            let is_known = calls.iter().any(|call| call.id.get() == Some(&origin));
            calls.retain(|call| call.id.get() == is_known.then_some(&origin));
        }
        let first = calls.first().ok_or("it came outside a tool's call")?;
        if calls.iter().any(|call| call.session != first.session) {
            return Err("several sessions were calling the server, and it could be any one's");
        }
        first.questions.send(question).map_err(|_| "its call had ended")
    }
}
