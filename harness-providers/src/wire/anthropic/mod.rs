//! Anthropic Messages.

mod decode;
mod encode;

use harness_core::model::Request;
use harness_core::tool::ToolSpec;
use serde_json::Value;

use super::{Decoder, Format, Target, history};
use crate::http::Body;

pub(super) struct Anthropic;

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
