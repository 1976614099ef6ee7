//! What is changed on the wire alone, so that a server takes it.

use std::collections::{HashMap, HashSet};

use harness_core::message::{Role, ToolCall};
use harness_core::model::{Request, Settings, StopReason};
use harness_core::tool::ToolSpec;
use harness_core::{Budget, Message, Model, Status, Task, Usage};
use harness_providers::model;
use serde_json::{Value, json};

use crate::server::{Answer, Server};
use crate::support::{agent, answered, hello, listen};
use crate::vendor::{KEY, Part, Turn, Wire, list, refusal, sse};

#[tokio::test]
async fn a_chat_template_gets_the_user_and_the_model_in_turn() {
    let server = Wire::Chat.serve([Turn::done()]).await;
    let model = model("llama.cpp/devstral").base_url(format!("{}/v1", server.url)).api_key(KEY);
    let turn = |id| answered(Message::new(Role::Assistant, [ToolCall::new(id, "f", "{}").into()]));
    let history = [
        vec![Message::note("It is Monday."), Message::user("Go")],
        turn("a"),
        vec![Message::note("A \"check\" failed.")],
        turn("b"),
        vec![Message::user("Stop"), Message::note("It is late.")],
    ];
    model.build().unwrap().respond(Request::new(history.concat())).await.unwrap();
    let body = server.last().body;
    let said = list(&body["messages"]).iter().map(|it| json!([it["role"], it["content"]]));
    assert_eq!(
        said.collect::<Value>(),
        json!([
            ["user", "It is Monday.\n\nGo"],
            ["assistant", null],
            ["tool", "ok\n\nA \"check\" failed."],
            ["assistant", null],
            ["tool", "ok"],
            ["assistant", "(results received)"],
            ["user", "Stop\n\nIt is late."],
        ])
    );
}

#[tokio::test]
async fn a_property_that_claude_would_refuse_has_another_name_on_the_wire_alone() {
    let long = "n".repeat(65);
    let page = json!({"type": "object", "properties": {"ids[]": true, "城市": {}}});
    let properties = json!({"$filter": {"type": "string"}, "page": page, &long: {}, "a.b": {}});
    let schema = json!({"type": "object", "properties": properties, "required": ["$filter"]});
    let tools = [ToolSpec::new("lookup", "Looks up.", schema)];
    for (wire, name, path, pointer) in [
        (Wire::Anthropic, "anthropic/claude-opus-5-5", "", "/tools/0/input_schema"),
        (Wire::Chat, "openrouter/anthropic/claude-opus-5.5", "/v1", "/tools/0/function/parameters"),
    ] {
        let ask = async |server: &Server, history: Vec<Message>| {
            let model = model(name).base_url(format!("{}{path}", server.url)).api_key(KEY);
            let request = Request::new(history).with_tools(tools.clone());
            model.build().unwrap().respond(request).await.unwrap().message
        };
        let strict = wire.serve([Turn::done()]).await;
        ask(&strict, vec![Message::user("Go")]).await;
        let sent = strict.last().body.pointer(pointer).unwrap().clone();
        let filter = sent["required"][0].as_str().unwrap();
        assert_eq!(sent["properties"][filter]["description"], "Stands for `$filter`.");
        let mut inner = sent["properties"]["page"]["properties"].as_object().unwrap().keys();
        let ids = inner.find(|name| name.starts_with("ids")).unwrap();

        let written = json!({filter: "\"$filter\": 1", "page": {ids: [filter]}, "a.b": "$filter"});
        let call = match wire {
            Wire::Chat => {
                json!({"choices": [{"finish_reason": "tool_calls", "message": {"tool_calls": [
                    {"id": "a", "function": {"name": "lookup", "arguments": written.to_string()}}
                ]}}]})
            }
            _ => json!({"stop_reason": "tool_use", "content": [
                {"type": "tool_use", "id": "a", "name": "lookup", "input": written}
            ]}),
        };
        let calling = Server::script([Answer::ok(call.to_string())]).await;
        let reply = ask(&calling, vec![Message::user("Go")]).await;
        assert_eq!(
            reply.calls().next().unwrap().input().unwrap(),
            json!({"$filter": "\"$filter\": 1", "page": {"ids[]": [filter]}, "a.b": "$filter"})
        );
        ask(&strict, [vec![Message::user("Go")], answered(reply)].concat()).await;
        let back = &strict.last().body["messages"][1];
        assert!(
            back["content"][0]["input"] == written
                || back["tool_calls"][0]["function"]["arguments"] == written.to_string().as_str(),
            "{back}"
        );
    }
}

#[tokio::test]
async fn claudes_notes_are_asked_for_without_turning_thinking_on() {
    let shown = json!({"type": "adaptive", "display": "summarized"});
    for (name, thinking) in [
        ("claude-opus-5-6", &shown),
        ("claude-fable-5", &shown),
        ("claude-opus-4-7", &Value::Null),
        ("claude-haiku-4-5", &Value::Null),
        ("qwen3", &Value::Null),
    ] {
        let server = Wire::Anthropic.serve([Turn::done()]).await;
        let model = model(format!("anthropic/{name}")).base_url(&server.url).api_key(KEY);
        model.build().unwrap().respond(hello()).await.unwrap();
        assert_eq!(server.last().body["thinking"], *thinking, "{name}");
    }
}

