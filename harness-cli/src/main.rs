//! The `harness` command.
//!
//! `cli` lists the commands, and each has a file of its name. With no command, `headless` makes one
//! run and `conversation` talks at a terminal. `agent` turns flags into an agent, and `terminal`
//! prints.
//!
//! This crate has flags and display only, so a program can do all that the command does. The price
//! is that a new feature needs a library API before it can have a flag.

mod acp;
mod agent;
mod args;
mod audit;
mod cli;
mod complete;
mod conversation;
mod eval;
mod headless;
mod init;
mod mcp;
mod output;
mod printer;
mod problem;
mod questions;
mod report;
mod resume;
mod review;
mod sessions;
mod signals;
mod stdin;
mod stop;
mod sweep;
mod terminal;
mod trust;
mod undo;

use std::process::ExitCode;

use harness_sdk::{Project, default_home};

use cli::Cli;
use problem::Problem;

fn main() -> ExitCode {
    let status = match Cli::read() {
        Ok(cli) => start(cli),
        Err(help) if !help.use_stderr() => help.print().map(|()| 0).map_err(Problem::from),
        Err(error) => Err(error.into()),
    };
    ExitCode::from(status.unwrap_or_else(|problem| {
        terminal::note(&problem.message);
        problem.status
    }))
}

fn start(cli: Cli) -> Result<u8, Problem> {
    let home = default_home()?;
    let project = Project::new(".", &home)?;
    resume::refuse_to_overwrite_tape(&cli.run)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(cli.execute(&project, &home));
    // A file write that a cancelled call began may finish; a read that hangs must not hold us.
    runtime.shutdown_timeout(std::time::Duration::from_secs(5));
    status
}
