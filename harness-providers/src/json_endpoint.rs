//! A model's server, for the crates that send it something other than a conversation.

use harness_core::model::{ModelError, ModelInfo, Request};
use serde_json::Value;

use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::{ConfigError, ModelBuilder, Retry};

/// Posts JSON with a model's key, headers, body fields, limits, retries and wording of errors.
#[derive(Debug)]
pub struct JsonEndpoint {
    endpoint: Endpoint,
    retry: Retry<()>,
}

impl JsonEndpoint {
    /// Checks the settings and reads the key. Nothing is sent.
    pub fn new(model: ModelBuilder) -> Result<Self, ConfigError> {
        let retry = Retry::new(()).with_policy(model.retry);
        Ok(Self { endpoint: model.endpoint()?, retry })
    }

    /// Sets the path that is posted to, from that of the base URL.
    #[must_use]
    pub fn at(mut self, path: impl FnOnce(&str) -> String) -> Self {
        let Endpoint { url, format, target, .. } = &mut self.endpoint;
        let conversation = format!("/{}", format.path(&target.model).0.join("/"));
        url.set_path(&path(url.path().trim_end_matches(&conversation)));
        self
    }

    /// The part of the model's name before the first slash.
    pub fn provider(&self) -> &str {
        self.endpoint.target.preset.name
    }

    /// The rest, which is what the server calls it.
    pub fn model(&self) -> &str {
        &self.endpoint.target.model
    }

    /// What is known of the model.
    pub fn info(&self) -> &ModelInfo {
        &self.endpoint.info
    }

    /// Gives what `read` makes of the answer. Where it makes nothing, the answer is broken.
    pub async fn post<T>(
        &self,
        mut body: Value,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, ModelError> {
        if let Some(fields) = body.as_object_mut() {
            crate::wire::merge(fields, &self.endpoint.target.extra_fields);
        }
        let other = || Failure::broken("it is not what this endpoint answers; check the base URL");
        let read = |answer: Value| read(&answer).ok_or_else(|| other().permanent());
        let run_request = Request::new([]);
        self.retry
            .with_retries(&run_request, || self.endpoint.exchange(&run_request, &body, read))
            .await
    }
}
