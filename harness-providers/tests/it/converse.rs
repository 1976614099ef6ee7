//! What is particular to Bedrock's Converse. Every request here is signed with a made-up key.

use std::time::Duration;

use harness_core::message::{Block, Document, ProviderData, Role};
use harness_core::model::ModelErrorKind::*;
use harness_core::model::{Effort, ModelError, Reply, Request, ServiceTier, Settings, ToolChoice};
use harness_core::{AllowAll, Cost, Loop, Message, Model, Price, Task, TypedAnswer};
use harness_providers::{AwsCredentials, ModelBuilder, RetryPolicy, model};
use serde_json::{Value, json};

use crate::conformance::awkward_history;
use crate::server::{Answer, Ending, Server};
use crate::support::{agent, answered, hello, lookup_spec};
use crate::vendor::converse::{self, KEY_ID, REGION, SECRET, VERDICTS, event, frame, sealed};
use crate::vendor::{Part, Turn, Wire};

const HAIKU: &str = "global.anthropic.claude-haiku-4-5-20251001-v1:0";

fn bedrock(id: &str, server: &Server) -> ModelBuilder {
    model(format!("bedrock/{id}"))
        .base_url(&server.url)
        .region(REGION)
        .aws_credentials(AwsCredentials::new(KEY_ID, SECRET).with_session_token("session-0123"))
        .retry(RetryPolicy::never())
}

async fn ask(answer: Answer) -> Result<Reply, ModelError> {
    let server = Server::script([answer]).await;
    bedrock(HAIKU, &server).build().unwrap().respond(hello()).await
}

fn stream(events: &[Value]) -> Answer {
    Answer::ok(events.iter().flat_map(event).collect::<Vec<_>>())
}

/// The body that asks `id` for `request`.
async fn sent(id: &str, request: Request) -> Value {
    let server = Wire::Converse.serve([Turn::done()]).await;
    bedrock(id, &server).build().unwrap().respond(request).await.unwrap();
    server.last().body
}

#[test]
#[ignore = "needs HARNESS_BOTOCORE_PYTHON: run tests/clouds.sh"]
fn botocore_accepts_the_shape_and_signature_of_every_request() {
    let verdicts = tempfile::NamedTempFile::new().unwrap();
    let mut suite = std::process::Command::new(std::env::current_exe().unwrap());
    let run = suite
        .args(["conformance::", "converse::", "documents::"])
        .env(VERDICTS, verdicts.path())
        .output();
    let run = run.unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
    let verdicts = std::fs::read_to_string(verdicts).unwrap();
    let (passed, refused): (Vec<_>, Vec<_>) = verdicts.lines().partition(|it| *it == "null");
    // Only the two that are wrong on purpose, which show that it is looking.
    assert_eq!(refused.len(), 2, "{refused:?}");
    assert!(refused[0].contains("signature does not match") && refused[1].contains("maxTokenz"));
    assert!(passed.len() > 100, "{}", passed.len());
    println!("botocore accepted {} requests", passed.len());
}

#[tokio::test]
async fn a_refused_request_is_an_error_that_quotes_no_key() {
    let said = json!({"message": format!("signed {KEY_ID} x-amz-security-token:session-0123")});
    let server = Server::script([Answer::new(403, said.to_string())]).await;
    let other = AwsCredentials::new(KEY_ID, "another-secret").with_session_token("session-0123");
    assert!(!format!("{other:?}").contains("another"));
    let misspelt = json!({"maxTokenz": 1});
    for builder in [
        bedrock(HAIKU, &server).aws_credentials(other),
        bedrock(HAIKU, &server).body_field("inferenceConfig", misspelt),
    ] {
        let error = builder.build().unwrap().respond(hello()).await.unwrap_err().to_string();
        assert!(!error.contains(KEY_ID) && !error.contains("session-0123"), "{error}");
    }
}

#[tokio::test]
async fn a_change_to_any_byte_is_a_broken_stream() {
    let whole = Wire::Converse.frames(&Turn::done()).concat();
    let flipped = (0..whole.len()).map(|at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        Answer::ok(bytes)
    });
    let server = Server::script(flipped.collect::<Vec<_>>()).await;
    let model = bedrock(HAIKU, &server).build().unwrap();
    for at in 0..whole.len() {
        let error = model.respond(hello()).await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (BrokenStream, true), "{at}: {error}");
    }
}

