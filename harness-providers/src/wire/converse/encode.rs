//! Writes a request as Converse's turns, in the form that the model behind it takes.

use harness_core::Message;
use harness_core::message::{Block, CallResult, Document, Role};
use harness_core::model::{Effort, Request, ToolChoice};
use harness_core::tool::ToolSpec;
use serde_json::{Value, json};

use crate::wire::attachments::is_sendable;
use crate::wire::history::{
    Breakpoints, Encoder, GO_ON, documents, images, is_blank, output_text, replayable, result_text,
};
use crate::wire::json::{Out, object_or_empty};
use crate::wire::names::{CallIds, tool_name};
use crate::wire::properties::Renamed;
use crate::wire::{Target, anthropic};

/// Converse has no tool choice that forbids calls.
const NO_CALLS: &str = "Answer now, without calling any tool.";
/// Said for the model where results and the user's words cannot share a turn.
const FILLER: &str = "I have the results.";
/// These have no prompt cache on Bedrock.
const UNCACHED: &[&str] = &["3-haiku", "3-sonnet", "3-opus", "3-5-sonnet", "-v2:1", "-instant"];

/// What Converse passes on differs by the model behind it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Family {
    Claude,
    Nova,
    /// It gets only what every model takes.
    #[default]
    Other,
}

/// Neighbours of one role become one message, so the last message stays open.
#[derive(Clone, Copy, Default)]
struct OpenMessage {
    family: Family,
    role: Option<&'static str>,
    any_block: bool,
    has_results: bool,
    documents: usize,
}

#[derive(Default)]
pub(super) struct Turns {
    open: OpenMessage,
    /// They go last, as they share an object with the tool choice, which can change.
    tools: Vec<Value>,
    any_call: bool,
    ids: CallIds,
    renamed: Renamed,
    caches: bool,
    breakpoints: Breakpoints,
    /// The documents of results, and the images that they cannot hold, for the next user turn.
    waiting: Vec<Block>,
    /// If calls are being answered: whether the turn that made them began with signed thinking.
    turn_is_signed: Option<bool>,
}

pub(super) fn declare(tool: &ToolSpec) -> Value {
    let mut anthropic_form = anthropic::declare(tool);
    let mut spec = json!({"name": tool_name(&tool.name)});
    if !is_blank(&tool.description) {
        spec["description"] = anthropic_form["description"].take();
    }
    spec["inputSchema"] = json!({"json": anthropic_form["input_schema"].take()});
    json!({"toolSpec": spec})
}

