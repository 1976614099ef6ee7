//! Sends requests to one server, and restarts it when its connection has ended.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::ToolContext;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::connection::Connection;
use super::elicit::{self, Caller};
use super::notices::Notices;
use super::oauth::Authorizer;
use super::{Server, State};
use crate::lock;

/// Restarts count for this long, so that a program that runs for weeks gets its server back.
const RESTART_WINDOW: Duration = Duration::from_secs(300);
/// A server may answer with questions or only a state, to be sent back until it has a result.
const MAX_ROUNDS: usize = 10;
const MAX_QUESTIONS: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Link {
    pub(super) server: Server,
    /// `mcp__server__`.
    pub(super) prefix: String,
    pub(super) notices: Arc<Notices>,
    pub(super) authorizer: Arc<Authorizer>,
    lifecycle: Mutex<Lifecycle>,
    /// When each recent restart began. It is held during one, so that calls share it.
    restarts: tokio::sync::Mutex<Vec<Instant>>,
    /// Whether the latest request to end was given up on.
    abandoned: AtomicBool,
}

#[derive(Clone)]
enum Lifecycle {
    Started(Arc<Connection>),
    Ended(State, String),
}

impl Link {
    pub(super) fn new((server, prefix): (Server, String)) -> Arc<Self> {
        let reason = server.disabled.clone().unwrap_or_default();
        let notices = Arc::new(Notices::new(&server));
        Arc::new(Self {
            authorizer: Authorizer::new(&server, &notices),
            notices,
            server,
            prefix,
            lifecycle: Mutex::new(Lifecycle::Ended(State::Disabled, reason)),
            restarts: Default::default(),
            abandoned: AtomicBool::new(false),
        })
    }

    pub(super) fn name(&self) -> &str {
        &self.server.name
    }

    pub(super) async fn start(&self, deadline: Instant) -> Option<Arc<Connection>> {
        if self.server.disabled.is_some() {
            return None;
        }
        self.server.config_warnings.iter().for_each(|warning| self.notices.add(warning));
        let opened =
            Connection::open(&self.server, &self.notices, &self.authorizer, deadline).await;
        *lock(&self.lifecycle) = match &opened {
            Ok(connection) => Lifecycle::Started(connection.clone()),
            Err(problem) => {
                self.notices.add(format_args!("is skipped, as it {problem}"));
                Lifecycle::Ended(State::Failed, format!("it {problem}"))
            }
        };
        opened.ok()
    }

    pub(super) fn state(&self) -> (State, Option<String>) {
        match &*lock(&self.lifecycle) {
            Lifecycle::Ended(state, problem) => (*state, Some(self.notices.line(problem))),
            Lifecycle::Started(connection) => match connection.ending() {
                Some(ending) => {
                    (State::Disconnected, Some(self.notices.line(format!("it {ending}"))))
                }
                None => (State::Connected, None),
            },
        }
    }

    /// A request is sent again only if the server asks, since it may have had its effect. The error
    /// is a sentence. Only with the `context` of a call can the server ask the user.
    pub(super) async fn request(
        &self,
        method: &str,
        mut params: Value,
        on_progress: &(dyn Fn(&str) + Sync),
        context: Option<&ToolContext>,
    ) -> Result<Value, String> {
        let caller =
            self.server.question_tool().zip(context).map(|(question_tool, context)| Caller {
                question_tool: context.value().unwrap_or(question_tool),
                context,
                server: self.name(),
                notices: &self.notices,
            });
        let mut pause = Duration::ZERO;
        for _ in 0..MAX_ROUNDS {
            let mut result = self.round(method, params.clone(), pause, on_progress, caller).await?;
            let input = match result["resultType"].as_str() {
                None | Some("complete") => {
                    self.notices.hide_tokens_in(&mut result);
                    return Ok(result);
                }
                Some("input_required") => input_for(&result, caller).await,
                _ => None,
            };
            let cannot = || self.notices.about("needs input that this client cannot give");
            let input = input.ok_or_else(cannot)?;
            if let Some(params) = params.as_object_mut() {
                params.retain(|name, _| name != "requestState" && name != "inputResponses");
                params.extend(input);
            }
            pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
        Err(self.notices.about(format!("still needs input after {MAX_ROUNDS} rounds")))
    }

    async fn round(
        &self,
        method: &str,
        params: Value,
        pause: Duration,
        on_progress: &(dyn Fn(&str) + Sync),
        caller: Option<Caller<'_>>,
    ) -> Result<Value, String> {
        struct AbandonGuard<'a>(&'a AtomicBool, bool);
        impl Drop for AbandonGuard<'_> {
            fn drop(&mut self) {
                self.0.store(self.1, Relaxed);
            }
        }

