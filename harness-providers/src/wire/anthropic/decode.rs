//! Reads a reply from Anthropic's events.

use harness_core::Usage;
use harness_core::message::{Block, ToolCall};
use harness_core::model::StopReason;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::failure::{Failure, Fallible};
use crate::wire::json::{Loose, count, items, text};
use crate::wire::{Decoder, Draft};

/// Deltas are nearly all of a stream, so they alone are read without building a [`Value`].
#[derive(Deserialize)]
struct DeltaEvent<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    index: Option<u64>,
    #[serde(borrow)]
    delta: Change<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change<'a> {
    #[serde(borrow)]
    text: Loose<'a>,
    thinking: Loose<'a>,
    partial_json: Loose<'a>,
    signature: Loose<'a>,
    content: Loose<'a>,
    citation: Option<Value>,
}

#[derive(Default)]
pub(super) struct Events {
    blocks: Vec<OpenBlock>,
    stop_reason: String,
}

struct OpenBlock {
    index: Option<u64>,
    /// Its place in the draft.
    at: usize,
    /// The block as it began, with the deltas that the draft has no place for.
    json: Value,
    /// The input of a tool that the provider runs.
    partial_json: String,
    was_reported: bool,
}

impl Decoder for Events {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Fallible {
        let unread = match serde_json::from_str::<DeltaEvent<'_>>(data) {
            Ok(event) if event.kind == "content_block_delta" => return self.delta(event, draft),
            other => other.err(),
        };
        let mut event: Value = serde_json::from_str(data)?;
        match (text(&event["type"]), unread) {
            ("content_block_delta", Some(error)) => return Err(error.into()),
            ("message_start", _) => self.message(&event["message"], draft)?,
            ("content_block_start", _) => {
                self.start(event["index"].as_u64(), event["content_block"].take(), draft)?;
            }
            ("content_block_stop", _) => {
                let index = event["index"].as_u64();
                let stopped = self.blocks.iter_mut().rfind(|open| open.index == index);
                stopped.into_iter().for_each(|open| open.report_search(draft));
            }
            ("message_delta", _) => {
                self.stop(&event["delta"]);
                read_usage(&event["usage"], draft);
            }
            ("message_stop", _) => draft.ended = true,
            (kind, _) if kind == "error" || !event["error"].is_null() => {
                return Err(Failure::in_stream(&event));
            }
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, json: &str, draft: &mut Draft<'_>) -> Fallible {
        let message: Value = serde_json::from_str(json)?;
        if !message["content"].is_array() {
            return Err(Failure::in_stream(&message));
        }
        draft.ended = true;
        self.message(&message, draft)
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Fallible<Option<StopReason>> {
        for open in self.blocks.drain(..) {
            open.complete(draft);
        }
        Ok(Some(match self.stop_reason.as_str() {
            "" if !draft.looks_whole() => return Ok(None),
            "max_tokens" | "model_context_window_exceeded" => {
                // A provider's call that never got its result cannot be sent back.
                draft.blocks.pop_if(|last| {
                    matches!(last, Block::Opaque(data) if text(&data.value["type"]).ends_with("tool_use"))
                });
                StopReason::MaxTokens
            }
            "refusal" => StopReason::Refusal,
            "pause_turn" => StopReason::Paused,
            "schema_enforcement_failed" => {
                return Err(Failure::broken("it did not fit its schema"));
            }
            _ => StopReason::Complete,
        }))
    }
}

impl Events {
    fn message(&mut self, message: &Value, draft: &mut Draft<'_>) -> Fallible {
        // The two attempts would run together, and the first one's calls may be cut.
        if !self.blocks.is_empty() {
            return Err(Failure::broken("it started again part of the way through"));
        }
        read_usage(&message["usage"], draft);
        self.stop(message);
        let mut blocks = items(&message["content"]).iter().zip(0..);
        blocks.try_for_each(|(block, index)| self.start(Some(index), block.clone(), draft))
    }

    fn stop(&mut self, fields: &Value) {
        if let Some(reason) = fields["stop_reason"].as_str() {
            self.stop_reason = reason.to_owned();
        }
    }

