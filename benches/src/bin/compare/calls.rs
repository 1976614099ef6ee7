//! Grep against ripgrep and Bash against a bare shell. Each call goes through a coding agent's gate.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use harness_benches::make_tree;
use harness_core::model::{Reply, model_fn};
use harness_core::{BoxError, EventKind, Loop};
use harness_hooks::Guards;
use serde_json::{Value, json};

use crate::table::{Samples, Table, Target, ms};

const FILES: usize = 50_000;
const SEARCHES: usize = 15;
const SPAWNS: usize = 301;

/// An agent whose model makes the call that the prompt spells out, and then stops.
async fn agent(root: &Path) -> Result<Loop, BoxError> {
    let model = model_fn(async |request| {
        let last = request.messages().last().map(|message| message.text()).unwrap_or_default();
        Ok(match last.strip_prefix("Call ").and_then(|call| call.split_once(' ')) {
            Some((tool, input)) => Reply::call(tool, input),
            None => Reply::text("Done."),
        })
    });
    let agent = harness_sdk::coding_agent(root).custom_model(model);
    Ok(agent.guards(Guards::recommended()).allow("Bash(true)").build().await?)
}

/// The call's output, and the milliseconds from the model's reply until that was in the log.
async fn call(agent: &Loop, tool: &str, input: &Value) -> Result<(String, f64), BoxError> {
    let mut run = agent.run(format!("Call {tool} {input}"));
    let mut started = Instant::now();
    while let Some(event) = run.next().await {
        match event.kind {
            EventKind::Reply { .. } => started = Instant::now(),
            EventKind::CallFinished { result, .. } if result.is_error() => {
                return Err(result.text().into());
            }
            EventKind::CallFinished { result, .. } => {
                let time = ms(started.elapsed());
                run.await?;
                return Ok((result.text(), time));
            }
            _ => {}
        }
    }
    Err(format!("{tool} was never called: {:?}", run.await).into())
}

pub(crate) async fn compare_bash(table: &mut Table) -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let agent = agent(folder.path()).await?;
    let [mut ours, mut bare] = <[Samples; 2]>::default();
    for _ in 0..SPAWNS {
        let started = Instant::now();
        Command::new("bash").args(["-c", "true"]).stdin(Stdio::null()).status()?;
        bare.push(ms(started.elapsed()));
        ours.push(call(&agent, "Bash", &json!({"command": "true"})).await?.1);
    }
    table.row("Bash running `true`", "ms", &ours, ("`bash -c true`", &bare), Target::AtMost(2.0));
    Ok(())
}

fn ripgrep(root: &Path, flag: &str, pattern: &str) -> Result<(String, f64), BoxError> {
    let mut command = Command::new("rg");
    command.args(["--no-config", flag, pattern]).current_dir(root);
    let started = Instant::now();
    let output = command.output().map_err(|error| format!("cannot run ripgrep, `rg`: {error}"))?;
    let time = ms(started.elapsed());
    Ok((String::from_utf8(output.stdout)?, time))
}

/// Checks a page of Grep's against all that ripgrep found: the same first lines, and as many.
fn check(page: &str, all: &str) -> Result<(), BoxError> {
    let mut theirs: Vec<_> = all.lines().collect();
    theirs.sort_by_key(|line| line.split(':').next());
    let mut ours: Vec<_> = page.lines().collect();
    let total = format!("[results 1-{} of {}:", ours.len().saturating_sub(1), theirs.len());
    if ours.pop_if(|last| last.starts_with(&total)).is_some() {
        theirs.truncate(ours.len());
    }
    if ours != theirs || ours.is_empty() {
        return Err(format!("Grep and ripgrep differ. Grep found:\n{page}").into());
    }
    Ok(())
}

pub(crate) async fn compare_grep(table: &mut Table) -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    make_tree(root, FILES)?;
    let agent = agent(root).await?;
    for (work, mode, flag, pattern) in [
        ("files with a rare word", "files_with_matches", "-l", "needle"),
        ("lines that match a regex", "content", "-n", r"fn \w+_needle\(\w*\)"),
        ("counts of a word in every file", "count", "-c", "lookup"),
    ] {
        let input = json!({"pattern": pattern, "output_mode": mode});
        let [mut ours, mut theirs] = <[Samples; 2]>::default();
        for _ in 0..SEARCHES {
            let (all, their_time) = ripgrep(root, flag, pattern)?;
            let (page, our_time) = call(&agent, "Grep", &input).await?;
            check(&page, &all)?;
            ours.push(our_time);
            theirs.push(their_time);
        }
        let (work, against) = (format!("Grep, {work}"), format!("`rg {flag}`"));
        table.row(&work, "ms", &ours, (&against, &theirs), Target::AtMost(1.2));
    }
    Ok(())
}
