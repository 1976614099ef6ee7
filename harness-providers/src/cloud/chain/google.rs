//! Google's application default credentials.

use std::time::{Duration, UNIX_EPOCH};

use harness_core::BoxError;

use super::ExpiringCredential;
use crate::key::Credential;
use crate::secret::Secret;

/// The chain asks nothing else once this is set.
pub(super) const SOURCES: &[&str] = &["GOOGLE_APPLICATION_CREDENTIALS"];

pub(super) async fn find() -> Result<ExpiringCredential, BoxError> {
    let provider = gcp_auth::provider().await?;
    let token = provider.token(&["https://www.googleapis.com/auth/cloud-platform"]).await?;
    let expiry = UNIX_EPOCH + Duration::from_secs(token.expires_at().as_second().try_into()?);
    Ok((Credential::Token(Secret::new(token.as_str())), expiry))
}
