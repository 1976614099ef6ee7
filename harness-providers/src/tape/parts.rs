//! The parts of a request, as JSON that a person can read.
//!
//! Calls' ids and providers' signatures are left out. They differ each time, and nothing in a replay
//! reads them: a result follows its call in order.

use harness_core::Message;
use harness_core::message::{Block, Role, ToolCall};
use harness_core::model::{Request, Settings};
use harness_core::tool::READ_RESULT;
use serde::Deserialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

/// Every part of `request`.
pub(super) fn all(request: &Request) -> impl Iterator<Item = Value> {
    let system = (!request.system().is_empty()).then(|| json!({"system": request.system()}));
    let tools = request.tools().iter().map(
        |tool| json!({"tool": tool.name, "description": tool.description, "schema": tool.schema}),
    );
    system.into_iter().chain(tools).chain(request.messages().iter().map(of_message))
}

/// The settings that are not at their default, but for the output cap, which a budget moves, and
/// those that change only the bill.
pub(super) fn of_settings(settings: &Settings) -> Option<Value> {
    let (mut all, defaults) = (json!(settings), json!(Settings::default()));
    let fields = all.as_object_mut()?;
    let passed_over = ["max_output_tokens", "service_tier", "keeps_cache_warm"];
    fields.retain(|name, value| !passed_over.contains(&&**name) && *value != defaults[name]);
    (!fields.is_empty()).then_some(all)
}

pub(super) fn of_message(message: &Message) -> Value {
    let content = |blocks| of_blocks(blocks, message.role());
    match (message.result(), message.role()) {
        (Some(result), _) => {
            json!({"result": result.name, "status": result.status, "content": content(&result.content)})
        }
        (None, Role::Assistant) => json!({"assistant": content(message.content())}),
        _ if message.is_note() => json!({"note": content(message.content())}),
        _ => json!({"user": content(message.content())}),
    }
}

fn of_blocks(blocks: &[Block], role: Role) -> Value {
    let of_block = |block: &Block| match block {
        Block::Text { text, .. } => json!(text),
        Block::Thinking { text, .. } => json!({"thinking": text}),
        Block::Call(call) => match serde_json::from_str(&call.arguments) {
            Ok(input @ Value::Object(_)) => json!({"call": call.name, "input": input}),
            _ => json!({"call": call.name, "arguments": call.arguments}),
        },
        // Only a reply has to be made again; any other picture is only compared.
        Block::Image(image) if role != Role::Assistant => {
            let hash = format!("{:016x}", xxh3_64(image.base64().as_bytes()));
            json!({"image": image.media_type(), "hash": hash})
        }
        Block::Document(document) if role != Role::Assistant => {
            let content = if document.is_pdf() { Some(document.base64()) } else { document.text() };
            let hash = format!("{:016x}", xxh3_64(content.unwrap_or_default().as_bytes()));
            json!({"document": document.name(), "hash": hash})
        }
        other => json!({"block": other}),
    };
    match blocks {
        [text @ Block::Text { .. }] => of_block(text),
        _ => blocks.iter().map(of_block).collect(),
    }
}

/// The blocks of a reply's part. Its calls get ids that start with `stem`.
pub(super) fn to_blocks(part: &Value, stem: &str) -> Option<Vec<Block>> {
    let to_block = |(index, block): (usize, &Value)| {
        if let Some(text) = block.as_str() {
            Some(Block::text(text))
        } else if let Some(text) = block["thinking"].as_str() {
            Some(Block::thinking(text))
        } else if let Some(name) = block["call"].as_str() {
            let arguments = match block["arguments"].as_str() {
                Some(arguments) => arguments.to_owned(),
                None => block.get("input")?.to_string(),
            };
            Some(ToolCall::new(format!("{stem}_{index}"), name, arguments).into())
        } else {
            Block::deserialize(&block["block"]).ok()
        }
    };
    let content = part.get("assistant")?;
    let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
    blocks.iter().enumerate().map(to_block).collect()
}

/// The ids that a reply's calls ask to page.
pub(super) fn paging_ids(part: &mut Value) -> impl Iterator<Item = &mut Value> {
    let blocks = part.get_mut("assistant").and_then(Value::as_array_mut).into_iter().flatten();
    blocks
        .filter(|block| block["call"] == READ_RESULT)
        .filter_map(|call| call.pointer_mut("/input/id"))
}

/// `value` with each of its texts changed.
pub(super) fn map_text(value: Value, change: &mut dyn FnMut(String) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.into_iter().map(|item| map_text(item, change)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, value)| (name, map_text(value, change))).collect()
        }
        other => other,
    }
}

/// What a part is, in words.
pub(super) fn describe(part: &Value) -> String {
    let has = |kind: &str| part.get(kind).is_some();
    match (part["tool"].as_str(), part["result"].as_str()) {
        (Some(name), _) => format!("the tool {name}"),
        (_, Some(name)) => format!("the result of {name}"),
        _ if has("system") => "the system prompt".into(),
        _ if has("assistant") => "a reply".into(),
        _ if has("note") => "a note".into(),
        _ => "the user's message".into(),
    }
}
