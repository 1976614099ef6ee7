//! OpenAI Responses, with nothing stored on the server.
//!
//! Each request carries the whole conversation, with its reasoning in encrypted form. That is more
//! to send, but the session's log stays the only record, and can be compacted, forked or moved.

mod decode;
mod encode;

use harness_core::model::Request;
use harness_core::tool::ToolSpec;
use serde_json::Value;

use super::{Decoder, Format, Target, history};
use crate::http::Body;

pub(super) struct Responses;

impl Format for Responses {
    fn path(&self, _: &str) -> (Vec<String>, Option<&'static str>) {
        (vec!["responses".into()], None)
    }

    fn declare(&self, tool: &ToolSpec) -> Value {
        encode::declare(tool)
    }

    fn body(&self, target: &Target, request: &Request) -> Body {
        history::body::<encode::Items>(target, request)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Events>::default()
    }
}
