//! Puts a token on each request to a server, and gets a new one when that is due or refused.
//!
//! The store is read every time, so a login or a logout elsewhere takes effect at once.

use std::sync::{Arc, Mutex};

use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, ClientCredentialsConfig, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::json;

use super::login::{AUTH_METHODS, add_scopes};
use super::tokens::TokenSlot;
use super::{OAuth, Tokens, network, with_cause};
use crate::lock;
use crate::mcp::content::cut;
use crate::mcp::notices::Notices;
use crate::mcp::{Server, http};

const MAX_REASON_CHARS: usize = 300;

type Error = StreamableHttpError<reqwest::Error>;

pub(in crate::mcp) struct Authorizer {
    name: String,
    oauth: OAuth,
    source: TokenSource,
    notices: Arc<Notices>,
    /// Held while a token is got, so that requests share one.
    renewing: tokio::sync::Mutex<()>,
    /// It stands until the server takes another token.
    refusal: Mutex<Option<Refusal>>,
}

enum TokenSource {
    /// Its headers have its key, or there is nowhere to keep tokens.
    None,
    Login(Url, TokenSlot),
    ClientCredentials(Url, Box<Mutex<Option<Tokens>>>),
}

struct Refusal {
    token: Option<String>,
    /// Its `WWW-Authenticate`, which may be empty.
    challenge: String,
}

impl Authorizer {
    pub(in crate::mcp) fn new(server: &Server, notices: &Arc<Notices>) -> Arc<Self> {
        let url = server.url().and_then(|url| http::parse(url).ok());
        let source = match (url.filter(|_| !server.has_own_key()), &server.tokens) {
            (Some(url), _) if server.oauth.uses_client_credentials => {
                TokenSource::ClientCredentials(url, Box::default())
            }
            (Some(url), Some(store)) => {
                TokenSource::Login(url.clone(), TokenSlot::new(store.clone(), &url))
            }
            _ => TokenSource::None,
        };
        Arc::new(Self {
            name: server.name.clone(),
            oauth: server.oauth.clone(),
            source,
            notices: notices.clone(),
            renewing: Default::default(),
            refusal: Mutex::default(),
        })
    }

    pub(super) fn challenge(&self) -> Option<String> {
        lock(&self.refusal).as_ref().map(|refusal| refusal.challenge.clone())
    }

    pub(in crate::mcp) fn needs_login(&self) -> bool {
        matches!(self.source, TokenSource::Login(..)) && lock(&self.refusal).is_some()
    }

    /// Sends a message. If it is turned away, the error says what the user can do.
    pub(in crate::mcp) async fn post<T, Sent: Future<Output = Result<T, Error>>>(
        self: &Arc<Self>,
        send: impl Fn(Option<String>) -> Sent,
    ) -> Result<T, Error> {
        let (token, error) = match self.attempt(send).await? {
            (token, Ok(answer)) => {
                lock(&self.refusal).take_if(|refusal| refusal.token != token);
                return Ok(answer);
            }
            (token, Err(error)) => (token, error),
        };
        let Some(challenge) = challenge_in(&error) else { return Err(error) };
        let had_token = token.is_some();
        *lock(&self.refusal) = Some(Refusal { token, challenge: challenge.into() });
        let TokenSource::Login(_, slot) = &self.source else { return Err(error) };
        let advice = slot.store.how_to_log_in(&self.name);
        Err(failure(match error {
            Error::InsufficientScope(lack) if had_token => {
                let Some(scope) = lack.required_scope else {
                    return Err(failure(format!("does not let this login do that; {advice}")));
                };
                note_scopes(slot, &scope).await.map_err(no_token)?;
                format!("needs a login with the scope {scope:?}; {advice}")
            }
            _ if had_token => format!("needs a new login; {advice}"),
            Error::UnexpectedServerResponse(why) => {
                let why = cut(&self.notices.redact(&why), MAX_REASON_CHARS);
                format!("refused access ({why}); give it a valid key in its headers, or {advice}")
            }
            _ => format!("needs a login; {advice}"),
        }))
    }

    /// Makes a request that the server is free to turn away.
    pub(in crate::mcp) async fn send<T, Sent: Future<Output = Result<T, Error>>>(
        self: &Arc<Self>,
        send: impl Fn(Option<String>) -> Sent,
    ) -> Result<T, Error> {
        self.attempt(send).await?.1
    }

    /// Gives the last token that was sent, and what came of it. A request that got a 401 had no
    /// effect, so it can be sent once more.
    async fn attempt<T, Sent: Future<Output = Result<T, Error>>>(
        self: &Arc<Self>,
        send: impl Fn(Option<String>) -> Sent,
    ) -> Result<(Option<String>, Result<T, Error>), Error> {
        let stored = self.stored().await.map_err(no_token)?;
        let is_due = stored.as_ref().is_some_and(Tokens::is_due);
        let mut token = stored.map(|tokens| tokens.access_token);
        // One that is due may still work, so a failure to renew it counts only if it does not.
        let mut renewed = None;
        if is_due {
            let new = self.renew(token.clone(), None).await;
            token = new.clone().ok().flatten().or(token);
            renewed = Some(new);
        }
        let error = match send(token.clone()).await {
            Err(error) if !matches!(error, Error::InsufficientScope(_)) => error,
            sent => return Ok((token, sent)),
        };
        let Some(challenge) = challenge_in(&error) else { return Ok((token, Err(error))) };
        let renewed = match renewed {
            Some(renewed) => renewed,
            None => self.renew(token.clone(), Some(challenge.into())).await,
        };
        match renewed.map_err(no_token)? {
            Some(new) if Some(&new) != token.as_ref() => {
                Ok((Some(new.clone()), send(Some(new)).await))
            }
            _ => Ok((token, Err(error))),
        }
    }

