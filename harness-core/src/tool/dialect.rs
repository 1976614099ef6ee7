//! What a built-in tool knows of the ways in which models call it.
//!
//! A wrapper that does not pass a dialect on has the plain tool, whose calls need none.

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{AnyTool, Effects, Tool, ToolContext};
use crate::RunContext;

/// The field of a call's input that holds, by index, the [`Part`]s that a hook or a person changed.
pub const REWRITTEN: &str = "rewritten";

/// The other names and forms of call that models use for a tool, having learnt them from other
/// products.
#[allow(unused_variables)]
pub trait Dialect: Send + Sync {
    /// What other products call the tool.
    fn names(&self) -> &[&str] {
        &[]
    }

    /// Each parameter's other names, beyond those that every tool takes.
    fn parameters(&self) -> &[(&str, &[&str])] {
        &[]
    }

    /// Whether a call could do harm if one of its parameters were ignored.
    fn refuses_unknown(&self) -> bool {
        false
    }

    /// Whether a loop with this model and these tools offers it.
    fn suits(&self, model: &str, tools: Toolset<'_>) -> bool {
        true
    }

    /// The schema to offer, if [`restate`](Self::restate) understands more than the tool's own.
    fn offered_schema(&self, own: &Value) -> Option<Value> {
        None
    }

    /// Puts a call in the form that hooks know. Gives the tool that runs it, if that is another.
    fn restate(
        &self,
        input: &mut Map<String, Value>,
        tools: Toolset<'_>,
        run: &RunContext,
    ) -> Result<Option<AnyTool>, String> {
        Ok(None)
    }

    /// For a tool whose calls are judged as several of other tools.
    fn splitter(&self) -> Option<&dyn Split> {
        None
    }
}

/// Tells what calls of other tools one call amounts to.
#[async_trait]
pub trait Split: Send + Sync {
    /// The parts, with those under [`REWRITTEN`] in place of the call's own. Nothing has been
    /// permitted yet, so an error must not tell what a file holds.
    async fn parts(&self, input: &Value, context: &ToolContext) -> Result<Vec<Part>, String>;
}

/// A call that hooks, the policy and the approver see in place of the one that runs.
#[derive(Clone, Debug)]
pub struct Part {
    /// The tool's name.
    pub tool: &'static str,
    /// Its input.
    pub input: Value,
    /// What it touches.
    pub effects: Effects,
}

/// The tools of a run.
#[derive(Clone, Copy, Debug)]
pub struct Toolset<'a>(pub(crate) &'a [AnyTool]);

impl Toolset<'_> {
    /// Whether it has a tool of this name.
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.name() == name)
    }

    /// Whether it has a tool of this name that is the user's own, and wraps no built-in one.
    pub fn has_own(&self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.name() == name && tool.__dialect().is_none())
    }

    /// Whether its tool of this name is a wrapper or a replacement, which nothing may go around.
    pub fn has_custom(&self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.name() == name && !tool.is_built_in())
    }
}
