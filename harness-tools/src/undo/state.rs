//! What the session's log holds. A rewind takes it back along with the conversation.

use std::io;

use harness_core::__private::turn_start;
use harness_core::session::SessionContext;
use serde::{Deserialize, Serialize};

use super::objects::Id;

const OPEN: &str = "undo:open";
const TURNS: &str = "undo:turns";
const REDO: &str = "undo:redo";
const UNFINISHED: &str = "undo:unfinished";
const WATCH: &str = "undo:watch";
const RUN: &str = "undo:run";

/// An object in storage, and the position to rewind to when it is taken back.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct UndoPoint {
    pub(super) position: u64,
    #[serde(rename = "shelf")]
    pub(super) storage: Id,
    pub(super) object: Id,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Direction {
    Undo,
    Redo,
}

/// An undo or a redo that has begun to change files.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Unfinished {
    pub(super) direction: Direction,
    /// The changes to make, and where the log was before.
    pub(super) plan: UndoPoint,
    /// Where the log is to be rewound to.
    pub(super) to: u64,
}

/// The stretch of the log in which every run had the hook.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Watch {
    from: u64,
    /// The last reply of the last of those runs, once it has ended.
    last_turn: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct StoredRun {
    changes: Option<Id>,
}

pub(super) struct State<'a>(pub(super) &'a SessionContext);

fn turn_key(number: u64) -> String {
    format!("undo:turn:{number}")
}

impl State<'_> {
    /// The span of calls that may be running.
    pub(super) fn open(&self) -> Option<UndoPoint> {
        self.0.state(OPEN)
    }

    pub(super) fn set_open(&self, open: Option<UndoPoint>) -> io::Result<()> {
        Ok(self.0.set_state(OPEN, &open)?)
    }

    fn count(&self) -> u64 {
        self.0.state(TURNS).unwrap_or(0)
    }

    /// The kept turns that changed files, newest first.
    pub(super) fn turns(&self) -> impl Iterator<Item = UndoPoint> {
        (0..self.count()).rev().map_while(|number| self.0.state(&turn_key(number)))
    }

    /// Whether every turn since `position` is still listed.
    pub(super) fn has_turns_since(&self, position: u64) -> bool {
        self.turns().any(|turn| turn.position < position)
            || self.turns().count() as u64 == self.count()
    }

    /// Adds a turn, or replaces the last if it is the same one.
    pub(super) fn set_turn(&self, turn: UndoPoint, keep: usize) -> io::Result<()> {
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
    pub(super) fn redo(&self) -> Option<UndoPoint> {
        self.0.state(REDO).filter(|redo: &UndoPoint| turn_start(self.0) < redo.position)
    }

    pub(super) fn set_redo(&self, point: UndoPoint) -> io::Result<()> {
        Ok(self.0.set_state(REDO, &point)?)
    }

    /// The undo or redo that was cut short.
    pub(super) fn unfinished(&self) -> Option<Unfinished> {
        self.0.state(UNFINISHED)
    }

    pub(super) fn set_unfinished(&self, unfinished: Option<Unfinished>) -> io::Result<()> {
        Ok(self.0.set_state(UNFINISHED, &unfinished)?)
    }

    /// The position since which every run has had the hook, if the session ever had it.
    pub(super) fn watched_from(&self) -> Option<u64> {
        let Watch { from, last_turn } = self.0.state(WATCH)?;
        let is_unbroken = last_turn.is_none_or(|last| turn_start(self.0) <= last);
        Some(if is_unbroken { from } else { self.0.position() })
    }

    pub(super) fn start_watching(&self) -> io::Result<()> {
        let from = self.watched_from().unwrap_or(self.0.position());
        if from == self.0.position() {
            self.forget_run_changes();
        }
        Ok(self.0.set_state(WATCH, &Watch { from, last_turn: None })?)
    }

    pub(super) fn stop_watching(&self) -> io::Result<()> {
        let from = self.watched_from().unwrap_or(self.0.position());
        Ok(self.0.set_state(WATCH, &Watch { from, last_turn: Some(turn_start(self.0)) })?)
    }

    /// What the latest run changed in its closed spans. The outer `None` means that this is not
    /// known, and the inner that it has closed none.
    pub(super) fn run_changes(&self) -> Option<Option<Id>> {
        self.0.state(RUN).map(|StoredRun { changes }| changes)
    }

    pub(super) fn set_run_changes(&self, changes: Option<Id>) -> io::Result<()> {
        Ok(self.0.set_state(RUN, &StoredRun { changes })?)
    }

    pub(super) fn forget_run_changes(&self) {
        self.0.remove_state(RUN);
    }
}
