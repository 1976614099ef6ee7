//! The tool that hands a task to a subagent.
//!
//! A [`subagent`] starts with a fresh context and gives back only its report, which keeps the
//! parent's context small. The price is that it knows nothing that its prompt leaves out. It works
//! on its parent's files, or in a [`worktree`] of its own.

mod subagent;
pub(crate) mod worktree;

use harness_core::__private::Dialect;
use harness_core::{Effects, Task, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

pub use subagent::Subagent;

/// Of a subagent's description, what the model is shown with every request.
const DESCRIPTION_CHARS: usize = 300;

/// Hands a task to a [`Subagent`], which works in a fresh context and gives back only its report.
///
/// Calls in one reply run side by side. A subagent shares its parent's policy, hooks, approver,
/// budget and cancellation; see [`ToolContext::run_subagent`].
///
/// ```
/// use harness_tools::{Agent, Subagent};
///
/// let reviewer = Subagent::new("reviewer", "Reviews a change for bugs.")
///     .instructions("You review code. Report only what you can show to be wrong.")
///     .only_tools(["Read", "Grep"])
///     .max_turns(10);
/// let tool = Agent::new().with(reviewer);
/// ```
#[derive(Clone, Debug)]
pub struct Agent {
    subagents: Vec<Subagent>,
}

/// The arguments of [`Agent`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AgentInput {
    /// The whole task, and what to report.
    pub prompt: String,
    /// Which subagent.
    #[serde(default = "general_purpose")]
    pub subagent_type: String,
    /// `worktree` gives any subagent [a worktree](Subagent::worktree). The model is not told of
    /// this, but skills that were written for Claude Code ask for it.
    pub isolation: Option<String>,
}

fn general_purpose() -> String {
    "general-purpose".into()
}

impl Agent {
    /// Has `general-purpose`, with all of its parent's tools, and `Explore`, which only reads.
    pub fn new() -> Self {
        Self { subagents: vec![Subagent::general_purpose(general_purpose()), Subagent::explorer()] }
    }

    /// Adds a subagent, or replaces the one of the same name.
    pub fn with(mut self, subagent: Subagent) -> Self {
        match self.subagents.iter_mut().find(|known| known.name() == subagent.name()) {
            Some(known) => *known = subagent,
            None => self.subagents.push(subagent),
        }
        self
    }

    /// The tool with only the subagents whose names pass `keep`, or `None` if none does.
    pub(crate) fn filtered(mut self, keep: impl Fn(&str) -> bool) -> Option<Self> {
        self.subagents.retain(|subagent| keep(subagent.name()));
        (!self.subagents.is_empty()).then_some(self)
    }

    pub(crate) fn subagents(&self) -> &[Subagent] {
        &self.subagents
    }
}

impl Default for Agent {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Tool for Agent {
    type Input = AgentInput;

    fn name(&self) -> &str {
        "Agent"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&crate::dialects::AGENT)
    }

    fn description(&self) -> &str {
        "Hands a task to a subagent, which sees nothing of this conversation and returns only its report. Use it for broad searches and independent work. Calls in one reply run at once."
    }

    fn schema(&self) -> serde_json::Value {
        let line = |subagent: &Subagent| {
            let words: Vec<_> = subagent.description().split_whitespace().collect();
            format!("{}: {:.DESCRIPTION_CHARS$}", subagent.name(), words.join(" "))
        };
        let menu: Vec<_> = self.subagents.iter().map(line).collect();
        let prompt = "The whole task, and what to report.";
        serde_json::json!({
            "type": "object",
            "properties": {
                "prompt": {"type": "string", "description": prompt},
                "subagent_type": {"type": "string", "description": menu.join("\n")},
            },
            "required": ["prompt"],
        })
    }

    fn effects(&self, _: &AgentInput, _: &ToolContext) -> Effects {
        Effects::none().delegates()
    }

    async fn call(&self, input: AgentInput, context: &ToolContext) -> ToolResult {
        // Rules such as `Agent(Explore)` go by the exact name, so no other spelling may reach it.
        let Some(subagent) =
            self.subagents.iter().find(|known| known.name() == input.subagent_type)
        else {
            let known: Vec<_> = self.subagents.iter().map(Subagent::name).collect();
            let (asked, known) = (input.subagent_type, known.join(", "));
            return Err(format!("There is no subagent {asked:?}. There are: {known}.").into());
        };
        if let Some(other) = input.isolation.as_deref().filter(|it| !["", "worktree"].contains(it))
        {
            return Err(format!("There is no isolation {other:?}, only \"worktree\".").into());
        }
        if subagent.in_worktree || input.isolation.is_some_and(|it| it == "worktree") {
            return worktree::run(subagent, &input.prompt, context).await;
        }
        let task = subagent.set_up(Task::new(input.prompt));
        Ok(context.run_subagent(subagent.name(), task).await?.text().into())
    }
}
