//! Code as a row of tokens, free of layout, comments and the style of its quotes.

use std::ops::Range;

use super::conventions::Conventions;
use super::node_kinds;
use crate::Source;

pub(super) type Span = Range<usize>;

/// How far a chain of calls is followed, which bounds the work for each token.
const MAX_LINKS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TokenKind {
    Word,
    Literal,
    Sign,
}

pub(super) struct Token {
    pub(super) text: String,
    pub(super) token_kind: TokenKind,
    pub(super) line: usize,
    /// Of a bracket, its partner; of any other, itself.
    pub(super) partner: usize,
    /// How many branches, loops, handlers and functions are around it.
    pub(super) guards: usize,
    /// How many functions are around it.
    pub(super) functions: usize,
    /// The innermost of [`Tokens::branches`] around it.
    pub(super) branch: Option<usize>,
    pub(super) is_import: bool,
}

/// A node in two parts: a head and its body, or a target and its value.
#[derive(Clone)]
pub(super) struct SplitSpan {
    pub(super) span: Span,
    pub(super) second: usize,
}

pub(super) struct Definition {
    pub(super) name: String,
    /// With its attributes and decorators.
    pub(super) part: SplitSpan,
    pub(super) is_function: bool,
}

#[derive(Default)]
pub(super) struct Tokens {
    pub(super) all: Vec<Token>,
    pub(super) definitions: Vec<Definition>,
    pub(super) branches: Vec<SplitSpan>,
    pub(super) arms: Vec<SplitSpan>,
    pub(super) assignments: Vec<SplitSpan>,
    pub(super) imports: Vec<Span>,
    /// `assert` statements, without their messages.
    pub(super) asserts: Vec<Span>,
}

/// A node that the walk is inside.
#[derive(Clone, Default)]
struct Frame {
    kind: &'static str,
    start: usize,
    second: Option<usize>,
    name: Option<String>,
    /// Where the attributes start that wait for the next child.
    attributes: Option<usize>,
    guards: usize,
    functions: usize,
    branch: Option<usize>,
    is_import: bool,
}

