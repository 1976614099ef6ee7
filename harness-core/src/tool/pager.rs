//! Long results: the model gets both ends, and a tool with which to read the middle.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{AnyTool, Effects, ToolContext, tool_fn};
use crate::Message;
use crate::session::CallRef;
use crate::text::split_at_char;

/// The name of the tool that pages through what was cut or cleared. A loop that has tools offers it
/// too, unless it is [removed](crate::LoopBuilder::without_tool).
pub const READ_RESULT: &str = "ReadResult";

/// Room for the line that ends a page.
const FOOTER_CHARS: usize = 100;

#[derive(Deserialize, JsonSchema)]
struct Page {
    // An id that is all digits often comes as a number.
    #[schemars(with = "String")]
    id: serde_json::Value,
    #[serde(default)]
    offset: usize,
}

pub(crate) fn tool(result_chars: usize) -> AnyTool {
    let page_chars = result_chars.saturating_sub(FOOTER_CHARS).max(1);
    let read = async move |Page { id, offset }, context: ToolContext| {
        let id = id.as_str().map_or_else(|| id.to_string(), str::to_owned);
        let whole = context
            .session()
            .recall(&id)
            .await?
            .ok_or_else(|| format!("nothing is kept as {id:?}"))?;
        let length = whole.chars().count();
        if offset >= length {
            return Err(format!("the result has only {length} characters").into());
        }
        let (page, rest) = split_at_char(split_at_char(&whole, offset).1, page_chars);
        Ok(match rest {
            "" => page.into(),
            _ => format!("{page}\n[Go on from offset {} of {length}.]", offset + page_chars).into(),
        })
    };
    let tool = tool_fn(
        READ_RESULT,
        "Reads what was cut, or was cleared and is marked [ReadResult ID].",
        read,
    );
    AnyTool::new(tool.with_effects(|_| Effects::none()).with_always_offered(true))
}

/// The line that stands where a result was cut.
pub(crate) fn gap(kept_as: Option<&str>, offset: usize, dropped: usize) -> String {
    match kept_as {
        Some(id) => format!(
            r#"[{dropped} characters cut. To see them, call {READ_RESULT} with {{"id":"{id}","offset":{offset}}}]"#
        ),
        None => format!("[{dropped} characters cut]"),
    }
}

/// A result's text around the names that its notes give it.
pub(crate) fn around_gap(text: &str) -> Vec<&str> {
    const NAMING: &str = r#" with {"id":"result-"#;
    // Nearly no result has one, and `contains` sees that far quicker than `split`.
    if !text.contains(NAMING) {
        return vec![text];
    }
    let mut parts = text.split(NAMING);
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.map(|part| part.split_once('"').map_or(part, |(_, rest)| rest)))
        .collect()
}

/// The attachment that keeps the whole of a call's result.
pub(crate) fn attachment_name(call: CallRef) -> String {
    format!("result-{}-{}", call.turn, call.index)
}

/// Stands for what was cleared. It is paid for on every later turn, so it is short.
pub(crate) fn stub(id: Option<&str>) -> String {
    id.map_or("[cleared to save room]".into(), |id| format!("[{READ_RESULT} {id}]"))
}

/// Models imitate their history, and a stub must not end up as a file's content.
pub(crate) fn is_stub(text: &str) -> bool {
    let id = text.rsplit_once(' ').and_then(|(_, end)| end.strip_suffix(']'));
    text.len() < 80 && (text == stub(None) || text == stub(id))
}

/// What reading a cleared message gives: its calls' arguments, or else its text and its documents'.
pub(crate) fn recalled(message: &Message) -> String {
    let calls: Vec<_> =
        message.calls().map(|call| format!("{} {}", call.name, call.arguments)).collect();
    match (calls.is_empty(), message.documents().next()) {
        (true, None) => message.text(),
        (true, Some(_)) => message.with_documents_as_text(|_| true).text(),
        (false, _) => calls.join("\n"),
    }
}
