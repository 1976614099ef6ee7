//! A provider on loopback, which gives every request the same bytes.

use std::sync::Mutex;

use harness_core::message::{CallResult, CallStatus};
use harness_core::model::{ModelErrorKind, Reply, Request};
use harness_core::{Message, Model};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

static RESPONSE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Starts it, and gives its address.
pub async fn start() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            tokio::spawn(serve(listener.accept().await.unwrap().0));
        }
    });
    url
}

/// Sets the response, with its status line and headers.
pub fn answer_with(response: Vec<u8>) {
    *RESPONSE.lock().unwrap() = response;
}

/// Asks for a reply. It must survive the log, and make a request that is JSON when it goes back.
pub async fn converse(model: &impl Model) -> Result<Reply, ModelErrorKind> {
    let hello = Message::user("Hello");
    let reply = model.respond(Request::new([hello.clone()])).await.map_err(|error| {
        assert!(error.to_string().len() < 4000, "{error}");
        error.kind()
    })?;
    let logged: Reply = serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap();
    assert_eq!(logged.message, reply.message);

    let results = reply.message.calls().map(|call| CallResult::new(call, CallStatus::Done, "ok"));
    let history = [hello.clone(), logged.message].into_iter().chain(results.map(Message::from));
    let _ = model.respond(Request::new(history.chain([hello]))).await;
    Ok(reply)
}

async fn serve(connection: TcpStream) -> Option<()> {
    let mut connection = BufReader::new(connection);
    loop {
        let (mut line, mut length) = (String::new(), 0);
        while line != "\r\n" {
            line.clear();
            connection.read_line(&mut line).await.ok().filter(|&read| read > 0)?;
            if let Some(digits) = line.strip_prefix("content-length:") {
                length = digits.trim().parse().unwrap();
            }
        }
        let mut request = vec![0; length];
        connection.read_exact(&mut request).await.ok()?;
        serde_json::from_slice::<serde::de::IgnoredAny>(&request).unwrap();
        let response = RESPONSE.lock().unwrap().clone();
        connection.write_all(&response).await.ok()?;
    }
}
