//! Logging in and out.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession};
use serde_json::Value;

use super::callback::Callback;
use super::tokens::TokenSlot;
use super::{Tokens, network, with_cause};
use crate::mcp::catalogue::Catalogue;
use crate::mcp::link::Link;
use crate::mcp::notices::Notices;
use crate::mcp::server::Address;
use crate::mcp::{Server, http};

const LOGIN_TIME: Duration = Duration::from_secs(600);
pub(super) const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";

/// Why a login or a logout failed, in a sentence that names the server and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoginError(String);

impl LoginError {
    fn new(notices: &Notices, problem: String) -> Self {
        Self(notices.about(format_args!("cannot be logged in to: {problem}")))
    }
}

/// A login that waits for the user to agree in a browser.
#[must_use]
pub struct Login {
    session: AuthorizationSession,
    /// All but the tokens themselves.
    draft: Tokens,
    slot: TokenSlot,
    callback: Option<Callback>,
    notices: Arc<Notices>,
}

/// Logging in. The server needs a [store for its tokens](Self::tokens).
impl Server {
    /// Begins a login by someone at this machine. Show them [`Login::url`], then [`Login::wait`].
    pub async fn login(&self) -> Result<Login, LoginError> {
        let notices = Arc::new(Notices::new(self));
        let login = async {
            let callback = Callback::open(self.oauth.callback_port).await;
            let callback = callback.map_err(|it| format!("cannot listen for the browser: {it}"))?;
            let login = self.begin(&callback.url, &notices).await?;
            Ok(Login { callback: Some(callback), ..login })
        };
        login.await.map_err(|problem| LoginError::new(&notices, problem))
    }

    /// Begins a login whose browser comes back to a page of yours, which calls [`Login::finish`].
    pub async fn login_through(&self, redirect_url: &str) -> Result<Login, LoginError> {
        let notices = Arc::new(Notices::new(self));
        let login = self.begin(redirect_url, &notices).await;
        login.map_err(|problem| LoginError::new(&notices, problem))
    }

    /// Forgets its login, and says whether there was one. The server is not told.
    pub async fn logout(&self) -> Result<bool, LoginError> {
        let removed = async {
            let (_, slot) = self.slot()?;
            let _lock = slot.lock().await?;
            slot.remove().await
        };
        let sentence = |problem| Notices::new(self).about(format!("has no logout: {problem}"));
        removed.await.map_err(|problem: String| LoginError(sentence(problem)))
    }

    fn slot(&self) -> Result<(Url, TokenSlot), String> {
        let url = match &self.address {
            Address::Http(url) => http::parse(url)?,
            Address::Stdio(_) => return Err("it is a program, and has no url".into()),
            Address::Unusable(problem) => return Err(problem.clone()),
        };
        let store = self.tokens.clone().ok_or("it has no store for tokens")?;
        let slot = TokenSlot::new(store, &url);
        Ok((url, slot))
    }

    /// What it says to a client with no token, if it turns that away.
    async fn challenge(&self) -> Option<String> {
        let mut anonymous = self.clone();
        anonymous.tokens = None;
        let link = Catalogue::read(Link::new((anonymous, self.prefix()))).await.link;
        link.close().await;
        link.authorizer.challenge()
    }

    async fn begin(&self, redirect_url: &str, notices: &Arc<Notices>) -> Result<Login, String> {
        let ((url, slot), oauth) = (self.slot()?, &self.oauth);
        if let Some(reason) = &self.disabled {
            return Err(format!("it is disabled, as {reason}"));
        } else if self.has_own_key() {
            return Err("its headers have an Authorization, which would be used instead".into());
        } else if oauth.uses_client_credentials {
            return Err("it uses client credentials, which need no login".into());
        }
        let earlier = slot.load().await.map_err(|problem| format!("{problem}; log out first"))?;
        let mut manager = network::manager(&url).await?;
        let challenge = self.challenge().await;
        let metadata = network::discover(&manager, &url, challenge.as_deref()).await?;
        manager.set_metadata(metadata.clone());

        let mut scopes = oauth.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            let same_issuer = earlier.filter(|earlier| earlier.issuer == metadata.issuer);
            add_scopes(&mut scopes, same_issuer.iter().flat_map(|it| &it.scopes));
        }
        let mut request = AuthorizationRequest::new(redirect_url).with_initial_scope_selection();
        request.scopes.clone_from(&scopes);
        let more = |name| metadata.additional_fields.get(name).cloned().unwrap_or(Value::Null);
        let takes_documents = more("client_id_metadata_document_supported") == true;
        if oauth.client_id.is_some() {
            request.client_id.clone_from(&oauth.client_id);
            request.client_secret.clone_from(&oauth.client_secret);
        } else if oauth.client_metadata_url.is_some() && takes_documents {
            request.client_metadata_url.clone_from(&oauth.client_metadata_url);
        } else {
            // The session could register too, but would keep the secret that a refresh needs.
            let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
            let client = manager.register_client("harness", redirect_url, &scopes).await;
            let advice = "register a client there, and give its id as oauth.clientId";
            let client = client.map_err(|error| format!("{advice} ({error})"))?;
            (request.client_id, request.client_secret) =
                (Some(client.client_id), client.client_secret);
        }