    fn start(&mut self, index: Option<u64>, json: Value, draft: &mut Draft<'_>) -> Fallible {
        let (block, first) = match text(&json["type"]) {
            "" => return Err(Failure::broken("a block has no type")),
            "text" => (Block::text(""), text(&json["text"])),
            "thinking" | "redacted_thinking" => (Block::thinking(""), text(&json["thinking"])),
            "tool_use" => (ToolCall::new(text(&json["id"]), text(&json["name"]), "").into(), ""),
            _ => (Block::Opaque(draft.data(Value::Null)), ""),
        };
        let at = draft.push(block)?;
        draft.append(at, first);
        draft.hold_json(&json);
        self.blocks.push(OpenBlock {
            index,
            at,
            json,
            partial_json: String::new(),
            was_reported: false,
        });
        Ok(())
    }

    fn delta(&mut self, event: DeltaEvent<'_>, draft: &mut Draft<'_>) -> Fallible {
        let DeltaEvent { index, delta, .. } = event;
        let open = self.blocks.iter_mut().rfind(|block| index.is_none() || block.index == index);
        let open = open.ok_or_else(|| Failure::broken("a delta is for no block"))?;
        match draft.blocks[open.at] {
            Block::Text { .. } => draft.append(open.at, delta.text.text()),
            Block::Thinking { .. } => draft.append(open.at, delta.thinking.text()),
            Block::Call(_) => draft.append(open.at, delta.partial_json.text()),
            _ => {
                draft.hold(delta.partial_json.text().len());
                open.partial_json.push_str(delta.partial_json.text());
            }
        }
        for (field, more) in
            [("signature", delta.signature.text()), ("content", delta.content.text())]
        {
            if !more.is_empty() {
                draft.hold(more.len());
                match &mut open.json[field] {
                    Value::String(so_far) => so_far.push_str(more),
                    other => *other = more.into(),
                }
            }
        }
        if let Some(citation) = delta.citation {
            draft.hold_json(&citation);
            match &mut open.json["citations"] {
                Value::Array(citations) => citations.push(citation),
                other => *other = json!([citation]),
            }
        }
        Ok(())
    }
}

impl OpenBlock {
    fn report_search(&mut self, draft: &mut Draft<'_>) {
        let is_search = self.json["type"] == "server_tool_use" && self.json["name"] == "web_search";
        if is_search && !std::mem::replace(&mut self.was_reported, true) {
            let input =
                serde_json::from_str(&self.partial_json).unwrap_or(self.json["input"].clone());
            draft.searched(text(&input["query"]));
        }
    }

    fn complete(mut self, draft: &mut Draft<'_>) {
        self.report_search(draft);
        let Self { at, mut json, partial_json, .. } = self;
        match &mut draft.blocks[at] {
            Block::Text { .. } if !items(&json["citations"]).is_empty() => {
                items(&json["citations"]).iter().for_each(|citation| draft.cite(citation));
                draft.attach(at, json!({"citations": json["citations"]}));
            }
            Block::Thinking { .. } if json["type"] == "redacted_thinking" => {
                draft.attach(at, json!({"redacted": json["data"]}));
            }
            Block::Thinking { .. } if !text(&json["signature"]).is_empty() => {
                draft.attach(at, json!({"signature": json["signature"]}));
            }
            Block::Call(call) => {
                let given = json["input"].as_object().filter(|input| !input.is_empty());
                if call.arguments.is_empty() && given.is_some() {
                    call.arguments = json["input"].to_string();
                }
                if json["caller"]["type"].as_str().is_some_and(|caller| caller != "direct") {
                    draft.attach(at, json!({"caller": json["caller"]}));
                }
            }
            Block::Opaque(_) => {
                if let Ok(input) = serde_json::from_str(&partial_json) {
                    json["input"] = input;
                }
                draft.blocks[at] = Block::Opaque(draft.data(json));
            }
            _ => {}
        }
    }
}

/// Each counter that is present replaces the earlier one.
fn read_usage(counters: &Value, draft: &mut Draft<'_>) {
    let mut usage = draft.usage.unwrap_or_default();
    let Usage { input, cache_read, cache_write, output, .. } = &mut usage;
    for (name, tokens) in [
        ("input_tokens", input),
        ("cache_read_input_tokens", cache_read),
        ("cache_creation_input_tokens", cache_write),
        ("output_tokens", output),
    ] {
        if counters[name].is_number() {
            *tokens = count(&counters[name]);
        }
    }
    draft.count(usage);
    let searches = counters["server_tool_use"]["web_search_requests"].as_u64();
    draft.billed_searches = searches.or(draft.billed_searches);
    let hour_writes = counters["cache_creation"]["ephemeral_1h_input_tokens"].as_u64();
    draft.hour_writes = hour_writes.or(draft.hour_writes);
}
