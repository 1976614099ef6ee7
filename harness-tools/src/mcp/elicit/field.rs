//! One field of a form, as a question, and an answer as that field's value.

use serde_json::{Number, Value};

use crate::ask::Question;
use crate::mcp::content::{cut, items};

const MAX_OPTIONS: usize = 500;
const MAX_TEXT_CHARS: usize = 1_000;

pub(super) struct Field<'a> {
    pub(super) name: String,
    schema: &'a Value,
    kind: &'a str,
    is_required: bool,
    /// Labels and their values.
    options: Vec<(String, Value)>,
}

impl<'a> Field<'a> {
    pub(super) fn new(name: &str, schema: &'a Value, is_required: bool) -> Result<Self, String> {
        // Pydantic writes an optional field as a choice between its type and null.
        let typed = items(&schema["anyOf"]).iter().map(|it| &it["type"]).chain([&schema["type"]]);
        let mut kinds = typed.chain(items(&schema["type"])).filter_map(Value::as_str);
        let kind = kinds.find(|kind| *kind != "null").unwrap_or("string");
        let options = match kind {
            "boolean" => vec![("Yes".into(), true.into()), ("No".into(), false.into())],
            "array" => options(&schema["items"]),
            "string" | "number" | "integer" => options(schema),
            _ => return Err(format!("its field {name:?} is not a plain value")),
        };
        if options.len() > MAX_OPTIONS {
            return Err(format!("its field {name:?} has over {MAX_OPTIONS} options"));
        }
        Ok(Self { name: name.into(), schema, kind, is_required, options })
    }

    /// `problem` is what was wrong with the last answer, if there was one.
    pub(super) fn question(&self, problem: &str) -> Question {
        let text_of = |key: &str| self.schema[key].as_str().filter(|text| !text.is_empty());
        let mut text = cut(text_of("title").unwrap_or(&self.name), MAX_TEXT_CHARS);
        if let Some(description) = text_of("description") {
            text += &format!(": {}", cut(description, MAX_TEXT_CHARS));
        }
        let if_skipped = match &self.schema["default"] {
            Value::Null => (!self.is_required).then(|| "optional".into()),
            default => Some(format!("default: {}", self.label(default))),
        };
        let hints =
            Vec::from_iter(text_of("format").map(String::from).into_iter().chain(if_skipped));
        if !hints.is_empty() {
            text += &format!(" ({})", cut(&hints.join("; "), MAX_TEXT_CHARS));
        }
        if !problem.is_empty() {
            text += &format!("\nThe answer {problem}.");
        }
        let question = Question::new(text).with_multi_select(self.kind == "array");
        self.options.iter().fold(question, |question, (label, _)| question.with_option(label, ""))
    }

    /// The value, unless the field is left out. The error is a predicate of the answer.
    pub(super) fn read(&self, mut answer: Vec<String>) -> Result<Option<Value>, String> {
        answer.retain(|part| !part.trim().is_empty());
        if answer.is_empty() {
            return match &self.schema["default"] {
                Value::Null if self.is_required => Err("is required".into()),
                Value::Null => Ok(None),
                default => Ok(Some(default.clone())),
            };
        }
        if self.kind != "array" {
            return self.value(&answer.join(", ")).map(Some);
        }
        let mut values = Vec::new();
        for part in &answer {
            let value = self.value(part)?;
            values.extend((!values.contains(&value)).then_some(value));
        }
        self.check(values.len() as f64, ["minItems", "maxItems"], "have", " choices")?;
        Ok(Some(values.into()))
    }

    fn value(&self, text: &str) -> Result<Value, String> {
        if self.kind == "boolean" {
            return as_bool(text).map(Value::from).ok_or("must be yes or no".into());
        }
        if !self.options.is_empty() {
            let by_label = self.options.iter().find(|(label, _)| label == text);
            let by_value = || self.options.iter().find(|(_, value)| plain(value) == text);
            let chosen = by_label.or_else(by_value).ok_or("must be one of the options")?;
            return Ok(chosen.1.clone());
        }
        let number = match self.kind {
            "integer" => text.trim().parse::<i64>().map_err(|_| "must be a whole number")?.into(),
            "number" => {
                let whole = text.trim().parse::<i64>().ok().map(Number::from);
                whole
                    .or_else(|| Number::from_f64(text.trim().parse().ok()?))
                    .ok_or("must be a number")?
            }
            _ => {
                let length = text.chars().count() as f64;
                self.check(length, ["minLength", "maxLength"], "have", " characters")?;
                return Ok(text.into());
            }
        };
        self.check(Number::as_f64(&number).unwrap_or_default(), ["minimum", "maximum"], "be", "")?;
        Ok(number.into())
    }

    fn check(&self, size: f64, bounds: [&str; 2], verb: &str, unit: &str) -> Result<(), String> {
        match bounds.map(|key| self.schema[key].as_f64()) {
            [Some(least), _] if size < least => Err(format!("must {verb} at least {least}{unit}")),
            [_, Some(most)] if size > most => Err(format!("must {verb} at most {most}{unit}")),
            _ => Ok(()),
        }
    }

    fn label(&self, value: &Value) -> String {
        match (value, self.options.iter().find(|option| option.1 == *value)) {
            (_, Some((label, _))) => label.clone(),
            (Value::Array(all), _) => {
                Vec::from_iter(all.iter().map(|it| self.label(it))).join(", ")
            }
            _ => plain(value),
        }
    }
}

/// From `enum`, with or without `enumNames`, or from a list of `const` with titles.
fn options(schema: &Value) -> Vec<(String, Value)> {
    let listed = items(&schema["enum"]).iter().enumerate();
    let listed = listed.map(|(at, value)| (&schema["enumNames"][at], value));
    let titled = items(&schema["oneOf"]).iter().chain(items(&schema["anyOf"]));
    let titled = titled.filter_map(|option| Some((&option["title"], option.get("const")?)));
    let mut options: Vec<(String, Value)> = Vec::new();
    for (title, value) in listed.chain(titled).take(MAX_OPTIONS + 1) {
        let title = title.as_str().map_or_else(|| plain(value), Into::into);
        let mut label = cut(title.trim(), MAX_TEXT_CHARS);
        // An answer is a label, so no two may be alike.
        if label.is_empty() || options.iter().any(|other| other.0.eq_ignore_ascii_case(&label)) {
            label += &format!(" ({})", options.len() + 1);
        }
        options.push((label, value.clone()));
    }
    options
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

pub(super) fn as_bool(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "yes" | "y" | "true" => Some(true),
        "no" | "n" | "false" => Some(false),
        _ => None,
    }
}
