//! Writes the opening, the messages and the other fields of a request.

use harness_core::Message;
use harness_core::message::{Block, CallResult, Image, Role};
use harness_core::model::{Request, ToolChoice};
use harness_core::tool::ToolSpec;
use serde_json::{Value, json};

use super::reasoning::EarlierReasoning;
use crate::family::Thinking;
use crate::preset::EffortField;
use crate::wire::history::{
    Breakpoints, Encoder, GO_ON, data_url, documents, images, is_blank, result_text, texts,
    write_file_fields, write_tools,
};
use crate::wire::json::{Out, object_or_empty};
use crate::wire::names::{CallIds, tool_name};
use crate::wire::properties::{Renamed, make_plain};
use crate::wire::{Target, schema};

/// Said for the model where the user would speak twice running, with only calls between.
const FILLER_REPLY: &str = "(results received)";

#[derive(Default)]
pub(super) struct Messages {
    ids: CallIds,
    renamed: Renamed,
    turns: Turns,
}

/// Whose turn it is, and what is not yet written.
#[derive(Clone, Default)]
struct Turns {
    any_yet: bool,
    /// What makes up the next user message: all that the user and the program have said since the
    /// last reply, and the images and PDFs of results, which a tool message cannot hold.
    waiting: Vec<Block>,
    /// The last result's text is not closed, so a note can join it.
    in_result: bool,
    /// The user and the model must speak in turn, where calls and results count for neither.
    alternates: bool,
    user_spoke_last: bool,
    /// Text goes in lists of parts, as only a part can take a breakpoint.
    cached_parts: bool,
    breakpoints: Breakpoints,
    reasoning: EarlierReasoning,
}

pub(super) fn declare(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": {
        "name": tool_name(&tool.name),
        "description": tool.description,
        "parameters": schema::adapt(&tool.schema),
    }})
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
        let turns = &mut self.turns;
        turns.cached_parts =
            target.preset.chat.relays_cache_control && target.model.contains("anthropic/");
        turns.alternates = target.preset.chat.alternates && !turns.cached_parts;
        turns.reasoning = EarlierReasoning::new(target);
        if target.traits.plain_properties {
            self.renamed = Renamed::among(tools);
        }
        let tools = tools.iter().map(declare).map(|mut tool| {
            let schema = &mut tool["function"]["parameters"];
            if target.traits.misreads_references {
                schema::inline_references(schema);
            }
            if target.traits.plain_properties {
                make_plain(schema);
            }
            tool
        });
        write_tools(out.raw("{"), target, tools, searches);
        out.raw(r#""messages":["#);
        if !is_blank(system) {
            turns.start(out, "system");
            turns.end_with_text(out, system);
        }
        turns.breakpoints.after_opening();
    }

    fn message(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        match (message.result(), message.role()) {
            (Some(result), _) => self.result(out, target, result),
            (None, Role::Assistant) => self.assistant(out, target, message),
            (None, _) => self.turns.user(out, message),
        }
    }

    fn close(&self, out: &mut Out<'_>) {
        self.turns.clone().write_waiting(out);
        out.raw("]");
    }

    fn fields(&self, target: &Target, request: &Request) -> Value {
        let quirks = &target.preset.chat;
        let effort = target.effort(request);
        let thinking_off = effort.is_some_and(|effort| target.level(effort) == "none");
        let choice = target.tool_choice(request, target.traits.forced_calls || thinking_off);
        let (temperature, top_p) = target.sampling(request);
        let mut fields = json!({"model": target.model, "stream": true});
        let mut set = |name: &str, value: Option<Value>| {
            if let Some(value) = value {
                fields[name] = value;
            }
        };
        set("stream_options", quirks.asks_for_usage.then(|| json!({"include_usage": true})));
        set(quirks.max_tokens_field, target.output_limit(request).map(Value::from));
        set("temperature", temperature.map(|asked| asked.min(quirks.max_temperature).into()));
        set("top_p", top_p.map(Value::from));
        set(
            "tool_choice",
            choice.map(|choice| match choice {
                ToolChoice::Tool(name) => {
                    json!({"type": "function", "function": {"name": tool_name(name)}})
                }
                ToolChoice::Required => "required".into(),
                _ => "none".into(),
            }),
        );
        let level = effort.map(|effort| target.level(effort));
        match quirks.effort {
            EffortField::Flat => set("reasoning_effort", level.map(Value::from)),
            EffortField::Nested => set("reasoning", level.map(|level| json!({"effort": level}))),
            EffortField::SwitchAndFlat => {
                let switch = if thinking_off { "disabled" } else { "enabled" };
                set("thinking", effort.map(|_| json!({"type": switch})));
                let graded = target.traits.thinking != Thinking::Switch && !thinking_off;
                set("reasoning_effort", level.filter(|_| graded).map(Value::from));
            }
            EffortField::None => {}
        }
        if quirks.clears_thinking && target.traits.thinking != Thinking::Never && !thinking_off {
            fields["thinking"] = json!({"type": "enabled", "clear_thinking": false});
        }
        if !request.tools().is_empty() && quirks.holds_calls_of.contains(&target.model.as_str()) {
            fields["tool_stream"] = true.into();
        }
        fields
    }

    fn breakpoints(&mut self) -> Option<&mut Breakpoints> {
        Some(&mut self.turns.breakpoints)
    }
}

