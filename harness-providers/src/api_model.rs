//! [`ApiModel`]: the model that the builder makes.

use std::sync::Arc;

use harness_core::model::{ModelError, ModelInfo, Reply, Request};
use harness_core::{Model, async_trait};

use crate::endpoint::{Endpoint, TieredEndpoint, whole_reply};
use crate::{Retry, RetryPolicy};

/// A model behind an HTTP API, with retry. Clones share their connections.
#[derive(Clone, Debug)]
pub struct ApiModel(Arc<TieredEndpoint>);

impl ApiModel {
    pub(crate) fn new(endpoint: Endpoint, retry: RetryPolicy) -> Self {
        Self(Arc::new(TieredEndpoint::new(Retry::new(endpoint).with_policy(retry))))
    }
}

#[async_trait]
impl Model for ApiModel {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        whole_reply(&*self.0, request).await
    }

    fn info(&self) -> ModelInfo {
        self.0.info()
    }

    fn delegates(&self) -> bool {
        true
    }
}
