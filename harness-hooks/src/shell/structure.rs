//! Turns tree-sitter's tree into a flat run of commands and operators.
//!
//! The tree nests `a && b > f | c` differently from bash, so only its order is used.

use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::{MAX_LINE, Reader};

const MAX_PARSE_TIME: Duration = Duration::from_secs(2);

/// A line and its tree.
#[derive(Clone, Copy)]
pub(super) struct ParsedLine<'a> {
    pub(super) text: &'a str,
    pub(super) root: Node<'a>,
}

enum Piece<'a> {
    /// A simple command with its redirects, and its here-document.
    Command(Range<usize>, Option<Node<'a>>),
    /// The variable and the values of a `for`.
    LoopHead(Range<usize>),
    /// An operator or a keyword.
    Token(Range<usize>, &'a str),
    /// A comment, or the text of a here-document.
    Skipped(Range<usize>),
}

fn parse(text: &str) -> Option<Tree> {
    thread_local!(static PARSER: RefCell<Option<Parser>> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser)
    }));
    // To bash, all that is not ASCII is part of a word. The grammar takes some of it for
    // spaces, and after `{` uses it to index a table of 256 entries.
    let ascii: Vec<u8> =
        text.bytes().map(|byte| if byte.is_ascii() { byte } else { b'_' }).collect();
    let started = Instant::now();
    let mut too_slow = |_: &ParseState| started.elapsed() > MAX_PARSE_TIME;
    PARSER.with_borrow_mut(|parser| {
        let parser = parser.as_mut()?;
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut too_slow);
        let mut read = |at, _| ascii.get(at..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options))
    })
}

