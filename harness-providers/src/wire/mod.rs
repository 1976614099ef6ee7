//! The wire formats, and what they share.
//!
//! Each format is a folder with a [`Format`], an encoder and a decoder. Encoders write JSON text
//! directly (`json`), so that `history` can keep the last request's bytes and encode only the new
//! messages. A turn then costs what is new in it, but the compiler does not check a body's shape.
//! Decoders fill in a [`Draft`].
//!
//! - `target` is the model that a request is for, and `native` what its provider can do by itself.
//! - `schema`, `strict`, `properties`, `names` and `attachments` adapt what a server would refuse.
//! - `cache_key` shares OpenAI's cache keys between sessions.

#[cfg(feature = "anthropic")]
mod anthropic;
mod attachments;
mod cache_key;
#[cfg(feature = "openai-chat")]
mod chat;
#[cfg(feature = "bedrock")]
mod converse;
mod draft;
#[cfg(feature = "gemini")]
mod gemini;
mod history;
mod json;
mod names;
mod native;
mod properties;
#[cfg(feature = "openai-responses")]
mod responses;
mod schema;
mod strict;
mod target;

use harness_core::model::{Request, StopReason};
use harness_core::tool::ToolSpec;
use serde_json::Value;

pub(crate) use draft::Draft;
pub(crate) use json::merge;
pub(crate) use target::Target;

use crate::failure::Fallible;
use crate::http::{Body, EventReader, Reader};
use crate::model_name::parse_name;
use crate::preset::Api;

/// Stands in for the signature on a call that Gemini did not sign, or whose signature it refused.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// The field that holds the token with which Gemini goes on with a reply.
pub(crate) const CONTINUATION: &str = "continuationToken";

/// One vendor's way to ask for a reply and to stream it.
pub(crate) trait Format: Send + Sync {
    /// What follows the base URL: path segments, and a query.
    fn path(&self, model: &str) -> (Vec<String>, Option<&'static str>);

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// A tool, as a request lists it.
    fn declare(&self, tool: &ToolSpec) -> Value;

    fn body(&self, target: &Target, request: &Request) -> Body;

    fn reader(&self) -> Box<dyn Reader> {
        Box::<EventReader>::default()
    }

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Reads one reply into a [`Draft`].
pub(crate) trait Decoder: Send {
    /// Takes one event's data.
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Fallible;

    /// Takes a whole reply from a server that did not stream it.
    fn whole(&mut self, json: &str, draft: &mut Draft<'_>) -> Fallible;

    /// Says why the reply stopped, or `None` if it never did.
    fn finish(&mut self, draft: &mut Draft<'_>) -> Fallible<Option<StopReason>>;
}

impl Api {
    /// The format, or the cargo feature that would bring it.
    pub(crate) fn format(self) -> Result<&'static dyn Format, &'static str> {
        match self {
            #[cfg(feature = "openai-chat")]
            Self::Chat => Ok(&chat::Chat),
            #[cfg(feature = "anthropic")]
            Self::Anthropic => Ok(&anthropic::Anthropic),
            #[cfg(feature = "bedrock")]
            Self::Converse => Ok(&converse::Converse),
            #[cfg(feature = "gemini")]
            Self::Gemini => Ok(&gemini::Gemini),
            #[cfg(feature = "openai-responses")]
            Self::Responses => Ok(&responses::Responses),
            #[allow(unreachable_patterns)]
            _ => Err(match self {
                Self::Anthropic => "anthropic",
                Self::Chat => "openai-chat",
                Self::Converse => "bedrock",
                Self::Gemini => "gemini",
                Self::Responses => "openai-responses",
            }),
        }
    }
}

/// A tool as requests to the model of this name list it, if the name is of a known provider.
pub fn tool_as_sent(model: &str, tool: &ToolSpec) -> Option<Value> {
    Some(parse_name(model).ok()?.0.api.format().ok()?.declare(tool))
}
