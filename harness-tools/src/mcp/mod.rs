//! A client of [MCP](https://modelcontextprotocol.io) servers. Needs the `mcp` feature.
//!
//! What a server offers is read once, as it starts, since a change of tools would spoil the
//! provider's prompt cache. So a tool that a server adds later is not seen until you connect again.
//!
//! ```no_run
//! # use harness_core::{AllowAll, BoxError, Loop, Model};
//! # async fn example(model: impl Model) -> Result<(), BoxError> {
//! use harness_tools::mcp::{Server, Servers};
//!
//! let servers = Servers::connect([
//!     Server::stdio("db", "db-server", ["--read-only"]),
//!     Server::http("docs", "https://docs.example.com/mcp").header("Authorization", "Bearer key"),
//! ])
//! .await;
//! let agent = Loop::builder(model, AllowAll).tools(servers.tools()).hook(servers.clone()).build()?;
//! agent.run("How many orders came in today?").await?;
//! servers.close().await;
//! # Ok(()) }
//! ```

// A `server` says how to reach one, in code or from `config`. Its `catalogue` lists its `tools` and
// each `prompt`. Their requests go through its `link`, which holds the current `connection`, over
// `stdio` or `http`. `filter` and `throttle` stand between that transport and rmcp, the crate that
// speaks the protocol. `content` turns results into output for the model, and `notices` are the
// warnings for the user.

mod catalogue;
mod config;
mod connection;
mod content;
mod decode;
mod elicit;
mod filter;
mod http;
mod http_client;
mod link;
mod names;
mod notices;
mod oauth;
mod pages;
mod prompt;
pub(crate) mod server;
mod stdio;
mod throttle;
mod tools;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use futures::future::join_all;
use harness_core::hook::{self, AfterTool, BeforeModel, HookResult, SessionStart};
use harness_core::message::CallStatus;
use harness_core::{AnyTool, Hook, RunContext, async_trait};

pub use config::ConfigError;
pub use oauth::{Login, LoginError, OAuth, TokenFiles, TokenStore, Tokens};
pub use prompt::{Argument, Prompt};
pub use server::Server;

use catalogue::Catalogue;
use link::Link;

/// The most that one line, event or body from a server may hold.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Servers that have been started, with what they offer. Clones are cheap, and the servers stop
/// when the last clone and the last of their tools are dropped.
///
/// Give a loop its [`tools`](Self::tools), and add it as a [`Hook`]. The hook turns
/// `/mcp__server__prompt` into that prompt, and names each server that fails in a warning.
#[derive(Clone)]
pub struct Servers(Arc<Vec<Catalogue>>);

/// How one server is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Its name, as configured.
    pub name: String,
    /// Whether it can be called.
    pub state: State,
    /// Why it cannot, unless it is connected.
    pub problem: Option<String>,
    /// How many tools it gives.
    pub tools: usize,
    /// Whether it has turned a request away for want of a [login](Server::login). One that did so
    /// as it started has [failed](State::Failed).
    pub needs_login: bool,
}

/// Whether a server can be called. `Display` gives the name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It is running.
    Connected,
    /// It has died since it started. A call will restart it, unless that has happened too often.
    Disconnected,
    /// It never started, and has no tools.
    Failed,
    /// The settings switch it off, or it was [closed](Servers::close).
    Disabled,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Connected => "connected",
            Self::Disconnected => "disconnected",
            Self::Failed => "failed",
            Self::Disabled => "disabled",
        })
    }
}

impl Servers {
    /// Starts the servers side by side, and asks each what it offers. One that fails or misses its
    /// [deadline](Server::start_time) is left out, with a [warning](Self::warnings). Of two with one
    /// name, the later is used.
    pub async fn connect(servers: impl IntoIterator<Item = Server>) -> Self {
        let servers: BTreeMap<_, _> =
            servers.into_iter().map(|server| (server.name.clone(), server)).collect();
        let prefixes = names::prefixes(servers.keys().map(String::as_str));
        let links = servers.into_values().zip(prefixes).map(Link::new);
        Self(Arc::new(join_all(links.map(Catalogue::read)).await))
    }

    /// Their tools, named `mcp__server__tool`, in an order that depends only on the names.
    pub fn tools(&self) -> Vec<AnyTool> {
        self.0.iter().flat_map(|server| server.tools.clone()).collect()
    }

    /// Their prompts, which a user sends as commands.
    pub fn prompts(&self) -> impl Iterator<Item = &Prompt> {
        self.0.iter().flat_map(|server| &server.prompts)
    }

    /// How each is doing now, in the order of their names.
    pub fn statuses(&self) -> Vec<Status> {
        let status = |server: &Catalogue| {
            let (state, problem) = server.link.state();
            let (name, needs_login) =
                (server.link.name().into(), server.link.authorizer.needs_login());
            Status { name, state, problem, tools: server.tools.len(), needs_login }
        };
        self.0.iter().map(status).collect()
    }

    /// What went wrong as they started. The hook gives these to each session.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|server| &server.warnings).map(String::as_str)
    }

    /// Stops them for good, and waits for that. Dropping stops them too, but gives them no time to
    /// tidy up if the runtime then ends.
    pub async fn close(&self) {
        join_all(self.0.iter().map(|server| server.link.close())).await;
    }

    fn pass_on_notices(&self, run: &RunContext) {
        self.0.iter().flat_map(|server| server.link.notices.take()).for_each(|text| run.warn(text));
    }
}

#[async_trait]
impl Hook for Servers {
    fn name(&self) -> &str {
        "MCP servers"
    }

    async fn session_start(&self, session: &mut SessionStart) -> HookResult {
        if session.subagent().is_none() {
            self.warnings().for_each(|warning| session.warn(warning));
        }
        Ok(())
    }

    async fn prompt(&self, event: &mut hook::Prompt) -> HookResult {
        if event.denial().is_some() || event.is_history() {
            return Ok(());
        }
        let mut prompts = Vec::new();
        for server in self.0.iter() {
            prompts.extend(server.prompts.iter().map(|prompt| (&*server.link, prompt)));
        }
        match prompt::expand(&prompts, event.message()).await {
            Ok(Some(message)) => event.set_message(message),
            Ok(None) => {}
            Err(problem) => event.deny(problem),
        }
        self.pass_on_notices(event);
        Ok(())
    }

    async fn before_model(&self, event: &mut BeforeModel) -> HookResult {
        self.pass_on_notices(event);
        Ok(())
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        // A call is given up on when it times out or is cancelled, and only the first is news.
        if let Some(Catalogue { link, .. }) =
            self.0.iter().find(|server| call.tool().starts_with(&server.link.prefix))
            && link.take_abandoned()
            && call.status() == CallStatus::Failed
        {
            call.warn(link.notices.about(format!("did not finish {} in time", call.tool())));
        }
        self.pass_on_notices(call);
        Ok(())
    }
}

impl fmt::Debug for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.statuses()).finish()
    }
}
