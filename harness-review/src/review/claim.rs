//! What a finder says is wrong, and how grave that is.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a finder says is wrong. It becomes a finding only if it quotes the change and is not refuted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct Claim {
    /// The changed line that is at fault.
    pub line: usize,
    /// That line's code, copied exactly.
    pub quote: String,
    /// An input or a state for which it goes wrong, or the rule that it breaks.
    #[serde(default)]
    pub evidence: String,
    /// What is wrong, in a sentence or two.
    pub summary: String,
    /// One of bug, security, concurrency, error-handling, performance, rule, tests, docs and style.
    pub category: String,
    /// High if it does harm in ordinary use, medium if in some cases, and otherwise low.
    pub severity: Severity,
}

impl Claim {
    /// A bug of medium severity, at a line that holds `quote`.
    pub fn new(line: usize, quote: impl Into<String>, summary: impl Into<String>) -> Self {
        let (quote, summary, category) = (quote.into(), summary.into(), "bug".into());
        Self { line, quote, evidence: String::new(), summary, category, severity: Severity::Medium }
    }
}

/// How much harm a fault does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Little.
    Low,
    /// Some, or only in some cases.
    Medium,
    /// It breaks ordinary use, loses data or opens a hole.
    High,
}

impl JsonSchema for Severity {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Severity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "enum": ["low", "medium", "high"]})
    }

    fn inline_schema() -> bool {
        true
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["low", "medium", "high"][*self as usize])
    }
}
