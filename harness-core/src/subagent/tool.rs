//! Any loop as a tool of another.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{AnyTool, Effects, Loop, Task, ToolContext, tool_fn};

#[derive(Deserialize, JsonSchema)]
struct Brief {
    /// The whole task. The agent sees nothing else of this conversation.
    prompt: String,
}

impl<M: ?Sized, P: ?Sized> Loop<M, P> {
    /// This loop as a tool that takes a prompt and gives the last reply.
    ///
    /// It keeps its model, tools, instructions, checks and limits, and runs as a
    /// [subagent](ToolContext::run_subagent) of whichever run calls it. So a call must pass both
    /// loops' policies and hooks, and the caller's approver and store are used in place of its own.
    ///
    /// ```
    /// use harness_core::model::{Reply, model_fn};
    /// use harness_core::{AllowAll, Loop};
    ///
    /// # let model = || model_fn(async |_| Ok(Reply::text("Done.")));
    /// let billing = Loop::builder(model(), AllowAll).instructions("You settle invoices.").build()?;
    /// let front_desk = Loop::builder(model(), AllowAll)
    ///     .tool(billing.as_tool("billing", "Answers questions about invoices."))
    ///     .build()?;
    /// # Ok::<(), harness_core::BuildError>(())
    /// ```
    pub fn as_tool(&self, name: impl Into<String>, description: impl Into<String>) -> AnyTool {
        let (setup, name) = (self.setup.clone(), name.into());
        let agent = name.clone();
        let run = move |Brief { prompt }, context: ToolContext| async move {
            Ok(context.delegate(setup, &agent, Task::new(prompt)).await?.text().into())
        };
        AnyTool::new(tool_fn(name, description, run).with_effects(|_| Effects::none().delegates()))
    }
}
