//! What differs between two runs of a command, leaving aside what differs on every run.

use std::collections::HashMap;

use super::CleanedOutput;
use super::errors::{Severity, is_pytest_title, severity};
use crate::text::fingerprint;

/// The lines shown on each side of a new one.
const CONTEXT: usize = 2;
/// How far above a new line the name of its test is looked for.
const TITLE_REACH: usize = 60;
const MOST_GONE: usize = 12;

impl CleanedOutput<'_> {
    fn normalised_lines(&self) -> impl Iterator<Item = String> {
        self.lines
            .iter()
            .flat_map(|line| line.text.lines())
            .filter(|line| !is_note(line))
            .map(normalised)
    }

    /// The same for two outputs that have the same lines, in any order.
    pub(crate) fn fingerprint(&self) -> u32 {
        let lines = self.normalised_lines().filter(|line| !line.is_empty());
        lines.fold(0, |sum, line| sum.wrapping_add(fingerprint(&line)))
    }

    /// Words the difference between what was shown of an earlier output and what would be of this.
    pub(crate) fn changes(&self, shown_before: &str, shown_now: &str) -> String {
        let before: Vec<_> = shown_before.lines().filter(|line| !is_note(line)).collect();
        let now: Vec<_> = shown_now.lines().collect();
        let mut parts = Vec::new();

        let gone = missing_from(&before, self.normalised_lines());
        let mut named: Vec<_> = gone.iter().map(|at| before[*at]).collect();
        // Where many lines have gone, only the errors among them are named.
        for least in [Severity::Hint, Severity::Error] {
            if named.len() > MOST_GONE {
                named.retain(|line| severity(line) >= least);
            }
        }
        named.truncate(MOST_GONE);
        if !gone.is_empty() {
            let more = gone.len() - named.len();
            let more = (more > 0).then(|| format!("[{more} more lines]"));
            let lines: Vec<_> = named.into_iter().chain(more.as_deref()).collect();
            parts.push(format!("Gone:\n{}", lines.join("\n")));
        }

        let mut new = missing_from(&now, before.iter().map(|line| normalised(line)));
        new.retain(|at| !is_note(now[*at]));
        if !new.is_empty() {
            parts.push(format!("New, marked with +:\n{}", in_context(&now, &new)));
        }
        if parts.is_empty() {
            parts.push("Only lines that were cut.".into());
        }
        parts.extend(now.iter().find(|line| is_note(line)).map(|line| line.to_string()));
        parts.join("\n")
    }
}

/// A note of what was folded or cut, which the command did not print.
fn is_note(line: &str) -> bool {
    line.starts_with("[Folded ") || (line.starts_with('[') && line.contains(" characters cut"))
}

/// The places of those of `lines` that `others` lacks, or has fewer times.
fn missing_from(lines: &[&str], others: impl Iterator<Item = String>) -> Vec<usize> {
    let wanted: Vec<_> = lines.iter().map(|line| normalised(line)).collect();
    let mut counts: HashMap<_, usize> = wanted.iter().map(|line| (line.as_str(), 0)).collect();
    for other in others {
        if let Some(count) = counts.get_mut(other.as_str()) {
            *count += 1;
        }
    }
    let is_missing = |at: &usize| {
        let count = counts.entry(&wanted[*at]).or_default();
        std::mem::replace(count, count.saturating_sub(1)) == 0 && !wanted[*at].is_empty()
    };
    (0..lines.len()).filter(is_missing).collect()
}

fn in_context(lines: &[&str], new: &[usize]) -> String {
    let mut is_shown = vec![false; lines.len()];
    for &at in new {
        // A line that is no part of a failure, such as a count, speaks for itself.
        let title = (at.saturating_sub(TITLE_REACH)..=at).rfind(|at| is_title(lines[*at]));
        match title.filter(|_| !lines[at].contains(" passed")) {
            Some(title) => {
                is_shown[title] = true;
                let end = (at + CONTEXT + 1).min(lines.len());
                is_shown[at.saturating_sub(CONTEXT).max(title)..end].fill(true);
            }
            None => is_shown[at] = true,
        }
    }
    let (mut shown, mut last) = (Vec::new(), None);
    for at in (0..lines.len()).filter(|at| is_shown[*at]) {
        if last.replace(at).is_some_and(|last| last + 1 < at) {
            shown.push("  ...".into());
        }
        let mark = if new.binary_search(&at).is_ok() { '+' } else { ' ' };
        shown.push(format!("{mark} {}", lines[at]).trim_end().to_owned());
    }
    shown.join("\n")
}

