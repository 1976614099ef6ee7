//! Writes a request as Gemini's `contents`.

use harness_core::Message;
use harness_core::message::{Block, CallResult, Document, Role};
use harness_core::model::{Effort, Request, ToolChoice};
use harness_core::tool::ToolSpec;
use serde_json::{Value, json};

use crate::family::Thinking;
use crate::wire::history::{
    Encoder, GO_ON, documents, images, is_blank, output_text, replayable, write_tools,
};
use crate::wire::json::{Out, object_or_empty};
use crate::wire::names::tool_name;
use crate::wire::target::thinking_budget;
use crate::wire::{CONTINUATION, NO_SIGNATURE, Target, schema};

/// Results take a turn of their own, which must have exactly one part for each call.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    User,
    Model,
    Results,
}

#[derive(Clone, Default)]
pub(super) struct Contents {
    open: Option<Turn>,
    any_part: bool,
    /// For each open call that Gemini gave an id: the loop's id, and Gemini's.
    ids: Vec<(String, Value)>,
    /// Files from results, with their labels, for the user turn after the last result.
    waiting: Vec<Block>,
    /// The token that the last message was, if the request is to go on with a reply.
    continuation: Option<Value>,
}

pub(super) fn declare(tool: &ToolSpec) -> Value {
    json!({
        "name": tool_name(&tool.name),
        "description": tool.description,
        "parametersJsonSchema": schema::adapt(&tool.schema),
    })
}

