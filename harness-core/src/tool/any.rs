//! [`AnyTool`]: a tool that takes JSON, which is the form in which the loop holds every tool.

use std::any::{Any, TypeId};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use super::dialect::Dialect;
use super::mend::Scalars;
use super::validate::{self, Rules};
use super::{Effects, Tool, ToolContext, ToolError, ToolResult, ToolSpec, pager, schema};
use crate::RunContext;

/// Any tool with its input type erased, for mixed lists and for wrapping. Clones are cheap.
#[derive(Clone)]
pub struct AnyTool(Arc<ErasedTool>);

#[derive(Clone)]
struct ErasedTool {
    spec: ToolSpec,
    /// The tool's own schema, where its dialect offers more.
    plain_schema: Option<Value>,
    always_offered: bool,
    /// Every name that its input type reads, if that is a plain struct.
    fields: Option<&'static [&'static str]>,
    scalars: Scalars,
    dialect: Option<&'static dyn Dialect>,
    is_wrapper: bool,
    checks: Vec<Arc<InputCheck>>,
    /// It is on while all of these hold.
    conditions: Vec<Arc<Condition>>,
    /// A call needs approval if any of these says so.
    approval_tests: Vec<Arc<ApprovalTest>>,
    tool: Arc<dyn TakesJson>,
}

type InputCheck = dyn Fn(&Value, &RunContext) -> Result<(), String> + Send + Sync;
type Condition = dyn Fn(&RunContext) -> bool + Send + Sync;
type ApprovalTest = dyn Fn(&Value, &RunContext) -> bool + Send + Sync;

/// What the loop must know before it lets a call run.
pub(crate) struct Plan {
    pub(crate) effects: Effects,
    pub(crate) timeout: Option<Duration>,
}

impl AnyTool {
    /// Erases `tool`. Its name, description and schema are read once, now.
    pub fn new(tool: impl Tool) -> Self {
        let any = &tool as &dyn Any;
        let erased = (any.downcast_ref::<Self>())
            .or_else(|| any.downcast_ref::<Arc<Self>>().map(|tool| &**tool))
            .or_else(|| any.downcast_ref::<Box<Self>>().map(|tool| &**tool));
        if let Some(erased) = erased {
            return erased.clone();
        }
        let mut spec = ToolSpec::new(tool.name(), tool.description(), tool.schema());
        let dialect = tool.__dialect();
        let offered = dialect.and_then(|dialect| dialect.offered_schema(&spec.schema));
        Self(Arc::new(ErasedTool {
            scalars: Scalars::of(&spec.schema),
            plain_schema: offered.map(|offered| std::mem::replace(&mut spec.schema, offered)),
            spec,
            always_offered: tool.always_offered(),
            fields: tool.fields(),
            dialect,
            is_wrapper: false,
            checks: Vec::new(),
            conditions: Vec::new(),
            approval_tests: Vec::new(),
            tool: Arc::new(tool),
        }))
    }

