//! Whether one function copies, or nearly copies, another.
//!
//! Shape alone must agree almost wholly. A looser likeness counts only if the two also call the same
//! things and hold the same values.

use std::cmp::Ordering;

use tree_sitter::Node;

use super::shingles;
use super::tokens::{self, NAME, QUOTE, Token, TokenKind, hash};
use crate::one_line;
use crate::source::{Source, first_line, last_line};

/// Anything shorter is as quick to write as to find.
const MIN_TOKENS: usize = 30;
/// From this many different shingles, the same shape is no accident.
const DISTINCTIVE_SHAPE: usize = 45;
const MAX_NESTING: usize = 8;

/// A named function, reduced to what a copy keeps.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its own name.
    pub name: String,
    /// Its first line.
    pub line: usize,
    /// Its last line.
    pub end_line: usize,
    /// Whether a test runner calls it. Tests are meant to look alike.
    pub is_test: bool,
    family: &'static str,
    shape: Vec<u32>,
    /// What it calls, the members that it uses, and its literals.
    vocabulary: Vec<u32>,
}

impl Function {
    /// Those of a source that are long enough to be worth reusing, in order.
    pub fn all(source: &Source) -> Vec<Self> {
        let mut spans = Vec::new();
        let tokens = tokens::read(source, |node, span| spans.push((node, span)));
        spans.retain(|(_, span)| span.len() >= MIN_TOKENS);
        spans.sort_by_key(|(_, span)| span.start);
        let (mut functions, mut around) = (Vec::new(), Vec::new());
        for (node, span) in spans {
            around.retain(|end| *end > span.start);
            around.push(span.end);
            if around.len() <= MAX_NESTING
                && let Some(name) = name_of(node)
            {
                functions.push(Self::new(source, name, node, &tokens[span]));
            }
        }
        functions
    }

    fn new(source: &Source, name: Node<'_>, node: Node<'_>, tokens: &[Token]) -> Self {
        let name = one_line(source.text_of(name), 200);
        let mark = |node: Option<Node<'_>>| node.map_or("", |node| source.text_of(node));
        let above = mark(node.prev_named_sibling());
        let is_test = ["test", "Test", "Benchmark"].iter().any(|start| name.starts_with(start))
            || above.starts_with("#[") && above.contains("test")
            || mark(node.child(0)).contains("Test");
        let family = match source.language.extension() {
            "ts" | "tsx" => "js",
            "cc" => "c",
            other => other,
        };
        let [dot, bracket, semicolon, quote] = [".", "(", ";", QUOTE].map(hash);
        let is_significant = |token: &&Token| ![semicolon, quote].contains(&token.text);
        let tokens: Vec<_> = tokens.iter().filter(is_significant).collect();
        let shape = |token: &&Token| match token.kind {
            TokenKind::Literal => NAME + 1,
            _ => token.shape(),
        };
        let own = hash(&name);
        let mut vocabulary: Vec<_> = (tokens.windows(3))
            .filter(|near| match near[1].kind {
                TokenKind::Name => near[0].text == dot || near[2].text == bracket,
                kind => kind == TokenKind::Literal,
            })
            .map(|near| near[1].text)
            .filter(|text| *text != own)
            .collect();
        vocabulary.sort_unstable();
        vocabulary.dedup();
        let shape = shingles(&tokens.iter().map(shape).collect::<Vec<_>>(), 4);
        let (line, end_line) = (first_line(node), last_line(node));
        Self { name, line, end_line, is_test, family, shape, vocabulary }
    }

    /// How alike the two are, from 0 to 1, if they are alike enough for one to serve for both.
    pub fn likeness(&self, other: &Self) -> Option<f32> {
        let sizes = [self.shape.len(), other.shape.len()];
        let (least, most) = (sizes[0].min(sizes[1]), sizes[0].max(sizes[1]));
        if least * 2 < most || self.family != other.family {
            return None;
        }
        let words = overlap(&self.vocabulary, &other.vocabulary);
        let is_wordy = self.vocabulary.len().min(other.vocabulary.len()) >= 3;
        let needed = match words {
            0.8.. if is_wordy => 0.6,
            0.6.. if is_wordy && least >= DISTINCTIVE_SHAPE => 0.7,
            0.8.. => 0.85,
            _ if least >= DISTINCTIVE_SHAPE && least * 10 >= most * 9 => 0.95,
            _ => return None,
        };
        let shape = overlap(&self.shape, &other.shape);
        (shape >= needed).then_some((2.0 * shape + words) / 3.0)
    }
}

fn name_of(node: Node<'_>) -> Option<Node<'_>> {
    fn declarator<'a>(node: &Node<'a>) -> Option<Node<'a>> {
        node.child_by_field_name("declarator")
    }
    let assigned_name = || {
        let parent = node.parent()?;
        ["name", "key", "property", "left"].iter().find_map(|it| parent.child_by_field_name(it))
    };
    (node.child_by_field_name("name"))
        .or_else(|| std::iter::successors(declarator(&node), declarator).last())
        .or_else(assigned_name)
}

/// Dice's coefficient of two sorted sets. Two empty ones are the same.
fn overlap(first: &[u32], second: &[u32]) -> f32 {
    let (mut a, mut b, mut shared) = (0, 0, 0);
    while let (Some(x), Some(y)) = (first.get(a), second.get(b)) {
        let order = x.cmp(y);
        a += usize::from(order != Ordering::Greater);
        b += usize::from(order != Ordering::Less);
        shared += usize::from(order == Ordering::Equal);
    }
    match first.len() + second.len() {
        0 => 1.0,
        total => (2 * shared) as f32 / total as f32,
    }
}
