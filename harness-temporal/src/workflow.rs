//! The workflow: it orders the steps and holds the signals that wait for one.
//!
//! Running workflows replay this code, so what it asks of Temporal, and in what order, is part of
//! the stored format.

use std::mem::take;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use harness_core::Status;
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ContinueAsNewOptions,
    MemoValue, SyncWorkflowContext, WorkflowCancellationToken, WorkflowContext,
    WorkflowContextView, WorkflowResult,
};

use crate::activities::Activities;
use crate::wire::{Ending, LAST_PAUSE, LetterId, Pause, Progress, Report, Step, Tidy};

/// Events in one history: about 80 steps. A worker that takes a run over replays them all.
const HISTORY_LENGTH: u32 = 500;
/// Only a backstop: the loop limits what a step does, and heartbeats show that its worker lives.
const STEP_TIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// With `LONGEST_BACKOFF`, about an hour.
const STEP_ATTEMPTS: u32 = 360;
const TIDY_TIME: Duration = Duration::from_secs(600);
const TIDY_ATTEMPTS: u32 = 10;
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

#[workflow]
pub(crate) struct RunWorkflow {
    progress: Progress,
}

type Context = WorkflowContext<RunWorkflow>;

#[workflow_methods]
impl RunWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, progress: Progress) -> Self {
        Self { progress }
    }

    #[run(name = "harness.run.v1")]
    pub(crate) async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<Ending> {
        let last = loop {
            if context.cancellation_token().is_cancelled() {
                context.state_mut(|run| run.progress.cancelled = true);
            }
            let progress = context.state(|run| run.progress.clone());
            if is_long(context) {
                context.continue_as_new(progress.clone(), ContinueAsNewOptions::default())?;
            }
            if let Some(report) = progress.pause().filter(|_| !should_wake(&progress)) {
                sleep(context, report.clone()).await?;
                continue;
            }
            match advance(context, progress).await {
                Ok(report) if matches!(report.status, Status::Suspended | Status::Paused) => {}
                last => break last,
            }
        };
        let undelivered = empty_inbox(context).await;
        Ok(Ending { report: last?, undelivered })
    }

    #[signal(name = "harness.answer")]
    pub(crate) fn answer(&mut self, _: &mut SyncWorkflowContext<Self>, letter: LetterId) {
        if !self.progress.answers.contains(&letter) {
            self.progress.answers.push(letter);
        }
    }

    #[signal(name = "harness.steer")]
    pub(crate) fn steer(&mut self, _: &mut SyncWorkflowContext<Self>, letter: LetterId) {
        self.progress.steering.push(letter);
    }

    #[signal(name = "harness.cancel")]
    pub(crate) fn cancel(&mut self, _: &mut SyncWorkflowContext<Self>) {
        self.progress.cancelled = true;
    }
}

fn is_long(context: &Context) -> bool {
    context.history_length() >= HISTORY_LENGTH || context.continue_as_new_suggested()
}

/// Steering does not wake a paused run: the model is not asked until each call has its result.
fn should_wake(progress: &Progress) -> bool {
    progress.cancelled || !progress.answers.is_empty()
}

async fn sleep(context: &Context, report: Report) -> WorkflowResult<()> {
    let pause = Pause { execution: context.run_id().to_owned(), report };
    context.upsert_memo([(LAST_PAUSE, Some(MemoValue::new(pause)))])?;
    // An error is Temporal's own request to cancel, which the caller looks for.
    let _ = context.wait_condition(|run| should_wake(&run.progress) || is_long(context)).await;
    Ok(())
}

/// Does one step, and removes the letters that it used.
async fn advance(context: &Context, progress: Progress) -> Result<Report, ActivityExecutionError> {
    let step = Step {
        after_pause: progress.pause().is_some(),
        since: progress.last.map_or(0, |report| report.to),
        run: progress.run,
        number: progress.step,
        answers: progress.answers,
        steering: progress.steering.into_iter().next(),
        cancel: progress.cancelled,
    };
    let heartbeat_timeout = Duration::from_millis(progress.heartbeat_timeout_ms);
    let report = match execute(context, step.clone(), heartbeat_timeout).await {
        // Cancelled while no worker had it, or cut short. The log must still get its ending.
        Err(_) if !step.cancel && is_cancelled(context) => {
            execute(context, Step { cancel: true, ..step.clone() }, heartbeat_timeout).await
        }
        report => report,
    }?;

    let mut used = Vec::from_iter((step.number == 0).then_some(step.run.start));
    context.state_mut(|RunWorkflow { progress }| {
        used.extend(progress.answers.drain(..step.answers.len()));
        used.extend(progress.steering.drain(..usize::from(report.steered)));
        progress.last = Some(report.clone());
        progress.step += 1;
    });
    if !used.is_empty() {
        tidy(context, used, Vec::new()).await;
    }
    Ok(report)
}

fn is_cancelled(context: &Context) -> bool {
    context.cancellation_token().is_cancelled() || context.state(|run| run.progress.cancelled)
}

async fn execute(
    context: &Context,
    step: Step,
    heartbeat_timeout: Duration,
) -> Result<Report, ActivityExecutionError> {
    let (token, ends_the_run) = (WorkflowCancellationToken::new(), step.cancel);
    let options = ActivityOptions::with_start_to_close_timeout(STEP_TIME)
        .heartbeat_timeout(heartbeat_timeout)
        .retry_policy(retries(STEP_ATTEMPTS))
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(token.clone())
        .build();
    let activity = pin!(context.execute_activity(Activities::step, step, options));
    if ends_the_run {
        return activity.await;
    }
    match select(activity, pin!(context.wait_condition(|run| run.progress.cancelled))).await {
        Either::Left((report, _)) => report,
        Either::Right((_, activity)) => {
            token.cancel();
            activity.await
        }
    }
}

/// Gives the steering that came too late. More can come while that is being put away.
async fn empty_inbox(context: &Context) -> Vec<LetterId> {
    let mut all = Vec::new();
    loop {
        let (answers, steering) = context.state_mut(|RunWorkflow { progress }| {
            (take(&mut progress.answers), take(&mut progress.steering))
        });
        if answers.is_empty() && steering.is_empty() {
            return all;
        }
        all.extend(steering.clone());
        tidy(context, answers, steering).await;
    }
}

async fn tidy(context: &Context, discard: Vec<LetterId>, undelivered: Vec<LetterId>) {
    let run = context.state(|run| run.progress.run.clone());
    let options = ActivityOptions::with_start_to_close_timeout(TIDY_TIME)
        .heartbeat_timeout(Duration::from_millis(
            context.state(|run| run.progress.heartbeat_timeout_ms),
        ))
        .retry_policy(retries(TIDY_ATTEMPTS))
        .cancellation_token(WorkflowCancellationToken::new())
        .build();
    let tidy = Tidy { run, discard, undelivered };
    // A letter that stays behind harms no run, and the history shows the failure.
    let _ = context.execute_activity(Activities::tidy, tidy, options).await;
}

fn retries(attempts: u32) -> RetryPolicy {
    // Gently, as most often a dead worker's lease is about to lapse.
    RetryPolicy::builder()
        .backoff_coefficient(1.2)
        .maximum_interval(LONGEST_BACKOFF)
        .maximum_attempts(attempts)
        .build()
}
