//! Opens a task's session, and puts the engine together.

use std::sync::Arc;

use super::is_next_step;
use crate::agent::{SessionRef, Setup, Target};
use crate::engine::ask::AskStep;
use crate::engine::{BaseScope, Engine, Scope, Step};
use crate::run::{Clock, EventQueue};
use crate::session::{Journal, Session, SessionError};
use crate::store::{OpenMode, StoreError};
use crate::{RunContext, RunHandle, SessionId, Task};

pub(super) async fn open(
    mut setup: Arc<Setup>,
    task: &mut Task,
    handle: &RunHandle,
    events: &EventQueue,
    clock: &Arc<Clock>,
) -> Step<Engine> {
    let locked = Box::pin(async { session(&setup, task, handle).await?.lock().await });
    let mut journal = clock.store(locked).await?;
    journal.attach_run(events.clone(), clock);
    // A subagent whose call runs again has had its prompt.
    if setup.lineage.is_some() && journal.state.run.is_some() {
        (task.prompt, task.history) = (None, Vec::new());
    }
    let resumed = journal.state.run.as_ref().filter(|_| task.prompt.is_none());
    let is_next_step = is_next_step(task, &journal);
    let omitted = task.restrict_for_resume(resumed.map(|run| &run.overrides), &mut setup)?;
    let values = std::mem::take(&mut task.values).or(&setup.values).with_omitted(&omitted.values);
    let (context, token) = (journal.context.clone(), handle.token.clone());
    let run = RunContext::new(Some(setup.clone()), context, values, events.clone(), token);
    if let Some(resumed) = resumed {
        run.meter().catch_up(resumed.spend);
    }
    omitted.warning().into_iter().chain(journal.damage.drain(..)).for_each(|text| run.warn(text));
    let base = BaseScope(Scope { setup, run, clock: clock.clone() });
    let scope = base.current()?;
    let ask_step = AskStep::new(&scope, is_next_step);
    Ok(Engine { scope, base, journal, handle: handle.clone(), ask_step, one_step: task.one_step })
}

async fn session(
    setup: &Setup,
    task: &mut Task,
    handle: &RunHandle,
) -> Result<Session, SessionError> {
    let mut sessions = setup.sessions.clone();
    (sessions.owner, sessions.labels) = (task.owner.take(), std::mem::take(&mut task.labels));
    sessions.parent = setup.lineage.as_ref().map(|lineage| lineage.parent().clone());
    let session = match &task.session {
        None => Session::new(Journal::unstored(sessions.new_info(handle.session_id().clone()))),
        Some(SessionRef(Target::Id(id))) => {
            let mode = if task.prompt.is_some() { OpenMode::Either } else { OpenMode::Existing };
            sessions.open_as(SessionId::new(id)?, mode).await?
        }
        Some(SessionRef(Target::Open(session)))
            if sessions.owner.is_none() || sessions.owner == session.context().info().owner =>
        {
            session.clone()
        }
        Some(SessionRef(Target::Open(session))) => {
            return Err(StoreError::not_found(session.id()).into());
        }
    };
    if let Some(relayed) = &task.relayed
        && session.pending().await?.iter().any(|call| call.is_same_as(&relayed.call))
    {
        session.answer(&relayed.call.id, relayed.answer.clone()).await?;
    }
    Ok(session)
}
