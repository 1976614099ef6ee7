//! Gemini's `generateContent`.
//!
//! Its stream has no final event, so a reply counts as whole only if its last content gives a
//! reason for stopping. A call that Gemini did not sign goes back with a stand-in for the
//! signature, which lets a conversation move here from another model.

mod decode;
mod encode;

use harness_core::model::Request;
use harness_core::tool::ToolSpec;
use serde_json::Value;

use super::{Decoder, Format, Target, history};
use crate::http::Body;

pub(super) struct Gemini;

impl Format for Gemini {
    fn path(&self, model: &str) -> (Vec<String>, Option<&'static str>) {
        let (collection, name) = model.split_once('/').unwrap_or(("models", model));
        let method = format!("{name}:streamGenerateContent");
        (vec!["v1beta".into(), collection.into(), method], Some("alt=sse"))
    }

    fn declare(&self, tool: &ToolSpec) -> Value {
        encode::declare(tool)
    }

    fn body(&self, target: &Target, request: &Request) -> Body {
        history::body::<encode::Contents>(target, request)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Chunks>::default()
    }
}
