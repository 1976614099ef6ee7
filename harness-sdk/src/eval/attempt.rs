//! One try at one task, and what it counts as.

use std::fmt;
use std::time::Instant;

use harness_core::model::ModelErrorKind;
use harness_core::{
    Cost, EventKind, Evidence, Failure, Loop, Message, RunError, Spend, Status, Usage,
};
use serde::{Deserialize, Serialize};

use super::outages::OutageDetector;
use super::scratch::{Grade, ScratchCopy};
use crate::Error;

const MAX_WARNINGS: usize = 20;

/// What an attempt counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The agent finished within the limits, left the protected files alone, and the check passed.
    Passed,
    /// It did not.
    Failed,
    /// Something else broke, such as the provider. This is in no pass rate.
    Error,
    /// The suite's budget ran out. This is in no pass rate.
    Skipped,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Skipped => "skipped",
        })
    }
}

/// One try at one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The task's name.
    pub task: String,
    /// Which of the task's attempts it is, from 1.
    pub number: u32,
    /// What it counts as.
    pub verdict: Verdict,
    /// Why, unless it passed: a line, which a failing check's output follows.
    pub reason: String,
    /// The model's replies.
    pub turns: u32,
    /// The tokens that it used.
    pub usage: Usage,
    /// What they cost, if a price is known.
    #[serde(rename = "cost_usd", with = "usd")]
    pub cost: Option<Cost>,
    /// Calls that failed, were malformed or were denied.
    pub tool_errors: u32,
    /// What its run warned of, such as settings that were withheld: the first 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What the run's own checks showed, and then the task's check, as a holdout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// How long the run and the check took.
    pub duration_ms: u64,
    /// Whether it was made by an earlier run of the suite, which this one went on from.
    #[serde(skip)]
    pub resumed: bool,
}

impl Attempt {
    pub(super) fn error(task: &str, number: u32, reason: String) -> Self {
        Self {
            task: task.into(),
            number,
            verdict: Verdict::Error,
            reason,
            turns: 0,
            usage: Usage::default(),
            cost: Some(Cost::default()),
            tool_errors: 0,
            warnings: Vec::new(),
            evidence: None,
            duration_ms: 0,
            resumed: false,
        }
    }

    /// Whether it says anything of the agent.
    pub(super) fn is_judged(&self) -> bool {
        matches!(self.verdict, Verdict::Passed | Verdict::Failed)
    }

    /// Runs `agent` and grades its work. Gives the conversation.
    pub(super) async fn make(
        &mut self,
        agent: Loop,
        prompt: &str,
        task_copy: &ScratchCopy,
        output_at_start: impl Future<Output = Result<String, Error>>,
        suite_limits: &[String],
        spent: impl Fn(Spend) -> Result<(), Error>,
    ) -> Result<Vec<Message>, Error> {
        let (started, mut run) = (Instant::now(), agent.run(prompt));
        let mut outages = OutageDetector::new(agent.model().info().name);
        while let Some(event) = run.next().await {
            // What a subagent spends comes as its parent's own `Spent`.
            if let EventKind::Reply { spend, .. } | EventKind::Spent { spend, .. } = event.kind {
                spent(spend)?;
            }
            let (kind, is_nested) = innermost(event.kind, false);
            let warning = match (outages.note(&kind, is_nested), kind) {
                (_, EventKind::CallFinished { result, .. }) => {
                    self.tool_errors += u32::from(result.is_error());
                    None
                }
                (_, EventKind::Warning { message, .. }) => Some(message),
                (warning, _) => warning,
            };
            self.warnings.extend(warning.filter(|_| self.warnings.len() < MAX_WARNINGS));
        }
        // The run's session ends with it, and so do its background jobs.
        let ended = run.await;
        let outcome = ended.as_ref().unwrap_or_else(RunError::outcome);
        (self.turns, self.usage, self.cost) = (outcome.turns(), outcome.usage(), outcome.cost());
        self.evidence = outcome.evidence().cloned();
        (self.verdict, self.reason) = match (&ended, agent.workspace()) {
            (Err(error), _) => judge_stop(error, outages.outage(outcome.duration()), suite_limits),
            (Ok(_), Some(workspace)) if outcome.status().is_done() => {
                match task_copy.grade(workspace, output_at_start).await {
                    Ok(Grade { failure, check }) => {
                        self.evidence.get_or_insert_default().checks.extend(check);
                        failure.map_or((Verdict::Passed, String::new()), |it| (Verdict::Failed, it))
                    }
                    Err(error) => (Verdict::Error, format!("the check could not be run: {error}")),
                }
            }
            (Ok(_), _) => (Verdict::Failed, format!("the run {}", outcome.status())),
        };
        if let (Verdict::Failed, Some(cause)) = (self.verdict, outages.lost_subagent) {
            self.verdict = Verdict::Error;
            self.reason = format!("a subagent broke down: {cause}\n{}", self.reason);
        }
        self.duration_ms = started.elapsed().as_millis() as u64;
        Ok(outcome.messages().to_vec())
    }
}

/// The event itself, and whether it is a subagent's.
fn innermost(kind: EventKind, is_nested: bool) -> (EventKind, bool) {
    match kind {
        EventKind::Subagent { event, .. } => innermost(event.kind, true),
        own => (own, is_nested),
    }
}

/// Whose doing it is that a run stopped short. `outage` is what the provider was doing.
fn judge_stop(
    error: &RunError,
    outage: Option<String>,
    suite_limits: &[String],
) -> (Verdict, String) {
    let reason = error.to_string();
    // A refusal by a budget names its limit, and only a shared one can be kept reserved.
    let is_suites = || {
        suite_limits.iter().any(|limit| reason.contains(&format!("limit of {limit},")))
            || reason.contains("budget reserved")
    };
    let verdict = match (error.status(), error.failure(), outage) {
        (Status::MaxCost | Status::MaxTokens, ..) if is_suites() => {
            return (Verdict::Skipped, format!("the suite's budget ran out: {reason}"));
        }
        (Status::MaxTime, _, None) if error.outcome().turns() == 0 => {
            return (Verdict::Error, format!("{reason}, before the model gave any reply"));
        }
        (Status::MaxTime, _, Some(outage)) => {
            return (Verdict::Error, format!("{reason}, {outage}"));
        }
        (_, Some(Failure::Model(error)), _) if error.kind() == ModelErrorKind::ContextTooLong => {
            Verdict::Failed
        }
        (
            _,
            None
            | Some(
                Failure::EmptyReplies
                | Failure::CutReplies
                | Failure::CallsAsText
                | Failure::TooLong { .. },
            ),
            _,
        ) => Verdict::Failed,
        _ => Verdict::Error,
    };
    (verdict, reason)
}

/// Money as scripts expect it.
pub(super) mod usd {
    use harness_core::Cost;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(cost: &Option<Cost>, to: S) -> Result<S::Ok, S::Error> {
        cost.map(Cost::as_usd).serialize(to)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Cost>, D::Error> {
        Ok(Option::deserialize(from)?.map(Cost::from_usd))
    }
}
