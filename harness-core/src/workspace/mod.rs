//! Where an agent's files and processes live.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;

/// The files and processes that tools, checks and guards work on.
#[async_trait]
pub trait Workspace: Send + Sync + 'static {
    /// The folder that relative paths start from. It is absolute and has no symlinks.
    fn root(&self) -> &Path;

    /// Whether a [resolved](Self::resolve) path is inside the workspace.
    fn contains(&self, resolved: &Path) -> bool {
        resolved.starts_with(self.root())
    }

    /// The absolute path that the system would reach through `path`, with `..` and every symlink
    /// resolved. The file need not exist.
    async fn resolve(&self, path: &Path) -> io::Result<PathBuf>;

    /// Runs a command to its end or its timeout.
    async fn run(&self, command: Command) -> io::Result<Finished>;
}

/// A process to start.
#[derive(Clone, Debug)]
pub struct Command {
    line: String,
    timeout: Duration,
}

impl Command {
    /// A command line for the shell, run in the workspace's root.
    pub fn shell(line: impl Into<String>) -> Self {
        Self { line: line.into(), timeout: Duration::from_secs(120) }
    }

    /// How long it may run.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }
}

/// How a command ended. `Display` gives its output, then how it ended unless that was a success.
#[derive(Clone, Debug)]
pub struct Finished {
    success: bool,
    output: String,
}

impl Finished {
    /// Whether it exited with status 0 in time.
    pub fn success(&self) -> bool {
        self.success
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.output)
    }
}
