//! Finds the parameter that a name stands for.

use serde_json::{Map, Value};

use super::{is_blank, is_spelled_like, only};
use crate::tool::{AnyTool, validate};

/// Names that mean the same in any tool.
const SYNONYMS: [&[&str]; 7] = [
    &["file_path", "path", "file", "filename", "target_file", "absolute_path"],
    &["command", "cmd"],
    &["content", "contents", "text", "file_text"],
    &["old_string", "old_str", "old_text"],
    &["new_string", "new_str", "new_text"],
    &["query", "q", "search_query"],
    &["url", "uri"],
];

pub(super) fn listed(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}

/// Whether the tool reads a parameter of this name.
pub(super) fn has(tool: &AnyTool, name: &str) -> bool {
    tool.fields().is_some_and(|fields| fields.contains(&name))
        || tool.plain_schema()["properties"].get(name).is_some()
}

/// Whether a schema names some parameters, and gives no sign that there are others.
pub(super) fn are_all_listed(schema: &Value) -> bool {
    let signs = ["patternProperties", "$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"];
    listed(schema).next().is_some()
        && schema.get("additionalProperties").is_none_or(|others| others == false)
        && signs.iter().all(|sign| schema.get(sign).is_none())
}

/// Whether `sent_name` is a way of writing the parameter `name`.
pub(super) fn may_mean(sent_name: &str, name: &str) -> bool {
    let has = |group: &[&str], name| group.iter().any(|word| is_spelled_like(name, word));
    is_spelled_like(sent_name, name)
        || SYNONYMS.iter().any(|group| has(group, sent_name) && has(group, name))
}

/// Renames what a built-in tool would otherwise ignore. `others` lists each parameter's other
/// names.
pub(super) fn take_other_names(
    fields: &mut Map<String, Value>,
    tool: &AnyTool,
    others: &[(&str, &[&str])],
) {
    let schema = &tool.spec().schema;
    let unlisted = fields.keys().filter(|name| schema["properties"].get(name).is_none());
    for sent_name in unlisted.cloned().collect::<Vec<_>>() {
        let is_sent_name = |other: &&str| sent_name == *other || is_spelled_like(&sent_name, other);
        let named = others.iter().find(|(_, names)| names.iter().any(is_sent_name));
        let guessed = || only(listed(schema).filter(|name| may_mean(&sent_name, name)));
        let Some(name) = named.map(|(name, _)| *name).or_else(guessed) else { continue };
        // An empty text can be meant, as `new_string` can, so it yields only where it is optional.
        let is_optional = validate::required(tool.plain_schema()).all(|needed| needed != name);
        let yields = |own: &Value| own.is_null() || is_optional && is_blank(own);
        if name != sent_name
            && fields.get(name).is_none_or(|own| yields(own) || *own == fields[&sent_name])
            && let Some(value) = fields.shift_remove(&sent_name)
        {
            fields.insert(name.into(), value);
        }
    }
}

/// The fields to rename in an object that `schema` would refuse as it is: each has one parameter
/// that it may mean, and no rival for it.
pub(super) fn renames<'a>(
    fields: &'a Map<String, Value>,
    schema: &'a Value,
) -> Vec<(&'a str, &'a str)> {
    let unlisted = || fields.keys().filter(|name| schema["properties"].get(name).is_none());
    let meant = |sent_name: &'a String| {
        let absent = || listed(schema).filter(|name| !fields.contains_key(*name));
        let name = only(absent().filter(|name| is_spelled_like(sent_name, name)))
            .or_else(|| only(absent().filter(|name| may_mean(sent_name, name))))?;
        let is_needed = schema["additionalProperties"] == false
            || validate::required(schema).any(|needed| needed == name);
        only(unlisted().filter(|other| may_mean(other, name)))
            .filter(|_| is_needed)
            .map(|_| (sent_name.as_str(), name))
    };
    unlisted().take(super::NAMED).filter_map(meant).collect()
}
