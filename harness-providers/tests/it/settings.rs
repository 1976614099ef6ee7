//! Each model gets a setting in the form that it takes.

use harness_core::message::{Role, ToolCall};
use harness_core::model::{Effort, Request, Settings, ToolChoice};
use harness_core::{Message, Model};
use harness_providers::model;
use serde_json::{Value, json};

use crate::server::{Answer, Server};
use crate::support::{answered, hello, lookup_spec};

async fn sent(name: &str, request: Request) -> Value {
    let server = Server::script([Answer::new(400, "")]).await;
    let model = model(name).base_url(&server.url).no_api_key().build().unwrap();
    model.respond(request.with_tools([lookup_spec()])).await.unwrap_err();
    server.last().body
}

async fn field(name: &str, settings: Settings, pointer: &str) -> Value {
    sent(name, hello().with_settings(settings)).await.pointer(pointer).cloned().unwrap_or_default()
}

#[tokio::test]
async fn effort() {
    use Effort::*;
    let thinking = "/generationConfig/thinkingConfig";
    for (name, effort, pointer, expected) in [
        ("anthropic/claude-opus-5-5", Max, "/output_config/effort", json!("max")),
        ("anthropic/claude-opus-5-5", Low, "/thinking/type", json!("adaptive")),
        ("anthropic/claude-opus-5-5", Off, "/thinking", json!(null)),
        (
            "anthropic/claude-haiku-4-5",
            Medium,
            "/thinking",
            json!({"type": "enabled", "budget_tokens": 8192}),
        ),
        ("anthropic/claude-haiku-4-5", Off, "/thinking", json!(null)),
        ("openai/gpt-6.2-sol", Max, "/reasoning/effort", json!("xhigh")),
        ("openai/gpt-5.4", Off, "/reasoning/effort", json!("none")),
        ("openai/gpt-5", Off, "/reasoning/effort", json!("low")),
        ("openai/gpt-4.1", High, "/reasoning", json!(null)),
        (
            "gemini/gemini-3.8-flash",
            Max,
            thinking,
            json!({"thinkingLevel": "HIGH", "includeThoughts": true}),
        ),
        (
            "gemini/gemini-2.5-pro",
            Off,
            thinking,
            json!({"thinkingBudget": 128, "includeThoughts": false}),
        ),
        ("deepseek/deepseek-flash", Max, "/reasoning_effort", json!("max")),
        ("deepseek/deepseek-flash", Off, "/reasoning_effort", json!(null)),
        ("glm/glm-5.3", Off, "/thinking/type", json!("disabled")),
        ("openrouter/qwen/qwen3", Low, "/reasoning/effort", json!("low")),
        ("ollama/qwen3", High, "/reasoning_effort", json!("high")),
    ] {
        let settings = Settings::default().with_effort(effort);
        assert_eq!(field(name, settings, pointer).await, expected, "{name} {effort:?}");
    }
}

#[tokio::test]
async fn tool_choice() {
    let forced = json!({"mode": "ANY", "allowedFunctionNames": ["lookup"]});
    for (name, pointer, expected) in [
        ("anthropic/claude-haiku-5-5", "/tool_choice", json!({"type": "tool", "name": "lookup"})),
        ("anthropic/claude-opus-5-5", "/tool_choice", json!(null)),
        ("openai/a", "/tool_choice", json!({"type": "function", "name": "lookup"})),
        (
            "openai-chat/a",
            "/tool_choice",
            json!({"type": "function", "function": {"name": "lookup"}}),
        ),
        ("gemini/a", "/toolConfig/functionCallingConfig", forced),
    ] {
        let settings = Settings::default().with_tool_choice(ToolChoice::Tool("lookup".into()));
        assert_eq!(field(name, settings, pointer).await, expected, "{name}");
    }
}

#[tokio::test]
async fn output_limit_and_temperature() {
    for (name, limit, temperature, expected) in [
        ("anthropic/claude-sonnet-4-6", "/max_tokens", "/temperature", json!([200_000, 0.5])),
        ("anthropic/claude-sonnet-5-5", "/max_tokens", "/temperature", json!([128_000, null])),
        ("openai/gpt-4.1", "/max_output_tokens", "/temperature", json!([200_000, 0.5])),
        ("hunyuan/a", "/max_tokens", "/temperature", json!([200_000, 0.5])),
        (
            "gemini/gemini-3.8-flash",
            "/generationConfig/maxOutputTokens",
            "/generationConfig/temperature",
            json!([65_536, 0.5]),
        ),
    ] {
        let settings = Settings::default().with_max_output_tokens(200_000).with_temperature(0.5);
        let body = sent(name, hello().with_settings(settings)).await;
        assert_eq!(json!([body.pointer(limit), body.pointer(temperature)]), expected, "{name}");
    }
}

fn after_a_foreign_call() -> Vec<Message> {
    let reply = Message::new(Role::Assistant, [ToolCall::new("toolu_01", "lookup", "{}").into()]);
    [vec![Message::user("Go")], answered(reply), vec![Message::note("Hurry.")]].concat()
}

#[tokio::test]
async fn thinking_by_budget_does_not_start_in_the_middle_of_a_turn() {
    let settings = Settings::default().with_effort(Effort::High);
    let mut history = after_a_foreign_call();
    for thinks in [false, true] {
        let request = Request::new(history.clone()).with_settings(settings.clone());
        assert_eq!(
            sent("anthropic/claude-haiku-4-5", request).await["thinking"].is_object(),
            thinks
        );
        history.extend([Message::assistant("Done."), Message::user("More")]);
    }
}

#[tokio::test]
async fn mistral_gets_its_own_ids_and_order_of_roles() {
    let body = sent("mistral/a", Request::new(after_a_foreign_call())).await;
    let messages = body["messages"].as_array().unwrap();
    let roles: Vec<_> = messages.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "assistant", "user"]);
    let id = messages[1]["tool_calls"][0]["id"].as_str().unwrap();
    assert!(
        id.len() == 9 && id.chars().all(char::is_alphanumeric) && messages[2]["tool_call_id"] == id
    );
}
