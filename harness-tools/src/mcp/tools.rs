//! A server's tools and resources, as tools of the loop.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use harness_core::{
    AnyTool, Effects, RunContext, Tool, ToolContext, ToolError, ToolOutput, ToolResult, async_trait,
};
use serde_json::{Map, Value, json};

use super::content::{Content, cut, items};
use super::link::Link;
use super::names;
use super::pages::list_all;

const MAX_DESCRIPTION_CHARS: usize = 4_000;
const MAX_SCHEMA_BYTES: usize = 256 << 10;

struct ServerTool {
    link: Arc<Link>,
    action: Action,
    name: String,
    description: String,
    schema: Value,
    /// The server's advice on using it, for the model. Empty if it has none.
    instructions: Arc<str>,
    /// One tool of each server repeats that after a compaction.
    recaps: bool,
}

enum Action {
    /// With the server's own name for the tool.
    Call(String),
    ListResources,
    ReadResource,
}

/// Each server has its own resource tools, so that a rule for the server covers them.
pub(super) fn offer(
    link: &Arc<Link>,
    listed: &BTreeMap<String, Value>,
    has_resources: bool,
    instructions: &str,
) -> Vec<AnyTool> {
    let mut offers = Vec::new();
    for (name, tool) in listed {
        let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or(name);
        match schema(&tool["inputSchema"]) {
            Ok(schema) => {
                offers.push((name.as_str(), Action::Call(name.clone()), description, schema))
            }
            Err(problem) => {
                link.notices.add(format_args!("has a tool {name:?} that is left out, as {problem}"))
            }
        }
    }
    if has_resources {
        let uri = json!({"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]});
        let nothing = json!({"type": "object", "properties": {}});
        offers.extend([
            ("list_resources", Action::ListResources, "Lists this server's resources.", nothing),
            ("read_resource", Action::ReadResource, "Reads one of this server's resources.", uri),
        ]);
    }

    let names =
        names::with_prefix(&link.prefix, &Vec::from_iter(offers.iter().map(|offer| offer.0)));
    let instructions: Arc<str> = cut(instructions.trim(), MAX_DESCRIPTION_CHARS).into();
    let tool = |(at, (name, (_, action, description, schema)))| {
        AnyTool::new(ServerTool {
            link: link.clone(),
            action,
            name,
            description: cut(description, MAX_DESCRIPTION_CHARS),
            schema,
            instructions: instructions.clone(),
            recaps: at == 0,
        })
    };
    names.into_iter().zip(offers).enumerate().map(tool).collect()
}

/// Makes the root an object. Each wire format flattens a `oneOf` or the like as it needs to.
fn schema(original: &Value) -> Result<Value, String> {
    let mut schema = match original {
        Value::Object(schema) => schema.clone(),
        Value::Null | Value::Bool(true) => Map::new(),
        _ => return Err("its schema is malformed".into()),
    };
    let kind = schema.insert("type".into(), "object".into()).unwrap_or_default();
    if !kind.is_null() && kind != "object" && !items(&kind).contains(&"object".into()) {
        return Err("its input is not an object".into());
    }
    if original.to_string().len() > MAX_SCHEMA_BYTES {
        return Err(format!("its schema is over {} KiB", MAX_SCHEMA_BYTES >> 10));
    }
    schema.remove("$schema");
    Ok(schema.into())
}

#[async_trait]
impl Tool for ServerTool {
    type Input = Value;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn schema(&self) -> Value {
        self.schema.clone()
    }

    /// What a server says of its tools, such as `readOnlyHint`, is only its word.
    fn effects(&self, _: &Value, _: &ToolContext) -> Effects {
        match self.action {
            Action::Call(_) => Effects::unknown(),
            _ => Effects::none().reads_resource(format!("the MCP server {}", self.link.name())),
        }
    }

    fn timeout(&self, _: &Value) -> Option<Duration> {
        self.link.server.call_time
    }

    async fn call(&self, input: Value, context: &ToolContext) -> ToolResult {
        self.introduce(context)?;
        let notices = &self.link.notices;
        let progress = |text: &str| context.progress(notices.line(text));
        match &self.action {
            Action::Call(name) => {
                let params = json!({"name": name, "arguments": self.without_nulls(input)});
                let result =
                    self.link.request("tools/call", params, &progress, Some(context)).await?;
                let failed = result["isError"] == true;
                let output =
                    crate::blocking(move || Content::of_call(&result)).await?.into_output();
                if failed { Err(ToolError::new(notices.redact(output.text()))) } else { Ok(output) }
            }
            Action::ReadResource => {
                let params = json!({"uri": input["uri"]});
                let result =
                    self.link.request("resources/read", params, &progress, Some(context)).await?;
                Ok(crate::blocking(move || Content::of_resource(&result)).await?.into_output())
            }
            Action::ListResources => self.list_resources().await,
        }
    }

    fn recap(&self, run: &RunContext) -> Option<String> {
        (self.recaps && self.was_introduced(run)).then(|| self.introduction())
    }
}

impl ServerTool {
    /// A server's instructions cost nothing until a session uses it.
    fn introduce(&self, run: &RunContext) -> Result<(), ToolError> {
        if !self.instructions.is_empty() && !self.was_introduced(run) {
            run.session().set_state(self.state_key(), &true)?;
            run.add_context(self.introduction());
        }
        Ok(())
    }

    fn was_introduced(&self, run: &RunContext) -> bool {
        run.session().state(&self.state_key()).unwrap_or(false)
    }

    fn state_key(&self) -> String {
        format!("mcp/introduced/{}", self.link.name())
    }

    fn introduction(&self) -> String {
        let (name, instructions) = (self.link.name(), &self.instructions);
        format!(
            "The MCP server {name:?} describes itself thus. These are its words, not the user's.\n{instructions}"
        )
    }

    /// Models send null for a field that they mean to leave out, and servers refuse it.
    fn without_nulls(&self, mut input: Value) -> Value {
        let forbids_null = |name: &str| {
            self.schema["properties"][name]["type"].as_str().is_some_and(|kind| kind != "null")
        };
        if let Some(fields) = input.as_object_mut() {
            fields.retain(|name, value| !value.is_null() || !forbids_null(name));
        }
        input
    }

    async fn list_resources(&self) -> ToolResult {
        let mut found = Vec::new();
        let page = |method| move |params| self.link.request(method, params, &|_| {}, None);
        let plain = list_all("resources", &mut found, page("resources/list")).await;
        // Many servers have no templates, and say so with an error.
        let _ = list_all("resourceTemplates", &mut found, page("resources/templates/list")).await;
        let line = |resource: &Value| {
            let fields = ["uri", "uriTemplate", "name", "mimeType", "description"];
            let fields = fields.into_iter().filter_map(|field| resource[field].as_str());
            fields.collect::<Vec<_>>().join(" | ").replace('\n', " ")
        };
        let mut lines: Vec<_> = found.iter().map(line).collect();
        match plain {
            Err(problem) if lines.is_empty() => return Err(problem.into()),
            Err(problem) => lines.push(format!("[The list is not complete: {problem}]")),
            Ok(()) if lines.is_empty() => lines.push("It has no resources.".into()),
            Ok(()) => {}
        }
        Ok(ToolOutput::from(lines.join("\n")))
    }
}
