//! Reads a reply from Converse's events.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness_core::Usage;
use harness_core::message::{Block, ToolCall};
use harness_core::model::StopReason;
use serde_json::{Value, json};

use crate::failure::{Failure, Fallible};
use crate::wire::history::is_blank;
use crate::wire::json::{count, items, text};
use crate::wire::{Decoder, Draft};

/// The stream has no final event: it is over once it has said why it stopped, and what it used.
#[derive(Default)]
pub(super) struct Events {
    blocks: Vec<OpenBlock>,
    stop_reason: Option<String>,
    has_metadata: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Reasoning,
    Call,
    /// Of a call that AWS ran itself.
    Result,
}

struct OpenBlock {
    index: u64,
    kind: Kind,
    /// Its place in the draft.
    at: usize,
    /// How a block of AWS's own began.
    json: Value,
    /// A signature, or the input of a call that AWS runs.
    text: String,
    redacted: Vec<u8>,
    /// Citations, or a result's content.
    items: Vec<Value>,
}

impl Decoder for Events {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Fallible {
        let event: Value = serde_json::from_str(data)?;
        let Some((name, body)) = event.as_object().and_then(|it| it.iter().next()) else {
            return Ok(());
        };
        let index = count(&body["contentBlockIndex"]);
        match name.as_str() {
            // The two attempts would run together, and the first one's calls may be cut.
            "messageStart" if !self.blocks.is_empty() => {
                return Err(Failure::broken("it started again part of the way through"));
            }
            "contentBlockStart" => self.start(index, &body["start"], draft)?,
            "contentBlockDelta" => self.delta(index, &body["delta"], draft)?,
            "messageStop" => self.stop_reason = Some(text(&body["stopReason"]).to_owned()),
            "metadata" => self.metadata(body, draft),
            name if name.ends_with("Exception") => return Err(Failure::from_aws(name, None, body)),
            _ => {}
        }
        draft.ended = self.has_metadata && self.stop_reason.is_some();
        Ok(())
    }

    fn whole(&mut self, json: &str, draft: &mut Draft<'_>) -> Fallible {
        let reply: Value = serde_json::from_str(json)?;
        let Some(blocks) = reply["output"]["message"]["content"].as_array() else {
            return Err(Failure::in_stream(&reply));
        };
        self.metadata(&reply, draft);
        self.stop_reason = Some(text(&reply["stopReason"]).to_owned());
        draft.ended = true;
        for (block, index) in blocks.iter().zip(0..) {
            self.start(index, block, draft)?;
            as_deltas(block).iter().try_for_each(|delta| self.delta(index, delta, draft))?;
        }
        Ok(())
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Fallible<Option<StopReason>> {
        for open in self.blocks.drain(..) {
            open.complete(draft);
        }
        let Some(reason) = self.stop_reason.as_deref() else { return Ok(None) };
        let has_words = |it: &Block| matches!(it, Block::Text { text, .. } if !is_blank(text));
        if draft.drop_forbidden_calls() && !draft.blocks.iter().any(has_words) {
            return Err(Failure::broken("it holds only calls, where none was allowed"));
        }
        Ok(Some(match reason {
            "max_tokens" | "model_context_window_exceeded" => {
                // A call of AWS's that never got its result cannot be sent back.
                draft.blocks.pop_if(
                    |last| matches!(last, Block::Opaque(data) if data.value["toolUse"].is_object()),
                );
                StopReason::MaxTokens
            }
            "guardrail_intervened" | "content_filtered" | "refusal" => StopReason::Refusal,
            // Another sample may well avoid it.
            "malformed_tool_use" | "malformed_model_output" => {
                return Err(Failure::broken(format!("it ended with {reason}")));
            }
            _ => StopReason::Complete,
        }))
    }
}

impl Events {
    fn metadata(&mut self, body: &Value, draft: &mut Draft<'_>) {
        self.has_metadata = true;
        let tokens = |name: &str| count(&body["usage"][name]);
        draft.count(
            Usage::new(tokens("inputTokens"), tokens("outputTokens"))
                .with_cache(tokens("cacheReadInputTokens"), tokens("cacheWriteInputTokens")),
        );
        let writes = items(&body["usage"]["cacheDetails"]);
        let for_an_hour = writes.iter().filter(|write| write["ttl"] == "1h");
        let total = for_an_hour.map(|it| count(&it["inputTokens"])).fold(0, u64::saturating_add);
        draft.hour_writes = (!writes.is_empty()).then_some(total);
        draft.served_by(text(&body["serviceTier"]["type"]));
    }