    /// Adds a check of each call's input, which comes before hooks and the policy. Its error goes
    /// back to the model, as for arguments that do not fit the schema. It may run more than once.
    pub fn with_input_check(
        mut self,
        check: impl Fn(&Value, &RunContext) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.0).checks.push(Arc::new(check));
        self
    }

    /// Lets a wrapper be called in all the ways that `inner` can, if it takes the same input.
    pub(crate) fn wrapping(mut self, inner: &Self) -> Self {
        let is_alike = self.name() == inner.name() && self.plain_schema() == inner.plain_schema();
        if is_alike && !Arc::ptr_eq(&self.0.tool, &inner.0.tool) {
            let own = Arc::make_mut(&mut self.0);
            (own.dialect, own.fields) = (inner.0.dialect, own.fields.or(inner.0.fields));
            own.checks.extend(inner.0.checks.iter().cloned());
            own.is_wrapper = true;
        }
        if !Arc::ptr_eq(&self.0.tool, &inner.0.tool) {
            let own = Arc::make_mut(&mut self.0);
            own.conditions.extend(inner.0.conditions.iter().cloned());
            own.approval_tests.extend(inner.0.approval_tests.iter().cloned());
        }
        self
    }

    pub(super) fn with_condition(mut self, condition: Arc<Condition>) -> Self {
        Arc::make_mut(&mut self.0).conditions.push(condition);
        self
    }

    pub(super) fn with_approval_test(mut self, test: Arc<ApprovalTest>) -> Self {
        Arc::make_mut(&mut self.0).approval_tests.push(test);
        self
    }

    /// Judges its conditions by `parent`'s run. A subagent has a session of its own, and must not
    /// get a tool that is off for its parent.
    pub(crate) fn bind_conditions_to(&mut self, parent: &RunContext) {
        if self.has_condition() {
            let (tool, parent) = (self.clone(), parent.clone());
            Arc::make_mut(&mut self.0).conditions = vec![Arc::new(move |_| tool.is_on(&parent))];
        }
    }

    pub(crate) fn has_condition(&self) -> bool {
        !self.0.conditions.is_empty()
    }

    /// A condition that panics does not hold.
    pub(crate) fn is_on(&self, run: &RunContext) -> bool {
        let holds = || self.0.conditions.iter().all(|condition| condition(run));
        catch_unwind(AssertUnwindSafe(holds)).unwrap_or(false)
    }

    /// Says in words for the model that it is off, if it is.
    pub(crate) fn check_is_on(&self, run: &RunContext) -> Result<(), String> {
        match self.is_on(run) {
            true => Ok(()),
            false => Err(format!("the tool {} cannot be used for now", self.name())),
        }
    }

    /// Whether the tool itself wants this call approved. A test that panics says that it does.
    pub(crate) fn asks_approval(&self, input: &Value, run: &RunContext) -> bool {
        let is_needed = || self.0.approval_tests.iter().any(|test| test(input, run));
        catch_unwind(AssertUnwindSafe(is_needed)).unwrap_or(true)
    }

    /// The tool as the model is told of it.
    pub fn spec(&self) -> &ToolSpec {
        &self.0.spec
    }

    pub(super) fn plain_schema(&self) -> &Value {
        self.0.plain_schema.as_ref().unwrap_or(&self.0.spec.schema)
    }

    pub(super) fn fields(&self) -> Option<&'static [&'static str]> {
        self.0.fields
    }

    pub(super) fn scalars(&self) -> &Scalars {
        &self.0.scalars
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.0.dialect.is_some()
            && !self.0.is_wrapper
            && self.0.checks.is_empty()
            && self.0.conditions.is_empty()
            && self.0.approval_tests.is_empty()
    }

    pub(super) fn is_typed(&self) -> bool {
        self.0.tool.rules() == Rules::BoundsOnly
    }

    /// Whether `input` would be taken as it is.
    pub(super) fn accepts(&self, input: &Value, run: &RunContext) -> bool {
        self.check(input, run).is_ok() && self.0.tool.parses(input)
    }

    fn check(&self, input: &Value, run: &RunContext) -> Result<(), String> {
        validate::check(input, self.plain_schema(), self.0.tool.rules())?;
        self.0.checks.iter().try_for_each(|check| check(input, run))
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
        self.check(input, context)?;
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
        // A call beside this one may have turned it off since it passed the gate.
        self.check_is_on(context)?;
        self.0.tool.call_json(input, context).await
    }

    fn schema(&self) -> Value {
        self.plain_schema().clone()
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

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        self.0.dialect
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
    fn fields(&self) -> Option<&'static [&'static str]>;
    fn parses(&self, input: &Value) -> bool;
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

    fn fields(&self) -> Option<&'static [&'static str]> {
        schema::fields_of::<T::Input>()
    }

    fn parses(&self, input: &Value) -> bool {
        parse::<T>(input).is_ok()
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

pub(super) fn parse<T: Tool>(input: &Value) -> Result<T::Input, String> {
    // Keeping track of the path costs, and only an error needs it.
    T::Input::deserialize(input).or_else(|_| serde_path_to_error::deserialize(input)).or_else(
        |error| {
            // A model sends `{}` to a tool without parameters, but `()` and unit structs read
            // `null`.
            let is_unit =
                schemars::schema_for!(T::Input).get("type").is_some_and(|kind| kind == "null");
            serde_json::from_value(Value::Null)
                .ok()
                .filter(|_| is_unit)
                .ok_or_else(|| error.to_string())
        },
    )
}
