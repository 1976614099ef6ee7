//! Each cloud's addresses and credentials. Keys are made up, and every server is on loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use harness_core::Model;
use harness_core::model::{ModelErrorKind, Request, ServiceTier, Settings};
use harness_providers::{AwsCredentials, ModelBuilder, RetryPolicy, cloud_variables, model};
use serde_json::json;

use crate::server::{Answer, Seen, Server};
use crate::support::{agent, hello, in_environment};
use crate::vendor::{Turn, Wire};

/// What a server that speaks `wire`, at `path`, is sent for `request`.
async fn seen(builder: ModelBuilder, wire: Wire, path: &str, request: Request) -> Seen {
    let server = Server::script([wire.answer(&Turn::done())]).await;
    let model = builder.base_url(format!("{}{path}", server.url)).build().unwrap();
    assert_eq!(model.respond(request).await.unwrap().message.text(), "Done.");
    server.last()
}

fn with(settings: Settings) -> Request {
    hello().with_settings(settings)
}

fn vertex(name: &str) -> ModelBuilder {
    model(format!("vertex/{name}")).project("acme").region("us-east5").api_key("made-up")
}

#[tokio::test]
async fn vertex_serves_gemini_with_its_tier_in_a_header() {
    let flex = Settings::default().with_service_tier(ServiceTier::Flex);
    let start = "/v1/projects/acme/locations/us-east5";
    for (name, base) in [
        ("gemini-4-carbon", ""),
        ("google/gemini-4-carbon", "/v1/"),
        ("publishers/google/models/gemini-4-carbon", start),
    ] {
        let seen = seen(vertex(name), Wire::Gemini, base, with(flex.clone())).await;
        let end = "publishers/google/models/gemini-4-carbon:streamGenerateContent?alt=sse";
        assert_eq!(seen.path, format!("{start}/{end}"));
        assert_eq!(seen.headers["authorization"], "Bearer made-up");
        assert_eq!(seen.headers["x-vertex-ai-llm-shared-request-type"], "flex");
        assert!(!seen.raw.contains("flex"), "{}", seen.raw);
    }
    let tuned =
        seen(vertex("projects/7/locations/eu/endpoints/9"), Wire::Gemini, "", hello()).await;
    assert_eq!(tuned.path, "/v1/projects/7/locations/eu/endpoints/9:streamGenerateContent?alt=sse");
}

#[tokio::test]
async fn vertex_is_not_sent_the_ids_of_geminis_calls() {
    let with_ids =
        Wire::Gemini.answer(&Turn::busy()).replacing(r#""args""#, r#""id":"fc-1","args""#);
    let server = Server::script([with_ids, Wire::Gemini.answer(&Turn::done())]).await;
    let model = vertex("gemini-4-carbon").base_url(&server.url).build().unwrap();
    agent(model).0.build().unwrap().run("Go").await.unwrap();
    let sent = server.last().raw;
    assert!(!sent.contains("fc-1") && sent.contains(&Wire::Gemini.sign("")), "{sent}");
}

#[tokio::test]
async fn vertex_serves_claude_in_its_own_body() {
    let name = "claude-haiku-4-5@20251001";
    let start = format!("/v1/projects/acme/locations/us-east5/publishers/anthropic/models/{name}");
    let Seen { path, body, headers, raw, .. } =
        seen(vertex(name), Wire::Anthropic, "", hello()).await;
    assert_eq!(path, format!("{start}:streamRawPredict"));
    assert_eq!((body.get("model"), &body["stream"]), (None, &json!(true)));
    assert_eq!(body["anthropic_version"], "vertex-2023-10-16");
    assert!(raw.contains("cache_control") && !headers.contains_key("x-api-key"));

    let refresh = with(Settings::default().with_max_output_tokens(0));
    let refresh = seen(vertex(name), Wire::Anthropic, "", refresh).await;
    assert_eq!(refresh.path, format!("{start}:rawPredict"));
    let info = vertex(name).build().unwrap().info();
    assert!(info.context_window == 200_000 && info.price.is_some() && info.refreshes_cache);
}

#[tokio::test]
async fn azure_takes_each_form_of_address_and_a_key_in_each_formats_header() {
    let old = "/openai/deployments/mine";
    let (old_base, old_path) =
        (format!("{old}?api-version=1"), format!("{old}/chat/completions?api-version=1"));
    for (name, wire, base, path, header) in [
        ("azure/mine", Wire::Responses, "/", "/openai/v1/responses", "api-key"),
        ("azure/mine", Wire::Responses, "/openai", "/openai/v1/responses", "api-key"),
        ("azure/mine", Wire::Responses, "/openai/v1/", "/openai/v1/responses", "api-key"),
        ("azure-chat/mine", Wire::Chat, "", "/openai/v1/chat/completions", "api-key"),
        ("azure-chat/mine", Wire::Chat, &old_base, &old_path, "api-key"),
        ("azure/claude-opus-5-5", Wire::Anthropic, "", "/anthropic/v1/messages", "x-api-key"),
        ("azure/claude-x", Wire::Anthropic, "/openai/v1", "/anthropic/v1/messages", "x-api-key"),
    ] {
        let request = with(Settings::default().with_service_tier(ServiceTier::Priority));
        let seen = seen(model(name).api_key("made-up"), wire, base, request).await;
        assert_eq!((&*seen.path, &*seen.headers[header]), (path, "made-up"));
        assert_eq!(seen.body["model"], name.split_once('/').unwrap().1);
        assert_eq!(seen.body["service_tier"] == "priority", wire != Wire::Anthropic);
        assert!(!seen.headers.contains_key("authorization"));
    }
}

#[tokio::test]
async fn a_closure_is_asked_before_each_attempt() {
    let asked = Arc::new(AtomicUsize::new(0));
    let next = move || format!("fresh-{}", asked.fetch_add(1, Ordering::Relaxed));
    let (token, key) = (next.clone(), next);
    let azure = model("azure/mine").token_with(async move || Ok(token()));
    let bedrock = model("bedrock/amazon.nova-pro-v1:0")
        .region("us-east-1")
        .aws_credentials_with(async move || Ok(AwsCredentials::new(key(), "made-up")));
    for (builder, wire, marks) in [
        (azure, Wire::Responses, ["Bearer fresh-0", "Bearer fresh-1"]),
        (bedrock, Wire::Converse, ["Credential=fresh-2/", "Credential=fresh-3/"]),
    ] {
        let busy = Answer::new(503, "{}").header("retry-after-ms", "1");
        let server = Server::script([busy, wire.answer(&Turn::done())]).await;
        builder.base_url(&server.url).build().unwrap().respond(hello()).await.unwrap();
        for (at, mark) in marks.into_iter().enumerate() {
            let headers = &server.seen()[at].headers;
            assert!(headers["authorization"].contains(mark) && !headers.contains_key("api-key"));
        }
    }
}

#[tokio::test]
async fn the_environment_gives_places_and_general_credentials() {
    let variables = [
        ("AWS_DEFAULT_REGION", "ap-south-1"),
        ("AWS_ACCESS_KEY_ID", "AKIDMADEUP"),
        ("AWS_SECRET_ACCESS_KEY", "made-up\r\n"),
        ("AWS_SESSION_TOKEN", "session"),
        ("AWS_BEARER_TOKEN_BEDROCK", ""),
        ("GOOGLE_CLOUD_PROJECT", "acme"),
        ("GOOGLE_CLOUD_QUOTA_PROJECT", "payer"),
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "google"),
        ("AZURE_OPENAI_AD_TOKEN", "entra"),
    ];
    let name = "clouds::the_environment_gives_places_and_general_credentials";
    in_environment(name, &variables, async {
        let aws = seen(model("bedrock/a.b"), Wire::Converse, "", hello()).await.headers;
        assert!(aws["authorization"].contains("/ap-south-1/bedrock/aws4_request"), "{aws:?}");
        assert_eq!(aws["x-amz-security-token"], "session");
        let arn = model("bedrock/arn:aws:bedrock:eu-west-1:1:application-inference-profile/x");
        let aws = seen(arn, Wire::Converse, "", hello()).await;
        assert!(aws.headers["authorization"].contains("/eu-west-1/"));
        assert!(aws.path.ends_with("%3A1%3Aapplication-inference-profile%2Fx/converse-stream"));
        let aws = seen(model("bedrock/a.b").api_key("own"), Wire::Converse, "", hello()).await;
        assert_eq!(aws.headers["authorization"], "Bearer own");

        let google = seen(model("vertex/gemini-4-neon"), Wire::Gemini, "", hello()).await;
        assert!(google.path.starts_with("/v1/projects/acme/locations/global/"));
        assert_eq!(google.headers["authorization"], "Bearer google");
        assert_eq!(google.headers["x-goog-user-project"], "payer");
        let azure = seen(model("azure/mine"), Wire::Responses, "", hello()).await;
        assert_eq!(azure.headers["authorization"], "Bearer entra");
    })
    .await;
}