    async fn stored(&self) -> Result<Option<Tokens>, String> {
        let tokens = match &self.source {
            TokenSource::None => None,
            TokenSource::Login(_, slot) => slot.load().await?,
            TokenSource::ClientCredentials(_, tokens) => lock(tokens).clone(),
        };
        Ok(tokens.inspect(|tokens| tokens.hide_in(&self.notices)))
    }

    /// A token in place of `stale`, unless that takes a login.
    async fn renew(
        self: &Arc<Self>,
        stale: Option<String>,
        challenge: Option<String>,
    ) -> Result<Option<String>, String> {
        // It must outlive a cancelled call, or a refresh token could be spent and the new one lost.
        let this = self.clone();
        let renewed = tokio::spawn(async move {
            let _renewing = this.renewing.lock().await;
            let _lock = match &this.source {
                TokenSource::Login(_, slot) if stale.is_some() => Some(slot.lock().await?),
                _ => None,
            };
            let new = match (this.stored().await?, &this.source) {
                (Some(stored), _) if Some(&stored.access_token) != stale.as_ref() => Some(stored),
                (Some(stored), TokenSource::Login(url, slot)) => {
                    this.refresh(url, slot, stored).await?
                }
                (_, TokenSource::ClientCredentials(url, stored)) => {
                    let new = this.get_by_client_credentials(url, challenge.as_deref()).await?;
                    *lock(stored) = Some(new.clone());
                    Some(new)
                }
                _ => None,
            };
            Ok(new.inspect(|new| new.hide_in(&this.notices)).map(|new| new.access_token))
        });
        renewed.await.map_err(with_cause)?
    }

    async fn refresh(
        &self,
        url: &Url,
        slot: &TokenSlot,
        old: Tokens,
    ) -> Result<Option<Tokens>, String> {
        if old.refresh_token.is_none() {
            return Ok(None);
        }
        let mut manager = network::manager(url).await?;
        // This only tells rmcp the server's name for itself, without which it uses the URL.
        let _ = manager.resolve_metadata().await;
        let mut metadata = AuthorizationMetadata::default();
        metadata.issuer.clone_from(&old.issuer);
        metadata.token_endpoint.clone_from(&old.token_endpoint);
        metadata.authorization_endpoint.clone_from(&old.token_endpoint);
        metadata.additional_fields.insert(AUTH_METHODS.into(), old.auth_methods.clone());
        manager.set_metadata(metadata);
        let mut client = OAuthClientConfig::new(&old.client_id, url.as_str());
        let is_configured = self.oauth.client_id.as_ref() == Some(&old.client_id);
        let configured = self.oauth.client_secret.clone().filter(|_| is_configured);
        client.client_secret = configured.or_else(|| old.client_secret.clone());
        manager.configure_client(client).map_err(with_cause)?;

        let answer =
            json!({"access_token": "", "token_type": "Bearer", "refresh_token": old.refresh_token});
        let answer = serde_json::from_value(answer).map_err(with_cause)?;
        let issuer = old.issuer.clone().unwrap_or_else(|| old.token_endpoint.clone());
        let known = StoredCredentials::new(old.client_id.clone(), Some(answer), Vec::new(), None);
        let memory = InMemoryCredentialStore::new();
        memory.save(known.with_issuer(Some(issuer))).await.map_err(with_cause)?;
        manager.set_credential_store(memory);
        let new = match manager.refresh_token().await {
            Ok(answer) => old.renewed(answer),
            Err(AuthError::TokenRefreshRejected(_)) => return Ok(None),
            Err(error) => {
                let advice = slot.store.how_to_log_in(&self.name);
                return Err(format!("{error}; if that lasts, {advice}"));
            }
        };
        slot.save(&new).await?;
        Ok(Some(new))
    }

    async fn get_by_client_credentials(
        &self,
        url: &Url,
        challenge: Option<&str>,
    ) -> Result<Tokens, String> {
        let OAuth { client_id: Some(client_id), client_secret: Some(client_secret), .. } =
            self.oauth.clone()
        else {
            return Err("client credentials need a client's id and secret".into());
        };
        let mut manager = network::manager(url).await?;
        let found = network::discover(&manager, url, challenge.or(Some(""))).await?;
        manager.set_metadata(found);
        let mut scopes = self.oauth.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            scopes.retain(|scope| scope != "offline_access");
        }
        let resource = Some(url.to_string());
        let client =
            ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource };
        manager.configure_client_credentials(&client).map_err(with_cause)?;
        let answer = manager.exchange_client_credentials(&client).await.map_err(with_cause)?;
        Ok(Tokens::empty().renewed(answer))
    }
}

/// Has the next login ask for these too.
async fn note_scopes(slot: &TokenSlot, scopes: &str) -> Result<(), String> {
    let _lock = slot.lock().await?;
    let Some(mut tokens) = slot.load().await? else { return Ok(()) };
    add_scopes(&mut tokens.scopes, scopes.split_whitespace());
    slot.save(&tokens).await
}

fn challenge_in(error: &Error) -> Option<&str> {
    match error {
        Error::AuthRequired(refusal) => Some(&refusal.www_authenticate_header),
        Error::InsufficientScope(refusal) => Some(&refusal.www_authenticate_header),
        Error::UnexpectedServerResponse(why) if why.starts_with("HTTP 401") => Some(""),
        _ => None,
    }
}

/// Carries a predicate about the server through rmcp.
fn failure(predicate: String) -> Error {
    Error::Auth(AuthError::AuthorizationFailed(predicate))
}

fn no_token(problem: String) -> Error {
    failure(format!("cannot be given a token: {problem}"))
}
