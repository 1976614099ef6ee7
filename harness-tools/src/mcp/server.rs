//! How to reach one server.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use harness_core::workspace::Runner;

use super::{OAuth, TokenStore};
use crate::ask::AskUserQuestion;

/// Longer than anyone waits, and short enough to add to an instant.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);
const START_TIME: Duration = Duration::from_secs(30);

/// How to reach one server. Nothing starts until it is [connected](super::Servers::connect).
///
/// `Debug` leaves out its arguments, URL, headers and environment, which may hold keys.
#[derive(Clone)]
#[must_use]
pub struct Server {
    pub(super) name: String,
    pub(super) address: Address,
    pub(super) env: Vec<(String, String)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) oauth: OAuth,
    pub(super) tokens: Option<Arc<dyn TokenStore>>,
    question_tool: Option<AskUserQuestion>,
    pub(super) dir: PathBuf,
    pub(super) runner: Runner,
    pub(super) start_time: Duration,
    is_start_time_chosen: bool,
    pub(super) call_time: Option<Duration>,
    pub(super) restarts: usize,
    pub(super) disabled: Option<String>,
    /// What `${VAR}` stood for in its configuration.
    pub(super) variable_values: Vec<String>,
    /// What is odd about its configuration.
    pub(super) config_warnings: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Address {
    /// A program and its arguments.
    Stdio(Vec<String>),
    Http(String),
    /// What is wrong with its configuration.
    Unusable(String),
}

impl Server {
    /// A program that speaks MCP on its standard input and output. It runs on this machine,
    /// outside any sandbox, and no shell reads the arguments.
    pub fn stdio(
        name: impl Into<String>,
        program: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let words = [program.into()].into_iter().chain(args.into_iter().map(Into::into));
        Self::new(name.into(), Address::Stdio(words.collect()))
    }

    /// A server that speaks streamable HTTP.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(name.into(), Address::Http(url.into()))
    }

    pub(super) fn new(name: String, address: Address) -> Self {
        Self {
            name,
            address,
            env: Vec::new(),
            headers: Vec::new(),
            oauth: OAuth::new(),
            tokens: None,
            question_tool: None,
            dir: PathBuf::new(),
            runner: Runner::new(),
            start_time: START_TIME,
            is_start_time_chosen: false,
            call_time: None,
            restarts: 3,
            disabled: None,
            variable_values: Vec::new(),
            config_warnings: Vec::new(),
        }
    }

    /// Sets a variable for its program, which inherits all others but model providers' keys.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sends a header with each HTTP request. One with an empty value is left out.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets where its [login](Self::login) is kept. Requests then carry that login's token, unless
    /// the headers have an `Authorization`.
    pub fn tokens(self, store: impl TokenStore) -> Self {
        Self { tokens: Some(Arc::new(store)), ..self }
    }

    /// Sets how the client names itself when it gets tokens.
    pub fn oauth(self, oauth: OAuth) -> Self {
        Self { oauth, ..self }
    }

    /// Tells the server that it may ask the user during a call, and sets who answers. A run that has
    /// an [`AskUserQuestion`] as a value asks that one instead. A run cannot pause for a server, so
    /// one made with [`Pause`](harness_core::permission::Pause) counts as nobody.
    pub fn questions(self, question_tool: AskUserQuestion) -> Self {
        Self { question_tool: Some(question_tool), ..self }
    }

    pub(super) fn question_tool(&self) -> Option<&AskUserQuestion> {
        self.question_tool.as_ref().filter(|question_tool| !question_tool.only_pauses)
    }

    pub(super) fn has_own_key(&self) -> bool {
        let is_key = |name: &str| name.eq_ignore_ascii_case("authorization");
        self.headers.iter().any(|(name, value)| is_key(name) && !value.trim().is_empty())
    }

    /// Sets where its program starts. A relative folder that was set earlier is taken from this
    /// one, and an absolute one stays.
    pub fn dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { dir: folder.into().join(&self.dir), ..self }
    }

    /// Starts its program with this, to hide or pass on other variables.
    pub fn runner(self, runner: Runner) -> Self {
        Self { runner, ..self }
    }

    /// Sets how long it has to start and to list what it offers, in place of 30 s.
    pub fn start_time(self, time: Duration) -> Self {
        Self { start_time: time.min(FOREVER), is_start_time_chosen: true, ..self }
    }

    /// Sets how long one call may take, in place of the loop's limit.
    pub fn call_time(self, time: Duration) -> Self {
        Self { call_time: Some(time), ..self }
    }

    /// Sets how often it is restarted within five minutes, in place of 3.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its program and then the arguments, if it has one.
    pub fn command(&self) -> Option<&[String]> {
        if let Address::Stdio(words) = &self.address { Some(words) } else { None }
    }

    /// Its URL, if it has one.
    pub fn url(&self) -> Option<&str> {
        if let Address::Http(url) = &self.address { Some(url) } else { None }
    }

    /// What the names of its tools and prompts start with, such as `mcp__db__`, unless another
    /// server's name comes to the same.
    pub(crate) fn prefix(&self) -> String {
        super::names::prefixes([self.name()]).concat()
    }
}

/// Gives a server an agent's store and respondent, where it has none of its own.
pub fn with_defaults(
    server: Server,
    tokens: Option<Arc<dyn TokenStore>>,
    question_tool: Option<AskUserQuestion>,
) -> Server {
    Server {
        tokens: server.tokens.or(tokens),
        question_tool: server.question_tool.or(question_tool),
        ..server
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Gives a server another name.
pub fn renamed(server: Server, name: impl Into<String>) -> Server {
    Server { name: name.into(), ..server }
}

/// Shortens the default time to start. One that was chosen stands.
pub fn start_within(server: Server, time: Duration) -> Server {
    if server.is_start_time_chosen { server } else { server.start_time(time.min(START_TIME)) }
}

/// Has a server listed, with the reason, but not started.
pub fn disabled(server: Server, reason: impl Into<String>) -> Server {
    Server { disabled: Some(reason.into()), ..server }
}
