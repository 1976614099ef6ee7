//! A source as a row of hashed tokens, free of layout and comments. One walk makes it, with no query.

use std::ops::Range;

use tree_sitter::Node;
use xxhash_rust::xxh3::xxh3_64;

use super::MIN_TOKENS;
use crate::source::{Source, first_line};

/// The shape of every name.
pub(super) const NAME: u32 = 1;
/// What opens a string, whichever quotes it has.
pub(super) const QUOTE: &str = "\"";

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    /// The hash of its text.
    pub(super) text: u32,
    pub(super) line: u32,
    pub(super) kind: TokenKind,
    /// How far back the same name last stood, or 0 if that is not within [`MIN_TOKENS`].
    pub(super) previous_use: u8,
    /// The same, forwards.
    pub(super) next_use: u8,
    pub(super) is_import: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TokenKind {
    Name,
    Literal,
    /// A keyword, an operator or a bracket.
    Fixed,
}

impl Token {
    /// What is left of it when names do not count.
    pub(super) fn shape(self) -> u32 {
        if self.kind == TokenKind::Name { NAME } else { self.text }
    }
}

/// What the walk does with a kind of node.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Comment,
    Function,
    Import,
    Name,
    Number,
    Text,
    Other,
}

fn class_of(node: Node<'_>) -> Class {
    match node.kind() {
        _ if !node.is_named() => Class::Other,
        "comment" | "line_comment" | "block_comment" | "line_continuation" => Class::Comment,
        "arrow_function"
        | "function_declaration"
        | "function_definition"
        | "function_expression"
        | "function_item"
        | "generator_function_declaration"
        | "method_declaration"
        | "method_definition" => Class::Function,
        "future_import_statement"
        | "import_declaration"
        | "import_from_statement"
        | "import_statement"
        | "package_clause"
        | "package_declaration"
        | "preproc_include"
        | "use_declaration" => Class::Import,
        "char_literal" | "float" | "float_literal" | "int_literal" | "integer" | "number" => {
            Class::Number
        }
        kind if kind.ends_with("integer_literal") || kind == "number_literal" => Class::Number,
        kind if kind.ends_with("string_literal") || kind == "string" => Class::Text,
        kind if kind.contains("identifier") && !kind.contains("scoped") => Class::Name,
        _ => Class::Other,
    }
}

/// One file's tokens, in which [`clones`](super::clones) are sought.
#[derive(Debug, Default)]
pub struct Tokens(pub(super) Vec<Token>);

impl Tokens {
    /// Those of a source.
    pub fn of(source: &Source) -> Self {
        let mut tokens = read(source, |_, _| ());
        link_names(&mut tokens);
        tokens.shrink_to_fit();
        Self(tokens)
    }
}

/// Reads the tokens, and tells `function` of each function's node and its span among them.
pub(super) fn read<'a>(
    source: &'a Source,
    mut function: impl FnMut(Node<'a>, Range<usize>),
) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::with_capacity(source.text.len() / 6);
    let mut classes = vec![None; source.tree.language().node_kind_count()];
    let mut open: Vec<(Node<'a>, usize)> = Vec::new();
    let mut imports_end = 0;
    source.walk(|node| {
        while let Some((inner, start)) = open.pop_if(|it| it.0.end_byte() <= node.start_byte()) {
            function(inner, start..tokens.len());
        }
        let class = classes.get_mut(usize::from(node.kind_id()));
        let class =
            class.map_or(Class::Other, |class| *class.get_or_insert_with(|| class_of(node)));
        match class {
            Class::Comment => return false,
            Class::Function => open.push((node, tokens.len())),
            Class::Import => imports_end = node.end_byte(),
            _ => {}
        }
        // Python's f-strings hold names.
        let holds_code = || node.child(0).is_some_and(|it| source.text_of(it).starts_with('f'));
        if node.child_count() > 0 && (class != Class::Text || holds_code()) {
            return true;
        }
        let (text, is_import) = (source.text_of(node), node.start_byte() < imports_end);
        let mut push = |kind, text: &str, line: usize| {
            let text = hash(text) ^ u32::from(kind == TokenKind::Literal);
            tokens.push(Token {
                text,
                line: line as u32,
                kind,
                previous_use: 0,
                next_use: 0,
                is_import,
            });
        };
        let line = first_line(node);
        match class {
            _ if text.is_empty() => {}
            Class::Name => push(TokenKind::Name, text, line),
            Class::Number => push(TokenKind::Literal, text, line),
            // A docstring is a comment, but for its place among the statements.
            Class::Text if text.starts_with("\"\"\"") && is_statement(node) => {
                push(TokenKind::Fixed, QUOTE, line);
            }
            Class::Text => {
                push(TokenKind::Fixed, QUOTE, line);
                let text = text.trim_matches(['"', '\'']);
                if !text.contains('\n') {
                    push(TokenKind::Literal, text, line);
                    return false;
                }
                for (text, line) in text.lines().zip(line..) {
                    text.split_whitespace().for_each(|word| push(TokenKind::Literal, word, line));
                }
            }
            _ if matches!(text, "::" | "->") => {
                [&text[..1], &text[1..]]
                    .into_iter()
                    .for_each(|sign| push(TokenKind::Fixed, sign, line));
            }
            _ => text.split_ascii_whitespace().for_each(|word| push(TokenKind::Fixed, word, line)),
        }
        false
    });
    open.into_iter().rev().for_each(|(node, start)| function(node, start..tokens.len()));
    tokens
}

fn is_statement(node: Node<'_>) -> bool {
    node.parent().is_some_and(|parent| parent.kind() == "expression_statement")
}

pub(super) fn hash(text: &str) -> u32 {
    xxh3_64(text.as_bytes()) as u32
}

/// Two runs differ only by a renaming if each name points back equally far in both.
fn link_names(tokens: &mut [Token]) {
    let mut names: Vec<u64> = (tokens.iter().zip(0..))
        .filter(|(token, _)| token.kind == TokenKind::Name)
        .map(|(token, at)| u64::from(token.text) << 32 | at)
        .collect();
    names.sort_unstable();
    for pair in names.windows(2).filter(|pair| pair[1] - pair[0] < MIN_TOKENS as u64) {
        let distance = (pair[1] - pair[0]) as u8;
        tokens[pair[0] as u32 as usize].next_use = distance;
        tokens[pair[1] as u32 as usize].previous_use = distance;
    }
}
