//! All printing. What a model or a tool wrote stays text: it cannot move the cursor or retitle a window.

use std::io::{self, IsTerminal};

use crate::printer::{Stream, write_line};

/// `text` with each control character but newline and tab written as an escape.
pub(crate) fn inert(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if (c.is_control() && c != '\n' && c != '\t') || reorders(c) {
            // The same form as JSON's, so that JSON stays JSON.
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `text` on one line of at most `limit` characters.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let line = inert(&text.split_whitespace().take(limit).collect::<Vec<_>>().join(" "));
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Prints a line to standard output: as it is for a program, and made safe for a terminal.
pub(crate) fn print(text: &str) -> io::Result<()> {
    match io::stdout().is_terminal() {
        true => write_line(Stream::Output, &inert(text)),
        false => write_line(Stream::Output, text),
    }
}

/// Prints one line to standard error. If that is closed, there is nobody to tell.
pub(crate) fn note(text: &str) {
    let _ = write_line(Stream::Error, &format!("harness: {}", one_line(text, 4000)));
}
