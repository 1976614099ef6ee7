//! Markdown in the pieces that can be waste: headings, paragraphs, items, rows and fences.

use super::placeholders::is_placeholder;
use crate::knowledge::markdown::{Fences, without_list_marker};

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
    line.starts_with(['|', '@']) || without_list_marker(line).len() < line.len()
}

/// The positions of the headings that have nothing under them but blocks of `filling`.
pub(super) fn empty_headings(blocks: &[Block], filling: Option<Shape>) -> Vec<usize> {
    let is_empty = |at: &usize| {
        let Shape::Heading(level) = blocks[*at].shape else { return false };
        let is_within = |shape: &Shape| !matches!(shape, Shape::Heading(next) if *next <= level);
        let mut under = blocks[at + 1..].iter().map(|block| block.shape).take_while(is_within);
        // A title may be followed at once by another, and a long heading is itself an instruction.
        let says_something = *at == 0 && blocks.len() > 1 && blocks[1].shape == blocks[0].shape
            || blocks[*at].text.split_whitespace().count() > 8;
        !says_something
            && under.all(|shape| {
                matches!(shape, Shape::Heading(_) | Shape::Divider) || Some(shape) == filling
            })
    };
    (0..blocks.len()).filter(is_empty).collect()
}
