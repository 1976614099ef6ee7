//! What the model is shown of the tools that are on only while a condition holds.
//!
//! A tool that has never been on is left out of the request. Once shown it stays there, and a note
//! says when it is off, so each tool costs the provider's cache at most once.

use serde::{Deserialize, Serialize};

use super::{Scope, Step};
use crate::store::StoreError;
use crate::{RunContext, Tool};

/// The session's state that has a [`ShownTools`].
const SHOWN: &str = "tools.shown";

/// What the model knows of the tools that have a condition.
#[derive(Default, Serialize, Deserialize)]
struct ShownTools {
    on: Vec<String>,
    off: Vec<String>,
}

impl ShownTools {
    fn load(run: &RunContext) -> Self {
        run.session().state(SHOWN).unwrap_or_default()
    }

    fn has(&self, name: &str) -> bool {
        self.on.iter().chain(&self.off).any(|shown| shown == name)
    }
}

/// The names of the tools to leave out of the request.
pub(super) fn never_on(scope: &Scope) -> Vec<String> {
    let mut tools = scope.setup.conditional_tools().peekable();
    let shown = tools.peek().map(|_| ShownTools::load(&scope.run)).unwrap_or_default();
    let hidden = tools.filter(|tool| !shown.has(tool.name()) && !tool.is_on(&scope.run));
    hidden.map(|tool| tool.name().to_owned()).collect()
}

/// Adds a note on the tools that have gone off or come back on, and saves what the model now knows.
pub(super) fn announce_changes(scope: &Scope) -> Step {
    let (mut shown, mut changes) = (ShownTools::load(&scope.run), Vec::new());
    for tool in scope.setup.prefix.tools.iter().filter(|tool| tool.has_condition()) {
        let (name, ShownTools { on, off }) = (tool.name().to_owned(), &mut shown);
        let (is_on, was_off) = (tool.is_on(&scope.run), off.contains(&name));
        match (is_on, was_off) {
            (true, true) => changes.push(format!("The tool {name} can be used again.")),
            (false, false) => changes.push(format!("The tool {name} cannot be used for now.")),
            _ => {}
        }
        let (joins, leaves) = if is_on { (on, off) } else { (off, on) };
        leaves.retain(|other| *other != name);
        if !joins.contains(&name) {
            joins.push(name);
        }
    }
    scope.run.add_context(changes.join(" "));
    let shown = Some(shown).filter(|shown| !(shown.on.is_empty() && shown.off.is_empty()));
    Ok(scope.run.session().set_state(SHOWN, &shown).map_err(StoreError::backend)?)
}
