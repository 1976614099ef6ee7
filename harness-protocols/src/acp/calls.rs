//! How a call looks in an editor: its title, its kind, its files and its diffs.

use std::path::Path;

use harness_core::RunContext;
use harness_core::message::ToolCall;
use harness_core::permission::PermissionRequest;
use harness_core::tool::{CALL_TOOL, Effect};
use harness_sdk::chat::Chat;
use harness_sdk::tools::{ApplyPatchInput, EditInput, Preview, WriteInput};
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_TITLE_CHARS: usize = 200;
/// Of a file before and after, together.
const MAX_DIFF_BYTES: usize = 4 << 20;

/// Editors read text as Markdown. In this it stays as it is.
pub(super) fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

pub(super) fn text(markdown: &str) -> Value {
    json!({"type": "content", "content": {"type": "text", "text": markdown}})
}

/// The tool and the input of a call, also of one that is made through the tool search.
pub(super) fn tool_and_input(call: &ToolCall) -> (String, Value) {
    let mut input = call.input().unwrap_or_else(|_| call.arguments.as_str().into());
    match input["name"].as_str().filter(|_| call.name == CALL_TOOL) {
        Some(name) => (name.into(), input["input"].take()),
        None => (call.name.clone(), input),
    }
}

/// The fields that say what a call is.
pub(super) fn describe(tool: &str, input: &Value, root: &Path) -> Value {
    let field = |name: &str| input[name].as_str();
    let paths = match tool {
        "Read" | "Write" | "Edit" => {
            let edits = input["edits"].as_array().into_iter().flatten();
            let paths = [input].into_iter().chain(edits).filter_map(|it| it["file_path"].as_str());
            paths.map(String::from).collect()
        }
        "apply_patch" => ApplyPatchInput::deserialize(input).map_or(vec![], |it| it.paths()),
        _ => Vec::new(),
    };
    let mut paths: Vec<_> = paths.iter().map(|path| root.join(path)).collect();
    paths.dedup();
    let near = paths.iter().map(|path| path.strip_prefix(root).unwrap_or(path).to_string_lossy());
    let files = near.collect::<Vec<_>>().join(", ");
    let (kind, verb, subject) = match tool {
        "Read" => ("read", tool, Some(&*files)),
        // These two fields mark the parts of a patch.
        "Write" | "Edit" if input["moved_from"].is_string() => ("move", "Move to", Some(&*files)),
        "Write" | "Edit" if input["delete"] == true => ("delete", "Delete", Some(&*files)),
        "Write" | "Edit" => ("edit", tool, Some(&*files)),
        "apply_patch" => ("edit", "Patch", Some(&*files)),
        "Bash" if input["command"].is_string() => ("execute", "", field("command")),
        "Grep" | "Glob" => ("search", tool, field("pattern")),
        "WebFetch" => ("fetch", "Fetch", field("url")),
        "WebSearch" => ("fetch", "Search the web for", field("query")),
        "Agent" => ("think", tool, field("description").or(field("prompt"))),
        "TodoWrite" => ("think", "Update the plan", None),
        "ExitPlanMode" => ("switch_mode", "Approve the plan", None),
        "Skill" => ("other", tool, field("skill")),
        _ => ("other", tool, None),
    };
    let whole = format!("{verb} {}", subject.unwrap_or_default());
    let mut chars = whole.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut title: String = chars.by_ref().take(MAX_TITLE_CHARS).collect();
    title.extend(chars.next().map(|_| '…'));
    let line = input["offset"].as_u64().and_then(|line| u32::try_from(line).ok());
    let locations = paths.iter().map(|path| json!({"path": path.to_string_lossy(), "line": line}));
    let locations: Vec<_> = locations.collect();
    json!({"title": title, "name": tool, "kind": kind, "locations": locations, "rawInput": input})
}

/// Exactly what a call that needs approval would do, and why the person is asked.
pub(super) async fn proposal(call: &PermissionRequest, root: &Path) -> Value {
    let (tool, input) = (call.tool(), call.input());
    let mut shown = describe(tool, input, root);
    if let Some(plan) = Chat::plan_in(tool, input) {
        shown["content"] = json!([text(plan)]);
        return shown;
    }
    let mut notes = vec![call.reason().to_owned()];
    notes.extend(call.subagent().map(|asker| format!("for the subagent {}", asker.name())));
    notes.extend(input["moved_from"].as_str().map(|from| format!("moved from {from}")));
    // What the input does not say: where a link leads, and where a command starts.
    notes.extend(call.effects().iter().filter_map(|effect| match effect {
        Effect::Read { path, resolved, .. } | Effect::Write { path, resolved, .. } => {
            (path != resolved).then(|| format!("{} is {}", path.display(), resolved.display()))
        }
        Effect::Command { directory, .. } => {
            (directory != root).then(|| format!("in {}", directory.display()))
        }
        _ => None,
    }));
    notes.dedup();
    let body = match (diff(tool, input, call, root).await, input["command"].as_str()) {
        (Some(diff), _) => diff,
        (None, Some(command)) if tool == "Bash" => {
            // The description is the model's claim, and changes nothing that runs.
            let others = input.as_object().into_iter().flatten().filter(|(name, value)| {
                !["command", "description"].contains(&name.as_str()) && !value.is_null()
            });
            notes.extend(others.map(|(name, value)| format!("{name}: {value}")));
            text(&fenced(command))
        }
        _ => text(&fenced(&format!("{input:#}"))),
    };
    shown["content"] = json!([body, text(&fenced(&notes.join("\n")))]);
    shown
}

/// The whole file, before and after.
pub(super) async fn diff(
    tool: &str,
    input: &Value,
    run: &RunContext,
    root: &Path,
) -> Option<Value> {
    let workspace = &**run.workspace().ok()?;
    let Preview { before, after, .. } = match tool {
        "Edit" => Preview::of_edit(EditInput::deserialize(input).ok()?, workspace).await?,
        "Write" if input["partial"] != true => {
            Preview::of_write(WriteInput::deserialize(input).ok()?, workspace).await?
        }
        _ => return None,
    };
    // The editor knows the folder by its own name for it, which may lead through a link.
    let is_same = root.canonicalize().is_ok_and(|real| real == workspace.root());
    let path = if is_same { root } else { workspace.root() }.join(input["file_path"].as_str()?);
    (before.as_ref().map_or(0, String::len) + after.len() <= MAX_DIFF_BYTES).then(|| {
        json!({"type": "diff", "path": path.to_string_lossy(), "oldText": before, "newText": after})
    })
}

/// What the input alone says of a change, for a call whose files have since moved on.
pub(super) fn logged_diffs(tool: &str, input: &Value, root: &Path) -> Vec<Value> {
    let diff = |edit: &Value| {
        let path = root.join(edit["file_path"].as_str().or(input["file_path"].as_str())?);
        let (old, new) = match tool {
            "Edit" => (edit["old_string"].as_str(), edit["new_string"].as_str()?),
            "Write" => (None, edit["content"].as_str()?),
            _ => return None,
        };
        Some(
            json!({"type": "diff", "path": path.to_string_lossy(), "oldText": old, "newText": new}),
        )
    };
    let edits = input["edits"].as_array().into_iter().flatten();
    [input].into_iter().chain(edits).filter_map(diff).collect()
}
