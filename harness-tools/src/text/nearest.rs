//! Shows the model the lines that it probably meant.

use std::collections::{HashSet, VecDeque};

use super::clip;

const MAX_LINES: usize = 30;
const MAX_LINE_CHARS: usize = 300;

/// The run of lines that shares most with `old`, numbered. Empty if none shares anything.
pub(super) fn describe(text: &str, old: &str) -> String {
    let wanted: HashSet<_> = old.lines().take(MAX_LINES).flat_map(trigrams).collect();
    let height = old.lines().count().clamp(1, MAX_LINES);
    let score =
        |line| trigrams(line).map(|gram| if wanted.contains(gram) { 4 } else { -1 }).sum::<i64>();

    let mut window = VecDeque::new();
    let (mut total, mut best, mut best_end) = (0, 0, None);
    for (index, line_score) in text.lines().map(score).enumerate() {
        window.push_back(line_score);
        total += line_score;
        if window.len() > height {
            total -= window.pop_front().unwrap_or_default();
        }
        if total > best {
            (best, best_end) = (total, Some(index));
        }
    }
    let Some(end) = best_end else { return String::new() };
    let around = text.lines().enumerate().take(end + 2).skip(end.saturating_sub(height));
    let lines: String = around
        .map(|(index, line)| format!("\n{}\t{}", index + 1, clip(line, MAX_LINE_CHARS)))
        .collect();
    format!(" The nearest lines:{lines}")
}

fn trigrams(line: &str) -> impl Iterator<Item = &[u8]> {
    line.trim().as_bytes().windows(3).take(MAX_LINE_CHARS)
}