impl Encoder for Turns {
    fn open(
        &mut self,
        out: &mut Out<'_>,
        target: &Target,
        system: &str,
        tools: &[ToolSpec],
        _: Option<u32>,
    ) {
        let is = |part: &&str| target.model.contains(part);
        (self.open.family, self.caches) = match () {
            () if is(&"claude") => (Family::Claude, !UNCACHED.iter().any(is)),
            () if is(&"amazon.nova") => (Family::Nova, true),
            () => (Family::Other, false),
        };
        self.renamed = Renamed::among(tools);
        self.tools = tools.iter().map(declare).collect();
        if target.strict_tools {
            target.make_strict(&mut self.tools);
        }
        self.tools.extend(target.extra_tools.iter().cloned());
        out.raw("{");
        if !is_blank(system) {
            out.raw(r#""system":[{"text":"#).value(system).raw("}");
            self.breakpoints.block_ends_at(out.offset());
            out.raw("],");
        }
        self.breakpoints.after_opening();
        out.raw(r#""messages":["#);
    }

    fn message(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        if let Some(result) = message.result() {
            return self.result(out, result);
        }
        let waiting = std::mem::take(&mut self.waiting);
        self.user(out, &waiting);
        match message.role() {
            Role::Assistant => self.assistant(out, target, message),
            _ => self.user(out, message.content()),
        }
    }

    fn last_words(&self, out: &mut Out<'_>, request: &Request) {
        let mut open = self.open;
        self.waiting.iter().for_each(|block| open.user(out, block));
        if self.any_call && forbids_calls(request) {
            open.user(out, &Block::text(NO_CALLS));
        } else if open.role != Some("user") {
            open.user(out, &Block::text(GO_ON));
        }
    }

    fn close(&self, out: &mut Out<'_>) {
        out.raw("]}]");
    }

    fn fields(&self, target: &Target, request: &Request) -> Value {
        let (inference, model_fields) = match self.open.family {
            Family::Claude => for_claude(anthropic::fields(target, request, self.turn_is_signed)),
            _ => for_others(target, request),
        };
        json!({
            "inferenceConfig": without_nulls(inference),
            "additionalModelRequestFields": without_nulls(model_fields),
            "toolConfig": self.tool_config(target, request),
        })
    }

    fn breakpoints(&mut self) -> Option<&mut Breakpoints> {
        self.caches.then_some(&mut self.breakpoints)
    }
}

impl Turns {
    fn tool_config(&self, target: &Target, request: &Request) -> Value {
        let is_off = request.settings().tool_choice == ToolChoice::None;
        if !self.any_call && (self.tools.is_empty() || is_off) {
            return Value::Null;
        }
        if self.tools.is_empty() {
            // A history with calls is refused unless some tool is listed.
            let unused = ToolSpec::new("unused", "Never call this.", json!({"type": "object"}));
            return json!({"tools": [declare(&unused)]});
        }
        let can_force = self.open.family != Family::Other && target.traits.forced_calls;
        let choice = match target.tool_choice(request, can_force) {
            Some(ToolChoice::Tool(name)) => json!({"tool": {"name": tool_name(name)}}),
            Some(ToolChoice::Required) => json!({"any": {}}),
            _ => Value::Null,
        };
        without_nulls(json!({"tools": self.tools, "toolChoice": choice}))
    }

    fn user(&mut self, out: &mut Out<'_>, blocks: &[Block]) {
        for block in blocks.iter().filter(|block| is_sendable(block)) {
            self.open.user(out, block);
            // A cache point cannot follow a document, which an opaque block may be.
            let can_end_prefix = match self.open.family {
                Family::Claude => !matches!(block, Block::Opaque(_)),
                _ => matches!(block, Block::Text { .. }) && !self.open.has_results,
            };
            if can_end_prefix {
                self.breakpoints.block_ends_at(out.offset());
            }
        }
    }

    fn assistant(&mut self, out: &mut Out<'_>, target: &Target, message: &Message) {
        let mut blocks = replayable(target, message);
        blocks.retain(|block| !matches!(block, Block::Text { text, .. } if is_blank(text)));
        let Some(first) = blocks.first() else { return };
        if self.open.role != Some("user") {
            self.open.user(out, &Block::text(GO_ON));
        }
        self.breakpoints.before_reply();
        let signed = self.turn_is_signed.unwrap_or(matches!(first, Block::Thinking { .. }));
        self.turn_is_signed = message.calls().next().map(|_| signed);
        for block in blocks {
            let out = self.open.next_block(out, "assistant");
            match block {
                Block::Thinking { text, data: Some(data), .. } => {
                    out.raw(r#"{"reasoningContent":{"#);
                    match data.value.get("redacted") {
                        Some(sealed) => out.raw(r#""redactedContent":"#).value(sealed),
                        None => out
                            .raw(r#""reasoningText":{"text":"#)
                            .text(text)
                            .field("signature", &data.value["signature"])
                            .raw("}"),
                    }
                    .raw("}}");
                }
                Block::Call(call) => {
                    self.any_call = true;
                    let id = self.ids.call(&call.id, target.preset.ids);
                    out.raw(r#"{"toolUse":{"toolUseId":"#).value(&id);
                    out.field("name", &tool_name(&call.name)).raw(r#","input":"#);
                    out.raw(object_or_empty(&self.renamed.as_sent(call))).raw("}}");
                }
                other => write_block(out, other),
            }
        }
    }

    fn result(&mut self, out: &mut Out<'_>, result: &CallResult) {
        let id = self.ids.result(&result.id);
        self.open.next_block(out, "user").raw(r#"{"toolResult":{"toolUseId":"#).value(&id);
        self.open.has_results = true;
        out.raw(r#","content":[{"text":"#);
        self.waiting.extend(documents(&result.content).map(|pdf| Block::from(pdf.clone())));
        let pictures = images(&result.content).map(|image| Block::from(image.clone()));
        if self.open.family == Family::Other {
            out.text(&result_text(result)).raw("}]}}");
            let label = || Block::text(format!("Image from {}:", tool_name(&result.name)));
            return self.waiting.extend(pictures.flat_map(|picture| [label(), picture]));
        }
        out.text(&output_text(result)).raw("}");
        pictures.for_each(|picture| write_block(out.raw(","), &picture));
        out.raw("]").field("status", if result.is_error() { "error" } else { "success" }).raw("}}");
        if self.open.family == Family::Claude {
            self.breakpoints.block_ends_at(out.offset());
        }
    }
}

impl OpenMessage {
    fn next_block<'o, 'b>(&mut self, out: &'o mut Out<'b>, role: &'static str) -> &'o mut Out<'b> {
        if self.role != Some(role) {
            out.raw(if self.role.replace(role).is_some() { "]}," } else { "" });
            out.raw(r#"{"role":"#).value(role).raw(r#","content":["#);
            (self.any_block, self.has_results) = (false, false);
        }
        out.item(&mut self.any_block)
    }

    fn user(&mut self, out: &mut Out<'_>, block: &Block) {
        if self.has_results && self.family == Family::Other {
            write_block(self.next_block(out, "assistant"), &Block::text(FILLER));
        }
        match block {
            Block::Document(pdf) => self.document(out, pdf),
            other => write_block(self.next_block(out, "user"), other),
        }
    }

    /// Converse wants a plain and unique name, and text in the same turn. That text has the real
    /// name.
    fn document(&mut self, out: &mut Out<'_>, pdf: &Document) {
        self.documents += 1;
        let name = format!("Document {}", self.documents);
        self.next_block(out, "user").raw(r#"{"document":{"format":"pdf""#).field("name", &name);
        // Without citations, Claude is given only the text of the pages.
        if self.family == Family::Claude {
            out.raw(r#","citations":{"enabled":true}"#);
        }
        out.raw(r#","source":{"bytes":"#).value(pdf.base64()).raw("}}},");
        write_block(out, &Block::text(format!("({name} is {:?}.)", pdf.name())));
    }
}

fn forbids_calls(request: &Request) -> bool {
    request.settings().tool_choice == ToolChoice::None && !request.tools().is_empty()
}

/// The common settings and the model's own, from the fields of Claude's own format.
fn for_claude(own: Value) -> (Value, Value) {
    let limit = own["max_tokens"].as_u64().map(token_limit);
    let effort = own["output_config"].get("effort").map(|effort| json!({"effort": effort}));
    (
        json!({"maxTokens": limit, "temperature": own["temperature"], "topP": own["top_p"]}),
        json!({"thinking": own["thinking"], "output_config": effort}),
    )
}

fn for_others(target: &Target, request: &Request) -> (Value, Value) {
    let (temperature, top_p) = target.sampling(request);
    let inference = json!({
        "maxTokens": target.output_limit(request).map(token_limit),
        "temperature": temperature.map(|it| it.min(1.0)),
        "topP": top_p,
    });
    let Some(effort) = target.effort(request) else { return (inference, Value::Null) };
    let level = target.level(effort.max(Effort::Low));
    if target.model.contains("gpt-oss") {
        (inference, json!({"reasoning_effort": level}))
    } else if target.model.contains("nova-2") && effort != Effort::Off {
        // At its highest level it refuses all the common settings.
        let inference = if level == "high" { Value::Null } else { inference };
        (inference, json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": level}}))
    } else {
        (inference, Value::Null)
    }
}

fn token_limit(tokens: u64) -> u64 {
    tokens.clamp(1, i32::MAX as u64)
}

/// An object without its null fields, or null if it has no others.
fn without_nulls(mut object: Value) -> Value {
    let Value::Object(fields) = &mut object else { return object };
    fields.retain(|_, value| !value.is_null());
    if fields.is_empty() { Value::Null } else { object }
}

fn write_block(out: &mut Out<'_>, block: &Block) {
    match block {
        Block::Text { text, .. } => out.raw(r#"{"text":"#).text(text).raw("}"),
        Block::Image(image) => out
            .raw(r#"{"image":{"format":"#)
            .value(image.media_type().trim_start_matches("image/"))
            .raw(r#","source":{"bytes":"#)
            .value(image.base64())
            .raw("}}}"),
        Block::Opaque(data) => out.value(&data.value),
        _ => out,
    };
}
