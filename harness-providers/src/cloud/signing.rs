//! AWS's keys, and the signature that they put on a request.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use harness_core::BoxError;
use reqwest::header::HeaderValue;
use sha2::{Digest, Sha256};

use crate::ConfigError;
use crate::environment::variable;
use crate::http::Body;
use crate::secret::Secret;

/// An AWS access key, which signs requests to Bedrock. `Debug` does not show it.
#[derive(Clone, Debug)]
pub struct AwsCredentials {
    id: Secret,
    secret: Secret,
    session_token: Option<Secret>,
}

impl AwsCredentials {
    /// A key, from its two parts.
    pub fn new(access_key_id: impl AsRef<str>, secret_access_key: impl AsRef<str>) -> Self {
        Self {
            id: Secret::new(access_key_id.as_ref()),
            secret: Secret::new(secret_access_key.as_ref()),
            session_token: None,
        }
    }

    /// Adds the token that a temporary key comes with.
    #[must_use]
    pub fn with_session_token(self, token: impl AsRef<str>) -> Self {
        let token = Some(Secret::new(token.as_ref())).filter(|it| !it.expose().is_empty());
        Self { session_token: token, ..self }
    }

    /// Half a key is an error, since going on could act as someone else.
    pub(super) fn from_environment() -> Result<Option<Self>, ConfigError> {
        let [id, secret] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
        let half = |set, unset| ConfigError::invalid(set, format!("is set without {unset}"));
        match (variable(&[id]), variable(&[secret])) {
            (Some(id), Some(secret)) => {
                let token = variable(&["AWS_SESSION_TOKEN"]).unwrap_or_default();
                Ok(Some(Self::new(id, secret).with_session_token(token)))
            }
            (Some(_), None) => Err(half(id, secret)),
            (None, Some(_)) => Err(half(secret, id)),
            (None, None) => Ok(None),
        }
    }

    pub(crate) fn secrets(&self) -> Vec<&str> {
        [&self.id, &self.secret]
            .into_iter()
            .chain(&self.session_token)
            .map(Secret::expose)
            .collect()
    }

    /// Signs `post` as it stands, with the `body` that it will carry.
    pub(crate) fn sign(
        &self,
        post: &mut reqwest::Request,
        body: &Body,
        region: Option<&str>,
    ) -> Result<(), BoxError> {
        let region =
            region.ok_or("an AWS key needs a bedrock model and a region; set AWS_REGION")?;
        let token = self.session_token.as_ref().map(|token| token.expose().to_owned());
        let identity =
            Credentials::new(self.id.expose(), self.secret.expose(), token, None, "harness").into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name("bedrock")
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        // The signer panics at a header's value that HTTP does not allow.
        if !self.secrets().iter().all(|secret| secret.bytes().all(|b| b.is_ascii_graphic())) {
            return Err("the AWS key holds a space or a character that is not ASCII".into());
        }
        // A gateway may take its own headers off again, so only AWS's are signed.
        let headers = post.headers().iter().filter_map(|(name, value)| {
            let is_signed = name == "content-type" || name.as_str().starts_with("x-amz");
            Some((name.as_str(), value.to_str().ok()?)).filter(|_| is_signed)
        });
        let hash = body.pieces().fold(Sha256::new(), Sha256::chain_update).finalize();
        let hash = SignableBody::Precomputed(format!("{hash:x}"));
        let signable = SignableRequest::new("POST", post.url().as_str(), headers, hash)?;
        let (instructions, _) = sign(signable, &parameters.into())?.into_parts();
        for header in instructions.into_parts().0 {
            let mut value = HeaderValue::try_from(header.value())?;
            value.set_sensitive(true);
            post.headers_mut().entry(header.name()).or_insert(value);
        }
        Ok(())
    }
}
