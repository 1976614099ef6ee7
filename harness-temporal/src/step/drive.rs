//! Runs the loop for an attempt, and passes on what interrupts it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use harness_core::session::SessionError;
use harness_core::{EventKind, Failure, Message, Outcome, RunError, Status, Task};

use super::{Attempt, Interruption, StepError, shorten};

const PREPARE_TIME: Duration = Duration::from_secs(120);
/// What a run whose time ran out between steps is given to log that.
const LAST_MOMENT: Duration = Duration::from_secs(1);

impl Attempt<'_> {
    /// Does the step within what is left of the limit on time, and gives that limit too.
    pub(super) async fn advance(
        &mut self,
        prompt: Option<Message>,
        steering: Option<Message>,
        spent: Duration,
    ) -> Result<(Outcome, Option<Duration>), StepError> {
        let limit = Arc::new(OnceLock::new());
        let whole = limit.clone();
        let task = self.prepared(prompt).await?.one_step().limits(move |limits| {
            limits.time = limits.time.map(|time| whole.get_or_init(|| time).saturating_sub(spent));
        });
        let outcome = self.watch(task, steering, None).await?;
        Ok((outcome, limit.get().copied()))
    }

    /// Logs the end of a run that is cancelled or out of time. The loop ends only a run that it has
    /// started, so this starts it once more and stops it before its first step.
    pub(super) async fn end(
        &mut self,
        prompt: Option<Message>,
        status: Status,
    ) -> Result<Outcome, StepError> {
        // A `prepare` that keeps failing must not keep a run from ending.
        let task = self.prepared(prompt.clone()).await.unwrap_or_else(|_| self.task(prompt));
        let time = (status == Status::MaxTime).then_some(LAST_MOMENT);
        self.watch(task.limits(move |limits| limits.time = time), None, Some(status)).await
    }

    fn task(&self, prompt: Option<Message>) -> Task {
        prompt.map_or_else(|| Task::resume(self.session), Task::new).session(self.session)
    }

    async fn prepared(&mut self, prompt: Option<Message>) -> Result<Task, StepError> {
        let info = self.session.context().info().clone();
        let prepared = (self.runner.prepare)(self.task(prompt), info);
        let failure = tokio::select! {
            prepared = tokio::time::timeout(PREPARE_TIME, prepared) => match prepared {
                Ok(Ok(task)) => return Ok(task.session(self.session)),
                Ok(Err(error)) => error.to_string(),
                Err(_) => format!("it took over {PREPARE_TIME:?}"),
            },
            Ok(_) = &mut self.interruption => "it was interrupted".into(),
        };
        Err(StepError::Retryable(shorten(&format!(
            "the worker could not prepare the run: {failure}"
        ))))
    }

    async fn watch(
        &mut self,
        task: Task,
        steering: Option<Message>,
        end_as: Option<Status>,
    ) -> Result<Outcome, StepError> {
        let mut run = self.runner.agent.run(task);
        let handle = run.handle();
        if let Some(Err(error)) = steering.map(|message| handle.steer(message)) {
            tracing::warn!(%error, "a steering message was dropped");
        }
        loop {
            let event = tokio::select! {
                event = run.next() => event,
                Ok(interruption) = &mut self.interruption => match interruption {
                    Interruption::Cancel => {
                        handle.cancel();
                        continue;
                    }
                    Interruption::HandOver => {
                        return Err(StepError::Retryable("the worker gave the step up".into()));
                    }
                },
            };
            let Some(event) = event else { break };
            // The run waits for its reader, so it does nothing in the meantime.
            match (&event.kind, end_as) {
                (EventKind::Started { .. }, Some(Status::MaxTime)) => {
                    tokio::time::sleep(LAST_MOMENT).await
                }
                (EventKind::Started { .. }, Some(_)) => handle.cancel(),
                (EventKind::Ended { .. }, _) if !event.logged => continue,
                (EventKind::Ended { .. }, _) => self.has_ended = true,
                _ => {}
            }
            (self.runner.on_event)(&event);
        }
        run.await.or_else(|error| match is_the_stores_fault(&error) {
            true => Err(StepError::Retryable(shorten(&error.to_string()))),
            false => Ok(error.into_outcome()),
        })
    }
}

fn is_the_stores_fault(error: &RunError) -> bool {
    matches!(
        error.failure(),
        Some(Failure::Session(SessionError::Store(_) | SessionError::Closed { .. }))
    )
}
