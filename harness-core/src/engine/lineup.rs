//! Which agent has the conversation, and which of its tools the model is shown.
//!
//! Both follow from the session's state, and change only between turns. A tool that has never been
//! on is left out of the request. Once shown it stays there, and a note says when it is off, so each
//! tool costs the provider's cache at most once.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Scope, Step};
use crate::agent::Setup;
use crate::agent::handoff::{HOLDER, NEXT_HOLDER};
use crate::hook::{HookEvent, RunEnd, RunStart, SessionEnd, SessionSource, SessionStart};
use crate::session::Journal;
use crate::store::StoreError;
use crate::{BuildError, Hook, RunContext, Status, Tool};

/// The session's state that has a [`Shown`].
const SHOWN: &str = "tools.shown";

/// What the model knows of the tools that have a condition.
#[derive(Default, Serialize, Deserialize)]
struct Shown {
    on: Vec<String>,
    off: Vec<String>,
}

impl Shown {
    fn recall(run: &RunContext) -> Self {
        run.session().state(SHOWN).unwrap_or_default()
    }

    fn has(&self, name: &str) -> bool {
        self.on.iter().chain(&self.off).any(|shown| shown == name)
    }
}

/// The run as its first agent has it, with every tool.
pub(super) struct Lineup(pub(super) Scope);

impl Lineup {
    /// The scope that the session's state calls for.
    pub(super) fn scope(&self) -> Result<Scope, BuildError> {
        let Self(first) = self;
        let (mut scope, session) = (first.clone(), first.run.session());
        let holder: Vec<String> = session.state(HOLDER).unwrap_or_default();
        for name in &holder {
            let Some(next) = scope.setup.handed_to(name) else {
                first.run.warn(format!(
                    "the conversation was with the agent {name}, which this run lacks, so it came back"
                ));
                break;
            };
            scope = first.with_setup(next.seal()?);
        }
        let hidden = never_on(&scope);
        if hidden != scope.setup.hidden {
            scope = first.with_setup(scope.setup.hiding(hidden)?);
        }
        Ok(scope)
    }

    /// When a run starts: logs that the conversation came back, if its agent is missing.
    pub(super) fn note_holder(scope: &Scope) -> Step {
        let (session, holder) = (scope.run.session(), &scope.setup.holder);
        if session.state::<Vec<String>>(HOLDER).is_some_and(|logged| logged != *holder) {
            session.set_state(HOLDER, holder).map_err(StoreError::backend)?;
            session.remove_state(NEXT_HOLDER);
        }
        Ok(())
    }

    /// The name of the agent that has the conversation, if `scope` is another's.
    pub(super) fn missing(scope: &Scope) -> Option<String> {
        let logged: Vec<String> = scope.run.session().state(HOLDER)?;
        logged.into_iter().nth(scope.setup.holder.len())
    }

    pub(super) fn is_handoff_due(scope: &Scope) -> bool {
        scope.setup.hands_over() && scope.run.session().state::<Vec<String>>(NEXT_HOLDER).is_some()
    }

    /// Carries out the handoff that a call asked for. To the hooks of an agent that leaves or
    /// arrives, it is as if the session were closed or opened.
    pub(super) async fn hand_over(&self, scope: &mut Scope, journal: &mut Journal) -> Step {
        let session = self.0.run.session();
        let next: Vec<String> = session.state(NEXT_HOLDER).unwrap_or_default();
        session.set_state(HOLDER, &next).map_err(StoreError::backend)?;
        session.remove_state(NEXT_HOLDER);
        let old = std::mem::replace(scope, self.scope()?);
        Self::note_holder(scope)?;
        journal.flush().await?;

        let (leaving, arriving) = (only_in(&old, scope), only_in(scope, &old));
        let status = Status::Suspended;
        old.notify_these(leaving, &mut RunEnd { run: old.run.clone(), status }).await;
        old.notify_these(leaving, &mut SessionEnd { run: old.run.clone() }).await;
        let source = SessionSource::Resumed;
        greet(scope, arriving, SessionStart { run: scope.run.clone(), source }).await?;
        greet(scope, arriving, RunStart { run: scope.run.clone() }).await?;
        Ok(journal.flush().await?)
    }

    /// Before a request: shows the tools that have come on, and says which have gone off.
    pub(super) fn update_tools(&self, scope: &mut Scope) -> Step {
        if scope.setup.conditional_tools().next().is_none() {
            return Ok(());
        }
        if never_on(scope) != scope.setup.hidden {
            *scope = self.scope()?;
        }
        let (mut shown, mut news) = (Shown::recall(&scope.run), Vec::new());
        for tool in scope.setup.prefix.tools.iter().filter(|tool| tool.has_condition()) {
            let (name, Shown { on, off }) = (tool.name().to_owned(), &mut shown);
            let (is_on, was_off) = (tool.is_on(&scope.run), off.contains(&name));
            match (is_on, was_off) {
                (true, true) => news.push(format!("The tool {name} can be used again.")),
                (false, false) => news.push(format!("The tool {name} cannot be used for now.")),
                _ => {}
            }
            let (right, wrong) = if is_on { (on, off) } else { (off, on) };
            wrong.retain(|other| *other != name);
            if !right.contains(&name) {
                right.push(name);
            }
        }
        scope.run.add_context(news.join(" "));
        let shown = Some(shown).filter(|shown| !(shown.on.is_empty() && shown.off.is_empty()));
        Ok(scope.run.session().set_state(SHOWN, &shown).map_err(StoreError::backend)?)
    }
}

fn never_on(scope: &Scope) -> Vec<String> {
    let mut tools = scope.setup.conditional_tools().peekable();
    let shown = tools.peek().map(|_| Shown::recall(&scope.run)).unwrap_or_default();
    let hidden = tools.filter(|tool| !shown.has(tool.name()) && !tool.is_on(&scope.run));
    hidden.map(|tool| tool.name().to_owned()).collect()
}

/// An agent's own hooks come before those that it shares with the agents above it.
fn only_in<'a>(scope: &'a Scope, other: &Scope) -> &'a [Arc<dyn Hook>] {
    let Setup { hooks, .. } = &*scope.setup;
    &hooks[..hooks.len().saturating_sub(other.setup.hooks.len())]
}

async fn greet(scope: &Scope, hooks: &[Arc<dyn Hook>], mut event: impl HookEvent) -> Step {
    for hook in hooks {
        scope.try_hook(&**hook, &mut event).await??;
    }
    Ok(())
}
