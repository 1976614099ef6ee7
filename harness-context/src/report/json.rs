//! The report as JSON. Tokens and money have the names that they have in the command's result.

use harness_core::{Cost, Spend, Usage};
use serde::{Serialize, Serializer};

use super::{CacheMiss, HistoryChange, MissCause, Report, ResultSize, Turn};

#[derive(Serialize)]
struct ReportJson<'a> {
    session_id: Option<&'a harness_core::SessionId>,
    prompt: Option<&'a str>,
    num_turns: usize,
    usage: UsageJson,
    total_cost_usd: Option<f64>,
    cache_share: f64,
    caching_reported: bool,
    other: SpendJson,
    misses: MissesJson,
    turns: &'a [Turn],
    changes: &'a [HistoryChange],
}

#[derive(Serialize)]
struct TurnJson<'a> {
    turn: usize,
    position: u64,
    at_ms: u64,
    model: &'a str,
    context_tokens: u64,
    #[serde(flatten)]
    spend: SpendJson,
    estimated: bool,
    cache_share: f64,
    tools: Vec<ToolJson<'a>>,
    results: &'a [ResultSize],
    other: SpendJson,
    miss: Option<&'a CacheMiss>,
}

#[derive(Serialize)]
struct ToolJson<'a> {
    name: &'a str,
    calls: usize,
}

#[derive(Serialize)]
struct MissJson<'a> {
    #[serde(flatten)]
    cause: &'a MissCause,
    explanation: String,
    tokens: u64,
    cost_usd: Option<f64>,
}

#[derive(Serialize)]
struct MissesJson {
    count: usize,
    tokens: u64,
    cost_usd: Option<f64>,
}

#[derive(Serialize)]
struct SpendJson {
    usage: UsageJson,
    cost_usd: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct UsageJson {
    input_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
    output_tokens: u64,
}

impl From<Usage> for UsageJson {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input,
            cache_read_input_tokens: usage.cache_read,
            cache_creation_input_tokens: usage.cache_write,
            output_tokens: usage.output,
        }
    }
}

impl From<Spend> for SpendJson {
    fn from(spend: Spend) -> Self {
        Self { usage: spend.usage.into(), cost_usd: spend.cost.map(Cost::as_usd) }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let missed = self.miss_total();
        ReportJson {
            session_id: self.session.as_ref(),
            prompt: self.prompt.as_deref(),
            num_turns: self.turns.len(),
            usage: self.spend.usage.into(),
            total_cost_usd: self.spend.cost.map(Cost::as_usd),
            cache_share: self.cache_share(),
            caching_reported: self.cache.has_seen_caching(),
            other: self.other_spend.into(),
            misses: MissesJson {
                count: missed.count,
                tokens: missed.tokens,
                cost_usd: missed.cost.map(Cost::as_usd),
            },
            turns: &self.turns,
            changes: &self.changes,
        }
        .serialize(serializer)
    }
}

impl Serialize for Turn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        TurnJson {
            turn: self.number,
            position: self.position,
            at_ms: self.at_ms,
            model: &self.model,
            context_tokens: self.context_tokens(),
            spend: self.spend.into(),
            estimated: self.estimated,
            cache_share: self.cache_share(),
            tools: self
                .tools
                .iter()
                .map(|(name, calls)| ToolJson { name, calls: *calls })
                .collect(),
            results: &self.results,
            other: self.other_spend.into(),
            miss: self.miss.as_ref(),
        }
        .serialize(serializer)
    }
}

impl Serialize for CacheMiss {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        MissJson {
            cause: &self.cause,
            explanation: self.cause.to_string(),
            tokens: self.tokens,
            cost_usd: self.cost.map(Cost::as_usd),
        }
        .serialize(serializer)
    }
}
