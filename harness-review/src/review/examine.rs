//! One unit's review: finders make claims, those that quote the change are kept, and a second pass
//! tries to refute them. Each pass is a run with tools that only read.

use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use harness_core::model::ModelErrorKind;
use harness_core::{
    BoxError, Failure, Loop, RunContext, RunError, Spend, Status, Task, TypedAnswer,
};
use harness_sdk::tools::{Glob, Grep, LocalWorkspace, Read};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::Instant;

use super::claim::Claim;
use super::policy::ReadOnlyPolicy;
use super::prompt::Prompt;
use super::rules::MayRead;
use super::{ReviewError, Reviewer, Unit, merge, one_line, quote, similarity};

const MAX_TURNS: u32 = 12;
const MAX_SEND_BACKS: u32 = 2;
const MAX_CLAIMS: usize = 10;

const FIND: &str =
    "List the faults that these changed lines bring in. An empty list is a good answer.";
const REFUTE: &str = "Another reviewer made the claims below about this change. Try to refute each. A claim does not hold if it is a guess or a matter of taste, if its fault is older than the change, or if other code guards against it. Give one verdict for each claim.";

#[derive(Deserialize, JsonSchema)]
struct ClaimList {
    findings: Vec<Claim>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Judged")]
struct VerdictList {
    verdicts: Vec<Verdict>,
}

#[derive(Deserialize, JsonSchema)]
struct Verdict {
    /// The claim's number.
    claim: usize,
    /// What speaks against it, or for it.
    #[serde(default, rename = "reason")]
    _reason: String,
    holds: bool,
}

/// What all the units of one review share.
pub(super) struct Examiner<'a> {
    reviewer: &'a Reviewer,
    prompt: &'a Prompt,
    agent: Loop,
    parent: Option<&'a RunContext>,
    deadline: Option<Instant>,
    /// What ended a pass and would end every other too, such as an outage.
    pub stopped: OnceLock<String>,
    pub spent: Mutex<(Spend, Vec<String>)>,
}

/// One unit under review, for [`Stages::find`](super::Stages::find) and
/// [`Stages::refute`](super::Stages::refute).
pub struct Examination<'a> {
    examiner: &'a Examiner<'a>,
    unit: &'a Unit,
    claims: &'a [Claim],
}

/// The claims that held, and how many did not.
#[derive(Default)]
pub(super) struct UnitResult {
    pub claims: Vec<Claim>,
    pub rejected: usize,
}

impl<'a> Examiner<'a> {
    pub(super) fn new(
        reviewer: &'a Reviewer,
        prompt: &'a Prompt,
        root: &Path,
        may_read: MayRead,
        parent: Option<&'a RunContext>,
    ) -> Result<Self, ReviewError> {
        let model = reviewer
            .model
            .clone()
            .ok_or_else(|| ReviewError::invalid("the reviewer", "has no model"))?;
        let workspace = LocalWorkspace::new(root).map_err(ReviewError::file(root))?;
        let builder = Loop::builder(model, ReadOnlyPolicy { root: root.into(), may_read })
            .workspace(workspace)
            .instructions(&prompt.shared)
            .settings(reviewer.settings.clone())
            .tool(Read::new())
            .tool(Grep::new())
            .tool(Glob::new())
            .limits(|limits| (limits.turns, limits.send_backs) = (MAX_TURNS, MAX_SEND_BACKS));
        let builder =
            reviewer.budgets.iter().fold(builder, |builder, budget| builder.budget(budget.clone()));
        let agent = builder.build().map_err(harness_sdk::Error::from)?;
        let deadline = reviewer.max_time.and_then(|time| Instant::now().checked_add(time));
        Ok(Self {
            reviewer,
            prompt,
            agent,
            parent,
            deadline,
            stopped: OnceLock::new(),
            spent: Mutex::default(),
        })
    }

    pub(super) async fn examine(&self, unit: &Unit) -> Result<UnitResult, BoxError> {
        let Reviewer { stages, finders, quorum, refutes, min_severity, .. } = self.reviewer;
        let (mut by_finder, mut rejected) = (Vec::new(), 0);
        for finder in 0..*finders {
            let mut claims =
                stages.find(&Examination { examiner: self, unit, claims: &[] }).await?;
            claims.sort_by_key(|claim| std::cmp::Reverse(claim.severity));
            let count = claims.len();
            let claims: Vec<_> = claims
                .into_iter()
                .filter_map(|it| quote::validated(it, unit))
                .take(MAX_CLAIMS)
                .collect();
            rejected += count - claims.len();
            by_finder.extend(claims.into_iter().map(|claim| (finder, claim)));
        }
        let (agreed, below_quorum) = with_quorum(by_finder, *quorum);
        // What will not be shown is not worth a second pass.
        let (to_show, too_slight): (Vec<_>, Vec<_>) =
            agreed.into_iter().partition(|it| it.severity >= *min_severity);
        let count = to_show.len();
        let mut claims = match *refutes && count > 0 {
            true => stages.refute(&Examination { examiner: self, unit, claims: &to_show }).await?,
            false => to_show,
        };
        rejected += below_quorum + count.saturating_sub(claims.len());
        claims.extend(too_slight);
        Ok(UnitResult { claims, rejected })
    }

