//! One GET request, to addresses that are known already.
//!
//! It speaks HTTP on a connection of its own making. A whole client would look the name up again,
//! or hand it to a proxy that does, and either could then reach an address that nobody checked.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, select, select_ok};
use harness_core::__private::tls;
use harness_core::BoxError;
use http_body_util::BodyExt;
use hyper::header::{ACCEPT, ACCEPT_ENCODING, HOST, HeaderName, USER_AGENT};
use hyper::http::response::Parts;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use url::{Position, Url};

use super::Network;

pub(super) const MAX_BODY_BYTES: usize = 5 << 20;
const CONNECT_TIME: Duration = Duration::from_secs(15);
/// An address that does not answer, as IPv6 often does not, holds the next one up this long.
const HEAD_START: Duration = Duration::from_millis(250);
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

pub(super) struct Response {
    head: Parts,
    pub(super) body: Vec<u8>,
    /// Whether there was more than [`MAX_BODY_BYTES`].
    pub(super) is_cut: bool,
}

impl Response {
    pub(super) fn status(&self) -> StatusCode {
        self.head.status
    }

    pub(super) fn header(&self, name: HeaderName) -> Option<String> {
        Some(String::from_utf8_lossy(self.head.headers.get(name)?.as_bytes()).into_owned())
    }
}

pub(super) async fn get(
    url: &Url,
    addresses: &[IpAddr],
    network: &dyn Network,
) -> Result<Response, BoxError> {
    let port = url.port_or_known_default().unwrap_or_default();
    let stream = connect(addresses, port, network).await.map_err(|error| match PROXY_VARIABLES
        .iter()
        .find(|name| std::env::var_os(name).is_some())
    {
        Some(name) => format!("{error}. WebFetch does not use the proxy in {name}"),
        None => error.to_string(),
    })?;
    if url.scheme() == "http" {
        return exchange(url, stream).await;
    }
    let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let config = crate::blocking(|| tls::client_config(true, Vec::new())).await??;
    let connector = TlsConnector::from(Arc::new(config));
    exchange(url, connector.connect(ServerName::try_from(name)?, stream).await?).await
}

/// There is at least one address.
async fn connect(addresses: &[IpAddr], port: u16, network: &dyn Network) -> io::Result<TcpStream> {
    let attempts = (0..).zip(addresses).map(|(index, &address)| {
        Box::pin(async move {
            sleep(HEAD_START * index).await;
            network.connect(SocketAddr::new(address, port)).await
        })
    });
    let (stream, _) = timeout(CONNECT_TIME, select_ok(attempts)).await??;
    stream.set_nonblocking(true)?;
    TcpStream::from_std(stream)
}

async fn exchange(
    url: &Url,
    stream: impl AsyncRead + AsyncWrite + Unpin,
) -> Result<Response, BoxError> {
    let request = Request::get(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(USER_AGENT, concat!("harness/", env!("CARGO_PKG_VERSION")))
        .header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8")
        .header(ACCEPT_ENCODING, "identity")
        .body(String::new())?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let read = pin!(async move {
        let (head, mut frames) = sender.send_request(request).await?.into_parts();
        let mut body = Vec::new();
        while !head.status.is_redirection()
            && body.len() <= MAX_BODY_BYTES
            && let Some(frame) = frames.frame().await
        {
            body.extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
        let is_cut = body.len() > MAX_BODY_BYTES;
        body.truncate(MAX_BODY_BYTES);
        Ok(Response { head, body, is_cut })
    });
    // A connection that fails tells the reader, and one that ends may leave it something to read.
    match select(read, connection).await {
        Either::Left((response, _)) => response,
        Either::Right((_, read)) => read.await,
    }
}
