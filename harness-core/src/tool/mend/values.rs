//! Gives a value the type that its schema asks for, where it can mean only one thing.

use serde_json::{Map, Number, Value};

use super::{is_spelled_like, only, parameters};
use crate::tool::validate::{has_type, required};

/// A schema can refer to itself, and its alternatives can multiply. Past these, values stay as
/// sent.
const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 200_000;
/// Above this a float may not be the whole number that was written.
const MAX_EXACT: f64 = (1u64 << 53) as f64;
const JSON_FILES: [&str; 6] = ["json", "jsonc", "json5", "geojson", "ipynb", "webmanifest"];

/// What becomes of a `null` in an optional field whose type does not allow it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    Keep,
    Drop,
}

/// The mended input, or `None` if there is nothing to change.
pub(super) fn mend(input: &Value, schema: &Value, nulls: Nulls) -> Option<Value> {
    let mut mender = Mender { root: schema, nulls, steps: 0 };
    input.is_object().then(|| mender.mend(input, schema, 0))?.filter(|_| mender.steps <= MAX_STEPS)
}

struct Mender<'a> {
    root: &'a Value,
    nulls: Nulls,
    steps: usize,
}

impl<'a> Mender<'a> {
    fn may_go_on(&mut self, depth: usize) -> bool {
        self.steps += 1;
        depth <= MAX_DEPTH && self.steps <= MAX_STEPS
    }

    /// The other schemas that a value must fit as well.
    fn conjuncts(&self, schema: &'a Value) -> impl Iterator<Item = &'a Value> + use<'a> {
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        let target = pointer.and_then(|pointer| self.root.pointer(pointer));
        target.into_iter().chain(schema["allOf"].as_array().into_iter().flatten())
    }

    fn mend(&mut self, value: &Value, schema: &'a Value, depth: usize) -> Option<Value> {
        if !schema.is_object() || !self.may_go_on(depth) {
            return None;
        }
        let mut mended = match has_its_type(value, schema) {
            true => None,
            false => Some(self.convert(value, schema, depth)?),
        };
        let now = mended.as_ref().unwrap_or(value);
        mended = match now {
            Value::Object(fields) => self.mend_fields(fields, schema, depth).map(Value::Object),
            Value::Array(items) => self.mend_items(items, schema, depth).map(Value::Array),
            _ => nearest_choice(now, schema),
        }
        .or(mended);
        for other in self.conjuncts(schema) {
            mended = self.mend(mended.as_ref().unwrap_or(value), other, depth + 1).or(mended);
        }
        let Some(branches) = alternatives(schema) else { return mended };
        self.mend_for_one_of(mended.as_ref().unwrap_or(value), branches, depth + 1).or(mended)
    }

    fn mend_for_one_of(&mut self, value: &Value, all: &'a [Value], depth: usize) -> Option<Value> {
        if all.iter().any(|branch| self.fits(value, branch, depth)) {
            return None;
        }
        let mut readings: Vec<_> = (all.iter())
            .filter_map(|it| self.mend(value, it, depth).filter(|new| self.fits(new, it, depth)))
            .collect();
        readings.dedup();
        only(readings)
    }

    fn mend_fields(
        &mut self,
        sent: &Map<String, Value>,
        schema: &'a Value,
        depth: usize,
    ) -> Option<Map<String, Value>> {
        let mut mended = None;
        let renames = parameters::renames(sent, schema);
        for (sent_name, value) in sent {
            let renamed = renames.iter().find(|(from, _)| from == sent_name).map(|(_, to)| *to);
            let name = renamed.unwrap_or(sent_name);
            let property = property(schema, name);
            let is_left_out = self.nulls == Nulls::Drop
                && (value.is_null() || value == "" || value == "null")
                && required(schema).all(|needed| needed != name)
                && !self.fits(value, property, depth + 1);
            let new = json_file(name, value, property, sent)
                .or_else(|| self.mend(value, property, depth + 1));
            if is_left_out || renamed.is_some() {
                mended.get_or_insert_with(|| sent.clone()).shift_remove(sent_name);
            }
            if let Some(new) = new.or_else(|| renamed.map(|_| value.clone()))
                && !is_left_out
            {
                mended.get_or_insert_with(|| sent.clone()).insert(name.into(), new);
            }
        }
        mended
    }

    fn mend_items(
        &mut self,
        sent: &[Value],
        schema: &'a Value,
        depth: usize,
    ) -> Option<Vec<Value>> {
        let mut mended = None;
        for (index, value) in sent.iter().enumerate() {
            if let Some(new) = self.mend(value, item(schema, index), depth + 1) {
                mended.get_or_insert_with(|| sent.to_vec())[index] = new;
            }
        }
        mended
    }

