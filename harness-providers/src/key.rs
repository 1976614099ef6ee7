//! Where a request's key and cache key come from.

use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use harness_core::BoxError;

/// A run's own keys, by provider. Give it to the run as a typed value.
///
/// A key goes only to the provider that it is named for, so a fallback to another vendor never
/// sees it. For a provider that is not named here, the model uses the key that it was built with.
///
/// ```
/// let keys = harness_providers::ApiKeys::new().with("anthropic", "the tenant's key");
/// ```
#[derive(Clone, Debug, Default)]
pub struct ApiKeys(Vec<(String, Secret)>);

impl ApiKeys {
    /// No keys yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the key for `provider`, the part of a model's name before the first slash.
    pub fn with(mut self, provider: impl Into<String>, key: impl AsRef<str>) -> Self {
        self.0.push((provider.into(), Secret::new(key.as_ref())));
        self
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, key)| key.expose())
    }

    pub(crate) fn get(&self, provider: &str) -> Option<&Secret> {
        self.0.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(provider)).map(|(_, key)| key)
    }
}

/// Whose prompt cache a run uses, such as its tenant's. Give it to the run as a typed value.
///
/// Runs with the same scope can share cached prefixes, and runs with different scopes do not.
/// Providers see only a hash of the name. Where they take no cache key, the hash opens the system
/// prompt, at a cost of about 20 tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheScope(String);

impl CacheScope {
    /// The scope called `name`.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(name.as_ref().as_bytes())))
    }

    pub(crate) fn hash(&self) -> &str {
        &self.0
    }
}

/// Text that `Debug` does not show.
#[derive(Clone)]
pub(crate) struct Secret(Arc<str>);

impl Secret {
    /// A key read from a file usually ends in a line break, which is no part of it.
    pub(crate) fn new(key: &str) -> Self {
        Self(key.trim().into())
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// The key that a model was built with.
#[derive(Clone)]
pub(crate) enum Key {
    /// The server needs none.
    None,
    Fixed(Secret),
    Fetched(Arc<dyn Fn() -> BoxFuture<'static, Result<Credential, BoxError>> + Send + Sync>),
    /// Each run must bring its own.
    PerRun,
}

impl Key {
    pub(crate) fn given(credential: Credential) -> Self {
        Self::fetched(move || std::future::ready(Ok(credential)), |credential| credential)
    }

    /// Asks `fetch` before each attempt.
    pub(crate) fn fetched<F, Fut, T: 'static>(fetch: F, kind: fn(T) -> Credential) -> Self
    where
        F: FnOnce() -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<T, BoxError>> + Send + 'static,
    {
        Self::Fetched(Arc::new(move || fetch.clone()().map(move |it| it.map(kind)).boxed()))
    }
}

/// What one attempt shows for itself.
#[derive(Clone)]
pub(crate) enum Credential {
    /// It goes in the provider's own headers.
    Key(Secret),
    /// It goes as a bearer token, whatever the provider.
    Token(Secret),
    #[cfg(feature = "bedrock")]
    Aws(crate::AwsCredentials),
}

impl Credential {
    /// What must stay out of errors and tapes.
    pub(crate) fn secrets(&self) -> Vec<&str> {
        match self {
            Self::Key(secret) | Self::Token(secret) => vec![secret.expose()],
            #[cfg(feature = "bedrock")]
            Self::Aws(key) => key.secrets(),
        }
    }
}
