//! Edit with several changes in one call.
//!
//! Only Edit's dialect offers `edits`, so a wrapper of Edit, which expects one change, gets one.

use std::sync::LazyLock;

use harness_core::__private::{Dialect, Part, Split, Toolset};
use harness_core::{AnyTool, Effects, RunContext, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::changes::{self, Change, Rewrites};
use super::{Edit, EditInput};

pub(super) struct EditDialect;

impl Dialect for EditDialect {
    fn names(&self) -> &[&str] {
        &["MultiEdit", "edit_file", "str_replace", "replace_in_file", "search_replace"]
    }

    fn parameters(&self) -> &[(&str, &[&str])] {
        &[
            ("old_string", &["old"]),
            ("new_string", &["new"]),
            ("edits", &["changes", "replacements"]),
        ]
    }

    fn refuses_unknown(&self) -> bool {
        true
    }

    fn offered_schema(&self, own: &Value) -> Option<Value> {
        let text = json!({"type": "string"});
        let properties = json!({"old_string": text, "new_string": text});
        let mut schema = own.clone();
        schema["properties"]["edits"] = json!({
            "type": "array",
            "description": "Instead: several changes, in order, all or none",
            "items": {"type": "object", "properties": properties},
        });
        schema["required"] = json!(["file_path"]);
        Some(schema)
    }

    fn restate(
        &self,
        input: &mut Map<String, Value>,
        tools: Toolset<'_>,
        _: &RunContext,
    ) -> Result<Option<AnyTool>, String> {
        static MULTI_EDIT: LazyLock<AnyTool> = LazyLock::new(|| AnyTool::new(MultiEdit));
        // Some models fill in every parameter, with such a value for those that they do not mean.
        let is_unset = |value: &Value| {
            value.is_null()
                || value == ""
                || value == false
                || value.as_array().is_some_and(Vec::is_empty)
        };
        if input.get("edits").is_none_or(is_unset) {
            return Ok(None);
        }
        if tools.has_custom("Edit") {
            return Err("it takes one change in a call, as old_string and new_string".into());
        }
        for name in ["old_string", "new_string", "replace_all"] {
            if input.shift_remove(name).is_some_and(|value| !is_unset(&value)) {
                return Err(format!("with `edits`, `{name}` belongs inside each of them"));
            }
        }
        Ok(Some(MULTI_EDIT.clone()))
    }
}

struct MultiEdit;

#[derive(Deserialize, JsonSchema)]
struct MultiEditInput {
    file_path: String,
    edits: Vec<OneEdit>,
    #[serde(default)]
    #[schemars(skip)]
    rewritten: Rewrites,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OneEdit {
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
    /// For a change to another file than the call's.
    file_path: Option<String>,
}

impl MultiEditInput {
    fn changes(&self) -> Result<Vec<Change>, String> {
        let change = |one: &OneEdit| {
            let own = one.file_path.clone().filter(|path| !path.is_empty());
            Change::Edit(EditInput {
                file_path: own.unwrap_or_else(|| self.file_path.clone()),
                old_string: one.old_string.clone(),
                new_string: one.new_string.clone(),
                replace_all: one.replace_all,
            })
        };
        self.rewritten.apply_to(self.edits.iter().map(change).collect())
    }
}

#[async_trait]
impl Tool for MultiEdit {
    type Input = MultiEditInput;

    fn name(&self) -> &str {
        Edit.name()
    }

    fn description(&self) -> &str {
        Edit.description()
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&Self)
    }

    fn effects(&self, input: &MultiEditInput, _: &ToolContext) -> Effects {
        changes::effects(&input.changes().unwrap_or_default())
    }

    async fn call(&self, input: MultiEditInput, context: &ToolContext) -> ToolResult {
        changes::make(&input.changes()?, context).await
    }
}

impl Dialect for MultiEdit {
    fn refuses_unknown(&self) -> bool {
        true
    }

    fn splitter(&self) -> Option<&dyn Split> {
        Some(self)
    }
}

#[async_trait]
impl Split for MultiEdit {
    async fn parts(&self, input: &Value, _: &ToolContext) -> Result<Vec<Part>, String> {
        changes::parts(
            &MultiEditInput::deserialize(input).map_err(|error| error.to_string())?.changes()?,
        )
    }
}
