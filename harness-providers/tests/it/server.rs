//! A loopback HTTP server that sends exactly the bytes that a test asks for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

/// A request, as it arrived.
#[derive(Clone, Debug)]
pub struct Seen {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub raw: String,
    pub body: Value,
    /// Which connection it came on, counted from 0.
    pub connection: usize,
}

#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    /// Each is sent in an HTTP chunk of its own, after a pause, so the client reads it apart from the others.
    pieces: Vec<Vec<u8>>,
    ending: Ending,
}

#[derive(Clone)]
pub enum Ending {
    Clean,
    Dropped,
    Silent,
    Repeating(Vec<u8>),
}

impl Answer {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), pieces: vec![body.into()], ending: Ending::Clean }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, body)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    pub fn replacing(self, from: &str, to: &str) -> Self {
        let whole = String::from_utf8(self.pieces.concat()).unwrap();
        Self { pieces: vec![whole.replace(from, to).into()], ..self }
    }

    pub fn in_pieces_of(self, size: usize) -> Self {
        Self { pieces: self.pieces.concat().chunks(size).map(Vec::from).collect(), ..self }
    }

    pub fn split_at(self, at: usize) -> Self {
        let whole = self.pieces.concat();
        Self { pieces: vec![whole[..at].into(), whole[at..].into()], ..self }
    }
}

pub type Handler = Arc<dyn Fn(Seen) -> Answer + Send + Sync>;

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    task: JoinHandle<()>,
}

impl Server {
    /// `answer` also gets the number of requests that came before.
    pub async fn start(answer: impl Fn(&Seen, usize) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let handler: Handler = Arc::new(move |request| {
            let mut log = log.lock().unwrap();
            let answer = match crate::vendor::converse::objection(&request) {
                Some(objection) => crate::vendor::refusal(400, &objection),
                None => answer(&request, log.len()),
            };
            log.push(request);
            answer
        });
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                connections.spawn(serve(socket, connections.len(), handler.clone()));
            }
        });
        Self { url, seen, task }
    }

    /// Gives the answers in turn, and the last one from then on.
    pub async fn script(answers: impl Into<Vec<Answer>>) -> Self {
        let answers = answers.into();
        Self::start(move |_, turn| answers[turn.min(answers.len() - 1)].clone()).await
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    pub fn last(&self) -> Seen {
        self.seen.lock().unwrap().last().expect("a request should have come").clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub async fn serve(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    connection: usize,
    handler: Handler,
) -> Option<()> {
    let mut socket = BufReader::new(socket);
    let chunk =
        |bytes: &[u8]| [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat();
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            socket.read_line(&mut head).await.ok().filter(|&read| read > 0)?;
        }
        let path = head.split(' ').nth(1)?.to_owned();
        let headers: HashMap<_, _> = head
            .lines()
            .filter_map(|line| line.split_once(": "))
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
            .collect();
        let mut raw = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        socket.read_exact(&mut raw).await.ok()?;
        let raw = String::from_utf8(raw).unwrap();
        // Those who issue tokens take a form, or nothing.
        let body = match headers.get("content-type").is_some_and(|it| it.contains("json")) {
            true => serde_json::from_str(&raw).unwrap_or_else(|error| panic!("{error}: {raw}")),
            false => serde_json::from_str(&raw).unwrap_or_default(),
        };

        let answer = handler(Seen { path, headers, raw, body, connection });
        let mut bytes = format!("HTTP/1.1 {} X\r\ntransfer-encoding: chunked\r\n", answer.status);
        bytes.extend(answer.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let mut bytes = (bytes + "\r\n").into_bytes();
        for (at, piece) in answer.pieces.iter().filter(|piece| !piece.is_empty()).enumerate() {
            // The client joins the chunks that arrive together.
            if at > 0 {
                socket.write_all(&std::mem::take(&mut bytes)).await.ok()?;
                socket.flush().await.ok()?;
                tokio::task::yield_now().await;
            }
            bytes.extend(chunk(piece));
        }
        if matches!(answer.ending, Ending::Clean) {
            bytes.extend(chunk(b""));
        }
        socket.write_all(&bytes).await.ok()?;
        socket.flush().await.ok()?;
        match answer.ending {
            Ending::Clean => {}
            Ending::Dropped => return None,
            Ending::Silent => std::future::pending().await,
            Ending::Repeating(bytes) => loop {
                socket.write_all(&chunk(&bytes)).await.ok()?;
                tokio::task::yield_now().await;
            },
        }
    }
}

/// TLS for 127.0.0.1, and the certificate that a client must trust, as PEM.
pub(crate) fn self_signed() -> (TlsAcceptor, String) {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(issued.signing_key.serialize_der()).unwrap();
    #[allow(deprecated, reason = "it is the provider that the crate builds")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions().unwrap();
    let config =
        config.with_no_client_auth().with_single_cert(vec![issued.cert.der().clone()], key);
    (TlsAcceptor::from(Arc::new(config.unwrap())), issued.cert.pem())
}