/// The line that names a failing test, or starts a compiler's error.
fn is_title(line: &str) -> bool {
    const STARTS: [&str; 9] =
        ["---- ", "FAIL", "ERROR", "--- FAIL", "=== RUN", "not ok", "● ", "✖ ", "error["];
    is_pytest_title(line) || STARTS.iter().any(|start| line.trim_start().starts_with(start))
}

/// A line without what differs on every run: durations, times of day, addresses, the ids of
/// threads, the names of temporary files, and the padding that depends on those.
pub(super) fn normalised(line: &str) -> String {
    let words: Vec<_> = line
        .split(|next: char| next.is_whitespace() || "()[]<>,;'\"=".contains(next))
        .filter(|word| !word.is_empty())
        .collect();
    let has = |wanted: &[&str]| {
        let is_wanted = |word: &str| wanted.iter().any(|one| word.eq_ignore_ascii_case(one));
        words.iter().any(|word| is_wanted(word.trim_end_matches(':')))
    };
    // In an assertion a time is a value.
    let is_assertion = words.first() == Some(&"E")
        || has(&[
            "assert",
            "AssertionError",
            "expected",
            "received",
            "actual",
            "got",
            "want",
            "left",
            "right",
            "!",
        ]);
    let is_timing = !is_assertion && has(&["duration_ms", "duration", "elapsed", "took", "seed"]);
    let is_test_result = line.trim_start().starts_with(['✓', '✕']);

    let (mut normalised, mut rest) = (String::new(), line.trim_matches(['=', ' ', '\r']));
    for (at, word) in words.iter().enumerate() {
        let next = words.get(at + 1).copied().unwrap_or_default();
        let is_figure = word.starts_with(|first: char| first.is_ascii_digit());
        let is_time =
            is_figure && (is_timing || is_duration(word) || is_unit(next) || is_clock(word));
        let is_address = word.starts_with("0x") && word.len() >= 10;
        let is_id = is_figure && (next == "panicked" || (at > 0 && words[at - 1] == "goroutine"));
        let Some((before, after)) = rest.split_once(word) else { break };
        normalised += before;
        rest = after;
        if (is_time && !is_assertion) || is_address || is_id {
            // Jest gives a test's time only if it took any.
            if is_test_result && normalised.ends_with(" (") {
                return normalised.trim_end_matches([' ', '(']).into();
            }
            normalised.push('#');
        } else {
            normalised += &without_temporary_names(word);
        }
    }
    normalised + rest
}

/// `0.72s`, `12ms` or `1m30.5s`.
fn is_duration(word: &str) -> bool {
    let mut units = word
        .split(|next: char| next.is_ascii_digit() || next == '.')
        .filter(|unit| !unit.is_empty())
        .peekable();
    units.peek().is_some() && units.all(|unit| is_unit(unit) || matches!(unit, "m" | "h"))
}

fn is_unit(word: &str) -> bool {
    let word = word.trim_end_matches(['.', ':']);
    matches!(word, "s" | "ms" | "µs" | "us" | "ns" | "sec" | "secs" | "seconds" | "milliseconds")
}

/// `10:49:20`, alone or in a timestamp.
fn is_clock(word: &str) -> bool {
    word.as_bytes().windows(7).any(|part| {
        part.iter()
            .zip(b"0:00:00")
            .all(|(byte, form)| if *form == b':' { byte == form } else { byte.is_ascii_digit() })
    })
}

fn without_temporary_names(word: &str) -> String {
    let is_temporary = |part: &str| {
        let random = part.trim_start_matches('.').strip_prefix("tmp");
        random.is_some_and(|random| random.len() >= 6)
            || part.strip_prefix("pytest-").is_some_and(super::is_number)
            || part.ends_with("-debug-0.log")
    };
    let part = |part| if word.contains('/') && is_temporary(part) { "#" } else { part };
    word.split('/').map(part).collect::<Vec<_>>().join("/")
}
