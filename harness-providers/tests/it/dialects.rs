//! What is particular to one format, and the ways in which compatible servers bend it.

use harness_core::message::Block;
use harness_core::model::{ModelError, ModelErrorKind, Reply, Request, StopReason};
use harness_core::{Cost, Message, Model, Usage};
use harness_providers::{RetryPolicy, model};
use serde_json::{Value, json};

use crate::server::{Answer, Server};
use crate::support::{answered, hello};
use crate::vendor::sse;

/// The reply to `body`, and the request that then sends that reply back.
async fn round_trip(name: &str, body: String) -> Result<(Reply, Value), ModelError> {
    let server = Server::script([Answer::ok(body)]).await;
    let model = model(name).base_url(&server.url).no_api_key().retry(RetryPolicy::never());
    let model = model.build().unwrap();
    let reply = model.respond(hello()).await?;
    let history = [vec![Message::user("Hello")], answered(reply.message.clone())].concat();
    model.respond(Request::new(history)).await?;
    Ok((reply, server.last().body))
}

fn calls(reply: &Reply) -> Vec<String> {
    reply
        .message
        .calls()
        .map(|call| format!("{} {} {}", call.id, call.name, call.arguments))
        .collect()
}

fn chat(deltas: impl IntoIterator<Item = Value>) -> String {
    sse(deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}))) + "data: [DONE]\n\n"
}

