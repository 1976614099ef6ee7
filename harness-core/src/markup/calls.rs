//! The markup of calls, and how a call is told from a sentence about one.

use super::Expectations;
use super::bare::names_a_tool;
use super::lookahead::{Decided, Lookahead};

/// Special tokens, which are in no program's own protocol: how each starts, and how its call ends.
const TOKENS: &[(&str, &str)] = &[
    // DeepSeek, with each kind of bar that servers give it.
    ("<｜tool▁call", "tool▁call▁end"),
    ("<|tool▁call", "tool▁call▁end"),
    ("<｜DSML", "invoke>"),
    ("<｜｜DSML", "invoke>"),
    ("<‖DSML", "invoke>"),
    ("<|DSML", "invoke>"),
    ("<||DSML", "invoke>"),
    // Kimi.
    ("<|tool_call", "<|tool_call_end|>"),
    // Llama.
    ("<|python_tag|>", "<|eom_id|>"),
    ("<|python_start|>", "<|python_end|>"),
    // Mistral.
    ("[TOOL_CALLS]", "</s>"),
    ("[ARGS]{", "</s>"),
    // gpt-oss, when the header is not whole.
    ("<|channel|>commentary to=", "<|call|>"),
    ("<|start|>assistant to=", "<|call|>"),
];

/// Qwen's, GLM's and Llama's tags, and those that other models borrow. The inner ones come first
/// when a server has eaten the outer.
const TAGS: &[(&str, &str)] = &[
    ("<tool_call>", "</tool_call>"),
    ("<tool_calls>", "</tool_calls>"),
    ("<function=", "</function>"),
    ("<function_call>", "</function_call>"),
    ("<function_calls>", "</function_calls>"),
    ("<invoke name=", "</invoke>"),
    ("<minimax:tool_call>", "</minimax:tool_call>"),
    ("<seed:tool_call>", "</seed:tool_call>"),
    ("<parameter=", "</parameter>"),
    ("<arg_key>", "</arg_value>"),
];

/// gpt-oss's header, from a server that drops special tokens.
const BARE_HEADERS: &[&str] = &[
    "to=functions.",
    "assistant to=",
    "commentary to=",
    "assistantcommentary to=",
    "assistantanalysis to=",
];

/// How much of a call is searched for its tool's name.
const HEAD_BYTES: usize = 256;

/// Whether `ahead` starts with the markup of a call.
pub(super) fn is_call(
    ahead: Lookahead<'_>,
    starts_line: bool,
    expected: &Expectations,
) -> Decided<bool> {
    if starts_line && ahead.after_any(BARE_HEADERS)?.is_some() {
        return Ok(ahead.all()?.contains('{'));
    }
    if !ahead.text.starts_with(['<', '[']) {
        return Ok(false);
    }
    let tags = if expected.tools.is_empty() { &[] } else { TAGS };
    for (opener, closer) in TOKENS.iter().chain(tags) {
        if ahead.starts_with(opener)? {
            return Ok(!is_mention(ahead.all()?, closer, starts_line, expected));
        }
    }
    Ok(false)
}

/// Whether the markup that `text` starts with is a part of the prose.
fn is_mention(text: &str, closer: &str, starts_line: bool, expected: &Expectations) -> bool {
    let first_tag = text.find(['>', ']']).map_or(text.len(), |at| at + 1);
    let closed_at = text.find(closer);
    let end =
        closed_at.map_or_else(|| unbroken_markup(text), |at| at + unbroken_markup(&text[at..]));
    let (markup, after) = text.split_at(end);
    let has_arguments = closed_at.is_some() || markup.contains(['{', '(']);
    // Some scripts put no space between words.
    let goes_on_unspaced = !starts_line
        && has_arguments
        && after.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii());
    if goes_on_as_sentence(&text[first_tag..]) || goes_on_as_sentence(after) || goes_on_unspaced {
        return true;
    }
    if !starts_line && !has_arguments {
        return true;
    }
    // A model may go on as if its call had run, but an example in an answer is of some other tool.
    let is_explained = has_arguments && !text.trim_end().ends_with(['>', '}', ']', ')', '`']);
    let head = &text[..text.floor_char_boundary(HEAD_BYTES)];
    let mut words = head.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    is_explained && !words.any(|word| names_a_tool(word, expected))
}

/// The length up to the last closing bracket before the first space that is outside all brackets.
fn unbroken_markup(text: &str) -> usize {
    let (mut depth, mut end) = (0usize, 0);
    let (mut in_string, mut is_escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = in_string,
            b'"' if depth > 0 => in_string = !in_string,
            _ if in_string => {}
            b'<' | b'{' | b'[' | b'(' => depth += 1,
            b'>' | b'}' | b']' | b')' => (depth, end) = (depth.saturating_sub(1), at + 1),
            b' ' | b'\n' if depth == 0 && !text[at + 1..].starts_with(['<', '{', '[']) => break,
            _ => {}
        }
    }
    if depth > 0 { text.len() } else { end }
}

fn goes_on_as_sentence(after: &str) -> bool {
    let is_stop = |c| ".,;:!?\"'”’…。，、".contains(c);
    // A value such as `./run` or `"a"` may follow a tag too.
    let ends_word = |rest: &str| !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
    match after.strip_prefix(' ') {
        Some(next) => next
            .starts_with(|c: char| "(-–—…".contains(c) || (c.is_alphabetic() && !c.is_uppercase())),
        None => after.strip_prefix(is_stop).is_some_and(ends_word),
    }
}
