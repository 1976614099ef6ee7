//! What follows a request that got no reply.

use super::Turn;
use super::compaction::{compact, log_edit};
use crate::compact::{HistoryEdit, Trigger};
use crate::engine::{End, Step};
use crate::message::{Block, Role};
use crate::model::{ModelError, ModelErrorKind};
use crate::{EventKind, Status};

/// Goes on if the history could be changed so that the next request may succeed.
pub(super) async fn recover(turn: &mut Turn<'_>, error: ModelError) -> Step {
    turn.journal.flush().await?;
    let may_succeed = match error.kind() {
        ModelErrorKind::Refusal => return Err(End::new(Status::Refused, error.to_string())),
        ModelErrorKind::TokenBudget => return Err(End::new(Status::MaxTokens, error.to_string())),
        ModelErrorKind::CostBudget => return Err(End::new(Status::MaxCost, error.to_string())),
        ModelErrorKind::ContextTooLong => compact(turn, Trigger::Refused).await?,
        ModelErrorKind::BadRequest => drop_images(turn, &error).await?,
        _ => false,
    };
    if !may_succeed {
        return Err(error.into());
    }
    turn.scope.run.emit(|| EventKind::Retry { reason: error.to_string() });
    Ok(())
}

/// A picture that the provider refuses would fail every later request. Those since the last
/// reply are the suspects, or all of them if the error speaks of images.
async fn drop_images(turn: &mut Turn<'_>, error: &ModelError) -> Step<bool> {
    let messages = turn.journal.state.history.messages().clone();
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
    turn.scope.run.warn(format!(
        "images were taken out of the conversation, as the provider refused the request: {error}"
    ));
    let (after, counter) =
        (edit.applied_to(&messages).unwrap_or_default(), &turn.scope.setup.counter);
    let freed_tokens = counter.messages(&messages).saturating_sub(counter.messages(&after));
    log_edit(turn, edit, freed_tokens).await.map(|()| true)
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
