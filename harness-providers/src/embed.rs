//! Embeddings from OpenAI, and from the servers that imitate it.

use std::sync::Arc;

use harness_core::embed::{EmbedRequest, Embeddings};
use harness_core::model::{ModelError, ModelErrorKind, Request};
use harness_core::{Embedder, Spend, Usage, async_trait};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::failure::{Failure, Fallible};
use crate::preset::Api;
use crate::{ConfigError, Retry, RetryPolicy};

/// Text Embeddings Inference takes no more in one request, unless it is told to.
const BATCH_TEXTS: usize = 32;

/// An embedding model behind an HTTP API, with retry. Clones share their connections.
///
/// ```no_run
/// let embedder = harness_providers::model("ollama/nomic-embed-text").build_embedder()?;
/// # Ok::<(), harness_providers::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ApiEmbedder(Arc<Retry<Endpoint>>);

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl ApiEmbedder {
    /// Turns the endpoint for a conversation into the one for embeddings beside it.
    pub(crate) fn new(mut endpoint: Endpoint, retry: RetryPolicy) -> Result<Self, ConfigError> {
        let preset = endpoint.target.preset;
        if !matches!(preset.api, Api::Chat | Api::Responses) {
            let problem = "has no embeddings in OpenAI's format; use openai, ollama, or openai-chat with a base URL";
            return Err(ConfigError::invalid(format!("the provider {}", preset.name), problem));
        }
        let conversation = format!("/{}", endpoint.format.path("").0.join("/"));
        let base = endpoint.url.path().trim_end_matches(&conversation);
        let path = format!("{}/embeddings", base.trim_end_matches("/embeddings"));
        endpoint.url.set_path(&path);
        Ok(Self(Arc::new(Retry::new(endpoint).with_policy(retry))))
    }

    async fn batch(
        &self,
        run_request: &Request,
        texts: &[String],
    ) -> Result<Embeddings, ModelError> {
        let endpoint = self.0.inner();
        // OpenAI refuses an empty text.
        let input: Vec<_> = texts.iter().map(|it| if it.is_empty() { " " } else { it }).collect();
        let mut body = endpoint.target.extra_fields.clone();
        body.entry("model").or_insert(json!(endpoint.target.model));
        body.entry("encoding_format").or_insert(json!("float"));
        body.insert("input".into(), json!(input));
        body.retain(|_, value| !value.is_null());
        let body = Value::Object(body);
        let read = |mut answer: Value| {
            let counts = ["prompt_tokens", "total_tokens"].map(|it| answer["usage"][it].as_u64());
            let usage = Usage::new(counts.into_iter().flatten().next().unwrap_or(0), 0);
            let data = answer.get_mut("data").map(Value::take).unwrap_or_default();
            let spend = Spend::new(usage, endpoint.info.price);
            Ok(Embeddings::new(vectors(data, texts.len())?).with_spend(spend))
        };
        self.0.with_retries(run_request, || endpoint.exchange(run_request, &body, read)).await
    }
}

/// Servers may answer in any order.
fn vectors(data: Value, count: usize) -> Fallible<Vec<Vec<f32>>> {
    let wrong = |detail: String| Failure::broken(detail).permanent();
    let mut items: Vec<Item> = serde_json::from_value(data)
        .map_err(|error| wrong(format!("its `data` is no list of embeddings ({error})")))?;
    items.sort_by_key(|item| item.index);
    let is_in_place = |(at, item): (usize, &Item)| item.index.is_none_or(|index| index == at);
    if items.len() != count || !items.iter().enumerate().all(is_in_place) {
        return Err(wrong(format!("it does not hold one embedding for each of {count} texts")));
    }
    Ok(items.into_iter().map(|item| item.embedding).collect())
}

#[async_trait]
impl Embedder for ApiEmbedder {
    async fn embed(&self, request: EmbedRequest) -> Result<Embeddings, ModelError> {
        let run_request = request.run().map_or_else(|| Request::new([]), |run| run.new_request([]));
        let mut all = Embeddings::new(Vec::new());
        for texts in request.texts().chunks(BATCH_TEXTS) {
            let batch =
                self.batch(&run_request, texts).await.map_err(|it| it.with_spend(all.spend))?;
            all.vectors.extend(batch.vectors);
            all.spend += batch.spend;
        }
        let length = all.vectors.first().map_or(0, Vec::len);
        if all.vectors.iter().any(|vector| vector.is_empty() || vector.len() != length) {
            let message = format!("{}: its embeddings are empty or differ in length", self.name());
            return Err(ModelError::new(ModelErrorKind::Other, message).with_spend(all.spend));
        }
        Ok(all)
    }

    fn name(&self) -> &str {
        &self.0.inner().info.name
    }
}
