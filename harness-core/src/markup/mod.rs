//! Markup that leaks. An open model writes its thinking and its calls in markup of its own, which
//! the server is meant to parse. When the server fails to, the markup arrives as the reply's text.
//!
//! Thinking is moved to where it belongs. A call is taken out and never run, since text that only
//! looks like a call may have been copied from anywhere. One [`Scanner`] serves the stream and the
//! whole reply, and holds text back until it can tell, so how the text is split changes nothing.
//!
//! The `scanner` knows `thinking` and `calls` by their markup, and `bare` calls by their shape.
//! `quoting` exempts code and quotations, `lookahead` reads text that has not all come, and
//! `stream` feeds the run's reader.

mod bare;
mod calls;
mod lookahead;
mod quoting;
mod scanner;
mod stream;
mod thinking;

use std::sync::Arc;

use self::scanner::{Piece, Scanner};
pub(crate) use self::stream::ReplyStream;
use crate::Message;
use crate::message::Block;
use crate::tool::ToolSpec;

/// What a request leads one to expect of its reply.
#[derive(Clone)]
pub(crate) struct Expectations {
    /// With none, a program may be reading calls from the text itself.
    pub(crate) tools: Arc<[ToolSpec]>,
    /// The answer is to be JSON, and is checked elsewhere, so JSON is never taken for a call.
    pub(crate) json: bool,
}

/// A whole text, separated into its three kinds.
#[derive(Default)]
struct Separated {
    thinking: String,
    text: String,
    call: String,
}

fn separate(whole: &str, expected: &Expectations) -> Separated {
    let mut separated = Separated::default();
    Scanner::new(expected.clone()).finish(whole, &mut |piece| match piece {
        Piece::Text(more) => separated.text.push_str(more),
        Piece::Thinking(more) => separated.thinking.push_str(more),
        Piece::Call(more) => separated.call.push_str(more),
        Piece::WasThinking => separated.thinking.push_str(&std::mem::take(&mut separated.text)),
    });
    separated
}

/// Leaves only the answer in `message`'s text. Gives the markup of any call that was in it.
pub(crate) fn strip(message: &mut Message, expected: &Expectations) -> Option<String> {
    let whole = message.text();
    let Separated { thinking, text, call } = separate(&whole, expected);
    if text.len() == whole.len() {
        return None;
    }
    let mut blocks = Vec::new();
    let mut text = Some(text);
    for block in message.content() {
        let Block::Text { data, .. } = block else {
            blocks.push(block.clone());
            continue;
        };
        let Some(text) = text.take() else { continue };
        if !thinking.trim().is_empty() {
            blocks.push(Block::thinking(thinking.trim()));
        }
        if !text.trim().is_empty() {
            blocks.push(Block::Text { text, data: data.clone() });
        }
    }
    *message = message.with_content(blocks);
    Some(call).filter(|call| !call.is_empty())
}
