//! The command line: which commands there are, and which function carries each out.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use harness_core::session::Answer;
use harness_core::store::SessionQuery;
use harness_sdk::Project;
use serde_json::Value;

use crate::args::{AcpArgs, Calls, RunArgs, json};
use crate::problem::Problem;
use crate::resume::named_or_latest;
use crate::{
    acp, audit, complete, conversation, eval, headless, init, mcp, questions, report, review,
    sessions, sweep, trust, undo,
};

/// A coding agent that says "done" only with evidence.
#[derive(Parser)]
#[command(name = "harness", version, args_conflicts_with_subcommands = true)]
#[command(
    override_usage = "harness [OPTIONS]            a conversation\n       harness -p PROMPT [OPTIONS]  one run\n       harness <COMMAND>"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) run: RunArgs,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write starter instructions, rules and guards; overwrites nothing
    Init {
        /// Also let the tests run unasked, and run them before a run that edited code may end
        #[arg(long)]
        checks: bool,
    },
    /// List this folder's sessions, newest first
    Sessions {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
        /// List at most this many
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: usize,
        /// Skip this many
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
    },
    /// Approve a paused run's calls; --resume ID then continues it
    Approve {
        #[command(flatten)]
        calls: Calls,
        /// Run the call with this input instead
        #[arg(long, value_name = "JSON", value_parser = json)]
        input: Option<Value>,
    },
    /// Deny a paused run's calls; --resume ID then continues it
    Deny {
        #[command(flatten)]
        calls: Calls,
        /// Tell the model why
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Answer a paused run's questions; --resume ID then continues it
    Answer {
        #[command(flatten)]
        calls: Calls,
        /// One for each question: an option's number or label, or your own words
        #[arg(required = true, value_name = "ANSWER")]
        answers: Vec<String>,
    },
    /// Put files and conversation back, by turns that changed files or by your messages
    Undo {
        /// The session; the latest if left out
        id: Option<String>,
        /// How many turns
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
        turns: u32,
        /// Go back to before this many of your messages instead
        #[arg(long, value_name = "N", conflicts_with = "turns", value_parser = clap::value_parser!(u32).range(1..))]
        messages: Option<u32>,
        /// Overwrite what you have changed since
        #[arg(long)]
        force: bool,
    },
    /// Take the last undo back
    Redo {
        /// The session; the latest if left out
        id: Option<String>,
        /// Overwrite what you have changed since
        #[arg(long)]
        force: bool,
    },
    /// Show tokens, cost and cache use by turn, with the cause of each cache miss
    Report {
        /// The session; the latest if left out
        id: Option<String>,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
        /// Write a page with charts to this file
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
        /// Show what keeps going wrong over all this folder's sessions, and what would end it
        #[arg(long, conflicts_with_all = ["id", "html"])]
        all: bool,
    },
    /// Run a suite of tasks, and compare the result with a baseline
    Eval(Box<eval::EvalArgs>),
    /// Show what every request carries before the first word, by source, and what is waste
    Audit(Box<audit::AuditArgs>),
    /// Fill in code at a cursor, for a script or an editor, or score a model at that
    Complete(Box<complete::CompleteArgs>),
    /// Review the working tree against a revision, or give feedback on a finding
    Review(Box<review::ReviewArgs>),
    /// List the project's garbage: broken layers, cycles, duplicates, unused code and stale docs
    Sweep(Box<sweep::SweepArgs>),
    /// Serve an editor over the Agent Client Protocol, on standard input and output
    Acp(Box<AcpArgs>),
    /// Trust what this folder's files run or grant, until they or their scripts change
    Trust {
        /// Only list what they would run or grant
        #[arg(long, conflicts_with = "revoke")]
        show: bool,
        /// Stop trusting them
        #[arg(long)]
        revoke: bool,
    },
    /// Log in to MCP servers, and list them
    Mcp(Box<mcp::McpArgs>),
    /// Remove a session and all that is kept for it
    Delete {
        /// The session
        id: String,
    },
}

impl Cli {
    pub(crate) fn read() -> Result<Self, clap::Error> {
        // A prompt may start with a dash, as a list does. No flag's name has a space in it.
        let is_prose = |word: &str| {
            word.split('=').next().is_some_and(|name| name.contains(char::is_whitespace))
        };
        let mut words: Vec<OsString> = Vec::new();
        for word in std::env::args_os() {
            match (words.last_mut(), word.to_str()) {
                (Some(flag), Some(text))
                    if (flag == "-p" || flag == "--print") && is_prose(text) =>
                {
                    *flag = format!("--print={text}").into()
                }
                _ => words.push(word),
            }
        }
        Self::try_parse_from(words)
    }

    /// Carries the command out, and gives its exit status.
    pub(crate) async fn execute(self, project: &Project, home: &Path) -> Result<u8, Problem> {
        let Self { command, run } = self;
        let Some(command) = command else {
            return match conversation::is_wanted(&run) {
                true => conversation::run(run, project, home).await,
                false => headless::run(run, project, home).await,
            };
        };
        match command {
            // These have exit statuses of their own.
            Command::Acp(args) => return acp::run(*args, run, home).await,
            Command::Eval(args) => return eval::run(*args, home).await,
            Command::Review(args) => return review::run(*args, &run.access, home).await,
            Command::Sweep(args) => return sweep::run(*args, run, project, home).await,

            Command::Init { checks } => init::run(project, checks)?,
            Command::Audit(args) => audit::run(*args, run, project, home).await?,
            Command::Complete(args) => complete::run(*args, project.folder()).await?,
            Command::Mcp(args) => mcp::run(*args, run, project, home).await?,
            Command::Sessions { json, limit, offset } => {
                sessions::list(project, SessionQuery::default().with_page(offset, limit), json)
                    .await?;
            }
            Command::Approve { calls, input } => {
                sessions::answer(project, calls, input.map_or(Answer::Approve, Answer::Edit))
                    .await?;
            }
            Command::Deny { calls, reason } => {
                sessions::answer(project, calls, Answer::Deny(reason.unwrap_or_default())).await?;
            }
            Command::Answer { calls, answers } => {
                questions::answer(project, calls, answers).await?
            }
            Command::Undo { id, turns, messages, force } => {
                undo::undo(project, id, turns, messages, force).await?;
            }
            Command::Redo { id, force } => undo::redo(project, id, force).await?,
            Command::Report { all: true, json, .. } => report::all(project, json).await?,
            Command::Report { id, json, html, .. } => {
                let id = named_or_latest(id, project).await?;
                report::run(project, &id, json, html.as_deref()).await?;
            }
            Command::Trust { revoke: true, .. } => project.revoke_trust()?,
            Command::Trust { show, .. } => trust::run(project, show)?,
            Command::Delete { id } => project.delete(&id).await?,
        }
        Ok(0)
    }
}
