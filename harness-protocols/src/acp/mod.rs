//! An agent for editors, over version 1 of the [Agent Client Protocol](https://agentclientprotocol.com).
//!
//! A server reads JSON-RPC from one editor, and runs each of its sessions' prompts on a loop.
//!
//! The messages are plain JSON here. The protocol's own crates change by the week, and the few
//! shapes that an agent needs are checked against its schema by `tests/clients.sh`.

// `peer` speaks JSON-RPC, `connection` takes each request to its `thread`, and `turn` runs one
// prompt. `view` and `calls` turn events into updates; `permission` and `trust` ask the person.
mod calls;
mod connection;
mod incoming;
mod peer;
mod permission;
mod thread;
mod trust;
mod turn;
mod view;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use harness_core::{BoxError, Loop, Session};
use harness_sdk::{CodingAgent, Project};
use tokio::io::{AsyncRead, AsyncWrite};

type Describe = dyn Fn(&Opening<'_>) -> Result<CodingAgent, BoxError> + Send + Sync;

/// Serves an agent to an editor. Clones are cheap.
///
/// ```no_run
/// # async fn serve(agent: harness_core::Loop) -> std::io::Result<()> {
/// harness_protocols::acp::Server::new(agent).serve(tokio::io::stdin(), tokio::io::stdout()).await
/// # }
/// ```
#[derive(Clone)]
pub struct Server {
    source: Source,
    asks_trust: bool,
}

#[derive(Clone)]
enum Source {
    Fixed(Loop),
    Coding { home: PathBuf, describe: Arc<Describe> },
}

/// A session that the editor is opening, for which an agent is wanted.
#[derive(Debug)]
pub struct Opening<'a> {
    project: &'a Project,
    session: Option<&'a Session>,
}

impl Opening<'_> {
    /// The project in the folder that the editor named.
    pub fn project(&self) -> &Project {
        self.project
    }

    /// The session, if it is stored already.
    pub fn session(&self) -> Option<&Session> {
        self.session
    }
}

impl Server {
    /// Serves this agent in every session, and keeps the sessions in its store. The person at the
    /// editor takes the place of its approver.
    pub fn new(agent: Loop) -> Self {
        Self { source: Source::Fixed(agent), asks_trust: false }
    }

    /// Builds a coding agent for each session, in the folder that the editor names, with its state
    /// under `home`. `describe` is called again if the person then trusts the folder.
    pub fn coding(
        home: impl Into<PathBuf>,
        describe: impl Fn(&Opening<'_>) -> Result<CodingAgent, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let source = Source::Coding { home: home.into(), describe: Arc::new(describe) };
        Self { source, asks_trust: true }
    }

    /// Sets whether the person is asked to trust what a folder's files would run or grant. Turn it
    /// off for [coding](Self::coding) agents that are trusted already, or that read no such files.
    pub fn ask_for_trust(self, asks_trust: bool) -> Self {
        Self { asks_trust, ..self }
    }

    /// Talks to one editor until `input` ends. Then it cancels the runs and closes the sessions.
    pub async fn serve(
        &self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        self.serve_until(input, output, std::future::pending()).await
    }

    /// The same, but it also ends when `stop` does.
    pub async fn serve_until(
        &self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        connection::serve(self, input, output, stop).await
    }
}

/// These locks guard plain data that a panic cannot leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("asks_trust", &self.asks_trust).finish_non_exhaustive()
    }
}
