//! [`ScriptedModel`]: a model that gives prepared replies.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::model::{ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use crate::{Model, RunContext, Usage, lock, message::check_history};

/// A model that gives prepared replies in order, and keeps the requests that it saw. Clones share
/// both.
///
/// Like a real provider, it refuses an invalid history. It fails when its replies run out.
///
/// ```
/// use harness_core::model::{Reply, Request};
/// use harness_core::{Model, testing::ScriptedModel};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let model = ScriptedModel::new([Reply::text("Hello.")]);
/// let reply = model.respond(Request::new(["Hi".into()])).await.unwrap();
/// assert_eq!(reply.message.text(), "Hello.");
/// assert_eq!(model.requests()[0].messages()[0].text(), "Hi");
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ScriptedModel {
    info: ModelInfo,
    script: Arc<Mutex<VecDeque<Result<Reply, ModelError>>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl ScriptedModel {
    /// Gives `replies` in order. One that has no usage reports its request's estimated size.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let script = Arc::new(Mutex::new(replies.into_iter().map(Ok).collect()));
        Self { info: ModelInfo::new("scripted"), script, requests: Arc::default() }
    }

    /// Adds a reply to the end of the script.
    pub fn then(self, reply: Reply) -> Self {
        lock(&self.script).push_back(Ok(reply));
        self
    }

    /// Adds a failure to the end of the script.
    pub fn then_fail(self, error: ModelError) -> Self {
        lock(&self.script).push_back(Err(error));
        self
    }

    /// Sets its name, window and price.
    pub fn with_info(self, info: ModelInfo) -> Self {
        Self { info, ..self }
    }

    /// Every request so far, apart from its [run](Request::run), which is not kept.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.requests).clone()
    }
}

#[async_trait]
impl Model for ScriptedModel {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        // The run holds this model, so keeping it would free neither.
        let kept = Request { run: RunContext::detached(), listener: None, ..request.clone() };
        lock(&self.requests).push(kept);
        check_history(request.messages())
            .map_err(|error| ModelError::new(ModelErrorKind::Other, error.to_string()))?;
        let next = lock(&self.script).pop_front();
        let mut reply = next.ok_or_else(|| {
            ModelError::new(ModelErrorKind::Other, "the script has no more replies")
        })??;
        let input = request.messages().iter().map(|message| message.estimated_tokens()).sum();
        reply.usage.get_or_insert(Usage::new(input, reply.message.estimated_tokens()));
        Ok(reply)
    }

    fn info(&self) -> ModelInfo {
        self.info.clone()
    }
}
