//! The HTTP client: its proxy, its root certificates and its time to connect.

use std::time::Duration;

use harness_core::__private::{PerRuntime, tls};
use reqwest::{Client, Proxy, Request, Response, Url, redirect};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::ConfigError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// How a server is reached.
#[derive(Clone, Default)]
pub(crate) struct Network {
    pub proxy: Option<String>,
    pub root_certificates: Vec<Vec<u8>>,
    pub connect_timeout: Option<Duration>,
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(tls::is_loopback_host)
}

/// A client for each runtime, since a pooled connection is of no use while its own runtime idles.
pub(crate) struct Clients {
    make: Box<dyn Fn() -> reqwest::Result<Client> + Send + Sync>,
    made: PerRuntime<Client>,
}

impl Clients {
    pub(crate) async fn execute(&self, request: Request) -> reqwest::Result<Response> {
        self.get()?.execute(request).await
    }

    pub(crate) fn get(&self) -> reqwest::Result<Client> {
        self.made.get_or_make(&self.make)
    }
}

impl Network {
    pub(crate) fn client(&self, url: &Url) -> Result<Clients, ConfigError> {
        let (tls, is_local) = (self.tls(url)?, is_loopback(url));
        let proxy = self.proxy.as_deref().map(parse_proxy).transpose()?;
        let connect_timeout = self.connect_timeout.unwrap_or(CONNECT_TIMEOUT);
        let make = move || {
            let builder = Client::builder()
                .user_agent(concat!("harness/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(connect_timeout)
                // A redirect would carry the key and the conversation to wherever it points.
                .redirect(redirect::Policy::none())
                .tls_backend_preconfigured(tls.clone());
            match &proxy {
                Some(proxy) => builder.proxy(proxy.clone()).build(),
                None if is_local => builder.no_proxy().build(),
                None => builder.build(),
            }
        };
        let made = PerRuntime::default();
        made.get_or_make(&make)
            .map_err(|error| ConfigError::caused("the HTTP client", "cannot start", error))?;
        Ok(Clients { make: Box::new(make), made })
    }

    fn tls(&self, url: &Url) -> Result<ClientConfig, ConfigError> {
        let secure_proxy = self.proxy.as_ref().is_some_and(|proxy| proxy.starts_with("https:"));
        tls::client_config(url.scheme() == "https" || secure_proxy, self.extra_roots()?).map_err(
            |error| {
                let problem =
                    "cannot be loaded; install the system's CA certificates or check your own";
                ConfigError::caused("the TLS root certificates", problem, error)
            },
        )
    }

    fn extra_roots(&self) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
        let mut roots = Vec::new();
        for pem in &self.root_certificates {
            let pem = pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(pem);
            match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
                Ok(found) if !found.is_empty() => roots.extend(found),
                _ => {
                    let problem =
                        "is not PEM; give the text that starts -----BEGIN CERTIFICATE-----";
                    return Err(ConfigError::invalid("the root certificate", problem));
                }
            }
        }
        Ok(roots)
    }
}

fn parse_proxy(proxy: &str) -> Result<Proxy, ConfigError> {
    let url = Url::parse(proxy).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.and_then(|url| Proxy::all(url).ok()).ok_or_else(|| {
        ConfigError::invalid("the proxy", "is not an HTTP URL; write it like http://proxy:3128")
    })
}
