//! What a review says, and how like findings become one.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A reader acts on a few findings and skims many.
const MAX_FINDINGS: usize = 10;

/// What a subagent reports.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The changed line that is at fault.
    pub line: usize,
    pub severity: Severity,
    /// What is wrong, in one sentence.
    pub summary: String,
    /// An input or a state for which it goes wrong, or the rule that it breaks.
    pub evidence: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    High,
    Medium,
    Low,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub file: String,
    #[serde(flatten)]
    pub problem: Problem,
    /// Other places with the same fault, as `file:line`.
    pub also_at: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// How many more there were.
    pub left_out: usize,
    /// The hunks whose review failed, and why.
    pub unreviewed: Vec<String>,
}

impl Review {
    pub fn new(mut found: Vec<Finding>, unreviewed: Vec<String>) -> Self {
        found.sort_by_key(|finding| finding.problem.severity);
        let mut findings: Vec<Finding> = Vec::new();
        for new in found {
            let place = |finding: &Finding| format!("{}:{}", finding.file, finding.problem.line);
            match findings.iter_mut().find(|old| are_alike(&old.problem, &new.problem)) {
                Some(old) if place(old) == place(&new) => {}
                Some(old) => old.also_at.push(place(&new)),
                None => findings.push(new),
            }
        }
        let left_out = findings.drain(findings.len().min(MAX_FINDINGS)..).count();
        Self { findings, left_out, unreviewed }
    }
}

/// Whether two summaries share most of their words.
fn are_alike(a: &Problem, b: &Problem) -> bool {
    let words = |problem: &Problem| -> HashSet<_> {
        let words = problem.summary.split(|c: char| !c.is_alphanumeric());
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let (a, b) = (words(a), words(b));
    a.intersection(&b).count() * 10 >= a.union(&b).count() * 7
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gravest_are_kept_and_the_rest_are_counted() {
        let finding = |line: usize| {
            let severity = if line == 11 { Severity::High } else { Severity::Low };
            let (summary, evidence) = (format!("fault{line}"), String::new());
            let problem = Problem { line, severity, summary, evidence };
            Finding { file: "a.rs".into(), problem, also_at: Vec::new() }
        };
        let review = Review::new((0..12).map(finding).collect(), Vec::new());
        assert_eq!((review.findings.len(), review.left_out), (10, 2));
        assert_eq!(review.findings[0].problem.line, 11);
    }
}
