//! What the rules find against a call, and what they conclude.

use std::fmt::Display;
use std::sync::Arc;

use harness_core::permission::Decision;

use super::rule::{List, Rule};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    /// Nothing allows it. A hook's allow and `bypassPermissions` skip this.
    Ask,
    /// It needs approval, whatever allows it.
    AlwaysAsk,
    Deny,
}

/// One reason not to run a call unasked.
#[derive(Clone, Debug)]
pub(super) struct Finding {
    pub(super) level: Level,
    pub(super) reason: String,
    /// An allow rule that would settle it.
    pub(super) remedy: Option<String>,
}

impl Finding {
    pub(super) fn new(level: Level, reason: String) -> Self {
        Self { level, reason, remedy: None }
    }

    /// A deny or an ask rule matches.
    pub(super) fn against(rule: &Rule, act: impl Display) -> Self {
        let level = if rule.list == List::Deny { Level::Deny } else { Level::AlwaysAsk };
        Self::new(level, format!("{act}, which matches {rule}"))
    }
}

/// What [`Rules`](crate::Rules) say of a call, and why.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub(super) decision: Decision,
    pub(super) allowed_by: Vec<Arc<Rule>>,
    pub(super) remedies: Vec<String>,
}

impl Verdict {
    /// Whether the call may run. A denial or an ask names its rule and that rule's file.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// The allow rules that matched, each with its file.
    pub fn allowed_by(&self) -> Vec<String> {
        self.allowed_by.iter().map(ToString::to_string).collect()
    }

    /// Allow rules that together would let this call run unasked, to offer for
    /// [remembering](crate::Rules::remember). There are none if no rules could.
    pub fn rules_to_remember(&self) -> &[String] {
        &self.remedies
    }
}

impl From<Verdict> for Decision {
    fn from(verdict: Verdict) -> Self {
        verdict.decision
    }
}
