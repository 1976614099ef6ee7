//! Where Temporal is, and how to connect to it.

use std::fmt;
use std::time::Duration;

use temporalio_client::{
    ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, TlsOptions, Url,
};

use crate::Error;

const CONNECT_TIME: Duration = Duration::from_secs(30);

/// Where Temporal is, and how to sign in.
///
/// ```
/// use harness_temporal::Server;
///
/// let local = Server::new("127.0.0.1:7233");
/// let remote = Server::new("temporal.example.com:7233").namespace("agents").api_key("...");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Server {
    address: String,
    namespace: String,
    pub(crate) task_queue: String,
    api_key: Option<String>,
    tls: Option<TlsOptions>,
}

impl Server {
    /// `address` is `host:port`, which uses TLS if a key or a certificate is given. Put `https://`
    /// or `http://` before it to decide for yourself.
    pub fn new(address: impl Into<String>) -> Self {
        let (namespace, task_queue) = ("default".into(), "harness".into());
        Self { address: address.into(), namespace, task_queue, api_key: None, tls: None }
    }

    /// Uses this namespace, not `default`. Give each store its own: a workflow is named after its session.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Uses this task queue, not `harness`. All the workers of one queue must run the same agent.
    pub fn task_queue(self, task_queue: impl Into<String>) -> Self {
        Self { task_queue: task_queue.into(), ..self }
    }

    /// Sends this key as a bearer token.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        Self { api_key: Some(key.as_ref().trim().into()), ..self }
    }

    /// Trusts these certificates, in PEM, in place of the system's.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.tls.get_or_insert_default().server_root_ca_cert = Some(pem.into());
        self
    }

    /// Signs in with this certificate and its private key, both in PEM.
    pub fn client_certificate(mut self, pem: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        let identity =
            ClientTlsOptions::builder().client_cert(pem.into()).client_private_key(key.into());
        self.tls.get_or_insert_default().client_tls_options = Some(identity.build());
        self
    }

    pub(crate) async fn connect(&self) -> Result<temporalio_client::Client, Error> {
        let url = self.url()?;
        // Temporal's client would leave such a key out in silence.
        if self.api_key.as_ref().is_some_and(|key| !is_token(key)) {
            let problem =
                "Temporal's API key is empty or has characters that no key has; copy it again";
            return Err(Error::Setting(problem.into()));
        }
        let action = format!("connect to Temporal at {}", url.origin().ascii_serialization());
        let tls = (url.scheme() == "https").then(|| self.tls.clone().unwrap_or_default());
        let options =
            ConnectionOptions::new(url).maybe_tls_options(tls).maybe_api_key(self.api_key.clone());
        let connection = tokio::time::timeout(CONNECT_TIME, Connection::connect(options.build()))
            .await
            .map_err(|_| Error::temporal(&action, format!("no answer in {CONNECT_TIME:?}")))?
            .map_err(|error| Error::temporal(&action, error))?;
        temporalio_client::Client::new(connection, ClientOptions::new(&self.namespace).build())
            .map_err(|error| Error::temporal(action, error))
    }

    fn url(&self) -> Result<Url, Error> {
        let address = self.address.trim();
        let scheme = match (address.contains("://"), self.api_key.is_some() || self.tls.is_some()) {
            (true, _) => "",
            (false, true) => "https://",
            (false, false) => "http://",
        };
        let problem = match Url::parse(&format!("{scheme}{address}")) {
            Ok(url) if url.scheme() == "http" && self.tls.is_some() => {
                "Temporal's certificates need TLS; take http:// off its address".into()
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
            _ => format!("{address:?} is not an address of Temporal; give host:port"),
        };
        Err(Error::Setting(problem))
    }
}

fn is_token(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic())
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("address", &self.address)
            .field("namespace", &self.namespace)
            .field("task_queue", &self.task_queue)
            .finish_non_exhaustive()
    }
}
