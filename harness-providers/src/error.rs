//! [`ConfigError`]: why a model cannot be built.

use harness_core::BoxError;

/// Why a model cannot be built. Each message is one line with the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The name is not `provider/name`.
    #[error(
        "the model {given:?} is not of the form PROVIDER/NAME; write it like anthropic/claude-sonnet-5-5"
    )]
    #[non_exhaustive]
    BadName {
        /// What was given.
        given: String,
    },
    /// No preset has this name.
    #[error(
        "unknown provider {provider:?}; use one of {}, or openai-chat with a base URL for any compatible server",
        crate::preset::names()
    )]
    #[non_exhaustive]
    UnknownProvider {
        /// What was given.
        provider: String,
    },
    /// The provider's wire format was left out of the build.
    #[error(
        "this build cannot talk to {provider}; turn on the {feature:?} feature of harness-providers"
    )]
    #[non_exhaustive]
    FormatDisabled {
        /// The provider.
        provider: &'static str,
        /// The cargo feature that it needs.
        feature: &'static str,
    },
    /// The base URL cannot be used. It is not quoted, as it may hold a secret.
    #[error("the base URL {problem}; write it like {example}")]
    #[non_exhaustive]
    BadUrl {
        /// What is wrong with it.
        problem: String,
        /// The provider's usual URL.
        example: &'static str,
    },
    /// The server needs a key and there is none.
    #[error("no API key for {provider}; set {variable}")]
    #[non_exhaustive]
    MissingKey {
        /// The provider.
        provider: &'static str,
        /// The environment variable that it reads.
        variable: &'static str,
    },
    /// Some other setting cannot be used.
    #[error("{setting} {problem}")]
    #[non_exhaustive]
    Invalid {
        /// Which setting.
        setting: String,
        /// What is wrong with it.
        problem: String,
        /// The underlying error, if any.
        source: Option<BoxError>,
    },
}

impl ConfigError {
    pub(crate) fn invalid(setting: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { setting: setting.into(), problem: problem.into(), source: None }
    }

    pub(crate) fn caused(
        setting: impl Into<String>,
        problem: impl Into<String>,
        source: impl Into<BoxError>,
    ) -> Self {
        Self::Invalid {
            setting: setting.into(),
            problem: problem.into(),
            source: Some(source.into()),
        }
    }
}
