//! A call, and how it failed, in a few words.

use std::path::{Path, PathBuf};

use harness_core::message::{Block, CallResult, ToolCall};
use harness_core::model::Reply;
use harness_core::tool::CALL_TOOL;
use harness_sdk::tools::ApplyPatchInput;
use serde::Deserialize;
use serde_json::Value;

/// A call's tool and input. One that goes through the dispatch tool has the real ones inside.
pub(crate) fn tool_and_input(call: &ToolCall) -> (String, Value) {
    let mut input = call.input().unwrap_or_default();
    match input["name"].as_str().filter(|_| call.name == CALL_TOOL) {
        Some(name) => (name.into(), input["input"].take()),
        None => (call.name.clone(), input),
    }
}

/// What a call is about: its command, its pattern, its file, or else its whole input.
pub(crate) fn subject(tool: &str, input: &Value, root: &Path) -> String {
    let text = |field: &str| input[field].as_str().filter(|text| !text.is_empty());
    let path = text("file_path").or(text("path")).map(Path::new);
    let path = path.map(|path| path.strip_prefix(root).unwrap_or(path).to_string_lossy());
    let summary = match tool {
        "Bash" => text("command").map(Into::into),
        "Read" | "Write" | "Edit" => path.map(Into::into),
        "apply_patch" => {
            let paths = written(tool, input, root);
            Some(Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(", "))
        }
        "Grep" | "Glob" => text("pattern").map(|pattern| match path.filter(|it| !it.is_empty()) {
            Some(path) => format!("{pattern} in {path}"),
            None => pattern.into(),
        }),
        "TodoWrite" => input["todos"].as_array().map(|todos| plan(todos)),
        "Agent" => text("description").or(text("prompt")).map(Into::into),
        "AskUserQuestion" => input["questions"][0]["question"].as_str().map(Into::into),
        "WebFetch" => text("url").map(Into::into),
        "ExitPlanMode" => Some(String::new()),
        "Skill" => text("skill").map(Into::into),
        _ => None,
    };
    summary.unwrap_or_else(|| if input.is_null() { String::new() } else { input.to_string() })
}

/// The files that a call of Write, Edit or apply_patch changes, from the root.
pub(crate) fn written(tool: &str, input: &Value, root: &Path) -> Vec<PathBuf> {
    let path = |of: &Value| of["file_path"].as_str().filter(|it| !it.is_empty()).map(String::from);
    let paths = match (tool, input["edits"].as_array().filter(|edits| !edits.is_empty())) {
        ("Edit", Some(edits)) => edits.iter().filter_map(|one| path(one).or(path(input))).collect(),
        ("Write" | "Edit", _) => Vec::from_iter(path(input)),
        ("apply_patch", _) => ApplyPatchInput::deserialize(input).map_or(vec![], |it| it.paths()),
        _ => Vec::new(),
    };
    let from_root = |path: PathBuf| path.strip_prefix(root).unwrap_or(&path).into();
    paths.iter().map(|path| from_root(root.join(path))).collect()
}

fn plan(todos: &[Value]) -> String {
    let done = todos.iter().filter(|todo| todo["status"] == "completed").count();
    let now = todos.iter().find(|todo| todo["status"] == "in_progress");
    let now = now.and_then(|todo| todo["content"].as_str()).map(|now| format!("; now: {now}"));
    format!("{done} of {} done{}", todos.len(), now.unwrap_or_default())
}

/// The line of a failed call's result that says most. A command's ends with how it exited.
pub(crate) fn failure(result: &CallResult) -> String {
    let text = result.text();
    let exit = text.lines().rev().take(3).find_map(|line| {
        let ending = line.strip_prefix('[')?.strip_suffix(']')?;
        ["exit code", "killed by", "timed out"]
            .iter()
            .any(|it| ending.starts_with(it))
            .then_some(ending)
    });
    exit.or(text.lines().find(|line| !line.trim().is_empty())).unwrap_or("failed").into()
}

/// What Claude tells whoever is watching. It writes that as the thinking just before a call.
pub(crate) fn notes(reply: &Reply) -> Option<String> {
    reply.model.as_ref().filter(|model| model.contains("claude"))?;
    let notes = reply.message.content().windows(2).filter_map(|pair| match pair {
        [Block::Thinking { text, .. }, Block::Call(_)] if !text.trim().is_empty() => {
            Some(text.trim())
        }
        _ => None,
    });
    Some(notes.collect::<Vec<_>>().join(" ")).filter(|notes| !notes.is_empty())
}