    async fn run(&self, mut task: Task) -> Result<harness_core::Outcome, BoxError> {
        if let Some(deadline) = self.deadline {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                self.stopped.get_or_init(|| OUT_OF_TIME.into());
            }
            task = task.max_time(left);
        }
        if let Some(reason) = self.stopped.get() {
            return Err(reason.clone().into());
        }
        if let Some(parent) = self.parent {
            task = task.charged_to(parent).inherit_values(parent);
        }
        let result = self.agent.run(task).await;
        let outcome = result.as_ref().unwrap_or_else(|error| error.outcome());
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        spent.0 += outcome.spend();
        spent.1.extend_from_slice(outcome.warnings());
        result.map_err(|error| match ends_every_pass(&error) {
            Some(reason) => self.stopped.get_or_init(|| reason).clone().into(),
            None if error.status() == Status::Unverified => {
                "the model's answer was not in the form that was asked for".into()
            }
            None => error.into(),
        })
    }
}

const OUT_OF_TIME: &str = "the review ran out of time";

fn ends_every_pass(error: &RunError) -> Option<String> {
    use ModelErrorKind::*;
    match (error.status(), error.failure()) {
        (Status::MaxTokens | Status::MaxCost, _) => Some("the budget is spent".into()),
        (Status::MaxTime, _) => Some(OUT_OF_TIME.into()),
        (_, Some(Failure::Model(cause))) => {
            let is_down = matches!(
                cause.kind(),
                Authentication | Quota | RateLimit | Overloaded | Connection
            );
            (is_down || cause.http_status() == Some(404)).then(|| cause.to_string())
        }
        (_, Some(Failure::Setup(cause))) => Some(cause.to_string()),
        _ => None,
    }
}

/// One claim for each fault that at least `quorum` finders name, and the number that too few do.
fn with_quorum(by_finder: Vec<(usize, Claim)>, quorum: usize) -> (Vec<Claim>, usize) {
    let words: Vec<_> =
        by_finder.iter().map(|(_, claim)| similarity::Words::of(&claim.summary)).collect();
    let closeness = |a: usize, b: usize| match (&by_finder[a], &by_finder[b]) {
        ((one, _), (other, _)) if one == other => 0.0,
        ((_, one), (_, other)) if one.line == other.line && one.category == other.category => 2.0,
        ((_, one), (_, other)) if one.line.abs_diff(other.line) > merge::NEAR_LINES => 0.0,
        _ => words[a].cosine(&words[b]) / similarity::WORDS.same_place,
    };
    let (agreed, below_quorum): (Vec<_>, Vec<_>) =
        similarity::clusters(by_finder.len(), closeness).into_iter().partition(|group| {
            group.iter().map(|at| by_finder[*at].0).collect::<std::collections::HashSet<_>>().len()
                >= quorum
        });
    (agreed.into_iter().map(|group| by_finder[group[0]].1.clone()).collect(), below_quorum.len())
}

impl Examination<'_> {
    /// The unit.
    pub fn unit(&self) -> &Unit {
        self.unit
    }

    /// The claims to refute. While they are being found, there are none.
    pub fn claims(&self) -> &[Claim] {
        self.claims
    }

    /// Asks the reviewer's model about the unit, within the review's budget and with its tools.
    /// `question` follows the unit's prompt.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        question: &str,
    ) -> Result<T, BoxError> {
        self.ask_for(question, TypedAnswer::of::<T>()).await
    }

    async fn ask_for<T: DeserializeOwned>(
        &self,
        question: &str,
        form: TypedAnswer,
    ) -> Result<T, BoxError> {
        let prompt = format!("{}\n\n{question}", self.examiner.prompt.of(self.unit));
        Ok(self.examiner.run(Task::new(prompt).hook(form)).await?.parse()?)
    }

    /// What the built-in finder says.
    pub async fn find(&self) -> Result<Vec<Claim>, BoxError> {
        Ok(self.ask::<ClaimList>(FIND).await?.findings)
    }

    /// The claims that the built-in second pass upholds.
    pub async fn refute(&self) -> Result<Vec<Claim>, BoxError> {
        let numbered = || (1..).zip(self.claims);
        let listed = numbered().map(|(number, Claim { line, quote, summary, evidence, .. })| {
            json!({"claim": number, "line": line, "quote": quote, "summary": summary, "evidence": evidence}).to_string()
        });
        let question = format!("{REFUTE}\n{}", listed.collect::<Vec<_>>().join("\n"));
        let count = self.claims.len();
        let mut schema = schemars::generate::SchemaSettings::default();
        (schema.inline_subschemas, schema.meta_schema) = (true, None);
        let schema = schema.into_generator().into_root_schema_for::<VerdictList>().to_value();
        // A claim that gets no verdict must neither pass nor vanish.
        let form = TypedAnswer::new(schema, move |answer| {
            let mut numbers: Vec<_> =
                VerdictList::deserialize(answer)?.verdicts.iter().map(|it| it.claim).collect();
            numbers.sort_unstable();
            let is_whole = numbers.into_iter().eq(1..=count);
            is_whole
                .then_some(())
                .ok_or_else(|| format!("give one verdict for each claim from 1 to {count}").into())
        });
        let VerdictList { verdicts } = self.ask_for(&question, form).await?;
        let holds = |number: &usize| verdicts.iter().any(|it| it.claim == *number && it.holds);
        Ok(numbered().filter(|(number, _)| holds(number)).map(|(_, claim)| claim.clone()).collect())
    }
}

impl std::fmt::Debug for Examination<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Examination")
            .field("path", &one_line(&self.unit.path, 200))
            .finish_non_exhaustive()
    }
}
