//! Plays `mock_model.py`'s workload through the public API, as the clients in `peers` do.
//!
//! Usage: `loop-client BASE_URL TURNS SESSIONS [FOLDER]`. With a folder the sessions are kept there
//! by a `FileStore`, and otherwise in memory. Set `BENCH_MT=1` for tokio's multi-thread runtime.

use harness_benches::blob;
use harness_context::FileStore;
use harness_core::compact::NoCompaction;
use harness_core::store::MemoryStore;
use harness_core::{BoxError, Budget, ContextStore, EventKind, Loop, Mode, Run, Task, tool_fn};
use harness_hooks::Rules;
use tokio::runtime::Builder;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Blob {
    n: u64,
}

/// What proves that the work was done.
#[derive(Default, serde::Serialize)]
struct Counts {
    done: u64,
    calls: u64,
    deltas: u64,
    input: u64,
    output: u64,
}

async fn read(mut run: Run) -> Result<Counts, BoxError> {
    let (mut calls, mut deltas) = (0, 0);
    while let Some(event) = run.next().await {
        match event.kind {
            EventKind::TextDelta { .. } => deltas += 1,
            EventKind::CallFinished { result, .. } if !result.is_error() => calls += 1,
            _ => {}
        }
    }
    let outcome = run.await?;
    let (done, usage) = (u64::from(outcome.text() == "done"), outcome.usage());
    Ok(Counts { done, calls, deltas, input: usage.total_input(), output: usage.output })
}

async fn play(
    url: &str,
    turns: u32,
    sessions: u32,
    store: Box<dyn ContextStore>,
) -> Result<Counts, BoxError> {
    let model = harness_providers::model(format!("openai-chat/turns-{turns}"))
        .base_url(url)
        .api_key("unused")
        .context_window(1 << 30)
        .build()?;
    let agent = Loop::builder(model, Rules::new(Mode::Default).allow("blob")?)
        .instructions("You are a benchmark.")
        // It declares no effects, so a durable store must sync before each call.
        .tool(tool_fn("blob", "Return blob n.", async |Blob { n }, _| Ok(blob(n).into())))
        .budget(Budget::tokens(1 << 50))
        .compactor(NoCompaction)
        .store(store)
        .max_turns(turns + 1)
        .build()?;

    // A task that names a session is logged to the store. One that does not would cost less.
    let start = |n| tokio::spawn(read(agent.run(Task::new("go").session(format!("bench-{n}")))));
    let mut total = Counts::default();
    for session in (0..sessions).map(start).collect::<Vec<_>>() {
        let counts = session.await??;
        total.done += counts.done;
        total.calls += counts.calls;
        total.deltas += counts.deltas;
        total.input += counts.input;
        total.output += counts.output;
    }
    Ok(total)
}

fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (url, turns, sessions, store): (_, _, _, Box<dyn ContextStore>) = match &arguments[..] {
        [url, turns, sessions] => (url, turns, sessions, Box::new(MemoryStore::new())),
        [url, turns, sessions, folder] => (url, turns, sessions, Box::new(FileStore::new(folder))),
        _ => return Err("usage: loop-client BASE_URL TURNS SESSIONS [FOLDER]".into()),
    };
    let mut runtime = match std::env::var_os("BENCH_MT") {
        Some(_) => Builder::new_multi_thread(),
        None => Builder::new_current_thread(),
    };
    let work = play(url, turns.parse()?, sessions.parse()?, store);
    println!("{}", serde_json::to_string(&runtime.enable_all().build()?.block_on(work)?)?);
    Ok(())
}
