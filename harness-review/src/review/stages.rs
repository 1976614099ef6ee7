//! The points at which a program puts its own judgement in place of the built-in one.

use harness_core::{BoxError, async_trait};

use super::{Claim, Examination, Finding, Hunk, Unit};

/// The stages of a review. Each has the built-in behaviour as its default, so implement only those
/// that you replace, and give the result to [`Reviewer::stages`](super::Reviewer::stages).
///
/// ```
/// use harness_review::review::{Hunk, Stages};
///
/// struct NoFixtures;
///
/// impl Stages for NoFixtures {
///     fn filter(&self, hunk: &Hunk) -> Option<String> {
///         let is_fixture = hunk.path.starts_with("fixtures/");
///         is_fixture.then(|| "a fixture".into()).or(hunk.reason_to_drop.clone())
///     }
/// }
/// ```
#[async_trait]
pub trait Stages: Send + Sync + 'static {
    /// The reason to drop a hunk, or `None` to review it.
    fn filter(&self, hunk: &Hunk) -> Option<String> {
        hunk.reason_to_drop.clone()
    }

    /// The code to send for a unit.
    fn context(&self, unit: &Unit) -> String {
        unit.context.clone()
    }

    /// The rules to send for a unit, beside those that all units share.
    fn rules(&self, unit: &Unit) -> String {
        unit.rules.clone()
    }

    /// What seems wrong in a unit. It is called once for each finder. An error leaves the unit unreviewed.
    async fn find(&self, examination: &Examination<'_>) -> Result<Vec<Claim>, BoxError> {
        examination.find().await
    }

    /// Those of the [claims](Examination::claims) that hold.
    async fn refute(&self, examination: &Examination<'_>) -> Result<Vec<Claim>, BoxError> {
        examination.refute().await
    }

    /// Reorders or removes the findings, which are merged and ranked, before their number is capped.
    fn rank(&self, findings: &mut Vec<Finding>) {
        let _ = findings;
    }
}

pub(super) struct BuiltInStages;

impl Stages for BuiltInStages {}