impl Messages {
    fn assistant(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        let Self { ids, renamed, turns } = self;
        let text: String = texts(message.content()).collect();
        let calls: Vec<_> =
            message.calls().map(|call| (ids.call(&call.id, target.preset.ids), call)).collect();
        if is_blank(&text) && calls.is_empty() {
            return;
        }
        if turns.alternates && !turns.user_spoke_last && turns.waiting.is_empty() {
            turns.waiting.push(Block::text(GO_ON));
        }
        turns.write_waiting(out);
        turns.breakpoints.before_reply();
        turns.user_spoke_last &= !calls.is_empty();
        turns.start(out, "assistant");
        match is_blank(&text) {
            true if !turns.reasoning.is_required() => out.field("content", &Value::Null),
            _ => out.field("content", &text),
        };
        let stand_in =
            turns.reasoning.write(out, target, message, calls.first().map(|(id, _)| &**id));
        for (at, (id, call)) in calls.iter().enumerate() {
            out.raw(if at == 0 { r#","tool_calls":[{"id":"# } else { r#",{"id":"# }).value(id);
            out.raw(r#","type":"function","function":{"name":"#).value(&tool_name(&call.name));
            out.field("arguments", object_or_empty(&renamed.as_sent(call))).raw("}");
            if let Some(extra) = target.own(&call.data).or(stand_in.as_ref().filter(|_| at == 0)) {
                out.field("extra_content", extra);
            }
            out.raw("}");
        }
        out.raw(if calls.is_empty() { "}" } else { "]}" });
    }

    fn result(&mut self, out: &mut Out<'_>, target: &Target, result: &CallResult) {
        let (id, turns) = (self.ids.result(&result.id), &mut self.turns);
        turns.start(out, "tool");
        out.field("tool_call_id", &id);
        if turns.alternates && target.preset.chat.notes_join_results {
            out.raw(r#","content":""#).unquoted(&result_text(result));
            turns.in_result = true;
        } else {
            turns.end_with_text(out, &result_text(result));
        }
        for image in images(&result.content) {
            let label = Block::text(format!("Image from tool call {id}:"));
            turns.waiting.extend([label, image.clone().into()]);
        }
        for pdf in documents(&result.content) {
            let label = Block::text(format!("Document from tool call {id}:"));
            turns.waiting.extend([label, pdf.clone().into()]);
        }
    }
}

impl Turns {
    fn start(&mut self, out: &mut Out<'_>, role: &str) {
        self.end_result(out);
        out.item(&mut self.any_yet).raw(r#"{"role":"#).value(role);
    }

    fn end_result(&mut self, out: &mut Out<'_>) {
        if std::mem::take(&mut self.in_result) {
            out.raw(r#""}"#);
        }
    }

    fn end_with_text(&mut self, out: &mut Out<'_>, text: &str) {
        if self.cached_parts {
            write_text_part(out.raw(r#","content":["#), text);
            self.breakpoints.block_ends_at(out.offset());
            out.raw("]}");
        } else {
            out.field("content", text).raw("}");
        }
    }

    /// A note joins the result before it, which spares a filler that the model might learn to
    /// imitate. The user's own words never do: there they would pass for a tool's.
    fn user(&mut self, out: &mut Out<'_>, message: &Message) {
        let is_plain_note = message.is_note()
            && images(message.content()).next().is_none()
            && message.documents().next().is_none();
        if self.in_result && self.waiting.is_empty() && is_plain_note {
            for text in texts(message.content()) {
                out.unquoted("\n\n").unquoted(text);
            }
            return;
        }
        self.waiting.extend_from_slice(message.content());
        // Only what is written can take a breakpoint, and such a server joins neighbours itself.
        if self.cached_parts {
            self.write_waiting(out);
        }
    }

    fn write_waiting(&mut self, out: &mut Out<'_>) {
        self.end_result(out);
        let content = std::mem::take(&mut self.waiting);
        if content.is_empty() {
            return;
        }
        if std::mem::replace(&mut self.user_spoke_last, true) && self.alternates {
            self.start(out, "assistant");
            self.reasoning.write_none(out.field("content", FILLER_REPLY));
            out.raw("}");
        }
        self.start(out, "user");
        // Servers for models without vision take only a string.
        let is_part = |block: &Block| {
            matches!(block, Block::Image(_) | Block::Document(_) | Block::Opaque(_))
        };
        if !content.iter().any(is_part) {
            return self.end_with_text(out, &texts(&content).collect::<Vec<_>>().join("\n\n"));
        }
        out.raw(r#","content":["#);
        let mut any_part = false;
        for block in &content {
            match block {
                Block::Text { text, .. } if !is_blank(text) => {
                    write_text_part(out.item(&mut any_part), text);
                    if self.cached_parts {
                        self.breakpoints.block_ends_at(out.offset());
                    }
                }
                Block::Image(image) => write_image_part(out.item(&mut any_part), image),
                Block::Document(pdf) => {
                    write_file_fields(
                        out.item(&mut any_part).raw(r#"{"type":"file","file":{"#),
                        pdf,
                    );
                    out.raw("}}");
                }
                Block::Opaque(data) => _ = out.item(&mut any_part).value(&data.value),
                _ => {}
            }
        }
        out.raw("]}");
    }
}

fn write_text_part(out: &mut Out<'_>, text: &str) {
    out.raw(r#"{"type":"text","text":"#).value(text).raw("}");
}

fn write_image_part(out: &mut Out<'_>, image: &Image) {
    out.raw(r#"{"type":"image_url","image_url":{"url":"#).value(&data_url(image)).raw("}}");
}
