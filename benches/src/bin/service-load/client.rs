//! Starts a run, and checks its stream.

use harness_core::BoxError;
use reqwest::Response;
use serde_json::{Value, json};

use crate::model::TURNS;

pub(crate) struct Client {
    http: reqwest::Client,
    url: String,
}

pub(crate) struct Started<'a> {
    token: &'a str,
    session: String,
}

pub(crate) struct Stream(Response);

impl Client {
    pub(crate) fn new(url: &str) -> Result<Self, BoxError> {
        #[allow(deprecated, reason = "no TLS is spoken, but the client wants a provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { http, url: url.into() })
    }

    pub(crate) async fn start<'a>(&self, token: &'a str) -> Result<Started<'a>, BoxError> {
        let start = self.http.post(format!("{}/sessions", self.url)).bearer_auth(token);
        let started = start.json(&json!({ "prompt": "Check my orders." })).send().await?;
        let started: Value = started.error_for_status()?.json().await?;
        let session = started["session"].as_str().ok_or("no session was started")?.into();
        Ok(Started { token, session })
    }

    pub(crate) async fn attach(&self, run: &Started<'_>) -> Result<Stream, BoxError> {
        let events = self.http.get(format!("{}/sessions/{}/events", self.url, run.session));
        Ok(Stream(events.bearer_auth(run.token).send().await?.error_for_status()?))
    }
}

impl Stream {
    /// Reads to the end, and fails unless the run was answered and every turn arrived once.
    pub(crate) async fn finish(self) -> Result<(), BoxError> {
        let text = self.0.text().await?;
        let count = |part| text.matches(part).count();
        let found =
            [r#""type":"reply""#, r#""type":"call_finished""#, r#""status":"answered""#].map(count);
        if found == [TURNS, TURNS - 1, 1] {
            return Ok(());
        }
        let last = text.trim_end().lines().next_back().unwrap_or_default();
        Err(format!("a stream had {found:?} replies, results and answers, and ended: {last:.400}")
            .into())
    }
}