        let mut abandoned = AbandonGuard(&self.abandoned, true);
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let answer = async {
            let connection = self.connection().await?;
            let answer = connection.request(method, params, on_progress, caller).await;
            answer.map_err(|problem| match connection.ending() {
                Some(ending) => {
                    self.notices.add(ending);
                    format!("{problem}. The request may have had effects")
                }
                None => problem,
            })
        };
        let answer = answer.await;
        abandoned.1 = false;
        answer.map_err(|problem| self.notices.about(problem))
    }

    pub(super) fn take_abandoned(&self) -> bool {
        self.abandoned.swap(false, Relaxed)
    }

    /// The live connection, which may take a restart.
    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let mut restarts = self.restarts.lock().await;
        let Lifecycle::Started(old) = lock(&self.lifecycle).clone() else {
            return Err("is closed".into());
        };
        let warn = |problem: String| {
            self.notices.add(&problem);
            problem
        };
        if old.ending().is_none() {
            old.check_runtime().await.map_err(warn)?;
        }
        let Some(ending) = old.ending() else { return Ok(old) };

        restarts.retain(|began| began.elapsed() < RESTART_WINDOW);
        if restarts.len() >= self.server.restarts {
            return Err(warn(format!("is down, and has no restarts left for now. It {ending}")));
        }
        restarts.push(Instant::now());
        // Two of one server may not be able to run at once.
        old.close().await;
        let deadline = Instant::now() + self.server.start_time;
        let new = Connection::open(&self.server, &self.notices, &self.authorizer, deadline).await;
        let new =
            new.map_err(|problem| warn(format!("could not be restarted, as it {problem}")))?;
        match &mut *lock(&self.lifecycle) {
            Lifecycle::Started(connection) => *connection = new.clone(),
            Lifecycle::Ended(..) => return Err("is closed".into()),
        }
        self.notices.add(format_args!("was restarted, as it {ending}"));
        Ok(new)
    }

    pub(super) async fn close(&self) {
        let Lifecycle::Started(connection) = lock(&self.lifecycle).clone() else { return };
        *lock(&self.lifecycle) = Lifecycle::Ended(State::Disabled, "it was closed".into());
        connection.close().await;
    }
}

/// What to add to a request that needs input, if all of that can be given.
async fn input_for(result: &Value, caller: Option<Caller<'_>>) -> Option<Map<String, Value>> {
    let requests = Vec::from_iter(result["inputRequests"].as_object().into_iter().flatten());
    let is_question = |(_, request): &(_, &Value)| request["method"] == elicit::METHOD;
    if requests.len() > MAX_QUESTIONS || !requests.iter().all(is_question) {
        return None;
    }
    let (mut input, mut answers) = (Map::new(), Map::new());
    for (key, request) in requests {
        answers.insert(key.clone(), caller?.answer(&request["params"]).await);
    }
    if !answers.is_empty() {
        input.insert("inputResponses".into(), answers.into());
    }
    if result["requestState"].is_string() {
        input.insert("requestState".into(), result["requestState"].clone());
    }
    (!input.is_empty()).then_some(input)
}