        let mut draft = Tokens::empty();
        let client_id = request.client_id.as_ref().or(request.client_metadata_url.as_ref());
        draft.client_id = client_id.cloned().unwrap_or_default();
        draft.client_secret.clone_from(&request.client_secret);
        (draft.server, draft.scopes) = (slot.key.clone(), scopes);
        draft.auth_methods = more(AUTH_METHODS);
        (draft.issuer, draft.token_endpoint) = (metadata.issuer, metadata.token_endpoint);
        draft.hide_in(notices);
        let session = AuthorizationSession::new(manager, request).await;
        let session = session.map_err(|(_, error)| with_cause(error))?;
        network::check(&url, &Url::parse(&session.auth_url).map_err(with_cause)?)?;
        Ok(Login { session, draft, slot, callback: None, notices: notices.clone() })
    }
}

impl Login {
    /// The page that the user must open.
    pub fn url(&self) -> &str {
        &self.session.auth_url
    }

    /// Whether the browser that came back to `url` belongs to this login, by its `state`.
    pub fn awaits(&self, url: &str) -> bool {
        parameter(url, "state").is_some_and(|it| Some(it) == parameter(self.url(), "state"))
    }

    /// Waits up to ten minutes for the browser to come back to this machine, and then finishes.
    pub async fn wait(&self) -> Result<(), LoginError> {
        let fail = |problem| LoginError::new(&self.notices, problem);
        let Some(callback) = &self.callback else {
            return Err(fail("the browser comes back to your own page; call finish".into()));
        };
        let visit = tokio::time::timeout(LOGIN_TIME, callback.visit(|url| self.awaits(url))).await;
        let visit = visit.map_err(|_| fail(format!("nobody agreed within {LOGIN_TIME:?}")))?;
        let visit = visit.map_err(|error| fail(error.to_string()))?;
        let finished = self.finish(&visit.url).await;
        let text = match finished {
            Ok(()) => "You are logged in, and can close this page.",
            Err(_) => "The login failed. The program that began it says why.",
        };
        visit.show("200 OK", text).await;
        finished
    }

    /// Gets the tokens and stores them. `url` is the whole address that the browser came back to.
    pub async fn finish(&self, url: &str) -> Result<(), LoginError> {
        let finished = async {
            if !self.awaits(url) {
                return Err("that is not the address that this login came back to".into());
            }
            if let Some(error) = parameter(url, "error") {
                let detail = parameter(url, "error_description").unwrap_or_default();
                return Err(format!("the login was refused: {error} {detail}"));
            }
            let answer = self.session.handle_callback_url(url).await.map_err(with_cause)?;
            let tokens = self.draft.clone().renewed(answer);
            tokens.hide_in(&self.notices);
            let _lock = self.slot.lock().await?;
            self.slot.save(&tokens).await
        };
        finished.await.map_err(|problem| LoginError::new(&self.notices, problem))
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").finish_non_exhaustive()
    }
}

fn parameter(url: &str, name: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    url.query_pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into())
}

pub(super) fn add_scopes(scopes: &mut Vec<String>, more: impl Iterator<Item = impl AsRef<str>>) {
    const MAX_SCOPES: usize = 200;
    for scope in more {
        if scopes.len() < MAX_SCOPES && scopes.iter().all(|known| known != scope.as_ref()) {
            scopes.push(scope.as_ref().into());
        }
    }
}
