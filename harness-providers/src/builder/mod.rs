//! From a model's name to a model.
//!
//! The setters here only record what they are given. `resolve` checks it all when the model is
//! built, so a wrong setting is one [`ConfigError`] before any run. Building sends nothing, so a
//! key that the server does not accept shows only at the first request.

mod resolve;

use std::fmt;
use std::time::Duration;

use harness_core::{BoxError, Cost, Price};
use serde_json::{Map, Value};

use crate::cloud::Location;
use crate::http::Network;
use crate::key::{Credential, Key};
use crate::secret::Secret;
use crate::{ApiEmbedder, ApiModel, Catalogue, ConfigError, RetryPolicy};

/// Starts on the model called `provider/name`, such as `anthropic/claude-sonnet-5-5`. The name may
/// hold more slashes.
///
/// The providers are `anthropic`, `openai` (Responses), `openai-chat` (any Chat Completions
/// server), `gemini`, `deepseek`, `glm`, `hunyuan`, `openrouter`, `groq`, `mistral`, `ollama`,
/// `llama.cpp` and `vllm`. The clouds are `bedrock`, `vertex`, `azure` and `azure-chat`, each
/// behind the cargo feature of that cloud.
///
/// ```no_run
/// let model = harness_providers::model("openai-chat/qwen3")
///     .base_url("http://localhost:8000/v1")
///     .context_window(32_768)
///     .build()?;
/// # Ok::<(), harness_providers::ConfigError>(())
/// ```
pub fn model(name: impl Into<String>) -> ModelBuilder {
    ModelBuilder {
        name: name.into(),
        location: Location::default(),
        key: None,
        headers: Vec::new(),
        fields: Map::new(),
        network: Network::default(),
        context_window: None,
        max_output_tokens: None,
        price: None,
        catalogue: Catalogue::default(),
        caching: true,
        cache_life: Duration::ZERO,
        strict_tools: false,
        search_fee: None,
        retry: RetryPolicy::default(),
        idle_timeout: Duration::from_secs(300),
        timeout: Duration::from_secs(3600),
    }
}

/// Sets up an [`ApiModel`]. Start with [`model`].
#[derive(Clone)]
#[must_use]
pub struct ModelBuilder {
    name: String,
    location: Location,
    key: Option<Key>,
    headers: Vec<(String, Secret)>,
    fields: Map<String, Value>,
    network: Network,
    context_window: Option<u64>,
    max_output_tokens: Option<u64>,
    price: Option<Price>,
    catalogue: Catalogue,
    caching: bool,
    pub(crate) retry: RetryPolicy,
    cache_life: Duration,
    strict_tools: bool,
    search_fee: Option<Cost>,
    idle_timeout: Duration,
    timeout: Duration,
}