impl Tokens {
    pub(super) fn of(source: &Source) -> Self {
        let (mut tokens, mut cursor) = (Self::default(), source.tree.walk());
        let mut stack = vec![Frame::default()];
        loop {
            let node = cursor.node();
            let (kind, text) =
                (if node.is_named() { node.kind() } else { "" }, source.text_of(node));
            let Some(parent) = stack.last_mut() else { return tokens };
            let mut frame = tokens.enter(parent, kind, cursor.field_name(), text);
            let is_docstring = kind == "string" && parent.kind == "expression_statement";
            let is_silent = (kind.contains("comment") && !text.starts_with("//go:build"))
                || is_docstring
                || node_kinds::TYPES.contains(&kind)
                || (parent.kind == "parenthesized_expression" && kind.is_empty());
            if kind == "with_statement"
                && text.lines().next().is_some_and(|it| {
                    it.contains("suppress(") || it.contains("raises(AssertionError")
                })
            {
                frame.guards += 1;
            }
            let is_string = node_kinds::STRINGS.contains(&kind);
            if !is_silent && !is_string && cursor.goto_first_child() {
                stack.push(frame);
                continue;
            }
            if !is_silent {
                tokens.push(text, is_string, node.start_position().row + 1, &frame);
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    tokens.pair_brackets();
                    return tokens;
                }
                stack.pop().into_iter().for_each(|frame| tokens.leave(frame));
            }
        }
    }

    fn enter(
        &mut self,
        parent: &mut Frame,
        kind: &'static str,
        field: Option<&str>,
        text: &str,
    ) -> Frame {
        let here = self.all.len();
        match field {
            Some("body" | "consequence" | "right") => _ = parent.second.get_or_insert(here),
            Some("value")
                if !matches!(parent.kind, "switch_case" | "expression_case" | "case_statement") =>
            {
                parent.second.get_or_insert(here);
            }
            Some("name" | "declarator") => {
                let name = text.split('(').next().unwrap_or(text).trim_matches(['*', '&', ' ']);
                parent.name.get_or_insert_with(|| crate::one_line(name, 200));
            }
            _ if kind.is_empty()
                && matches!(text, ":" | "->")
                && node_kinds::ARMS.contains(&parent.kind) =>
            {
                parent.second.get_or_insert(here);
            }
            _ if kind.is_empty()
                && matches!(text, "," | ":")
                && parent.kind == "assert_statement" =>
            {
                parent.second.get_or_insert(here);
            }
            _ => {}
        }
        let start = match kind {
            "attribute_item" | "decorator" => *parent.attributes.get_or_insert(here),
            _ if kind.contains("comment") => here,
            _ => parent.attributes.take().unwrap_or(here),
        };
        let is_function =
            node_kinds::FUNCTIONS.contains(&kind) || node_kinds::CLOSURES.contains(&kind);
        let is_branch = node_kinds::BRANCHES.contains(&kind);
        if is_branch {
            self.branches.push(SplitSpan { span: here..here, second: here });
        }
        Frame {
            kind,
            start,
            guards: parent.guards
                + usize::from(is_function || is_branch || node_kinds::GUARDS.contains(&kind)),
            functions: parent.functions + usize::from(is_function),
            branch: if is_branch { Some(self.branches.len() - 1) } else { parent.branch },
            is_import: parent.is_import || node_kinds::IMPORTS.contains(&kind),
            ..Frame::default()
        }
    }

    fn leave(&mut self, Frame { kind, start, second, name, branch, .. }: Frame) {
        let end = self.all.len();
        let part = SplitSpan {
            span: start.min(end)..end,
            second: second.unwrap_or(end).clamp(start.min(end), end),
        };
        let is_function = node_kinds::FUNCTIONS.contains(&kind);
        if is_function || node_kinds::GROUPS.contains(&kind) {
            self.definitions.push(Definition { name: name.unwrap_or_default(), part, is_function });
        } else if let Some(branch) = branch.filter(|_| node_kinds::BRANCHES.contains(&kind)) {
            self.branches[branch] = part;
        } else if node_kinds::ARMS.contains(&kind) {
            self.arms.push(part);
        } else if node_kinds::ASSIGNMENTS.contains(&kind) {
            self.assignments.push(part);
        } else if node_kinds::IMPORTS.contains(&kind) {
            self.imports.push(part.span);
        } else if kind == "assert_statement" {
            self.asserts.push(part.span.start..part.second);
        }
    }

    fn push(&mut self, text: &str, is_string: bool, line: usize, frame: &Frame) {
        let text = text.trim();
        let (text, token_kind) = match text.chars().next() {
            None => return,
            _ if is_string => (quoted(text), TokenKind::Literal),
            Some(first) if first.is_ascii_digit() => {
                (text.replace('_', "").to_lowercase(), TokenKind::Literal)
            }
            _ if matches!(text, "true" | "false" | "True" | "False") => {
                (text.into(), TokenKind::Literal)
            }
            Some(first) if first.is_alphabetic() || matches!(first, '_' | '$') => {
                (text.into(), TokenKind::Word)
            }
            _ => (text.into(), TokenKind::Sign),
        };
        let Frame { guards, functions, branch, is_import, .. } = *frame;
        let partner = self.all.len();
        self.all.push(Token {
            text,
            token_kind,
            line,
            partner,
            guards,
            functions,
            branch,
            is_import,
        });
    }

    fn pair_brackets(&mut self) {
        let mut open = Vec::new();
        for at in 0..self.all.len() {
            match self.text(at) {
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => {
                    if let Some(partner) = open.pop() {
                        (self.all[at].partner, self.all[partner].partner) = (partner, at);
                    }
                }
                _ => {}
            }
        }
    }

    /// Empty past either end.
    pub(super) fn text(&self, at: usize) -> &str {
        self.all.get(at).map_or("", |token| &token.text)
    }

    pub(super) fn before(&self, at: usize) -> &str {
        self.text(at.wrapping_sub(1))
    }

    pub(super) fn is(&self, at: usize, token_kind: TokenKind) -> bool {
        self.all.get(at).is_some_and(|token| token.token_kind == token_kind)
    }

    pub(super) fn line(&self, at: usize) -> usize {
        self.all.get(at).map_or(1, |token| token.line)
    }

    /// Whether a pattern starts here. A leading `^` asks that it be no member or definition.
    pub(super) fn matches(&self, at: usize, pattern: &str) -> bool {
        let (text, first) = (self.text(at).as_bytes().first(), pattern.as_bytes().first());
        if text != first && !matches!(first, Some(b'*' | b'^')) {
            return false;
        }
        match pattern.strip_prefix("^ ") {
            Some(rest) => {
                self.matches(at, rest)
                    && !matches!(self.before(at), "." | "::" | "def" | "fn" | "function" | "void")
            }
            None => {
                pattern.split(' ').zip(at..).all(|(part, at)| matches_wildcard(self.text(at), part))
            }
        }
    }

    pub(super) fn first_match(&self, at: usize, patterns: &[&'static str]) -> Option<&'static str> {
        patterns.iter().copied().find(|pattern| self.matches(at, pattern))
    }

    pub(super) fn has(&self, mut span: Span, patterns: &[&'static str]) -> bool {
        span.any(|at| self.first_match(at, patterns).is_some())
    }

    /// The chain of members and calls that a word is a link of, as in `expect(a).to.be(b)`.
    pub(super) fn chain(&self, at: usize) -> Span {
        let is_joint = |text: &str| matches!(text, "." | "::" | "?." | "->");
        let (mut start, mut end) = (at, at + 1);
        for _ in 0..MAX_LINKS {
            match self.text(start) {
                _ if start == 0 => break,
                ")" | "]" if self.all[start].partner < start => start = self.all[start].partner,
                "(" | "[" if self.is(start - 1, TokenKind::Word) => start -= 1,
                _ if is_joint(self.before(start)) && start > 1 => start -= 2,
                _ => break,
            }
        }
        for _ in 0..MAX_LINKS {
            match self.text(end) {
                "!" if matches!(self.text(end + 1), "(" | "[" | "{")
                    && self.line(end) == self.line(end - 1) =>
                {
                    end = self.all[end + 1].partner + 1
                }
                "(" | "[" if self.line(end) == self.line(end - 1) => {
                    end = self.all[end].partner + 1
                }
                joint if is_joint(joint) && end + 1 < self.all.len() => end += 2,
                _ => break,
            }
        }
        start..end
    }

    /// The tokens that no formatter adds or takes away.
    pub(super) fn significant(
        &self,
        span: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = &str> {
        let is_significant = |&at: &usize| match self.text(at) {
            "," => !matches!(self.text(at + 1), ")" | "]" | "}"),
            text => !matches!(text, ";" | "var" | "let" | "const" | "mut"),
        };
        span.filter(is_significant).map(|at| self.text(at))
    }

    pub(super) fn joined(&self, span: impl Iterator<Item = usize>) -> String {
        self.significant(span).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn of_kind(&self, span: Span, token_kind: TokenKind) -> impl Iterator<Item = &str> {
        span.filter(move |&at| self.is(at, token_kind)).map(|at| self.text(at))
    }

    /// An assertion without the message that ends its arguments.
    pub(super) fn without_message(&self, span: Span, conventions: &Conventions) -> Span {
        let Some(last) = self.all.get(span.end.wrapping_sub(1)) else { return span };
        let name = self.before(last.partner - usize::from(self.before(last.partner) == "!"));
        let Some((_, arity)) = conventions.arities.iter().find(|it| it.0 == name) else {
            return span;
        };
        let (mut at, mut commas) = (last.partner + 1, 0);
        while at + 1 < span.end {
            commas += usize::from(self.text(at) == ",");
            if commas == *arity && (self.text(at + 1).starts_with('"') || at + 2 == span.end) {
                return span.start..at;
            }
            at = self.all[at].partner.max(at) + 1;
        }
        span.start..span.end - 1
    }
}

/// Whether text fits a word that may have a `*` at either end.
pub(super) fn matches_wildcard(text: &str, word: &str) -> bool {
    match (word.strip_prefix('*'), word.strip_suffix('*')) {
        (Some(rest), Some(_)) => !text.is_empty() && text.contains(rest.trim_end_matches('*')),
        (Some(end), None) => text.ends_with(end),
        (None, Some(start)) => text.starts_with(start),
        (None, None) => text == word,
    }
}

pub(super) fn matches_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| matches_wildcard(text, word))
}

fn quoted(text: &str) -> String {
    let bare = text.trim_start_matches(|c: char| c.is_ascii_alphabetic()).trim_matches('#');
    let quote = ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|quote| bare.starts_with(quote));
    let inner = quote.and_then(|quote| bare.strip_prefix(quote)?.strip_suffix(quote));
    format!("\"{}\"", inner.unwrap_or(text).replace("\\\"", "\"").replace("\\'", "'"))
}
