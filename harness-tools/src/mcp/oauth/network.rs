//! Carries rmcp's OAuth requests. Its own client needs a crypto provider for the whole process,
//! which a library must not install.

use std::sync::Arc;
use std::time::Duration;

use harness_core::BoxError;
use reqwest::{Method, Request, Url};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthAddressPolicy, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use serde_json::{Map, Value};

use super::with_cause;
use crate::mcp::http::{client, is_loopback};

const REQUEST_TIME: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;

pub(super) async fn manager(server: &Url) -> Result<AuthorizationManager, String> {
    check(server, server)?;
    let network = Arc::new(Network { server: server.clone() });
    AuthorizationManager::new_with_oauth_http_client(server.clone(), network)
        .await
        .map_err(with_cause)
}

/// Finds the authorization server, unless the server neither names one nor sent a `challenge`.
pub(super) async fn discover(
    manager: &AuthorizationManager,
    server: &Url,
    challenge: Option<&str>,
) -> Result<AuthorizationMetadata, String> {
    let root = server.join("/").map_err(with_cause)?;
    match manager.resolve_metadata_from_challenge(challenge).await {
        Ok(found) if challenge.is_some() || found.source.is_discovered() => Ok(found.metadata),
        Ok(_) => Err("it neither asks for a login nor offers one".into()),
        // MCP 2025-03-26 has the metadata at the server's root, even for an issuer with a path.
        Err(AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer })
            if expected_issuer == root.as_str() && received_issuer.starts_with(root.as_str()) =>
        {
            let metadata = at_root(root).await.map_err(|error| error.to_string())?;
            let is_same = metadata.issuer == Some(received_issuer);
            is_same.then_some(metadata).ok_or("its metadata keeps changing".into())
        }
        Err(error) => Err(with_cause(error)),
    }
}

async fn at_root(server: Url) -> Result<AuthorizationMetadata, BoxError> {
    let url = server.join(".well-known/oauth-authorization-server")?;
    let answer = Network { server }.send(Request::new(Method::GET, url), false).await?;
    Ok(serde_json::from_slice(answer.body())?)
}

/// A server names the addresses of its login, so it must not be able to name ours, nor have a
/// secret sent in the clear.
pub(super) fn check(server: &Url, target: &Url) -> Result<(), String> {
    let is_allowed = match (target.scheme(), is_loopback(target)) {
        ("http" | "https", true) => is_loopback(server),
        ("https", false) => OAuthAddressPolicy::new(server).allows_url(target),
        _ => false,
    };
    let (scheme, host) = (target.scheme(), target.host_str().unwrap_or_default());
    let rule = "it needs https, and a local address only for a local server";
    if is_allowed { Ok(()) } else { Err(format!("OAuth cannot use {scheme}://{host}: {rule}")) }
}

struct Network {
    server: Url,
}

impl OAuthHttpClient for Network {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        let follows = request.redirect_policy == OAuthHttpRedirectPolicy::Follow;
        Box::pin(async move { self.send(request.request.try_into()?, follows).await })
    }
}

impl Network {
    async fn send(
        &self,
        mut request: Request,
        follows_redirects: bool,
    ) -> Result<http::Response<Vec<u8>>, BoxError> {
        check(&self.server, request.url())?;
        *request.timeout_mut() = Some(REQUEST_TIME);
        let client = client(request.url(), follows_redirects)?;
        let mut response = client.execute(request).await.map_err(reqwest::Error::without_url)?;
        let mut copy = http::Response::new(Vec::new());
        (*copy.status_mut(), *copy.headers_mut()) = (response.status(), response.headers().clone());
        // Asked for a challenge, a server may open a stream of events that never ends.
        let kind = response.headers().get("content-type");
        if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            return Ok(copy);
        }
        while let Some(chunk) = response.chunk().await? {
            copy.body_mut().extend(chunk);
            if copy.body().len() > MAX_BODY_BYTES {
                return Err(format!("an answer is over {} MiB", MAX_BODY_BYTES >> 20).into());
            }
        }
        Ok(copy.map(without_extras))
    }
}

/// rmcp logs the fields of a token answer that it does not know, such as `id_token`.
fn without_extras(body: Vec<u8>) -> Vec<u8> {
    const KNOWN: [&str; 5] = ["access_token", "token_type", "expires_in", "refresh_token", "scope"];
    match serde_json::from_slice::<Map<String, Value>>(&body) {
        Ok(mut fields) if fields.contains_key("access_token") => {
            fields.retain(|name, _| KNOWN.contains(&name.as_str()));
            Value::from(fields).to_string().into()
        }
        _ => body,
    }
}
