//! Tools that are made of a closure, or answered from outside the process.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Effects, Tool, ToolContext, ToolOutput, ToolResult, schema};

/// Makes a tool of an async closure or function.
///
/// It returns a [`ToolResult`]: `Ok(text.into())` for a string, or
/// [`ToolOutput::json(&value)`](ToolOutput::json) for a struct.
///
/// ```
/// use harness_core::{Effects, tool_fn};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Pair { a: i32, b: i32 }
///
/// let add = tool_fn("add", "Adds two numbers.", async |Pair { a, b }, _| {
///     Ok((i64::from(a) + i64::from(b)).to_string().into())
/// })
/// .with_effects(|_| Effects::none());
/// ```
pub fn tool_fn<I, F, Fut>(
    name: impl Into<String>,
    description: impl Into<String>,
    call: F,
) -> FnTool<I>
where
    I: DeserializeOwned + JsonSchema + Send + 'static,
    F: FnOnce(I, ToolContext) -> Fut + Clone + Send + Sync + 'static,
    // The compiler shows the next line, comment and all, to whoever returns something else.
    Fut: Future<Output = ToolResult> + Send + 'static, // `Ok(text.into())`, `ToolOutput::json(&x)`
{
    FnTool {
        name: name.into(),
        description: description.into(),
        schema: schema::of::<I>(),
        timeout: None,
        always_offered: false,
        effects: Arc::new(|_| Effects::unknown()),
        call: Arc::new(move |input, context| call.clone()(input, context).boxed()),
    }
}

/// A tool whose result comes from outside the process: a browser, another service or a person.
///
/// A call to it pauses the run. Read its input from [`Outcome::pending`](crate::Outcome::pending),
/// [answer](crate::Session::answer) it when you can, and resume. It declares no effects, since
/// whoever answers decides what happens.
pub fn external_tool<I>(name: impl Into<String>, description: impl Into<String>) -> FnTool<I>
where
    I: DeserializeOwned + JsonSchema + Send + 'static,
{
    tool_fn(name, description, async |_: I, _| Ok(ToolOutput::later()))
        .with_effects(|_| Effects::none())
}

/// A tool made by [`tool_fn`] or [`external_tool`].
pub struct FnTool<I> {
    name: String,
    description: String,
    schema: Value,
    timeout: Option<Duration>,
    always_offered: bool,
    effects: Arc<dyn Fn(&I) -> Effects + Send + Sync>,
    call: Arc<dyn Fn(I, ToolContext) -> BoxFuture<'static, ToolResult> + Send + Sync>,
}

impl<I> FnTool<I> {
    /// Declares what a call touches; see [`Tool::effects`].
    pub fn with_effects(self, effects: impl Fn(&I) -> Effects + Send + Sync + 'static) -> Self {
        Self { effects: Arc::new(effects), ..self }
    }

    /// Replaces the schema, for a tool whose input is a [`Value`].
    pub fn with_schema(self, schema: Value) -> Self {
        Self { schema, ..self }
    }

    /// Sets how long a call may take.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets [`Tool::always_offered`].
    pub fn with_always_offered(self, always_offered: bool) -> Self {
        Self { always_offered, ..self }
    }
}

#[async_trait]
impl<I: DeserializeOwned + JsonSchema + Send + 'static> Tool for FnTool<I> {
    type Input = I;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    async fn call(&self, input: I, context: &ToolContext) -> ToolResult {
        (self.call)(input, context.clone()).await
    }

    fn schema(&self) -> Value {
        self.schema.clone()
    }

    fn effects(&self, input: &I, _: &ToolContext) -> Effects {
        (self.effects)(input)
    }

    fn timeout(&self, _: &I) -> Option<Duration> {
        self.timeout
    }

    fn always_offered(&self) -> bool {
        self.always_offered
    }
}

impl<I> fmt::Debug for FnTool<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FnTool").field(&self.name).finish()
    }
}
