//! From a model's name to a model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use harness_core::model::{ModelError, ModelInfo, Reply, Request, ServiceTier};
use harness_core::{BoxError, Cost, Model, Price, async_trait};
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use crate::cloud::{Cloud, Place, Route};
use crate::endpoint::{Endpoint, HOUR, Prices, Tiered, whole_reply};
use crate::family::Traits;
use crate::http::{Network, is_loopback};
use crate::key::{Credential, Key, Secret};
use crate::preset::{self, Api, Preset};
use crate::wire::{Format, Target};
use crate::{ApiEmbedder, Catalogue, ConfigError, Retry, RetryPolicy};

/// Fields that hold the conversation, in one format or another.
const RESERVED_FIELDS: &[&str] =
    &["messages", "input", "contents", "system", "instructions", "systemInstruction"];

/// From this version on, Anthropic's API refuses a temperature and `top_p` for every model.
const ANTHROPIC_WITHOUT_SAMPLING: &str = "2026-10-21";

/// Starts on the model called `provider/name`, such as `anthropic/claude-sonnet-5-5`. The name may
/// hold more slashes.
///
/// The providers are `anthropic`, `openai` (Responses), `openai-chat` (any Chat Completions
/// server), `gemini`, `deepseek`, `glm`, `hunyuan`, `openrouter`, `groq`, `mistral`, `ollama`,
/// `llama.cpp` and `vllm`. The clouds are `bedrock`, `vertex`, `azure` and `azure-chat`, each behind
/// the cargo feature of that cloud.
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
        place: Place::default(),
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
    place: Place,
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
        self.place.base_url = Some(url.into());
        self
    }

    /// Sets Bedrock's region or Vertex's location, in place of `AWS_REGION` or
    /// `GOOGLE_CLOUD_LOCATION`.
    pub fn region(mut self, region: impl Into<String>) -> Self {
        self.place.region = Some(region.into());
        self
    }

    /// Sets Vertex's project, in place of `GOOGLE_CLOUD_PROJECT`.
    pub fn project(mut self, project: impl Into<String>) -> Self {
        self.place.project = Some(project.into());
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
        Self { key: Some(Key::given(Credential::Aws(credentials))), ..self }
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

    /// Sets the window, in tokens. For a model that the catalogue lacks, it is otherwise taken to be
    /// 128,000, and the first run warns of that.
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

    /// Has the provider hold calls to their tools' schemas, for each tool whose schema it can. Calls
    /// are still checked here.
    pub fn strict_tools(self, strict_tools: bool) -> Self {
        Self { strict_tools, ..self }
    }

    /// Sets what one [web search](harness_core::model::Settings::with_web_search) costs, in place of
    /// the vendor's list price.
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
        Ok(ApiModel(Arc::new(Tiered::new(Retry::new(self.endpoint()?).with_policy(retry)))))
    }

    /// As [`build`](Self::build), for a model that gives embeddings in OpenAI's format.
    pub fn build_embedder(self) -> Result<ApiEmbedder, ConfigError> {
        let retry = self.retry;
        ApiEmbedder::new(self.endpoint()?, retry)
    }

    pub(crate) fn endpoint(mut self) -> Result<Endpoint, ConfigError> {
        let (mut preset, model) = parse_name(&self.name)?;
        preset.chat.reports_cost &= self.price.is_none();
        let format = preset
            .cloud
            .map_or(Ok(()), Cloud::check_built)
            .and_then(|()| preset.api.format())
            .map_err(|feature| ConfigError::FormatDisabled { provider: preset.name, feature })?;
        let route = self.place.route(&preset, format, &model)?;
        let url = endpoint_url(&route, &preset)?;
        self.headers.splice(..0, route.headers);
        for (name, value) in route.fields {
            self.fields.entry(name).or_insert(value);
        }
        let host = url.host_str().unwrap_or_default();
        let preset = preset.at_host(host);
        let mut info = self.info(&preset, &model)?;
        let long_life = self.long_cache_life(&preset, &info)?;
        let prices =
            Prices::new(&self.catalogue, &info.name, long_life.unwrap_or_default(), self.price);
        info.cache_life = long_life.unwrap_or(info.cache_life);
        info.price = prices.on(ServiceTier::Standard);
        info.refreshes_cache = self.caching && preset.api == Api::Anthropic;
        let extra_tools = self.take_tools()?;
        let origin = format!("{}@{host}", info.name);
        let headers = self.header_map(format)?;
        let mut traits = Traits::of(&model, &preset);
        let version = headers.get("anthropic-version");
        traits.sampling &= version.is_none_or(|version| *version < *ANTHROPIC_WITHOUT_SAMPLING);
        let target = Target {
            memo_key: format!(
                "{origin} {} {} {} {:?}",
                self.caching,
                self.strict_tools,
                Value::from(&*extra_tools),
                info.takes_documents
            ),
            origin,
            preset,
            traits,
            model,
            context_window: info.context_window,
            max_output_tokens: info.max_output_tokens,
            takes_documents: info.takes_documents,
            caching: self.caching,
            strict_tools: self.strict_tools,
            keeps_cache_long: long_life.is_some(),
            cache_keys: Default::default(),
            extra_fields: std::mem::take(&mut self.fields),
            extra_tools,
        };
        info.search_fee = Some(self.search_fee.unwrap_or(target.search_fee()));
        Ok(Endpoint {
            key: self.key(&preset, &url, route.region.as_deref())?,
            region: route.region,
            headers,
            client: self.network.client(&url)?,
            url,
            format,
            target,
            info,
            prices,
            idle_timeout: self.idle_timeout,
            timeout: self.timeout,
        })
    }

    fn info(&self, preset: &Preset, model: &str) -> Result<ModelInfo, ConfigError> {
        let mut info = self.catalogue.describe(preset, model, self.context_window);
        info.max_output_tokens = self.max_output_tokens.or(info.max_output_tokens);
        match (info.context_window, info.max_output_tokens) {
            (0, _) => Err(ConfigError::invalid("the context window", "is 0; give it in tokens")),
            (_, Some(0)) => {
                Err(ConfigError::invalid("the output limit", "is 0; give it in tokens"))
            }
            _ => Ok(info),
        }
    }

    /// The provider's longer cache life, if the usual one is shorter than what was asked for.
    fn long_cache_life(
        &self,
        preset: &Preset,
        info: &ModelInfo,
    ) -> Result<Option<Duration>, ConfigError> {
        let is_relayed = preset.chat.relays_cache_control && info.name.contains("anthropic/");
        let (usual, longest) = match preset.api {
            _ if is_relayed => (Duration::from_mins(5), HOUR),
            Api::Anthropic => (info.cache_life, HOUR),
            Api::Converse if info.name.contains("claude") => (info.cache_life, HOUR),
            Api::Responses if Traits::of(&info.name, preset).caches_at_breakpoints => {
                (info.cache_life, HOUR * 12)
            }
            _ => (Duration::ZERO, Duration::ZERO),
        };
        let problem = match self.cache_life {
            asked if asked <= usual => return Ok(None),
            asked if asked <= longest && self.caching => return Ok(Some(longest)),
            _ if longest.is_zero() || !self.caching => {
                format!("cannot be chosen for {}", info.name)
            }
            _ => format!("can be at most {} minutes for {}", longest.as_secs() / 60, info.name),
        };
        Err(ConfigError::invalid("the cache's life", problem))
    }

    fn take_tools(&mut self) -> Result<Vec<Value>, ConfigError> {
        if let Some(name) = RESERVED_FIELDS.iter().find(|name| self.fields.contains_key(**name)) {
            let problem = "holds the conversation; set that on the loop or the request";
            return Err(ConfigError::invalid(format!("the body field {name:?}"), problem));
        }
        match self.fields.remove("tools") {
            None => Ok(Vec::new()),
            Some(Value::Array(tools)) => Ok(tools),
            Some(_) => Err(ConfigError::invalid("the body field \"tools\"", "must be an array")),
        }
    }

    fn key(&self, preset: &Preset, url: &Url, region: Option<&str>) -> Result<Key, ConfigError> {
        let from_environment = || {
            let values = preset.key_variables.iter().filter_map(|name| std::env::var(name).ok());
            values.map(|key| Secret::new(&key)).find(|key| !key.expose().is_empty()).map(Key::Fixed)
        };
        let mut key = self.key.clone().or_else(from_environment);
        if let Some(cloud) = preset.cloud.filter(|_| key.is_none()) {
            key = cloud.credentials(url, region, &self.network)?;
        }
        match key {
            Some(Key::Fixed(key)) if !key.expose().bytes().all(|b| matches!(b, b' '..=b'~')) => {
                let problem = "holds a line break or a character that is not ASCII; copy it again";
                Err(ConfigError::invalid(format!("the API key for {}", preset.name), problem))
            }
            Some(key) if !matches!(&key, Key::Fixed(key) if key.expose().is_empty()) => Ok(key),
            _ if !preset.needs_key || is_loopback(url) => Ok(Key::None),
            _ => {
                let variable = preset.key_variables.last().copied().unwrap_or_default();
                let variable = preset.cloud.map_or(variable, Cloud::main_variable);
                Err(ConfigError::MissingKey { provider: preset.name, variable })
            }
        }
    }

    fn header_map(&self, format: &dyn Format) -> Result<HeaderMap, ConfigError> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in format.headers() {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        for (name, value) in &self.headers {
            let parsed = HeaderName::try_from(name).ok().zip(value.expose().parse().ok());
            let (name, mut value): (_, HeaderValue) = parsed.ok_or_else(|| {
                let problem = "has a character in its name or value that HTTP does not allow";
                ConfigError::invalid(format!("the header {name:?}"), problem)
            })?;
            let marks = ["auth", "key", "token", "secret", "cookie"];
            value.set_sensitive(marks.iter().any(|mark| name.as_str().contains(mark)));
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

pub(crate) fn parse_name(name: &str) -> Result<(Preset, String), ConfigError> {
    let parts = name.split_once('/').map(|(provider, model)| (provider.trim(), model.trim()));
    let (provider, model) = parts
        .filter(|(provider, model)| {
            !provider.is_empty() && !model.is_empty() && !model.contains(char::is_control)
        })
        .ok_or_else(|| ConfigError::BadName { given: name.to_owned() })?;
    let preset = preset::find(provider)
        .ok_or_else(|| ConfigError::UnknownProvider { provider: provider.to_owned() })?;
    Ok((preset.for_model(model), model.to_owned()))
}

fn endpoint_url(route: &Route, preset: &Preset) -> Result<Url, ConfigError> {
    let bad =
        |problem: &str| ConfigError::BadUrl { problem: problem.into(), example: preset.base_url };
    let base = route.base_url.trim();
    if !["http://", "https://"].iter().any(|scheme| base.to_ascii_lowercase().starts_with(scheme)) {
        return Err(bad("does not start with http:// or https://"));
    }
    let mut url = Url::parse(base).map_err(|error| bad(&format!("cannot be read ({error})")))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(bad("holds a user name or password, which belongs in a key or header"));
    }
    let (segments, query) = (&route.segments, route.query);
    // People paste a URL that has the start of the path already, or all of it.
    let given = url.path().trim_end_matches('/').to_owned();
    let ends_with = |count: &usize| given.ends_with(&format!("/{}", segments[..*count].join("/")));
    let present = (1..=segments.len()).rfind(ends_with).unwrap_or(0);
    url.set_path(&given);
    url.path_segments_mut()
        .map_err(|()| bad("cannot take a path"))?
        .pop_if_empty()
        .extend(&segments[present..]);
    if preset.api == Api::Converse {
        // As AWS's own clients write a model's id.
        url.set_path(&url.path().replace(':', "%3A"));
    }
    let query = [url.query(), query].into_iter().flatten().collect::<Vec<_>>().join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    Ok(url)
}

impl fmt::Debug for ModelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A model behind an HTTP API, with retry. Clones share their connections.
#[derive(Clone, Debug)]
pub struct ApiModel(Arc<Tiered>);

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
