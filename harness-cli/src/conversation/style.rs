//! The styles that text can have. `screen` turns them into escape sequences.

/// Each is its own number in an escape sequence.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Bold = 1,
    Dim = 2,
    Italic = 3,
    Underlined = 4,
    Reversed = 7,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}
