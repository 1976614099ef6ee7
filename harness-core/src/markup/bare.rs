//! Calls with no markup around them: JSON, or Llama's Python. They count only if they name a tool
//! that is on offer, since an answer can have the same shape.

use serde_json::{Deserializer, Value};

use super::Expectations;
use super::lookahead::{Decided, Lookahead};

const NAME_KEYS: &[&str] = &["name", "tool", "tool_name", "function"];
const INPUT_KEYS: &[&str] = &["arguments", "parameters", "input", "args", "tool_input"];
const WRAPPER_KEYS: &[&str] = &["function", "function_call", "tool_call", "tool_calls"];
const LONGEST_NAME: usize = 128;

pub(super) fn names_a_tool(name: &str, expected: &Expectations) -> bool {
    let name = name.strip_prefix("functions.").unwrap_or(name);
    expected.tools.iter().any(|tool| tool.name.eq_ignore_ascii_case(name))
}

/// Whether `ahead` starts with `{"name": TOOL, "arguments": …}` or the like, which opens or ends
/// the reply.
pub(super) fn is_json_call(
    ahead: Lookahead<'_>,
    opens_reply: bool,
    expected: &Expectations,
) -> Decided<bool> {
    if expected.json || expected.tools.is_empty() || !may_be_json_call(ahead, expected)? {
        return Ok(false);
    }
    let mut rest = ahead.all()?;
    loop {
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) if is_call(&value, expected) => rest = &rest[values.byte_offset()..],
            Some(Err(_)) => return Ok(opens_reply && is_broken_call(rest, expected)),
            _ => return Ok(false),
        }
        let next = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ';' || c == ',');
        let is_markup =
            next.starts_with('<') && next.trim_end().ends_with('>') && !next.contains(' ');
        if next.is_empty() || is_markup || (opens_reply && rest.starts_with(['\n', '\r'])) {
            return Ok(true);
        }
        rest = next;
    }
}

/// Judges by the first field, so that other JSON need not be held back until it ends.
fn may_be_json_call(ahead: Lookahead<'_>, expected: &Expectations) -> Decided<bool> {
    let object = match ahead.after_any(&["["])? {
        Some(list) => list.skip_space()?,
        None => ahead,
    };
    let Some(inside) = object.after_any(&["{"])? else { return Ok(false) };
    let Some((key, after)) = quoted_name(inside.skip_space()?)? else { return Ok(false) };
    let value = after.skip_while(8, |byte| byte == b':' || byte == b' ')?;
    Ok(match (key, quoted_name(value)?) {
        ("type", Some((kind, _))) => matches!(kind, "function" | "tool_use" | "function_call"),
        ("id", Some((id, _))) => id.starts_with("call"),
        (_, Some((name, _))) => NAME_KEYS.contains(&key) && names_a_tool(name, expected),
        (_, None) => INPUT_KEYS.contains(&key) || WRAPPER_KEYS.contains(&key),
    })
}

fn name(ahead: Lookahead<'_>) -> Decided<(&str, Lookahead<'_>)> {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    let after = ahead.skip_while(LONGEST_NAME, in_name)?;
    Ok((ahead.until(after), after))
}

fn quoted_name(ahead: Lookahead<'_>) -> Decided<Option<(&str, Lookahead<'_>)>> {
    let Some(inside) = ahead.after_any(&["\"", "'"])? else { return Ok(None) };
    let (name, after) = name(inside)?;
    Ok(after.after_any(&["\"", "'"])?.map(|after| (name, after)))
}

fn is_call(value: &Value, expected: &Expectations) -> bool {
    if let Some(list) = value.as_array() {
        return !list.is_empty() && list.iter().all(|item| is_call(item, expected));
    }
    let fields = |keys: &'static [&str]| keys.iter().filter_map(|key| value.get(key));
    let is_named = fields(NAME_KEYS).filter_map(Value::as_str).any(|it| names_a_tool(it, expected));
    // A tool's definition has a name and parameters too.
    let is_definition = value.get("description").is_some() && value.get("parameters").is_some();
    (is_named && fields(INPUT_KEYS).next().is_some() && !is_definition)
        || fields(WRAPPER_KEYS).any(|inner| is_call(inner, expected))
}

/// Servers often leave a call unparsed because its JSON is broken.
fn is_broken_call(text: &str, expected: &Expectations) -> bool {
    let words: Vec<_> = text.split(['"', '\'']).skip(1).step_by(2).take(3).collect();
    matches!(words[..], [key, name, input]
        if NAME_KEYS.contains(&key) && names_a_tool(name, expected) && INPUT_KEYS.contains(&input))
}

/// Whether `ahead`, which starts a line, is `[TOOL(a=1)]` or `TOOL{"a": 1}` to the reply's end.
pub(super) fn is_named_call(ahead: Lookahead<'_>, expected: &Expectations) -> Decided<bool> {
    let in_list = ahead.after_any(&["["])?;
    let start = in_list.unwrap_or(ahead);
    for tool in expected.tools.iter() {
        let Some(after) = start.after_any(&[&tool.name])? else { continue };
        if after.starts_with("[ARGS]")? {
            return Ok(true);
        }
        if after.after_any(&["{\"", " {\"", "({\""])?.is_some() {
            return Ok(after.all()?.trim_end().trim_end_matches(')').ends_with('}'));
        }
        if let Some(inside) = after.after_any(&["("])? {
            let has_keyword = name(inside)?.1.starts_with("=")?;
            let end = if in_list.is_some() { ")]" } else { ")" };
            if has_keyword || (in_list.is_some() && inside.starts_with(")")?) {
                return Ok(inside.all()?.trim_end().ends_with(end));
            }
        }
    }
    Ok(false)
}
