//! Reads a reply from its chunks, allowing for the ways in which servers bend the format.

use std::borrow::Cow;

use harness_core::Cost;
use harness_core::message::{Block, ToolCall};
use harness_core::model::{ModelErrorKind, StopReason};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::repeated::{Header, TextChunk};
use crate::failure::{Failure, Fallible};
use crate::wire::draft::usage_within;
use crate::wire::json::{Loose, count, is_json, items, text};
use crate::wire::{Decoder, Draft};

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<Value>>,
    #[serde(default, borrow)]
    service_tier: Loose<'a>,
    error: Option<Box<Value>>,
    /// Some servers send an error flat, with no `error` around it.
    message: Option<IgnoredAny>,
    detail: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    delta: Option<Part<'a>>,
    message: Option<Box<Part<'a>>>,
    finish_reason: Loose<'a>,
    error: Option<Box<Value>>,
    usage: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part<'a> {
    #[serde(borrow)]
    content: Loose<'a>,
    refusal: Loose<'a>,
    reasoning: Loose<'a>,
    reasoning_content: Loose<'a>,
    reasoning_details: Option<Vec<Value>>,
    extra_content: Option<Box<Value>>,
    tool_calls: Option<Vec<CallPart<'a>>>,
    annotations: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallPart<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    id: Loose<'a>,
    function: Option<Function<'a>>,
    extra_content: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Loose<'a>,
    arguments: Loose<'a>,
}

#[derive(Default)]
pub(super) struct Chunks {
    /// The places in the draft of the one text block, the one thinking block, and each call.
    text: Option<usize>,
    thinking: Option<usize>,
    calls: Vec<(Option<i64>, usize)>,
    /// What goes back with the thinking.
    text_field: Option<&'static str>,
    details: Vec<Value>,
    extra_content: Option<Value>,
    refused: bool,
    finish_reason: String,
    header: Header,
    previous: TextChunk,
}

impl<'a> Chunk<'a> {
    /// Its text, if that is all that it adds to the reply and is written with no escapes.
    fn only_text(&self) -> Option<&'a str> {
        let [Choice { index: None | Some(0), delta: Some(part), .. }] = self.choices.as_deref()?
        else {
            return None;
        };
        match part {
            Part {
                content: Loose::Text(Cow::Borrowed(text)),
                refusal: Loose::Null,
                reasoning: Loose::Null,
                reasoning_content: Loose::Null,
                reasoning_details: None,
                extra_content: None,
                tool_calls: None,
                annotations: None,
            } => Some(text),
            _ => None,
        }
    }
}

impl Decoder for Chunks {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Fallible {
        if data == "[DONE]" {
            draft.ended = true;
            return Ok(());
        }
        let mut header = std::mem::take(&mut self.header);
        let outcome = self.chunk(header.strip(data), draft);
        self.header = header;
        outcome
    }

    fn whole(&mut self, json: &str, draft: &mut Draft<'_>) -> Fallible {
        draft.ended = true;
        self.event(json, draft)
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Fallible<Option<StopReason>> {
        self.keep_reasoning(draft)?;
        Ok(Some(match self.finish_reason.as_str() {
            "" if !draft.looks_whole() => return Ok(None),
            "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
                StopReason::MaxTokens
            }
            "content_filter" | "sensitive" | "refusal" => StopReason::Refusal,
            reason @ ("error"
            | "network_error"
            | "abort"
            | "aborted"
            | "insufficient_system_resource") => {
                let detail = format!("the reply ended with {reason}");
                return Err(Failure::new(ModelErrorKind::Overloaded, detail));
            }
            _ if self.refused => StopReason::Refusal,
            _ => StopReason::Complete,
        }))
    }
}

impl Chunks {
    fn chunk(&mut self, data: &str, draft: &mut Draft<'_>) -> Fallible {
        if let Some(text) = self.previous.text_of(data) {
            return self.say(&text, draft);
        }
        let chunk: Chunk<'_> = serde_json::from_str(data)?;
        self.previous.remember(data, chunk.only_text());
        let flat_error = chunk.choices.is_none() && chunk.message.or(chunk.detail).is_some();
        read_usage(chunk.usage.as_deref(), draft);
        draft.served_by(chunk.service_tier.text());
        if chunk.error.as_deref().is_some_and(is_error) || flat_error {
            return Err(Failure::in_stream(&serde_json::from_str(data)?));
        }
        for choice in chunk.choices.into_iter().flatten() {
            if let Some(error) = choice.error.as_deref().filter(|error| is_error(error)) {
                return Err(Failure::in_stream(error));
            }
            if choice.index.unwrap_or(0) != 0 {
                continue;
            }
            read_usage(choice.usage.as_deref(), draft);
            if let Some(part) = choice.delta.or(choice.message.map(|message| *message)) {
                self.part(part, draft)?;
            }
            if !choice.finish_reason.text().is_empty() {
                choice.finish_reason.text().clone_into(&mut self.finish_reason);
            }
        }
        Ok(())
    }

