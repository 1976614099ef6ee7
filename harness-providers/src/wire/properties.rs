//! Properties such as `$filter` or `ids[]`, for which Anthropic refuses the whole request. They have
//! other names on the wire alone: the tool, the policy and the log see the real ones.

use std::borrow::Cow;

use harness_core::message::ToolCall;
use harness_core::tool::ToolSpec;
use serde_json::Value;

use super::json::text;
use super::names::property_name;
use super::schema::{adapt, each_inner};

/// Renames such properties at every depth, and gives their real names.
pub(super) fn make_plain(schema: &mut Value) -> Vec<String> {
    let mut renamed = Vec::new();
    let Some(schema) = schema.as_object_mut() else { return renamed };
    each_inner(schema, &mut |inner| renamed.extend(make_plain(inner)));
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (name, mut property) in std::mem::take(properties) {
            let Some(plain) = property_name(&name) else {
                properties.insert(name, property);
                continue;
            };
            if property.is_object() {
                let description =
                    format!("Stands for `{name}`. {}", text(&property["description"]));
                property["description"] = description.trim_end().into();
            }
            properties.insert(plain, property);
            renamed.push(name);
        }
    }
    for required in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(plain) = required.as_str().and_then(property_name) {
            renamed.push(text(required).to_owned());
            *required = plain.into();
        }
    }
    if let Some(Value::String(reference)) = schema.get_mut("$ref") {
        let mut steps: Vec<_> = reference.split('/').map(str::to_owned).collect();
        for at in 1..steps.len() {
            if steps[at - 1] == "properties"
                && let Some(plain) = property_name(&steps[at].replace("~1", "/").replace("~0", "~"))
            {
                steps[at] = plain;
            }
        }
        *reference = steps.join("/");
    }
    renamed
}

/// The renamed properties of some tools.
#[derive(Clone, Default)]
pub(super) struct Renamed(Vec<Property>);

/// Both names are JSON strings, with their quotes.
#[derive(Clone)]
struct Property {
    tool: String,
    real: String,
    plain: String,
}

impl Renamed {
    pub(super) fn among<'a>(tools: impl IntoIterator<Item = &'a ToolSpec>) -> Self {
        let of_tool = |tool: &'a ToolSpec| {
            make_plain(&mut adapt(&tool.schema)).into_iter().map(|name| Property {
                tool: tool.name.clone(),
                plain: Value::from(property_name(&name)).to_string(),
                real: Value::from(name).to_string(),
            })
        };
        Self(tools.into_iter().flat_map(of_tool).collect())
    }

    /// The call's arguments under the names that the model knows.
    pub(super) fn as_sent<'a>(&self, call: &'a ToolCall) -> Cow<'a, str> {
        self.of(call)
            .fold(Cow::from(&call.arguments), |json, it| rename(&json, &it.real, &it.plain).into())
    }

    /// The call's arguments under the names that the tool knows.
    pub(super) fn as_meant<'a>(&self, call: &'a ToolCall) -> Cow<'a, str> {
        self.of(call)
            .fold(Cow::from(&call.arguments), |json, it| rename(&json, &it.plain, &it.real).into())
    }

    fn of(&self, call: &ToolCall) -> impl Iterator<Item = &Property> {
        self.0.iter().filter(|property| property.tool == call.name)
    }
}

/// Works on the text, so that all else goes back to the model just as it wrote it.
fn rename(json: &str, from: &str, to: &str) -> String {
    let (mut renamed, mut copied) = (String::new(), 0);
    for (at, _) in json.match_indices(from) {
        let end = at + from.len();
        if json[..at].trim_end().ends_with(['{', ',']) && json[end..].trim_start().starts_with(':')
        {
            renamed.extend([&json[copied..at], to]);
            copied = end;
        }
    }
    renamed + &json[copied..]
}
