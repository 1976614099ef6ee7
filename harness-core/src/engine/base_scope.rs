//! Works out the scope for the next turn from the session's state: which agent has the
//! conversation, and which of its tools the model is shown.

use super::conditional_tools::{self, never_on};
use super::{Scope, Step};
use crate::BuildError;
use crate::agent::handoff::ACTIVE_AGENT;

/// The scope of the run's first agent, with every tool. Each later scope is made from it.
pub(super) struct BaseScope(pub(super) Scope);

impl BaseScope {
    /// The scope that the session's state calls for.
    pub(super) fn current(&self) -> Result<Scope, BuildError> {
        let Self(first) = self;
        let (mut scope, session) = (first.clone(), first.run.session());
        let agent_path: Vec<String> = session.state(ACTIVE_AGENT).unwrap_or_default();
        for name in &agent_path {
            let Some(next) = scope.setup.handed_to(name) else {
                first.run.warn(format!(
                    "the conversation was with the agent {name}, which this run lacks, so it came back"
                ));
                break;
            };
            scope = first.with_setup(next.seal()?);
        }
        let hidden = never_on(&scope);
        if hidden != scope.setup.hidden_tools {
            scope = first.with_setup(scope.setup.with_hidden_tools(hidden)?);
        }
        Ok(scope)
    }

    /// Before a request: shows the tools that have come on, and says which have gone off.
    pub(super) fn update_tools(&self, scope: &mut Scope) -> Step {
        if scope.setup.conditional_tools().next().is_none() {
            return Ok(());
        }
        if never_on(scope) != scope.setup.hidden_tools {
            *scope = self.current()?;
        }
        conditional_tools::announce_changes(scope)
    }
}
