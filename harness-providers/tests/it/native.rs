//! What providers do by themselves: schemas and web search.

use harness_core::model::{Citation, Settings};
use harness_core::permission::{Decision, policy_fn};
use harness_core::tool::ToolSpec;
use harness_core::{Cost, EventKind, Loop, Mode, Model, Status, Task, TypedAnswer};
use serde_json::{Value, json};

use crate::server::{Answer, Server};
use crate::support::{agent, hello};
use crate::vendor::{Turn, WIRES, Wire, list, sse};

fn ticket() -> Value {
    let tag = json!({"oneOf": [{"type": "string"}, {"type": "integer"}]});
    let properties =
        json!({"rank": {"type": "integer", "minimum": 1}, "tag": {"$ref": "#/$defs/tag"}});
    json!({"type": "object", "properties": properties, "required": ["rank"], "$defs": {"tag": tag}})
}

fn native(schema: Value) -> Task {
    let answer = TypedAnswer::new(schema, |answer| match answer["rank"] == 0 {
        true => Err("the rank is too low".into()),
        false => Ok(()),
    });
    Task::new("Go").output_fitting(answer).settings(Settings::default().with_native_schema(true))
}

fn saying(wire: Wire, text: &str) -> Answer {
    Answer::ok(match wire {
        Wire::Anthropic => json!({"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}),
        Wire::Chat => json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}),
        Wire::Converse => json!({"output": {"message": {"content": [{"text": text}]}}, "stopReason": "end_turn"}),
        Wire::Gemini => json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]}),
        Wire::Responses => json!({"output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}]}),
    }
    .to_string())
}

fn sent_schema(wire: Wire, body: &Value) -> &Value {
    match wire {
        Wire::Anthropic => &body["output_config"]["format"]["schema"],
        Wire::Chat => &body["response_format"]["json_schema"]["schema"],
        Wire::Converse => &body["outputConfig"]["textFormat"],
        Wire::Gemini => &body["generationConfig"]["responseJsonSchema"],
        Wire::Responses => &body["text"]["format"]["schema"],
    }
}

