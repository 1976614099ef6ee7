//! Finds an attempt's credential, and puts it on the request.

use std::time::Duration;

use harness_core::model::{ModelErrorKind, Request};
use reqwest::Method;
use reqwest::header::HeaderValue;
use tokio::time::timeout;

use super::Endpoint;
use crate::ApiKeys;
use crate::failure::{Failure, Fallible};
use crate::http::Body;
use crate::key::{Credential, Key};
use crate::preset::{BEARER, KeyHeader};
use crate::secret::Secret;

const KEY_TIMEOUT: Duration = Duration::from_secs(60);

impl Endpoint {
    pub(super) async fn key(&self, request: &Request) -> Fallible<Option<Credential>> {
        let provider = self.target.preset.name;
        if let Some(key) = request.run().value::<ApiKeys>().and_then(|keys| keys.get(provider)) {
            return Ok(Some(Credential::Key(key.clone())));
        }
        match &self.key {
            Key::None => Ok(None),
            Key::Fixed(key) => Ok(Some(Credential::Key(key.clone()))),
            Key::PerRun => Err(failed(format!("this run has no ApiKeys value for {provider}"))),
            Key::Fetched(fetch) => match timeout(KEY_TIMEOUT, fetch()).await {
                Ok(Ok(credential)) => Ok(Some(credential)),
                Ok(Err(error)) => {
                    Err(failed(format!("no key was fetched: {error}")).caused_by(error))
                }
                Err(_) => Err(failed(format!("no key was fetched within {KEY_TIMEOUT:?}"))),
            },
        }
    }

    /// The HTTP request that carries `body`.
    pub(super) fn post(
        &self,
        request: &Request,
        body: Body,
        key: Option<&Credential>,
    ) -> Fallible<reqwest::Request> {
        let mut post = reqwest::Request::new(Method::POST, self.url.clone());
        *post.headers_mut() = self.headers.clone();
        if let Some(cloud) = self.target.preset.cloud {
            cloud.adapt(&mut post, request);
        }
        match key {
            None => {}
            Some(Credential::Key(key)) => {
                set_key_headers(&mut post, key, self.target.preset.key_headers)?
            }
            Some(Credential::Token(token)) => set_key_headers(&mut post, token, &[BEARER])?,
            #[cfg(feature = "bedrock")]
            Some(Credential::Aws(key)) => key
                .sign(&mut post, &body, self.region.as_deref())
                .map_err(|error| failed(format!("the request cannot be signed: {error}")))?,
        }
        *post.body_mut() = Some(reqwest::Body::wrap(body));
        Ok(post)
    }
}

fn set_key_headers(post: &mut reqwest::Request, key: &Secret, headers: &[KeyHeader]) -> Fallible {
    for &(name, scheme) in headers {
        let mut value = HeaderValue::try_from([scheme, key.expose()].concat())
            .map_err(|_| failed("the key holds a control character".into()))?;
        value.set_sensitive(true);
        post.headers_mut().entry(name).or_insert(value);
    }
    Ok(())
}

fn failed(detail: String) -> Box<Failure> {
    Failure::new(ModelErrorKind::Authentication, detail)
}
