//! Writes a request as the input items of Responses.

use harness_core::Message;
use harness_core::message::{Block, CallResult, Role};
use harness_core::model::{Request, ToolChoice};
use harness_core::tool::ToolSpec;
use serde_json::{Value, json};

use crate::family::Thinking;
use crate::wire::history::{
    Encoder, data_url, is_blank, replayable, result_text, write_file_fields, write_tools,
};
use crate::wire::json::{Out, object_or_empty};
use crate::wire::names::{CallIds, tool_name};
use crate::wire::{Target, schema};

const SMALLEST_OUTPUT_LIMIT: u64 = 16;

#[derive(Default)]
pub(super) struct Items {
    any_yet: bool,
    ids: CallIds,
}

pub(super) fn declare(tool: &ToolSpec) -> Value {
    // Strict mode, which is the default, would make every optional argument required.
    json!({
        "type": "function",
        "name": tool_name(&tool.name),
        "description": tool.description,
        "parameters": schema::adapt(&tool.schema),
        "strict": false,
    })
}

impl Encoder for Items {
    fn open(
        &mut self,
        out: &mut Out<'_>,
        target: &Target,
        system: &str,
        tools: &[ToolSpec],
        searches: Option<u32>,
    ) {
        write_tools(out.raw("{"), target, tools.iter().map(declare), searches);
        if !is_blank(system) && !target.traits.caches_at_breakpoints {
            out.raw(r#""instructions":"#).value(system).raw(",");
        }
        out.raw(r#""input":["#);
        if !is_blank(system) && target.traits.caches_at_breakpoints {
            out.item(&mut self.any_yet).raw(r#"{"type":"message","role":"developer""#);
            out.raw(r#","content":[{"type":"input_text""#).field("text", system);
            // The server puts one at the end by itself. This one is for other sessions.
            if target.caching {
                out.raw(r#","prompt_cache_breakpoint":{"mode":"explicit"}"#);
            }
            out.raw("}]}");
        }
    }

    fn message(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        match (message.result(), message.role()) {
            (Some(result), _) => self.result(out, result),
            (None, Role::Assistant) => self.assistant(out, target, message),
            (None, _) => {
                out.item(&mut self.any_yet).raw(r#"{"type":"message","role":"user","content":"#);
                write_parts(out, message.content());
                out.raw("}");
            }
        }
    }

    fn close(&self, out: &mut Out<'_>) {
        out.raw("]");
    }

    fn fields(&self, target: &Target, request: &Request) -> Value {
        let (temperature, top_p) = target.sampling(request);
        let thinks = target.traits.thinking != Thinking::Never;
        let choice = target.tool_choice(request, target.traits.forced_calls);
        json!({
            "model": target.model,
            "stream": true,
            "store": false,
            "include": thinks.then_some(["reasoning.encrypted_content"]),
            "reasoning": target.effort(request).map(|effort| json!({"effort": target.level(effort)})),
            "max_output_tokens": target.output_limit(request).map(|limit| limit.max(SMALLEST_OUTPUT_LIMIT)),
            "temperature": temperature,
            "top_p": top_p,
            "tool_choice": choice.map(|choice| match choice {
                ToolChoice::Tool(name) => json!({"type": "function", "name": tool_name(name)}),
                ToolChoice::Required => "required".into(),
                _ => "none".into(),
            }),
        })
    }
}

impl Items {
    fn assistant(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        let blocks = replayable(target, message);
        // An item's id ties it to the reasoning before it: the two go back together or not at all.
        let is_thinking = |block: &&Block| matches!(block, Block::Thinking { .. });
        let reasoned = message.content().iter().any(|block| is_thinking(&block));
        let tied = blocks.iter().any(is_thinking);
        let item_id = |data: Option<&Value>| Some(data.filter(|_| tied)?.get("id")?.clone());
        for block in blocks {
            match block {
                Block::Text { text, data, .. } => {
                    let data = target.own(data);
                    out.item(&mut self.any_yet).raw(r#"{"type":"message","role":"assistant""#);
                    if let Some(phase) = data.and_then(|data| data.get("phase")) {
                        out.field("phase", phase);
                    }
                    if let Some(id) = item_id(data) {
                        out.field("id", &id).field("status", "completed");
                    }
                    out.raw(r#","content":[{"type":"output_text","annotations":[]"#);
                    out.field("text", text).raw("}]}");
                }
                Block::Call(call) => {
                    out.item(&mut self.any_yet).raw(r#"{"type":"function_call""#);
                    if let Some(id) = item_id(target.own(&call.data)) {
                        out.field("id", &id);
                    }
                    out.field("call_id", &self.ids.call(&call.id, target.preset.ids));
                    out.field("name", &tool_name(&call.name));
                    out.field("arguments", object_or_empty(&call.arguments)).raw("}");
                }
                Block::Opaque(_) if reasoned && !tied => {}
                Block::Thinking { data: Some(data), .. } | Block::Opaque(data) => {
                    out.item(&mut self.any_yet).value(&data.value);
                }
                _ => {}
            }
        }
    }

    fn result(&mut self, out: &mut Out<'_>, result: &CallResult) {
        out.item(&mut self.any_yet).raw(r#"{"type":"function_call_output""#);
        out.field("call_id", &self.ids.result(&result.id)).raw(r#","output":"#);
        let text = result_text(result);
        let is_file = |block: &&Block| matches!(block, Block::Image(_) | Block::Document(_));
        let mut files = result.content.iter().filter(is_file).cloned().peekable();
        if files.peek().is_none() {
            out.text(&text);
        } else {
            write_parts(out, &[Block::text(text)].into_iter().chain(files).collect::<Vec<_>>());
        }
        out.raw("}");
    }
}

fn write_parts(out: &mut Out<'_>, blocks: &[Block]) {
    let mut any_yet = false;
    out.raw("[");
    for block in blocks {
        match block {
            Block::Text { text, .. } => {
                out.item(&mut any_yet).raw(r#"{"type":"input_text""#).field("text", text).raw("}");
            }
            Block::Image(image) => {
                out.item(&mut any_yet).raw(r#"{"type":"input_image","detail":"auto""#);
                out.field("image_url", &data_url(image)).raw("}");
            }
            Block::Document(pdf) => {
                write_file_fields(out.item(&mut any_yet).raw(r#"{"type":"input_file","#), pdf);
                out.raw("}");
            }
            Block::Opaque(data) => _ = out.item(&mut any_yet).value(&data.value),
            _ => {}
        }
    }
    out.raw("]");
}
