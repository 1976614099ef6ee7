//! The clouds that resell models. Each has its own addresses and credentials around a wire format.
//!
//! `azure`, `bedrock` and `vertex` work out where a request goes, and `signing` signs one for AWS.
//! Keys in the environment need no cloud's SDK. Logins and roles do, so `chain` is behind features
//! of its own, and only those who need it build it.

mod azure;
mod bedrock;
#[cfg(any(feature = "azure-chain", feature = "bedrock-chain", feature = "vertex-chain"))]
mod chain;
#[cfg(feature = "bedrock")]
mod signing;
mod vertex;

use harness_core::model::Request;
use reqwest::Url;
use serde_json::{Map, Value};

#[cfg(feature = "bedrock")]
pub use signing::AwsCredentials;

use crate::ConfigError;
use crate::environment::variable;
use crate::http::Network;
use crate::key::{Credential, Key};
use crate::model_name::parse_name;
use crate::preset::{Cloud, Preset};
use crate::secret::Secret;
use crate::wire::Format;

/// Where the builder was told that the model is.
#[derive(Clone, Default)]
pub(crate) struct Location {
    pub base_url: Option<String>,
    pub region: Option<String>,
    pub project: Option<String>,
}

/// Where requests go, and what they carry there beside their format's own parts.
#[derive(Default)]
pub(crate) struct Route {
    pub base_url: String,
    pub segments: Vec<String>,
    pub query: Option<&'static str>,
    /// The region that requests are signed for.
    pub region: Option<String>,
    pub headers: Vec<(String, Secret)>,
    pub fields: Map<String, Value>,
}

/// The environment variables that hold the general credentials of the cloud which serves `model`,
/// a name such as `bedrock/ID`. There are none for other providers.
///
/// They open more than a model, so keep them from the commands that an agent runs.
///
/// ```
/// use harness_providers::cloud_variables;
///
/// assert!(cloud_variables("bedrock/amazon.nova-pro-v1:0").contains(&"AWS_SECRET_ACCESS_KEY"));
/// assert!(cloud_variables("anthropic/claude-sonnet-5-5").is_empty());
/// ```
pub fn cloud_variables(model: &str) -> &'static [&'static str] {
    match parse_name(model).ok().and_then(|(preset, _)| preset.cloud) {
        Some(Cloud::Azure) => azure::CREDENTIALS,
        Some(Cloud::Bedrock) => bedrock::CREDENTIALS,
        Some(Cloud::Vertex) => vertex::CREDENTIALS,
        None => &[],
    }
}

impl Location {
    pub(crate) fn route(
        &self,
        preset: &Preset,
        format: &dyn Format,
        model: &str,
    ) -> Result<Route, ConfigError> {
        let unused = match preset.cloud {
            Some(Cloud::Vertex) => None,
            _ if self.project.is_some() => Some("the project"),
            Some(Cloud::Bedrock) => None,
            _ => self.region.as_ref().map(|_| "the region"),
        };
        if let Some(setting) = unused {
            return Err(ConfigError::invalid(
                setting,
                format!("cannot be set for {}", preset.name),
            ));
        }
        let (segments, query) = format.path(model);
        let own = Route { segments, query, ..Route::default() };
        match preset.cloud {
            Some(Cloud::Azure) => azure::route(self, preset.api, own),
            Some(Cloud::Bedrock) => bedrock::route(self, model, own),
            Some(Cloud::Vertex) => vertex::route(self, preset.api, model, own),
            None => {
                let base_url = self.base_url.as_deref().unwrap_or(preset.base_url).to_owned();
                Ok(Route { base_url, ..own })
            }
        }
    }
}

impl Cloud {
    /// Gives the cargo feature that it needs, if that is off.
    pub(crate) fn check_built(self) -> Result<(), &'static str> {
        let (is_built, feature) = match self {
            Self::Azure => (cfg!(feature = "azure"), "azure"),
            Self::Bedrock => (cfg!(feature = "bedrock"), "bedrock"),
            Self::Vertex => (cfg!(feature = "vertex"), "vertex"),
        };
        if is_built { Ok(()) } else { Err(feature) }
    }

    /// The variable to name when there are no credentials at all.
    pub(crate) fn main_variable(self) -> &'static str {
        match self {
            Self::Azure => "AZURE_OPENAI_API_KEY",
            Self::Bedrock => "AWS_BEARER_TOKEN_BEDROCK",
            Self::Vertex => vertex::TOKENS[0],
        }
    }

    /// What to check when the credentials are refused.
    pub(crate) fn cure(self) -> &'static str {
        match self {
            Self::Azure => "check AZURE_OPENAI_API_KEY, or the Azure identity and its role",
            Self::Bedrock => {
                "check AWS_BEARER_TOKEN_BEDROCK or the AWS credentials, and access to the model in this region"
            }
            Self::Vertex => {
                "check GOOGLE_OAUTH_ACCESS_TOKEN or the Google credentials, and their role in the project"
            }
        }
    }

    /// Its general credentials: those in the environment, or else those of its own chain.
    #[allow(unused_variables, reason = "only the chains use them all")]
    pub(crate) fn credentials(
        self,
        url: &Url,
        region: Option<&str>,
        network: &Network,
    ) -> Result<Option<Key>, ConfigError> {
        let token = |names| variable(names).map(|token| Credential::Token(Secret::new(&token)));
        let given = match self {
            Self::Azure => token(azure::TOKENS),
            Self::Vertex => token(vertex::TOKENS),
            #[cfg(feature = "bedrock")]
            Self::Bedrock => AwsCredentials::from_environment()?.map(Credential::Aws),
            #[cfg(not(feature = "bedrock"))]
            Self::Bedrock => None,
        };
        let key = given.map(Key::constant);
        #[cfg(any(feature = "azure-chain", feature = "bedrock-chain", feature = "vertex-chain"))]
        let key = key.or_else(|| chain::key(self, url, region, network));
        Ok(key)
    }

    /// Adds to `post` what the cloud takes of `request` outside the body.
    pub(crate) fn adapt(self, post: &mut reqwest::Request, request: &Request) {
        if self == Self::Vertex {
            vertex::adapt(post, request);
        }
    }
}

/// A region goes into a host's name, so anything more could send the credentials elsewhere.
fn checked_region(region: &str, example: &str) -> Result<String, ConfigError> {
    let region = region.trim().to_ascii_lowercase();
    if region.is_empty() || !region.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-') {
        let problem = format!("is not a region's name; write it like {example}");
        return Err(ConfigError::invalid(format!("the region {region:?}"), problem));
    }
    Ok(region)
}
