//! From a terminal's bytes to keys, and what those do to a line of text.

const ESCAPE: u8 = 0x1b;
/// No key has a longer sequence.
const MAX_SEQUENCE_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Key {
    Char(char),
    Enter,
    Backspace,
    EraseWord,
    EraseAll,
    Escape,
    ShiftTab,
    /// Ctrl-D.
    End,
    /// Such as an arrow.
    Other,
}

impl Key {
    /// The key that `bytes` start with, and its length. `None` if its end may be yet to come, which
    /// is not so once they are `stale`. Only that tells Esc from the start of another key.
    pub(super) fn first(bytes: &[u8], are_stale: bool) -> Option<(Self, usize)> {
        let bytes = &bytes[..bytes.len().min(MAX_SEQUENCE_BYTES)];
        Some(match bytes {
            [] => return None,
            [ESCAPE] => are_stale.then_some((Self::Escape, 1))?,
            [ESCAPE, ESCAPE, ..] => (Self::Escape, 1),
            [ESCAPE, b'[', b'Z', ..] => (Self::ShiftTab, 3),
            [ESCAPE, b'[' | b'O', rest @ ..] => {
                let end = rest.iter().position(|byte| matches!(byte, b'@'..=b'~'));
                let is_lost = are_stale || bytes.len() == MAX_SEQUENCE_BYTES;
                (Self::Other, end.map(|end| end + 3).or(is_lost.then_some(2))?)
            }
            [ESCAPE, b'\r' | b'\n', ..] => (Self::Char('\n'), 2),
            [ESCAPE, 0x7f, ..] => (Self::EraseWord, 2),
            // Alt and a letter.
            [ESCAPE, next, ..] => (Self::Other, 1 + usize::from(next.is_ascii())),
            [b'\r', b'\n', ..] => (Self::Enter, 2),
            [b'\r' | b'\n', ..] => (Self::Enter, 1),
            [0x7f | 0x08, ..] => (Self::Backspace, 1),
            [0x17, ..] => (Self::EraseWord, 1),
            [0x15, ..] => (Self::EraseAll, 1),
            [0x04, ..] => (Self::End, 1),
            _ => match bytes.utf8_chunks().next()?.valid().chars().next() {
                Some(c) if c.is_control() && c != '\t' => (Self::Other, c.len_utf8()),
                Some(c) => (Self::Char(c), c.len_utf8()),
                None if bytes.len() < 4 && !are_stale => return None,
                None => (Self::Char(char::REPLACEMENT_CHARACTER), 1),
            },
        })
    }

    pub(super) fn edit(self, text: &mut String) {
        match self {
            Self::Char(c) => text.push(c),
            Self::Enter => text.push('\n'),
            Self::Backspace => drop(text.pop()),
            Self::EraseAll => text.clear(),
            Self::EraseWord => {
                let kept =
                    text.trim_end_matches(' ').trim_end_matches(|c: char| !c.is_whitespace());
                text.truncate(kept.len());
            }
            _ => {}
        }
    }
}
