//! Works out from the session what a request means, and starts the run for it.

use std::sync::Arc;

use harness_core::session::{Answer, Needs, PendingCall, Session, SessionError};
use harness_core::store::StoreError;
use harness_core::tool::{ToolSpec, external_tool};
use harness_core::{Event, EventKind, Run, Status, Task};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;

use super::incoming::{Incoming, Prompt, Rejection};
use super::live::{Ending, Feed, LiveRun, Registration};
use super::updates::{PROMPT_ID, Translator};
use super::{Chats, UserChats};

/// The session's state that has the [`PromptMark`] of its latest prompt. With `.ID`, that of any.
const PROMPT_MARK_KEY: &str = "web.prompt";

/// Where the log stood before a prompt, which is where to go back to for another answer.
#[derive(Serialize, Deserialize)]
struct PromptMark {
    position: u64,
    attempt: Option<String>,
}

/// A run, and what of its past the client has yet to be told.
pub(super) struct Started {
    pub(super) run: LiveRun,
    pub(super) translator: Translator,
    pub(super) missed: Vec<Event>,
}

enum Next {
    Run(Box<Task>),
    /// The request brings nothing new, so the client is only told how the run ended.
    Retell(Ending),
}

impl UserChats {
    pub(super) async fn start(&self, incoming: Incoming) -> Result<Started, Rejection> {
        let Incoming { chat, prompt, decisions, .. } = &incoming;
        let request = match prompt {
            Some(Prompt { id, attempt, .. }) => format!("{id:?} {attempt:?}"),
            None => format!("{:?}", decisions.iter().map(|(id, _)| id).collect::<Vec<_>>()),
        };
        let run = match self.chats.live.get(&self.session_id(chat)) {
            Some(run) if run.request == request => run,
            Some(_) if prompt.is_none() => {
                return Err(SessionError::from(StoreError::busy(&self.session_id(chat))).into());
            }
            earlier => {
                // The user has stopped waiting for that answer.
                if let Some(earlier) = earlier {
                    earlier.cancel().await;
                }
                self.begin(&incoming, request).await?
            }
        };
        let mut known = self.before(chat, &run, run.prompt_at).await?;
        let missed =
            known.split_off(if prompt.is_some() { 0 } else { events_seen(&known, decisions) });
        let mut translator = self.translator(&run.page_tools);
        known.iter().for_each(|event| translator.skip(event));
        Ok(Started { run, translator, missed })
    }

    /// The logged events from `position` up to where `run` began.
    pub(super) async fn before(
        &self,
        chat: &str,
        run: &LiveRun,
        position: u64,
    ) -> Result<Vec<Event>, SessionError> {
        if position >= run.began_at {
            return Ok(Vec::new());
        }
        let mut events = self.logged(chat, position).await?;
        events.retain(|event| event.position < run.began_at);
        Ok(events)
    }

    pub(super) fn translator(&self, page_tools: &Arc<[String]>) -> Translator {
        Translator::new(page_tools.clone(), self.may_approve.clone())
    }

    async fn begin(&self, incoming: &Incoming, request: String) -> Result<LiveRun, Rejection> {
        let (sessions, id) = (self.sessions(), self.session_id(&incoming.chat));
        let session = match incoming.prompt {
            Some(_) => sessions.open_or_create(id).await?,
            None => sessions.open(id).await?,
        };
        let declared = incoming.declared_tools.iter().map(|tool| tool.name.clone());
        let page_tools: Arc<[_]> = self.chats.page_tools.iter().cloned().chain(declared).collect();
        let next = self.next(incoming, &session).await;
        let (prompt_at, began_at) = (prompt_at(&session), session.context().position());
        let (sender, feed) = watch::channel(Feed::default());
        let mut live = LiveRun { request, prompt_at, began_at, page_tools, handle: None, feed };
        match next {
            Ok(Next::Run(task)) => {
                let task = (self.prepare)(*task).session(&session).owner(&self.owner);
                let run = self.chats.agent.run(task);
                live.handle = Some(run.handle());
                let registration = self.chats.live.list(session.id().clone(), live.clone());
                tokio::spawn(drive(self.chats.clone(), run, session, registration, sender));
            }
            Ok(Next::Retell(ending)) => {
                session.close().await?;
                sender.send_modify(|feed| feed.ending = Some(ending));
            }
            Err(rejection) => return session.close().await.map_err(Into::into).and(Err(rejection)),
        }
        Ok(live)
    }

    async fn next(&self, incoming: &Incoming, session: &Session) -> Result<Next, Rejection> {
        let (mut task, mut has_news) = match &incoming.prompt {
            Some(prompt) if self.rewind_for_prompt(&incoming.chat, session, prompt).await? => {
                (Task::new(prompt.message.clone()), true)
            }
            _ => (Task::resume(session), false),
        };
        let pending = session.pending().await?;
        for call in &pending {
            // A subagent may have a tool of its own by a name that the client declares.
            let is_declared = call.subagent.is_none()
                && incoming.declared_tools.iter().any(|tool| tool.name == call.tool);
            let is_asked = |answer: &Answer| match (call.needs, answer) {
                (Needs::Approval, Answer::Approve | Answer::Deny(_)) => (self.may_approve)(call),
                (Needs::Result, Answer::Output(_) | Answer::Error(_)) => {
                    is_declared || self.chats.page_tools.contains(&call.tool)
                }
                _ => false,
            };
            let mut decisions = incoming.decisions.iter();
            if let Some((id, answer)) = decisions.find(|(id, it)| *id == call.id && is_asked(it)) {
                (task, has_news) = (task.answer(id, answer.clone()), true);
            }
        }
        if !has_news {
            let events = self.logged(&incoming.chat, prompt_at(session)).await?;
            if let Some(ending) = final_ending(&events, !pending.is_empty()) {
                return Ok(Next::Retell(ending));
            }
        }
        let offer = |task: Task, ToolSpec { name, description, schema, .. }: &ToolSpec| {
            task.tool(external_tool::<Value>(name, description).with_schema(schema.clone()))
        };
        Ok(Next::Run(incoming.declared_tools.iter().fold(task, offer).into()))
    }