impl Reader<'_> {
    pub(super) fn line(&mut self, text: &str) {
        if text.len() > MAX_LINE {
            return self.doubt(format!("more than {MAX_LINE} bytes"));
        }
        if text.bytes().any(|byte| byte.is_ascii_control() && !b"\n\t".contains(&byte)) {
            self.doubt("a control character");
        }
        self.nested(|reader| {
            let Some(tree) = parse(text) else {
                return reader.doubt("syntax that takes too long to parse");
            };
            let root = tree.root_node();
            if root.has_error() {
                reader.doubt("syntax that cannot be parsed");
            }
            reader.sequence(ParsedLine { text, root }, vec![root], 0..text.len());
        });
    }

    /// Reads `nodes`, which must account for all of `span` but its blanks.
    pub(super) fn sequence<'a>(
        &mut self,
        line: ParsedLine<'a>,
        nodes: Vec<Node<'a>>,
        span: Range<usize>,
    ) {
        let mut pieces = self.flatten(line.text, nodes).into_iter().peekable();
        let mut outer_shells = Vec::new();
        let (mut at, mut previous) = (span.start, ";");
        while let Some(piece) = pieces.next() {
            let (Piece::Command(range, _)
            | Piece::LoopHead(range)
            | Piece::Token(range, _)
            | Piece::Skipped(range)) = &piece;
            let new_line = self.gap(line.text.get(at..range.start));
            at = range.end;
            if new_line && !matches!(previous, "&&" | "||" | "|" | "|&") {
                self.directories.unchain();
                previous = ";";
            }
            match piece {
                Piece::Command(range, heredoc) => {
                    if previous.is_empty() {
                        self.doubt_ambiguous();
                    }
                    self.directories.chained = matches!(previous, ";" | "&&" | "(")
                        && matches!(pieces.peek(), Some(Piece::Token(_, "&&")));
                    self.command(line, range, heredoc);
                    previous = "";
                }
                Piece::LoopHead(range) => self.loop_head(line, range),
                Piece::Skipped(_) => {}
                Piece::Token(_, token) => {
                    match token {
                        "&&" | "|" | "|&" | "!" => {}
                        "(" => outer_shells.push(self.directories.enter()),
                        ")" => {
                            if let Some(outer) = outer_shells.pop() {
                                self.directories = outer;
                            }
                        }
                        "for" | "while" | "until" => self.directories.open_loops += 1,
                        "done" => {
                            let open = &mut self.directories.open_loops;
                            *open = open.saturating_sub(1);
                        }
                        _ => self.directories.unchain(),
                    }
                    previous = token;
                }
            }
        }
        self.gap(line.text.get(at..span.end));
        self.directories.unchain();
    }

    /// Checks the text between two pieces, and says whether it ends a line.
    fn gap(&mut self, gap: Option<&str>) -> bool {
        let mut bytes = gap.unwrap_or("?").bytes();
        let mut new_line = false;
        while let Some(byte) = bytes.next() {
            match byte {
                b' ' | b'\t' => {}
                b'\n' => new_line = true,
                b'\\' if bytes.next() == Some(b'\n') => {}
                _ => self.doubt_ambiguous(),
            }
        }
        new_line
    }

    /// The allow-list of statements is the arms of this match.
    fn flatten<'a>(&mut self, text: &'a str, mut stack: Vec<Node<'a>>) -> Vec<Piece<'a>> {
        stack.reverse();
        let mut pieces = Vec::new();
        while let Some(node) = stack.pop() {
            let range = node.byte_range();
            let before = text.get(..range.start).unwrap_or_default();
            match node.kind() {
                "command"
                | "declaration_command"
                | "unset_command"
                | "test_command"
                | "variable_assignment"
                | "variable_assignments" => {
                    pieces.push(Piece::Command(range, None));
                }
                "file_redirect" | "herestring_redirect" | "file_descriptor" => {
                    extend(&mut pieces, text, range, None);
                }
                "heredoc_redirect" => {
                    // Its children hold all the rest of the line, then the text.
                    let mut children = children(node);
                    let start = children.iter().position(|child| child.kind() == "heredoc_start");
                    let rest = children.split_off(start.map_or(0, |start| start + 1));
                    let end = children.last().map_or(range.start, Node::end_byte);
                    if extend(&mut pieces, text, range.start..end, Some(node)).is_some() {
                        self.doubt("two here-documents for one command");
                    }
                    stack.extend(rest.into_iter().rev());
                }
                "heredoc_body" | "heredoc_end" => pieces.push(Piece::Skipped(range)),
                "comment" => {
                    let before = before.trim_end_matches("\\\n");
                    if !before.is_empty() && !before.ends_with([' ', '\t', '\n', ';']) {
                        self.doubt_ambiguous();
                    }
                    pieces.push(Piece::Skipped(range));
                }
                "for_statement" => {
                    let mut children = children(node);
                    let head = children.iter().position(|c| matches!(c.kind(), ";" | "do_group"));
                    stack.extend(children.split_off(head.unwrap_or(0)).into_iter().rev());
                    match &children[..] {
                        [keyword, name, .., last] if keyword.kind() == "for" => {
                            pieces.push(Piece::Token(keyword.byte_range(), "for"));
                            pieces.push(Piece::LoopHead(name.start_byte()..last.end_byte()));
                        }
                        _ => self.doubt("a loop with no list of values"),
                    }
                }
                "program"
                | "list"
                | "pipeline"
                | "redirected_statement"
                | "negated_command"
                | "subshell"
                | "compound_statement"
                | "if_statement"
                | "elif_clause"
                | "else_clause"
                | "while_statement"
                | "do_group" => {
                    stack.extend(children(node).into_iter().rev());
                }
                token @ ("&&" | "||" | "|" | "|&" | ";" | "&" | "(" | ")") => {
                    pieces.push(Piece::Token(range, token));
                }
                keyword @ ("!" | "{" | "}" | "if" | "then" | "elif" | "else" | "fi" | "while"
                | "until" | "do" | "done") => {
                    let after = text.get(range.end..).and_then(|after| after.chars().next());
                    if after.is_some_and(|next| !" \t\n;&|()<>".contains(next)) {
                        self.doubt_ambiguous();
                    }
                    pieces.push(Piece::Token(range, keyword));
                }
                other => {
                    self.doubt(format!("syntax that is not checked ({})", other.replace('_', " ")));
                    // A deny still applies to the commands inside.
                    stack.extend(children(node).into_iter().rev());
                }
            }
        }
        pieces
    }
}

/// Adds a redirect to the command before it. Returns the here-document that this displaces.
fn extend<'a>(
    pieces: &mut Vec<Piece<'a>>,
    text: &str,
    range: Range<usize>,
    heredoc: Option<Node<'a>>,
) -> Option<Node<'a>> {
    if let Some(Piece::Command(command, held)) = pieces.last_mut()
        && let Some(gap) = text.get(command.end..range.start)
        && !gap.replace("\\\n", "").contains('\n')
    {
        command.end = range.end;
        return held.replace(heredoc?);
    }
    pieces.push(Piece::Command(range, heredoc));
    None
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}
