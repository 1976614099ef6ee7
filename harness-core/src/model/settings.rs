//! [`Settings`]: how a model should answer, in terms that no one provider owns.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How a model should answer. What is left unset is the provider's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// The longest reply, thinking included.
    pub max_output_tokens: Option<u64>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The nucleus-sampling threshold.
    pub top_p: Option<f64>,
    /// How hard to think.
    pub effort: Option<Effort>,
    /// Whether it must, may or may not call tools.
    pub tool_choice: ToolChoice,
    /// Whether that choice holds only until a run's first reply, after which the model decides.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tool_choice_once: bool,
    /// The vendor's service tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_tier: Option<ServiceTier>,
    /// Whether the loop keeps the provider's cache alive while calls, approvers and checks take
    /// long.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_cache_warm: bool,
    /// Whether a [typed answer](crate::Task::output) gives the provider its schema too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub native_schema: bool,
    /// The JSON Schema that the provider is to hold the reply's text to. A typed answer sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Arc<Value>>,
    /// How often the provider may search the web for one reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_searches: Option<u32>,
}

impl Settings {
    /// Sets the longest reply.
    pub fn with_max_output_tokens(self, tokens: u64) -> Self {
        Self { max_output_tokens: Some(tokens), ..self }
    }

    /// Sets the temperature.
    pub fn with_temperature(self, temperature: f64) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// Sets the nucleus-sampling threshold.
    pub fn with_top_p(self, top_p: f64) -> Self {
        Self { top_p: Some(top_p), ..self }
    }

    /// Sets how hard to think.
    pub fn with_effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort), ..self }
    }

    /// Sets whether it must, may or may not call tools, in every request. A model that must always
    /// call a tool can never give an answer, so a check or a hook has to end such a run.
    pub fn with_tool_choice(self, tool_choice: ToolChoice) -> Self {
        Self { tool_choice, tool_choice_once: false, ..self }
    }

    /// Sets the same for a run's first request only.
    pub fn with_tool_choice_once(self, tool_choice: ToolChoice) -> Self {
        Self { tool_choice, tool_choice_once: true, ..self }
    }

    /// Sets the vendor's service tier.
    pub fn with_service_tier(self, tier: ServiceTier) -> Self {
        Self { service_tier: Some(tier), ..self }
    }

    /// Has the loop refresh the provider's cache during a long wait, for as long as that is cheaper
    /// than writing it again, and within the budgets. The model must be
    /// [able to](super::ModelInfo::refreshes_cache).
    pub fn with_cache_kept_warm(self, keeps_cache_warm: bool) -> Self {
        Self { keeps_cache_warm, ..self }
    }

    /// Has the provider constrain a [typed answer](crate::Task::output) to its schema, where it
    /// can. The answer is still checked here.
    pub fn with_native_schema(self, native_schema: bool) -> Self {
        Self { native_schema, ..self }
    }

    /// Lets the provider search the web, up to `most` times for a reply. The policy is asked about
    /// it as `WebSearch`, and each search's fee counts towards the budgets.
    pub fn with_web_search(self, most: u32) -> Self {
        Self { web_searches: Some(most).filter(|most| *most > 0), ..self }
    }

    /// Those for one turn of a run, counted from 1.
    pub(crate) fn for_turn(&self, turn: u32) -> Self {
        let is_spent = self.tool_choice_once && turn > 1;
        let choice = if is_spent { ToolChoice::Auto } else { self.tool_choice.clone() };
        self.clone().with_tool_choice(choice)
    }
}

/// How hard a model should think. Each provider takes the nearest level that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effort {
    /// As little as the model allows.
    Off,
    /// A little.
    Low,
    /// A fair amount.
    Medium,
    /// A lot.
    High,
    /// As much as the model allows.
    Max,
}

/// How soon a vendor serves a request, and so at what price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServiceTier {
    /// On spare capacity: slower, at about half the price. It gives way to the standard tier when
    /// it has no room.
    Flex,
    /// The usual one.
    Standard,
    /// Ahead of others, at about twice the price.
    Priority,
}

impl std::fmt::Display for ServiceTier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Flex => "flex",
            Self::Standard => "standard",
            Self::Priority => "priority",
        })
    }
}

/// Whether a model must, may or may not call tools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// It decides.
    #[default]
    Auto,
    /// It calls none.
    None,
    /// It calls at least one.
    Required,
    /// It calls this one.
    Tool(String),
}