#[tokio::test]
async fn what_is_missing_or_wrong_is_named() {
    let name = "clouds::what_is_missing_or_wrong_is_named";
    in_environment(name, &[("AWS_ACCESS_KEY_ID", "AKIDMADEUP")], async {
        let local = |name| model(name).base_url("http://127.0.0.1:9");
        for (builder, words) in [
            (model("bedrock/a.b").api_key("k"), "set AWS_REGION"),
            (model("vertex/gemini-4-neon").api_key("k"), "set GOOGLE_CLOUD_PROJECT"),
            (model("azure/mine").api_key("k"), "set AZURE_OPENAI_ENDPOINT"),
            (local("bedrock/a.b"), "without AWS_SECRET_ACCESS_KEY"),
            (local("bedrock/a.b").region("evil.example/"), "is not a region's name"),
            (local("vertex/a").project("p").region("a#"), "is not a region's name"),
            (local("openai/a").region("us-east-1"), "cannot be set for openai"),
            (local("bedrock/a.b").project("p"), "cannot be set for bedrock"),
        ] {
            let error = builder.build().unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
        let server = Server::script([Wire::Converse.answer(&Turn::done())]).await;
        let bedrock = model("bedrock/a.b").base_url(&server.url).retry(RetryPolicy::never());
        for (builder, id, words) in [
            (bedrock.clone(), "AKID", "set AWS_REGION"),
            (bedrock.region("us-east-1"), "AK\nID", "holds a space"),
        ] {
            let model = builder.aws_credentials(AwsCredentials::new(id, "s")).build().unwrap();
            let error = model.respond(hello()).await.unwrap_err();
            assert_eq!((error.kind(), server.count()), (ModelErrorKind::Authentication, 0));
            assert!(error.to_string().contains(words), "{error}");
        }
    })
    .await;
}

#[test]
fn only_the_serving_clouds_credentials_are_to_be_hidden() {
    let hides = |model, name| cloud_variables(model).contains(&name);
    assert!(hides("Bedrock/a.b", "AWS_SESSION_TOKEN") && !hides("bedrock/a.b", "AWS_PROFILE"));
    assert!(hides("vertex/claude-opus-5", "GOOGLE_APPLICATION_CREDENTIALS"));
    assert!(hides("azure-chat/mine", "AZURE_CLIENT_SECRET"));
    assert!(!hides("azure/mine", "AWS_SESSION_TOKEN") && cloud_variables("gemini/a").is_empty());
}
