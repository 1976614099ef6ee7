//! Embeddings in OpenAI's format.

use std::time::Duration;

use harness_core::embed::EmbedRequest;
use harness_core::model::ModelErrorKind;
use harness_core::{Cost, Embedder, Price};
use harness_providers::{ModelBuilder, RetryPolicy, model};
use serde_json::{Value, json};

use crate::server::{Answer, Seen, Server};

fn at(server: &Server, name: &str) -> ModelBuilder {
    let brisk = RetryPolicy::default().with_backoff(Duration::ZERO, Duration::ZERO);
    model(name).base_url(format!("{}/v1", server.url)).api_key("the-secret-key").retry(brisk)
}

/// Each text's vector holds its length. The last comes first.
fn lengths(seen: &Seen) -> Answer {
    let texts = seen.body["input"].as_array().unwrap();
    let item = |(index, text): (usize, &Value)| json!({"index": index, "embedding": [text.as_str().unwrap().len(), 0.5]});
    let data: Vec<_> = texts.iter().enumerate().rev().map(item).collect();
    Answer::ok(json!({"data": data, "usage": {"prompt_tokens": texts.len()}}).to_string())
}

#[tokio::test]
async fn many_texts_come_back_in_order_through_an_outage_with_what_they_cost() {
    let server = Server::start(|seen, turn| match turn {
        1 => Answer::new(503, "busy"),
        _ => lengths(seen),
    })
    .await;
    let builder = at(&server, "openai/small").price(Price::usd_per_million(1.0, 0.0));
    let embedder = builder.body_field("dimensions", 2).build_embedder().unwrap();
    let texts = (1..=70).map(|length| "x".repeat(length));
    let embeddings = embedder.embed(EmbedRequest::new(texts)).await.unwrap();

    let expected: Vec<_> = (1..=70).map(|length| vec![length as f32, 0.5]).collect();
    assert_eq!(embeddings.vectors, expected);
    assert_eq!(embeddings.spend.usage.input, 70);
    assert_eq!(embeddings.spend.cost, Some(Cost::from_nano_usd(70_000)));
    let seen = server.last();
    assert_eq!((server.count(), &*seen.path), (4, "/v1/embeddings"));
    assert_eq!(seen.headers["authorization"], "Bearer the-secret-key");
    assert_eq!((&seen.body["model"], &seen.body["dimensions"]), (&json!("small"), &json!(2)));
}

#[tokio::test]
async fn a_pasted_url_and_an_empty_text_are_taken() {
    let server = Server::start(|seen, _| lengths(seen)).await;
    let url = format!("{}/v1/embeddings/", server.url);
    let embedder = model("ollama/small").base_url(url).build_embedder().unwrap();
    assert!(embedder.embed(EmbedRequest::new([""; 0])).await.unwrap().vectors.is_empty());
    embedder.embed(EmbedRequest::new([""])).await.unwrap();
    assert_eq!((server.count(), &*server.last().path), (1, "/v1/embeddings"));
    assert_eq!(server.last().body["input"], json!([" "]));
}

#[tokio::test]
async fn a_wrong_answer_is_an_error_that_says_why() {
    for (answer, says) in [
        (r#"{"data": [{"embedding": [1]}]}"#, "one embedding for each of 2"),
        (r#"{"data": [{"index": 0, "embedding": [1]}, {"index": 0, "embedding": [1]}]}"#, "each"),
        (r#"{"data": [{"embedding": [1]}, {"embedding": [1, 2]}]}"#, "differ in length"),
        (r#"{"data": [{"embedding": "AAAA"}, {"embedding": "AAAA"}]}"#, "no list of embeddings"),
        (r#"{"error": {"code": 400, "message": "not an embedding model"}}"#, "not an embedding"),
        ("[]", "no list of embeddings"),
        ("<html><title>Sign in</title></html>", "check the base URL"),
    ] {
        let server = Server::script([Answer::ok(answer)]).await;
        let embedder = at(&server, "vllm/small").build_embedder().unwrap();
        let error = embedder.embed(EmbedRequest::new(["a", "b"])).await.unwrap_err().to_string();
        assert!(error.contains(says) && server.count() == 1, "{answer}: {error}");
    }
}

#[tokio::test]
async fn a_refused_key_is_not_quoted_and_a_provider_without_embeddings_is_named() {
    let server = Server::script([Answer::new(401, "the-secret-key is wrong")]).await;
    let embedder = at(&server, "mistral/small").build_embedder().unwrap();
    let error = embedder.embed(EmbedRequest::new(["a"])).await.unwrap_err();
    assert_eq!(error.kind(), ModelErrorKind::Authentication);
    assert!(!error.to_string().contains("the-secret-key"), "{error}");

    let error = at(&server, "anthropic/small").build_embedder().unwrap_err().to_string();
    assert!(error.starts_with("the provider anthropic has no embeddings"), "{error}");
}
