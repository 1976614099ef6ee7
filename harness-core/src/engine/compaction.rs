//! Edits of the history: the compactor's, and the loop's own for pictures that a provider refuses.

use super::contain::catch;
use super::{Engine, Step};
use crate::compact::{Compaction, HistoryEdit};
use crate::hook::BeforeCompact;
use crate::message::{Block, Role};
use crate::model::{ModelError, ModelInfo};
use crate::session::Entry;
use crate::{BoxError, Message};

impl Engine {
    /// Compacts if that is due, or if the provider `refused` the request. Says whether it freed anything.
    pub(super) async fn compact(&mut self, model: &ModelInfo, refused: bool) -> Step<bool> {
        let tokens = self.request_tokens();
        let history = Compaction {
            request: self.request(self.setup.settings.clone()),
            model: model.clone(),
            tokens,
            refused,
        };
        let may_try = refused || tokens >= self.compact_again_at;
        if !may_try || !catch(|| self.setup.compactor.is_due(&history)).unwrap_or(history.is_full())
        {
            return Ok(false);
        }
        let proposal = self.propose(&history).await?;
        let has_freed = match proposal
            .and_then(|edit| Ok((freed_tokens(&edit, history.messages())?, edit)))
        {
            Ok((0, _)) => false,
            Ok((freed_tokens, edit)) => self.log_edit(edit, freed_tokens).await.map(|()| true)?,
            Err(error) => {
                self.run.warn(format!("the history was not compacted: {error}"));
                false
            }
        };
        let after = Compaction { tokens: self.request_tokens(), refused: false, ..history };
        let is_stuck = after.is_full() || !has_freed;
        self.compact_again_at =
            if is_stuck { after.tokens.saturating_add(model.context_window / 20) } else { 0 };
        Ok(has_freed)
    }

    async fn propose(&self, history: &Compaction) -> Step<Result<HistoryEdit, BoxError>> {
        let mut event =
            BeforeCompact { run: self.run.clone(), tokens: history.tokens, denial: None };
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
        let freed_tokens = freed_tokens(&edit, &messages).unwrap_or_default();
        self.log_edit(edit, freed_tokens).await.map(|()| true)
    }
}

fn freed_tokens(edit: &HistoryEdit, messages: &[Message]) -> Result<u64, BoxError> {
    let tokens = |messages: &[Message]| messages.iter().map(Message::estimated_tokens).sum::<u64>();
    Ok(tokens(messages).saturating_sub(tokens(&edit.applied_to(messages)?)))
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
