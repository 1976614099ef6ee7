//! What a login leaves, and the trait of whatever keeps it.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use harness_core::{BoxError, async_trait};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::mcp::notices::Notices;

const FORMAT: u64 = 1;
/// A token is refreshed this many seconds before it ends, or half its life if that is less.
const MARGIN: u64 = 30;
const STORE_TIME: Duration = Duration::from_secs(60);

/// Keeps one owner's logins. A service makes one for each tenant.
///
/// A `key` is a hash of a server's URL, in 64 hexadecimal digits. Each method has a minute.
#[async_trait]
pub trait TokenStore: Send + Sync + 'static {
    /// What was last saved under `key`. It is called before each request to the server.
    async fn load(&self, key: &str) -> Result<Option<Tokens>, BoxError>;

    /// Replaces what is under `key`.
    async fn save(&self, key: &str, tokens: &Tokens) -> Result<(), BoxError>;

    /// Removes what is under `key`, and says whether there was anything.
    async fn remove(&self, key: &str) -> Result<bool, BoxError>;

    /// Keeps others from locking `key` until the value is dropped. Implement it if several
    /// connections share a login, since many refresh tokens work only once.
    async fn lock(&self, key: &str) -> Result<Box<dyn Send>, BoxError> {
        let _ = key;
        Ok(Box::new(()))
    }

    /// What the user and the model are told to do when the server of this name wants a login.
    fn how_to_log_in(&self, server: &str) -> String {
        let _ = server;
        "the user must log in to it".into()
    }
}

/// One login to one server. Store it through serde, as the secret that it is.
///
/// `Debug` shows none of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    format: Format,
    /// The key of the only server that may be sent them.
    pub(super) server: String,
    pub(super) issuer: Option<String>,
    /// The only place that may be sent the refresh token, whatever the server says later.
    pub(super) token_endpoint: String,
    /// How that endpoint takes the client's secret.
    pub(super) auth_methods: Value,
    pub(super) client_id: String,
    pub(super) client_secret: Option<String>,
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    /// In seconds since 1970.
    refresh_at: Option<u64>,
    /// Those asked for, and those that the server has wanted since. The next login asks for all.
    pub(super) scopes: Vec<String>,
}

impl Tokens {
    pub(super) fn empty() -> Self {
        Self {
            format: Format,
            server: String::new(),
            issuer: None,
            token_endpoint: String::new(),
            auth_methods: Value::Null,
            client_id: String::new(),
            client_secret: None,
            access_token: String::new(),
            refresh_token: None,
            refresh_at: None,
            scopes: Vec::new(),
        }
    }

    /// Takes in the answer of a token endpoint.
    pub(super) fn renewed(mut self, answer: impl Serialize) -> Self {
        let answer = serde_json::json!(answer);
        self.access_token = answer["access_token"].as_str().unwrap_or_default().into();
        self.refresh_token = answer["refresh_token"].as_str().map(Into::into);
        let ends = |life: u64| now().saturating_add(life - MARGIN.min(life / 2));
        self.refresh_at = answer["expires_in"].as_u64().map(ends);
        self
    }

    pub(super) fn is_due(&self) -> bool {
        self.refresh_at.is_some_and(|time| time <= now())
    }

    pub(super) fn hide_in(&self, notices: &Notices) {
        let optional = self.refresh_token.iter().chain(&self.client_secret);
        optional.chain([&self.access_token]).for_each(|secret| notices.hide(secret));
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "u64", into = "u64")]
struct Format;

impl From<Format> for u64 {
    fn from(_: Format) -> Self {
        FORMAT
    }
}

impl TryFrom<u64> for Format {
    type Error = String;

    fn try_from(format: u64) -> Result<Self, String> {
        let refusal = || format!("this release reads tokens of format {FORMAT}, not {format}");
        (format == FORMAT).then_some(Self).ok_or_else(refusal)
    }
}

/// One server's place in a store.
#[derive(Clone)]
pub(super) struct TokenSlot {
    pub(super) store: Arc<dyn TokenStore>,
    pub(super) key: String,
}

impl TokenSlot {
    pub(super) fn new(store: Arc<dyn TokenStore>, url: &Url) -> Self {
        Self { store, key: blake3::hash(url.as_str().as_bytes()).to_hex().to_string() }
    }

    /// Another server's tokens count as none, should a store mix them up.
    pub(super) async fn load(&self) -> Result<Option<Tokens>, String> {
        Ok(in_time(self.store.load(&self.key)).await?.filter(|tokens| tokens.server == self.key))
    }

    pub(super) async fn save(&self, tokens: &Tokens) -> Result<(), String> {
        in_time(self.store.save(&self.key, tokens)).await
    }

    pub(super) async fn remove(&self) -> Result<bool, String> {
        in_time(self.store.remove(&self.key)).await
    }

    pub(super) async fn lock(&self) -> Result<Box<dyn Send>, String> {
        in_time(self.store.lock(&self.key)).await
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, BoxError>>) -> Result<T, String> {
    match tokio::time::timeout(STORE_TIME, work).await {
        Ok(done) => done.map_err(|error| format!("the store of tokens failed: {error}")),
        Err(_) => Err(format!("the store of tokens did not answer within {STORE_TIME:?}")),
    }
}
