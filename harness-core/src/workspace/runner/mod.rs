//! Starts processes on this machine, and sees that none outlives its handle.
//!
//! `process` is the handle. `tree` finds all that a command started, by its process group and by a
//! `mark` in the environment, and the `watchdog` kills them if this program dies. This needs no
//! privileges, but it misses a process that both leaves the group and clears its environment.

mod mark;
mod process;
mod tree;
mod watchdog;

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, LazyLock};
use std::{env, fs, io};

use super::environment::{PROVIDER_KEYS, UNATTENDED};
use super::{Command, Process, Program};
use mark::Mark;
use process::{LocalProcess, Stream};

static SHELL: LazyLock<PathBuf> = LazyLock::new(|| {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|dir| dir.join("bash"))
        .find(|bash| bash.is_absolute() && bash.is_file())
        .unwrap_or_else(|| "/bin/sh".into())
});

/// Starts [`Command`]s on this machine. Needs the `process` feature and Unix.
///
/// A command has no terminal, pager or editor, and does not inherit model providers' keys. It is
/// killed with all that it started when its handle is dropped or this program dies, even by
/// `SIGKILL`. Processes that leave its process group are found on Linux only, and only if they keep
/// the environment that they inherited.
///
/// ```
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// use harness_core::workspace::{Command, Runner};
/// use std::time::Duration;
///
/// let process = Runner::new().spawn(Command::shell("tr a-z A-Z").with_stdin("hi"))?;
/// assert_eq!(process.finish(Duration::from_secs(60)).await?.to_string(), "HI");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Runner {
    hidden: BTreeSet<String>,
    env: Variables,
}

/// Their values may be secrets, so `Debug` gives only their names.
#[derive(Clone, Default)]
struct Variables(Vec<(String, String)>);

impl std::fmt::Debug for Variables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

impl Default for Runner {
    fn default() -> Self {
        let hidden = PROVIDER_KEYS.iter().map(|&name| name.to_owned()).collect();
        Self { hidden, env: Variables::default() }
    }
}

impl Runner {
    /// A runner that hides the usual providers' keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a variable for every command, unless its name is hidden.
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.0.push((name.into(), value.into()));
        self
    }

    /// Keeps one more environment variable from commands.
    pub fn hide_env(mut self, name: impl Into<String>) -> Self {
        self.hidden.insert(name.into());
        self
    }

    /// Lets commands inherit a variable that would be hidden.
    pub fn pass_env(mut self, name: &str) -> Self {
        self.hidden.remove(name);
        self
    }

    /// Starts a command. A relative directory is taken from this program's own.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime with I/O and time enabled.
    pub fn spawn(&self, command: Command) -> io::Result<Box<dyn Process>> {
        self.spawn_with(command, |_| {})
    }

    /// Like [`spawn`](Self::spawn), but `adjust` sees the system's command first, to confine it or
    /// change its user. It must leave the standard streams and the process group as they are.
    pub(crate) fn spawn_with(
        &self,
        command: Command,
        adjust: impl FnOnce(&mut std::process::Command),
    ) -> io::Result<Box<dyn Process>> {
        let mut system = self.prepare(&command)?;
        adjust(&mut system);
        let (stdout, writer) = io::pipe()?;
        let stdout = Stream::new(stdout, command.output_limit)?;
        system.stdout(writer.try_clone()?);
        let stderr = if command.separate_stderr {
            let (stderr, writer) = io::pipe()?;
            system.stderr(writer);
            Some(Stream::new(stderr, command.output_limit)?)
        } else {
            system.stderr(writer);
            None
        };
        Self::start(system, stdout, stderr, command)
    }

    /// Starts a command to converse with, such as a server, and gives its handle, its standard
    /// input and its standard output. The handle's output is what it prints to standard error.
    pub(crate) fn spawn_piped(
        &self,
        command: Command,
    ) -> io::Result<(Box<dyn Process>, io::PipeWriter, io::PipeReader)> {
        let mut system = self.prepare(&command)?;
        let (its_input, input) = io::pipe()?;
        let (output, its_output) = io::pipe()?;
        let (errors, its_errors) = io::pipe()?;
        system.stdin(its_input).stdout(its_output).stderr(its_errors);
        let errors = Stream::new(errors, command.output_limit)?;
        Ok((Self::start(system, errors, None, command)?, input, output))
    }

    fn start(
        mut system: std::process::Command,
        stdout: Arc<Stream>,
        stderr: Option<Arc<Stream>>,
        command: Command,
    ) -> io::Result<Box<dyn Process>> {
        let mark = Mark::new();
        system.env(Mark::variable(), mark.value());
        let name = system.get_program().display().to_string();
        let child = tokio::process::Command::from(system).spawn().map_err(|error| {
            let dir = command.dir.display();
            io::Error::new(error.kind(), format!("cannot start `{name}` in `{dir}`: {error}"))
        })?;
        Ok(Box::new(LocalProcess::adopt(child, mark, stdout, stderr, command)?))
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let set = self.env.0.iter().rfind(|(known, _)| known == name);
        let value = set.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok());
        value.filter(|_| !self.hidden.contains(name))
    }

    fn prepare(&self, command: &Command) -> io::Result<std::process::Command> {
        let mut system;
        match &command.program {
            Program::Shell(line) => {
                system = std::process::Command::new(&*SHELL);
                system.arg0(SHELL.file_name().unwrap_or_default()).args(["-c", "--", line]);
            }
            Program::Args(args) => {
                let (program, args) = args.split_first().ok_or_else(|| {
                    io::Error::new(io::ErrorKind::InvalidInput, "the command names no program")
                })?;
                system = std::process::Command::new(program);
                system.args(args);
            }
        }
        if !command.dir.as_os_str().is_empty() {
            system.current_dir(&command.dir);
        }
        system.envs(self.env.0.iter().cloned());
        for name in &self.hidden {
            system.env_remove(name);
        }
        system.envs(UNATTENDED.iter().copied()).envs(command.env.iter().cloned());
        system.stdin(if command.stdin.is_empty() { Stdio::null() } else { Stdio::piped() });
        detach(&mut system);
        Ok(system)
    }
}

/// Makes the process lead a group of its own, with no terminal.
fn detach(command: &mut std::process::Command) {
    // A new session needs `fork`, whose cost grows with this program's memory. With no terminal to
    // leave, a new group does as well.
    if fs::File::open("/dev/tty").is_err() {
        command.process_group(0);
        return;
    }
    // SAFETY: `setsid` is async-signal-safe, and the closure neither allocates nor locks.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
    }
}
