//! The Bash tool, with its background [`jobs`].
//!
//! Each command gets a new shell, and only the directory carries over, in the session's state. So a
//! session resumes in any process, and a command that hangs or exits spoils no later one. The price
//! is that variables and functions do not last.

mod dialect;
mod ended_jobs;
mod jobs;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use harness_core::__private::{
    Dialect, Internal, OUTPUT_BYTES, SHELL_DIRECTORY as DIRECTORY, shell_setup, shows_a_file,
};
use harness_core::workspace::{Command, Exit, FileKind, Finished, Output, Process};
use harness_core::{
    Effects, RunContext, Tool, ToolContext, ToolError, ToolOutput, ToolResult, async_trait,
};
use schemars::JsonSchema;
use serde::Deserialize;

pub use ended_jobs::EndedJobs;
use jobs::{Job, Jobs};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TIMEOUT: Duration = Duration::from_secs(600);
/// Time to stop a command and report its output before the loop gives up on the call.
const WIND_DOWN: Duration = Duration::from_secs(30);
/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

/// Runs `$1` with both its streams on standard output, and reports the directory that it ends in on
/// standard error. The command may replace the trap or exit early, so there are two chances.
const WRAPPER: &str = concat!(
    r#"exec 197>&2 2>&1; __harness_end() { printf '\0%s\0' "$PWD" >&197; return "$1"; }; "#,
    r#"trap '{ __harness_end 0; } 2>/dev/null' EXIT; __harness_line=$1; shift; "#,
    r#"eval -- "$__harness_line"; { __harness_end $?; } 2>/dev/null"#,
);

/// Runs what the session's hooks have left for every command. It comes in a variable, as others
/// can read a process's arguments.
const SET_UP: &str = r#"eval -- "$__harness_setup"; unset __harness_setup; "#;

/// Runs shell commands, and starts, polls and stops background jobs.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Bash;

/// The arguments of [`Bash`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BashInput {
    /// The command line.
    #[schemars(description = "")]
    pub command: Option<String>,
    /// What it does, for whoever is watching. Accepted, but left out of the schema.
    #[schemars(skip)]
    pub description: Option<String>,
    /// For this command only
    #[serde(alias = "cwd")]
    pub workdir: Option<String>,
    /// In ms. Default 120000, max 600000
    pub timeout: Option<u64>,
    /// Return a job_id at once
    pub run_in_background: Option<bool>,
    /// Instead of command: wait for this job's new output or end
    pub job_id: Option<u64>,
    /// Stop job_id
    pub kill: Option<bool>,
}

enum Action<'a> {
    Run(Cow<'a, str>),
    Start(Cow<'a, str>),
    Poll(u64),
    Kill(u64),
}

impl BashInput {
    /// Some models fill in every parameter, with `""` or 0 for those that they do not mean.
    fn action(&self) -> Result<Action<'_>, &'static str> {
        let command = self.command.as_deref().filter(|line| !line.trim().is_empty());
        let command = command.map(|line| dialect::in_folder(line, self.workdir.as_deref()));
        match (command, self.job_id.filter(|&id| id > 0)) {
            (Some(line), None) if self.run_in_background == Some(true) => Ok(Action::Start(line)),
            (Some(line), None) => Ok(Action::Run(line)),
            (None, Some(id)) if self.kill == Some(true) => Ok(Action::Kill(id)),
            (None, Some(id)) => Ok(Action::Poll(id)),
            _ => Err("give either command or job_id"),
        }
    }

    fn time_limit(&self) -> Duration {
        let asked = self.timeout.filter(|&ms| ms > 0).map(Duration::from_millis);
        asked.unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT)
    }
}

impl Bash {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Tool for Bash {
    type Input = BashInput;

    fn name(&self) -> &str {
        "Bash"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&dialect::BashDialect)
    }

    fn description(&self) -> &str {
        "Runs a bash command with no terminal or input. The directory carries over between calls; variables do not. For files, prefer Read, Edit, Glob and Grep."
    }

    fn effects(&self, input: &BashInput, context: &ToolContext) -> Effects {
        match input.action() {
            Ok(Action::Run(line) | Action::Start(line)) => {
                Effects::none().runs(line, directory(context))
            }
            _ => Effects::none().uses_session("jobs"),
        }
    }

    fn timeout(&self, input: &BashInput) -> Option<Duration> {
        Some(input.time_limit() + WIND_DOWN)
    }