impl ModelBuilder {
    /// Sets the server, as the vendor's own SDK takes it: with `/v1` for OpenAI and its
    /// imitators, and without for Anthropic and Gemini. A loopback URL needs no key, and ignores
    /// the environment's proxy.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.location.base_url = Some(url.into());
        self
    }

    /// Sets Bedrock's region or Vertex's location, in place of `AWS_REGION` or
    /// `GOOGLE_CLOUD_LOCATION`.
    pub fn region(mut self, region: impl Into<String>) -> Self {
        self.location.region = Some(region.into());
        self
    }

    /// Sets Vertex's project, in place of `GOOGLE_CLOUD_PROJECT`.
    pub fn project(mut self, project: impl Into<String>) -> Self {
        self.location.project = Some(project.into());
        self
    }

    /// Sets the key, in place of the vendor's usual environment variable.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        Self { key: Some(Key::Fixed(Secret::new(key.as_ref()))), ..self }
    }

    /// Asks `fetch` for the key before each attempt, for keys that expire. It should keep a key
    /// while that is good, and has 60 seconds.
    pub fn api_key_with<F, Fut>(self, fetch: F) -> Self
    where
        F: FnOnce() -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        let key = Key::fetched(fetch, |key: String| Credential::Key(Secret::new(&key)));
        Self { key: Some(key), ..self }
    }

    /// As [`api_key_with`](Self::api_key_with), for an OAuth token such as Google's or Microsoft
    /// Entra's. It is sent as `Authorization: Bearer`, whatever header the provider's keys go in.
    pub fn token_with<F, Fut>(self, fetch: F) -> Self
    where
        F: FnOnce() -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        let key = Key::fetched(fetch, |token: String| Credential::Token(Secret::new(&token)));
        Self { key: Some(key), ..self }
    }

    /// Signs requests to Bedrock with this key, in place of any in the environment.
    #[cfg(feature = "bedrock")]
    pub fn aws_credentials(self, credentials: crate::AwsCredentials) -> Self {
        Self { key: Some(Key::constant(Credential::Aws(credentials))), ..self }
    }

    /// As [`api_key_with`](Self::api_key_with), for AWS keys that expire.
    #[cfg(feature = "bedrock")]
    pub fn aws_credentials_with<F, Fut>(self, fetch: F) -> Self
    where
        F: FnOnce() -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<crate::AwsCredentials, BoxError>> + Send + 'static,
    {
        Self { key: Some(Key::fetched(fetch, Credential::Aws)), ..self }
    }

    /// Holds no key: a run that does not bring [`ApiKeys`](crate::ApiKeys) fails.
    pub fn api_key_per_run(self) -> Self {
        Self { key: Some(Key::PerRun), ..self }
    }

    /// Sends no key, for a server that needs none or takes it in a [header](Self::header).
    pub fn no_api_key(self) -> Self {
        Self { key: Some(Key::None), ..self }
    }

    /// Sends a header with every request, in place of any other of that name.
    pub fn header(mut self, name: impl Into<String>, value: impl AsRef<str>) -> Self {
        self.headers.push((name.into(), Secret::new(value.as_ref())));
        self
    }

    /// Adds a field to every request's body. An object is merged into the one that is there, and
    /// null removes a field. `tools` adds to the list, for tools that the provider runs.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// Goes through this HTTP proxy, in place of the one in `HTTPS_PROXY` or `HTTP_PROXY`.
    pub fn proxy(mut self, url: impl Into<String>) -> Self {
        self.network.proxy = Some(url.into());
        self
    }

    /// Trusts the certificates in this PEM text, beside the system's.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.network.root_certificates.push(pem.into());
        self
    }

    /// Sets the window, in tokens. For a model that the catalogue lacks, it is otherwise taken to
    /// be 128,000, and the first run warns of that.
    pub fn context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Sets the longest reply that the model can give. A request for more is lowered to it.
    pub fn max_output_tokens(self, tokens: u64) -> Self {
        Self { max_output_tokens: Some(tokens), ..self }
    }

    /// Sets the price, in place of the catalogue's.
    pub fn price(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }

    /// Looks the model up in this catalogue, in place of the built-in one.
    pub fn catalogue(self, catalogue: Catalogue) -> Self {
        Self { catalogue, ..self }
    }

    /// Whether to send cache breakpoints and cache keys. The default is to send them.
    pub fn prompt_caching(self, caching: bool) -> Self {
        Self { caching, ..self }
    }

    /// Asks the provider to keep an unused cache for at least this long, at a dearer price for
    /// writing it. Claude's can last an hour, and OpenAI's twelve from GPT-5.6. A life that the
    /// provider does not sell is an error.
    pub fn cache_life(self, cache_life: Duration) -> Self {
        Self { cache_life, ..self }
    }

    /// Has the provider hold calls to their tools' schemas, for each tool whose schema it can.
    /// Calls are still checked here.
    pub fn strict_tools(self, strict_tools: bool) -> Self {
        Self { strict_tools, ..self }
    }

    /// Sets what one [web search](harness_core::model::Settings::with_web_search) costs, in place
    /// of the vendor's list price.
    pub fn search_fee(self, fee: Cost) -> Self {
        Self { search_fee: Some(fee), ..self }
    }

    /// Sets how failed requests are tried again.
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }

    /// Sets how long making a connection may take. The default is 5 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.network.connect_timeout = Some(timeout);
        self
    }

    /// Sets how long the server may send nothing. The default is 300 seconds.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Sets how long one attempt may take, however much is arriving. The default is an hour.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Checks the settings and reads the key. Nothing is sent.
    pub fn build(self) -> Result<ApiModel, ConfigError> {
        let retry = self.retry;
        Ok(ApiModel::new(self.endpoint()?, retry))
    }

    /// As [`build`](Self::build), for a model that gives embeddings in OpenAI's format.
    pub fn build_embedder(self) -> Result<ApiEmbedder, ConfigError> {
        let retry = self.retry;
        ApiEmbedder::new(self.endpoint()?, retry)
    }
}

impl fmt::Debug for ModelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
