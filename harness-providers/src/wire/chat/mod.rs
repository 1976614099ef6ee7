//! OpenAI Chat Completions, and the many servers that imitate it.

mod decode;
mod encode;
mod reasoning;
mod repeated;

use harness_core::model::Request;
use harness_core::tool::ToolSpec;
use serde_json::Value;

use super::{Decoder, Format, Target, history};
use crate::http::Body;

pub(super) struct Chat;

impl Format for Chat {
    fn path(&self, _: &str) -> (Vec<String>, Option<&'static str>) {
        (vec!["chat".into(), "completions".into()], None)
    }

    fn declare(&self, tool: &ToolSpec) -> Value {
        encode::declare(tool)
    }

    fn body(&self, target: &Target, request: &Request) -> Body {
        history::body::<encode::Messages>(target, request)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Chunks>::default()
    }
}