    /// Takes back the earlier answer to `prompt`, if another is wanted, and marks where it goes.
    /// Gives `false` for a prompt that was only sent twice, whose run goes on.
    async fn rewind_for_prompt(
        &self,
        chat: &str,
        session: &Session,
        prompt: &Prompt,
    ) -> Result<bool, Rejection> {
        let (context, key) = (session.context(), format!("{PROMPT_MARK_KEY}.{}", prompt.id));
        let position_in_id =
            prompt.id.strip_prefix(PROMPT_ID).and_then(|position| position.parse().ok());
        let known = context
            .state(&key)
            .or(position_in_id.map(|position| PromptMark { position, attempt: None }));
        if let Some(PromptMark { position, attempt }) = known {
            let since = self.logged(chat, position).await?;
            let is_prompt =
                |event: &&Event| matches!(event.kind, EventKind::Started { prompt: Some(_), .. });
            let prompts: Vec<_> =
                since.iter().filter(is_prompt).map(|event| event.position).collect();
            let is_repeat = prompt.attempt.is_none() || prompt.attempt == attempt;
            match prompts[..] {
                // A hook refused it, so it never joined the conversation.
                [] => {}
                // The client's own id happens to look like one of ours.
                [first, ..] if position_in_id == Some(position) && first != position => {}
                [_] if is_repeat => return Ok(false),
                _ if is_repeat => {
                    let problem = "that message has been answered, and the chat has gone on since";
                    return Err(Rejection(StatusCode::CONFLICT, problem.into()));
                }
                _ => session.rewind(position).await?,
            }
        }
        let mark = PromptMark { position: context.position(), attempt: prompt.attempt.clone() };
        for key in [PROMPT_MARK_KEY, &key] {
            context
                .set_state(key, &mark)
                .map_err(|error| SessionError::from(StoreError::backend(error)))?;
        }
        Ok(true)
    }
}

fn prompt_at(session: &Session) -> u64 {
    session.context().state::<PromptMark>(PROMPT_MARK_KEY).map_or(0, |mark| mark.position)
}

/// How a run ended, unless it is to go on: it failed, its process died, or its calls were answered
/// elsewhere. A client cannot restart one that was refused, cancelled or stopped at a limit.
fn final_ending(events: &[Event], has_pending: bool) -> Option<Ending> {
    let is_bound =
        |event: &&Event| matches!(event.kind, EventKind::Started { .. } | EventKind::Ended { .. });
    let EventKind::Ended { status, refusal, .. } = &events.iter().rfind(is_bound)?.kind else {
        return None;
    };
    match *status {
        Status::Failed => None,
        Status::Paused => has_pending.then_some(Ending::Paused),
        Status::Cancelled => Some(Ending::Cancelled),
        status if status.is_done() => Some(Ending::Done),
        status => Some(Ending::Error(super::without_details(refusal.as_ref(), status))),
    }
}

/// How many of a run's events the client has seen: those up to the pause that it is answering. It
/// may have missed the rest, if the response to an earlier try was lost.
fn events_seen(events: &[Event], decisions: &[(String, Answer)]) -> usize {
    let is_decided = |call: &PendingCall| decisions.iter().any(|(id, _)| *id == call.id);
    let asked = events.iter().rposition(
        |event| matches!(&event.kind, EventKind::Pending { call, .. } if is_decided(call)),
    );
    let is_end = |event: &Event| matches!(event.kind, EventKind::Ended { .. });
    let pause = asked.and_then(|at| Some(at + events[at..].iter().position(is_end)?));
    pause.map_or(events.len(), |at| at + 1)
}

async fn drive(
    chats: Chats,
    mut run: Run,
    session: Session,
    registration: Registration,
    feed: watch::Sender<Feed>,
) {
    while let Some(event) = run.next().await {
        feed.send_modify(|feed| feed.push(event));
    }
    let ending = match run.await {
        Ok(outcome) if outcome.status() == Status::Paused => Ending::Paused,
        Ok(_) => Ending::Done,
        Err(error) if error.status() == Status::Cancelled => Ending::Cancelled,
        Err(error) => {
            tracing::warn!(session = %session.id(), %error, "a chat's run did not finish");
            Ending::Error((chats.describe_error)(&error))
        }
    };
    if let Err(error) = chats.agent.close(session).await {
        tracing::warn!(%error, "a chat's session was not closed");
    }
    drop(registration);
    feed.send_modify(|feed| feed.ending = Some(ending));
}
