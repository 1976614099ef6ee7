//! When a suggestion would be in the way.
//!
//! Editors say what changed and not why, so an edit's kind is told from the text alone.

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64;

use crate::Cursor;

/// Editors gather keystrokes for a moment, so several may come as one edit.
const MOST_TYPED_AT_ONCE: usize = 8;
const MOST_TO_THE_RIGHT: usize = 8;
const REMEMBERED_TEXTS: usize = 100;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Edit {
    #[default]
    Typing,
    Paste,
    /// A deletion or an undo.
    Removal,
}

/// A file's text, and how it came to be so.
#[derive(Default)]
pub(super) struct History {
    pub(super) text: String,
    earlier: VecDeque<u64>,
    last: Edit,
    /// What the last edit wrote, widened to whole lines.
    place: std::ops::Range<usize>,
}

impl History {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// `is_accepted` says whether the new text came from taking a suggestion.
    pub(super) fn change(&mut self, new: &str, is_accepted: bool) {
        let old = &self.text;
        let same = |(one, other): &(char, char)| one == other;
        let start: usize =
            old.chars().zip(new.chars()).take_while(same).map(|it| it.0.len_utf8()).sum();
        let tails = old[start..].chars().rev().zip(new[start..].chars().rev());
        let tail: usize = tails.take_while(same).map(|it| it.0.len_utf8()).sum();
        let (removed, added) = (&old[start..old.len() - tail], &new[start..new.len() - tail]);
        let visible_chars = |text: &str| text.chars().filter(|it| !it.is_whitespace()).count();
        // Typing a letter again that was just deleted brings an earlier text back too.
        let is_undo = self.earlier.contains(&xxh3_64(new.as_bytes()))
            && visible_chars(removed) + visible_chars(added) > 1;
        // A word that is chosen from a menu comes all at once.
        let is_word = added.trim_end_matches(['(', ')']).chars().all(is_in_word);
        self.last = match () {
            () if is_accepted => Edit::Typing,
            () if added.is_empty() || visible_chars(removed) > visible_chars(added) || is_undo => {
                Edit::Removal
            }
            () if visible_chars(added) > MOST_TYPED_AT_ONCE && !is_word => Edit::Paste,
            () => Edit::Typing,
        };
        let end = start + added.len();
        self.place = new[..start].rfind('\n').map_or(0, |at| at + 1)
            ..new[end..].find('\n').map_or(new.len(), |at| end + at);
        self.earlier.push_front(xxh3_64(old.as_bytes()));
        self.earlier.truncate(REMEMBERED_TEXTS);
        new.clone_into(&mut self.text);
    }

    /// The last edit counts only while the cursor stays in its lines.
    pub(super) fn edit_at(&self, cursor: &Cursor) -> Edit {
        if (self.place.start..=self.place.end).contains(&cursor.offset) {
            self.last
        } else {
            Edit::Typing
        }
    }
}

/// Whether the cursor is inside a word, or has much to its right.
pub(super) fn is_bad_place(cursor: &Cursor) -> bool {
    let right = cursor.right();
    let is_closing = |it: char| it.is_whitespace() || ")]}>\"'`;,:{".contains(it);
    cursor.left().ends_with(is_in_word) && right.starts_with(is_in_word)
        || right.trim_matches(is_closing).chars().count() > MOST_TO_THE_RIGHT
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
