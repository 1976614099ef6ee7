//! Microsoft Entra's tokens. Its crate has the sources, and leaves their order to us.

use std::sync::Arc;
use std::time::Duration;

use azure_core::credentials::{AccessToken, TokenCredential};
use azure_core::error::{Error, ErrorKind};
use azure_core::http::{AsyncRawResponse, ClientOptions, HttpClient, Request, Transport};
use azure_identity::{
    ClientSecretCredential, ClientSecretCredentialOptions, DeveloperToolsCredential,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId,
    WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use harness_core::{BoxError, async_trait};
use tokio::time::timeout;

use super::{ExpiringCredential, Lookup};
use crate::environment::variable;
use crate::key::Credential;
use crate::secret::Secret;

const SECRET: &str = "AZURE_CLIENT_SECRET";
const TOKEN_FILE: &str = "AZURE_FEDERATED_TOKEN_FILE";
/// Nothing else is asked once one of these is set.
pub(super) const SOURCES: &[&str] = &[SECRET, TOKEN_FILE];

const SCOPES: &[&str] = &["https://ai.azure.com/.default"];
/// Away from Azure nothing answers, and the crate would go on trying for over a minute.
const IDENTITY_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) async fn find(lookup: Lookup) -> Result<ExpiringCredential, BoxError> {
    let transport = Some(Transport::new(Arc::new(lookup)));
    let token = token(ClientOptions { transport, ..ClientOptions::default() }).await?;
    Ok((Credential::Token(Secret::new(token.token.secret())), token.expires_on.into()))
}

async fn token(client_options: ClientOptions) -> Result<AccessToken, BoxError> {
    let client = variable(&["AZURE_CLIENT_ID"]);
    if let Some(secret) = variable(&[SECRET]) {
        let (tenant, client) = variable(&["AZURE_TENANT_ID"])
            .zip(client)
            .ok_or("AZURE_CLIENT_SECRET needs AZURE_TENANT_ID and AZURE_CLIENT_ID")?;
        let options = Some(ClientSecretCredentialOptions { client_options });
        let source = ClientSecretCredential::new(&tenant, client, secret.into(), options)?;
        return Ok(source.get_token(SCOPES, None).await?);
    }
    if variable(&[TOKEN_FILE]).is_some() {
        let mut options = WorkloadIdentityCredentialOptions::default();
        options.credential_options.client_options = client_options;
        let source = WorkloadIdentityCredential::new(Some(options))?;
        return Ok(source.get_token(SCOPES, None).await?);
    }
    let tools = DeveloperToolsCredential::new(None)?;
    let no_login = match tools.get_token(SCOPES, None).await {
        Ok(token) => return Ok(token),
        Err(error) => error,
    };
    let user_assigned_id = client.map(UserAssignedId::ClientId);
    let options = ManagedIdentityCredentialOptions { user_assigned_id, client_options };
    let identity = ManagedIdentityCredential::new(Some(options))?;
    match timeout(IDENTITY_TIMEOUT, identity.get_token(SCOPES, None)).await {
        Ok(Ok(token)) => Ok(token),
        Ok(Err(error)) => Err(format!("{error}, and there is no login: {no_login}").into()),
        Err(_) => Err(format!("there is no managed identity, and no login: {no_login}").into()),
    }
}

#[async_trait]
impl HttpClient for Lookup {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let client = self.client(request.url()).map_err(|it| Error::new(ErrorKind::Other, it))?;
        client.execute_request(request).await
    }
}
