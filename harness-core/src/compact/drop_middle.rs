use async_trait::async_trait;

use super::{Compaction, Compactor, HistoryEdit};
use crate::message::Role;
use crate::{BoxError, Message};

const MARKER: &str =
    "[Earlier turns were dropped to make room. Look again at anything from them that you need.]";

/// The default compactor, which needs no model. It drops the oldest turns until the request is
/// down to its [target](Compaction::target_tokens). What came before the first reply, the user's
/// own words and the last turn always stay.
#[derive(Clone, Copy, Debug, Default)]
pub struct DropMiddle;

#[async_trait]
impl Compactor for DropMiddle {
    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        let messages = history.messages();
        let is_reply = |message: &Message| message.role() == Role::Assistant;
        let is_marker = |message: &Message| message.is_note() && message.text() == MARKER;
        let start = messages.iter().position(|message| is_reply(message) || is_marker(message));
        let (Some(start), Some(last_turn)) = (start, messages.iter().rposition(is_reply)) else {
            return Ok(HistoryEdit::new());
        };

        // Estimates err high, so they are scaled to the size that the provider counted.
        let estimated: u64 = messages.iter().map(Message::estimated_tokens).sum();
        let excess = history.tokens().saturating_sub(history.target_tokens());
        let mut to_free =
            excess.saturating_mul(estimated.max(history.tokens())) / history.tokens().max(1);

        let mut edit = HistoryEdit::new();
        for (at, message) in messages.iter().enumerate().take(last_turn).skip(start) {
            if to_free == 0 && message.role() != Role::Tool {
                break;
            }
            if (message.role() == Role::User && !message.is_note()) || is_marker(message) {
                continue;
            }
            to_free = to_free.saturating_sub(message.estimated_tokens());
            edit = edit.replace(at..at + 1, (at == start).then(|| Message::note(MARKER)));
        }
        Ok(edit)
    }
}
