use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Message;
use crate::message::check_history;

/// Changes to a history. Ranges refer to the history before any change, and must not overlap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HistoryEdit(Vec<Replacement>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Replacement {
    start: usize,
    end: usize,
    with: Vec<Message>,
}

impl HistoryEdit {
    /// Changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts `with` in the place of the messages in `range`.
    pub fn replace(mut self, range: Range<usize>, with: impl IntoIterator<Item = Message>) -> Self {
        let at = self.0.partition_point(|earlier| earlier.start <= range.start);
        self.0.insert(
            at,
            Replacement { start: range.start, end: range.end, with: with.into_iter().collect() },
        );
        self
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The history that it would leave, or why the loop would refuse it.
    pub fn applied_to(&self, messages: &[Message]) -> Result<Vec<Message>, crate::BoxError> {
        let mut free_from = 0;
        for Replacement { start, end, .. } in &self.0 {
            if *start < free_from || start > end || *end > messages.len() {
                return Err(format!(
                    "the range {start}..{end} overlaps another or is outside the history"
                )
                .into());
            }
            free_from = *end;
        }
        let edited = self.apply(messages.to_vec(), |_, new| new.clone());
        check_history(&edited)?;
        if edited.is_empty() { Err("no message would be left".into()) } else { Ok(edited) }
    }

    pub(crate) fn first_change(&self) -> usize {
        self.0.first().map_or(usize::MAX, |first| first.start)
    }

    pub(crate) fn new_messages(&self) -> impl Iterator<Item = &Message> {
        self.0.iter().flat_map(|replacement| &replacement.with)
    }

    /// `wrap` gets each new message with its place in [`new_messages`](Self::new_messages).
    pub(crate) fn apply<T>(&self, old: Vec<T>, wrap: impl Fn(usize, &Message) -> T) -> Vec<T> {
        let mut old = old.into_iter().enumerate().peekable();
        let mut new = self.new_messages().enumerate().map(|(index, message)| wrap(index, message));
        let mut edited = Vec::new();
        for Replacement { start, end, with } in &self.0 {
            edited.extend(
                std::iter::from_fn(|| old.next_if(|(at, _)| at < start)).map(|(_, kept)| kept),
            );
            while old.next_if(|(at, _)| at < end).is_some() {}
            edited.extend(new.by_ref().take(with.len()));
        }
        edited.extend(old.map(|(_, kept)| kept));
        edited
    }
}
