//! The activities as Temporal sees them: heartbeats, cancellation, and which errors are retried.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use temporalio_common::UntypedWorkflow;
use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::task::JoinSet;

use crate::step::{Interruption, StepError, StepRunner};
use crate::wire::{Report, Step, Tidy};

pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
const DESCRIBE_TIME: Duration = Duration::from_secs(5);

pub(crate) struct Activities(pub(crate) StepRunner);

#[activities]
impl Activities {
    #[activity(name = "harness.step.v1")]
    pub(crate) async fn step(
        self: Arc<Self>,
        context: ActivityContext,
        step: Step,
    ) -> Result<Report, ActivityError> {
        let mut tasks = heartbeats(&context);
        // The server's clock, so that workers need not agree on the time.
        let now = context.info().started_time.unwrap_or_else(SystemTime::now);
        let (interrupt, interrupted) = futures::channel::oneshot::channel();
        tasks.spawn(async move { drop(interrupt.send(interruption(&context).await)) });
        self.0.step(step, now, interrupted).await.map_err(failure)
    }

    #[activity(name = "harness.tidy.v1")]
    pub(crate) async fn tidy(
        self: Arc<Self>,
        context: ActivityContext,
        tidy: Tidy,
    ) -> Result<(), ActivityError> {
        let _heartbeats = heartbeats(&context);
        for letter in &tidy.undelivered {
            self.0.inbox.keep(letter, &tidy.run.session).await?;
        }
        for letter in &tidy.discard {
            self.0.inbox.discard(letter, &tidy.run.session).await?;
        }
        Ok(())
    }
}

/// Beats until it is dropped, in a task of its own so that a tool that blocks does not stop it.
fn heartbeats(context: &ActivityContext) -> JoinSet<()> {
    let (mut task, context) = (JoinSet::new(), context.clone());
    task.spawn(async move {
        while context.record_heartbeat(()).await.is_ok() {
            tokio::time::sleep(HEARTBEAT).await;
        }
    });
    task
}

/// The SDK also cancels an activity that has timed out or whose worker is shutting down, and does not
/// say which it was. Only the workflow's own request may end the run, so the server is asked.
async fn interruption(context: &ActivityContext) -> Interruption {
    context.cancelled().await;
    let is_requested = async {
        let workflow = context
            .workflow_handle::<UntypedWorkflow>()?
            .describe(Default::default())
            .await
            .ok()?;
        let activity_id = &context.info().activity_id;
        let activity =
            workflow.raw().pending_activities.iter().find(|it| it.activity_id == *activity_id)?;
        Some(activity.state() == PendingActivityState::CancelRequested)
    };
    match tokio::time::timeout(DESCRIBE_TIME, is_requested).await {
        Ok(Some(true)) => Interruption::Cancel,
        _ => Interruption::HandOver,
    }
}

fn failure(error: StepError) -> ActivityError {
    match error {
        StepError::Retryable(reason) => ApplicationFailure::new(reason),
        StepError::Permanent(reason) => ApplicationFailure::non_retryable(reason),
    }
    .into()
}
