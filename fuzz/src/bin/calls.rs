//! A call that may miss, as `{"name", "arguments", "schema"}`. The schema is that of a tool `echo`,
//! which stands beside the built-in tools. Those can neither run nor write anything.
//!
//! What a call was mended to needs no mending, and no call ends the run.
#![no_main]

use std::sync::LazyLock;

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, AnyTool, EventKind, Loop, tool_fn};
use harness_fuzz::{Fenced, block_on, follow, mutate_json, put, scratch};
use harness_tools::{ApplyPatch, Bash, Edit, Glob, Grep, Read, TodoWrite, Write};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;

static WORKSPACE: LazyLock<Fenced> = LazyLock::new(|| {
    put("project/a.txt", "one\ntwo\nthree\n");
    Fenced::new(&scratch().join("project"))
});

static TOOLS: LazyLock<[AnyTool; 8]> = LazyLock::new(|| {
    [
        AnyTool::new(ApplyPatch::new()),
        AnyTool::new(Bash::new()),
        AnyTool::new(Edit::new()),
        AnyTool::new(Glob::new()),
        AnyTool::new(Grep::new()),
        AnyTool::new(Read::new()),
        AnyTool::new(TodoWrite::new()),
        AnyTool::new(Write::new()),
    ]
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate_json(data, size, most, seed)
});

fuzz_target!(|data: &[u8]| {
    let Ok(call) = serde_json::from_slice::<Value>(data) else { return };
    let (name, schema) = (call["name"].as_str().unwrap_or("echo"), &call["schema"]);
    block_on(async {
        let Some((tool, input)) = mended(name, &call["arguments"], schema).await else { return };
        assert_eq!(mended(&tool, &input, schema).await, Some((tool, input)));
    });
});

/// The call as it was run, if it was.
async fn mended(name: &str, arguments: &Value, schema: &Value) -> Option<(String, Value)> {
    let mut echo = tool_fn("echo", "Echoes.", async |input: Value, _| Ok(input.into()));
    if schema.is_object() {
        echo = echo.with_schema(schema.clone());
    }
    let model = ScriptedModel::new([Reply::call(name, arguments), Reply::text("Done.")]);
    let builder = Loop::builder(model, AllowAll).tools(TOOLS.clone()).tool(echo);
    let agent = builder.workspace(WORKSPACE.clone()).build().ok()?;
    let (events, outcome) = follow(agent.run("Go")).await;
    assert_eq!(outcome.text(), "Done.", "{}", outcome.reason());
    events.into_iter().find_map(|event| match event {
        EventKind::CallStarted { tool, input, .. } => Some((tool, input)),
        _ => None,
    })
}
