//! Passes a reply on to the run's reader as it comes, without the markup.

use super::{Expected, Piece, Sieve, Sorted, sort};
use crate::model::{Delta, Reply};
use crate::{EventKind, RunContext};

pub(crate) struct Stream {
    reader: Reader,
    expected: Expected,
    /// Present once this attempt has streamed text.
    sieve: Option<Sieve>,
}

struct Reader {
    run: RunContext,
    /// The text that it has been shown.
    text: String,
}

impl Stream {
    pub(crate) fn new(run: RunContext, expected: Expected) -> Self {
        Self { reader: Reader { run, text: String::new() }, expected, sieve: None }
    }

    pub(crate) fn hear(&mut self, delta: Delta<'_>) {
        match delta {
            Delta::Text(text) => {
                let sieve = self.sieve.get_or_insert_with(|| Sieve::new(self.expected.clone()));
                sieve.feed(text, &mut |piece| self.reader.show(piece));
            }
            Delta::Thinking(text) => self.reader.show(Piece::Thinking(text)),
            Delta::Retry(error) => {
                self.sieve = None;
                self.reader.take_back(error);
            }
        }
    }

    /// Shows what was held back or, if the model does not stream, all of `reply`.
    pub(crate) fn finish(&mut self, reply: &Reply) {
        if let Some(mut sieve) = self.sieve.take() {
            return sieve.finish("", &mut |piece| self.reader.show(piece));
        }
        let Sorted { thinking, text, .. } = sort(&reply.message.text(), &self.expected);
        if !thinking.is_empty() {
            self.reader.show(Piece::Thinking(&thinking));
        }
        if !text.is_empty() {
            self.reader.show(Piece::Text(&text));
        }
    }
}

impl Reader {
    fn show(&mut self, piece: Piece<'_>) {
        match piece {
            Piece::Text(text) => self.run.emit(|| {
                self.text.push_str(text);
                EventKind::TextDelta { text: text.into() }
            }),
            Piece::Thinking(text) => {
                self.run.emit(|| EventKind::ThinkingDelta { text: text.into() })
            }
            Piece::Call(_) => {}
            Piece::WasThinking => {
                let text = self.take_back("the text so far was thinking");
                self.run.emit(|| EventKind::ThinkingDelta { text });
            }
        }
    }

    /// `Retry` is the one event that voids text.
    fn take_back(&mut self, reason: impl std::fmt::Display) -> String {
        self.run.emit(|| EventKind::Retry { reason: reason.to_string() });
        std::mem::take(&mut self.text)
    }
}
