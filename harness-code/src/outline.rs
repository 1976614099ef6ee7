//! The definitions in a source, as its language's query finds them.

use std::cmp::Reverse;
use std::time::Instant;

use tree_sitter::{Node, QueryCursor, StreamingIterator};

use crate::definition::Definition;
use crate::one_line;
use crate::privacy::Privacy;
use crate::source::{MAX_TIME, Source, first_line, last_line};

const MAX_NAME_CHARS: usize = 200;
const MAX_SIGNATURE_CHARS: usize = 200;
/// Only generated code nests definitions deeper.
const MAX_DEPTH: usize = 16;
/// How far down the tree a definition that has one line is searched for others.
const DEPTH_IN_A_LINE: u32 = 3;

impl Source {
    /// The definitions, in the order in which they start. Each is followed by those inside it.
    pub fn outline(&self) -> &[Definition] {
        self.outline.get_or_init(|| definitions(self))
    }

    /// The innermost definition that holds a line.
    pub fn definition_at(&self, line: usize) -> Option<&Definition> {
        self.outline().iter().rfind(|definition| definition.lines().contains(&line))
    }
}

/// One match of the query.
struct QueryMatch<'a> {
    node: Node<'a>,
    name: Node<'a>,
    owner: Option<Node<'a>>,
    pattern: usize,
}

fn definitions(source: &Source) -> Vec<Definition> {
    let started = Instant::now();
    let mut outline = Vec::new();
    let privacy = Privacy::of(source);
    // Where each definition around the present one ends, and its full name.
    let mut around: Vec<(usize, String)> = Vec::new();
    for QueryMatch { node, name, owner, .. } in find(source) {
        around.retain(|(end, _)| *end > node.start_byte());
        if around.len() >= MAX_DEPTH || started.elapsed() > MAX_TIME {
            continue;
        }
        let text = |node| one_line(unquoted(source.text_of(node)), MAX_NAME_CHARS);
        let outer = around.last().map(|(_, name)| name.clone());
        let names: Vec<_> = outer.into_iter().chain(owner.map(text)).chain([text(name)]).collect();
        let full_name = names.join(".").replace("::", ".");
        let whole = with_wrappers(source, node);
        outline.push(Definition {
            name: text(name).rsplit("::").next().unwrap_or_default().into(),
            full_name: full_name.clone(),
            signature: signature(source, whole, node, name),
            lines: start_of_prelude(source, whole)..=last_line(whole),
            depth: around.len(),
            is_private: privacy.hides(node, source.text_of(name)),
        });
        around.push((node.end_byte(), full_name));
    }
    outline
}

fn find(source: &Source) -> Vec<QueryMatch<'_>> {
    let query = source.language.definitions.get(source.language);
    let [definition, name, owner] =
        ["definition", "name", "owner"].map(|capture| query.capture_index_for_name(capture));
    let mut cursor = QueryCursor::new();
    let mut found = Vec::new();
    let mut search = |node, depth| {
        let before = found.len();
        let mut matches =
            cursor.set_max_start_depth(Some(depth)).matches(query, node, source.text.as_bytes());
        while let Some(matched) = matches.next() {
            let node = |capture: Option<u32>| matched.nodes_for_capture_index(capture?).next();
            if let (Some(definition), Some(name)) = (node(definition), node(name)) {
                let pattern = matched.pattern_index;
                found.push(QueryMatch { node: definition, name, owner: node(owner), pattern });
            }
        }
        found.len() > before
    };
    // Most nodes are inside statements of one line. To pass those by takes a fraction of the time.
    let started = Instant::now();
    source.walk(|node| {
        if !node.is_named() || node.is_extra() && !node.is_error() || node.child_count() == 0 {
            return false;
        }
        let defines = search(node, 0);
        if node.start_position().row < node.end_position().row {
            return started.elapsed() < MAX_TIME;
        }
        if defines || source.language.wrappers.contains(&node.kind()) {
            search(node, DEPTH_IN_A_LINE);
        }
        false
    });
    found.sort_by_key(|found| {
        (found.node.start_byte(), Reverse(found.node.end_byte()), found.pattern)
    });
    found.dedup_by_key(|found| found.node.id());
    found
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text)
}

pub(crate) fn with_wrappers<'a>(source: &Source, mut node: Node<'a>) -> Node<'a> {
    let wrappers = source.language.wrappers;
    // One that goes on after the definition is a group, and holds others too.
    while !wrappers.is_empty()
        && let Some(parent) = node.parent()
        && wrappers.contains(&parent.kind())
        && last_line(parent) == last_line(node)
    {
        node = parent;
    }
    node
}

pub(crate) fn start_of_prelude(source: &Source, mut node: Node<'_>) -> usize {
    // A documenting comment may have an empty line under it.
    while let Some(above) = node.prev_named_sibling()
        && let gap = usize::from(source.text_of(above).starts_with("/**"))
        && !source.text_of(above).starts_with("//!")
        && source.language.preludes.contains(&above.kind())
        && last_line(above) + 1 + gap >= first_line(node)
        && starts_its_line(source, above)
    {
        node = above;
    }
    first_line(node)
}

fn starts_its_line(source: &Source, node: Node<'_>) -> bool {
    let before = source.text.get(..node.start_byte()).unwrap_or_default();
    before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n')
}

/// From the line with the name, which leaves out annotations, to the body or that line's end.
fn signature(source: &Source, whole: Node<'_>, node: Node<'_>, name: Node<'_>) -> String {
    let line_start = name.start_byte().saturating_sub(name.start_position().column);
    let start = line_start.max(whole.start_byte());
    let body = node.child_by_field_name("body").map(|body| body.start_byte());
    let end = body.filter(|&body| body > name.start_byte()).unwrap_or(node.end_byte());
    let end = source.text.floor_char_boundary(end.min(start + 8 * MAX_SIGNATURE_CHARS));
    let text = source.text.get(start..end).unwrap_or_default();
    let text = match body {
        // Comments may stand between the parameters and the body.
        Some(_) => text.split(":\n").next(),
        None => text.lines().next(),
    };
    let line = one_line(text.unwrap_or_default(), MAX_SIGNATURE_CHARS);
    let line = line.replace("( ", "(").replace(", )", ")").replace(" )", ")");
    line.trim_end_matches([' ', '{', ':', ';', '=']).into()
}
