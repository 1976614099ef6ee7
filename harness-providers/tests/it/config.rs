//! Names, URLs, keys, headers and body fields.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use harness_core::model::{ModelErrorKind, Settings};
use harness_core::testing::TestRun;
use harness_core::{Message, Model};
use harness_providers::{ApiKeys, model};
use serde_json::{Value, json};

use crate::server::{Answer, Server};
use crate::support::{hello, in_environment, lookup_spec};
use crate::vendor::{KEY, Turn, Wire};

#[test]
fn a_bad_setting_gives_one_line_with_the_cause_and_the_cure() {
    let local = || model("ollama/qwen3");
    for (builder, says) in [
        (model("claude"), "PROVIDER/NAME"),
        (model("anthropic/ "), "PROVIDER/NAME"),
        (model("a/b\nc"), "PROVIDER/NAME"),
        (model("antropic/claude"), "unknown provider \"antropic\"; use one of anthropic, openai,"),
        (
            local().base_url("localhost:11434"),
            "does not start with http:// or https://; write it like http://localhost:11434/v1",
        ),
        (local().base_url("http://localhost:99999"), "invalid port"),
        (local().base_url("http://me:hunter2@localhost"), "user name or password"),
        (model("gemini/x").api_key(" \n"), "set GEMINI_API_KEY"),
        (local().api_key("hunter2\nhunter2"), "line break"),
        (local().header("x-note", "hunter2\r\nx-more: 1"), "\"x-note\""),
        (local().body_field("messages", json!([])), "holds the conversation"),
        (local().body_field("tools", 1), "must be an array"),
        (local().proxy("me:hunter2@proxy"), "write it like http://proxy:3128"),
        (local().root_certificates("ca.pem"), "BEGIN CERTIFICATE"),
        (local().context_window(0), "is 0"),
    ] {
        let line = builder.build().unwrap_err().to_string();
        assert!(line.contains(says) && !line.contains('\n') && !line.contains("hunter2"), "{line}");
    }
}

#[tokio::test]
async fn a_base_url_works_however_much_of_the_path_it_has() {
    let server = Server::script([Answer::new(404, "")]).await;
    for (name, base, path) in [
        ("openai-chat/a/b", "/v1", "/v1/chat/completions"),
        ("OpenAI-Chat/a", "/v1// \n", "/v1/chat/completions"),
        ("llama.cpp/a", "/v1/chat/completions", "/v1/chat/completions"),
        ("openai/a", "/my%20team/v1?api-version=1", "/my%20team/v1/responses?api-version=1"),
        ("anthropic/a", "/", "/v1/messages"),
        ("anthropic/a", "/gateway/v1", "/gateway/v1/messages"),
        ("gemini/models/a", "/v1beta", "/v1beta/models/a:streamGenerateContent?alt=sse"),
        ("gemini/a?b#c", "", "/v1beta/models/a%3Fb%23c:streamGenerateContent?alt=sse"),
    ] {
        let model =
            model(name).base_url(format!("{}{base}", server.url)).no_api_key().build().unwrap();
        let line = model.respond(hello()).await.unwrap_err().to_string();
        assert_eq!(server.last().path, path);
        assert!(
            line.contains("check the model's name and the base URL")
                && !line.contains("api-version")
        );
    }
    assert_eq!(server.seen()[0].body["model"], "a/b");
}

