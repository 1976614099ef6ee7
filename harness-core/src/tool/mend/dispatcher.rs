//! Finds the real call inside a call of the dispatcher, through which tools that were searched for
//! are called.

use serde_json::{Value, json};

use super::{ENVELOPES, only};
use crate::tool::CALL_TOOL;

/// The tool and the input that the dispatcher's input names.
pub(super) fn inner_call(mut outer: Value) -> Result<(String, Value), String> {
    let misfit =
        || format!(r#"{CALL_TOOL} takes {{"name": "a tool", "input": {{its arguments}}}}"#);
    let fields = outer.as_object_mut().ok_or_else(misfit)?;
    let mut take = |names: &[&str]| {
        let sent_name = only(names.iter().filter(|name| fields.contains_key(**name)));
        fields.remove(*sent_name.unwrap_or(&names[0]))
    };
    let Some(Value::String(name)) = take(&["name", "tool", "tool_name"]) else {
        return Err(misfit());
    };
    let input = match take(&ENVELOPES) {
        None | Some(Value::Null) if fields.is_empty() => json!({}),
        // Models often quote an object that has no schema.
        Some(Value::String(text)) => serde_json::from_str(&text).map_err(|_| misfit())?,
        input => input.ok_or_else(misfit)?,
    };
    Ok((name, input))
}
