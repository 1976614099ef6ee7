//! A server that is reached over streamable HTTP.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use harness_core::__private::tls;
use harness_core::BoxError;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Client, Url, redirect};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::Server;
use super::filter::ConnectionState;
use super::http_client::HttpClient;
use super::oauth::Authorizer;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 3;

pub(super) fn open(
    server: &Server,
    url: &str,
    authorizer: &Arc<Authorizer>,
    shared: &Arc<ConnectionState>,
) -> Result<StreamableHttpClientTransport<HttpClient>, BoxError> {
    let url = parse(url)?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers(server)?);
    // By default a broken stream is retried for ever, and its call would wait for a dead server.
    let mut retries = ExponentialBackoff::default();
    (retries.max_times, retries.base_duration) = (Some(2), Duration::from_millis(250));
    config.retry_config = Arc::new(retries);
    let (client, authorizer, shared) = (client(&url, true)?, authorizer.clone(), shared.clone());
    Ok(StreamableHttpClientTransport::with_client(
        HttpClient { client, authorizer, shared },
        config,
    ))
}

pub(super) fn parse(url: &str) -> Result<Url, &'static str> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("its url must be like https://example.com/mcp")
}

fn headers(server: &Server) -> Result<HashMap<HeaderName, HeaderValue>, String> {
    let header = |(name, value): &(String, String)| {
        let parsed = name.parse().ok().zip(value.trim().parse::<HeaderValue>().ok());
        let (name, mut value) = parsed
            .ok_or_else(|| format!("its header {name:?} has a character that HTTP forbids"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    server.headers.iter().filter(|(_, value)| !value.trim().is_empty()).map(header).collect()
}

pub(super) fn client(url: &Url, follows_redirects: bool) -> Result<Client, BoxError> {
    // Many servers send `/mcp` on to `/mcp/`. Another origin must not get the headers.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |next| {
        let is_near = next.url().origin() == origin && next.previous().len() <= MAX_REDIRECTS;
        if follows_redirects && is_near { next.follow() } else { next.stop() }
    });
    let builder = Client::builder()
        .user_agent(concat!("harness/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIME)
        .redirect(redirects)
        .referer(false)
        .tls_backend_preconfigured(tls::client_config(url.scheme() == "https", Vec::new())?);
    Ok(if is_loopback(url) { builder.no_proxy() } else { builder }.build()?)
}

pub(super) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(tls::is_loopback_host)
}
