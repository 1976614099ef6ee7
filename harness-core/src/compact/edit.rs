//! [`HistoryEdit`]: a change to a history, in the form that is logged.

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

    /// Drops the messages of `history` in `range` but for the user's own words, and puts `note`
    /// after those. The range must hold whole turns.
    pub fn drop_turns(
        mut self,
        history: &[Message],
        range: Range<usize>,
        note: Option<Message>,
    ) -> Self {
        let mut start = range.start;
        for kept in range.clone().filter(|at| history.get(*at).is_some_and(Message::is_users_words))
        {
            if start < kept {
                self = self.replace(start..kept, []);
            }
            start = kept + 1;
        }
        if start < range.end || note.is_some() {
            self.replace(start..range.end, note)
        } else {
            self
        }
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The history that it would leave, or why the loop would refuse it.
    pub(crate) fn applied_to(&self, messages: &[Message]) -> Result<Vec<Message>, crate::BoxError> {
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

    /// What is settled after this edit, given what was before: from the old edge, if that is
    /// untouched, to the end of the last change.
    pub(crate) fn settled(&self, before: Range<usize>) -> Range<usize> {
        let Some(last) = self.0.last() else { return before };
        let removed = self.0.iter().map(|change| change.end.saturating_sub(change.start));
        let removed = removed.fold(0, usize::saturating_add);
        let start = if before.end <= self.first_change() { before.end } else { 0 };
        start..last.end.saturating_add(self.new_messages().count()).saturating_sub(removed)
    }

    /// The places of the messages that are changed one for one, and so may be asked for again.
    pub(crate) fn shortened(&self) -> impl Iterator<Item = usize> {
        self.0
            .iter()
            .filter(|change| change.end == change.start + 1 && change.with.len() == 1)
            .map(|change| change.start)
    }

    /// Whether it changes or removes the message at this place.
    pub(crate) fn replaces(&self, at: usize) -> bool {
        self.0.iter().any(|change| (change.start..change.end).contains(&at))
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
