//! Passes a reply on to the run's reader as it comes, without the markup.

use std::collections::HashMap;

use super::{Expected, Piece, Sieve, Sorted, sort};
use crate::answer::Partial;
use crate::message::ToolCall;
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
    /// That text as a typed answer, if the task wants one.
    partial: Option<Partial>,
    /// How many bytes of each call's arguments it has been shown.
    arguments: HashMap<String, usize>,
}

impl Stream {
    pub(crate) fn new(run: RunContext, expected: Expected) -> Self {
        let partial = run.setup().is_ok_and(|setup| setup.output.is_some()).then(Partial::default);
        let reader = Reader { run, text: String::new(), partial, arguments: HashMap::new() };
        Self { reader, expected, sieve: None }
    }

    pub(crate) fn hear(&mut self, delta: Delta<'_>) {
        match delta {
            Delta::Text(text) => {
                let sieve = self.sieve.get_or_insert_with(|| Sieve::new(self.expected.clone()));
                sieve.feed(text, &mut |piece| self.reader.show(piece));
            }
            Delta::Thinking(text) => self.reader.show(Piece::Thinking(text)),
            Delta::Arguments(call, more) => self.reader.show_arguments(call, more),
            Delta::Search(query) => {
                self.reader.run.emit(|| EventKind::WebSearch { query: query.into() })
            }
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
            Piece::Text(text) => {
                let mut value = None;
                self.run.emit(|| {
                    self.text.push_str(text);
                    value = self.partial.as_mut().and_then(|partial| partial.feed(text));
                    EventKind::TextDelta { text: text.into() }
                });
                if let Some(value) = value {
                    self.run.emit(|| EventKind::PartialOutput { value });
                }
            }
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

    /// A call whose id is missing or taken gets another once it is whole, so it is not shown yet.
    fn show_arguments(&mut self, call: &ToolCall, more: &str) {
        let Self { run, arguments, .. } = self;
        if !run.events().is_read() || call.id.is_empty() || run.session().has_call(&call.id) {
            return;
        }
        let shown = arguments.entry(call.id.clone()).or_default();
        let is_next = *shown == 0 || *shown + more.len() == call.arguments.len();
        if let Some(text) = call.arguments.get(*shown..).filter(|new| is_next && !new.is_empty()) {
            let (call_id, tool) = (call.id.clone(), call.name.clone());
            run.emit(|| EventKind::ArgumentsDelta { call_id, tool, text: text.into() });
            *shown = call.arguments.len();
        }
    }

    /// `Retry` is the one event that voids text.
    fn take_back(&mut self, reason: impl std::fmt::Display) -> String {
        self.run.emit(|| EventKind::Retry { reason: reason.to_string() });
        self.arguments.clear();
        self.partial.iter_mut().for_each(|partial| *partial = Partial::default());
        std::mem::take(&mut self.text)
    }
}
