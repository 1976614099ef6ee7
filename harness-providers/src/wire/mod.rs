//! The wire formats, and what they share.

#[cfg(feature = "anthropic")]
mod anthropic;
mod cache_key;
#[cfg(feature = "openai-chat")]
mod chat;
#[cfg(feature = "bedrock")]
mod converse;
mod draft;
#[cfg(feature = "gemini")]
mod gemini;
mod given;
mod history;
mod json;
mod names;
mod native;
mod properties;
#[cfg(feature = "openai-responses")]
mod responses;
mod schema;
mod strict;

use harness_core::message::ProviderData;
use harness_core::model::{Effort, Request, StopReason, ToolChoice};
use harness_core::tool::ToolSpec;
use serde_json::{Map, Value};

pub(crate) use cache_key::CacheKeys;
pub(crate) use draft::Draft;
pub(crate) use json::merge;
pub(crate) use names::IdStyle;

use crate::builder::parse_name;
use crate::failure::Fallible;
use crate::family::{Reasoning, Thinking, Traits};
use crate::http::{Body, EventReader, Reader};
use crate::preset::{Api, Preset};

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

/// The model that requests are written for.
pub(crate) struct Target {
    /// Its name as the server knows it.
    pub model: String,
    pub preset: Preset,
    pub traits: Traits,
    /// Tags the provider data in its replies.
    pub origin: String,
    /// The same for two targets only if they encode a history alike.
    pub memo_key: String,
    pub context_window: u64,
    pub max_output_tokens: Option<u64>,
    pub takes_documents: Option<bool>,
    pub caching: bool,
    /// Whether to ask for the longer of its two cache lives.
    pub keeps_cache_long: bool,
    pub strict_tools: bool,
    pub cache_keys: CacheKeys,
    pub extra_fields: Map<String, Value>,
    /// Tools that the provider runs, in its own form.
    pub extra_tools: Vec<Value>,
}

impl Target {
    /// The data, if this model sent it.
    fn own<'a>(&self, data: impl Into<Option<&'a ProviderData>>) -> Option<&'a Value> {
        data.into().filter(|data| data.origin == self.origin).map(|data| &data.value)
    }

    /// Whether this data of a thinking block is good only while all before it is unchanged.
    fn is_bound(&self, data: &Value) -> bool {
        let is_signed = |part: &Value| !json::text(&part["signature"]).is_empty();
        match self.traits.reasoning {
            Reasoning::Unknown if matches!(self.preset.api, Api::Anthropic | Api::Converse) => true,
            Reasoning::Unknown => json::items(&data["reasoning_details"]).iter().any(is_signed),
            known => known == Reasoning::Bound,
        }
    }

    /// Why the request, which only refreshes the cache, would be refused or would miss it.
    pub(crate) fn hinders_refresh(&self, request: &Request) -> Option<&'static str> {
        let thinks = self.effort(request).is_some_and(|effort| effort != Effort::Off);
        if thinks && matches!(self.traits.thinking, Thinking::Budget(_)) {
            return Some("the cache cannot be refreshed while thinking has a budget");
        }
        if self.output_schema(request).is_some() {
            return Some("the cache cannot be refreshed while the answer has a native schema");
        }
        let is_forced = self.tool_choice(request, true).is_some_and(|it| *it != ToolChoice::None);
        is_forced.then_some("the cache cannot be refreshed while a call is forced")
    }

    /// The limit that was asked for, lowered to the model's own.
    fn output_limit(&self, request: &Request) -> Option<u64> {
        let asked = request.settings().max_output_tokens?;
        Some(asked.min(self.max_output_tokens.unwrap_or(asked)))
    }

    /// The temperature and `top_p`, if the model takes them.
    fn sampling(&self, request: &Request) -> (Option<f64>, Option<f64>) {
        let settings = request.settings();
        if self.traits.sampling { (settings.temperature, settings.top_p) } else { (None, None) }
    }

    /// The effort that was asked for, if the model thinks.
    fn effort(&self, request: &Request) -> Option<Effort> {
        request.settings().effort.filter(|_| self.traits.thinking != Thinking::Never)
    }

    /// The model's name for a level of effort.
    fn level(&self, effort: Effort) -> &'static str {
        self.traits.levels[rank(effort)]
    }

    /// The choice to state, if any: `Auto` goes without saying, and is the nearest thing for a
    /// model that refuses to be forced.
    fn tool_choice<'a>(&self, request: &'a Request, can_force: bool) -> Option<&'a ToolChoice> {
        Some(&request.settings().tool_choice).filter(|choice| match choice {
            _ if request.tools().is_empty() => false,
            ToolChoice::None => true,
            ToolChoice::Required | ToolChoice::Tool(_) => can_force,
            _ => false,
        })
    }
}

fn rank(effort: Effort) -> usize {
    [Effort::Low, Effort::Medium, Effort::High, Effort::Max].partition_point(|&at| at <= effort)
}

/// The tokens that a level of effort stands for, within every such model's range.
fn thinking_budget(effort: Effort) -> u64 {
    [0, 2_048, 8_192, 16_384, 24_576][rank(effort)]
}
