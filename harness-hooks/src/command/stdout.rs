//! Finds a hook's JSON among what else it printed, such as the greeting of a shell's profile.

use serde_json::{Deserializer, Value};

/// The fields by which an answer is known.
const FIELDS: &[&str] =
    &["hookSpecificOutput", "permissionDecision", "decision", "continue", "systemMessage"];

/// A hook's standard output.
#[derive(Default)]
pub(super) struct ParsedStdout {
    pub(super) answers: Vec<Value>,
    /// All that is not an answer.
    pub(super) text: String,
    /// Why something that starts as an answer does cannot be read.
    pub(super) unreadable: Option<serde_json::Error>,
}

impl ParsedStdout {
    /// With `is_context`, plain text goes to the model and may quote JSON, so an answer counts only
    /// at its start or end.
    pub(super) fn read(stdout: &str, is_context: bool) -> Self {
        if let Ok(whole @ Value::Object(_)) = serde_json::from_str(stdout) {
            return Self { answers: vec![whole], ..Self::default() };
        }
        let (mut parsed, mut rest) = (Self::default(), stdout);
        while let Some(brace) = rest.find('{') {
            parsed.text.push_str(&rest[..brace]);
            rest = &rest[brace..];
            let is_first = rest.len() == stdout.len();
            let mut values = Deserializer::from_str(rest).into_iter::<Value>();
            let (value, end) = (values.next(), values.byte_offset().max(1));
            match value {
                Some(Ok(value))
                    if FIELDS.iter().any(|field| value.get(field).is_some())
                        && (!is_context || is_first || end == rest.len()) =>
                {
                    parsed.answers.push(value);
                }
                Some(Err(error)) if is_first || (!is_context && starts_an_answer(rest)) => {
                    parsed.unreadable.get_or_insert(error);
                    parsed.text.push_str(&rest[..end]);
                }
                _ => parsed.text.push_str(&rest[..end]),
            }
            rest = &rest[end..];
        }
        parsed.text.push_str(rest);
        parsed
    }
}

/// Whether the first key is one of an answer's, with any quotes or none.
fn starts_an_answer(object: &str) -> bool {
    let key = object[1..].trim_start_matches([' ', '\t', '\r', '\n', '"', '\'', '\\']);
    let mut fields = FIELDS.iter().chain(&["reason", "stopReason", "suppressOutput"]);
    fields.any(|field| {
        key.strip_prefix(field).is_some_and(|end| end.starts_with(['"', '\'', '\\', ':']))
    })
}
