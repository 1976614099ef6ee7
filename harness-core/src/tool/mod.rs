//! The [`Tool`] trait: what a model can do.
//!
//! Implement it, or make a tool of a closure with [`tool_fn`]. A tool has a typed input, from which
//! its schema comes, and declares the [`Effects`] of each call. Permissions, scheduling and crash
//! recovery all go by that one declaration. A tool that declares nothing is treated as if it could
//! do anything: it runs alone, and most policies ask about it.

// `any` erases a tool's input type. A call's input is put right by `mend`, with a built-in tool's
// `dialect`, and checked by `validate`. `choice` picks the tools of a request. `pager` and `search`
// are the tools that the loop adds by itself.

mod any;
pub(crate) mod choice;
mod closure;
mod context;
pub(crate) mod dialect;
mod effects;
pub(crate) mod mend;
pub(crate) mod output;
pub(crate) mod pager;
pub(crate) mod schema;
pub(crate) mod search;
pub(crate) mod validate;
pub(crate) mod wait_clock;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::RunContext;

pub use any::AnyTool;
pub(crate) use any::Plan;
pub use closure::{FnTool, external_tool, tool_fn};
pub use context::ToolContext;
pub use effects::{Effect, Effects};
pub use output::{ToolError, ToolOutput, ToolResult};
pub use pager::READ_RESULT;
pub use search::{CALL_TOOL, TOOL_SEARCH};

/// Something that a model can call.
///
/// ```
/// use harness_core::{Effects, Tool, ToolContext, ToolResult, async_trait};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Order {
///     /// The number printed on the receipt.
///     id: u64,
/// }
///
/// struct FindOrder;
///
/// #[async_trait]
/// impl Tool for FindOrder {
///     type Input = Order;
///     fn name(&self) -> &str { "find_order" }
///     fn description(&self) -> &str { "Looks an order up by its number." }
///     fn effects(&self, _: &Order, _: &ToolContext) -> Effects {
///         Effects::none().reads_resource("orders")
///     }
///     async fn call(&self, order: Order, _: &ToolContext) -> ToolResult {
///         Ok(format!("Order {} has shipped.", order.id).into())
///     }
/// }
/// ```
#[doc(alias = "function")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool",
    note = "make one of an async closure or function with `tool_fn(name, description, call)`",
    note = "a call returns `Ok(text.into())` for a string, or `ToolOutput::json(&value)` for a struct"
)]
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// Its arguments: a struct, `()` for none, or [`Value`] with a [`schema`](Self::schema) of
    /// your own. Arguments that do not fit go back to the model and never reach `call`.
    type Input: DeserializeOwned + JsonSchema + Send + 'static;

    /// What the model calls it: 1 to 64 letters, digits, `_` or `-`.
    fn name(&self) -> &str;

    /// What it does and when to use it. This is sent with every request, so keep it short.
    fn description(&self) -> &str;

    /// Does the work. The future is dropped on a timeout or a cancellation; see
    /// [`RunContext::cancelled`](crate::RunContext::cancelled) to tidy up first.
    async fn call(&self, input: Self::Input, context: &ToolContext) -> ToolResult;

    /// The JSON Schema of its arguments, by default from the type and its doc comments.
    fn schema(&self) -> Value {
        schema::of::<Self::Input>()
    }

    /// What this call would touch. Permissions, scheduling and crash recovery all go by it.
    /// The default, [`Effects::unknown`], asks for approval and runs alone.
    fn effects(&self, input: &Self::Input, context: &ToolContext) -> Effects {
        let _ = (input, context);
        Effects::unknown()
    }

    /// How long this call may take, in place of the loop's limit.
    fn timeout(&self, input: &Self::Input) -> Option<Duration> {
        let _ = input;
        None
    }

    /// What the model must still know of this tool's state once compaction has dropped its calls,
    /// such as the todo list.
    fn recap(&self, run: &RunContext) -> Option<String> {
        let _ = run;
        None
    }

    /// Whether it is sent with every request even when the loop has so many tools that the rest
    /// [wait to be searched for](crate::Limits::tool_tokens).
    fn always_offered(&self) -> bool {
        false
    }

    /// The same tool, each call of which needs approval even where the policy would allow it. The
    /// loop's approver is asked. If it has none, the run pauses until a task
    /// [approves](crate::Task::approve) the call.
    fn needs_approval(self) -> AnyTool
    where
        Self: Sized,
    {
        AnyTool::new(self).with_approval_test(Arc::new(|_, _| true))
    }

    /// As [`needs_approval`](Self::needs_approval), for the calls of which `is_needed` holds.
    fn needs_approval_if(
        self,
        is_needed: impl Fn(&Self::Input, &RunContext) -> bool + Send + Sync + 'static,
    ) -> AnyTool
    where
        Self: Sized,
    {
        let asks = move |input: &Value, run: &RunContext| {
            any::parse::<Self>(input).map_or(true, |input| is_needed(&input, run))
        };
        AnyTool::new(self).with_approval_test(Arc::new(asks))
    }

    /// The same tool, which is on only while `condition` holds. A tool that is off cannot run.
    ///
    /// The condition is asked often, so keep it quick, and base it on the run's values or the
    /// session's state. The model is not shown the tool until it is first on. After that it stays
    /// in the request, for the sake of the provider's cache, and a note says when it is off.
    fn only_when(self, condition: impl Fn(&RunContext) -> bool + Send + Sync + 'static) -> AnyTool
    where
        Self: Sized,
    {
        AnyTool::new(self).with_condition(Arc::new(condition))
    }

    /// The other ways in which models call a built-in tool.
    #[doc(hidden)]
    fn __dialect(&self) -> Option<&'static dyn dialect::Dialect> {
        None
    }
}

macro_rules! forward_tool {
    ($($pointer:ident)*) => {$(
        #[async_trait]
        impl<T: Tool + ?Sized> Tool for $pointer<T> {
            type Input = T::Input;
            fn name(&self) -> &str {
                (**self).name()
            }
            fn description(&self) -> &str {
                (**self).description()
            }
            async fn call(&self, input: T::Input, context: &ToolContext) -> ToolResult {
                (**self).call(input, context).await
            }
            fn schema(&self) -> Value {
                (**self).schema()
            }
            fn effects(&self, input: &T::Input, context: &ToolContext) -> Effects {
                (**self).effects(input, context)
            }
            fn timeout(&self, input: &T::Input) -> Option<Duration> {
                (**self).timeout(input)
            }
            fn recap(&self, run: &RunContext) -> Option<String> {
                (**self).recap(run)
            }
            fn always_offered(&self) -> bool {
                (**self).always_offered()
            }
            fn __dialect(&self) -> Option<&'static dyn dialect::Dialect> {
                (**self).__dialect()
            }
        }
    )*};
}
forward_tool!(Arc Box);

/// A tool as the model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

impl ToolSpec {
    /// Describes a tool.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        Self { name: name.into(), description: description.into(), schema }
    }

    /// The text by which its tokens are counted and a change to it is noticed.
    pub(crate) fn to_text(&self) -> String {
        format!("{} {} {}", self.name, self.description, self.schema)
    }
}
