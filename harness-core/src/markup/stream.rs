//! Passes a reply on to the run's reader as it comes, without the markup.

use std::collections::HashMap;

use super::{Expectations, Piece, Scanner, Separated, separate};
use crate::answer::PartialJson;
use crate::message::ToolCall;
use crate::model::{Delta, Reply};
use crate::{EventKind, RunContext};

pub(crate) struct ReplyStream {
    emitter: Emitter,
    expected: Expectations,
    /// Present once this attempt has streamed text.
    scanner: Option<Scanner>,
}

struct Emitter {
    run: RunContext,
    /// The text that it has been shown.
    text: String,
    /// That text as a typed answer, if the task wants one.
    partial: Option<PartialJson>,
    /// How many bytes of each call's arguments it has been shown.
    arguments: HashMap<String, usize>,
}

impl ReplyStream {
    pub(crate) fn new(run: RunContext, expected: Expectations) -> Self {
        let partial =
            run.setup().is_ok_and(|setup| setup.output.is_some()).then(PartialJson::default);
        let emitter = Emitter { run, text: String::new(), partial, arguments: HashMap::new() };
        Self { emitter, expected, scanner: None }
    }

    pub(crate) fn push(&mut self, delta: Delta<'_>) {
        match delta {
            Delta::Text(text) => {
                let scanner =
                    self.scanner.get_or_insert_with(|| Scanner::new(self.expected.clone()));
                scanner.feed(text, &mut |piece| self.emitter.show(piece));
            }
            Delta::Thinking(text) => self.emitter.show(Piece::Thinking(text)),
            Delta::Arguments(call, more) => self.emitter.show_arguments(call, more),
            Delta::Search(query) => {
                self.emitter.run.emit(|| EventKind::WebSearch { query: query.into() })
            }
            Delta::Retry(error) => {
                self.scanner = None;
                self.emitter.void_text(error);
            }
        }
    }

    /// Shows what was held back or, if the model does not stream, all of `reply`.
    pub(crate) fn finish(&mut self, reply: &Reply) {
        if let Some(mut scanner) = self.scanner.take() {
            return scanner.finish("", &mut |piece| self.emitter.show(piece));
        }
        let Separated { thinking, text, .. } = separate(&reply.message.text(), &self.expected);
        if !thinking.is_empty() {
            self.emitter.show(Piece::Thinking(&thinking));
        }
        if !text.is_empty() {
            self.emitter.show(Piece::Text(&text));
        }
    }
}

impl Emitter {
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
                let text = self.void_text("the text so far was thinking");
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
    fn void_text(&mut self, reason: impl std::fmt::Display) -> String {
        self.run.emit(|| EventKind::Retry { reason: reason.to_string() });
        self.arguments.clear();
        self.partial.iter_mut().for_each(|partial| *partial = PartialJson::default());
        std::mem::take(&mut self.text)
    }
}
