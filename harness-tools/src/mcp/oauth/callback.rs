//! The page on loopback to which the browser comes back.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

const MAX_VISITS: usize = 16;
const MAX_REQUEST_BYTES: u64 = 256 << 10;
const VISIT_TIME: Duration = Duration::from_secs(10);

pub(super) struct Callback {
    listener: TcpListener,
    pub(super) url: String,
}

/// A browser that waits for its page.
pub(super) struct Visit {
    stream: TcpStream,
    pub(super) url: String,
}

impl Callback {
    pub(super) async fn open(port: Option<u16>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await?;
        // Clients with a fixed port are registered under this name by convention.
        let host = if port.is_some() { "localhost" } else { "127.0.0.1" };
        let url = format!("http://{host}:{}/callback", listener.local_addr()?.port());
        Ok(Self { listener, url })
    }

    /// The first visit whose URL is awaited. Browsers also ask for icons, and open connections that
    /// they never use.
    pub(super) async fn visit(&self, is_awaited: impl Fn(&str) -> bool) -> io::Result<Visit> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if visits.len() < MAX_VISITS => {
                    visits.push(timeout(VISIT_TIME, Visit::read(accepted?.0)));
                }
                Some(read) = visits.next() => match read {
                    Ok(Some(visit)) if is_awaited(&visit.url) => return Ok(visit),
                    Ok(Some(visit)) => visit.show("404 Not Found", "No login waits for this.").await,
                    _ => {}
                },
            }
        }
    }
}

impl Visit {
    async fn read(mut stream: TcpStream) -> Option<Self> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let target = first.strip_prefix("GET /")?.split(' ').next()?;
        Some(Self { url: format!("http://localhost/{target}"), stream })
    }

    pub(super) async fn show(mut self, status: &str, text: &str) {
        let page = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\n\
             content-length: {}\r\ncache-control: no-store\r\nconnection: close\r\n\r\n{text}",
            text.len()
        );
        // The login stands, even if the browser has gone.
        let _ = timeout(VISIT_TIME, self.stream.write_all(page.as_bytes())).await;
    }
}
