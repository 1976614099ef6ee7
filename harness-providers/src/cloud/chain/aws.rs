//! AWS's chain, over our own HTTP client.

use std::time::{Duration, SystemTime};

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use harness_core::BoxError;

use super::{ExpiringCredential, Lookup, MARGIN};
use crate::AwsCredentials;
use crate::environment::variable;
use crate::key::Credential;

const PROFILE: &str = "AWS_PROFILE";
pub(super) const SOURCES: &[&str] = &[PROFILE, "AWS_CONTAINER_CREDENTIALS_FULL_URI"];

/// A key in a file names no expiry, though some tool may replace it.
const UNDATED_LIFE: Duration = Duration::from_mins(1);

pub(super) async fn find(lookup: Lookup) -> Result<ExpiringCredential, BoxError> {
    let (region, only_named) = (lookup.region.clone().map(Region::new), lookup.only_named);
    let http = http_client_fn(move |settings, _| {
        let mut lookup = lookup.clone();
        lookup.network.connect_timeout =
            settings.connect_timeout().or(lookup.network.connect_timeout);
        SharedHttpConnector::new(lookup)
    });
    let config = ProviderConfig::without_region()
        .with_region(region.clone())
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(http);
    let found = if !only_named {
        let chain = DefaultCredentialsChain::builder().configure(config).region(region);
        chain.build().await.provide_credentials().await
    } else if variable(&[PROFILE]).is_some() {
        let profile = ProfileFileCredentialsProvider::builder().configure(&config).build();
        profile.provide_credentials().await
    } else {
        EcsCredentialsProvider::builder().configure(&config).build().provide_credentials().await
    }?;
    let key = AwsCredentials::new(found.access_key_id(), found.secret_access_key())
        .with_session_token(found.session_token().unwrap_or_default());
    let expiry = found.expiry().unwrap_or_else(|| SystemTime::now() + MARGIN + UNDATED_LIFE);
    Ok((Credential::Aws(key), expiry))
}

impl HttpConnector for Lookup {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let lookup = self.clone();
        HttpConnectorFuture::new(async move {
            exchange(&lookup, request).await.map_err(ConnectorError::io)
        })
    }
}

async fn exchange(lookup: &Lookup, request: HttpRequest) -> Result<HttpResponse, BoxError> {
    let request = request.try_into_http1x()?;
    let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
    let request = reqwest::Request::try_from(request)?;
    let response = lookup.client(request.url())?.execute(request).await?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let mut answer = HttpResponse::new(status.try_into()?, response.bytes().await?.into());
    *answer.headers_mut() = headers.try_into()?;
    Ok(answer)
}
