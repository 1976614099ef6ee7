//! Tells the hooks that a run starts, and logs its prompt.

use super::is_next_step;
use crate::engine::prompts::{screen, screen_history};
use crate::engine::{End, Engine, Scope, Step, handoff};
use crate::hook::{RunStart, SessionStart};
use crate::session::{Answer, Entry, Journal, SessionError};
use crate::{BuildError, Message, Task};

const HISTORY_ADDED_LATE: &str = "the session has a conversation already, and the task's history was added after it; give a history only with a session's first prompt";

pub(super) async fn start(engine: &mut Engine, mut task: Task) -> Step {
    let Engine { scope, journal, .. } = engine;
    scope.may_go_on()?;
    if task.prompt.is_none() && !journal.state.can_resume() {
        let session = scope.run.session().id().clone();
        return Err(SessionError::NothingToResume { session }.into());
    }
    // Another agent's tool of the same name is not what was approved.
    let would_run_calls =
        journal.state.batch.is_some() && (task.prompt.is_none() || !task.answers.is_empty());
    if let Some(agent) = handoff::missing_agent(scope).filter(|_| would_run_calls) {
        return Err(BuildError::MissingAgent(agent).into());
    }
    let answers = answers(journal, std::mem::take(&mut task.answers))?;
    if !answers.is_empty() {
        journal.append(answers).await?;
    }
    if is_next_step(&task, journal) {
        journal.session_start_due = None;
        return Ok(());
    }
    if let Some(source) = journal.session_start_due {
        scope.run_hooks(&mut SessionStart { run: scope.run.clone(), source }).await?;
        journal.session_start_due = None;
    }
    scope.run_hooks(&mut RunStart { run: scope.run.clone() }).await?;
    let mut entries = scope.run.session().take_notes();
    // What the hooks said of the session is kept even if the prompt is not; the history is not,
    // as its caller would bring it again.
    let (history, prompt) = match screened(scope, &mut task).await {
        Ok(screened) => screened,
        Err(end) => return journal.append(entries).await.map_err(End::from).and(Err(end)),
    };
    if !history.is_empty() {
        if journal.state.history.messages().iter().any(|message| !message.is_note()) {
            scope.run.warn(HISTORY_ADDED_LATE);
        }
        entries.insert(0, Entry::History { messages: history });
    }
    handoff::log_active_agent(scope)?;
    entries.push(Entry::Started { prompt, overrides: task.overrides });
    Ok(journal.append(entries).await?)
}

/// The entries for a task's answers. A task that is tried again may repeat one.
fn answers(journal: &Journal, supplied: Vec<(String, Answer)>) -> Result<Vec<Entry>, SessionError> {
    let (state, mut entries) = (&journal.state, Vec::new());
    for (at, (id, answer)) in supplied.iter().enumerate() {
        let earlier =
            supplied[..at].iter().find(|(other, _)| other == id).map(|(_, answer)| answer);
        match earlier.or(state.batch.as_ref().and_then(|batch| batch.answer_to(id))) {
            Some(known) if known == answer => {}
            Some(_) => return Err(SessionError::AlreadyAnswered { call_id: id.clone() }),
            None => entries.push(state.answer(id, answer.clone())?),
        }
    }
    Ok(entries)
}

/// The task's history and its prompt, as the hooks leave them.
async fn screened(scope: &Scope, task: &mut Task) -> Step<(Vec<Message>, Option<Message>)> {
    let mut history = std::mem::take(&mut task.history);
    if task.screens_history {
        history = screen_history(scope, history).await??;
    }
    let Some(prompt) = task.prompt.take() else { return Ok((history, None)) };
    Ok((history, Some(screen(scope, prompt, false).await??)))
}