    fn part(&mut self, part: Part<'_>, draft: &mut Draft<'_>) -> Fallible {
        // A server that fills both fields puts the same text in each.
        let fields =
            [("reasoning_content", &part.reasoning_content), ("reasoning", &part.reasoning)];
        if let Some((field, more)) = fields.iter().find(|(_, more)| !more.text().is_empty()) {
            self.text_field = Some(field);
            self.think(more.text(), draft)?;
        }
        for detail in part.reasoning_details.into_iter().flatten() {
            self.add_detail(detail, draft);
        }
        if let Some(extra) = part.extra_content {
            self.extra_content = Some(*extra);
        }
        for annotation in part.annotations.as_deref().map(items).unwrap_or_default() {
            draft.cite(&annotation["url_citation"]);
        }
        match &part.content {
            Loose::Null => {}
            Loose::Text(more) => self.say(more, draft)?,
            Loose::Other(pieces) => {
                for piece in items(pieces) {
                    for thought in items(&piece["thinking"]) {
                        self.think(text(&thought["text"]), draft)?;
                    }
                    self.say(text(&piece["text"]), draft)?;
                }
            }
        }
        self.refused |= !part.refusal.text().is_empty();
        self.say(part.refusal.text(), draft)?;
        part.tool_calls.into_iter().flatten().try_for_each(|call| self.call(call, draft))
    }

    fn say(&mut self, more: &str, draft: &mut Draft<'_>) -> Fallible {
        match self.text {
            Some(at) => draft.append(at, more),
            None if more.is_empty() => {}
            None => self.text = Some(draft.text(more)?),
        }
        Ok(())
    }

    fn think(&mut self, more: &str, draft: &mut Draft<'_>) -> Fallible {
        match self.thinking {
            Some(at) => draft.append(at, more),
            None => self.thinking = Some(draft.thinking(more)?),
        }
        Ok(())
    }

    fn call(&mut self, part: CallPart<'_>, draft: &mut Draft<'_>) -> Fallible {
        let function = part.function.unwrap_or_default();
        let (id, name) = (part.id.text(), function.name.text());
        let arguments = match &function.arguments {
            Loose::Text(arguments) => arguments,
            Loose::Null => "",
            Loose::Other(parsed) => &parsed.to_string(),
        };
        // Servers leave the index out, or use one for every call, so it cannot decide alone.
        let continues = |&&(index, at): &&(Option<i64>, usize)| match &draft.blocks[at] {
            _ if part.index.is_some() && part.index != index => false,
            Block::Call(_) if name.is_empty() && (id.is_empty() || part.index.is_some()) => true,
            Block::Call(call) if !id.is_empty() && !call.id.is_empty() && id != call.id => false,
            Block::Call(call) if name.is_empty() || call.name.is_empty() => true,
            Block::Call(call) => {
                name == call.name && (arguments.is_empty() || !is_json(&call.arguments))
            }
            _ => false,
        };
        let at = match self.calls.iter().rev().find(continues) {
            Some(&(_, at)) => at,
            None if id.is_empty() && name.is_empty() && arguments.is_empty() => return Ok(()),
            None => {
                let at = draft.push(ToolCall::new("", "", ""))?;
                self.calls.push((part.index, at));
                at
            }
        };
        if let Block::Call(call) = &mut draft.blocks[at] {
            for (field, given) in [(&mut call.id, id), (&mut call.name, name)] {
                if field.is_empty() {
                    field.push_str(given);
                }
            }
        }
        draft.hold(id.len() + name.len());
        draft.append(at, arguments);
        if let Some(extra) = part.extra_content {
            draft.attach(at, *extra);
        }
        Ok(())
    }

    /// OpenRouter streams each detail in pieces, and wants it back whole.
    fn add_detail(&mut self, detail: Value, draft: &mut Draft<'_>) {
        let same = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && detail.get("data").is_none()
                && text(&last["signature"]).is_empty()
        };
        match (self.details.last_mut().filter(same), detail) {
            (Some(Value::Object(last)), Value::Object(more)) => {
                for (field, value) in more {
                    match (field.as_str(), last.get_mut(&field), value) {
                        (_, _, Value::Null) => {}
                        ("text" | "summary", Some(Value::String(so_far)), Value::String(more)) => {
                            draft.hold(more.len());
                            so_far.push_str(&more);
                        }
                        (_, Some(old), value) if *old == value => {}
                        (_, _, value) => {
                            draft.hold(field.len());
                            draft.hold_json(&value);
                            last.insert(field, value);
                        }
                    }
                }
            }
            (_, detail) => {
                draft.hold_json(&detail);
                self.details.push(detail);
            }
        }
    }

    fn keep_reasoning(&mut self, draft: &mut Draft<'_>) -> Fallible {
        let mut data = Map::new();
        if !self.details.is_empty() {
            data.insert("reasoning_details".into(), std::mem::take(&mut self.details).into());
        } else if let Some(field) = self.text_field {
            data.insert("text_field".into(), field.into());
        }
        data.extend(self.extra_content.take().map(|extra| ("extra_content".into(), extra)));
        if !data.is_empty() {
            let at = self.thinking.map_or_else(|| draft.thinking(""), Ok)?;
            draft.attach(at, data.into());
        }
        Ok(())
    }
}

/// Some servers put an empty `error` in every chunk.
fn is_error(error: &Value) -> bool {
    *error != "" && *error != false && error.as_object().is_none_or(|fields| !fields.is_empty())
}

fn read_usage(usage: Option<&Value>, draft: &mut Draft<'_>) {
    let Some(usage) = usage else { return };
    let details = &usage["prompt_tokens_details"];
    let input = count(&usage["prompt_tokens"]);
    let read =
        [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]];
    let read = read.into_iter().map(count).max().unwrap_or(0);
    let mut output = count(&usage["completion_tokens"]);
    if draft.target.traits.reasoning_only_in_total {
        output = output.max(count(&usage["total_tokens"]).saturating_sub(input));
    }
    draft.count(usage_within(input, read, count(&details["cache_write_tokens"]), output));
    // With the user's own upstream key, the figure is only the router's fee.
    if draft.target.preset.chat.reports_cost && usage["is_byok"] != true {
        draft.cost = usage["cost"].as_f64().map(Cost::from_usd).or(draft.cost);
    }
}
