//! Finds a model that has fallen into a loop.

use crate::text::offset_of;

const LONGEST_LOOP_LINES: usize = 16;
const LONGEST_LOOP_BYTES: usize = 60;
/// A line's end is a loop once it has repeated for this long. A row of zeros is shorter, or closed.
const LOOPED_BYTES: usize = 100;

/// The text through the first round of a loop of lines or of words, or all of it if it has none.
pub(super) fn without_loop(text: &str) -> &str {
    let lines: Vec<_> = text.split('\n').filter(|line| !line.trim().is_empty()).collect();
    for start in 0..lines.len() {
        for length in 1..=LONGEST_LOOP_LINES.min((lines.len() - start) / 2) {
            let round = &lines[start..start + length];
            let rounds =
                lines[start..].chunks(length).take(3).take_while(|it| *it == round).count();
            // One line may well be written twice.
            if rounds >= if length == 1 { 3 } else { 2 }
                && round.iter().any(|line| line.contains(char::is_alphabetic))
            {
                return &text[..offset_of(lines[start + length], text)];
            }
        }
    }
    let bytes = text.trim_end().as_bytes();
    for length in 1..=LONGEST_LOOP_BYTES.min(bytes.len()) {
        let looped = bytes.iter().rev().zip(bytes[..bytes.len() - length].iter().rev());
        let looped = looped.take_while(|(one, other)| one == other).count();
        if looped >= LOOPED_BYTES.max(3 * length) {
            return &text[..text.floor_char_boundary(bytes.len() - looped)];
        }
    }
    text
}
