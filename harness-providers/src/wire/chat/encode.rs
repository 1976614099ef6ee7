use harness_core::Message;
use harness_core::message::{Block, CallResult, Image, Role};
use harness_core::model::{Request, ToolChoice};
use harness_core::tool::ToolSpec;
use serde_json::{Value, json};

use crate::family::Thinking;
use crate::preset::EffortField;
use crate::wire::history::{
    Breakpoints, Encoder, data_url, images, is_blank, result_text, texts, write_tools,
};
use crate::wire::json::{Out, object_or_empty};
use crate::wire::names::{CallIds, tool_name};
use crate::wire::{Target, schema};

#[derive(Default)]
pub(super) struct Messages {
    any_yet: bool,
    ids: CallIds,
    /// A tool message cannot hold images, so they wait for a user message after the last result.
    waiting_images: Vec<(String, Image)>,
    /// The server wants an assistant message before the next user message.
    owes_reply: bool,
    /// Text goes in lists of parts, as only a part can take a breakpoint.
    cached_parts: bool,
    breakpoints: Breakpoints,
}

const FILLER_REPLY: &str = r#",{"role":"assistant","content":"(results received)"}"#;

pub(super) fn declare(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": {
        "name": tool_name(&tool.name),
        "description": tool.description,
        "parameters": schema::adapt(&tool.schema),
    }})
}

impl Encoder for Messages {
    fn open(&mut self, out: &mut Out<'_>, target: &Target, system: &str, tools: &[ToolSpec]) {
        self.cached_parts =
            target.preset.chat.relays_cache_control && target.model.contains("anthropic/");
        let tools = tools.iter().map(declare).map(|mut tool| {
            if target.traits.misreads_references {
                schema::inline_references(&mut tool["function"]["parameters"]);
            }
            tool
        });
        write_tools(out.raw("{"), target, tools);
        out.raw(r#""messages":["#);
        if !is_blank(system) {
            out.item(&mut self.any_yet).raw(r#"{"role":"system""#);
            self.end_with_text(out, system);
        }
        self.breakpoints.after_opening();
    }

    fn message(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        if let Some(result) = message.result() {
            return self.result(out, target, result);
        }
        if !self.waiting_images.is_empty() {
            self.write_waiting_images(out);
            self.waiting_images.clear();
            self.owes_reply = false;
        }
        match message.role() {
            Role::Assistant => self.assistant(out, target, message),
            _ => self.user(out, message.content()),
        }
    }

    fn close(&self, out: &mut Out<'_>) {
        if !self.waiting_images.is_empty() {
            self.write_waiting_images(out);
        }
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
        Some(&mut self.breakpoints)
    }
}

impl Messages {
    fn end_with_text(&mut self, out: &mut Out<'_>, text: &str) {
        if self.cached_parts {
            write_text_part(out.raw(r#","content":["#), text);
            self.breakpoints.block_ends_at(out.offset());
            out.raw("]}");
        } else {
            out.raw(r#","content":"#).value(text).raw("}");
        }
    }

    fn user(&mut self, out: &mut Out<'_>, content: &[Block]) {
        if std::mem::take(&mut self.owes_reply) {
            out.raw(FILLER_REPLY);
        }
        out.item(&mut self.any_yet).raw(r#"{"role":"user""#);
        // Servers for models without vision take only a string.
        if images(content).next().is_none() {
            return self.end_with_text(out, &texts(content).collect::<Vec<_>>().join("\n\n"));
        }
        out.raw(r#","content":["#);
        let mut any_part = false;
        for block in content {
            match block {
                Block::Text { text, .. } if !is_blank(text) => {
                    write_text_part(out.item(&mut any_part), text);
                    if self.cached_parts {
                        self.breakpoints.block_ends_at(out.offset());
                    }
                }
                Block::Image(image) => write_image_part(out.item(&mut any_part), image),
                _ => {}
            }
        }
        out.raw("]}");
    }

    fn assistant(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        let text: String = texts(message.content()).collect();
        let has_calls = message.calls().next().is_some();
        if is_blank(&text) && !has_calls {
            return;
        }
        self.owes_reply = false;
        self.breakpoints.before_reply();
        out.item(&mut self.any_yet).raw(r#"{"role":"assistant","content":"#);
        match is_blank(&text) {
            true if !target.preset.chat.needs_reasoning => out.raw("null"),
            _ => out.value(&text),
        };
        write_reasoning(out, target, message);
        if has_calls {
            out.raw(r#","tool_calls":["#);
            let mut any_call = false;
            for call in message.calls() {
                let id = self.ids.call(&call.id, target.preset.ids);
                out.item(&mut any_call).raw(r#"{"id":"#).value(&id);
                out.raw(r#","type":"function","function":{"name":"#).value(&tool_name(&call.name));
                out.raw(r#","arguments":"#).value(object_or_empty(&call.arguments)).raw("}");
                if let Some(extra) = target.own(&call.data) {
                    out.field("extra_content", extra);
                }
                out.raw("}");
            }
            out.raw("]");
        }
        out.raw("}");
    }

    fn result(&mut self, out: &mut Out<'_>, target: &Target, result: &CallResult) {
        let id = self.ids.result(&result.id);
        out.item(&mut self.any_yet).raw(r#"{"role":"tool","tool_call_id":"#).value(&id);
        self.end_with_text(out, &result_text(result));
        let labelled = images(&result.content).map(|image| (id.to_string(), image.clone()));
        self.waiting_images.extend(labelled);
        self.owes_reply = target.preset.chat.needs_reply_after_results;
    }

    fn write_waiting_images(&self, out: &mut Out<'_>) {
        if self.owes_reply {
            out.raw(FILLER_REPLY);
        }
        out.raw(r#",{"role":"user","content":["#);
        let mut any_part = false;
        for (id, image) in &self.waiting_images {
            write_text_part(out.item(&mut any_part), &format!("Image from tool call {id}:"));
            write_image_part(out.raw(","), image);
        }
        out.raw("]}");
    }
}

/// Reasoning goes back in the fields that it came in.
fn write_reasoning(out: &mut Out<'_>, target: &Target, message: &Message) {
    let needed = target.preset.chat.needs_reasoning;
    let (text, data) = message
        .content()
        .iter()
        .find_map(|block| match block {
            Block::Thinking { text, data: None, .. } => Some((text.as_str(), &Value::Null)),
            Block::Thinking { text, data, .. } => Some((text.as_str(), target.own(data)?)),
            _ => None,
        })
        .unwrap_or(("", &Value::Null));
    if let Some(field) = needed.then_some("reasoning_content").or(data["text_field"].as_str()) {
        out.field(field, text);
    }
    for field in ["reasoning_details", "extra_content"] {
        if let Some(value) = data.get(field) {
            out.field(field, value);
        }
    }
}

fn write_text_part(out: &mut Out<'_>, text: &str) {
    out.raw(r#"{"type":"text","text":"#).value(text).raw("}");
}

fn write_image_part(out: &mut Out<'_>, image: &Image) {
    out.raw(r#"{"type":"image_url","image_url":{"url":"#).value(&data_url(image)).raw("}}");
}
