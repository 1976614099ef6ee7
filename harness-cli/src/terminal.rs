//! All printing. What a model or a tool wrote stays text: it cannot move the cursor or retitle a window.

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Output,
    Error,
}

impl Stream {
    pub(crate) fn write(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Output => io::stdout().write_all(bytes),
            Self::Error => io::stderr().write_all(bytes),
        }
    }
}

/// The lines that wait to be written, while there is a `Printer`.
pub(crate) fn held_lines() -> MutexGuard<'static, Option<VecDeque<(Stream, String)>>> {
    static HELD: Mutex<Option<VecDeque<(Stream, String)>>> = Mutex::new(None);
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn write_line(stream: Stream, text: &str) -> io::Result<()> {
    let line = format!("{text}\n");
    if let Some(lines) = &mut *held_lines() {
        lines.push_back((stream, line));
        return Ok(());
    }
    stream.write(line.as_bytes())
}

/// `text` with each control character but newline and tab written as an escape.
pub(crate) fn escape_controls(text: &str) -> String {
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
    let line = escape_controls(&text.split_whitespace().take(limit).collect::<Vec<_>>().join(" "));
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Prints a line to standard output: as it is for a program, and made safe for a terminal.
pub(crate) fn print(text: &str) -> io::Result<()> {
    match io::stdout().is_terminal() {
        true => write_line(Stream::Output, &escape_controls(text)),
        false => write_line(Stream::Output, text),
    }
}

/// Prints one line to standard error. If that is closed, there is nobody to tell.
pub(crate) fn note(text: &str) {
    let _ = write_line(Stream::Error, &format!("harness: {}", one_line(text, 4000)));
}

/// A bar on standard error, which is cleared when it is dropped.
pub(crate) fn progress_bar(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed}");
    let bar = ProgressBar::new(steps).with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if io::stderr().is_terminal() {
        bar.enable_steady_tick(Duration::from_millis(500));
    }
    bar
}
