//! Each model gets a setting in the form that it takes.

use harness_core::message::{Role, ToolCall};
use harness_core::model::{Effort, Request, Settings, ToolChoice};
use harness_core::tool::ToolSpec;
use harness_core::{Message, Model};
use harness_providers::model;
use serde_json::{Value, json};

use crate::server::{Answer, Server};
use crate::support::{answered, hello, lookup_spec};

async fn sent(name: &str, request: Request) -> Value {
    sent_with(name, request, lookup_spec()).await
}

async fn sent_with(name: &str, request: Request, tool: ToolSpec) -> Value {
    let server = Server::script([Answer::new(400, "")]).await;
    let model = model(name).base_url(&server.url).no_api_key().build().unwrap();
    model.respond(request.with_tools([tool])).await.unwrap_err();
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
        ("anthropic/claude-haiku-5-5", Off, "/thinking", json!({"type": "disabled"})),
        ("anthropic/us.anthropic.claude-opus-5-5", Off, "/thinking", json!(null)),
        ("openai/gpt-6.2-sol", Max, "/reasoning/effort", json!("max")),
        ("openai/gpt-6.2-sol", Off, "/reasoning/effort", json!("low")),
        ("openai/gpt-6-luna", Off, "/reasoning/effort", json!("none")),
        ("openai-chat/gpt-6-luna", Max, "/reasoning_effort", json!("xhigh")),
        ("openai/gpt-5.5", Max, "/reasoning/effort", json!("xhigh")),
        ("openai/gpt-5.5-pro", Low, "/reasoning/effort", json!("medium")),
        ("openai/gpt-5-pro", Low, "/reasoning/effort", json!("high")),
        (
            "gemini/gemini-4-neon",
            Max,
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("XHIGH"),
        ),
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
        ("glm/glm-5.3", Off, "/thinking/type", json!("enabled")),
        ("glm/glm-5.3", Off, "/reasoning_effort", json!("low")),
        ("glm/glm-5.3-flash", Medium, "/reasoning_effort", json!("high")),
        ("glm/glm-5.2", Off, "/thinking", json!({"type": "disabled"})),
        ("glm/glm-4.7", High, "/reasoning_effort", json!(null)),
        ("groq/llama-3.3-70b-versatile", High, "/reasoning_effort", json!(null)),
        ("groq/openai/gpt-oss-120b", Off, "/reasoning_effort", json!("low")),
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
        ("anthropic/claude-opus-5", "/tool_choice/type", json!("tool")),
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
        ("anthropic/claude-sonnet-4-6", "/max_tokens", "/temperature", json!([128_000, 0.5])),
        ("anthropic/claude-sonnet-5-5", "/max_tokens", "/temperature", json!([128_000, null])),
        ("openai/gpt-4.1", "/max_output_tokens", "/temperature", json!([32_768, 0.5])),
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

#[tokio::test]
async fn glm_keeps_its_reasoning_and_streams_its_calls() {
    let hot = || hello().with_settings(Settings::default().with_temperature(1.5));
    let body = sent("glm/glm-5.3", hot()).await;
    assert_eq!(body["thinking"], json!({"type": "enabled", "clear_thinking": false}));
    assert_eq!(json!([body["tool_stream"], body["temperature"]]), json!([true, 1.0]));
    let body = sent("vllm/glm-5.3", hot()).await;
    assert_eq!(
        json!([body["thinking"], body["tool_stream"], body["temperature"]]),
        json!([null, null, 1.5])
    );
}

#[tokio::test]
async fn glm_gets_schemas_without_references_unless_they_recur() {
    let parameters = async |point: &Value| {
        let at = json!({"type": "array", "items": {"$ref": "#/$defs/Point"}});
        let schema = json!({"properties": {"at": at}, "$defs": {"Point": point}});
        let body = sent_with("glm/glm-5.3", hello(), ToolSpec::new("f", "F.", schema)).await;
        body["tools"][0]["function"]["parameters"].clone()
    };
    let flat = json!({"properties": {"x": {"type": "number"}}});
    let recurring = json!({"properties": {"next": {"$ref": "#/$defs/Point"}}});
    for (point, definitions) in [(&flat, json!(null)), (&recurring, json!({"Point": recurring}))] {
        let sent = parameters(point).await;
        assert_eq!((&sent["properties"]["at"]["items"], &sent["$defs"]), (point, &definitions));
    }
}

#[tokio::test]
async fn the_system_prompt_goes_where_the_model_caches_it() {
    let request = || hello().with_system("Be brief.");
    let body = sent("openai/gpt-6.2-sol", request()).await;
    let part = json!({"type": "input_text", "text": "Be brief.", "prompt_cache_breakpoint": {"mode": "explicit"}});
    assert_eq!(
        body["input"][0],
        json!({"type": "message", "role": "developer", "content": [part]})
    );
    assert_eq!(body.get("instructions"), None);
    assert_eq!(sent("openai/gpt-5.5", request()).await["instructions"], "Be brief.");
    assert!(sent("mistral/a", request()).await["prompt_cache_key"].is_string());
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