    /// The one reading of a value among the types that the schema allows.
    fn convert(&mut self, value: &Value, schema: &'a Value, depth: usize) -> Option<Value> {
        let mut readings: Vec<_> = types(schema).filter_map(|kind| as_type(value, kind)).collect();
        readings.dedup();
        if !readings.is_empty() || types(schema).all(|kind| kind != "array") {
            return only(readings);
        }
        // "a, b" may be one item or two.
        let is_one = match value {
            Value::String(text) => {
                !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || ",;[".contains(c))
            }
            other => !other.is_null(),
        };
        let first = item(schema, 0);
        let one = is_one.then(|| self.mend(value, first, depth + 1).unwrap_or(value.clone()))?;
        self.fits(&one, first, depth + 1).then(|| Value::Array(vec![one]))
    }

    /// Whether a value has the shape that a schema describes. Bounds and patterns do not count.
    fn fits(&mut self, value: &Value, schema: &'a Value, depth: usize) -> bool {
        if !schema.is_object() || !self.may_go_on(depth) {
            return schema != false;
        }
        let (depth, keeps_nulls) = (depth + 1, self.nulls == Nulls::Keep);
        let inside_fits = match value {
            Value::Object(fields) => {
                required(schema).all(|name| fields.contains_key(name))
                    && (fields.iter().filter(|(_, field)| !(keeps_nulls && field.is_null())))
                        .all(|(name, field)| self.fits(field, property(schema, name), depth))
            }
            Value::Array(items) => (items.iter().enumerate())
                .all(|(index, value)| self.fits(value, item(schema, index), depth)),
            _ => true,
        };
        inside_fits
            && has_its_type(value, schema)
            && choices(schema).is_none_or(|choices| choices.contains(value))
            && self.conjuncts(schema).all(|other| self.fits(value, other, depth))
            && alternatives(schema)
                .is_none_or(|all| all.iter().any(|it| self.fits(value, it, depth)))
    }
}

fn types(schema: &Value) -> impl Iterator<Item = &Value> {
    match &schema["type"] {
        Value::Array(kinds) => kinds.iter(),
        kind => std::slice::from_ref(kind).iter(),
    }
}

/// `1.0` is an integer to a schema, but not to the code behind it.
fn has_its_type(value: &Value, schema: &Value) -> bool {
    types(schema).any(|kind| has_type(value, kind) && !(kind == "integer" && value.is_f64()))
}

fn property<'a>(schema: &'a Value, name: &str) -> &'a Value {
    match schema["properties"].get(name) {
        Some(property) => property,
        None if schema.get("patternProperties").is_some() => &Value::Null,
        None => &schema["additionalProperties"],
    }
}

fn item(schema: &Value, index: usize) -> &Value {
    schema["prefixItems"].get(index).unwrap_or(&schema["items"])
}

fn alternatives(schema: &Value) -> Option<&[Value]> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array()).map(Vec::as_slice)
}

fn choices(schema: &Value) -> Option<&[Value]> {
    let constant = || schema.get("const").map(std::slice::from_ref);
    schema["enum"].as_array().map(Vec::as_slice).or_else(constant)
}

fn as_type(value: &Value, kind: &Value) -> Option<Value> {
    let parsed = || serde_json::from_str::<Value>(value.as_str()?).ok();
    match (kind.as_str()?, value) {
        ("integer", Value::Number(number)) => whole(number),
        ("integer", _) => whole(parsed()?.as_number()?),
        ("number" | "array" | "object", _) => {
            parsed().filter(|it| has_type(it, kind) && is_exact(it))
        }
        ("boolean", Value::String(text)) => {
            text.trim().to_lowercase().parse().ok().map(Value::Bool)
        }
        // A number does not tell its text: 3.1 may have been "3.10", and 2134 "02134".
        _ => None,
    }
}

fn whole(number: &Number) -> Option<Value> {
    if !number.is_f64() {
        return Some(number.clone().into());
    }
    let float = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < MAX_EXACT)?;
    Some((float as i64).into())
}

/// Whether parsing kept every digit of its whole numbers.
fn is_exact(value: &Value) -> bool {
    match value {
        Value::Number(number) if number.is_f64() => {
            number.as_f64().is_some_and(|float| float.abs() < MAX_EXACT)
        }
        Value::Array(items) => items.iter().all(is_exact),
        Value::Object(fields) => fields.values().all(is_exact),
        _ => true,
    }
}

/// The one choice that a value outside an `enum` is a way of writing.
fn nearest_choice(value: &Value, schema: &Value) -> Option<Value> {
    let choices = choices(schema).filter(|choices| !choices.contains(value))?;
    let sent = value.as_str()?;
    // Between digits, a dot or a dash is meaning.
    let has_digit = sent.contains(|c: char| c.is_ascii_digit());
    let is_meant = |choice: &&Value| match choice.as_str() {
        Some(name) if has_digit || name.starts_with('-') != sent.starts_with('-') => {
            sent.eq_ignore_ascii_case(name)
        }
        Some(name) => is_spelled_like(sent, name),
        None => serde_json::from_str::<Value>(sent).is_ok_and(|parsed| parsed == **choice),
    };
    only(choices.iter().filter(is_meant)).cloned()
}

/// The text of an object or a list that was sent as the content of a JSON file.
fn json_file(name: &str, value: &Value, schema: &Value, all: &Map<String, Value>) -> Option<Value> {
    let names_json_file = |(name, path): (&String, &Value)| {
        let extension = path.as_str().and_then(|path| path.rsplit_once('.')).map(|(_, it)| it);
        extension.is_some_and(|it| JSON_FILES.iter().any(|json| it.eq_ignore_ascii_case(json)))
            && parameters::may_mean(name, "file_path")
    };
    let is_json = (value.is_object() || value.is_array())
        && schema["type"] == "string"
        && (schema["contentMediaType"] == "application/json"
            || parameters::may_mean(name, "content") && all.iter().any(names_json_file));
    (is_json && is_exact(value)).then(|| format!("{value:#}\n").into())
}
