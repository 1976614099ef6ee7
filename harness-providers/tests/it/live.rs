//! A real model on a real server that has all three endpoints, such as Ollama or llama.cpp.

use harness_core::message::{CallResult, CallStatus, Role, ToolCall};
use harness_core::model::{Request, Settings};
use harness_core::tool::ToolSpec;
use harness_core::{AllowAll, Loop, Message, Model, Task};
use harness_providers::model;
use serde_json::json;

/// A small model needs to be shown once.
fn worked_example() -> Vec<Message> {
    let call = ToolCall::new("call_0", "get_weather", r#"{"city": "Oslo"}"#);
    vec![
        Message::user("What is the weather in Oslo?"),
        Message::new(Role::Assistant, [call.clone().into()]),
        CallResult::new(&call, CallStatus::Done, "3 degrees").into(),
        Message::assistant("3 degrees."),
    ]
}

#[tokio::test]
#[ignore = "needs HARNESS_LIVE_URL (without /v1) and HARNESS_LIVE_MODEL"]
async fn a_tool_round_trip_works_live() {
    let [url, name] =
        ["HARNESS_LIVE_URL", "HARNESS_LIVE_MODEL"].map(|name| std::env::var(name).expect(name));
    let schema =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let tool = ToolSpec::new("get_weather", "Gets the weather in a city.", schema);
    let settings = Settings::default().with_temperature(0.0).with_max_output_tokens(60);
    for (provider, path) in [("openai-chat", "/v1"), ("anthropic", ""), ("openai", "/v1")] {
        let model =
            model(format!("{provider}/{name}")).base_url(format!("{url}{path}")).no_api_key();
        let model = model.build().unwrap();
        let ask = async |history: &[Message]| {
            let request = Request::new(history.to_vec()).with_tools([tool.clone()]);
            let reply = model.respond(request.with_settings(settings.clone())).await.unwrap();
            println!("{provider}: {reply:?}");
            assert!(reply.usage.is_some_and(|usage| usage.total_input() > 0 && usage.output > 0));
            reply
        };
        let mut history = worked_example();
        history.push(Message::user("What is the weather in Paris?"));
        let first = ask(&history).await;
        let call = first.message.calls().next().expect("the model should call the tool");
        assert_eq!((&*call.name, call.input().unwrap()), ("get_weather", json!({"city": "Paris"})));
        let result = CallResult::new(call, CallStatus::Done, "17 degrees");
        history.extend([first.message.clone(), result.into()]);
        let second = ask(&history).await;
        assert!(second.message.text().contains("17"), "the answer should use the result");
    }
}

/// The loop takes the window to be far larger than it is, and the server refuses what is over.
#[tokio::test]
#[ignore = "needs HARNESS_LIVE_URL and HARNESS_LIVE_MODEL, for a llama.cpp with a window of 4,096"]
async fn an_overflow_of_a_real_window_is_survived_live() {
    let [url, name] =
        ["HARNESS_LIVE_URL", "HARNESS_LIVE_MODEL"].map(|name| std::env::var(name).expect(name));
    let model = model(format!("llama.cpp/{name}")).base_url(format!("{url}/v1"));
    let agent = Loop::builder(model.context_window(128_000).build().unwrap(), AllowAll)
        .settings(Settings::default().with_temperature(0.0).with_max_output_tokens(30))
        .build()
        .unwrap();
    let mut history = vec![Message::user("Tell me a long story.")];
    history.push(Message::assistant("The fox ran on and on. ".repeat(800)));
    history.extend([Message::user("What is 1 + 1?"), Message::assistant("2")]);
    let outcome =
        agent.run(Task::new("What is 2 + 2?").history(history).session("s")).await.unwrap();
    println!("{:?} {:?}", outcome.text(), outcome.warnings());
    assert!(outcome.warnings()[0].contains("4096") && outcome.text().contains('4'));

    let paste = agent.run(Task::new("word ".repeat(6_000)).session("s")).await.unwrap_err();
    assert!(paste.to_string().contains("4096"), "{paste}");
    let outcome = agent.run(Task::new("What is 3 + 3?").session("s")).await.unwrap();
    println!("{:?} {:?}", outcome.text(), outcome.warnings());
    assert!(outcome.text().contains('6'));
}
