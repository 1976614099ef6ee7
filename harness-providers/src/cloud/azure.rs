//! Azure's addresses: OpenAI's formats under `/openai/v1`, and Claude's under `/anthropic`.

use super::{Location, Route};
use crate::ConfigError;
use crate::environment::variable;
use crate::preset::Api;

pub(super) const TOKENS: &[&str] = &["AZURE_OPENAI_AD_TOKEN"];

pub(super) const CREDENTIALS: &[&str] = &[
    "AZURE_CLIENT_CERTIFICATE_PASSWORD",
    "AZURE_CLIENT_CERTIFICATE_PATH",
    "AZURE_CLIENT_SECRET",
    "AZURE_FEDERATED_TOKEN_FILE",
    "AZURE_OPENAI_AD_TOKEN",
    "AZURE_PASSWORD",
    "IDENTITY_HEADER",
    "MSI_SECRET",
];

pub(super) fn route(
    configured: &Location,
    api: Api,
    mut route: Route,
) -> Result<Route, ConfigError> {
    let base = configured.base_url.clone().or_else(|| variable(&["AZURE_OPENAI_ENDPOINT"]));
    let base = base.ok_or_else(|| {
        let problem = "is not known; set AZURE_OPENAI_ENDPOINT or the base URL, like https://RESOURCE.services.ai.azure.com";
        ConfigError::invalid("the Azure resource", problem)
    })?;
    let mut base = base.trim().trim_end_matches('/');
    let start: &[&str] = if api == Api::Anthropic {
        // One endpoint serves both vendors' models.
        base = base.trim_end_matches("/openai/v1");
        &["anthropic"]
    } else {
        &["openai", "v1"]
    };
    // A gateway's URL, and the older ones with a deployment or a version, go as far as they need.
    if !base.ends_with("/v1") && !base.contains("/deployments/") && !base.contains("api-version=") {
        route.segments.splice(..0, start.iter().map(ToString::to_string));
    }
    Ok(Route { base_url: base.to_owned(), ..route })
}
