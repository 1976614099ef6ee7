//! The step that gives each call of a reply its one result.
//!
//! Calls pass the gate in the model's order and gather in a wave, which runs when the next call
//! conflicts with it. A call is thus judged on the world that the calls before it left.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::execute::{Executed, Finished, Ready, execute, finalise};
use super::gate::Verdict;
use super::{End, Engine, Step};
use crate::message::{CallResult, CallStatus, ToolCall};
use crate::session::batch::{Batch, INTERRUPTED, NOT_STARTED, Standing};
use crate::session::{CallRef, Entry, PendingCall};
use crate::store::StoreError;
use crate::text::shorten;
use crate::{BuildError, Effects, Status};

const REPEATING: &str = "You are repeating calls and getting the same results. Try something else, or say what is in your way.";

/// Calls that may run, and that do not conflict with each other.
pub(super) type Wave = Vec<Ready>;

impl Engine {
    pub(super) async fn run_calls(&mut self) -> Step {
        let mut wave = Wave::new();
        // Calls that may run, but only after one that waits for an answer.
        let mut held: Vec<Effects> = Vec::new();
        for (at, call) in self.batch().map(Batch::open_calls).unwrap_or_default() {
            let Some(standing) = self.batch().map(|batch| batch.standing(at)) else { break };
            match standing {
                Standing::Waiting => {}
                Standing::Settled(status, text) => self.settle(at, &call, status, &text).await?,
                Standing::Supplied(pending, status, output) => {
                    let result =
                        finalise(&self.setup, &self.run, at, pending, status, output).await;
                    self.log_result(result).await?;
                }
                Standing::Open(approved) => {
                    match self.gate(at, &call, approved, &mut wave).await? {
                        // It may not run again, but it did run before a crash.
                        Verdict::Refuse(..) if self.has_started(at) => {
                            self.settle(at, &call, CallStatus::Interrupted, INTERRUPTED).await?
                        }
                        Verdict::Refuse(status, text) => {
                            self.settle(at, &call, status, &text).await?
                        }
                        Verdict::Pause(pending) => self.pause(at, pending).await?,
                        Verdict::Run(ready) if self.must_wait(&ready, &held) => {
                            held.push(ready.effects)
                        }
                        Verdict::Run(ready) => wave.push(ready),
                    }
                }
            }
        }
        self.run_wave(&mut wave).await?;
        if self.batch().is_some() {
            return Err(End::new(Status::Paused, "calls are waiting for an answer"));
        }
        if self.progress().repeats == (self.setup.limits.repeats / 2).max(1) {
            self.run.add_context(REPEATING);
            self.run.warn("the model is repeating its calls and getting the same results");
        }
        Ok(self.journal.flush().await?)
    }

    fn batch(&self) -> Option<&Batch> {
        self.journal.state.batch.as_ref()
    }

    fn has_started(&self, at: CallRef) -> bool {
        self.batch().is_some_and(|batch| batch.has_started(at))
    }

    fn must_wait(&self, ready: &Ready, held: &[Effects]) -> bool {
        let earlier = self
            .batch()
            .into_iter()
            .flat_map(Batch::waiting)
            .filter(|(at, _)| at.index < ready.at.index);
        earlier
            .map(|(_, pending)| &pending.effects)
            .chain(held)
            .any(|effects| effects.conflicts_with(&ready.effects))
    }

    /// Logs the wave's intents, runs its calls together, and logs each result as it comes.
    pub(super) async fn run_wave(&mut self, wave: &mut Wave) -> Step {
        if wave.is_empty() {
            return Ok(());
        }
        self.may_go_on()?;
        self.journal.append(wave.iter().map(Ready::intent)).await?;
        self.run.events().drained().await;

        let (setup, run) = (self.setup.clone(), self.run.clone());
        let mut running: FuturesUnordered<_> =
            wave.drain(..).map(|ready| execute(&setup, &run, ready)).collect();
        let mut first_end = Ok(());
        while let Some(executed) = running.next().await {
            let logged = match executed {
                Executed::Later(at, pending) => self.pause(at, pending).await,
                Executed::Finished(result, fatal) => {
                    let logged = self.log_result(result).await.map_err(End::from);
                    logged.and(fatal.map_or(Ok(()), |failure| Err(failure.into())))
                }
            };
            first_end = first_end.and(logged);
        }
        first_end.and_then(|()| self.may_go_on())
    }

    async fn pause(&mut self, call: CallRef, pending: PendingCall) -> Step {
        if !self.run.session().is_stored() {
            return Err(BuildError::PauseWithoutSession(pending.tool).into());
        }
        Ok(self.journal.append([Entry::Pending { call, pending }]).await?)
    }

    async fn settle(
        &mut self,
        at: CallRef,
        call: &ToolCall,
        status: CallStatus,
        text: &str,
    ) -> Result<(), StoreError> {
        let result = CallResult::new(call, status, shorten(text, self.setup.limits.result_chars));
        self.log_result(Finished { at, result, kept: None }).await
    }

    async fn log_result(&mut self, finished: Finished) -> Result<(), StoreError> {
        let Finished { at, mut result, kept } = finished;
        // Providers pair a result with its call by the name that the model used.
        result.name = self.batch().map_or(result.name, |batch| batch.called_as(at).into());
        self.journal.append([Entry::Result { call: at, message: result.into(), kept }]).await
    }

    /// The run is ending, so its history must be made whole. Questions that were put to someone
    /// outside stay open, along with the calls behind them.
    pub(super) async fn settle_open_calls(&mut self) -> Result<(), StoreError> {
        for (at, call) in self
            .batch()
            .filter(|batch| !batch.has_asked())
            .map(Batch::open_calls)
            .unwrap_or_default()
        {
            match self.has_started(at) {
                true => self.settle(at, &call, CallStatus::Interrupted, INTERRUPTED).await?,
                false => self.settle(at, &call, CallStatus::NotStarted, NOT_STARTED).await?,
            }
        }
        Ok(())
    }
}
