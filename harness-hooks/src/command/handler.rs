//! One hook: what it does, and when it runs.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use harness_core::__private::{STARTED_SKILLS, runs_upward};
use harness_core::RunContext;

use super::action::Action;
use super::event::Event;
use super::matcher::Matcher;
use super::scripts::Scripts;
use crate::Source;
use crate::rules::Rule;

/// The skill or the subagent in whose front matter a hook is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Its hooks run from its start to the end of the session.
    Skill(String),
    /// Its hooks run for it, and for the subagents that it starts.
    Subagent(String),
}

impl Owner {
    fn is_in(&self, run: &RunContext) -> bool {
        match self {
            Self::Skill(name) => (run.session().state::<Vec<String>>(STARTED_SKILLS))
                .is_some_and(|started| started.contains(name)),
            Self::Subagent(name) => run.subagent().is_some_and(|own| own.name() == name),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Handler {
    pub(super) event: Event,
    pub(super) matcher: Matcher,
    /// Its `if`, of which one must hold if there are any.
    pub(super) conditions: Vec<Rule>,
    pub(super) owner: Option<Owner>,
    pub(super) action: Action,
    pub(super) timeout: Duration,
    pub(super) in_background: bool,
    /// Whether it is done for the session once it has let a step pass.
    pub(super) once: bool,
    /// Its `onFailure`, if it has one.
    pub(super) blocks_on_failure: Option<bool>,
    pub(super) source: Source,
    pub(super) scripts: Scripts,
}

impl Handler {
    pub(super) fn is_for(&self, event: Event, run: &RunContext) -> bool {
        match &self.owner {
            None => self.event == event,
            // In a subagent's own files, `Stop` means the subagent's.
            Some(owner) if (self.event, event) == (Event::Stop, Event::SubagentStop) => {
                owner.is_in(run)
            }
            Some(owner) => self.event == event && runs_upward(run).any(|run| owner.is_in(run)),
        }
    }

    pub(super) fn repeats(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.source, &other.source);
        // A project may list a hook both in its settings and in a file of hooks.
        let is_one_project = own.plugin_root.is_none() != theirs.plugin_root.is_none()
            && !self.action.to_string().contains("_PLUGIN_");
        self.action == other.action
            && self.in_background == other.in_background
            && self.blocks_on_failure == other.blocks_on_failure
            && (own.dialect, own.levels_up) == (theirs.dialect, theirs.levels_up)
            && (own.plugin_root == theirs.plugin_root || is_one_project)
    }

    /// The folder whose hook it is, given that of the agent.
    pub(super) fn project<'a>(&'a self, own: &'a Path) -> &'a Path {
        if self.source.levels_up > 0 { &self.source.anchor } else { own }
    }

    /// A name that is the same in every process, and can be a file's.
    pub(super) fn id(&self) -> String {
        use sha2::{Digest, Sha256};
        let (file, event) = (self.source.file.display(), self.event);
        format!("{:.16x}", Sha256::digest(format!("{file} {event:?} {}", self.action)))
    }
}

impl fmt::Display for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (action, file) = (self.action.to_string(), self.source.file.display());
        write!(f, "the {:?} hook `{action:.100}` in {file}", self.event)
    }
}
