//! Edits of the history: the compactor's, and the loop's own for pictures that a provider refuses.

use super::contain::catch;
use super::{Engine, Step};
use crate::compact::{Compaction, HistoryEdit, Trigger};
use crate::hook::BeforeCompact;
use crate::message::{Block, Role};
use crate::model::{ModelError, ModelInfo};
use crate::session::Entry;
use crate::tool::pager::recalled;
use crate::{BoxError, Failure, unix_millis};

impl Engine {
    fn compaction(&self, model: &ModelInfo, trigger: Trigger) -> Compaction {
        let state = &self.journal.state;
        let idle_ms = state.cached_at_ms.map_or(0, |then| unix_millis().saturating_sub(then));
        Compaction {
            request: self.request(self.setup.settings.clone()),
            model: self.setup.model.clone(),
            info: model.clone(),
            counter: self.setup.counter.clone(),
            sources: state.history.sources().clone(),
            prefix_tokens: self.setup.prefix_tokens(),
            tokens: self.request_tokens(),
            is_cold: u128::from(idle_ms) > model.cache_life.as_millis(),
            trigger,
        }
    }

    /// Compacts if that is due. Says whether it freed anything.
    pub(super) async fn compact(&mut self, model: &ModelInfo, trigger: Trigger) -> Step<bool> {
        let history = self.compaction(model, trigger);
        let may_try = history.trigger != Trigger::Turn || history.tokens >= self.compact_again_at;
        if !may_try || !catch(|| self.setup.compactor.is_due(&history)).unwrap_or(history.is_full())
        {
            return Ok(false);
        }
        let freed = self.shorten(&history).await?.unwrap_or_else(|error| {
            self.run.warn(format!("the history was not compacted: {error}"));
            0
        });
        // What did not help is not tried again until there is more to work with, or no other way.
        let after = self.compaction(model, Trigger::Turn);
        let next_try = after
            .tokens
            .saturating_add(model.context_window / 20)
            .min(model.context_window.saturating_add(1));
        self.compact_again_at = if after.is_full() || freed == 0 { next_try } else { 0 };
        Ok(freed > 0)
    }

    /// No request over the window is sent: some servers would cut it without a word.
    pub(super) async fn fit_to_window(&mut self, model: &ModelInfo) -> Step {
        const MOST_ROUNDS: usize = 3;
        for round in 0.. {
            let (tokens, window) = (self.request_tokens(), model.context_window);
            if tokens <= window {
                break;
            }
            if round == MOST_ROUNDS || !self.compact(model, Trigger::Turn).await? {
                return Err(Failure::TooLong {
                    tokens,
                    prefix_tokens: self.setup.prefix_tokens(),
                    window,
                }
                .into());
            }
        }
        Ok(())
    }

    pub(super) async fn compact_by_hand(&mut self, instructions: String) -> Step<u64> {
        if self.journal.state.batch.is_some() {
            return Err(
                Failure::NotCompacted("its run has calls open; resume it first".into()).into()
            );
        }
        if self.journal.state.history.messages().is_empty() {
            return Ok(0);
        }
        self.log_prefix().await?;
        let history = self.compaction(&self.setup.model.info(), Trigger::Manual(instructions));
        Ok(self
            .shorten(&history)
            .await?
            .map_err(|error| Failure::NotCompacted(error.to_string()))?)
    }

    /// Gets an edit from the compactor, checks it and logs it. Gives the tokens freed.
    async fn shorten(&mut self, history: &Compaction) -> Step<Result<u64, BoxError>> {
        let (edit, after) = match self
            .propose(history)
            .await?
            .and_then(|edit| history.after(&edit).map(|after| (edit, after)))
        {
            Ok(proposal) => proposal,
            Err(error) => return Ok(Err(error)),
        };
        let count = |history: &Compaction| self.setup.counter.messages(history.messages());
        let freed =
            (count(history).saturating_sub(count(&after)) as f64 * history.scale()).ceil() as u64;
        if freed == 0 {
            return Ok(Ok(0));
        }
        if !self.run.session().is_stored() {
            // With no log to read them from again, the originals are kept in memory.
            for (id, message) in edit
                .shortened()
                .filter_map(|at| history.recall_id(at).zip(history.messages().get(at)))
            {
                self.run.session().attach(&id, recalled(message).into_bytes()).await?;
            }
        }
        self.recap(history.messages(), after.messages());
        self.token_scale = history.scale();
        self.log_edit(edit, freed).await.map(|()| Ok(freed))
    }

    async fn propose(&self, history: &Compaction) -> Step<Result<HistoryEdit, BoxError>> {
        self.run.meter().catch_up(self.progress().spend);
        let instructions = history.instructions().map(str::to_owned);
        let mut event = BeforeCompact {
            run: self.run.clone(),
            tokens: history.tokens,
            instructions,
            denial: None,
        };
        for hook in &self.setup.hooks {
            if let Err(failure) = self.try_hook(&**hook, &mut event).await? {
                return Ok(Err(failure.into()));
            }
        }
        if let Some(reason) = event.denial {
            return Ok(Err(format!("a hook refused: {reason}").into()));
        }
        let proposal = self
            .wait(self.setup.limits.model_time, async {
                self.setup.compactor.compact(history).await
            })
            .await?;
        Ok(proposal.unwrap_or_else(|fault| Err(format!("the compactor {fault}").into())))
    }

    async fn log_edit(&mut self, edit: HistoryEdit, freed_tokens: u64) -> Step {
        self.journal.append([Entry::Compacted { edit, freed_tokens }]).await?;
        if self.run.session().is_stored() {
            self.journal.checkpoint().await?;
            // The log has them all, so memory need not.
            let state = &mut self.journal.state;
            if let Some(added) = &mut state.added {
                let surplus = added.len().saturating_sub(state.history.messages().len());
                let whole_turns = added
                    .iter()
                    .skip(surplus)
                    .take_while(|message| message.role() == Role::Tool)
                    .count();
                added.drain(..surplus + whole_turns);
            }
        }
        Ok(())
    }

    /// A picture that the provider refuses would fail every later request. Those since the last
    /// reply are the suspects, or all of them if the error speaks of images.
    pub(super) async fn drop_images(&mut self, error: &ModelError) -> Step<bool> {
        let messages = self.journal.state.history.messages().clone();
        let last_reply = messages.iter().rposition(|message| message.role() == Role::Assistant);
        let first_suspect =
            last_reply.filter(|_| !error.to_string().to_lowercase().contains("image")).unwrap_or(0);
        let mut edit = HistoryEdit::new();
        for (at, message) in messages.iter().enumerate().skip(first_suspect) {
            let plain = message.with_content(message.content().iter().map(without_images));
            if plain != *message {
                edit = edit.replace(at..at + 1, [plain]);
            }
        }
        if edit.is_empty() {
            return Ok(false);
        }
        self.run.warn(format!("images were taken out of the conversation, as the provider refused the request: {error}"));
        let after = edit.applied_to(&messages).unwrap_or_default();
        let freed_tokens = self
            .setup
            .counter
            .messages(&messages)
            .saturating_sub(self.setup.counter.messages(&after));
        self.log_edit(edit, freed_tokens).await.map(|()| true)
    }
}

fn without_images(block: &Block) -> Block {
    match block {
        Block::Image(_) => {
            Block::text("[An image was here, but the model's provider did not accept it.]")
        }
        Block::Result(result) => {
            let mut result = result.clone();
            result.content = result.content.iter().map(without_images).collect();
            Block::Result(result)
        }
        other => other.clone(),
    }
}
