//! What a turn of the whole coding agent costs late in a session, against early in it.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_benches::{blob, cpu_time};
use harness_core::model::{ModelError, ModelInfo, Reply, Request};
use harness_core::{BoxError, Budget, EventKind, Message, Mode, Model, Task, Usage, async_trait};
use harness_hooks::Guards;
use serde_json::json;

use crate::table::{Samples, Table, Target, ms};

const ROUNDS: usize = 7;
const FILES: usize = 100;
/// A hundred turns around each mark, so that each takes its share of the compactions.
const EARLY: Range<usize> = 50..150;
const LATE: Range<usize> = 950..1050;

/// The call to make in a turn.
type Script = fn(usize) -> Reply;

fn file(number: usize) -> String {
    format!("src/part_{}.rs", number % FILES)
}

/// The cheapest of turns, beside which any growth shows the most.
fn only_reads(turn: usize) -> Reply {
    Reply::call("Read", json!({"file_path": file(turn)}))
}

fn every_tool(turn: usize) -> Reply {
    let (round, path) = (turn / 5, file(turn / 5));
    let [old, new] = [0, 1].map(|later| format!("// edition {}\n", round / FILES + later));
    match turn % 5 {
        0 => Reply::call("Grep", json!({"pattern": format!("value_{}_1 ", round % FILES)})),
        1 => Reply::call("Read", json!({"file_path": path})),
        2 => Reply::call("Edit", json!({"file_path": path, "old_string": old, "new_string": new})),
        3 => Reply::call("Bash", json!({"command": format!("echo {turn}")})),
        _ => {
            let todo = json!({"content": format!("Step {turn}"), "status": "in_progress"});
            Reply::call("TodoWrite", json!({"todos": [todo]}))
        }
    }
}

/// A model that writes no request, and notes the CPU time that passes between its replies.
struct Scripted {
    script: Script,
    /// For each turn, the process's CPU time when it was asked and when it had answered.
    clock: Mutex<Vec<(Duration, Duration)>>,
}

impl Scripted {
    fn mean_ms(&self, turns: Range<usize>) -> f64 {
        let clock = &self.clock.lock().unwrap()[turns.start..=turns.end];
        ms(clock.windows(2).map(|pair| pair[1].0 - pair[0].1).sum()) / turns.len() as f64
    }
}

#[async_trait]
impl Model for Scripted {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let (asked, mut clock) = (cpu_time(), self.clock.lock().unwrap());
        let input = request.memo("usage", |tokens: &mut u64, new| {
            *tokens +=
                new.iter().map(Message::text).map(|text| text.len() as u64 / 4 + 20).sum::<u64>();
            *tokens
        });
        let reply = match clock.len() {
            turn if turn <= LATE.end => (self.script)(turn),
            _ => Reply::text("Done."),
        };
        clock.push((asked, cpu_time()));
        Ok(reply.with_usage(Usage::new(input, 30)))
    }

    /// Large enough that no summary is needed, so every turn stays in the history.
    fn info(&self) -> ModelInfo {
        ModelInfo::new("scripted").with_context_window(1_000_000)
    }
}

/// The mean CPU time of an early turn and of a late one.
async fn session(script: Script) -> Result<[f64; 2], BoxError> {
    let (project, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
    std::fs::create_dir(project.path().join("src"))?;
    for number in 0..FILES {
        let text = format!("// edition 0\n{}\n", blob(number as u64));
        std::fs::write(project.path().join(file(number)), text)?;
    }
    let model = Arc::new(Scripted { script, clock: Mutex::default() });
    let agent = harness_sdk::coding_agent(project.path())
        .custom_model(model.clone())
        .mode(Mode::AcceptEdits)
        .allow("Bash(echo *)")
        .guards(Guards::recommended())
        .protect("tests/**")
        .home(home.path())
        .undo(true)
        .budget(Budget::tokens(1 << 50))
        .max_turns(2000)
        .build()
        .await?;

    let mut run = agent.run(Task::new("Work").session("bench"));
    let mut has_compacted = false;
    while let Some(event) = run.next().await {
        match event.kind {
            EventKind::Compacted { .. } => has_compacted = true,
            EventKind::CallFinished { result, .. } if result.is_error() => {
                return Err(format!("{} failed: {}", result.name, result.text()).into());
            }
            _ => {}
        }
    }
    if run.await?.messages().len() < 2 * LATE.end || !has_compacted {
        return Err("the session should have kept every turn, and cleared old results".into());
    }
    Ok([EARLY, LATE].map(|turns| model.mean_ms(turns)))
}

pub(crate) async fn compare(table: &mut Table) -> Result<(), BoxError> {
    for (name, script) in [("five tools in turn", every_tool as Script), ("only Read", only_reads)]
    {
        let [mut early, mut late] = <[Samples; 2]>::default();
        for _ in 0..ROUNDS {
            let [at_100, at_1000] = session(script).await?;
            early.push(at_100 * 1000.0);
            late.push(at_1000 * 1000.0);
        }
        let work = format!("`coding_agent`, {name}, CPU at turn 1,000");
        table.row(&work, "µs", &late, ("turn 100", &early), Target::AtMost(2.0));
    }
    Ok(())
}
