//! The shape of a source's syntax tree: its blocks, and whether another's is the same.

use std::ops::RangeInclusive;

use crate::source::{Source, first_line, last_line};

const BLOCKS: [&str; 4] = ["block", "statement_block", "compound_statement", "constructor_body"];

/// The lines of each block's statements, where they share no line with what is around them.
pub fn blocks(source: &Source) -> Vec<RangeInclusive<usize>> {
    let mut blocks = Vec::new();
    source.walk(|node| {
        if BLOCKS.contains(&node.kind())
            && let Some(first) = node.named_child(0)
            && let Some(last) = node.named_child(node.named_child_count() - 1)
        {
            let before = source.text.get(..first.start_byte()).unwrap_or_default();
            let through = source.text.get(..last.end_byte()).unwrap_or_default().trim_end();
            let after = &source.text[through.len()..];
            if before.trim_end_matches([' ', '\t']).ends_with('\n')
                && after.trim_start_matches([' ', '\t']).starts_with('\n')
            {
                let blank_lines = source.text[through.len()..last.end_byte()].matches('\n').count();
                let end = (last.end_position().row + 1 - blank_lines).min(last_line(last));
                blocks.push(first_line(first)..=end);
            }
        }
        true
    });
    blocks
}

/// Whether two sources differ in nothing but layout and comments.
pub fn same_tree(one: &Source, other: &Source) -> bool {
    nodes(one) == nodes(other)
}

/// Each node in order: its kind, how many children count, and its text if they do not hold it all.
fn nodes(source: &Source) -> Vec<(u16, usize, &str)> {
    let is_comment = |node: &tree_sitter::Node<'_>| node.is_extra() && !node.is_error();
    let mut nodes = Vec::new();
    source.walk(|node| {
        if is_comment(&node) {
            return false;
        }
        let children = node.children(&mut node.walk()).filter(|it| !is_comment(it)).count();
        // A string's escapes may be its only children.
        let is_text = node.child_count() == 0 || node.kind() == "string_content";
        let text = if is_text && node.is_named() { source.text_of(node) } else { "" };
        nodes.push((node.kind_id(), children, text));
        true
    });
    nodes
}
