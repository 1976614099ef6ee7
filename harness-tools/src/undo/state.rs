//! What the session's log holds. A rewind takes it back along with the conversation.

use std::io;

use harness_core::session::SessionContext;
use serde::{Deserialize, Serialize};

use super::objects::Id;

const OPEN: &str = "undo:open";
const TURNS: &str = "undo:turns";
const REDO: &str = "undo:redo";

/// An object on a shelf, and the position to rewind to when it is taken back.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) position: u64,
    pub(super) shelf: Id,
    pub(super) object: Id,
}

pub(super) struct State<'a>(pub(super) &'a SessionContext);

fn turn_key(number: u64) -> String {
    format!("undo:turn:{number}")
}

impl State<'_> {
    /// The span of calls that may be running.
    pub(super) fn open(&self) -> Option<Mark> {
        self.0.state(OPEN)
    }

    pub(super) fn set_open(&self, open: Option<Mark>) -> io::Result<()> {
        Ok(self.0.set_state(OPEN, &open)?)
    }

    fn count(&self) -> u64 {
        self.0.state(TURNS).unwrap_or(0)
    }

    /// The kept turns that changed files, newest first.
    pub(super) fn turns(&self) -> impl Iterator<Item = Mark> {
        (0..self.count()).rev().map_while(|number| self.0.state(&turn_key(number)))
    }

    /// Adds a turn, or replaces the last if it is the same one.
    pub(super) fn set_turn(&self, turn: Mark, keep: usize) -> io::Result<()> {
        let same = self.turns().next().is_some_and(|last| last.position == turn.position);
        let count = self.count() + u64::from(!same);
        self.0.set_state(turn_key(count - 1), &turn)?;
        self.0.set_state(TURNS, &count)?;
        for number in (0..count).rev().take(self.turns().count()).skip(keep) {
            self.0.remove_state(turn_key(number));
        }
        Ok(())
    }

    /// Where the session was before the last undo, and what that changed, unless a reply came since.
    pub(super) fn redo(&self) -> Option<Mark> {
        self.0.state(REDO).filter(|redo: &Mark| self.0.turn_start() < redo.position)
    }

    pub(super) fn set_redo(&self, mark: Mark) -> io::Result<()> {
        Ok(self.0.set_state(REDO, &mark)?)
    }
}
