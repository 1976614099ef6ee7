//! The `harness` command. It has flags and display only: all that it does is in `harness-sdk`.

mod acp;
mod agent;
mod args;
mod audit;
mod complete;
mod conversation;
mod eval;
mod headless;
mod init;
mod manage;
mod mcp;
mod output;
mod printer;
mod problem;
mod questions;
mod report;
mod resume;
mod review;
mod signals;
mod stdin;
mod stop;
mod sweep;
mod terminal;
mod undo;

use std::process::ExitCode;

use harness_sdk::{Project, default_home};

use args::{Cli, Command};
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
    resume::spare_tape(&cli.run)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(async {
        match cli.command {
            Some(Command::Acp(args)) => acp::run(*args, cli.run, &home).await,
            Some(Command::Eval(args)) => eval::run(*args, &home).await,
            Some(Command::Complete(args)) => {
                complete::run(*args, project.folder()).await.map(|()| 0)
            }
            Some(Command::Review(args)) => review::run(*args, &cli.run.access, &home).await,
            Some(Command::Mcp(args)) => mcp::run(*args, cli.run, &project, &home).await.map(|()| 0),
            Some(Command::Audit(args)) => {
                audit::run(*args, cli.run, &project, &home).await.map(|()| 0)
            }
            Some(Command::Sweep(args)) => sweep::run(*args, cli.run, &project, &home).await,
            Some(command) => manage::run(command, &project).await.map(|()| 0),
            None if conversation::is_wanted(&cli.run) => {
                conversation::run(cli.run, &project, &home).await
            }
            None => headless::run(cli.run, &project, &home).await,
        }
    });
    // A file write that a cancelled call began may finish; a read that hangs must not hold us.
    runtime.shutdown_timeout(std::time::Duration::from_secs(5));
    status
}
