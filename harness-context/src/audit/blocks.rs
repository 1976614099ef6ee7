//! Markdown in the pieces that can be waste: headings, paragraphs, items, rows and fences.

use super::filler::is_placeholder;
use crate::knowledge::markdown::Fences;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Heading(usize),
    Prose,
    Placeholder,
    Code,
    /// A horizontal rule, or the line under a table's head.
    Divider,
}

pub(super) struct Block {
    pub(super) shape: Shape,
    pub(super) text: String,
    /// Whether a finding has counted it.
    pub(super) is_claimed: bool,
}

pub(super) fn split(text: &str) -> Vec<Block> {
    let (mut blocks, mut fences, mut is_open) = (Vec::<Block>::new(), Fences::default(), false);
    for line in text.lines() {
        let (was_in_fence, trimmed) = (fences.is_open(), line.trim());
        let level = trimmed.len() - trimmed.trim_start_matches('#').len();
        let shape = match () {
            () if fences.is_code(line) => Shape::Code,
            () if trimmed.is_empty() => {
                is_open = false;
                continue;
            }
            () if level > 0 && trimmed[level..].starts_with(' ') => Shape::Heading(level),
            () if trimmed.len() > 2 && trimmed.chars().all(|c| "-*_=|: ".contains(c)) => {
                Shape::Divider
            }
            () if is_placeholder(trimmed) => Shape::Placeholder,
            () => Shape::Prose,
        };
        let continues = was_in_fence || is_open && shape == Shape::Prose && !starts_item(trimmed);
        match blocks.last_mut().filter(|_| continues) {
            Some(block) => block.text.extend([line, "\n"]),
            None => blocks.push(Block { shape, text: format!("{line}\n"), is_claimed: false }),
        }
        is_open = matches!(shape, Shape::Prose | Shape::Placeholder);
    }
    blocks
}

fn starts_item(line: &str) -> bool {
    line.starts_with(['|', '@']) || without_marker(line).len() < line.len()
}

/// A list item's text.
pub(super) fn without_marker(line: &str) -> &str {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[&str] =
        if after_number == line { &["- ", "* ", "+ "] } else { &[". ", ") ", "、"] };
    markers.iter().find_map(|marker| after_number.strip_prefix(marker)).unwrap_or(line)
}

/// Its words in lower case. A character of a script that has no spaces counts as one.
pub(super) fn words(text: &str) -> Vec<String> {
    let (mut words, mut is_open) = (Vec::<String>::new(), false);
    for c in text.chars() {
        let joins = c.is_alphanumeric() && c < '\u{2e80}';
        match words.last_mut().filter(|_| is_open && joins) {
            Some(word) => word.extend(c.to_lowercase()),
            None if c.is_alphanumeric() => words.push(c.to_lowercase().collect()),
            None => {}
        }
        is_open = joins;
    }
    words
}

/// Words with a space on each side of each, to be searched for whole phrases.
pub(super) struct Phrases(String);

impl Phrases {
    pub(super) fn of(text: &str) -> Self {
        Self(format!(" {} ", words(text).join(" ")))
    }

    /// The first of `phrases`, which commas separate, that it has.
    pub(super) fn find(&self, phrases: &'static str) -> Option<&'static str> {
        phrases.split(',').find(|phrase| self.0.contains(&Self::of(phrase).0))
    }

    /// The same, if none of `negations` comes before it.
    pub(super) fn find_unless_after(
        &self,
        phrases: &'static str,
        negations: &str,
    ) -> Option<&'static str> {
        let place = |phrase| self.0.find(&Self::of(phrase).0);
        let negated_from = negations.split(',').filter_map(place).min().unwrap_or(usize::MAX);
        phrases.split(',').find(|phrase| place(phrase).is_some_and(|at| at < negated_from))
    }

    pub(super) fn starts_with(&self, phrases: &str) -> bool {
        phrases.split(',').any(|phrase| self.0.starts_with(&Self::of(phrase).0))
    }
}
