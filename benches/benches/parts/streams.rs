//! A reply of so many words, as each vendor streams it.

use serde_json::{Value, json};

pub(crate) const WORD: &str = "word ";

/// A model's name, and how its format streams a reply.
pub(crate) type Format = (&'static str, fn(usize) -> String);

pub(crate) const FORMATS: [Format; 4] = [
    ("anthropic/bench", anthropic),
    ("gemini/bench", gemini),
    ("openai-chat/bench", chat),
    ("openai/bench", responses),
];

fn data(event: Value) -> String {
    format!("data: {event}\n\n")
}

fn named(event: Value) -> String {
    format!("event: {}\n{}", event["type"].as_str().unwrap(), data(event.clone()))
}

fn anthropic(words: usize) -> String {
    let usage = json!({"input_tokens": 100, "output_tokens": words});
    let (block, delta) =
        (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": WORD}));
    [
        named(json!({"type": "message_start", "message": {"content": [], "usage": usage}})),
        named(json!({"type": "content_block_start", "index": 0, "content_block": block})),
        named(json!({"type": "content_block_delta", "index": 0, "delta": delta})).repeat(words),
        named(json!({"type": "content_block_stop", "index": 0})),
        named(
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
        ),
        named(json!({"type": "message_stop"})),
    ]
    .concat()
}

fn gemini(words: usize) -> String {
    let chunk = |candidate| {
        let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": words});
        data(json!({"candidates": [candidate], "usageMetadata": usage, "modelVersion": "bench"}))
    };
    chunk(json!({"content": {"role": "model", "parts": [{"text": WORD}]}, "index": 0}))
        .repeat(words)
        + &chunk(json!({"finishReason": "STOP"}))
}

fn chat(words: usize) -> String {
    let chunk = |delta, finish: Option<&str>| {
        data(json!({
            "id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0, "model": "bench",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
        }))
    };
    chunk(json!({"content": WORD}), None).repeat(words)
        + &chunk(json!({}), Some("stop"))
        + "data: [DONE]\n\n"
}

fn responses(words: usize) -> String {
    let item = |content| json!({"type": "message", "id": "msg_0", "role": "assistant", "content": content});
    let whole = item(json!([{"type": "output_text", "text": WORD.repeat(words)}]));
    let usage = json!({"input_tokens": 100, "output_tokens": words});
    let response = json!({"status": "completed", "output": [whole], "usage": usage});
    let delta = json!({
        "type": "response.output_text.delta", "item_id": "msg_0", "output_index": 0,
        "content_index": 0, "delta": WORD,
    });
    [
        named(json!({"type": "response.output_item.added", "output_index": 0, "item": item(json!([]))})),
        named(delta).repeat(words),
        named(json!({"type": "response.output_item.done", "output_index": 0, "item": whole})),
        named(json!({"type": "response.completed", "response": response})),
    ]
    .concat()
}
