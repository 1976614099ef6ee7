//! The review as a check of an agent's own change.

use futures::FutureExt;
use harness_core::__private::{opinion_check, run_changes};
use harness_core::{BoxError, Check, RunContext};

use super::{Change, Reviewer, blocking};

const NO_CHANGES: &str = "the run's changes are not known, so they cannot be reviewed; turn undo on, and give the run a session";

impl Reviewer {
    /// A check, for `verify` or `holdout`, that reviews what the run has changed, with the user's
    /// words as the title. It fails on any finding, and if a unit could not be reviewed.
    ///
    /// What it spends counts as the run's. The change comes from
    /// [snapshots](harness_sdk::CodingAgent::undo), which only a run with a session has.
    /// Without them the check fails.
    pub fn into_check(self) -> Check {
        let reviewer = self.repeat(true);
        opinion_check(move |run, task| check(reviewer.clone(), run, task).boxed())
    }
}

async fn check(reviewer: Reviewer, run: RunContext, task: String) -> Result<String, BoxError> {
    let review = async {
        let (changes, root) =
            (run_changes(&run).await.ok_or(NO_CHANGES)?, run.workspace()?.root().to_owned());
        let change = blocking(move || Change::of_run(root, changes)).await??.with_title(task);
        Ok::<_, BoxError>(reviewer.run(&change, Some(&run)).await?)
    };
    let review = review.await.inspect_err(|error| run.warn(error.to_string()))?;
    review.warnings.iter().for_each(|warning| run.warn(warning));
    match (review.is_clean(), review.is_complete()) {
        (true, _) => Ok(review.to_string()),
        (_, true) => {
            Err(format!("A review of your change found faults. Mend them:\n\n{review}").into())
        }
        (_, false) => {
            run.warn(review.summary());
            Err(review.to_string().into())
        }
    }
}