#[tokio::test]
async fn a_version_of_anthropics_api_that_refuses_a_temperature_gets_none() {
    for (version, sent) in [("2023-06-01", json!(0.5)), ("2026-10-21", Value::Null)] {
        let server = Server::script([Wire::Anthropic.answer(&Turn::done())]).await;
        let model = model("anthropic/claude-haiku-4-5").base_url(&server.url).no_api_key();
        let request = hello().with_settings(Settings::default().with_temperature(0.5));
        model.header("Anthropic-Version", version).build().unwrap().respond(request).await.unwrap();
        assert_eq!(server.last().body["temperature"], sent);
    }
}

#[tokio::test]
async fn a_few_sessions_share_a_cache_key_and_each_keeps_its_own() {
    let server = Wire::Responses.serve([Turn::done()]).await;
    let model = || Wire::Responses.model(&server).build().unwrap();
    let agent = agent(model()).0.build().unwrap();
    let key = async |task: Task| {
        agent.run(task).await.unwrap();
        server.last().body["prompt_cache_key"].to_string()
    };
    let mut keys = Vec::new();
    for session in 0..12 {
        keys.push(key(Task::new("Go").session(format!("s{session}"))).await);
    }
    let mut sharing = HashMap::<_, usize>::new();
    keys.iter().for_each(|key| *sharing.entry(key).or_default() += 1);
    assert!(keys[0] == keys[1] && sharing.values().all(|sessions| *sessions <= 3), "{sharing:?}");
    assert_eq!(key(Task::new("More").session("s11").model(model())).await, keys[11]);

    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_secs(61)).await;
    tokio::time::resume();
    assert_eq!(key(Task::new("Go")).await, keys[0]);
}

fn piece(text: &str, token: Option<&str>) -> Answer {
    let reason = if token.is_some() { "CONTINUATION" } else { "STOP" };
    let candidate = json!({"content": {"parts": [{"text": text}]}, "finishReason": reason, "continuationToken": token});
    let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 10});
    Answer::ok(sse([json!({"candidates": [candidate], "usageMetadata": usage})]))
}

#[tokio::test]
async fn geminis_reply_is_continued_with_its_token_and_each_piece_is_paid_once() {
    let script = [
        piece("One, ", Some("a")),
        refusal(503, "busy"),
        piece("two, ", Some("b")),
        piece("three.", None),
    ];
    let server = Server::script(script.clone()).await;
    let (request, heard) = listen(hello());
    let reply = Wire::Gemini.model(&server).build().unwrap().respond(request).await.unwrap();
    assert_eq!((&*reply.message.text(), reply.stop), ("One, two, three.", StopReason::Complete));
    assert_eq!(
        (&*heard.lock().unwrap().text, reply.usage),
        ("One, two, three.", Some(Usage::new(300, 30)))
    );
    let seen = server.seen();
    let tokens: Value = seen.iter().map(|seen| seen.body["continuationToken"].clone()).collect();
    assert_eq!(tokens, json!([null, "a", "a", "b"]));
    assert_eq!(seen.iter().map(|seen| &seen.body["contents"]).collect::<HashSet<_>>().len(), 1);

    let server = Server::script(script).await;
    let budget = Budget::tokens(100_000);
    let agent = agent(Wire::Gemini.model(&server).build().unwrap()).0.budget(budget.clone());
    let outcome = agent.build().unwrap().run("Count").await.unwrap();
    assert_eq!((outcome.text(), outcome.turns()), ("One, two, three.", 1));
    let spent = budget.balance().await.unwrap().spent.tokens;
    assert_eq!((outcome.usage(), spent), (Usage::new(300, 30), 330));
}

#[tokio::test]
async fn a_reply_that_is_continued_without_end_is_stopped() {
    let same = Server::script([piece("On", Some("a"))]).await;
    let fresh = Server::start(|_, at| piece("On", Some(&at.to_string()))).await;
    for (server, requests) in [(&same, 2), (&fresh, 32)] {
        let reply = Wire::Gemini.model(server).build().unwrap().respond(hello()).await.unwrap();
        assert_eq!((reply.stop, server.count()), (StopReason::MaxTokens, requests));
    }
    let agent = agent(Wire::Gemini.model(&fresh).build().unwrap()).0.budget(Budget::tokens(2_000));
    let stopped = agent.build().unwrap().run("Count").await.unwrap_err();
    assert!(stopped.status() == Status::MaxTokens && fresh.count() < 32 + 19, "{stopped}");
}

#[tokio::test]
async fn outside_a_loop_a_corrupted_signature_gives_way_to_the_stand_in() {
    let stream = Wire::Gemini.events(&Turn::new([Part::Call(1)])).concat();
    let signing = Server::script([Answer::ok(stream.replace("signed-by", "mangled-by"))]).await;
    let reply = Wire::Gemini.model(&signing).build().unwrap().respond(hello()).await.unwrap();
    let server = Wire::Gemini.serve([Turn::done()]).await;
    let request = Request::new([vec![Message::user("Hello")], answered(reply.message)].concat());
    Wire::Gemini.model(&server).build().unwrap().respond(request).await.unwrap();
    assert!(server.count() == 2 && server.last().raw.contains("skip_thought_signature_validator"));
}
