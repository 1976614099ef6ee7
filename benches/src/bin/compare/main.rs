//! Measures every speed target, each as a ratio to something that takes turns with it.
//!
//! `benches/run` builds the programs that this starts. Name some parts to run only those.

mod calls;
mod clients;
mod programs;
mod start;
mod table;
mod turns;

use std::process::ExitCode;

use harness_core::BoxError;

use table::Table;

const PARTS: [&str; 5] = ["loop", "start", "bash", "grep", "turns"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, BoxError> {
    let asked: Vec<_> = std::env::args().skip(1).collect();
    if let Some(unknown) = asked.iter().find(|name| !PARTS.contains(&name.as_str())) {
        return Err(
            format!("there is no part {unknown}; the parts are {}", PARTS.join(", ")).into()
        );
    }
    let wants = |part: &str| asked.is_empty() || asked.iter().any(|name| name == part);

    let mut table = Table::begin();
    // Linux counts a parent's memory in its child's peak, so this comes while ours is small.
    if wants("loop") {
        clients::compare(&mut table)?;
    }
    if wants("start") {
        start::compare(&mut table)?;
    }
    if wants("bash") {
        calls::compare_bash(&mut table).await?;
    }
    if wants("grep") {
        calls::compare_grep(&mut table).await?;
    }
    if wants("turns") {
        turns::compare(&mut table).await?;
    }
    Ok(table.end())
}
