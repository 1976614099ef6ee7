//! The step that passes the conversation to another agent, once a call has asked for that.

use std::sync::Arc;

use super::{BaseScope, Scope, Step};
use crate::agent::Setup;
use crate::agent::handoff::{ACTIVE_AGENT, NEXT_AGENT};
use crate::hook::{HookEvent, RunEnd, RunStart, SessionEnd, SessionSource, SessionStart};
use crate::session::Journal;
use crate::store::StoreError;
use crate::{Hook, Status};

pub(super) fn is_due(scope: &Scope) -> bool {
    scope.setup.hands_over() && scope.run.session().state::<Vec<String>>(NEXT_AGENT).is_some()
}

/// Carries out the handoff that a call asked for. To the hooks of an agent that leaves or
/// arrives, it is as if the session were closed or opened.
pub(super) async fn run(base: &BaseScope, scope: &mut Scope, journal: &mut Journal) -> Step {
    let session = base.0.run.session();
    let next: Vec<String> = session.state(NEXT_AGENT).unwrap_or_default();
    session.set_state(ACTIVE_AGENT, &next).map_err(StoreError::backend)?;
    session.remove_state(NEXT_AGENT);
    let old = std::mem::replace(scope, base.current()?);
    log_active_agent(scope)?;
    journal.flush().await?;

    let (leaving, arriving) = (hooks_only_in(&old, scope), hooks_only_in(scope, &old));
    let status = Status::Suspended;
    old.notify_these(leaving, &mut RunEnd { run: old.run.clone(), status }).await;
    old.notify_these(leaving, &mut SessionEnd { run: old.run.clone() }).await;
    let source = SessionSource::Resumed;
    send_to_each(scope, arriving, SessionStart { run: scope.run.clone(), source }).await?;
    send_to_each(scope, arriving, RunStart { run: scope.run.clone() }).await?;
    Ok(journal.flush().await?)
}

/// Logs that the conversation came back, if the agent that had it is missing from this run.
pub(super) fn log_active_agent(scope: &Scope) -> Step {
    let (session, agent_path) = (scope.run.session(), &scope.setup.agent_path);
    if session.state::<Vec<String>>(ACTIVE_AGENT).is_some_and(|logged| logged != *agent_path) {
        session.set_state(ACTIVE_AGENT, agent_path).map_err(StoreError::backend)?;
        session.remove_state(NEXT_AGENT);
    }
    Ok(())
}

/// The name of the agent that the log says has the conversation, if this run lacks that agent.
pub(super) fn missing_agent(scope: &Scope) -> Option<String> {
    let logged: Vec<String> = scope.run.session().state(ACTIVE_AGENT)?;
    logged.into_iter().nth(scope.setup.agent_path.len())
}

/// An agent's own hooks come before those that it shares with the agents above it.
fn hooks_only_in<'a>(scope: &'a Scope, other: &Scope) -> &'a [Arc<dyn Hook>] {
    let Setup { hooks, .. } = &*scope.setup;
    &hooks[..hooks.len().saturating_sub(other.setup.hooks.len())]
}

async fn send_to_each(scope: &Scope, hooks: &[Arc<dyn Hook>], mut event: impl HookEvent) -> Step {
    for hook in hooks {
        scope.try_hook(&**hook, &mut event).await??;
    }
    Ok(())
}