    async fn call(&self, input: BashInput, context: &ToolContext) -> ToolResult {
        let jobs = Jobs::of(context);
        match input.action()? {
            Action::Run(line) => run(&line, input.time_limit(), context).await,
            Action::Start(line) => {
                jobs.make_room().await?;
                let process =
                    spawn(|line| Command::program("bash", ["-c", "--", line]), &line, context)
                        .await?;
                let id = jobs.add(Job::new(process, &line, Instant::now()), context)?;
                Ok(format!("Started job {id}.").into())
            }
            Action::Poll(id) => jobs.poll(id, input.time_limit(), context).await,
            Action::Kill(id) => jobs.kill(id, context).await,
        }
    }
}

/// Where the next command starts, from the root.
fn directory(context: &RunContext) -> PathBuf {
    context.session().state(DIRECTORY).unwrap_or_default()
}

async fn spawn(
    command: impl FnOnce(&str) -> Command,
    line: &str,
    context: &ToolContext,
) -> Result<Box<dyn Process>, ToolError> {
    let setup = shell_setup(context);
    let line = if setup.is_empty() { line.into() } else { format!("{SET_UP}{line}") };
    if line.len() > MAX_COMMAND_BYTES {
        return Err("the command is over 128 KiB. Write it to a file, and run that".into());
    }
    let workspace = context.workspace()?;
    let relative = directory(context);
    let dir: PathBuf = workspace.root().join(&relative).components().collect();
    // Running it somewhere else instead could do harm: think of `rm *`.
    if dir != workspace.root()
        && !workspace.metadata(&dir).await.is_ok_and(|found| found.kind == FileKind::Directory)
    {
        context.session().set_state(DIRECTORY, &"")?;
        let (dir, root) = (dir.display(), workspace.root().display());
        return Err(
            format!("nothing was run: the directory {dir} is gone. It is now {root}").into()
        );
    }
    let mut command = command(&line);
    command.env.extend((!setup.is_empty()).then(|| ("__harness_setup".into(), setup)));
    let command = command.with_env("PWD", dir.to_string_lossy()).with_output_limit(OUTPUT_BYTES);
    Ok(workspace.spawn(command.with_dir(dir)).await?)
}

async fn run(line: &str, limit: Duration, context: &ToolContext) -> ToolResult {
    let started = Instant::now();
    let command =
        |line: &str| Command::program("bash", ["-c", WRAPPER, "bash", line]).with_separate_stderr();
    let process = spawn(command, line, context).await?;
    let exit =
        tokio::time::timeout(limit, process.wait()).await.unwrap_or(Ok(Exit::TimedOut(limit)))?;
    let timed_out = matches!(exit, Exit::TimedOut(_));
    if timed_out {
        process.kill().await?;
    }
    let Output { stdout, stderr, .. } = process.take_output().await?;
    let finished = Finished::new(exit, Output::new(stdout, Default::default()));

    let mut lines = vec![finished.to_string()];
    lines.extend(follow_directory(&stderr.to_string(), context)?);
    lines.extend(sandbox_note(line, &lines[0], finished.success(), context));
    if !timed_out && process.is_running().await {
        lines.push(Jobs::of(context).adopt(Job::new(process, line, started), context).await?);
    }
    lines.retain(|line| !line.is_empty());
    let text = if lines.is_empty() { "[no output]".into() } else { lines.join("\n") };
    if finished.success() {
        Ok(ToolOutput::from(text).printed_by(line))
    } else {
        Err(ToolError::new(text).printed_by(line))
    }
}

/// Says so if a sandbox refused the command something. A pipeline can succeed all the same.
fn sandbox_note(
    line: &str,
    output: &str,
    succeeded: bool,
    context: &ToolContext,
) -> Option<String> {
    let refusal =
        context.workspace().ok()?.__sandbox_note(output, &directory(context), Internal)?;
    // A file may quote an error.
    (!succeeded || !shows_a_file(line)).then_some(refusal)
}

/// Records the directory that the wrapper reported, and says so if it is a new one.
fn follow_directory(report: &str, context: &ToolContext) -> Result<Option<String>, ToolError> {
    let root = context.workspace()?.root();
    let Some(dir) = report.rsplit('\0').nth(1).map(Path::new).filter(|dir| dir.is_absolute())
    else {
        return Ok(None);
    };
    let relative = dir.strip_prefix(root).unwrap_or(dir);
    if relative == directory(context) {
        return Ok(None);
    }
    context.session().set_state(DIRECTORY, &relative)?;
    Ok(Some(format!("[directory is now {}]", dir.display())))
}
