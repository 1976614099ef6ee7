//! Tells the lines that report an error from the rest, whatever program printed them.

use std::collections::{HashMap, VecDeque};

use super::{shape, terminal};

/// How much a line looks like part of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sign {
    None,
    /// It mentions trouble, or gives a place or a value, as the lines around an error do.
    Hint,
    Error,
}

const ERROR_STARTS: [&str; 10] =
    ["E  ", "not ok", "✕", "×", "✖", "✗", "●", "Traceback (", "npm error", "Segmentation fault"];

pub(super) fn sign(line: &str) -> Sign {
    let line = line.trim_start();
    if ERROR_STARTS.iter().any(|start| line.starts_with(start)) || is_pytest_title(line) {
        return Sign::Error;
    }
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (bytes, mut found, mut start, mut previous) = (line.as_bytes(), Sign::None, 0, "");
    while start < bytes.len() && found < Sign::Error {
        let end = start + bytes[start..].iter().take_while(|byte| is_in_word(byte)).count();
        if end > start {
            let word = &line[start..end];
            // Neither "0 failed" nor `except ValueError:` is a failure.
            if !matches!(previous, "0" | "except") {
                found = found.max(word_sign(&line[..start], word, &line[end..]));
            }
            previous =
                if line[end..].starts_with(' ') && is_count(&line[..start]) { word } else { "" };
        }
        start = end + 1;
    }
    found
}

/// Whether a number after `before` stands alone, unlike the last of `12:00:0`.
fn is_count(before: &str) -> bool {
    before.is_empty() || before.ends_with([' ', '('])
}

fn word_sign(before: &str, word: &str, after: &str) -> Sign {
    let next_is = |mark, test: fn(char) -> bool| {
        after.strip_prefix(mark).is_some_and(|rest: &str| rest.starts_with(test))
    };
    if before.ends_with('.') && next_is(':', |next| next.is_ascii_digit()) {
        // A place, which is how a Go test reports.
        return if before.ends_with("_test.") && word == "go" { Sign::Error } else { Sign::Hint };
    }
    let is_in_a_name = before.ends_with(['/', '-'])
        || after.starts_with('/')
        || after.starts_with("::")
        || next_is('.', char::is_alphabetic);
    if word.len() < 3 || is_in_a_name {
        return Sign::None;
    }
    let is_label = after.starts_with([':', '[', '!']) || before.ends_with(['[', '=']);
    let is_stressed = is_label || !word.bytes().any(|byte| byte.is_ascii_lowercase());
    let trouble = if is_stressed { Sign::Error } else { Sign::Hint };
    if word.len() > 5 && (word.ends_with("Error") || word.ends_with("Exception")) {
        return if after.is_empty() && before.ends_with(": ") { Sign::Error } else { trouble };
    }
    let mut buffer = [0; 12];
    let Some(lower) = buffer.get_mut(..word.len()) else { return Sign::None };
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    match &*lower {
        b"panicked" | b"nan" | b"segfault" | b"sigsegv" | b"sigabrt" => Sign::Error,
        b"error" | b"err" | b"fail" | b"failed" | b"failure" | b"fatal" | b"panic"
        | b"exception" | b"critical" => trouble,
        b"errors" | b"fails" | b"failures" | b"failing" | b"warning" | b"warn" | b"assert"
        | b"assertion" | b"expected" | b"received" | b"actual" | b"denied" | b"refused"
        | b"cannot" | b"unable" | b"undefined" | b"invalid" | b"missing" | b"killed"
        | b"aborted" | b"timeout" | b"timed" | b"traceback" | b"crashed" | b"mismatch" => {
            Sign::Hint
        }
        b"left" | b"right" if is_label => Sign::Hint,
        b"found" | b"such" if before.ends_with("not ") || before.ends_with("No ") => Sign::Hint,
        _ => Sign::None,
    }
}

/// `____ test_name ____`, but not the `_ _ _` between two frames.
pub(super) fn is_pytest_title(line: &str) -> bool {
    let inner = line.trim_end().trim_matches('_');
    line.starts_with('_')
        && line.trim_end().ends_with('_')
        && inner.starts_with(' ')
        && inner.ends_with(' ')
        && inner.contains(char::is_alphanumeric)
}

/// Picks the errors, with the lines around them, from a stream that is too long to keep.
#[derive(Clone, Debug, Default)]
pub(crate) struct Salvage {
    kept: String,
    line: Vec<u8>,
    before: VecDeque<Vec<u8>>,
    /// How many more lines belong to the last error.
    after: usize,
    times_kept: HashMap<u64, u8>,
    searched: usize,
}

impl Salvage {
    const KEPT_BYTES: usize = 64 << 10;
    const SEARCHED_BYTES: usize = 256 << 20;
    const LINE_BYTES: usize = 1000;
    const LINES_BEFORE: usize = 3;
    const LINES_AFTER: usize = 10;
    /// So that one error in a loop does not crowd out the others.
    const TIMES: u8 = 3;

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.searched = self.searched.saturating_add(bytes.len());
        if self.searched > Self::SEARCHED_BYTES {
            return;
        }
        for part in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if self.kept.len() >= Self::KEPT_BYTES {
                return;
            }
            self.line.extend(&part[..part.len().min(Self::LINE_BYTES - self.line.len())]);
            if matches!(part.last(), Some(b'\n' | b'\r')) {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let plain = |line: &[u8]| terminal::without_codes(String::from_utf8_lossy(line).trim_end());
        let text =
            if self.line.len() > 3 || self.after > 0 { plain(&self.line) } else { String::new() };
        if !text.is_empty() && sign(&text) == Sign::Error && self.is_wanted(&text) {
            if self.after == 0 && !self.kept.is_empty() {
                self.kept += "[...]\n";
            }
            self.kept.extend(self.before.drain(..).map(|line| plain(&line) + "\n"));
            self.after = Self::LINES_AFTER + 1;
        }
        if self.after > 0 {
            self.after -= 1;
            self.kept.extend([&text, "\n"]);
        } else {
            let is_full = self.before.len() == Self::LINES_BEFORE;
            let spare = if is_full { self.before.pop_front() } else { None };
            self.before.push_back(std::mem::replace(&mut self.line, spare.unwrap_or_default()));
        }
        self.line.clear();
    }

    fn is_wanted(&mut self, error: &str) -> bool {
        let times = self.times_kept.entry(shape(error)).or_default();
        *times = times.saturating_add(1);
        *times <= Self::TIMES
    }

    /// Whole lines, each with its line end.
    pub(crate) fn lines(&self) -> &str {
        &self.kept
    }
}
