//! Recognises a template's text that nobody filled in.

use super::phrases::Phrases;
use crate::knowledge::markdown::without_list_marker;

const MARKS: [&str; 9] =
    ["TODO", "TBD", "TBA", "FIXME", "PLACEHOLDER", "待补充", "待填写", "待完善", "待定"];
const STOCK_PHRASES: &str = "lorem ipsum,coming soon,to be written,to be determined,to be filled,to be added,to be configured,\
to be completed,to be documented,to be defined,placeholder text,this is a placeholder,this section is a placeholder,\
fill this in,fill in later,fill me in,this section is intentionally,nothing here yet";
/// What the text between a template's brackets asks for.
const FILL_IN_PROMPTS: &str = "add,describe,insert,fill,enter,replace,list,write,specify,choose,document,explain,your,todo,tbd,placeholder,to be,e g,填写,描述,补充,在此,请";

/// Whether a line is a template's, as opposed to one that speaks of `TODO`s.
pub(super) fn is_placeholder(line: &str) -> bool {
    let line = without_list_marker(line.trim_start_matches(['>', ' ']));
    let line = line.strip_prefix("[ ] ").unwrap_or(line);
    let value =
        line.split_once([':', '：']).filter(|(label, _)| label.len() <= 48).map(|(_, value)| value);
    // A row's first cell names what the others are about.
    let cells = line.split('|').filter(|_| line.starts_with('|')).skip(2);
    [line].into_iter().chain(value).chain(cells).any(is_blank_to_fill)
}

fn is_blank_to_fill(text: &str) -> bool {
    let text = text.trim_matches(|c: char| c.is_whitespace() || "*_.。".contains(c));
    let brackets =
        [("<!--", "-->"), ("[", "]"), ("<", ">"), ("(", ")"), ("（", "）"), ("【", "】")];
    let inner =
        brackets.iter().find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close));
    let is_marked = |mark: &&str| {
        text.strip_prefix(mark).is_some_and(|rest| {
            let asks = Phrases::of(rest).starts_with("add,fill,describe,write,document");
            rest.is_empty()
                || asks
                || rest.trim_start().starts_with([':', '：', '，', '-', '–', '—', '('])
        })
    };
    MARKS.iter().any(is_marked)
        || text.starts_with("{{") && text.ends_with("}}") && !text.contains(['.', '|', '('])
        || text.len() >= 9 && Phrases::of(text).starts_with(STOCK_PHRASES)
        || inner.is_some_and(|inner| {
            let words = Phrases::of(inner);
            // A whole sentence in parentheses is an aside.
            let is_aside = text.starts_with('(') && inner.ends_with('.');
            !inner.contains("](")
                && !inner.contains("://")
                && (words.starts_with(FILL_IN_PROMPTS) && !is_aside
                    || words.find("here,待补充,待填写").is_some())
        })
}
