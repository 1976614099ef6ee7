//! The model that a request is written for, and the request's settings as that model takes them.

use harness_core::message::ProviderData;
use harness_core::model::{Effort, Request, ToolChoice};
use serde_json::{Map, Value};

use super::cache_key::CacheKeys;
use super::json;
use crate::family::{ModelTraits, Reasoning, Thinking};
use crate::preset::{Api, Preset};

/// The model that requests are written for.
pub(crate) struct Target {
    /// Its name as the server knows it.
    pub model: String,
    pub preset: Preset,
    pub traits: ModelTraits,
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
    pub(super) fn own<'a>(&self, data: impl Into<Option<&'a ProviderData>>) -> Option<&'a Value> {
        data.into().filter(|data| data.origin == self.origin).map(|data| &data.value)
    }

    /// Whether this data of a thinking block is good only while all before it is unchanged.
    pub(super) fn is_bound(&self, data: &Value) -> bool {
        let is_signed = |part: &Value| !json::text(&part["signature"]).is_empty();
        match self.traits.reasoning {
            Reasoning::Unknown if matches!(self.preset.api, Api::Anthropic | Api::Converse) => true,
            Reasoning::Unknown => json::items(&data["reasoning_details"]).iter().any(is_signed),
            known => known == Reasoning::Bound,
        }
    }

    /// Why the request, which only refreshes the cache, would be refused or would miss it.
    pub(crate) fn refresh_obstacle(&self, request: &Request) -> Option<&'static str> {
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
    pub(super) fn output_limit(&self, request: &Request) -> Option<u64> {
        let asked = request.settings().max_output_tokens?;
        Some(asked.min(self.max_output_tokens.unwrap_or(asked)))
    }

    /// The temperature and `top_p`, if the model takes them.
    pub(super) fn sampling(&self, request: &Request) -> (Option<f64>, Option<f64>) {
        let settings = request.settings();
        if self.traits.sampling { (settings.temperature, settings.top_p) } else { (None, None) }
    }

    /// The effort that was asked for, if the model thinks.
    pub(super) fn effort(&self, request: &Request) -> Option<Effort> {
        request.settings().effort.filter(|_| self.traits.thinking != Thinking::Never)
    }

    /// The model's name for a level of effort.
    pub(super) fn level(&self, effort: Effort) -> &'static str {
        self.traits.levels[rank(effort)]
    }

    /// The choice to state, if any: `Auto` goes without saying, and is the nearest thing for a
    /// model that refuses to be forced.
    pub(super) fn tool_choice<'a>(
        &self,
        request: &'a Request,
        can_force: bool,
    ) -> Option<&'a ToolChoice> {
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
pub(super) fn thinking_budget(effort: Effort) -> u64 {
    [0, 2_048, 8_192, 16_384, 24_576][rank(effort)]
}
