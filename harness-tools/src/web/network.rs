//! Looking a name up and connecting, as two steps, so that what is checked is what is reached.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};

use harness_core::async_trait;

/// How [`WebFetch`](super::WebFetch) reaches servers. The defaults are the system's. Replace them
/// in tests, or to go through a tunnel.
#[async_trait]
pub trait Network: Send + Sync + 'static {
    /// The addresses of a host name.
    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((host, 0)).await?.map(|found| found.ip()).collect())
    }

    /// Connects to an address that has passed the checks.
    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        tokio::net::TcpStream::connect(address).await?.into_std()
    }
}

pub(super) struct System;

impl Network for System {}
