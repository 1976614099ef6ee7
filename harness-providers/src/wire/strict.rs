//! Schemas in the narrow form that a vendor can hold a model to. What that form cannot say moves
//! into the description, and the loop still checks the answer against the original.

use serde_json::{Map, Value, json};

use super::json::{items, text};
use super::schema::{each_inner, inline_references};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Anthropic,
    /// Every property is required, so an optional one is made nullable.
    OpenAi,
}

/// What both take as it is.
const KEPT: &[&str] = &[
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
    "enum",
    "const",
    "description",
];
/// What says nothing that a model needs.
const DROPPED: &[&str] = &["$schema", "$id", "$comment", "title", "$defs", "definitions"];
/// What would change the schema's meaning if it were left out.
const UNSAYABLE: &[&str] = &["$ref", "allOf", "not", "if", "patternProperties", "prefixItems"];

/// `None` for a schema that has no such form: a map, a value of any type, or one that holds itself.
pub(super) fn closed(schema: &Value, style: Style) -> Option<Value> {
    let mut schema = schema.clone();
    inline_references(&mut schema);
    let fits_at_the_root = style == Style::Anthropic || schema["type"] == "object";
    (fits_at_the_root && close(&mut schema, style)).then_some(schema)
}

fn close(schema: &mut Value, style: Style) -> bool {
    let Some(fields) = schema.as_object_mut() else { return false };
    if let Some(choices) = fields.remove("oneOf")
        && fields.insert("anyOf".into(), choices).is_some()
    {
        return false;
    }
    let has = |keyword: &&str| fields.contains_key(*keyword);
    if UNSAYABLE.iter().any(has) || !["type", "anyOf", "enum", "const"].iter().any(has) {
        return false;
    }
    describe_the_rest(fields);
    let is = |kind: &str| {
        fields.get("type").is_some_and(|it| it == kind || items(it).iter().any(|it| it == kind))
    };
    let (is_object, is_array) = (is("object"), is("array"));
    if is_object {
        let others = fields.insert("additionalProperties".into(), false.into());
        let is_open = others.map_or(!fields.contains_key("properties"), |others| others != false);
        if is_open {
            return false;
        }
        fields.entry("properties").or_insert(json!({}));
    }
    let mut fits = !is_array || fields.contains_key("items");
    each_inner(fields, &mut |inner| fits &= close(inner, style));
    if is_object && style == Style::OpenAi {
        require_all(fields);
    }
    fits
}

fn describe_the_rest(fields: &mut Map<String, Value>) {
    let mut rest = Vec::new();
    fields.retain(|keyword, value| {
        let is_kept = KEPT.contains(&keyword.as_str());
        if !is_kept && !DROPPED.contains(&keyword.as_str()) {
            rest.push(format!("{keyword}: {value}"));
        }
        is_kept
    });
    if !rest.is_empty() {
        let description = fields.entry("description").or_insert(Value::Null);
        *description = format!("{} ({})", text(description), rest.join(", ")).trim_start().into();
    }
}

fn require_all(fields: &mut Map<String, Value>) {
    let required = fields.remove("required").unwrap_or_default();
    let Some(Value::Object(properties)) = fields.get_mut("properties") else { return };
    for (name, property) in properties.iter_mut() {
        if !items(&required).iter().any(|it| it == name) && !takes_null(property) {
            *property = json!({"anyOf": [property.take(), {"type": "null"}]});
        }
    }
    let names = properties.keys().cloned().collect();
    fields.insert("required".into(), names);
}

fn takes_null(schema: &Value) -> bool {
    let is_null = |kind: &Value| kind == "null";
    is_null(&schema["type"])
        || items(&schema["type"]).iter().any(is_null)
        || choices(schema).any(takes_null)
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["anyOf"]).iter().chain(items(&schema["oneOf"]))
}

/// How many optional properties a closed schema has, and how many with several types.
pub(super) fn complexity(schema: &Value) -> [usize; 2] {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let is_optional = |name: &str| !items(&schema["required"]).iter().any(|it| it == name);
    let own = [
        properties.clone().filter(|(name, _)| is_optional(name)).count(),
        usize::from(schema["anyOf"].is_array() || schema["type"].is_array()),
    ];
    let inner =
        properties.map(|(_, property)| property).chain(choices(schema)).chain(schema.get("items"));
    inner.map(complexity).fold(own, |sum, more| [sum[0] + more[0], sum[1] + more[1]])
}

/// The answer without the nulls that stand for properties which `schema` lets be left out, if it has any.
pub(super) fn without_stand_ins(answer: &str, schema: &Value) -> Option<String> {
    let (mut value, mut schema) = (serde_json::from_str(answer).ok()?, schema.clone());
    inline_references(&mut schema);
    drop_stand_ins(&mut value, &schema).then(|| value.to_string())
}

fn drop_stand_ins(value: &mut Value, schema: &Value) -> bool {
    let mut has_changed = false;
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let Some(property) = schema["properties"].get(name) else { return true };
            let is_optional = !items(&schema["required"]).iter().any(|it| it == name);
            let stands_in = field.is_null() && is_optional && !takes_null(property);
            has_changed |= stands_in || drop_stand_ins(field, property);
            !stands_in
        }),
        Value::Array(all) => {
            all.iter_mut().for_each(|item| has_changed |= drop_stand_ins(item, &schema["items"]))
        }
        _ => return false,
    }
    choices(schema)
        .fold(has_changed, |has_changed, choice| drop_stand_ins(value, choice) | has_changed)
}
