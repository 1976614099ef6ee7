//! A reply that takes several requests. Gemini stops a long one at `CONTINUATION`, and goes on when
//! it gets the same request again with a token.

use harness_core::__private::is_accounted_for;
use harness_core::message::{Block, Role};
use harness_core::model::{Delta, ModelError, Reply, Request, StopReason};
use harness_core::{Message, Model};

use crate::wire::CONTINUATION;

/// The most requests for one reply. It then counts as cut short.
const MOST_PIECES: usize = 32;

/// Asks until the reply is whole. Each piece is retried, and reserves from the budget, by itself.
pub(crate) async fn whole_reply(model: &impl Model, request: Request) -> Result<Reply, ModelError> {
    let mut reply = model.respond(request.clone()).await?;
    let mut tokens = Vec::new();
    while let Some(token) = take_token(&mut reply) {
        if tokens.contains(&token) || tokens.len() + 1 == MOST_PIECES {
            return Ok(reply.with_stop(StopReason::MaxTokens));
        }
        tokens.push(token.clone());
        let (reader, so_far) = (request.clone(), reply.message.text());
        let next = request.clone().and_message(Message::new(Role::Assistant, [token]));
        let next = next.with_listener(move |delta| {
            reader.emit(delta);
            // A retry voids all that the reader has, yet the earlier pieces stand.
            if matches!(delta, Delta::Retry(_)) && !so_far.is_empty() {
                reader.emit(Delta::Text(&so_far));
            }
        });
        let mut piece = model.respond(next).await?;
        let blocks = reply.message.content().iter().chain(piece.message.content());
        piece.message = piece.message.with_content(blocks.cloned());
        // A run has counted the earlier pieces, and reads the size of its context from the last.
        if !is_accounted_for(&request) {
            if let Some(earlier) = reply.usage {
                *piece.usage.get_or_insert_default() += earlier;
            }
            piece.cost = piece.cost.zip(reply.cost).map(|(last, rest)| last + rest);
        }
        piece.searches.splice(..0, reply.searches);
        piece.citations.splice(..0, reply.citations);
        reply = piece;
    }
    Ok(reply)
}

fn take_token(reply: &mut Reply) -> Option<Block> {
    let (last, rest) = reply.message.content().split_last()?;
    let is_token = matches!(last, Block::Opaque(data) if data.value.get(CONTINUATION).is_some());
    let token = (is_token && reply.stop == StopReason::Paused).then(|| last.clone())?;
    reply.message = reply.message.with_content(rest.iter().cloned());
    Some(token)
}
