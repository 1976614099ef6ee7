//! Folds lines that repeat earlier ones. Each fold leaves a note in its place.

use std::collections::HashMap;
use std::ops::Range;

use super::errors::{Severity, is_pytest_title, severity};
use super::{Line, compare, is_number};

/// Folding fewer bytes than this would not pay for its note.
const LEAST_BYTES: usize = 160;
/// The most lines in a cycle, such as the frames of a recursion.
const LONGEST_CYCLE: usize = 8;
const LEAST_CYCLES: usize = 4;
/// So many lines in a row are not the same by chance.
const LEAST_PASSAGE: usize = 5;
/// Fewer failures than this are all shown in full.
const LEAST_FAILURES: usize = 4;

/// Lines, and the note that takes their place.
type Fold = (Range<usize>, String);

/// Says how many lines went.
pub(super) fn fold(lines: &mut Vec<Line>, is_test_run: bool) -> usize {
    let mut count = apply(lines, cycles);
    // Elsewhere a passage that comes twice may be data.
    if is_test_run || lines.iter().any(|line| line.text.starts_with("Traceback (")) {
        count += apply(lines, like_failures) + apply(lines, passages);
    }
    count
}

fn apply(lines: &mut Vec<Line>, find: fn(&[Line]) -> Vec<Fold>) -> usize {
    let mut folds = find(lines);
    folds.retain(|(range, note)| {
        let lines = &lines[range.clone()];
        let bytes: usize = lines.iter().map(|line| line.text.len() + 1).sum();
        bytes >= LEAST_BYTES.max(note.len()) && !lines.iter().any(|line| line.is_verbatim)
    });
    let count = folds.iter().map(|(range, _)| range.len()).sum();
    let (mut folds, mut next, mut end) = (folds.into_iter().peekable(), 0, 0);
    lines.retain_mut(|line| {
        let at = next;
        next += 1;
        let Some((range, note)) = folds.next_if(|(range, _)| range.start == at) else {
            return at >= end;
        };
        (line.text, end) = (note.into(), range.end);
        true
    });
    count
}

/// A line, or a few, over and over.
fn cycles(lines: &[Line]) -> Vec<Fold> {
    // The same value many times is no noise in the diff of an assertion.
    let is_diff = |line: &Line| line.text.trim_start_matches(['E', ' ']).starts_with(['+', '-']);
    let (mut folds, mut at) = (Vec::new(), 0);
    while at < lines.len() {
        let cycle = (1..=LONGEST_CYCLE.min(lines.len() - at)).find_map(|length| {
            let pairs = lines[at..].iter().zip(&lines[at + length..]);
            let again = pairs.take_while(|(a, b)| a.text == b.text && !is_diff(a)).count() / length;
            (again >= LEAST_CYCLES).then_some((length, again))
        });
        let Some((length, again)) = cycle else {
            at += 1;
            continue;
        };
        let what = if length == 1 { "line".into() } else { format!("{length} lines") };
        let end = at + length * (again + 1);
        folds.push((at + length..end, format!("[the {what} above, {} times in all]", again + 1)));
        at = end;
    }
    folds
}

/// Failures of pytest whose error is that of an earlier one. Each keeps its name and its place.
/// Its message, its failing statement and where the error arose stay unless they were just said.
fn like_failures(lines: &[Line]) -> Vec<Fold> {
    let titles: Vec<_> = (0..lines.len()).filter(|at| is_pytest_title(&lines[*at].text)).collect();
    if titles.len() < LEAST_FAILURES {
        return Vec::new();
    }
    let (mut folds, mut first_with, mut previous) = (Vec::new(), HashMap::new(), None);
    for (nth, &start) in titles.iter().enumerate() {
        let section = &lines[start + 1..titles.get(nth + 1).copied().unwrap_or(lines.len())];
        let texts = section.iter().map(|line| line.text.trim_end());
        // What the test printed follows the traceback, and stays.
        let mut texts: Vec<_> =
            texts.take_while(|text| !text.starts_with("---") && !text.starts_with("===")).collect();
        let last = texts.iter().rposition(|text| text.starts_with("E ") || place(text).is_some());
        texts.truncate(last.map_or(0, |last| last + 1));

        let errors: Vec<_> = texts.iter().filter_map(|text| text.strip_prefix("E ")).collect();
        let Some(message) = errors.first().map(|message| message.trim()) else { continue };
        let name = lines[start].text.trim_end().trim_matches('_').trim();
        let statement = texts.iter().find(|text| text.starts_with('>')).copied();
        let error: Vec<_> = errors.iter().map(|line| compare::normalised(line)).collect();
        let mut places = texts.iter().filter_map(|text| place(text));
        let (own, origin) = (places.next(), places.next_back());
        let (first, its_statement, its_origin) =
            *first_with.entry(error).or_insert((start, statement, origin));
        let follows_its_like = previous.replace(first) == Some(first);
        if first == start {
            continue;
        }
        let like = lines[first].text.trim_end().trim_matches('_').trim();
        let places = own.into_iter().chain(origin.filter(|_| origin != its_origin));
        let places: String = places.map(|place| format!(", at {place}")).collect();
        let message = if follows_its_like { String::new() } else { format!(": {message}") };
        let mut note = format!("[{name} FAILED like {like}{places}{message}]");
        if let Some(statement) = statement.filter(|_| statement != its_statement) {
            note = format!("{note}\n{statement}");
        }
        folds.push((start..start + 1 + texts.len(), note));
    }
    folds
}

/// The `path:line` that a line of a traceback starts with.
fn place(text: &str) -> Option<&str> {
    let (path, rest) = text.split_once(':')?;
    let (number, _) = rest.split_once(':')?;
    (is_number(number) && !path.contains(' ')).then(|| &text[..path.len() + 1 + number.len()])
}

/// Passages that came earlier, as a fixture's source or a traceback does. The first and last lines
/// stay, to say which passage it is, and so do its errors.
fn passages(lines: &[Line]) -> Vec<Fold> {
    let (mut folds, mut seen, mut at) = (Vec::new(), HashMap::new(), 0);
    while let Some(window) = lines.get(at..at + LEAST_PASSAGE) {
        let key: [&str; LEAST_PASSAGE] = std::array::from_fn(|nth| &*window[nth].text);
        let earlier = *seen.entry(key).or_insert(at);
        let pairs = lines[earlier..at].iter().zip(&lines[at..]);
        let starts_blank = key[0].trim().is_empty();
        let length = pairs.take_while(|(a, b)| !starts_blank && a.text == b.text).count();
        if length < LEAST_PASSAGE {
            at += 1;
            continue;
        }
        let (mut start, last) = (at + 1, at + length - 1);
        let stays = |at: &usize| *at == last || severity(&lines[*at].text) == Severity::Error;
        for end in (start..=last).filter(stays) {
            if end - start > 2 {
                folds.push((start..end, format!("[{} lines as above]", end - start)));
            }
            start = end + 1;
        }
        at += length;
    }
    folds
}
