//! Writes a request as Anthropic's `messages`, with its cache breakpoints.

use harness_core::Message;
use harness_core::message::{Block, CallResult, Document, Role};
use harness_core::model::{Effort, Request, ToolChoice};
use harness_core::tool::ToolSpec;
use serde_json::{Value, json};

use crate::family::Thinking;
use crate::wire::attachments::is_sendable;
use crate::wire::history::{Breakpoints, Encoder, GO_ON, is_blank, replayable, write_tools};
use crate::wire::json::{Out, object_or_empty};
use crate::wire::names::{CallIds, tool_name};
use crate::wire::properties::{Renamed, make_plain};
use crate::wire::target::thinking_budget;
use crate::wire::{Target, schema};

/// The API wants an output limit with every request.
const DEFAULT_OUTPUT_TOKENS: u64 = 32_000;
const SMALLEST_BUDGET: u64 = 1_024;

/// Neighbours of one role become one message, so the last message stays open.
#[derive(Default)]
pub(super) struct Messages {
    open: Option<&'static str>,
    any_block: bool,
    ids: CallIds,
    renamed: Renamed,
    breakpoints: Breakpoints,
    /// The last reply used the provider's own tools, so it may be a paused turn.
    may_be_paused: bool,
    /// If calls are being answered: whether the turn that made them began with signed thinking.
    pub(super) turn_is_signed: Option<bool>,
}

pub(super) fn declare(tool: &ToolSpec) -> Value {
    let mut schema = schema::adapt(&tool.schema);
    make_plain(&mut schema);
    json!({
        "name": tool_name(&tool.name),
        "description": tool.description,
        "input_schema": schema,
    })
}

