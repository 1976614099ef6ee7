//! Checks a builder's settings, and joins them with the preset, the catalogue and the environment
//! into an [`Endpoint`].

use std::time::Duration;

use harness_core::model::{ModelInfo, ServiceTier};
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::ModelBuilder;
use crate::ConfigError;
use crate::cloud::Route;
use crate::endpoint::{Endpoint, HOUR, Prices};
use crate::environment::variable;
use crate::family::ModelTraits;
use crate::http::is_loopback;
use crate::key::Key;
use crate::model_name::parse_name;
use crate::preset::{Api, Cloud, Preset};
use crate::secret::Secret;
use crate::wire::{Format, Target};

/// Fields that hold the conversation, in one format or another.
const RESERVED_FIELDS: &[&str] =
    &["messages", "input", "contents", "system", "instructions", "systemInstruction"];
/// From this version on, Anthropic's API refuses a temperature and `top_p` for every model.
const ANTHROPIC_WITHOUT_SAMPLING: &str = "2026-10-21";

impl ModelBuilder {
    pub(crate) fn endpoint(mut self) -> Result<Endpoint, ConfigError> {
        let (mut preset, model) = parse_name(&self.name)?;
        preset.chat.reports_cost &= self.price.is_none();
        let format = preset
            .cloud
            .map_or(Ok(()), Cloud::check_built)
            .and_then(|()| preset.api.format())
            .map_err(|feature| ConfigError::FormatDisabled { provider: preset.name, feature })?;
        let route = self.location.route(&preset, format, &model)?;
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
        let mut traits = ModelTraits::of(&model, &preset);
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
            Api::Responses if ModelTraits::of(&info.name, preset).caches_at_breakpoints => {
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
        let from_environment =
            || variable(preset.key_variables).map(|key| Key::Fixed(Secret::new(&key)));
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
