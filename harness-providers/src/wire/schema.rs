//! Tool schemas, adapted to what servers accept. The loop checks a call against the original, so
//! a looser schema here lets nothing through.

use serde_json::{Map, Value, json};

use super::json::items;

/// References can multiply without end. Any past this many stay as they are.
const MAX_INLINED: usize = 256;

/// Every format wants a plain object at the root, with no `oneOf`, `anyOf`, `allOf` or `$ref`.
pub(super) fn adapt(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    if let Some(reference) = root.remove("$ref") {
        for (keyword, value) in resolve(&reference, schema).into_iter().flatten() {
            root.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    let mut properties = match root.remove("properties") {
        Some(Value::Object(properties)) => properties,
        _ => Map::new(),
    };
    let mut required =
        root.remove("required").map(|names| items(&names).to_vec()).unwrap_or_default();
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(branches)) = root.remove(keyword) else { continue };
        let branches: Vec<_> = branches
            .iter()
            .filter_map(|branch| resolve(&branch["$ref"], schema).or(branch.as_object()))
            .collect();
        let needs = |branch: &Map<String, Value>, name: &Value| {
            branch.get("required").is_some_and(|names| items(names).contains(name))
        };
        for branch in &branches {
            let offered = branch.get("properties").and_then(Value::as_object);
            for (name, property) in offered.into_iter().flatten() {
                offer(properties.entry(name).or_insert_with(|| property.clone()), property);
            }
            for name in branch.get("required").map(items).unwrap_or_default() {
                let always = keyword == "allOf" || branches.iter().all(|other| needs(other, name));
                if always && !required.contains(name) {
                    required.push(name.clone());
                }
            }
        }
    }
    for keyword in ["$schema", "$id", "enum", "const", "not"] {
        root.remove(keyword);
    }
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), properties.into());
    if !required.is_empty() {
        root.insert("required".into(), required.into());
    }
    let mut root = Value::Object(root);
    tidy(&mut root);
    root
}

/// Puts each `$ref`'s target in its place. One that leads back to itself stays a reference.
pub(super) fn inline_references(root: &mut Value) {
    let original = root.clone();
    let Some(fields) = root.as_object_mut() else { return };
    let definitions = ["$defs", "definitions"].map(|keyword| fields.remove_entry(keyword));
    if !inline(root, &original, &mut Vec::new(), &mut { MAX_INLINED }) {
        definitions.into_iter().flatten().for_each(|(keyword, named)| root[keyword] = named);
    }
}

/// Says whether no reference is left.
fn inline(schema: &mut Value, root: &Value, within: &mut Vec<Value>, budget: &mut usize) -> bool {
    let Some(fields) = schema.as_object_mut() else { return true };
    if let Some(reference) = fields.get("$ref").cloned() {
        let can_inline = *budget > 0 && reference != "#" && !within.contains(&reference);
        let Some(target) = resolve(&reference, root).filter(|_| can_inline) else { return false };
        *budget -= 1;
        fields.remove("$ref");
        for (keyword, value) in target {
            fields.entry(keyword).or_insert_with(|| value.clone());
        }
        within.push(reference);
        let whole = inline(schema, root, within, budget);
        within.pop();
        return whole;
    }
    let mut whole = true;
    each_inner(fields, &mut |inner| whole &= inline(inner, root, within, budget));
    whole
}

fn resolve<'a>(reference: &Value, schema: &'a Value) -> Option<&'a Map<String, Value>> {
    schema.pointer(reference.as_str()?.strip_prefix('#')?)?.as_object()
}

/// Makes `property` allow `other` too.
fn offer(property: &mut Value, other: &Value) {
    match property.get_mut("anyOf") {
        Some(Value::Array(choices)) if choices.contains(other) => {}
        Some(Value::Array(choices)) if other.get("anyOf").is_none() => choices.push(other.clone()),
        _ => {
            if property != other {
                *property = json!({"anyOf": [property.take(), other]});
            }
        }
    }
}

/// Rewrites, at every depth, the forms that some server refuses or ignores into equal ones.
fn tidy(schema: &mut Value) {
    if *schema == true {
        *schema = json!({});
    }
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if schema.get("type").is_some_and(|kind| kind == "array") {
        schema.entry("items").or_insert(json!({}));
    }
    each_inner(schema, &mut tidy);
}

pub(super) fn each_inner(schema: &mut Map<String, Value>, visit: &mut dyn FnMut(&mut Value)) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(&mut *visit);
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(&mut *visit);
            }
            ("items", inner) | ("additionalProperties", inner @ Value::Object(_)) => visit(inner),
            _ => {}
        }
    }
}
