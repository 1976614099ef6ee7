//! Turns a call as a model made it into the call that it meant, before anything judges it.
//!
//! What has one possible meaning is taken, and what has two is left for the checks to refuse. A
//! call that is right already passes through unchanged, and nothing of it is copied.
//!
//! `scalars` spots such a call. For the rest, `tool_name` finds the tool, `parameters` the names of
//! its arguments and `values` their types. `dispatcher` unwraps a call of `CallTool`.

mod dispatcher;
mod parameters;
mod scalars;
mod tool_name;
mod values;

use serde_json::{Map, Value};

use super::dialect::{REWRITTEN, Toolset};
use super::{AnyTool, CALL_TOOL, Tool};
use crate::RunContext;
pub(super) use scalars::Scalars;

/// What models put around a call's arguments.
const ENVELOPES: [&str; 5] = ["input", "arguments", "args", "parameters", "params"];
/// Parameters that only say why a call is made, so that a built-in tool loses nothing without them.
const REMARKS: [&str; 6] =
    ["description", "explanation", "instruction", "justification", "reason", "thought"];
/// How many unknown parameters a message names.
const NAMED: usize = 10;

/// A call as it will be judged and run.
pub(crate) struct MendedCall {
    pub(crate) tool: AnyTool,
    pub(crate) input: Value,
    /// A line for the end of its result, which names the parameters that had no effect.
    pub(crate) note: Option<String>,
}

/// Mends the call that a model made, or says in words for the model why it cannot be.
pub(crate) fn call(
    tools: &[AnyTool],
    name: &str,
    input: Value,
    run: &RunContext,
) -> Result<MendedCall, String> {
    if let Some(tool) = tools.iter().find(|tool| tool.name() == name) {
        return arguments(tool, input, tools, run);
    }
    if tool_name::is(name, CALL_TOOL) {
        let (name, input) = dispatcher::inner_call(unquoted(input))?;
        return arguments(tool_name::find(tools, &name)?, input, tools, run);
    }
    arguments(tool_name::find(tools, name)?, input, tools, run)
}

/// A call that a program made, and means exactly.
pub(crate) fn exact(tools: &[AnyTool], name: &str, input: Value) -> Result<MendedCall, String> {
    let tool = tools.iter().find(|tool| tool.name() == name).cloned();
    Ok(MendedCall { tool: tool.ok_or_else(|| tool_name::missing(tools, name))?, input, note: None })
}

pub(crate) fn misfit(tool: &AnyTool, problem: &str) -> String {
    format!("The arguments do not fit {}: {problem}", tool.name())
}

/// Mends the input of a call to `tool`.
pub(crate) fn arguments(
    tool: &AnyTool,
    input: Value,
    tools: &[AnyTool],
    run: &RunContext,
) -> Result<MendedCall, String> {
    let misfit = |problem: String| misfit(tool, &problem);
    let is_right = tool.scalars().cover(&input);
    let mut input = if is_right { input } else { unwrapped(unquoted(input), tool, run) };
    if let (Some(dialect), Value::Object(fields)) = (tool.__dialect(), &mut input) {
        if !is_right {
            parameters::take_other_names(fields, tool, dialect.parameters());
        }
        if let Some(other) = dialect.restate(fields, Toolset(tools), run).map_err(misfit)? {
            return arguments(&other, input, tools, run);
        }
    }
    if is_right {
        return Ok(MendedCall { tool: tool.clone(), input, note: None });
    }
    let schema = tool.plain_schema();
    if let Some(mended) = values::mend(&input, schema, values::Nulls::Drop) {
        if !tool.accepts(&input, run) {
            input = mended;
        } else if !tool.is_typed() {
            // Nothing checks what lies behind a `$ref` or an `anyOf`, but the tool will.
            input = values::mend(&input, schema, values::Nulls::Keep).unwrap_or(input);
        }
    }
    let note =
        input.as_object().map_or(Ok(None), |fields| unknown(fields, tool)).map_err(misfit)?;
    Ok(MendedCall { tool: tool.clone(), input, note })
}

/// Arguments that were encoded twice.
fn unquoted(input: Value) -> Value {
    let inner = input.as_str().and_then(|text| serde_json::from_str(text).ok());
    inner.map_or(input, Value::Object)
}

/// Arguments inside a lone field such as `arguments`, for a tool that cannot take them so.
fn unwrapped(input: Value, tool: &AnyTool, run: &RunContext) -> Value {
    let inner = input.as_object().and_then(only).and_then(|(name, inner)| {
        let is_envelope = ENVELOPES.contains(&name.as_str()) && !parameters::has(tool, name);
        is_envelope.then(|| unquoted(inner.clone())).filter(Value::is_object)
    });
    inner.filter(|_| tool.__dialect().is_some() || !tool.accepts(&input, run)).unwrap_or(input)
}

/// Refuses the parameters that the tool does not have, or words a note about them.
fn unknown(fields: &Map<String, Value>, tool: &AnyTool) -> Result<Option<String>, String> {
    let (dialect, schema) = (tool.__dialect(), &tool.spec().schema);
    let is_unknown = |name: &str| match dialect {
        Some(_) if name == REWRITTEN => true,
        Some(_) => !parameters::has(tool, name) && !REMARKS.contains(&name),
        None => !parameters::has(tool, name),
    };
    let unknown = fields.iter().filter(|(name, value)| is_unknown(name) && !is_blank(value));
    let names: Vec<_> = unknown.take(NAMED).map(|(name, _)| format!("`{name:.64}`")).collect();
    if names.is_empty() || tool.fields().is_none() && !parameters::are_all_listed(schema) {
        return Ok(None);
    }
    let known: Vec<_> = parameters::listed(schema).collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    let names = names.join(", ");
    match (dialect, tool.fields()) {
        (Some(dialect), _) if dialect.refuses_unknown() => {
            Err(format!("it does not take {names}, so nothing was done. Its parameters: {known}"))
        }
        (_, Some(_)) => Ok(Some(format!("[Ignored: {names}. The parameters are: {known}.]"))),
        (_, None) => Ok(Some(format!(
            "[Not in the tool's schema, so perhaps ignored: {names}. The parameters are: {known}.]"
        ))),
    }
}

/// Some models fill in every parameter, with such a value for those that they do not mean.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// The one item, unless there are none or several.
fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}

/// Whether two names differ only in case and in what stands between their words.
fn is_spelled_like(a: &str, b: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !"_- .".contains(*c)).flat_map(char::to_lowercase)
    }
    // In a flag such as `-c`, case is meaning.
    folded(a).nth(1).is_some() && folded(a).eq(folded(b))
}
