//! Reads a reply from Gemini's chunks.

use harness_core::message::{Block, ToolCall};
use harness_core::model::{ModelErrorKind, StopReason};
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Fallible};
use crate::wire::draft::usage_within;
use crate::wire::json::{count, items, text};
use crate::wire::{CONTINUATION, Decoder, Draft};

/// The stream has no final event: the last word is the reason on its last content.
#[derive(Default)]
pub(super) struct Chunks {
    finish_reason: String,
    finish_message: String,
    continuation: Option<String>,
}

impl Decoder for Chunks {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Fallible {
        if data == "[DONE]" {
            return Ok(());
        }
        self.chunk(&serde_json::from_str(data)?, draft)
    }

    fn whole(&mut self, json: &str, draft: &mut Draft<'_>) -> Fallible {
        match serde_json::from_str(json)? {
            Value::Array(chunks) => chunks.iter().try_for_each(|chunk| self.chunk(chunk, draft)),
            chunk => self.chunk(&chunk, draft),
        }
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Fallible<Option<StopReason>> {
        let reason = self.finish_reason.as_str();
        if let ("CONTINUATION", Some(token)) = (reason, &self.continuation) {
            let data = draft.data(json!({CONTINUATION: token}));
            draft.push(Block::Opaque(data))?;
            return Ok(Some(StopReason::Paused));
        }
        let ended = || format!("it ended with {reason} {}", self.finish_message);
        Ok(Some(match reason.trim_start_matches("IMAGE_") {
            "" | "FINISH_REASON_UNSPECIFIED" => return Ok(None),
            "STOP" => StopReason::Complete,
            "MAX_TOKENS" | "CONTINUATION" => StopReason::MaxTokens,
            "SAFETY"
            | "RECITATION"
            | "LANGUAGE"
            | "BLOCKLIST"
            | "PROHIBITED_CONTENT"
            | "SPII"
            | "ESCALATION"
            | "PUP_LIMITED_DISABLED"
            | "MODEL_ARMOR" => StopReason::Refusal,
            "MISSING_THOUGHT_SIGNATURE" => {
                return Err(Failure::new(ModelErrorKind::BadRequest, ended()));
            }
            // A malformed call and its like, which another sample may well avoid.
            _ => return Err(Failure::broken(ended())),
        }))
    }
}

impl Chunks {
    fn chunk(&mut self, chunk: &Value, draft: &mut Draft<'_>) -> Fallible {
        let tokens = |name: &str| count(&chunk["usageMetadata"][name]);
        draft.count(usage_within(
            tokens("promptTokenCount").saturating_add(tokens("toolUsePromptTokenCount")),
            tokens("cachedContentTokenCount"),
            0,
            tokens("candidatesTokenCount").saturating_add(tokens("thoughtsTokenCount")),
        ));
        for field in ["serviceTier", "trafficType"] {
            draft.served_by(text(&chunk["usageMetadata"][field]));
        }
        if !chunk["error"].is_null() {
            return Err(Failure::in_stream(chunk));
        }
        if let Some(reason) = chunk["promptFeedback"]["blockReason"].as_str() {
            let detail = format!("the prompt was blocked for {reason}");
            return Err(Failure::new(ModelErrorKind::Refusal, detail));
        }
        let first = items(&chunk["candidates"]).iter().find(|one| count(&one["index"]) == 0);
        let Some(candidate) = first else { return Ok(()) };
        for part in items(&candidate["content"]["parts"]) {
            // A reason can be followed by more, and then no longer vouches for the whole.
            if part["text"] != "" {
                self.finish_reason.clear();
            }
            read_part(part, draft)?;
        }
        let grounding = &candidate["groundingMetadata"];
        for query in items(&grounding["webSearchQueries"]).iter().map(text) {
            if !query.is_empty() && !draft.searches.iter().any(|reported| reported == query) {
                draft.searched(query);
            }
        }
        items(&grounding["groundingChunks"]).iter().for_each(|chunk| draft.cite(&chunk["web"]));
        if let Some(token) = candidate[CONTINUATION].as_str().filter(|token| !token.is_empty()) {
            self.continuation = Some(token.to_owned());
        }
        if let Some(reason) = candidate["finishReason"].as_str() {
            self.finish_reason = reason.to_owned();
            self.finish_message = text(&candidate["finishMessage"]).to_owned();
        }
        Ok(())
    }
}

fn read_part(part: &Value, draft: &mut Draft<'_>) -> Fallible {
    let (call, thought) = (&part["functionCall"], part["thought"] == true);
    let data: Map<_, _> = [("signature", &part["thoughtSignature"]), ("id", &call["id"])]
        .into_iter()
        .filter(|(_, value)| !text(value).is_empty())
        .map(|(field, value)| (field.to_owned(), value.clone()))
        .collect();
    let at = match part["text"].as_str() {
        _ if call.is_object() => {
            let arguments =
                if call["args"].is_null() { "{}".into() } else { call["args"].to_string() };
            draft.push(ToolCall::new(text(&call["id"]), text(&call["name"]), arguments))?
        }
        // A signature goes back on the very part that it came with, so that part is not joined.
        Some(more) if !data.is_empty() => {
            let at = draft.push(if thought { Block::thinking("") } else { Block::text("") })?;
            draft.append(at, more);
            at
        }
        Some(more) if thought => draft.thinking(more)?,
        Some(more) => draft.text(more)?,
        None if part.as_object().is_none_or(Map::is_empty) => return Ok(()),
        None => {
            let data = draft.data(part.clone());
            draft.push(Block::Opaque(data))?
        }
    };
    if !data.is_empty() {
        draft.attach(at, data.into());
    }
    Ok(())
}
