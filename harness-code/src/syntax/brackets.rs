//! Brackets that do not pair up.

use super::SyntaxError;
use crate::source::{Source, first_line};

const PAIRS: [(char, char); 3] = [('(', ')'), ('[', ']'), ('{', '}')];

#[derive(Clone, Copy)]
struct Bracket {
    sign: char,
    line: usize,
    /// The indentation of its line.
    indent: usize,
    starts_line: bool,
}

impl Bracket {
    fn error(self, what: &str) -> SyntaxError {
        SyntaxError::new(self.line, format!("`{}` {what}", self.sign))
    }
}

/// The bracket that most likely lacks its partner, if any does.
///
/// When one is missing, each later bracket pairs with the wrong one, and the outermost is left over.
/// The first pair whose indentation disagrees is nearer to the mistake.
pub(super) fn unpaired(source: &Source) -> Option<SyntaxError> {
    const UNCLOSED: &str = "is never closed";
    const UNOPENED: &str = "closes nothing";
    let brackets = brackets(source);
    let count = |sign| brackets.iter().filter(|bracket| bracket.sign == sign).count();
    let (opening, closing) =
        PAIRS.into_iter().find(|&(opening, closing)| count(opening) != count(closing))?;

    let mut open = Vec::new();
    let (mut closed_late, mut closed_early) = (None, None);
    for &bracket in &brackets {
        if bracket.sign == opening {
            open.push(bracket);
        } else if bracket.sign == closing {
            let Some(partner) = open.pop() else {
                return Some(closed_early.unwrap_or(bracket).error(UNOPENED));
            };
            if bracket.starts_line && bracket.indent < partner.indent {
                closed_late = closed_late.or(Some(partner));
            } else if bracket.starts_line && bracket.indent > partner.indent {
                closed_early = closed_early.or(Some(bracket));
            }
            if open.is_empty() {
                closed_late = None;
            }
        }
    }
    Some(closed_late.or(open.pop())?.error(UNCLOSED))
}

/// The brackets that are code, and not part of a string or a comment.
fn brackets(source: &Source) -> Vec<Bracket> {
    let indents: Vec<_> =
        source.text.lines().map(|line| line.len() - line.trim_start().len()).collect();
    let mut brackets = Vec::new();
    source.walk(|node| {
        if !node.is_named() && !node.is_missing() && node.child_count() == 0 {
            let start = node.start_position();
            let indent = indents.get(start.row).copied().unwrap_or_default();
            let (line, starts_line) = (first_line(node), start.column == indent);
            let signs = node.kind().chars().filter(|&sign| "()[]{}".contains(sign));
            brackets.extend(signs.map(|sign| Bracket { sign, line, indent, starts_line }));
        }
        true
    });
    if source.language.preprocessed {
        let apart = preprocessor_lines(&source.text);
        brackets.retain(|bracket| apart.get(bracket.line - 1) != Some(&true));
    }
    brackets
}

/// Which lines need not pair with the rest: directives, and each branch of an `#if` after its first.
fn preprocessor_lines(text: &str) -> Vec<bool> {
    let (mut depth, mut other_branch_at, mut continued) = (0_usize, None, false);
    let is_apart = |line: &str| {
        let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
        match directive {
            Some(word) if word.starts_with("if") => depth += 1,
            Some(word) if word.starts_with("el") => {
                other_branch_at = other_branch_at.or(Some(depth))
            }
            Some(word) if word.starts_with("endif") => {
                other_branch_at = other_branch_at.filter(|&at| at < depth);
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
        let in_directive = continued || directive.is_some();
        continued = in_directive && line.ends_with('\\');
        in_directive || other_branch_at.is_some()
    };
    text.lines().map(is_apart).collect()
}
