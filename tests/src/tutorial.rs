//! The program that `docs/tutorial.md` ends with. A test holds it to the page, and runs it.

use std::fs::{self, File};
use std::io::Write;

use harness_context::FileStore;
use harness_core::model::{ModelInfo, Reply, model_fn};
use harness_core::{AllowAll, BoxError, Loop, Model, Price, SessionId, Task, Usage, tool_fn};

const FILE: &str = "french.txt";
const WORDS: [&str; 4] = ["hello", "please", "thanks", "goodbye"];

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Entry {
    /// The English word, exactly as it was given.
    english: String,
    /// Its French translation.
    french: String,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let add_entry = tool_fn("add_entry", "Adds to the phrasebook.", async |entry: Entry, _| {
        let mut file = File::options().append(true).open(FILE)?;
        writeln!(file, "{} = {}", entry.english, entry.french)?;
        Ok("Added.".into())
    });

    let model = stand_in_model();
    let agent = Loop::builder(model, AllowAll)
        .instructions("You keep a French phrasebook. Add each word exactly once.")
        .tool(add_entry)
        .verify(async |_| check_phrasebook(FILE, &WORDS))
        .max_cost_usd(0.02)
        .store(FileStore::new("sessions"))
        .build()?;

    let prompt = format!("Add these words: {}.", WORDS.join(", "));
    let task = match std::env::args().nth(1) {
        Some(session) => Task::resume(session).max_cost_usd(0.05),
        None => {
            fs::write(FILE, "")?;
            Task::new(prompt).session(SessionId::random())
        }
    };
    let outcome = watch(agent.run(task)).await;
    println!("{} after {} turns", outcome.status(), outcome.turns());
    println!("spent ${:.4}", outcome.cost().unwrap_or_default().as_usd());
    if !outcome.status().is_done() {
        println!("to go on: cargo run -q -- {}", outcome.session_id());
    }
    Ok(())
}

/// Adds one word a turn. It stops after two words, unless it is told to go on.
fn stand_in_model() -> impl Model {
    const FRENCH: [&str; 4] = ["bonjour", "s'il vous plaît", "merci", "au revoir"];
    let model = model_fn(async |request| {
        let history = request.messages();
        let added = history.iter().filter(|message| message.result().is_some()).count();
        let was_corrected = history.iter().any(|message| message.is_note());
        let reply = if added < 2 || (was_corrected && added < WORDS.len()) {
            let entry = serde_json::json!({"english": WORDS[added], "french": FRENCH[added]});
            Reply::call("add_entry", entry)
        } else {
            Reply::text("I have added all the words.")
        };
        Ok(reply.with_usage(Usage::new(1_000, 100)))
    });
    model.with_info(ModelInfo::new("stand-in").with_price(Price::usd_per_million(3.0, 15.0)))
}

/// Prints what happens in a run, and returns how it ended.
async fn watch(mut run: harness_core::Run) -> harness_core::Outcome {
    use harness_core::EventKind;

    while let Some(event) = run.next().await {
        match event.kind {
            EventKind::CallStarted { tool, input, .. } => println!("call:  {tool} {input}"),
            EventKind::Reply { reply, .. } if !reply.message.text().is_empty() => {
                println!("model: {}", reply.message.text());
            }
            EventKind::Checked { passed: false, feedback, .. } => println!("check: {feedback}"),
            EventKind::Warning { message, .. } => println!("warning: {message}"),
            _ => {}
        }
    }
    run.await.unwrap_or_else(|error| {
        println!("stopped: {error}");
        error.into_outcome()
    })
}

/// Passes if every word has a line in the file. The model reads the error.
fn check_phrasebook(file: &str, words: &[&str]) -> Result<(), harness_core::BoxError> {
    let text = std::fs::read_to_string(file)?;
    let mut missing = words.to_vec();
    missing.retain(|word| !text.lines().any(|line| line.starts_with(&format!("{word} = "))));
    if missing.is_empty() {
        return Ok(());
    }
    Err(format!("These words are missing: {}.", missing.join(", ")).into())
}
