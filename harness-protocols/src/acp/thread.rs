//! One of the editor's sessions, with its agent.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use harness_core::permission::Pause;
use harness_core::{Loop, Mode, Session};
use harness_sdk::chat::{Chat, SlashCommand};
use harness_sdk::tools::mcp::Servers;
use harness_sdk::tools::{Todo, TodoWrite};
use harness_sdk::{CodingAgent, Project};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::incoming::SessionPlace;
use super::peer::RpcError;
use super::view::View;
use super::{Opening, Server, Source, lock};
use crate::history::current_events;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    New,
    /// The editor is shown all that was said.
    Load,
    /// The editor has the history already.
    Resume,
}

#[derive(Clone)]
pub(super) struct Agent {
    pub(super) inner: Loop,
    /// An interactive coding agent has one, and so has modes and our own slash commands.
    pub(super) chat: Option<Chat>,
    /// Those that were started for this session.
    pub(super) servers: Option<Servers>,
}

/// What the editor was last told.
#[derive(Default)]
struct SentState {
    mode: Option<Mode>,
    commands: Vec<SlashCommand>,
    todos: Vec<Todo>,
}

pub(super) struct Thread {
    pub(super) view: Arc<View>,
    pub(super) server: Server,
    pub(super) place: SessionPlace,
    /// `None` for an agent that was built elsewhere.
    pub(super) project: Option<Project>,
    /// Whether the project was trusted when the session opened.
    pub(super) was_trusted: bool,
    pub(super) has_asked_trust: AtomicBool,
    pub(super) cancels: watch::Sender<()>,
    /// A prompt holds it. An editor may send the next one before a cancelled one has ended.
    pub(super) turn: tokio::sync::Mutex<()>,
    agent: Mutex<Agent>,
    /// There is none until the first prompt, since editors open many that are never used.
    session: Mutex<Option<Session>>,
    sent: Mutex<SentState>,
}

impl Thread {
    pub(super) async fn open(
        server: Server,
        view: View,
        place: SessionPlace,
        start: Start,
    ) -> Result<Self, RpcError> {
        let (sessions, project) = match &server.source {
            Source::Fixed(agent) => (agent.sessions(), None),
            Source::Coding { home, .. } => {
                let project = Project::new(&place.folder, home).map_err(RpcError::invalid)?;
                (project.sessions(), Some(project))
            }
        };
        let session = match start {
            Start::New => None,
            _ => Some(sessions.open(view.id()).await?),
        };
        let was_trusted = project.as_ref().is_some_and(|it| it.is_trusted().unwrap_or(false));
        let agent = Agent::new(&server, &place, project.as_ref(), session.as_ref(), false).await?;
        if start == Start::Load {
            view.replay(current_events(&sessions, view.id(), 0).await?).await;
        }
        let sent = SentState { mode: agent.chat.as_ref().map(Chat::mode), ..SentState::default() };
        Ok(Self {
            view: Arc::new(view),
            server,
            place,
            project,
            was_trusted,
            has_asked_trust: AtomicBool::new(false),
            cancels: watch::Sender::default(),
            turn: tokio::sync::Mutex::default(),
            agent: Mutex::new(agent),
            session: Mutex::new(session),
            sent: Mutex::new(sent),
        })
    }

    pub(super) fn agent(&self) -> Agent {
        lock(&self.agent).clone()
    }

    pub(super) fn is_stored(&self) -> bool {
        lock(&self.session).is_some()
    }

    /// Its session, which is created if need be.
    pub(super) async fn session(&self) -> Result<Session, RpcError> {
        if let Some(session) = lock(&self.session).clone() {
            return Ok(session);
        }
        let agent = self.agent();
        let sessions = self.project.as_ref().map_or(agent.inner.sessions(), Project::sessions);
        let session = sessions.create(self.view.id()).await?;
        agent.chat.inspect(|chat| chat.enter(session.clone()));
        *lock(&self.session) = Some(session.clone());
        let root = agent.inner.workspace().map(|workspace| workspace.root());
        let folder = self.place.folder.canonicalize().unwrap_or(self.place.folder.clone());
        if let Some(root) = root.filter(|root| *root != folder && *root != self.place.folder) {
            self.view.warn(&format!("this agent works in {}", root.display()));
        }
        Ok(session)
    }

    /// Builds the agent again, now that the person has trusted the folder.
    pub(super) async fn rebuild(&self, is_trusted_once: bool) -> Result<(), RpcError> {
        let (session, project) = (self.session().await?, self.project.as_ref());
        // A server may hold a port or a lock that its successor needs.
        self.agent().stop_servers().await;
        let agent = Agent::new(&self.server, &self.place, project, Some(&session), is_trusted_once);
        let agent = agent.await?;
        *lock(&self.agent) = agent;
        Ok(())
    }

    /// Stops the prompt that is under way, and those that wait behind it.
    pub(super) fn cancel(&self) {
        self.cancels.send_replace(());
    }

