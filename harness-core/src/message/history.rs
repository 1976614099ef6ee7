//! What can be asked of a whole conversation: whether a provider would take it, and where its
//! replies are.

use super::{Block, Message, Role};

/// A list of messages that a provider would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("message {index} {problem}")]
pub struct InvalidHistory {
    index: usize,
    problem: String,
}

/// Checks that no message is empty, and that each call is followed directly by its one result.
pub fn check_history(messages: &[Message]) -> Result<(), InvalidHistory> {
    let mut open_calls: Vec<&str> = Vec::new();
    let mut asked_at = 0;
    let invalid = |index, problem| Err(InvalidHistory { index, problem });
    for (index, message) in messages.iter().enumerate() {
        if message.role() == Role::Tool {
            let answers = |id: &&str| message.result().is_some_and(|result| result.id == **id);
            match open_calls.iter().position(answers) {
                Some(found) => open_calls.remove(found),
                None => return invalid(index, "is not the one result of an open call".into()),
            };
            continue;
        }
        if !open_calls.is_empty() {
            break;
        }
        let misplaced = |block: &Block| match block {
            Block::Call(_) => message.role() != Role::Assistant,
            other => matches!(other, Block::Result(_)),
        };
        if message.content().iter().any(misplaced) {
            return invalid(index, "holds a call or a result that its role cannot have".into());
        }
        let has_provider_block = message.content().iter().any(|b| matches!(b, Block::Opaque(_)));
        if message.is_blank() && !has_provider_block {
            return invalid(index, "is empty".into());
        }
        open_calls.extend(message.calls().map(|call| call.id.as_str()));
        asked_at = index;
    }
    match open_calls.first() {
        Some(id) => invalid(asked_at, format!("has a call {id:?} that no result follows")),
        None => Ok(()),
    }
}

pub(crate) fn first_reply(messages: &[Message]) -> Option<usize> {
    messages.iter().position(|message| message.role() == Role::Assistant)
}

pub(crate) fn last_reply(messages: &[Message]) -> Option<usize> {
    messages.iter().rposition(|message| message.role() == Role::Assistant)
}

/// The messages after the last reply, with their places.
pub(crate) fn unanswered(messages: &[Message]) -> impl Iterator<Item = (usize, &Message)> {
    messages.iter().enumerate().skip(last_reply(messages).map_or(0, |at| at + 1))
}
