//! Vertex AI's addresses, and how it bends Gemini's format and Claude's.

use harness_core::model::{Request, ServiceTier};
use reqwest::header::HeaderValue;
use serde_json::Value;

use super::{Location, Route, checked_region};
use crate::ConfigError;
use crate::environment::variable;
use crate::preset::Api;
use crate::secret::Secret;

pub(super) const TOKENS: &[&str] = &["GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"];

pub(super) const CREDENTIALS: &[&str] = &[
    "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE",
    "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CREDENTIALS",
    "GOOGLE_GHA_CREDS_PATH",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
];

const CLAUDE_METHOD: &str = ":streamRawPredict";

pub(super) fn route(
    configured: &Location,
    api: Api,
    model: &str,
    mut route: Route,
) -> Result<Route, ConfigError> {
    // A resource's name, such as a tuned model's, or a pasted URL may say where the model is.
    let paths = [model, configured.base_url.as_deref().unwrap_or_default()];
    let named = |collection: &str| {
        let after = |path: &str| {
            path.split('/').skip_while(|it| *it != collection).nth(1).map(str::to_owned)
        };
        paths.into_iter().find_map(after)
    };
    let location = named("locations")
        .or_else(|| configured.region.clone())
        .or_else(|| variable(&["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"]));
    let location = checked_region(location.as_deref().unwrap_or("global"), "us-central1")?;
    let project = named("projects")
        .or_else(|| configured.project.clone())
        .or_else(|| variable(&["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"]))
        .filter(|project| !project.trim().is_empty())
        .ok_or_else(|| {
            ConfigError::invalid("Vertex's project", "is not known; set GOOGLE_CLOUD_PROJECT")
        })?;

    let (publisher, method) = match api {
        Api::Anthropic => {
            route.fields.insert("model".into(), Value::Null);
            route.fields.insert("anthropic_version".into(), "vertex-2023-10-16".into());
            ("anthropic", CLAUDE_METHOD)
        }
        _ => ("google", ":streamGenerateContent"),
    };
    let name = format!("{}{method}", model.rsplit('/').next().unwrap_or(model));
    let version = if paths[1].contains("/v1beta1") { "v1beta1" } else { "v1" };
    let mut segments = vec![version, "projects", project.trim(), "locations", &location];
    match named("endpoints") {
        Some(_) => segments.extend(["endpoints", &name]),
        None => segments.extend(["publishers", publisher, "models", &name]),
    }
    route.segments = segments.into_iter().map(str::to_owned).collect();
    route.base_url = configured.base_url.clone().unwrap_or_else(|| match location.as_str() {
        "global" => "https://aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com"),
        _ => format!("https://{location}-aiplatform.googleapis.com"),
    });
    let payer = variable(&["GOOGLE_CLOUD_QUOTA_PROJECT"]);
    route.headers.extend(payer.map(|it| ("x-goog-user-project".into(), Secret::new(&it))));
    Ok(route)
}

pub(super) fn adapt(post: &mut reqwest::Request, request: &Request) {
    let tier = match request.settings().service_tier {
        Some(ServiceTier::Flex) => Some("flex"),
        Some(ServiceTier::Priority) => Some("priority"),
        _ => None,
    };
    if let Some(tier) = tier {
        let name = "x-vertex-ai-llm-shared-request-type";
        post.headers_mut().insert(name, HeaderValue::from_static(tier));
    }
    // A refresh of the cache is not streamed, and so has a method of its own.
    if request.settings().max_output_tokens == Some(0) {
        let path = post.url().path().replace(CLAUDE_METHOD, ":rawPredict");
        post.url_mut().set_path(&path);
    }
}