#[tokio::test]
async fn frames_with_good_checksums_and_bad_content_are_refused_at_once() {
    let prelude =
        |total: u32, headers: u32| sealed([total, headers].map(u32::to_be_bytes).concat());
    let typed = [(":message-type", "event"), (":event-type", "contentBlockDelta")];
    for bytes in [
        [prelude(u32::MAX, 0), vec![0; 8]].concat(),
        [prelude(3, 0), vec![0; 8]].concat(),
        [prelude(20, 400), vec![0; 8]].concat(),
        frame(&[], b"{}"),
        frame(&typed, b"{\"delta\":"),
        frame(&typed, b"\xff"),
        frame(&typed, br#"{"delta":{"toolUse":{"input":"{}"}}}"#),
        frame(&typed, br#"{"delta":{"reasoningContent":{"redactedContent":"!"}}}"#),
        b"data: a stream of another kind\n\n".to_vec(),
    ] {
        let error = ask(Answer::ok(bytes).ending(Ending::Silent)).await.unwrap_err();
        assert_eq!(error.kind(), BrokenStream, "{error}");
    }
}

#[tokio::test]
async fn exceptions_are_typed_before_the_stream_and_within_it() {
    let start = Wire::Converse.frames(&Turn::busy())[..3].concat();
    for (name, status, message, kind, retryable) in [
        ("throttlingException", 429, "Too many tokens, please wait", RateLimit, true),
        ("throttlingException", 429, "Too many tokens per day", Quota, false),
        ("serviceQuotaExceededException", 400, "Over the quota", RateLimit, true),
        ("validationException", 400, "Input is too long for it", ContextTooLong, false),
        ("validationException", 400, "A field is wrong", BadRequest, false),
        ("accessDeniedException", 403, "No access", Authentication, false),
        ("serviceUnavailableException", 503, "Busy", Overloaded, true),
        ("modelStreamErrorException", 424, "It broke", Overloaded, true),
        ("tomorrowsException", 500, "Who knows", Overloaded, true),
    ] {
        let body = json!({"message": message}).to_string();
        let exception = [(":message-type", "exception"), (":exception-type", name)];
        let error =
            [(":message-type", "error"), (":error-code", name), (":error-message", message)];
        for answer in [
            Answer::new(status, &*body).header("x-amzn-errortype", &format!("{name}:http://x/")),
            Answer::ok([start.clone(), frame(&exception, body.as_bytes())].concat()),
            Answer::ok([start.clone(), frame(&error, b"")].concat()),
        ] {
            let error = ask(answer).await.unwrap_err();
            assert_eq!((error.kind(), error.is_retryable()), (kind, retryable), "{error}");
            assert!(error.to_string().contains(message), "{error}");
        }
    }
    let mut events = converse::events(&Turn::done());
    let at = events.len() - 2;
    events[at] = json!({"messageStop": {"stopReason": "malformed_tool_use"}});
    let error = ask(stream(&events)).await.unwrap_err();
    assert_eq!((error.kind(), error.spend().unwrap().usage.output), (BrokenStream, 40));
}

#[tokio::test]
async fn every_family_takes_an_awkward_history_with_or_without_tools() {
    let history = awkward_history();
    let whole = (1..=history.len())
        .filter(|&end| harness_core::message::check_history(&history[..end]).is_ok());
    let arn = "arn:aws:bedrock:eu-west-3:123456789012:inference-profile/eu.amazon.nova-pro-v1:0";
    for id in [HAIKU, arn, "meta.llama3-3-70b-instruct-v1:0"] {
        for (end, tools) in whole.clone().flat_map(|end| [(end, None), (end, Some(lookup_spec()))])
        {
            let request = Request::new(history[..end].to_vec()).with_system("Be brief.");
            let body = sent(id, request.with_tools(tools)).await.to_string();
            assert_eq!(body.contains("cachePoint"), !id.contains("llama"), "{id}");
            assert!(end < history.len() || body.matches(r#""image":"#).count() == 3, "{id}");
        }
    }
}

#[tokio::test]
async fn cache_points_follow_the_system_prompt_and_the_last_two_requests() {
    let server = Wire::Converse.serve([Turn::busy(), Turn::done()]).await;
    let model = bedrock(HAIKU, &server).cache_life(Duration::from_hours(1)).build().unwrap();
    assert!(!model.info().refreshes_cache);
    agent(model).0.build().unwrap().run("Go").await.unwrap();
    let body = server.last().body;
    let point = json!({"cachePoint": {"type": "default", "ttl": "1h"}});
    for list in [&body["system"], &body["messages"][0]["content"], &body["messages"][2]["content"]]
    {
        assert_eq!(list.as_array().unwrap().last(), Some(&point));
    }
    bedrock(HAIKU, &server).prompt_caching(false).build().unwrap().respond(hello()).await.unwrap();
    assert!(!server.last().raw.contains("cachePoint"));
    let nova = bedrock("amazon.nova-pro-v1:0", &server).cache_life(Duration::from_hours(1));
    assert!(nova.build().unwrap_err().to_string().contains("cannot be chosen"));
}

#[tokio::test]
async fn a_reply_is_priced_by_the_life_of_its_writes_and_the_tier_that_served_it() {
    let catalogue = harness_providers::Catalogue::default().extended_with(
        r#"{"models": {"bedrock/amazon.nova-pro-v1:0": {"price": {"input": 2, "output": 4, "tiers": {"flex": {"input": 1, "output": 2}}}}}}"#,
    );
    let catalogue = catalogue.unwrap();
    let writes = json!([{"ttl": "1h", "inputTokens": 200}, {"ttl": "5m", "inputTokens": 100}]);
    let cached = json!({"inputTokens": 0, "outputTokens": 0, "cacheWriteInputTokens": 300, "cacheDetails": writes});
    let plain = json!({"inputTokens": 100, "outputTokens": 10});
    for (id, usage, served, micro_usd) in [
        (HAIKU, cached, "default", 200 * 2 + 125),
        ("amazon.nova-pro-v1:0", plain.clone(), "flex", 120),
        ("amazon.nova-pro-v1:0", plain, "default", 240),
    ] {
        let mut events = converse::events(&Turn::done());
        *events.last_mut().unwrap() =
            json!({"metadata": {"usage": usage, "serviceTier": {"type": served}}});
        let server = Server::script([stream(&events)]).await;
        let model = bedrock(id, &server).catalogue(catalogue.clone()).build().unwrap();
        let flex = Settings::default().with_service_tier(ServiceTier::Flex);
        let reply = model.respond(hello().with_settings(flex)).await.unwrap();
        assert_eq!(reply.cost, Some(Cost::from_nano_usd(micro_usd * 1000)), "{id} {served}");
        assert_eq!(server.last().body["serviceTier"], json!({"type": "flex"}));
    }
    let server = Wire::Converse.serve([Turn::done()]).await;
    let price = bedrock(&HAIKU.replace("global", "us"), &server).build().unwrap().info().price;
    assert_eq!(price.unwrap().output, Price::usd_per_million(1.1, 5.5).output);
}

#[tokio::test]
async fn effort_goes_in_each_models_own_fields() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (id, fields) in [
        (HAIKU, json!({"thinking": {"type": "enabled", "budget_tokens": 8192}})),
        (converse::MODEL, json!({"thinking": adaptive, "output_config": {"effort": "medium"}})),
        ("openai.gpt-oss-120b-1:0", json!({"reasoning_effort": "medium"})),
        (
            "us.amazon.nova-2-lite-v1:0",
            json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "medium"}}),
        ),
        ("meta.llama3-3-70b-instruct-v1:0", Value::Null),
    ] {
        let settings = Settings::default().with_effort(Effort::Medium);
        let body = sent(id, hello().with_settings(settings)).await;
        assert_eq!(body["additionalModelRequestFields"], fields, "{id}");
    }
}

