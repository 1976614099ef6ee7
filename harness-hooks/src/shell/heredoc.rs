//! Finds the text of a here-document, and whether bash expands it.

use std::ops::Range;

use tree_sitter::Node;

use super::Word;
use super::structure::children;

/// Where the text of a here-document lies, if bash and tree-sitter agree on that.
pub(super) fn body(text: &str, heredoc: Node<'_>, delimiter: &Word) -> Option<Range<usize>> {
    let children = children(heredoc);
    let strips_tabs = children.iter().any(|child| child.kind() == "<<-");
    let head = children.iter().rfind(|c| !matches!(c.kind(), "heredoc_body" | "heredoc_end"))?;
    let line_end = head.end_byte() + text.get(head.end_byte()..)?.find('\n')?;
    if text.get(heredoc.start_byte()..line_end)?.contains('\n') {
        return None;
    }
    let (start, mut end) = (line_end + 1, line_end + 1);
    for line in text[start..].split('\n') {
        let bare = if strips_tabs { line.trim_start_matches('\t') } else { line };
        if bare == delimiter.literal()? {
            return (end + line.len() == heredoc.end_byte()).then_some(start..end);
        }
        // The first could join two lines into the delimiter; the second ends a substitution.
        let joins = expands(delimiter) && line.ends_with('\\');
        if joins || (bare.starts_with(&delimiter.text) && bare.contains(')')) {
            return None;
        }
        end += line.len() + 1;
    }
    None
}

/// Whether `$` and backticks are live in the text.
pub(super) fn expands(delimiter: &Word) -> bool {
    !delimiter.raw.contains(['\'', '"', '\\'])
}
