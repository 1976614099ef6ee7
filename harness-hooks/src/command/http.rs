//! Hooks of the type `http`: the event is posted, and the response's body is the answer.

use harness_core::__private::variable_under;
use serde_json::Value;
use url::Url;

use super::CommandHooks;
use super::action::HttpHook;
use super::answer::Answer;
use super::handler::Handler;
use crate::wildcard;

impl CommandHooks {
    pub(super) async fn run_http_hook(
        &self,
        handler: &Handler,
        http_hook: &HttpHook,
        input: &Value,
    ) -> Result<Answer, String> {
        let covers = |pattern: &String| {
            let (pattern, url) = (wildcard::from_stars(pattern), http_hook.url.as_str());
            wildcard::matches(&pattern, url) || url.strip_suffix('/') == Some(&pattern)
        };
        if self.allowed_urls.as_ref().is_some_and(|patterns| !patterns.iter().any(covers)) {
            return Err("allowedHttpHookUrls does not have its URL".into());
        }
        let value_of = |name: &str| {
            let lists = |names: &Vec<String>| names.iter().any(|listed| listed == name);
            let is_allowed =
                lists(&http_hook.variables) && self.allowed_variables.as_ref().is_none_or(lists);
            let own = self.env.iter().rfind(|(known, _)| known == name).map(|(_, it)| it.clone());
            own.or_else(|| variable_under(&self.runner, name)).filter(|_| is_allowed)
        };
        let headers = http_hook
            .headers
            .iter()
            .map(|(name, text)| (name.clone(), expand_variables(text, value_of)));
        let body = send(&http_hook.url, headers.collect(), input.to_string()).await?;
        Answer::from_body(handler, &String::from_utf8_lossy(&body))
    }
}

/// Replaces each `$NAME` and `${NAME}`, with nothing if it has no value.
pub(super) fn expand_variables(
    mut text: &str,
    mut value_of: impl FnMut(&str) -> Option<String>,
) -> String {
    let mut filled = String::new();
    while let Some((before, after)) = text.split_once('$') {
        let end = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let (name, rest) = braced.unwrap_or(after.split_at(end.unwrap_or(after.len())));
        filled.push_str(before);
        text = if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            filled.extend(value_of(name));
            rest
        } else {
            filled.push('$');
            after
        };
    }
    filled + text
}

#[cfg(not(feature = "http"))]
async fn send(_: &Url, _: Vec<(String, String)>, _: String) -> Result<Vec<u8>, String> {
    Err("this program was built without the `http` feature of harness-hooks".into())
}

#[cfg(feature = "http")]
async fn send(url: &Url, headers: Vec<(String, String)>, body: String) -> Result<Vec<u8>, String> {
    use std::error::Error;
    let with_causes = |error: reqwest::Error| {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    };
    let mut request = client(url).map_err(|error| error.to_string())?.post(url.clone()).body(body);
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        request = request.header("content-type", "application/json");
    }
    request = headers.into_iter().fold(request, |request, (name, text)| request.header(name, text));
    let mut response = request.send().await.map_err(with_causes)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(with_causes)? {
        body.extend_from_slice(&chunk);
        if body.len() > super::process::MAX_OUTPUT {
            return Err("its response is over 4 MiB".into());
        }
    }
    Ok(body)
}

#[cfg(feature = "http")]
fn client(url: &Url) -> Result<reqwest::Client, harness_core::BoxError> {
    use harness_core::__private::tls;
    let builder = reqwest::Client::builder()
        .user_agent(concat!("harness/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(std::time::Duration::from_secs(10))
        // A redirect would carry the headers and the call to a place that nobody trusted.
        .redirect(reqwest::redirect::Policy::none())
        .tls_backend_preconfigured(tls::client_config(url.scheme() == "https", Vec::new())?);
    let is_loopback = url.host_str().is_some_and(tls::is_loopback_host);
    Ok(if is_loopback { builder.no_proxy() } else { builder }.build()?)
}