#[tokio::test]
async fn calls_are_forced_by_a_choice_and_forbidden_without_one() {
    let choosing = |history: Vec<Message>, choice| {
        let settings = Settings::default().with_tool_choice(choice);
        sent(HAIKU, Request::new(history).with_tools([lookup_spec()]).with_settings(settings))
    };
    let mut history = vec![Message::user("Go")];
    let forced = choosing(history.clone(), ToolChoice::Tool("lookup".into())).await;
    assert_eq!(forced["toolConfig"]["toolChoice"], json!({"tool": {"name": "lookup"}}));
    assert!(choosing(history.clone(), ToolChoice::None).await["toolConfig"].is_null());
    history.extend(answered(ask(Wire::Converse.answer(&Turn::busy())).await.unwrap().message));
    let calling = Wire::Converse.serve([Turn::new([Part::Call(1)]), Turn::busy()]).await;
    let model = bedrock(HAIKU, &calling).build().unwrap();
    let off = Settings::default().with_tool_choice(ToolChoice::None);
    let request = Request::new(history.clone()).with_tools([lookup_spec()]).with_settings(off);
    assert_eq!(model.respond(request.clone()).await.unwrap_err().kind(), BrokenStream);
    assert_eq!(model.respond(request).await.unwrap().message.calls().count(), 0);
    let body = choosing(history, ToolChoice::None).await;
    assert!(body["messages"][2].to_string().contains("without calling any tool"), "{body}");
}

