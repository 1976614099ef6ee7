//! Finds the tool that a name stands for.

use super::is_spelled_like;
use crate::tool::{AnyTool, CALL_TOOL, TOOL_SEARCH, Tool};

/// What models' own formats put before a tool's name.
const NAMESPACES: [&str; 5] = ["functions", "function", "tools", "tool", "default_api"];

/// Whether `sent_name` is a way of writing `name`.
pub(super) fn is(sent_name: &str, name: &str) -> bool {
    is_spelled_like(bare(sent_name), name)
}

pub(super) fn find<'a>(tools: &'a [AnyTool], sent_name: &str) -> Result<&'a AnyTool, String> {
    let name = bare(sent_name);
    if let Some(tool) = tools.iter().find(|tool| [sent_name, name].contains(&tool.name())) {
        return Ok(tool);
    }
    let meant: Vec<_> = tools.iter().filter(|tool| may_mean(name, tool)).collect();
    match meant[..] {
        [tool] => Ok(tool),
        [] => Err(missing(tools, sent_name)),
        _ => {
            let names: Vec<_> = meant.into_iter().map(Tool::name).collect();
            Err(format!("There is no tool {sent_name:?}. Did you mean {}?", names.join(" or ")))
        }
    }
}

pub(super) fn missing(tools: &[AnyTool], sent_name: &str) -> String {
    let do_some_wait = tools.iter().any(|tool| tool.name() == TOOL_SEARCH);
    let offered = tools.iter().filter(|tool| !do_some_wait || tool.always_offered());
    let mut names: Vec<_> = offered.map(Tool::name).collect();
    let mut hint = String::new();
    if do_some_wait {
        names.extend([TOOL_SEARCH, CALL_TOOL]);
        hint = format!(" Find others with {TOOL_SEARCH}.");
    }
    format!("There is no tool {sent_name:?}. The tools are: {}.{hint}", names.join(", "))
}

/// Without a namespace before it, or what leaked from a chat template after it.
fn bare(name: &str) -> &str {
    let name = name.split("<|").next().unwrap_or(name).trim();
    match name.split_once(['.', ':', '/']) {
        Some((namespace, rest)) if NAMESPACES.contains(&namespace) => rest,
        _ => name,
    }
}

fn may_mean(name: &str, tool: &AnyTool) -> bool {
    let others = tool.__dialect().map(|dialect| dialect.names()).unwrap_or_default();
    // A server's `write` is not what a model means by a `Write` that it was not given.
    let is_on_its_server = |qualified: &str| {
        is_spelled_like(name, qualified)
            || qualified.split_once("__").is_some_and(|(_, own)| own == name)
    };
    is_spelled_like(name, tool.name())
        || others.iter().any(|other| is_spelled_like(name, other))
        || tool.name().strip_prefix("mcp__").is_some_and(is_on_its_server)
}
