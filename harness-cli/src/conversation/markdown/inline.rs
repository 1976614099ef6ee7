//! Emphasis, code and links within one line.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::conversation::style::Style;
use crate::conversation::wrap::{Row, styled};

/// Before the text, this keeps the parser from taking it for a list, a heading or a block of HTML.
const LEAD: &str = ". ";

pub(super) fn inline(text: &str, base: Style, keeps_backticks: bool) -> Row {
    // To the parser a CR would end the line.
    let source = format!("{LEAD}{}", text.replace('\r', "\\u000d"));
    let (mut row, mut styles, mut links) = (Row::new(), Vec::new(), Vec::new());
    for (event, at) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter() {
        let (style, written) = (styles.last().copied().unwrap_or(base), &source[at.clone()]);
        // From a model that writes of code, `__init__`, `2*3*4` and `src/*/*.rs` are meant as they stand.
        let is_literal = written.starts_with("__")
            || source[..at.start].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
                && !written.starts_with("**");
        match event {
            Event::Start(Tag::Strong | Tag::Emphasis)
            | Event::End(TagEnd::Strong | TagEnd::Emphasis)
                if is_literal =>
            {
                let is_strong =
                    matches!(event, Event::Start(Tag::Strong) | Event::End(TagEnd::Strong));
                row.extend(styled(style, &written[..1 + usize::from(is_strong)]));
            }
            Event::Start(Tag::Strong) => styles.push(Style::Bold),
            Event::Start(Tag::Emphasis) => styles.push(Style::Italic),
            Event::End(TagEnd::Strong | TagEnd::Emphasis) => drop(styles.pop()),
            // Few terminals strike text out, and unmarked it would say the opposite.
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => {
                row.extend(styled(style, if written.starts_with("~~") { "~~" } else { "~" }));
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                links.push((dest_url, row.len()));
                styles.push(Style::Underlined);
            }
            // Where a link leads is never hidden.
            Event::End(TagEnd::Link | TagEnd::Image) => {
                styles.pop();
                let Some((url, start)) = links.pop() else { continue };
                if !row[start..].iter().map(|(_, c)| *c).eq(url.chars()) {
                    row.extend(styled(Style::Dim, &format!(" ({url})")));
                }
            }
            Event::Code(_) if keeps_backticks => row.extend(styled(Style::Cyan, written)),
            Event::Code(code) => row.extend(styled(Style::Cyan, &code)),
            // A reference such as `&#10;` may stand for any character, and `styled` spells out the rest.
            Event::Text(text) | Event::InlineHtml(text) => {
                row.extend(styled(style, &text.replace('\n', " ")));
            }
            _ => {}
        }
    }
    row.split_off(LEAD.len().min(row.len()))
}

/// Whether a rendered row has a mark that text still to come could close.
pub(super) fn may_open_markup(row: &[(Style, char)]) -> bool {
    row.iter().enumerate().any(|(at, &(style, c))| match c {
        _ if style == Style::Cyan => false,
        '_' => at == 0 || !row[at - 1].1.is_alphanumeric(),
        _ => "*`[<".contains(c),
    })
}
