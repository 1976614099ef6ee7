//! The loop itself. A run is a series of steps, and each is decided from the log alone.

mod ask;
mod budget;
mod calls;
mod checks;
mod compaction;
mod contain;
mod direct;
mod end;
mod execute;
mod gate;
mod lifecycle;
mod recap;

use std::sync::{Arc, LazyLock};

use tokio::sync::OwnedMutexGuard;

use end::End;
pub(crate) use lifecycle::{close, compact, drive};

use crate::agent::Setup;
use crate::hook::Prompt;
use crate::session::{Due, Entry, Journal, Progress};
use crate::{Message, RunContext, RunHandle, Status};

struct Engine {
    setup: Arc<Setup>,
    run: RunContext,
    handle: RunHandle,
    journal: OwnedMutexGuard<Journal>,
    deadline: Option<tokio::time::Instant>,
    /// After a compaction that left the window full, none is tried until the request is this large.
    compact_again_at: u64,
    /// The provider's tokens for each of the counter's, as of the last compaction.
    token_scale: f64,
    has_warned_of_usage: bool,
    one_step: bool,
}

/// `Err` ends the run, in whatever way.
type Step<T = ()> = Result<T, End>;

impl Engine {
    async fn run(&mut self) -> End {
        loop {
            match self.step().await {
                Err(end) => return end,
                Ok(()) if self.one_step => return End::new(Status::Suspended, ""),
                Ok(()) => {}
            }
        }
    }

    async fn step(&mut self) -> Step {
        self.pause_for_reader().await?;
        if self.journal.state.batch.is_some() {
            return self.run_calls().await;
        }
        if let Some(message) = self.handle.steering() {
            return self.hear(message).await;
        }
        match self.progress().due {
            Due::Until if !self.setup.until.is_empty() => self.check(false).await,
            Due::Until | Due::Model | Due::Reply => self.ask_model().await,
            Due::Checks => self.check(true).await,
            Due::End(status) if status.is_done() && self.handle.has_more_or_close() => Ok(()),
            Due::End(Status::Refused) => {
                Err(End::new(Status::Refused, "the model declined the task"))
            }
            Due::End(status) => Err(End::new(status, "")),
        }
    }

    fn progress(&self) -> &Progress {
        static NOT_STARTED: LazyLock<Progress> = LazyLock::new(Progress::default);
        self.journal.state.run.as_ref().unwrap_or(&NOT_STARTED)
    }

    /// Lets the reader and other tasks catch up, then ends the run if anyone has asked for that.
    async fn pause_for_reader(&self) -> Step {
        self.run.events().drained().await;
        tokio::task::coop::consume_budget().await;
        self.may_go_on()
    }

    fn may_go_on(&self) -> Step {
        if self.run.is_cancelled() || self.is_out_of_time() {
            return Err(contain::Interrupted.into());
        }
        self.run.halted().map_or(Ok(()), |reason| Err(End::new(Status::Halted, reason)))
    }

    fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| tokio::time::Instant::now() >= deadline)
    }

    /// Takes a steering message or a follow-up into the conversation.
    async fn hear(&mut self, message: Message) -> Step {
        match self.screen(message).await? {
            Ok(message) => self.journal.append([Entry::Message { message }]).await?,
            Err(denial) => self.run.warn(denial),
        }
        self.handle.delivered();
        Ok(())
    }

    /// The user's message as the hooks leave it, or why it may not be sent.
    async fn screen(&self, message: Message) -> Step<Result<Message, String>> {
        let mut prompt = Prompt { run: self.run.clone(), message, denial: None };
        self.hooks(&mut prompt).await?;
        Ok(match prompt.denial {
            Some(reason) => Err(format!("a hook refused the prompt: {reason}")),
            None if prompt.message.is_prompt() => Ok(prompt.message),
            None => Err("a hook left the prompt empty".into()),
        })
    }
}
