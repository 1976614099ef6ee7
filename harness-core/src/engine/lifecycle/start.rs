//! Tells the hooks that a run starts, and logs its prompt.

use super::is_next_step;
use crate::engine::prompts::{screen, screen_history};
use crate::engine::{End, Engine, Scope, Step};
use crate::hook::{RunStart, SessionStart};
use crate::session::{Entry, SessionError};
use crate::{Message, Status, Task};

const DOUBLED: &str = "the session has a conversation already, and the task's history was added after it; give a history only with a session's first prompt";

pub(super) async fn start(engine: &mut Engine, mut task: Task) -> Step {
    let Engine { scope, journal, .. } = engine;
    scope.may_go_on()?;
    if task.prompt.is_none() && !journal.state.can_resume() {
        let session = scope.run.session().id().clone();
        return Err(SessionError::NothingToResume { session }.into());
    }
    if is_next_step(&task, journal) {
        journal.unannounced = None;
        return Ok(());
    }
    if let Some(source) = journal.unannounced {
        scope.hooks(&mut SessionStart { run: scope.run.clone(), source }).await?;
        journal.unannounced = None;
    }
    scope.hooks(&mut RunStart { run: scope.run.clone() }).await?;
    let mut entries = scope.run.session().take_notes();
    // What the hooks said of the session is kept even if the prompt is not; the history is not,
    // as its caller would bring it again.
    let (history, prompt) = match screened(scope, &mut task).await {
        Ok(screened) => screened,
        Err(end) => return journal.append(entries).await.map_err(End::from).and(Err(end)),
    };
    if !history.is_empty() {
        if journal.state.history.messages().iter().any(|message| !message.is_note()) {
            scope.run.warn(DOUBLED);
        }
        entries.insert(0, Entry::History { messages: history });
    }
    entries.push(Entry::Started { prompt, given: task.given });
    Ok(journal.append(entries).await?)
}

/// The task's history and its prompt, as the hooks leave them.
async fn screened(scope: &Scope, task: &mut Task) -> Step<(Vec<Message>, Option<Message>)> {
    let halt = |denial| End::new(Status::Halted, denial);
    let mut history = std::mem::take(&mut task.history);
    if task.screens_history {
        history = screen_history(scope, history).await?.map_err(halt)?;
    }
    let Some(prompt) = task.prompt.take() else { return Ok((history, None)) };
    Ok((history, Some(screen(scope, prompt, false).await?.map_err(halt)?)))
}
