//! Bedrock's addresses.

use super::{Location, Route, checked_region};
use crate::ConfigError;
use crate::environment::variable;

/// `AWS_PROFILE` is not among them: without it, a command would act in the default account.
pub(super) const CREDENTIALS: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

pub(super) fn route(
    configured: &Location,
    model: &str,
    route: Route,
) -> Result<Route, ConfigError> {
    let base =
        configured.base_url.clone().or_else(|| variable(&["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"]));
    let in_host = base.as_deref().and_then(|base| {
        let (_, rest) = base.split_once("bedrock-runtime")?;
        rest.split('.').nth(1).filter(|_| rest.contains(".amazonaws.com"))
    });
    let in_arn = model.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2));
    let named = [configured.region.as_deref(), in_host, in_arn.filter(|region| !region.is_empty())];
    let region = named.into_iter().flatten().next().map(str::to_owned);
    let region = region.or_else(|| variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]));
    let region = region.map(|region| checked_region(&region, "us-east-1")).transpose()?;
    let usual = region.as_ref().map(|it| format!("https://bedrock-runtime.{it}.amazonaws.com"));
    let base_url = base.or(usual).ok_or_else(|| {
        ConfigError::invalid("Bedrock's region", "is not known; set AWS_REGION, like us-east-1")
    })?;
    Ok(Route { base_url, region, ..route })
}
