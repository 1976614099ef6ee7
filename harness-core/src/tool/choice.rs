//! Which tools a request offers, and that a forced choice is among them.

use serde_json::json;

use super::dialect::Toolset;
use super::{AnyTool, CALL_TOOL, Tool, ToolSpec};
use crate::RunContext;
use crate::model::{Settings, ToolChoice};

/// Without those that are meant for other models, or that need a tool which is missing.
pub(crate) fn suited(tools: &[AnyTool], model: &str) -> Vec<AnyTool> {
    let suits = |tool: &&AnyTool| tool.__dialect().is_none_or(|it| it.suits(model, Toolset(tools)));
    tools.iter().filter(suits).cloned().collect()
}

/// A tool that the settings force never waits to be searched for.
pub(crate) fn is_always_offered(tool: &AnyTool, settings: &Settings) -> bool {
    tool.always_offered()
        || matches!(&settings.tool_choice, ToolChoice::Tool(it) if it == tool.name())
}

/// A hook can force a tool that waits. That goes through the dispatcher, so the prefix stays as it is.
pub(crate) fn fit(
    choice: &mut ToolChoice,
    offered: &[ToolSpec],
    all: &[AnyTool],
    run: &RunContext,
) {
    let ToolChoice::Tool(name) = choice else { return };
    if offered.iter().any(|spec| spec.name == *name) {
        return;
    }
    *choice = match all.iter().find(|tool| tool.name() == name) {
        Some(tool) => {
            run.add_context(format!(
                "Call this tool now, with {CALL_TOOL}: {}",
                json!(tool.spec())
            ));
            ToolChoice::Tool(CALL_TOOL.into())
        }
        None => {
            run.warn(format!("the tool choice is ignored, as the run has no tool {name:?}"));
            ToolChoice::Auto
        }
    };
}
