//! A model's response, served on loopback: server-sent events, the four wire formats and errors.
//!
//! The first byte picks the provider, and the second the status. A reply that is accepted must
//! survive the log, and make a request that is JSON when it goes back.
#![no_main]

use harness_fuzz::{block_on, mutate_json, server};
use harness_providers::{ApiModel, RetryPolicy};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tokio::sync::OnceCell;

const PROVIDERS: [&str; 5] = ["anthropic", "openai-chat", "gemini", "openai", "openrouter"];

static MODELS: OnceCell<Vec<ApiModel>> = OnceCell::const_new();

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
    server::answer_with([head.as_bytes(), body].concat());
    block_on(async {
        let models = MODELS.get_or_init(start).await;
        let _ = server::converse(&models[usize::from(provider.wrapping_sub(b'0')) % models.len()])
            .await;
    });
});

async fn start() -> Vec<ApiModel> {
    let url = server::start().await;
    let build = |provider| {
        let model = harness_providers::model(format!("{provider}/fuzzed")).base_url(&url);
        model.no_api_key().context_window(100_000).retry(RetryPolicy::never()).build().unwrap()
    };
    PROVIDERS.map(build).into()
}
