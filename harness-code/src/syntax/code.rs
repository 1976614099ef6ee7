//! Syntax errors in a language that has a grammar.

use std::path::Path;

use tree_sitter::Node;

use super::{SyntaxError, brackets, caused_by_change};
use crate::language::Language;
use crate::one_line;
use crate::source::{Source, first_line, last_line};

/// With this many errors, a text is in a dialect that the grammar does not know.
const MAX_TRUSTED_ERRORS: usize = 20;

/// `None` if there is nothing to report, or either text cannot be parsed.
pub(super) fn added(path: &Path, old: &str, new: &str) -> Option<Vec<SyntaxError>> {
    let new = Source::parse(path, new).ok()?;
    let mut after = errors(&new);
    if after.is_empty() && !new.tree.root_node().has_error() {
        return None;
    }
    let old = Source::parse(path, old).ok()?;
    let language = new.language;
    let lines: Vec<_> = new.text.lines().collect();
    if lines.iter().take(50).any(|line| language.dialects.iter().any(|mark| line.contains(mark))) {
        return None;
    }
    // This names the cause, where the parser names an effect.
    if let Some(unpaired) = brackets::unpaired(&new)
        && brackets::unpaired(&old).is_none()
    {
        return Some(vec![unpaired]);
    }
    let before = errors(&old);
    let may_use_macros =
        language.preprocessed && (old.text.trim().is_empty() || !before.is_empty());
    if may_use_macros || before.len() >= MAX_TRUSTED_ERRORS {
        return None;
    }
    after = caused_by_change(&old.text, &before, &new.text, after);
    // What the grammar does not know can make it stumble again further on.
    let doubtful = after.iter().position(|error| is_doubtful(language, &lines, error));
    after.truncate(doubtful.unwrap_or(MAX_TRUSTED_ERRORS));
    Some(after)
}

/// Whether it has an error that no macro, and no known gap in the grammar, explains.
pub fn is_broken(source: &Source) -> bool {
    source.tree.root_node().has_error() && !source.language.preprocessed && {
        let lines: Vec<_> = source.text.lines().collect();
        // TypeScript's grammar wants a `;` before a call signature that starts with `<`.
        let starts_a_signature = |line: &&str| line.trim_start().starts_with('<');
        errors(source).first().is_some_and(|error| {
            let mut near =
                lines.iter().take(error.span.end() + 2).skip(error.span.start().saturating_sub(2));
            let is_gap = source.language.extension() == "ts" && near.any(starts_a_signature);
            !is_gap && !is_doubtful(source.language, &lines, error)
        })
    }
}

fn is_doubtful(language: &Language, lines: &[&str], error: &SyntaxError) -> bool {
    let lines_of = |first: usize, last: usize| {
        lines.get(first.saturating_sub(1)..last.min(lines.len())).unwrap_or_default().iter()
    };
    let (first, last) = (*error.span.start(), *error.span.end());
    lines_of(first, last + 1).any(|line| language.gaps.iter().any(|gap| line.contains(gap)))
        || (language.preprocessed
            && (lines_of(first - 1, last + 1).any(|line| may_hold_macro(line))
                || lines_of(first, last)
                    .any(|line| line.trim_end().ends_with(['{', ')', ';', ',']))))
}

fn may_hold_macro(line: &str) -> bool {
    let is_macro = |word: &str| {
        word.starts_with('_')
            || word.starts_with("va_")
            || (word.len() > 2 && word.bytes().take(2).all(|byte| byte.is_ascii_uppercase()))
    };
    line.contains(['#', '\\'])
        || line.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_macro)
}

fn errors(source: &Source) -> Vec<SyntaxError> {
    let indented = source.language.indented;
    let mut errors = Vec::new();
    source.walk(|node| {
        if errors.len() >= MAX_TRUSTED_ERRORS || source.language.opaque.contains(&node.kind()) {
            return false;
        }
        if node.is_error() {
            errors.push(unexpected(source, node));
            return false;
        }
        if node.is_missing() {
            errors.push(missing(node));
        } else if indented.contains(&node.kind()) && !node.has_error() {
            errors.extend(misindented(source, node));
        }
        node.has_error() || !indented.is_empty()
    });
    errors
}

fn missing(node: Node<'_>) -> SyntaxError {
    let kind = node.kind();
    let wanted = if node.is_named() { kind.replace('_', " ") } else { format!("`{kind}`") };
    SyntaxError::new(first_line(node), format!("expected {wanted}"))
}

/// An error may start with whole statements that are fine, so it is told from its first loose token.
fn unexpected(source: &Source, error: Node<'_>) -> SyntaxError {
    let mut cursor = error.walk();
    let mut children = error.children(&mut cursor);
    let is_loose = |child: &Node<'_>| child.child_count() == 0 && !child.is_extra();
    let start = children.find(|child| is_loose(child) || child.has_error());
    let start = start.filter(|_| last_line(error) > first_line(error)).unwrap_or(error);
    let text = source.text.get(start.start_byte()..error.end_byte()).unwrap_or_default();
    let near = one_line(text.trim_start().lines().next().unwrap_or_default(), 40);
    SyntaxError {
        span: first_line(error)..=last_line(error),
        ..SyntaxError::new(first_line(start), format!("invalid syntax near `{near}`"))
    }
}

/// A block with no statement, or the first statement that is out of line with the others.
fn misindented(source: &Source, block: Node<'_>) -> Option<SyntaxError> {
    let is_root = block == source.tree.root_node();
    let mut cursor = block.walk();
    let mut statements =
        block.named_children(&mut cursor).filter(|node| !node.is_extra()).peekable();
    if statements.peek().is_none() && !is_root {
        return Some(SyntaxError::new(first_line(block), "expected an indented block"));
    }
    let mut wanted = is_root.then_some("");
    statements.find_map(|statement| {
        let before = source.text.get(..statement.start_byte())?;
        let above = before.trim_end_matches([' ', '\t']);
        let starts_line = above.is_empty() || (above.ends_with('\n') && !above.ends_with("\\\n"));
        let indent = &before[above.len()..];
        (starts_line && *wanted.get_or_insert(indent) != indent).then(|| {
            SyntaxError::new(first_line(statement), "the indentation does not match the block's")
        })
    })
}
