//! Arguments on the first line, and Markdown with front matter on the rest. It is loaded as
//! instructions, a rule, a command and a subagent, then audited and started.
//!
//! Its inline shell goes to a tool that runs nothing.
#![no_main]

use harness_context::Knowledge;
use harness_context::audit::Audit;
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, QuickEstimate, tool_fn};
use harness_fuzz::{Fenced, block_on, put, scratch};
use libfuzzer_sys::fuzz_target;
use serde_json::Value;

const FILES: [&str; 4] =
    ["CLAUDE.md", ".claude/rules/r.md", ".claude/commands/c.md", ".claude/agents/a.md"];

fuzz_target!(|data: &[u8]| {
    let (arguments, text) = data.split_at(data.iter().position(|&b| b == b'\n').unwrap_or(0));
    for file in FILES {
        put(&format!("project/{file}"), text);
    }
    put("project/.git/HEAD", "");
    put("project/notes.md", "Imported. @CLAUDE.md");
    let root = scratch().join("project");
    let loader = Knowledge::loader().project(&root).trust(true);
    let knowledge = loader.readable(|path| path.starts_with(scratch())).load();

    let bash = tool_fn("Bash", "Runs nothing.", async |_: Value, _| Ok("output".into()));
    let builder = Loop::builder(ScriptedModel::new([Reply::text("Done.")]), AllowAll);
    let agent = knowledge.attach(builder.tool(bash).workspace(Fenced::new(&root))).build().unwrap();
    let _ = Audit::of(&agent, &QuickEstimate).to_string();
    let prompt = format!("/c {}", String::from_utf8_lossy(arguments));
    let _ = block_on(async { agent.run(prompt).await });
});
