//! Anthropic Messages.
//!
//! Roles must alternate here, so neighbouring messages of one role are joined. Thinking goes back
//! only with the signature that this model gave it, so another model's is left out.

mod decode;
mod encode;

use harness_core::model::Request;
use harness_core::tool::ToolSpec;
use serde_json::Value;

use super::{Decoder, Format, Target, history};
use crate::http::Body;

pub(super) struct Anthropic;

/// A tool as Claude takes it, for a format that relays to Claude.
pub(super) fn declare(tool: &ToolSpec) -> Value {
    encode::declare(tool)
}

/// The same for a body's fields beside the conversation.
pub(super) fn fields(target: &Target, request: &Request, turn_is_signed: Option<bool>) -> Value {
    let mut messages = encode::Messages::default();
    messages.turn_is_signed = turn_is_signed;
    history::Encoder::fields(&messages, target, request)
}

impl Format for Anthropic {
    fn path(&self, _: &str) -> (Vec<String>, Option<&'static str>) {
        (vec!["v1".into(), "messages".into()], None)
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn declare(&self, tool: &ToolSpec) -> Value {
        encode::declare(tool)
    }

    fn body(&self, target: &Target, request: &Request) -> Body {
        history::body::<encode::Messages>(target, request)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Events>::default()
    }
}
