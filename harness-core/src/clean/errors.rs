//! Tells the lines that report an error from the rest, whatever program printed them.

/// How much a line looks like part of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    None,
    /// It mentions trouble, or gives a place or a value, as the lines around an error do.
    Hint,
    Error,
}

const ERROR_STARTS: [&str; 10] =
    ["E  ", "not ok", "✕", "×", "✖", "✗", "●", "Traceback (", "npm error", "Segmentation fault"];

pub(super) fn severity(line: &str) -> Severity {
    let line = line.trim_start();
    if ERROR_STARTS.iter().any(|start| line.starts_with(start)) || is_pytest_title(line) {
        return Severity::Error;
    }
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (bytes, mut found, mut start, mut previous) = (line.as_bytes(), Severity::None, 0, "");
    while start < bytes.len() && found < Severity::Error {
        let end = start + bytes[start..].iter().take_while(|byte| is_in_word(byte)).count();
        if end > start {
            let word = &line[start..end];
            // Neither "0 failed" nor `except ValueError:` is a failure.
            if !matches!(previous, "0" | "except") {
                found = found.max(word_severity(&line[..start], word, &line[end..]));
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

fn word_severity(before: &str, word: &str, after: &str) -> Severity {
    let next_is = |mark, test: fn(char) -> bool| {
        after.strip_prefix(mark).is_some_and(|rest: &str| rest.starts_with(test))
    };
    if before.ends_with('.') && next_is(':', |next| next.is_ascii_digit()) {
        // A place, which is how a Go test reports.
        return if before.ends_with("_test.") && word == "go" {
            Severity::Error
        } else {
            Severity::Hint
        };
    }
    let is_in_a_name = before.ends_with(['/', '-'])
        || after.starts_with('/')
        || after.starts_with("::")
        || next_is('.', char::is_alphabetic);
    if word.len() < 3 || is_in_a_name {
        return Severity::None;
    }
    let is_label = after.starts_with([':', '[', '!']) || before.ends_with(['[', '=']);
    let is_stressed = is_label || !word.bytes().any(|byte| byte.is_ascii_lowercase());
    let trouble = if is_stressed { Severity::Error } else { Severity::Hint };
    if word.len() > 5 && (word.ends_with("Error") || word.ends_with("Exception")) {
        return if after.is_empty() && before.ends_with(": ") { Severity::Error } else { trouble };
    }
    let mut buffer = [0; 12];
    let Some(lower) = buffer.get_mut(..word.len()) else { return Severity::None };
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    match &*lower {
        b"panicked" | b"nan" | b"segfault" | b"sigsegv" | b"sigabrt" => Severity::Error,
        b"error" | b"err" | b"fail" | b"failed" | b"failure" | b"fatal" | b"panic"
        | b"exception" | b"critical" => trouble,
        b"errors" | b"fails" | b"failures" | b"failing" | b"warning" | b"warn" | b"assert"
        | b"assertion" | b"expected" | b"received" | b"actual" | b"denied" | b"refused"
        | b"cannot" | b"unable" | b"undefined" | b"invalid" | b"missing" | b"killed"
        | b"aborted" | b"timeout" | b"timed" | b"traceback" | b"crashed" | b"mismatch" => {
            Severity::Hint
        }
        b"left" | b"right" if is_label => Severity::Hint,
        b"found" | b"such" if before.ends_with("not ") || before.ends_with("No ") => Severity::Hint,
        _ => Severity::None,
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