#[tokio::test]
async fn the_model_is_named_before_the_history() {
    let server = Server::script([Answer::ok(chat([json!({"content": "Hi."})]))]).await;
    let model = || model("vllm/a").base_url(&server.url).no_api_key();
    for (model, name) in [(model(), "a"), (model().body_field("model", json!("b")), "b")] {
        model.build().unwrap().respond(hello()).await.unwrap();
        let raw = server.last().raw;
        assert!(raw.starts_with(&format!(r#"{{"model":"{name}","stream":true,"#)), "{raw}");
        assert_eq!(raw.matches(r#""model""#).count(), 1);
    }
}

#[tokio::test]
async fn chat_chunks_that_look_like_the_one_before_lose_nothing() {
    let call = r#""tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]"#;
    let deltas = [
        r#""content":"a""#.to_owned(),
        r#""content":"\"\u00e9\n""#.into(),
        r#""content":null"#.into(),
        r#""content":"b""#.into(),
        r#""content":[{"text":"c"}]"#.into(),
        r#""content":"d""#.into(),
        format!(r#""content":"e",{call}"#),
        r#""content":"f","reasoning":"x""#.into(),
        r#""content":"g","reasoning":"x""#.into(),
    ];
    let chunks =
        deltas.map(|delta| format!("data: {{\"choices\":[{{\"delta\":{{{delta}}}}}]}}\n\n"));
    let (reply, _) = round_trip("vllm/a", chunks.concat() + "data: [DONE]\n\n").await.unwrap();
    assert_eq!(reply.message.text(), "a\"é\nbcdefg");
    assert_eq!(calls(&reply), ["a f {}"]);
    let is_thinking = |block: &Block| matches!(block, Block::Thinking { text, .. } if text == "xx");
    assert!(reply.message.content().iter().any(is_thinking));
}

#[tokio::test]
async fn chat_calls_are_told_apart_by_whatever_the_server_gives() {
    let piece = |index: Option<u8>, id: &str, name: &str, arguments: Value| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let [open, close, whole] = ["{", "}", "{}"].map(|text| move || json!(text));
    let (zero, one) = (Some(0), Some(1));
    for (pieces, expected) in [
        (
            vec![
                piece(one, "a", "f", open()),
                piece(zero, "b", "g", open()),
                piece(one, "", "", close()),
                piece(zero, "", "", close()),
            ],
            &["a f {}", "b g {}"][..],
        ),
        (
            vec![
                piece(None, "a", "f", open()),
                piece(None, "", "", close()),
                piece(None, "b", "f", whole()),
            ],
            &["a f {}", "b f {}"],
        ),
        (
            vec![piece(zero, "a", "f", whole()), piece(zero, "b", "f", whole())],
            &["a f {}", "b f {}"],
        ),
        (vec![piece(None, "", "f", whole()), piece(None, "", "f", whole())], &[" f {}", " f {}"]),
        (vec![piece(zero, "a", "f", open()), piece(zero, "a", "f", close())], &["a f {}"]),
        (vec![piece(zero, "a", "f", open()), piece(zero, "fresh", "", close())], &["a f {}"]),
        (
            vec![piece(zero, "a", "", json!(null)), piece(zero, "", "f", json!({"n": 1}))],
            &[r#"a f {"n":1}"#],
        ),
    ] {
        assert_eq!(calls(&round_trip("vllm/a", chat(pieces)).await.unwrap().0), expected);
    }
    let cut = round_trip("vllm/a", chat([piece(zero, "a", "f", json!(""))])).await;
    assert_eq!(cut.unwrap_err().kind(), ModelErrorKind::BrokenStream);
}

#[tokio::test]
async fn an_empty_error_in_a_chat_chunk_is_no_error() {
    let chunk = |error| json!({"error": error, "choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]});
    let body = sse([json!(null), json!(""), json!(false), json!({})].map(chunk));
    assert_eq!(round_trip("vllm/a", body).await.unwrap().0.message.text(), "aaaa");
}

#[tokio::test]
async fn chat_reasoning_goes_back_in_the_field_that_it_came_in() {
    for field in ["reasoning", "reasoning_content"] {
        let (_, next) =
            round_trip("vllm/a", chat([json!({field: "Hm."}), json!({"content": "Hi"})]))
                .await
                .unwrap();
        assert_eq!(
            next["messages"][1],
            json!({"role": "assistant", "content": "Hi", field: "Hm."})
        );
    }
    let detail = |fields: Value| json!({"reasoning_details": [fields]});
    let body = chat([
        detail(json!({"type": "reasoning.text", "index": 0, "text": "H"})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "m.", "signature": "s"})),
        detail(json!({"type": "reasoning.encrypted", "index": 0, "data": "d"})),
        json!({"content": "Hi"}),
    ]);
    let expected = json!([
        {"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "s"},
        {"type": "reasoning.encrypted", "index": 0, "data": "d"},
    ]);
    assert_eq!(
        round_trip("openrouter/a", body).await.unwrap().1["messages"][1]["reasoning_details"],
        expected
    );
}

#[tokio::test]
async fn chat_usage_is_read_as_each_server_means_it() {
    let whole = |usage: &Value| {
        json!({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}], "usage": usage}).to_string()
    };
    let usage = json!({"prompt_tokens": 10, "prompt_cache_hit_tokens": 4, "completion_tokens": 2, "total_tokens": 30, "cost": 0.5});
    for (name, output, cost) in
        [("vllm/a", 2, None), ("openai-chat/gemini-3", 20, None), ("openrouter/a", 2, Some(0.5))]
    {
        let (reply, _) = round_trip(name, whole(&usage)).await.unwrap();
        assert_eq!(
            (reply.usage, reply.cost),
            (Some(Usage::new(6, output).with_cache(4, 0)), cost.map(Cost::from_usd))
        );
    }
    let (uncounted, _) = round_trip("vllm/a", whole(&json!({"prompt_tokens": 0}))).await.unwrap();
    assert_eq!(uncounted.usage, None);
}

#[tokio::test]
async fn a_reason_that_means_failure_is_an_error() {
    let gemini = |reason| json!({"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": reason}]});
    for (name, event, kind) in [
        (
            "deepseek/a",
            json!({"choices": [{"finish_reason": "insufficient_system_resource"}]}),
            ModelErrorKind::Overloaded,
        ),
        (
            "anthropic/a",
            json!({"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}}),
            ModelErrorKind::BrokenStream,
        ),
        (
            "openai/a",
            json!({"type": "response.failed", "response": {"error": {"code": "server_error"}}}),
            ModelErrorKind::Overloaded,
        ),
        ("gemini/a", gemini("MALFORMED_FUNCTION_CALL"), ModelErrorKind::BrokenStream),
        ("gemini/a", json!({"promptFeedback": {"blockReason": "SAFETY"}}), ModelErrorKind::Refusal),
    ] {
        assert_eq!(round_trip(name, sse([event])).await.unwrap_err().kind(), kind, "{name}");
    }
    let cut_after_a_reason =
        sse([gemini("STOP"), json!({"candidates": [{"content": {"parts": [{"text": "and"}]}}]})]);
    assert!(round_trip("gemini/a", cut_after_a_reason).await.is_err());
}

#[tokio::test]
async fn anthropics_own_blocks_go_back_and_are_never_run() {
    let start = |index: u8, block: &Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let sealed = json!({"type": "redacted_thinking", "data": "abc"});
    let mut search =
        json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}});
    let body = sse([
        start(0, &sealed),
        start(1, &search),
        json!({"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "{\"q\":1}"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "pause_turn"}}),
    ]);
    let (reply, next) = round_trip("anthropic/a", body).await.unwrap();
    search["input"] = json!({"q": 1});
    assert_eq!((reply.stop, calls(&reply).len()), (StopReason::Paused, 0));
    assert_eq!(
        next["messages"].as_array().unwrap()[1..],
        [json!({"role": "assistant", "content": [sealed, search]})]
    );
}

#[tokio::test]
async fn responses_items_are_found_without_indexes_ids_or_deltas() {
    let call = |id: &str, arguments: &str| json!({"type": "function_call", "call_id": id, "name": "f", "arguments": arguments});
    let item =
        |stage: &str, item| json!({"type": format!("response.output_item.{stage}"), "item": item});
    let delta = |text| json!({"type": "response.function_call_arguments.delta", "item_id": "unknown", "delta": text});
    let output = [call("a", "{}"), call("b", "{\"n\":1}")];
    let end = json!({"type": "response.completed", "response": {"output": output}});
    let streamed = vec![
        item("added", call("a", "")),
        delta("{}"),
        item("added", call("b", "")),
        delta("{\"n\":"),
    ];
    let done = output.clone().map(|call| item("done", call)).to_vec();
    for events in [[streamed.clone(), done.clone()].concat(), streamed, done, vec![]] {
        let (reply, _) =
            round_trip("openai/a", sse(events.into_iter().chain([end.clone()]))).await.unwrap();
        assert_eq!(calls(&reply), ["a f {}", "b f {\"n\":1}"]);
    }
}

#[tokio::test]
async fn gemini_signatures_and_ids_go_back_on_their_own_parts() {
    let parts = json!([
        {"text": "Hi"},
        {"text": "", "thoughtSignature": "one"},
        {"functionCall": {"name": "f", "id": "7", "args": {}}, "thoughtSignature": "two"},
        {"executableCode": {"code": "1"}},
    ]);
    let body =
        sse([json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})]);
    let (_, next) = round_trip("gemini/a", body).await.unwrap();
    assert_eq!(next["contents"][1]["parts"], parts);
    assert_eq!(next["contents"][2]["parts"][0]["functionResponse"]["id"], "7");
}
