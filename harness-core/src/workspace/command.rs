//! Processes: what to start, a handle on it, and how it ended.

use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;

use super::Output;

/// What a [`Command`] runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Program {
    /// A line for `bash`, or for `sh` where there is no `bash`.
    Shell(String),
    /// A program followed by its arguments, with no shell.
    Args(Vec<String>),
}

/// A process to start. It has no terminal.
#[derive(Clone)]
#[non_exhaustive]
pub struct Command {
    /// What to run.
    pub program: Program,
    /// Its working directory, from the workspace's root. Empty by default.
    pub dir: PathBuf,
    /// Variables to set on top of those that it inherits.
    pub env: Vec<(String, String)>,
    /// All of its standard input. Empty by default.
    pub stdin: Vec<u8>,
    /// Whether standard error is kept apart from standard output. By default it is not.
    pub separate_stderr: bool,
    /// How many bytes of each stream are kept. 256 KiB by default.
    pub output_limit: usize,
    /// How long [`Workspace::run`](super::Workspace::run) lets it run. 120 s by default.
    pub timeout: Duration,
}

impl Command {
    /// A command line for the shell.
    pub fn shell(line: impl Into<String>) -> Self {
        Self::new(Program::Shell(line.into()))
    }

    /// A program and its arguments, which no shell interprets.
    pub fn program(
        program: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let args = args.into_iter().map(Into::into);
        Self::new(Program::Args([program.into()].into_iter().chain(args).collect()))
    }

    fn new(program: Program) -> Self {
        Self {
            program,
            dir: PathBuf::new(),
            env: Vec::new(),
            stdin: Vec::new(),
            separate_stderr: false,
            output_limit: 256 * 1024,
            timeout: Duration::from_secs(120),
        }
    }

    /// Sets the working directory.
    pub fn with_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = dir.into();
        self
    }

    /// Sets an environment variable.
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the standard input.
    pub fn with_stdin(mut self, stdin: impl Into<Vec<u8>>) -> Self {
        self.stdin = stdin.into();
        self
    }

    /// Keeps standard error apart from standard output.
    pub fn with_separate_stderr(mut self) -> Self {
        self.separate_stderr = true;
        self
    }

    /// Sets how many bytes of each stream are kept.
    pub fn with_output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = bytes;
        self
    }

    /// Sets how long it may run.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }
}

// The environment and the input may hold secrets.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("program", &self.program)
            .field("dir", &self.dir)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

/// A started command. Dropping it kills the command and all that it started.
///
/// ```
/// use harness_core::workspace::{Command, Workspace};
///
/// async fn try_against_a_server(workspace: &dyn Workspace) -> std::io::Result<String> {
///     let server = workspace.spawn(Command::shell("./serve")).await?;
///     workspace.run(Command::shell("./smoke-test")).await?;
///     server.kill().await?;
///     Ok(server.take_output().await?.stdout.to_string())
/// }
/// ```
#[async_trait]
pub trait Process: Send + Sync + 'static {
    /// Waits for the command itself to end, but not for children that it left running. The wait can
    /// be dropped and repeated.
    async fn wait(&self) -> io::Result<Exit>;

    /// What was printed since the last call.
    async fn take_output(&self) -> io::Result<Output>;

    /// Whether the command, or anything that it started, is still running.
    async fn is_running(&self) -> bool;

    /// Stops the command and all that it started.
    async fn kill(&self) -> io::Result<()>;

    /// Waits up to `timeout` for the end, stops whatever still runs, and takes the output.
    async fn finish(&self, timeout: Duration) -> io::Result<Finished> {
        let exit = tokio::time::timeout(timeout, self.wait()).await;
        self.kill().await?;
        Ok(Finished::new(exit.unwrap_or(Ok(Exit::TimedOut(timeout)))?, self.take_output().await?))
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
    /// It was stopped after running this long.
    TimedOut(Duration),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {limit:?} and was stopped"),
        }
    }
}

/// An ended command. `Display` gives its output, then how it ended unless that was a success.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    /// How it ended.
    pub exit: Exit,
    /// What it printed.
    pub output: Output,
}

impl Finished {
    /// A command that printed `output` and ended with `exit`.
    pub fn new(exit: Exit, output: Output) -> Self {
        Self { exit, output }
    }

    /// Whether it exited with status 0 in time.
    pub fn success(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stdout, stderr) = (self.output.stdout.to_string(), self.output.stderr.to_string());
        let ending = if self.success() { String::new() } else { format!("[{}]", self.exit) };
        let mut parts = vec![stdout.trim_end(), stderr.trim_end(), &ending];
        parts.retain(|part| !part.is_empty());
        f.write_str(&parts.join("\n"))
    }
}