impl Encoder for Messages {
    fn open(
        &mut self,
        out: &mut Out<'_>,
        target: &Target,
        system: &str,
        tools: &[ToolSpec],
        searches: Option<u32>,
    ) {
        self.renamed = Renamed::among(tools);
        write_tools(out.raw("{"), target, tools.iter().map(declare), searches);
        if !is_blank(system) {
            out.raw(r#""system":[{"type":"text","text":"#).value(system).raw("}");
            self.breakpoints.block_ends_at(out.offset());
            out.raw("],");
        } else if !tools.is_empty() && target.extra_tools.is_empty() && searches.is_none() {
            self.breakpoints.block_ends_at(out.offset() - "],".len());
        }
        self.breakpoints.after_opening();
        out.raw(r#""messages":["#);
    }

    fn message(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        if message.role() == Role::Assistant {
            return self.assistant(out, target, message);
        }
        for block in message.content() {
            match block {
                Block::Result(result) => self.result(out, result),
                // A result's own text says what its document is.
                Block::Document(pdf) => {
                    open_document(self.next_block(out, "user"), pdf).field("title", pdf.name());
                    out.raw("}");
                }
                _ if is_sendable(block) => write_block(self.next_block(out, "user"), block),
                _ => continue,
            }
            self.breakpoints.block_ends_at(out.offset());
        }
    }

    fn close(&self, out: &mut Out<'_>) {
        if self.needs_user() {
            let mut ending = Self { open: self.open, any_block: true, ..Self::default() };
            write_block(ending.next_block(out, "user"), &Block::text(GO_ON));
        }
        out.raw("]}]");
    }

    fn fields(&self, target: &Target, request: &Request) -> Value {
        let model_limit = target.max_output_tokens.unwrap_or(u64::MAX);
        let default_limit = DEFAULT_OUTPUT_TOKENS.min(target.context_window.div_ceil(4));
        let limit = target.output_limit(request).unwrap_or(default_limit.min(model_limit));
        let choice = target.tool_choice(request, target.traits.forced_calls);
        let mut fields = json!({"model": target.model, "max_tokens": limit, "stream": limit > 0});
        fields["tool_choice"] = choice.map_or(Value::Null, |choice| match choice {
            ToolChoice::Tool(name) => json!({"type": "tool", "name": tool_name(name)}),
            ToolChoice::Required => json!({"type": "any"}),
            _ => json!({"type": "none"}),
        });
        match (target.effort(request), target.traits.thinking) {
            (None, _) if target.traits.hides_notes => fields["thinking"] = shown_thinking(),
            (None, _) => {}
            (Some(effort), Thinking::Budget(_)) => {
                // Such thinking cannot go with a forced call, or start in the middle of a turn.
                let forced = choice.is_some_and(|choice| *choice != ToolChoice::None);
                let budget = thinking_budget(effort).min(limit - limit / 4);
                if budget >= SMALLEST_BUDGET && !forced && self.turn_is_signed != Some(false) {
                    fields["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
                }
            }
            (Some(effort), _) if target.level(effort) == "none" => {
                fields["thinking"] = json!({"type": "disabled"});
            }
            (Some(effort), _) => {
                fields["output_config"] = json!({"effort": target.level(effort)});
                if effort != Effort::Off {
                    fields["thinking"] = shown_thinking();
                }
            }
        }
        // Thinking rules sampling settings out, and the two of them rule each other out.
        if fields["thinking"].is_null() {
            match target.sampling(request) {
                (Some(temperature), _) => fields["temperature"] = temperature.min(1.0).into(),
                (None, top_p) => fields["top_p"] = top_p.into(),
            }
        }
        fields
    }

    fn breakpoints(&mut self) -> Option<&mut Breakpoints> {
        Some(&mut self.breakpoints)
    }
}

impl Messages {
    fn next_block<'o, 'b>(&mut self, out: &'o mut Out<'b>, role: &'static str) -> &'o mut Out<'b> {
        if self.open != Some(role) {
            out.raw(if self.open.replace(role).is_some() { "]}," } else { "" });
            out.raw(r#"{"role":"#).value(role).raw(r#","content":["#);
            self.any_block = false;
        }
        out.item(&mut self.any_block)
    }

    /// A reply must answer the user, unless it goes on with a paused turn.
    fn needs_user(&self) -> bool {
        self.open != Some("user") && !self.may_be_paused
    }

    fn assistant(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        let blocks = replayable(target, message);
        let Some(first) = blocks.first() else { return };
        if self.needs_user() {
            write_block(self.next_block(out, "user"), &Block::text(GO_ON));
        }
        self.breakpoints.before_reply();
        self.may_be_paused = blocks.iter().any(|block| matches!(block, Block::Opaque(_)));
        let signed = self.turn_is_signed.unwrap_or(matches!(first, Block::Thinking { .. }));
        self.turn_is_signed = message.calls().next().map(|_| signed);
        for block in blocks {
            match block {
                Block::Text { text, data, .. } if !is_blank(text) => {
                    self.next_block(out, "assistant").raw(r#"{"type":"text","text":"#).value(text);
                    if let Some(data) = target.own(data) {
                        out.field("citations", &data["citations"]);
                    }
                    out.raw("}");
                }
                Block::Thinking { text, data: Some(data), .. } => {
                    let out = self.next_block(out, "assistant");
                    match data.value.get("redacted") {
                        Some(sealed) => {
                            out.raw(r#"{"type":"redacted_thinking""#).field("data", sealed)
                        }
                        None => out
                            .raw(r#"{"type":"thinking""#)
                            .field("thinking", text)
                            .field("signature", &data.value["signature"]),
                    }
                    .raw("}");
                }
                Block::Call(call) => {
                    let id = self.ids.call(&call.id, target.preset.ids);
                    self.next_block(out, "assistant").raw(r#"{"type":"tool_use""#);
                    out.field("id", &id).field("name", &tool_name(&call.name));
                    out.raw(r#","input":"#).raw(object_or_empty(&self.renamed.as_sent(call)));
                    if let Some(data) = target.own(&call.data) {
                        out.field("caller", &data["caller"]);
                    }
                    out.raw("}");
                }
                Block::Opaque(data) => {
                    self.next_block(out, "assistant").value(&data.value);
                }
                _ => {}
            }
        }
    }

    fn result(&mut self, out: &mut Out<'_>, result: &CallResult) {
        let id = self.ids.result(&result.id);
        self.next_block(out, "user").raw(r#"{"type":"tool_result""#).field("tool_use_id", &id);
        if result.is_error() {
            out.field("is_error", &true);
        }
        let blocks: Vec<_> = result.content.iter().filter(|block| is_sendable(block)).collect();
        match blocks.as_slice() {
            [] => out.field("content", "(no output)"),
            [Block::Text { text, .. }] => out.field("content", text),
            blocks => {
                let mut any_yet = false;
                out.raw(r#","content":["#);
                blocks.iter().for_each(|block| write_block(out.item(&mut any_yet), block));
                out.raw("]")
            }
        }
        .raw("}");
    }
}

fn shown_thinking() -> Value {
    json!({"type": "adaptive", "display": "summarized"})
}

fn write_block(out: &mut Out<'_>, block: &Block) {
    match block {
        Block::Text { text, .. } => out.raw(r#"{"type":"text","text":"#).text(text).raw("}"),
        Block::Image(image) => out
            .raw(r#"{"type":"image","source":{"type":"base64""#)
            .field("media_type", image.media_type())
            .field("data", image.base64())
            .raw("}}"),
        Block::Document(pdf) => open_document(out, pdf).raw("}"),
        Block::Opaque(data) => out.value(&data.value),
        _ => out,
    };
}

fn open_document<'o, 'b>(out: &'o mut Out<'b>, pdf: &Document) -> &'o mut Out<'b> {
    out.raw(r#"{"type":"document","source":{"type":"base64""#);
    out.field("media_type", pdf.media_type()).field("data", pdf.base64()).raw("}")
}