impl Encoder for Contents {
    fn open(
        &mut self,
        out: &mut Out<'_>,
        target: &Target,
        system: &str,
        tools: &[ToolSpec],
        searches: Option<u32>,
    ) {
        let declared: Vec<_> = tools.iter().map(declare).collect();
        let functions = (!tools.is_empty()).then(|| json!({"functionDeclarations": declared}));
        write_tools(out.raw("{"), target, functions.into_iter(), searches);
        if !is_blank(system) {
            out.raw(r#""systemInstruction":{"parts":[{"text":"#).value(system).raw("}]},");
        }
        out.raw(r#""contents":["#);
    }

    fn message(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        self.continuation = match message.content() {
            [Block::Opaque(data)] => {
                target.own(data).and_then(|data| data.get(CONTINUATION)).cloned()
            }
            _ => None,
        };
        if self.continuation.is_some() {
            return;
        }
        if let Some(result) = message.result() {
            return self.result(out, target, result);
        }
        self.write_waiting(out);
        match message.role() {
            Role::Assistant => self.model(out, target, message),
            _ => self.user(out, message.content()),
        }
    }

    fn close(&self, out: &mut Out<'_>) {
        let mut ending = self.clone();
        ending.write_waiting(out);
        ending.ensure_user_spoke(out);
        out.raw("]}]");
    }

    fn fields(&self, target: &Target, request: &Request) -> Value {
        let (temperature, top_p) = target.sampling(request);
        let thinking = target.effort(request).map(|effort| {
            let shown = effort != Effort::Off;
            match target.traits.thinking {
                Thinking::Budget(least) => {
                    json!({"thinkingBudget": thinking_budget(effort).max(least), "includeThoughts": shown})
                }
                _ => {
                    let level = target.level(effort.max(Effort::Low)).to_uppercase();
                    json!({"thinkingLevel": level, "includeThoughts": shown})
                }
            }
        });
        let mut config = json!({
            "maxOutputTokens": target.output_limit(request),
            "temperature": temperature,
            "topP": top_p,
            "thinkingConfig": thinking,
        });
        if let Value::Object(config) = &mut config {
            config.retain(|_, value| !value.is_null());
        }
        let calling = target.tool_choice(request, true).map(|choice| match choice {
            ToolChoice::Tool(name) => {
                json!({"mode": "ANY", "allowedFunctionNames": [tool_name(name)]})
            }
            ToolChoice::Required => json!({"mode": "ANY"}),
            _ => json!({"mode": "NONE"}),
        });
        json!({
            CONTINUATION: self.continuation,
            "generationConfig": config,
            "toolConfig": calling.map(|calling| json!({"functionCallingConfig": calling})),
        })
    }
}

impl Contents {
    fn next_part<'o, 'b>(&mut self, out: &'o mut Out<'b>, turn: Turn) -> &'o mut Out<'b> {
        if self.open != Some(turn) {
            out.raw(if self.open.replace(turn).is_some() { "]}," } else { "" });
            let role = if turn == Turn::Model { "model" } else { "user" };
            out.raw(r#"{"role":"#).value(role).raw(r#","parts":["#);
            self.any_part = false;
        }
        out.item(&mut self.any_part)
    }

    fn write_waiting(&mut self, out: &mut Out<'_>) {
        let waiting = std::mem::take(&mut self.waiting);
        self.user(out, &waiting);
    }

    fn ensure_user_spoke(&mut self, out: &mut Out<'_>) {
        if matches!(self.open, None | Some(Turn::Model)) {
            self.user(out, &[Block::text(GO_ON)]);
        }
    }

    fn user(&mut self, out: &mut Out<'_>, blocks: &[Block]) {
        for block in blocks {
            match block {
                Block::Text { text, .. } if !is_blank(text) => {
                    self.next_part(out, Turn::User).raw(r#"{"text":"#).value(text).raw("}");
                }
                Block::Image(image) => {
                    self.next_part(out, Turn::User).raw(r#"{"inlineData":{"mimeType":"#);
                    out.value(image.media_type()).field("data", image.base64()).raw("}}");
                }
                Block::Document(pdf) => write_pdf(self.next_part(out, Turn::User), pdf),
                Block::Opaque(data) => _ = self.next_part(out, Turn::User).value(&data.value),
                _ => {}
            }
        }
    }

    fn model(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        let blocks = replayable(target, message);
        if !blocks.is_empty() {
            self.ensure_user_spoke(out);
        }
        // Only the first call of a reply is signed.
        let mut needs_signature = target.traits.thinking == Thinking::Level;
        for block in blocks {
            let out = self.next_part(out, Turn::Model);
            let (data, stand_in) = match block {
                Block::Text { text, data, .. } => {
                    out.raw(r#"{"text":"#).value(text);
                    (target.own(data), None)
                }
                Block::Thinking { text, data, .. } => {
                    out.raw(r#"{"thought":true"#).field("text", text);
                    (target.own(data), None)
                }
                Block::Call(call) => {
                    let data = target.own(&call.data);
                    out.raw(r#"{"functionCall":{"name":"#).value(&tool_name(&call.name));
                    // Vertex refuses an id.
                    let id = data.and_then(|data| data.get("id"));
                    if let Some(id) = id.filter(|_| target.preset.cloud.is_none()) {
                        out.field("id", id);
                        self.ids.push((call.id.clone(), id.clone()));
                    }
                    out.raw(r#","args":"#).raw(object_or_empty(&call.arguments)).raw("}");
                    (data, std::mem::take(&mut needs_signature).then_some(NO_SIGNATURE))
                }
                Block::Opaque(data) => {
                    out.value(&data.value);
                    continue;
                }
                _ => continue,
            };
            if let Some(signature) = data.and_then(|data| data["signature"].as_str()).or(stand_in) {
                out.field("thoughtSignature", signature);
            }
            out.raw("}");
        }
    }

    fn result(&mut self, out: &mut Out<'_>, target: &Target, result: &CallResult) {
        let name = tool_name(&result.name);
        self.next_part(out, Turn::Results).raw(r#"{"functionResponse":{"name":"#).value(&name);
        if let Some(at) = self.ids.iter().position(|(id, _)| *id == result.id) {
            out.field("id", &self.ids.remove(at).1);
        }
        let field = if result.is_error() { "error" } else { "output" };
        out.raw(r#","response":{"#).value(field).raw(":").text(&output_text(result)).raw("}");
        let mut any_part = false;
        for pdf in documents(&result.content) {
            // From Gemini 3 on, a response has parts of its own.
            if target.traits.thinking == Thinking::Level {
                out.raw(if any_part { "" } else { r#","parts":["# });
                write_pdf(out.item(&mut any_part), pdf);
            } else {
                let label = Block::text(format!("Document from {name}:"));
                self.waiting.extend([label, pdf.clone().into()]);
            }
        }
        out.raw(if any_part { "]}}" } else { "}}" });
        for image in images(&result.content) {
            self.waiting.extend([Block::text(format!("Image from {name}:")), image.clone().into()]);
        }
    }
}

fn write_pdf(out: &mut Out<'_>, pdf: &Document) {
    out.raw(r#"{"inlineData":{"mimeType":"#).value(pdf.media_type());
    out.field("data", pdf.base64()).raw("}}");
}
