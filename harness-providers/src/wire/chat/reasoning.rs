//! Earlier reasoning, which goes back in the fields that it came in, and what stands in where a
//! model needs some and a reply has none.

use harness_core::Message;
use harness_core::message::Block;
use serde_json::{Value, json};

use crate::family::Reasoning;
use crate::wire::json::Out;
use crate::wire::{NO_SIGNATURE, Target};

const FIELD: &str = "reasoning_content";

#[derive(Clone, Default)]
pub(super) struct EarlierReasoning {
    /// If every reply needs [`FIELD`], what it holds for one that has no reasoning.
    required: Option<&'static str>,
}

impl EarlierReasoning {
    pub(super) fn new(target: &Target) -> Self {
        match target.traits.reasoning {
            Reasoning::Required(least) => Self { required: Some(least) },
            _ => Self::default(),
        }
    }

    pub(super) fn is_required(&self) -> bool {
        self.required.is_some()
    }

    /// Writes the fields of a reply that has no reasoning.
    pub(super) fn write_none(&self, out: &mut Out<'_>) {
        if let Some(least) = self.required {
            out.field(FIELD, least);
        }
    }

    /// Writes a reply's fields. Gives the `extra_content` for its first call, if that needs one.
    pub(super) fn write(
        &mut self,
        out: &mut Out<'_>,
        target: &Target,
        message: &Message,
        first_call: Option<&str>,
    ) -> Option<Value> {
        let thinking = message.content().iter().find_map(|block| match block {
            Block::Thinking { text, data: None, .. } => Some((text.as_str(), &Value::Null)),
            Block::Thinking { text, data, .. } => Some((text.as_str(), target.own(data)?)),
            _ => None,
        });
        let (text, data) = thinking.unwrap_or(("", &Value::Null));
        let has_details = data.get("reasoning_details").is_some();
        match data["text_field"].as_str() {
            // A model that we do not know by name may need the field from here on.
            Some(FIELD) => self.required = self.required.or(Some("")),
            // This server has another name for it, and may refuse this one.
            Some(other) if !target.preset.chat.needs_reasoning => {
                self.required = None;
                out.field(other, text);
            }
            _ => {}
        }
        if let Some(least) = self.required.filter(|_| !has_details) {
            out.field(FIELD, if text.is_empty() { least } else { text });
        }
        for field in ["reasoning_details", "extra_content"] {
            if let Some(value) = data.get(field) {
                out.field(field, value);
            }
        }

        let needs_signature = target.traits.reasoning == Reasoning::SignedCalls && !has_details;
        let id = first_call.filter(|_| needs_signature)?;
        if !target.preset.chat.reasoning_details {
            return Some(json!({"google": {"thought_signature": NO_SIGNATURE}}));
        }
        let detail = json!({
            "type": "reasoning.encrypted",
            "format": "google-gemini-v1",
            "id": id,
            "index": 0,
            "data": NO_SIGNATURE,
        });
        out.field("reasoning_details", &[detail]);
        None
    }
}
