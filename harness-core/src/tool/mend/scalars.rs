//! Tells at a glance that a call is right already, as most are, so that it skips the mending.

use serde_json::Value;

/// A tool's parameters that take a plain value, each with its test.
#[derive(Clone)]
pub(in crate::tool) struct Scalars(Option<Vec<(String, Kind)>>);

#[derive(Clone)]
enum Kind {
    Any(fn(&Value) -> bool),
    OneOf(Vec<Value>),
}

impl Scalars {
    pub(in crate::tool) fn of(schema: &Value) -> Self {
        let scalar = |(name, schema): (&String, &Value)| Some((name.clone(), kind(schema)?));
        let properties = schema["properties"].as_object().filter(|_| stands_alone(schema));
        Self(properties.map(|properties| properties.iter().filter_map(scalar).collect()))
    }

    /// Whether every field of `input` is one of them, and has a value that it takes.
    pub(super) fn cover(&self, input: &Value) -> bool {
        let (Some(scalars), Some(fields)) = (&self.0, input.as_object()) else { return false };
        fields.iter().all(|(name, value)| match scalars.iter().find(|(own, _)| own == name) {
            Some((_, Kind::Any(is_of_type))) => is_of_type(value),
            Some((_, Kind::OneOf(choices))) => choices.contains(value),
            None => false,
        })
    }
}

fn stands_alone(schema: &Value) -> bool {
    ["$ref", "allOf", "anyOf", "oneOf", "const"].iter().all(|keyword| schema.get(keyword).is_none())
}

fn kind(schema: &Value) -> Option<Kind> {
    let is_of_type: fn(&Value) -> bool = match schema["type"].as_str()? {
        _ if !stands_alone(schema) => return None,
        "string" => Value::is_string,
        "boolean" => Value::is_boolean,
        "number" => Value::is_number,
        "integer" => |value| value.is_u64() || value.is_i64(),
        _ => return None,
    };
    Some(schema["enum"].as_array().cloned().map_or(Kind::Any(is_of_type), Kind::OneOf))
}
