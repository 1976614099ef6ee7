//! A model's response, served on loopback: server-sent events, the four wire formats and errors.
//!
//! The first byte picks the provider, and the second the status. A reply that is accepted must
//! survive the log, and make a request that is JSON when it goes back.
#![no_main]

use std::sync::Mutex;

use harness_core::message::{CallResult, CallStatus};
use harness_core::model::{Reply, Request};
use harness_core::{Message, Model};
use harness_fuzz::{block_on, mutate_json};
use harness_providers::{ApiModel, RetryPolicy};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;

const PROVIDERS: [&str; 5] = ["anthropic", "openai-chat", "gemini", "openai", "openrouter"];

static MODELS: OnceCell<Vec<ApiModel>> = OnceCell::const_new();
static RESPONSE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate_json(data, size, most, seed)
});

fuzz_target!(|data: &[u8]| {
    let [provider, status, body @ ..] = data else { return };
    let status = match status {
        b'4' => 400,
        b'9' => 429,
        b'5' => 500,
        _ => 200,
    };
    let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n", body.len());
    *RESPONSE.lock().unwrap() = [head.as_bytes(), body].concat();
    block_on(async {
        let models = MODELS.get_or_init(start).await;
        converse(&models[usize::from(provider.wrapping_sub(b'0')) % models.len()]).await;
    });
});

async fn converse(model: &ApiModel) {
    let hello = Message::user("Hello");
    let reply = match model.respond(Request::new([hello.clone()])).await {
        Ok(reply) => reply,
        Err(error) => return assert!(error.to_string().len() < 4000, "{error}"),
    };
    let logged: Reply = serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap();
    assert_eq!(logged.message, reply.message);

    let results = reply.message.calls().map(|call| CallResult::new(call, CallStatus::Done, "ok"));
    let history = [hello.clone(), logged.message].into_iter().chain(results.map(Message::from));
    let _ = model.respond(Request::new(history.chain([hello]))).await;
}

async fn start() -> Vec<ApiModel> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            tokio::spawn(serve(listener.accept().await.unwrap().0));
        }
    });
    let build = |provider| {
        let model = harness_providers::model(format!("{provider}/fuzzed")).base_url(&url);
        model.no_api_key().context_window(100_000).retry(RetryPolicy::never()).build().unwrap()
    };
    PROVIDERS.map(build).into()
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
