use std::any::{Any, TypeId};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::validate::{self, Rules};
use super::{Effects, Tool, ToolContext, ToolError, ToolResult, ToolSpec, pager};
use crate::RunContext;

/// Any tool with its input type erased, for mixed lists and for wrapping. Clones are cheap.
#[derive(Clone)]
pub struct AnyTool(Arc<Erased<dyn TakesJson>>);

struct Erased<T: ?Sized> {
    spec: ToolSpec,
    always_offered: bool,
    tool: T,
}

/// What the loop must know before it lets a call run.
pub(crate) struct Plan {
    pub(crate) effects: Effects,
    pub(crate) timeout: Option<Duration>,
}

impl AnyTool {
    /// Erases `tool`. Its name, description and schema are read once, now.
    pub fn new(tool: impl Tool) -> Self {
        if let Some(erased) = (&tool as &dyn Any).downcast_ref::<Self>() {
            return erased.clone();
        }
        let spec = ToolSpec::new(tool.name(), tool.description(), tool.schema());
        Self(Arc::new(Erased { spec, always_offered: tool.always_offered(), tool }))
    }

    /// The tool as the model is told of it.
    pub fn spec(&self) -> &ToolSpec {
        &self.0.spec
    }

    /// Checks `input`, and says what is wrong with it in words for the model.
    pub(crate) fn plan(&self, input: &Value, context: &ToolContext) -> Result<Plan, String> {
        let mut fields = input.as_object().into_iter().flatten();
        if let Some((name, _)) =
            fields.find(|(_, value)| value.as_str().is_some_and(pager::is_stub))
        {
            return Err(format!(
                "{name}: that marks where old text was cleared; send the real text"
            ));
        }
        validate::check(input, &self.0.spec.schema, self.0.tool.rules())?;
        self.0.tool.plan(input, context)
    }
}

#[async_trait]
impl Tool for AnyTool {
    type Input = Value;

    fn name(&self) -> &str {
        &self.0.spec.name
    }

    fn description(&self) -> &str {
        &self.0.spec.description
    }

    async fn call(&self, input: Value, context: &ToolContext) -> ToolResult {
        self.0.tool.call_json(input, context).await
    }

    fn schema(&self) -> Value {
        self.0.spec.schema.clone()
    }

    fn effects(&self, input: &Value, context: &ToolContext) -> Effects {
        self.0.tool.plan(input, context).map_or_else(|_| Effects::unknown(), |plan| plan.effects)
    }

    fn timeout(&self, input: &Value) -> Option<Duration> {
        self.0.tool.timeout_json(input)
    }

    fn recap(&self, run: &RunContext) -> Option<String> {
        self.0.tool.recap_of(run)
    }

    fn always_offered(&self) -> bool {
        self.0.always_offered
    }
}

impl fmt::Debug for AnyTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyTool").field(&self.0.spec.name).finish()
    }
}

#[async_trait]
trait TakesJson: Send + Sync {
    fn rules(&self) -> Rules;
    fn recap_of(&self, run: &RunContext) -> Option<String>;
    fn plan(&self, input: &Value, context: &ToolContext) -> Result<Plan, String>;
    fn timeout_json(&self, input: &Value) -> Option<Duration>;
    async fn call_json(&self, input: Value, context: &ToolContext) -> ToolResult;
}

#[async_trait]
impl<T: Tool> TakesJson for T {
    fn recap_of(&self, run: &RunContext) -> Option<String> {
        self.recap(run)
    }

    fn rules(&self) -> Rules {
        if TypeId::of::<T::Input>() == TypeId::of::<Value>() {
            Rules::All
        } else {
            Rules::BoundsOnly
        }
    }

    fn plan(&self, input: &Value, context: &ToolContext) -> Result<Plan, String> {
        let input = parse::<T>(input)?;
        Ok(Plan { effects: self.effects(&input, context), timeout: self.timeout(&input) })
    }

    fn timeout_json(&self, input: &Value) -> Option<Duration> {
        self.timeout(&parse::<T>(input).ok()?)
    }

    async fn call_json(&self, input: Value, context: &ToolContext) -> ToolResult {
        let input = parse::<T>(&input).map_err(ToolError::new)?;
        self.call(input, context).await
    }
}

fn parse<T: Tool>(input: &Value) -> Result<T::Input, String> {
    serde_path_to_error::deserialize(input).or_else(|error| {
        // A model sends `{}` to a tool without parameters, but `()` and unit structs read `null`.
        let is_unit =
            schemars::schema_for!(T::Input).get("type").is_some_and(|kind| kind == "null");
        serde_json::from_value(Value::Null)
            .ok()
            .filter(|_| is_unit)
            .ok_or_else(|| error.to_string())
    })
}