#[tokio::test]
async fn keys_come_from_the_vendors_variable_and_loopback_needs_none() {
    let name = "config::keys_come_from_the_vendors_variable_and_loopback_needs_none";
    in_environment(
        name,
        &[
            ("DEEPSEEK_API_KEY", " from-env\r\n"),
            ("ANTHROPIC_API_KEY", ""),
            ("ZHIPUAI_API_KEY", "mainland"),
            ("GEMINI_API_KEY", "second"),
            ("GOOGLE_API_KEY", "first"),
        ],
        async {
            let missing = model("anthropic/a").build().unwrap_err().to_string();
            assert_eq!(missing, "no API key for anthropic; set ANTHROPIC_API_KEY");
            let server = Server::script([Wire::Chat.answer(&Turn::done())]).await;
            for (provider, header) in [("deepseek", Some("Bearer from-env")), ("glm", None)] {
                let model = model(format!("{provider}/a")).base_url(&server.url).build().unwrap();
                model.respond(hello()).await.unwrap();
                assert_eq!(server.last().headers.get("authorization").map(String::as_str), header);
            }
            let server = Server::script([Wire::Gemini.answer(&Turn::done())]).await;
            let gemini = model("gemini/a").base_url(&server.url).build().unwrap();
            gemini.respond(hello()).await.unwrap();
            assert_eq!(server.last().headers["x-goog-api-key"], "first");
        },
    )
    .await;
}

#[tokio::test]
async fn a_key_is_fetched_again_for_each_attempt() {
    let server = Server::script([Answer::new(503, ""), Wire::Chat.answer(&Turn::done())]).await;
    let count = Arc::new(AtomicU32::new(0));
    let fetch = async move || Ok(format!("key-{}\n", count.fetch_add(1, Ordering::Relaxed)));
    Wire::Chat.model(&server).api_key_with(fetch).build().unwrap().respond(hello()).await.unwrap();
    let sent: Vec<_> =
        server.seen().iter().map(|seen| seen.headers["authorization"].clone()).collect();
    assert_eq!(sent, ["Bearer key-0", "Bearer key-1"]);

    let model = Wire::Chat.model(&server).api_key_with(async || Err("the vault is sealed".into()));
    let error = model.build().unwrap().respond(hello()).await.unwrap_err();
    assert!(error.kind() == ModelErrorKind::Authentication && error.to_string().contains("sealed"));
}

#[tokio::test]
async fn a_runs_key_goes_only_to_its_own_provider() {
    let keys = ApiKeys::new().with("deepseek", "tenant-key");
    let run = TestRun::builder().value(keys.clone()).build();
    let request = || run.request([Message::user("Hello")]);
    for (wire, header) in
        [(Wire::Chat, "Bearer tenant-key".into()), (Wire::Responses, format!("Bearer {KEY}"))]
    {
        let server = Server::script([wire.answer(&Turn::done())]).await;
        let builder = wire.model(&server);
        let model = builder.clone().build().unwrap();
        model.respond(request()).await.unwrap();
        assert_eq!(server.last().headers["authorization"], header);
        let shown = format!("{keys:?} {builder:?} {model:?}");
        assert!(!shown.contains("tenant-key") && !shown.contains(KEY), "{shown}");

        let keyless = builder.api_key_per_run().build().unwrap().respond(request()).await;
        assert_eq!(keyless.is_ok(), wire == Wire::Chat);
    }
}

#[tokio::test]
async fn headers_and_body_fields_are_added_merged_and_removed() {
    let server = Server::script([Wire::Gemini.answer(&Turn::done())]).await;
    let model = Wire::Gemini
        .model(&server)
        .header("X-Team", "blue")
        .header("x-goog-api-key", "mine")
        .body_field("generationConfig", json!({"seed": 1, "topP": Value::Null}))
        .body_field("tools", json!([{"googleSearch": {}}]))
        .body_field("labels", json!({"a": "b"}));
    let settings = Settings::default().with_temperature(0.5).with_top_p(0.5);
    let request = hello().with_tools([lookup_spec()]).with_settings(settings);
    model.build().unwrap().respond(request).await.unwrap();
    let seen = server.last();
    assert_eq!([&seen.headers["x-team"], &seen.headers["x-goog-api-key"]], ["blue", "mine"]);
    assert_eq!(seen.body["generationConfig"], json!({"seed": 1, "temperature": 0.5}));
    assert_eq!(seen.body["tools"][0]["functionDeclarations"][0]["name"], "lookup");
    assert_eq!(
        (&seen.body["tools"][1], &seen.body["labels"]["a"]),
        (&json!({"googleSearch": {}}), &json!("b"))
    );
}