    /// Text and reasoning have no start of their own.
    fn start(&mut self, index: u64, start: &Value, draft: &mut Draft<'_>) -> Fallible {
        let call = &start["toolUse"];
        let (kind, block) = if call.is_object() && call["type"] != "server_tool_use" {
            (Kind::Call, ToolCall::new(text(&call["toolUseId"]), text(&call["name"]), "").into())
        } else if call.is_object() {
            (Kind::Call, Block::Opaque(draft.data(Value::Null)))
        } else if start["toolResult"].is_object() {
            (Kind::Result, Block::Opaque(draft.data(Value::Null)))
        } else if start["image"].is_object() {
            return Err(Failure::broken("it holds an image, which cannot be read").permanent());
        } else {
            return Ok(());
        };
        draft.hold_json(start);
        self.begin(index, kind, draft.push(block)?).json = start.clone();
        Ok(())
    }

    fn begin(&mut self, index: u64, kind: Kind, at: usize) -> &mut OpenBlock {
        let (json, text, redacted, items) = Default::default();
        let place = self.blocks.len();
        self.blocks.push(OpenBlock { index, kind, at, json, text, redacted, items });
        &mut self.blocks[place]
    }

    fn delta(&mut self, index: u64, delta: &Value, draft: &mut Draft<'_>) -> Fallible {
        let (reasoning, input) = (&delta["reasoningContent"], &delta["toolUse"]["input"]);
        let kind = match () {
            () if delta["text"].is_string() || delta["citation"].is_object() => Kind::Text,
            () if reasoning.is_object() => Kind::Reasoning,
            () if delta["toolUse"].is_object() => Kind::Call,
            () if delta["toolResult"].is_array() => Kind::Result,
            () => return Ok(()),
        };
        let place = self.blocks.iter().rposition(|it| it.index == index && it.kind == kind);
        let open = match (place, kind) {
            (Some(place), _) => &mut self.blocks[place],
            (None, Kind::Text) => self.begin(index, kind, draft.push(Block::text(""))?),
            (None, Kind::Reasoning) => self.begin(index, kind, draft.push(Block::thinking(""))?),
            (None, _) => return Err(Failure::broken("a delta is for no block")),
        };
        let (shown, kept) = match kind {
            Kind::Text => (text(&delta["text"]), ""),
            Kind::Reasoning => (text(&reasoning["text"]), text(&reasoning["signature"])),
            _ if matches!(draft.blocks[open.at], Block::Call(_)) => (text(input), ""),
            _ => ("", text(input)),
        };
        draft.append(open.at, shown);
        open.text.push_str(kept);
        let redacted = text(&reasoning["redactedContent"]);
        draft.hold(kept.len() + redacted.len());
        BASE64_STANDARD
            .decode_vec(redacted, &mut open.redacted)
            .map_err(|error| Failure::broken("its reasoning is not Base64").caused_by(error))?;
        let citation = &delta["citation"];
        if let Some(url) = citation["location"]["web"].get("url") {
            draft.cite(&json!({"url": url, "title": citation["title"]}));
        }
        for item in items(&delta["toolResult"]).iter().chain(delta.get("citation")) {
            draft.hold_json(item);
            open.items.push(item.clone());
        }
        Ok(())
    }
}

/// The deltas that would have brought a block of a whole reply.
fn as_deltas(block: &Value) -> Vec<Value> {
    let (cited, reasoning) = (&block["citationsContent"], &block["reasoningContent"]);
    if cited.is_object() {
        let citations = items(&cited["citations"]).iter().map(|it| json!({"citation": it}));
        items(&cited["content"]).iter().cloned().chain(citations).collect()
    } else if let Some(readable) = reasoning.get("reasoningText") {
        vec![json!({"reasoningContent": readable})]
    } else if let Some(input) = block["toolUse"].get("input") {
        vec![json!({"toolUse": {"input": input.to_string()}})]
    } else if let Some(content) = block["toolResult"].get("content") {
        vec![json!({"toolResult": content})]
    } else {
        vec![block.clone()]
    }
}

impl OpenBlock {
    fn complete(self, draft: &mut Draft<'_>) {
        let Self { kind, at, mut json, text, redacted, items, .. } = self;
        match kind {
            Kind::Text if !items.is_empty() => draft.attach(at, json!({"citations": items})),
            Kind::Reasoning if !redacted.is_empty() => {
                draft.attach(at, json!({"redacted": BASE64_STANDARD.encode(redacted)}));
            }
            Kind::Reasoning if !text.is_empty() => draft.attach(at, json!({"signature": text})),
            Kind::Call if matches!(draft.blocks[at], Block::Opaque(_)) => {
                json["toolUse"]["input"] = serde_json::from_str(&text).unwrap_or(json!({}));
                draft.blocks[at] = Block::Opaque(draft.data(json));
            }
            Kind::Result => {
                json["toolResult"]["content"] = items.into();
                draft.blocks[at] = Block::Opaque(draft.data(json));
            }
            _ => {}
        }
    }
}
