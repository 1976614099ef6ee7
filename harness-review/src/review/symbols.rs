//! What a file defines and mentions: by its grammar or, where this build has none, by how its lines look.

use std::ops::RangeInclusive;

use harness_code::__private::{Imports, identifiers};
use harness_code::Source;

use super::language::Language;
use super::lexer::{Line, indent, is_word, lex};

const DEFINING_WORDS: &[&str] = &[
    "def",
    "defp",
    "defmodule",
    "fn",
    "fun",
    "func",
    "function",
    "sub",
    "class",
    "struct",
    "enum",
    "interface",
    "trait",
    "module",
    "object",
    "record",
    "protocol",
    "type",
];
const STATEMENTS: &[&str] = &[
    "if", "elif", "elseif", "else", "unless", "for", "foreach", "while", "until", "do", "switch",
    "case", "when", "match", "try", "catch", "return", "throw", "raise", "new", "await", "yield",
    "using", "lock", "assert", "echo", "print", "puts", "with", "not", "and", "or", "defer", "go",
];

pub(super) struct Definition {
    pub name: String,
    /// With the comments and attributes above it.
    pub lines: RangeInclusive<usize>,
    /// The line with its name.
    pub heading: usize,
}

pub(super) struct Mention {
    pub name: String,
    pub line: usize,
    pub is_call: bool,
}

pub(super) struct Symbols {
    /// In the order in which they start.
    pub definitions: Vec<Definition>,
    /// In the order of the text.
    pub mentions: Vec<Mention>,
    pub imports: Option<Imports>,
    /// For each definition, the last line of it and of all before it.
    furthest_ends: Vec<usize>,
}

impl Symbols {
    pub(super) fn of(path: &str, lines: &[String]) -> Self {
        let language = Language::of(path);
        match Source::parse(path, &lines.join("\n")) {
            Ok(source) => Self::parsed(&source, lines),
            Err(_) if language.is_code() => Self::guessed(lines, &lex(language, lines)),
            Err(_) => Self::new(Vec::new(), Vec::new(), None),
        }
    }

    fn new(
        mut definitions: Vec<Definition>,
        mentions: Vec<Mention>,
        imports: Option<Imports>,
    ) -> Self {
        definitions.sort_by_key(|definition| *definition.lines.start());
        let reach = |last: &mut usize, definition: &Definition| {
            *last = (*last).max(*definition.lines.end());
            Some(*last)
        };
        let furthest_ends = definitions.iter().scan(0, reach).collect();
        Self { definitions, mentions, imports, furthest_ends }
    }

    fn parsed(source: &Source, lines: &[String]) -> Self {
        let definitions = source.outline().iter().map(|it| {
            let start: String = it.signature().chars().take_while(|c| *c != '(').take(40).collect();
            let is_heading = |line: &usize| {
                lines.get(line - 1).is_some_and(|text| text.trim_start().starts_with(&start))
            };
            let heading = it.lines().find(is_heading).unwrap_or(*it.lines().start());
            Definition { name: it.name().into(), lines: it.lines(), heading }
        });
        let mentions = source.references().into_iter().map(|it| Mention {
            name: it.name().into(),
            line: it.line(),
            is_call: it.is_call(),
        });
        let imports = Some(Imports::of(source));
        Self::new(definitions.collect(), mentions.collect(), imports)
    }

    fn guessed(lines: &[String], lexed: &[Line]) -> Self {
        let (mut definitions, mut mentions) = (Vec::new(), Vec::new());
        for (at, line) in lexed.iter().enumerate().filter(|(_, line)| !line.code.is_empty()) {
            let is_in_string = at > 0 && lexed[at - 1].is_open;
            let defined = defined_by(&lines[at]).filter(|_| !is_in_string);
            if let Some(name) = defined {
                let lines = start_of(at, lines, lexed) + 1..=end_of(at, lines, lexed) + 1;
                definitions.push(Definition { name: name.into(), lines, heading: at + 1 });
            }
            let names =
                line.tokens().filter(|token| !token.starts_with(['"', '\''])).flat_map(identifiers);
            mentions.extend(
                names.filter(|name| Some(*name) != defined).map(|name| Mention {
                    name: name.into(),
                    line: at + 1,
                    is_call: [format!("{name}("), format!(".{name}")]
                        .iter()
                        .any(|it| lines[at].contains(it)),
                }),
            );
        }
        Self::new(definitions, mentions, None)
    }

    /// The definitions that hold a line, from the outermost.
    pub(super) fn around(&self, line: usize) -> impl DoubleEndedIterator<Item = &Definition> {
        let later = &self.definitions[self.furthest_ends.partition_point(|last| *last < line)..];
        let started = &later[..later.partition_point(|it| *it.lines.start() <= line)];
        started.iter().filter(move |definition| definition.lines.contains(&line))
    }

    pub(super) fn mentions_in(&self, lines: RangeInclusive<usize>) -> &[Mention] {
        let from = self.mentions.partition_point(|it| it.line < *lines.start());
        let length = self.mentions[from..].partition_point(|it| it.line <= *lines.end());
        &self.mentions[from..from + length]
    }
}

/// The name that a line seems to define, in any language.
pub(super) fn defined_by(line: &str) -> Option<&str> {
    let line = line.trim();
    // A Go method has its receiver first.
    if let Some(method) = line.strip_prefix("func (") {
        return identifiers(method.split_once(')')?.1).next();
    }
    let (head, rest) = line.split_at(line.find(['(', '=', '{', '"', '\'']).unwrap_or(line.len()));
    let names: Vec<_> = identifiers(head).filter(|word| *word != "self").collect();
    if !line.starts_with(is_word) || STATEMENTS.contains(names.first()?) {
        return None;
    }
    let is_spaced =
        |word: &&str| DEFINING_WORDS.contains(word) && head.contains(&format!("{word} "));
    if let Some(at) = names.iter().position(is_spaced) {
        return names[at + 1..].iter().find(|word| !DEFINING_WORDS.contains(word)).copied();
    }
    let is_function = match rest.chars().next() {
        Some('=') => ["const", "export"].contains(&names[0]) && line.ends_with("=> {"),
        Some('(') if head.contains('.') || head.contains("->") => false,
        Some('(') if names.len() == 1 => line.ends_with(") {") && !line.contains("function"),
        Some('(') => !line.ends_with(';') || line.contains(") =>"),
        _ => false,
    };
    let last = if rest.starts_with('=') { head.split(':').next()? } else { head };
    identifiers(last).last().filter(|_| is_function)
}

fn start_of(heading: usize, lines: &[String], lexed: &[Line]) -> usize {
    let belongs = |at: &usize| {
        let is_attribute =
            ["@", "[", "#["].iter().any(|it| lines[*at].trim_start().starts_with(it));
        is_attribute || lexed[*at].has_comment && lexed[*at].code.is_empty()
    };
    (0..heading).rev().take_while(belongs).last().unwrap_or(heading)
}

/// A definition goes on while lines are indented further, and takes in the one that closes it.
fn end_of(heading: usize, lines: &[String], lexed: &[Line]) -> usize {
    let mut end = heading;
    for at in (heading + 1..lines.len()).filter(|at| !lexed[*at].code.is_empty()) {
        let text = lines[at].trim();
        let goes_on = ["{", ")", "#", "rescue", "ensure"].iter().any(|it| text.starts_with(it));
        if indent(&lines[at]) <= indent(&lines[heading]) && !goes_on && !lexed[at - 1].is_open {
            let closes = text.starts_with('}') || text == "end";
            return if closes && indent(&lines[at]) == indent(&lines[heading]) { at } else { end };
        }
        end = at;
    }
    end
}