#[tokio::test]
async fn a_schema_is_adapted_to_each_vendor_and_the_answer_still_checked() {
    for wire in WIRES {
        let is_openai = matches!(wire, Wire::Chat | Wire::Responses);
        let last = if is_openai { r#"{"rank": 2, "tag": null}"# } else { r#"{"rank":2}"# };
        let server = Server::script([saying(wire, r#"{"rank": 0}"#), saying(wire, last)]).await;
        let agent = agent(wire.model(&server).build().unwrap()).0.build().unwrap();
        let outcome = agent.run(native(ticket())).await.unwrap();
        assert_eq!((outcome.text(), outcome.turns()), (r#"{"rank":2}"#, 2), "{wire:?}");

        let choices = json!([{"type": "string"}, {"type": "integer"}]);
        let rank = json!({"type": "integer", "description": "(minimum: 1)"});
        let (properties, required) = match wire {
            Wire::Gemini => (
                json!({"rank": ticket()["properties"]["rank"], "tag": {"oneOf": choices}}),
                json!(["rank"]),
            ),
            Wire::Anthropic => (json!({"rank": rank, "tag": {"anyOf": choices}}), json!(["rank"])),
            _ => (
                json!({"rank": rank, "tag": {"anyOf": [{"anyOf": choices}, {"type": "null"}]}}),
                json!(["rank", "tag"]),
            ),
        };
        let body = server.last().body;
        let schema = sent_schema(wire, &body);
        assert_eq!(
            (&schema["properties"], &schema["required"]),
            (&properties, &required),
            "{wire:?}"
        );
        assert_eq!(schema["additionalProperties"] == false, wire != Wire::Gemini);
    }
}

#[tokio::test]
async fn a_schema_that_a_vendor_cannot_take_is_left_out_with_a_warning() {
    let map = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let tree = json!({"type": "object", "properties": {"next": {"$ref": "#"}}});
    let any = json!({"type": "object", "properties": {"what": {}}});
    for wire in [Wire::Anthropic, Wire::Responses] {
        for schema in [&map, &tree, &any, &json!(true)] {
            let server = Server::script([saying(wire, "{}")]).await;
            let agent = agent(wire.model(&server).build().unwrap()).0.build().unwrap();
            let outcome = agent.run(native(schema.clone())).await.unwrap();
            assert!(
                outcome.warnings()[0].contains("is not held to the answer's schema"),
                "{schema}"
            );
            assert!(sent_schema(wire, &server.last().body).is_null());
        }
    }
}

#[tokio::test]
async fn tools_are_strict_where_they_can_be_and_within_the_vendors_limits() {
    let open = ToolSpec::new("open", "", json!({"type": "object", "additionalProperties": true}));
    let tools = (0..30).map(|n| ToolSpec::new(format!("t{n}"), "", ticket()));
    let request = hello().with_tools([open].into_iter().chain(tools));
    for (wire, expected) in
        [(Wire::Anthropic, 8), (Wire::Chat, 30), (Wire::Gemini, 0), (Wire::Responses, 30)]
    {
        let server = Server::script([wire.answer(&Turn::done())]).await;
        wire.model(&server)
            .strict_tools(true)
            .build()
            .unwrap()
            .respond(request.clone())
            .await
            .unwrap();
        let body = server.last().body;
        let is_strict =
            |tool: &&Value| tool["strict"] == true || tool["function"]["strict"] == true;
        assert_eq!(list(&body["tools"]).iter().filter(is_strict).count(), expected, "{wire:?}");
        assert_eq!(
            body["toolConfig"]["functionCallingConfig"]["mode"] == "VALIDATED",
            wire == Wire::Gemini
        );
    }
}

fn having_searched(wire: Wire) -> Answer {
    let page = json!({"url": "https://example.com/ruby", "title": "Ruby"});
    Answer::ok(match wire {
        Wire::Anthropic => sse([
            json!({"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 1}}}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": r#"{"query": "ruby"}"#}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": "4.0", "citations": [page, page]}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"server_tool_use": {"web_search_requests": 1}}}),
            json!({"type": "message_stop"}),
        ]),
        Wire::Gemini => {
            let grounding = json!({"webSearchQueries": ["ruby"], "groundingChunks": [{"web": {"uri": page["url"], "title": "Ruby"}}]});
            let candidate = json!({"content": {"parts": [{"text": "4.0"}]}, "finishReason": "STOP", "groundingMetadata": grounding});
            json!({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1}}).to_string()
        }
        _ => {
            let call = |action| json!({"type": "web_search_call", "status": "completed", "action": action});
            let answer = json!({"type": "message", "content": [{"type": "output_text", "text": "4.0", "annotations": [page]}]});
            let output = [
                call(json!({"type": "search", "query": "ruby"})),
                call(json!({"type": "open_page"})),
                answer,
            ];
            json!({"output": output, "usage": {"input_tokens": 1}}).to_string()
        }
    })
}

fn searching() -> Task {
    Task::new("Go").settings(Settings::default().with_web_search(2))
}

#[tokio::test]
async fn a_search_is_an_event_with_a_fee_and_its_citations_are_kept() {
    for wire in [Wire::Anthropic, Wire::Gemini, Wire::Responses] {
        let server = Server::script([having_searched(wire)]).await;
        let model = wire.model(&server).search_fee(Cost::from_usd(1.0)).build().unwrap();
        let agent = Loop::builder(model, Mode::Default).build().unwrap();
        let (mut run, mut seen) = (agent.run(searching()), Vec::new());
        while let Some(event) = run.next().await {
            match event.kind {
                EventKind::WebSearch { query, .. } => seen.push(query),
                EventKind::Reply { reply, .. } => {
                    assert_eq!(
                        reply.citations,
                        [Citation::new("https://example.com/ruby", "Ruby")]
                    );
                    seen.extend(reply.searches);
                }
                _ => {}
            }
        }
        assert_eq!(seen, ["ruby", "ruby"], "{wire:?}");
        assert_eq!((run.await.unwrap().cost().unwrap().as_usd() * 100.0).round(), 100.0);
        assert!(server.last().body["tools"][0].to_string().to_lowercase().contains("search"));

        let too_poor = agent.run(searching().max_cost_usd(1.5)).await.unwrap_err();
        assert_eq!((too_poor.status(), server.count()), (Status::MaxCost, 1));
    }
}

#[tokio::test]
async fn the_policy_can_turn_search_off_and_a_format_without_it_says_so() {
    let no_search = || {
        policy_fn(async |call| match call.tool() {
            "WebSearch" => Decision::deny("not here"),
            _ => Decision::Allow,
        })
    };
    for (wire, task, words) in [
        (Wire::Anthropic, searching().policy(no_search()), "web search is off: not here"),
        (Wire::Chat, searching(), "cannot search the web"),
    ] {
        let server = wire.serve([Turn::busy(), Turn::done()]).await;
        let outcome =
            agent(wire.model(&server).build().unwrap()).0.build().unwrap().run(task).await.unwrap();
        assert!(
            matches!(outcome.warnings(), [only] if only.contains(words)),
            "{:?}",
            outcome.warnings()
        );
        assert!(!server.last().raw.contains("search"));
    }
}
