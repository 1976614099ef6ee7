//! `command-output [--show] [NAME...]`: the tokens that real test runners and installers cost the
//! model, cleaned and not. `docs/reference/benchmarks.md` has the method.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};

use harness_context::Tiktoken;
use harness_core::hook::{AfterTool, HookResult};
use harness_core::message::CallResult;
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{
    AllowAll, BoxError, Hook, Loop, LoopBuilder, TokenCounter, Tool, async_trait, tool_fn,
};
use harness_tools::{Bash, LocalWorkspace};
use serde::Deserialize;
use serde_json::{Value, json};

const TARGET: f64 = 0.2;

#[derive(Deserialize)]
struct Case {
    name: String,
    folder: PathBuf,
    command: String,
    passes: bool,
    /// Each failing test's name, place and message.
    needed: Vec<String>,
}

/// Keeps the output as it was printed.
#[derive(Clone, Default)]
struct Printed(Arc<OnceLock<String>>);

#[async_trait]
impl Hook for Printed {
    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        self.0.get_or_init(|| call.output().text().into());
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, BoxError> {
    let (flags, names): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-'));
    if flags.iter().any(|flag| flag != "--show") {
        return Err("usage: command-output [--show] [NAME...]".into());
    }
    let folder = tempfile::tempdir()?;
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/output_projects.py");
    let listing = Command::new("python3").arg(script).arg(folder.path()).output()?;
    let mut cases: Vec<Case> = serde_json::from_slice(&listing.stdout)?;
    if let Some(name) = names.iter().find(|name| cases.iter().all(|case| case.name != **name)) {
        return Err(format!("no runner is named {name}").into());
    }
    cases.retain(|case| names.is_empty() || names.contains(&case.name));

    let (mut before, mut after, mut faults) = (0, 0, 0);
    println!("{:>9} {:>8}", "uncleaned", "cleaned");
    for case in &cases {
        let (uncleaned, cleaned) = run(case).await?;
        let text = cleaned.text();
        let tokens = [Tiktoken.count(&uncleaned.text()), Tiktoken.count(&text)];
        let ending = if case.passes { "passing" } else { "failing" };
        println!("{:9} {:8}  {ending}  {}", tokens[0], tokens[1], case.command);
        (before, after) = (before + tokens[0], after + tokens[1]);

        let lost: Vec<_> = case.needed.iter().filter(|needed| !text.contains(*needed)).collect();
        let is_faulty = !lost.is_empty() || cleaned.is_error() == case.passes;
        if is_faulty {
            println!("It did not end as it should, or the model was not told {lost:?}:");
            faults += 1;
        }
        if is_faulty || !flags.is_empty() {
            println!("{text}\n");
        }
    }
    let share = after as f64 / before as f64;
    println!("{before:9} {after:8}  in all: {share:.3} of the tokens; the target is {TARGET}");
    let is_met = faults == 0 && (share <= TARGET || !names.is_empty());
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs the command once. Gives its result with only the middle cut, and cleaned.
async fn run(case: &Case) -> Result<(CallResult, CallResult), BoxError> {
    let (printed, workspace) = (Printed::default(), LocalWorkspace::new(&case.folder)?);
    let input = json!({"command": case.command, "timeout": 600_000});
    let cleaned =
        result_of(Bash::new(), input, |agent| agent.workspace(workspace).hook(printed.clone()));
    let cleaned = cleaned.await?;
    let printed = printed.0.get().cloned().ok_or("the command did not run")?;
    let again = tool_fn("again", "Prints it again.", async move |(): (), _| Ok(printed.into()));
    Ok((result_of(again, json!({}), |agent| agent).await?, cleaned))
}

async fn result_of(
    tool: impl Tool,
    input: Value,
    set_up: impl FnOnce(LoopBuilder) -> LoopBuilder,
) -> Result<CallResult, BoxError> {
    let model = ScriptedModel::new([Reply::call(tool.name(), input), Reply::text("Done.")]);
    set_up(Loop::builder(model.clone(), AllowAll).tool(tool)).build()?.run("Run it.").await?;
    let request = model.requests().pop().ok_or("the model was not asked")?;
    let result = request.messages().iter().find_map(|message| message.result());
    Ok(result.ok_or("the call has no result")?.clone())
}
