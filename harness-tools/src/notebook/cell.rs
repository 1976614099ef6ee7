//! A notebook's cell: as its JSON has it, and as the model wrote it.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::text::clip;

const KINDS: [&str; 3] = ["code", "markdown", "raw"];
/// How much is shown of what one cell printed.
const MAX_OUTPUT_CHARS: usize = 300;

/// A cell as the model wrote it.
pub(super) struct WrittenCell {
    /// From 1. It says which cell this was, and a new cell needs none.
    pub(super) number: Option<usize>,
    pub(super) kind: &'static str,
    pub(super) source: String,
}

/// A cell of the file.
pub(super) struct Cell<'a> {
    pub(super) json: &'a str,
    /// The value of `source`, within `json`.
    pub(super) source_json: &'a str,
    pub(super) kind: &'static str,
    pub(super) source: String,
    /// On one line.
    pub(super) output: Option<String>,
}

impl<'a> Cell<'a> {
    pub(super) fn parse(json: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields<'a> {
            cell_type: String,
            #[serde(borrow)]
            source: &'a RawValue,
            outputs: Option<Vec<Value>>,
        }
        let Fields { cell_type, source, outputs } = serde_json::from_str(json).ok()?;
        let source_json = source.get();
        let source = join_lines(&serde_json::from_str(source_json).ok()?).replace("\r\n", "\n");
        let output = summary(&outputs.unwrap_or_default());
        Some(Self { json, source_json, kind: known_kind(&cell_type)?, source, output })
    }
}

pub(super) fn known_kind(kind: &str) -> Option<&'static str> {
    KINDS.into_iter().find(|known| *known == kind)
}

/// Errors and the kinds of picture, which are short, and then the start of the text.
fn summary(outputs: &[Value]) -> Option<String> {
    let (mut parts, mut text) = (Vec::new(), String::new());
    for output in outputs {
        let mut kinds = output["data"].as_object().into_iter().flat_map(|data| data.keys());
        if let Some(error) = output["ename"].as_str() {
            parts.push(format!(
                "[{error}: {}]",
                clip(&join_lines(&output["evalue"]), MAX_OUTPUT_CHARS)
            ));
        } else if let Some(kind) = kinds.find(|kind| kind.starts_with("image/")) {
            parts.push(format!("[{kind}]"));
        } else {
            text.extend([join_lines(&output["text"]), join_lines(&output["data"]["text/plain"])]);
        }
    }
    parts.dedup();
    parts.extend(
        Some(clip(text.trim(), MAX_OUTPUT_CHARS).into()).filter(|text: &String| !text.is_empty()),
    );
    let line = parts.join(" ").replace('\n', "\\n").replace(char::is_control, " ");
    (!line.is_empty()).then_some(line)
}

/// Text is stored as one string, or as a list of its lines.
fn join_lines(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        _ => text.as_str().unwrap_or_default().into(),
    }
}
