//! Bedrock's Converse, one format for many vendors' models.
//!
//! What it passes on differs by the model behind it. Claude and Nova get caching and forced calls,
//! and any other model gets only what all of them take. Its stream is AWS's binary frames.

mod decode;
mod encode;

use harness_core::model::Request;
use harness_core::tool::ToolSpec;
use serde_json::Value;

use super::{Decoder, Format, Target, history};
use crate::http::{Body, FrameReader, Reader};

pub(super) struct Converse;

impl Format for Converse {
    fn path(&self, model: &str) -> (Vec<String>, Option<&'static str>) {
        (vec!["model".into(), model.into(), "converse-stream".into()], None)
    }

    fn declare(&self, tool: &ToolSpec) -> Value {
        encode::declare(tool)
    }

    fn body(&self, target: &Target, request: &Request) -> Body {
        history::body::<encode::Turns>(target, request)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(FrameReader::new())
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Events>::default()
    }
}
