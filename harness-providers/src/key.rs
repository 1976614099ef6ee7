//! Where a request's key comes from: the model's builder, or the run.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use harness_core::BoxError;

use crate::secret::Secret;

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
    pub(crate) fn constant(credential: Credential) -> Self {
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

/// What one attempt is authorised with.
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