    pub(super) async fn close(&self) -> Result<(), RpcError> {
        self.cancel();
        let _turn = self.turn.lock().await;
        let (agent, session) = (self.agent(), lock(&self.session).take());
        let closed = match session {
            Some(session) => agent.inner.close(session).await,
            None => Ok(Vec::new()),
        };
        agent.stop_servers().await;
        closed?.iter().for_each(|event| self.view.show(event));
        Ok(())
    }

    pub(super) fn modes(&self) -> Option<Value> {
        let chat = self.agent().chat?;
        let modes: Vec<_> = chat.modes().into_iter().map(describe_mode).collect();
        let current = chat.mode().to_string();
        (!modes.is_empty()).then(|| json!({"currentModeId": current, "availableModes": modes}))
    }

    pub(super) fn set_mode(&self, id: &str) -> Result<(), RpcError> {
        let chat = self.agent().chat.ok_or_else(|| RpcError::invalid("this agent has no modes"))?;
        chat.set_mode(id.parse().map_err(RpcError::invalid)?).map_err(RpcError::invalid)?;
        self.send_progress();
        Ok(())
    }

    /// Tells the editor of the commands, the mode and the plan, where they have changed.
    pub(super) fn send_changes(&self) {
        let Agent { inner, chat, .. } = self.agent();
        let commands =
            chat.map_or_else(|| SlashCommand::of_project(&inner), |chat| chat.commands());
        if std::mem::replace(&mut lock(&self.sent).commands, commands.clone()) != commands {
            let commands: Vec<_> = commands.iter().map(describe_command).collect();
            self.view.update("available_commands_update", json!({"availableCommands": commands}));
        }
        self.send_progress();
    }

    /// The same, for the two that a run can change.
    pub(super) fn send_progress(&self) {
        let mode = self.agent().chat.map(|chat| chat.mode());
        let todos = lock(&self.session).as_ref().map(|it| TodoWrite::list(it.context()));
        let mut sent = lock(&self.sent);
        if let Some(mode) = mode.filter(|mode| sent.mode != Some(*mode)) {
            self.view.update("current_mode_update", json!({"currentModeId": mode.to_string()}));
            sent.mode = Some(mode);
        }
        if let Some(todos) = todos.filter(|todos| sent.todos != *todos) {
            let entry = |it: &Todo| json!({"content": it.content, "status": it.status, "priority": "medium"});
            self.view.update("plan", json!({"entries": Vec::from_iter(todos.iter().map(entry))}));
            sent.todos = todos;
        }
    }
}

impl Agent {
    async fn new(
        server: &Server,
        place: &SessionPlace,
        project: Option<&Project>,
        session: Option<&Session>,
        is_trusted_once: bool,
    ) -> Result<Self, RpcError> {
        let editors_servers = place.servers.iter().cloned();
        let (inner, servers) = match (&server.source, project) {
            (Source::Coding { home, describe }, Some(project)) => {
                let agent = describe(&Opening { project, session }).map_err(RpcError::failed)?;
                let agent = if is_trusted_once { agent.trust(true) } else { agent };
                // Each task brings the real approver. With none here, a plan could not be approved.
                let agent = agent.home(home).interactive(true).approver(Pause);
                let agent = place.more_folders.iter().fold(agent, CodingAgent::add_dir);
                let agent = editors_servers.fold(agent, CodingAgent::mcp_server);
                let agent = agent.build().await.map_err(RpcError::failed)?;
                let servers = agent.value::<Servers>().cloned();
                (agent, servers)
            }
            (Source::Fixed(agent), _) if place.more_folders.is_empty() => {
                let servers = match place.servers.is_empty() {
                    true => None,
                    false => Some(
                        Servers::connect(editors_servers.map(|it| it.dir(&place.folder))).await,
                    ),
                };
                (agent.clone(), servers)
            }
            _ => return Err(RpcError::invalid("this agent takes no additionalDirectories")),
        };
        let chat = Chat::new(inner.clone()).ok();
        if let (Some(chat), Some(session)) = (&chat, session) {
            chat.enter(session.clone());
        }
        Ok(Self { inner, chat, servers })
    }

    async fn stop_servers(&self) {
        if let Some(servers) = &self.servers {
            servers.close().await;
        }
    }
}

fn describe_mode(mode: Mode) -> Value {
    let (name, description) = match mode {
        Mode::AcceptEdits => ("Accept edits", "Edits in the project run unasked"),
        Mode::Plan => ("Plan", "Nothing is changed until you approve a plan"),
        Mode::DontAsk => ("Don't ask", "What would ask is denied"),
        Mode::BypassPermissions => ("Bypass permissions", "Calls run unasked"),
        _ => ("Ask first", "Edits and commands ask first"),
    };
    json!({"id": mode.to_string(), "name": name, "description": description})
}

fn describe_command(command: &SlashCommand) -> Value {
    let input = Some(command.arguments()).filter(|it| !it.is_empty()).map(|it| json!({"hint": it}));
    json!({"name": command.name(), "description": command.description(), "input": input})
}
