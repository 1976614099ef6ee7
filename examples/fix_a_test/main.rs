//! A failing test goes in, and a verified fix comes out.
//!
//! Set `HARNESS_MODEL` (and `HARNESS_BASE_URL` for a server of your own) to use a real model.

mod rules;

use std::path::Path;
use std::{env, fs};

use harness_core::{BoxError, EventKind, Mode};

const MANIFEST: &str = "[package]\nname = \"calc\"\nedition = \"2024\"\n\n[workspace]\n";
const SOURCE: &str = "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n";
const TEST: &str = "#[test]\nfn adds() {\n    assert!(calc::add(2, 3) == 5);\n}\n";

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    match fix_a_test().await {
        Ok(()) => 0.into(),
        Err(error) => {
            eprintln!("error: {error}");
            1.into()
        }
    }
}

async fn fix_a_test() -> Result<(), BoxError> {
    let project = tempfile::tempdir()?;
    create_project(project.path())?;

    let mut agent = harness_sdk::coding_agent(project.path())
        .mode(Mode::AcceptEdits)
        .allow("Bash(cargo test *)")
        .until("cargo test --quiet --target-dir target --test add")
        .protect_existing("tests/**")
        .protect("Cargo.toml")
        .max_turns(10);
    match env::var("HARNESS_MODEL") {
        Ok(name) if !name.is_empty() => println!("Model: {name}"),
        _ => {
            println!(
                "HARNESS_MODEL is not set, so a small rule-based model stands in; its tokens are estimates."
            );
            println!("The loop, the tools and the test are real.");
            agent = agent.custom_model(rules::RuleBased);
        }
    }
    if let Ok(url) = env::var("HARNESS_BASE_URL") {
        agent = agent.base_url(url);
    }

    let mut run = agent.build().await?.run("Make the failing test pass.");
    let mut turn = 0;
    while let Some(event) = run.next().await {
        match event.kind {
            EventKind::Checked { passed, .. } => {
                println!("\ncheck    {}", if passed { "passes" } else { "fails" })
            }
            EventKind::Reply { reply, .. } => {
                turn += 1;
                let usage = reply.usage.unwrap_or_default();
                println!("\nturn {turn}   {} tokens in, {} out", usage.total_input(), usage.output);
                show("says", &reply.message.text());
                reply.message.calls().for_each(|call| show(&call.name, &call.arguments));
            }
            EventKind::CallFinished { result, .. } => {
                show(if result.is_error() { "error" } else { "result" }, &result.text())
            }
            _ => {}
        }
    }

    let outcome = run.await?;
    println!(
        "\n{} after {} turns and {} tokens",
        outcome.status(),
        outcome.turns(),
        outcome.usage().total()
    );
    Ok(())
}

fn create_project(root: &Path) -> std::io::Result<()> {
    fs::create_dir(root.join("src"))?;
    fs::create_dir(root.join("tests"))?;
    fs::write(root.join(".gitignore"), "/target\n")?;
    fs::write(root.join("Cargo.toml"), MANIFEST)?;
    fs::write(root.join("src/lib.rs"), SOURCE)?;
    fs::write(root.join("tests/add.rs"), TEST)
}

/// Prints the start of `text` on one line, without its control characters.
fn show(label: &str, text: &str) {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line: String = words.collect::<Vec<_>>().join(" ").chars().take(110).collect();
    if !line.is_empty() {
        println!("  {:6} {line}", label.escape_debug().to_string());
    }
}
