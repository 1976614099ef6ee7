//! Checks arguments against the JSON Schema keywords that tools commonly use. Others pass.

use serde_json::{Map, Value};

/// Deep enough for any real input, and shallow enough to be read back from inside a log entry.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    All,
    /// For a typed input, whose shape serde checks.
    BoundsOnly,
}

pub(super) fn check(input: &Value, schema: &Value, rules: Rules) -> Result<(), String> {
    if !input.is_object() {
        return Err("the arguments must be a JSON object".into());
    }
    Ok(walk(input, schema, rules, 0)?)
}

/// For a value of any type, of which only the schema is known.
pub(crate) fn shape_and_bounds(value: &Value, schema: &Value) -> Result<(), String> {
    Ok(walk(value, schema, Rules::All, 0)?)
}

/// For a value whose shape serde has checked.
pub(crate) fn bounds(value: &Value, schema: &Value) -> Result<(), String> {
    Ok(walk(value, schema, Rules::BoundsOnly, 0)?)
}

/// What is wrong, and the names that lead to it from the inside out.
struct Misfit(String, Vec<String>);

impl From<Misfit> for String {
    fn from(Misfit(problem, mut path): Misfit) -> Self {
        path.reverse();
        match path.len() {
            1..=MAX_DEPTH => format!("{}: {problem}", path.join(".")),
            _ => problem,
        }
    }
}

fn walk(value: &Value, schema: &Value, rules: Rules, depth: usize) -> Result<(), Misfit> {
    let too_deep = || format!("the arguments nest more than {MAX_DEPTH} levels deep");
    let problem = (depth > MAX_DEPTH)
        .then(too_deep)
        .or_else(|| (rules == Rules::All).then(|| wrong_shape(value, schema))?)
        .or_else(|| out_of_bounds(value, schema));
    if let Some(problem) = problem {
        return Err(Misfit(problem, Vec::new()));
    }
    let descend = |name: &dyn ToString, value, schema| {
        walk(value, schema, rules, depth + 1).map_err(|mut misfit| {
            misfit.1.push(name.to_string());
            misfit
        })
    };
    match value {
        Value::Object(fields) => {
            let properties = &schema["properties"];
            // Models often send null for an optional field that they mean to leave out.
            let counts = |(name, field): &(&String, &Value)| {
                !field.is_null() || required(schema).any(|needed| needed == *name)
            };
            let mut fields = fields.iter().filter(counts);
            fields.try_for_each(|(name, field)| descend(name, field, &properties[name]))
        }
        Value::Array(items) => {
            let schema = &schema["items"];
            items.iter().enumerate().try_for_each(|(at, item)| descend(&at, item, schema))
        }
        _ => Ok(()),
    }
}

pub(super) fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn wrong_shape(value: &Value, schema: &Value) -> Option<String> {
    let kind = &schema["type"];
    let fits = match kind {
        Value::Array(kinds) => kinds.iter().any(|kind| has_type(value, kind)),
        kind => has_type(value, kind),
    };
    if !fits {
        return Some(format!("expected the type {kind}"));
    }
    if schema["enum"].as_array().is_some_and(|choices| !choices.contains(value)) {
        return Some(format!("expected one of {}", schema["enum"]));
    }
    wrong_fields(value.as_object()?, schema)
}

fn wrong_fields(fields: &Map<String, Value>, schema: &Value) -> Option<String> {
    if let Some(name) = required(schema).find(|name| !fields.contains_key(*name)) {
        return Some(format!("missing field `{name}`"));
    }
    let closed =
        schema["additionalProperties"] == false && schema.get("patternProperties").is_none();
    let unknown = fields.keys().find(|name| closed && schema["properties"].get(name).is_none())?;
    Some(format!("unknown field `{unknown}`"))
}

pub(super) fn has_type(value: &Value, kind: &Value) -> bool {
    match kind.as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("boolean") => value.is_boolean(),
        Some("null") => value.is_null(),
        Some("number") => value.is_number(),
        Some("integer") => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        _ => true,
    }
}

fn out_of_bounds(value: &Value, schema: &Value) -> Option<String> {
    let (size, least, most, unit) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::String(text) => {
            schema.get("minLength").or(schema.get("maxLength"))?;
            (text.chars().count() as f64, "minLength", "maxLength", " characters")
        }
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " items"),
        _ => return None,
    };
    match (schema[least].as_f64(), schema[most].as_f64()) {
        (Some(least), _) if size < least => Some(format!("expected at least {least}{unit}")),
        (_, Some(most)) if size > most => Some(format!("expected at most {most}{unit}")),
        _ => None,
    }
}
