//! OAuth for servers over HTTP. rmcp speaks the protocol; here are the parts that it leaves open.
//!
//! A [`login`] puts [`tokens`] in a store, and the [`authorizer`] puts them on requests.
//!
//! Logging in is always a step of its own. A run only uses and refreshes what a login stored, so it
//! never waits for a browser. The price is that a server which wants a new login fails its calls
//! until someone gives it one.

mod authorizer;
mod callback;
mod files;
mod login;
mod network;
mod tokens;

use std::fmt;

pub(super) use authorizer::Authorizer;
pub use files::TokenFiles;
pub use login::{Login, LoginError};
pub use tokens::{TokenStore, Tokens};

/// How the client names itself to a server's authorization server. Most servers need none of this,
/// as the client registers itself.
///
/// `Debug` leaves out the secret.
#[derive(Clone, Default)]
#[must_use]
pub struct OAuth {
    client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    client_metadata_url: Option<String>,
    scopes: Vec<String>,
    callback_port: Option<u16>,
    uses_client_credentials: bool,
}

impl OAuth {
    /// A client that registers itself, and asks for the scopes that the server names.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses a client that was registered beforehand.
    pub fn client_id(self, id: impl Into<String>) -> Self {
        Self { client_id: Some(id.into()), ..self }
    }

    /// Sets that client's secret.
    pub fn client_secret(self, secret: impl Into<String>) -> Self {
        Self { client_secret: Some(secret.into()), ..self }
    }

    /// Names the client by the URL of its metadata document, where the server takes one.
    pub fn client_metadata_url(self, url: impl Into<String>) -> Self {
        Self { client_metadata_url: Some(url.into()), ..self }
    }

    /// Asks for exactly these scopes, whatever the server names.
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Has the browser come back to `http://localhost:PORT/callback`, in place of a free port.
    pub fn callback_port(self, port: u16) -> Self {
        Self { callback_port: Some(port), ..self }
    }

    /// Gets tokens with the client's id and secret alone. Nobody logs in, and nothing is stored.
    pub fn client_credentials(self) -> Self {
        Self { uses_client_credentials: true, ..self }
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}

/// An error with its causes, which rmcp's messages leave out.
fn with_cause(error: impl std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    match causes.last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