#[tokio::test]
async fn a_schema_and_strict_tools_are_sent_and_a_search_is_refused_by_name() {
    let server = Wire::Converse.serve([Turn::new([Part::Text(r#"{"n":1}"#)])]).await;
    let model = bedrock(HAIKU, &server).strict_tools(true).build().unwrap();
    let agent = Loop::builder(model.clone(), AllowAll).build().unwrap();
    let settings = Settings::default().with_native_schema(true).with_web_search(3);
    let task = |prompt: Message| {
        let answer = TypedAnswer::new(lookup_spec().schema, |_| Ok(()));
        Task::new(prompt).output_fitting(answer).settings(settings.clone())
    };
    let outcome = agent.run(task(Message::user("Go"))).await.unwrap();
    assert!(outcome.warnings().join("").contains("cannot search the web"));
    let format = server.last().body["outputConfig"]["textFormat"].take();
    let schema = format["structure"]["jsonSchema"]["schema"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(schema).unwrap()["additionalProperties"], false);

    let pdf = Document::from_pdf("a", b"%PDF-1.4\n<</Type /Page>>\n%%EOF").unwrap();
    let outcome = agent.run(task(Message::new(Role::User, [Block::from(pdf)]))).await.unwrap();
    assert!(outcome.warnings().join("").contains("not together with a PDF"));
    assert!(server.last().body["outputConfig"].is_null());

    model.respond(hello().with_tools([lookup_spec()])).await.unwrap();
    let spec = server.last().body["toolConfig"]["tools"][0]["toolSpec"].take();
    assert!(spec["strict"] == true && spec["inputSchema"]["json"]["additionalProperties"] == false);
}

#[tokio::test]
async fn redacted_reasoning_and_the_calls_that_aws_ran_go_back_as_they_came() {
    let call =
        json!({"toolUseId": "a", "name": "nova_code_interpreter", "type": "server_tool_use"});
    let delta = |at, delta| json!({"contentBlockDelta": {"contentBlockIndex": at, "delta": delta}});
    let start = |at, start| json!({"contentBlockStart": {"contentBlockIndex": at, "start": start}});
    let streamed = stream(&[
        delta(0, json!({"reasoningContent": {"redactedContent": "YQ=="}})),
        delta(0, json!({"reasoningContent": {"redactedContent": "Yg=="}})),
        start(1, json!({"toolUse": call})),
        delta(1, json!({"toolUse": {"input": r#"{"n":1}"#}})),
        start(2, json!({"toolResult": {"toolUseId": "a"}})),
        delta(2, json!({"toolResult": [{"text": "1"}]})),
        delta(3, json!({"text": "One."})),
        json!({"messageStop": {"stopReason": "end_turn"}}),
    ]);
    let mut content = json!([
        {"reasoningContent": {"redactedContent": "YWI="}},
        {"toolUse": call},
        {"toolResult": {"toolUseId": "a", "content": [{"text": "1"}]}},
        {"text": "One."},
    ]);
    content[1]["toolUse"]["input"] = json!({"n": 1});
    let whole = json!({"output": {"message": {"content": content}}, "stopReason": "end_turn"});
    for answer in [streamed, Answer::ok(whole.to_string())] {
        let server = Server::script([answer]).await;
        let model = bedrock(HAIKU, &server).build().unwrap();
        let reply = model.respond(hello()).await.unwrap().message;
        assert_eq!(reply.calls().count(), 0);
        let own = Block::Opaque(ProviderData::new("bedrock", json!({"text": "Given."})));
        let request = hello().and_message(reply).and_message(Message::new(Role::User, [own]));
        model.respond(request).await.unwrap();
        let body = server.last().body;
        assert_eq!(body["messages"][1]["content"], content);
        assert_eq!(body["messages"][2]["content"], json!([{"text": "Given."}]));
    }
}
