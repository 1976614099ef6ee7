//! What a document claims to exist: the targets of its links, and the paths and names that it sets as code.
//!
//! Code blocks, records of the past, plans, and sentences that give an example claim nothing.

use std::collections::HashSet;
use std::ops::Range;

use harness_code::__private::words;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::paths::{extension, is_under, split};

/// Parts of the names of documents and headings that tell of the past or the future.
const PAST_OR_FUTURE: &[&str] = &[
    "breaking",
    "changelog",
    "changes",
    "deprecat",
    "history",
    "migrat",
    "news",
    "plan",
    "proposal",
    "release",
    "roadmap",
    "template",
    "todo",
    "upgrad",
    "whatsnew",
];
const FOLDERS_OF_RECORDS: &[&str] = &[
    ".changeset",
    "_posts",
    "adr",
    "adrs",
    "archive",
    "blog",
    "changelog",
    "changelog.d",
    "changelogs",
    "changes",
    "decisions",
    "design",
    "designs",
    "enhancements",
    "fixtures",
    "news",
    "peps",
    "plans",
    "proposals",
    "release-notes",
    "releases",
    "rfc",
    "rfcs",
    "sep",
    "specs",
    "templates",
    "testdata",
    "versioned_docs",
];
/// A sentence with a word that starts so may speak of what does not exist.
const HEDGES: &[&str] = &[
    "created",
    "deleted",
    "deprecat",
    "former",
    "generated",
    "hypothetical",
    "longer",
    "optional",
    "planned",
    "previous",
    "removed",
    "renamed",
    "replaced",
];
/// So may what follows one of these in its sentence.
const LEADING_HEDGES: &[&str] = &[
    " a new ",
    " like ",
    "assum",
    "creat",
    "e.g",
    "example",
    "generat",
    "if ",
    "imagin",
    "for instance",
    "such as",
    "suppos",
    "used to be",
    "your ",
];
/// How far from a claim its sentence is read.
const MAX_SENTENCE_BYTES: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Link,
    Code,
}

#[derive(Debug)]
pub(super) struct Claim {
    pub(super) form: Form,
    pub(super) text: String,
    pub(super) line: usize,
}

/// Whether it tells an agent how to work in this project, and so speaks of this project alone.
pub(super) fn is_instructions(path: &str) -> bool {
    let name = split(path).1;
    ["AGENTS.", "CLAUDE.", "CODEBUDDY.", "GEMINI.", "copilot-instructions.", ".cursorrules"]
        .iter()
        .any(|start| name.starts_with(start))
}

pub(super) fn is_document(path: &str) -> bool {
    matches!(extension(path), "cursorrules" | "markdown" | "md" | "mdc" | "mdx" | "rst")
}

fn is_about_past_or_future(title: &str) -> bool {
    let title = title.to_lowercase();
    PAST_OR_FUTURE.iter().any(|part| title.contains(part) && !title.contains("explan"))
}

fn is_skipped_heading(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    ["changelog", "deprecat", "example", "migrat", "removed", "roadmap"]
        .iter()
        .any(|it| heading.contains(it))
}

pub(super) fn claims(path: &str, text: &str) -> Vec<Claim> {
    if is_about_past_or_future(split(path).1) || is_under(path, FOLDERS_OF_RECORDS) {
        return Vec::new();
    }
    let mut reader = Reader::default();
    if extension(path) == "rst" {
        reader.restructured(text)
    } else {
        reader.markdown(text)
    }
    let Reader { found, in_examples } = reader;
    let line_starts: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    // What an example in the same document has is the example's own.
    let is_from_example = |code: &str| words(code).all(|word| in_examples.contains(word));
    let claims =
        found.into_iter().filter(|(form, text, _)| *form == Form::Link || !is_from_example(text));
    let line = |at: usize| line_starts.partition_point(|start| *start < at) + 1;
    claims.map(|(form, text, at)| Claim { form, text, line: line(at) }).collect()
}

#[derive(Default)]
struct Reader<'a> {
    /// With where each starts.
    found: Vec<(Form, String, usize)>,
    in_examples: HashSet<&'a str>,
}

impl<'a> Reader<'a> {
    fn markdown(&mut self, text: &'a str) {
        let (mut block, mut is_in_link) = (0..0, false);
        // The level of the heading whose section is passed over.
        let mut muted = None;
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { level, .. }) => {
                    if muted.is_none_or(|outer| level <= outer) {
                        muted = is_skipped_heading(&text[range.clone()]).then_some(level);
                    }
                    block = range;
                }
                Event::Start(Tag::Paragraph | Tag::Item | Tag::TableRow) => {
                    block = range;
                }
                Event::Start(Tag::CodeBlock(_)) => self.in_examples.extend(words(&text[range])),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    is_in_link = true;
                    self.found.push((Form::Link, dest_url.into_string(), range.start));
                }
                Event::End(TagEnd::Link | TagEnd::Image) => is_in_link = false,
                Event::Code(code)
                    if muted.is_none() && !is_in_link && !hedges(text, &block, range.clone()) =>
                {
                    self.found.push((Form::Code, code.into_string(), range.start));
                }
                _ => {}
            }
        }
    }

    /// What is indented is an example or a directive's body.
    fn restructured(&mut self, text: &'a str) {
        let (mut start, mut at, mut is_muted) = (0, 0, false);
        for line in text.split_inclusive('\n') {
            at += line.len();
            if !line.trim().is_empty() && at < text.len() {
                continue;
            }
            let paragraph = &text[start..at];
            if ["===", "---", "~~~"].iter().any(|rule| paragraph.trim_end().ends_with(rule)) {
                is_muted = is_skipped_heading(paragraph);
            } else if is_muted || paragraph.starts_with([' ', '\t', '.']) {
                self.in_examples.extend(words(paragraph));
            } else {
                let mut from = start;
                for (part, index) in paragraph.split("``").zip(0..) {
                    if index % 2 == 1 && !hedges(text, &(start..at), from..from + part.len()) {
                        self.found.push((Form::Code, part.into(), from));
                    }
                    from += part.len() + 2;
                }
            }
            start = at;
        }
    }
}

/// Whether the sentence around a claim gives an example, or tells of a change.
fn hedges(text: &str, block: &Range<usize>, claim: Range<usize>) -> bool {
    let start =
        text.ceil_char_boundary(block.start.max(claim.start.saturating_sub(MAX_SENTENCE_BYTES)));
    let end = text.floor_char_boundary(block.end.min(claim.end + MAX_SENTENCE_BYTES));
    let prose = |range| {
        let parts = text.get(range).unwrap_or("").split('`').filter(|it| it.contains([' ', '\n']));
        let prose = parts.collect::<String>().replace(['\r', '\n'], " ").to_lowercase();
        prose.replace("e.g.", "e.g").replace("i.e.", "i.e")
    };
    let (before, after) = (prose(start..claim.start), prose(claim.end..end));
    let (before, after) =
        (before.rsplit(". ").next().unwrap_or(""), after.split(". ").next().unwrap_or(""));
    LEADING_HEDGES.iter().any(|hedge| before.contains(hedge))
        || words(before)
            .chain(words(after))
            .any(|word| HEDGES.iter().any(|it| word.starts_with(it)))
}
