//! Where an undo or a redo is to go, and the plan for that. A [`Operation`] carries it out.

use std::path::{Path, PathBuf};
use std::pin::Pin;

use harness_core::__private::user_messages;
use harness_core::session::Session;

use super::live::LiveState;
use super::operation::Operation;
use super::report::{Uncovered, UncoveredReason};
use super::state::{Direction, State, UndoPoint};
use super::{Snapshots, UndoError, UndoReport};
use crate::lock;

/// An undo that has not happened yet: await it. It comes from [`Snapshots::undo`].
#[derive(Debug)]
#[must_use = "nothing is undone until this is awaited"]
pub struct Undo {
    snapshots: Snapshots,
    session: Session,
    root: PathBuf,
    distance: Distance,
    to_message: bool,
    force: bool,
}

#[derive(Clone, Copy, Debug)]
enum Distance {
    Turns(usize),
    Messages(usize),
}

impl Undo {
    pub(super) fn new(snapshots: &Snapshots, session: &Session, root: &Path) -> Self {
        Self {
            snapshots: snapshots.clone(),
            session: session.clone(),
            root: root.into(),
            distance: Distance::Turns(1),
            to_message: false,
            force: false,
        }
    }

    /// Goes back by this many turns that changed files. The default is 1.
    pub fn turns(self, turns: usize) -> Self {
        Self { distance: Distance::Turns(turns), ..self }
    }

    /// Goes back to before this many of the user's messages, in place of [turns](Self::turns).
    /// Prompts, steering messages and follow-ups all count, whether or not files changed.
    pub fn messages(self, messages: usize) -> Self {
        Self { distance: Distance::Messages(messages), ..self }
    }

    /// Goes on back from those [turns](Self::turns) to before the user's message that led to them,
    /// so that no piece of work is left half undone.
    pub fn to_message(self) -> Self {
        Self { to_message: true, ..self }
    }

    /// Overwrites what someone else has changed since, instead of refusing. It is
    /// [kept](UndoReport::kept_in), and a [redo](Snapshots::redo) brings it back too.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    async fn run(self) -> Result<UndoReport, UndoError> {
        let Self { snapshots, session, root, force, .. } = &self;
        let state = State(session.context());
        // This fails if a run has the session.
        session.save().await?;
        // A run that was dropped has left its span open, and stopped watching long ago.
        lock(&session.context().live::<LiveState>().run).open = None;
        snapshots.close(session.context()).await?;
        session.save().await?;

        let operation = Operation::new(snapshots, session.context(), root, *force).await;
        if let Some(unfinished) = state.unfinished() {
            return operation.resume(session, unfinished, Direction::Undo).await;
        }
        let Some(to) = self.destination().await? else { return Ok(UndoReport::default()) };
        let points: Vec<UndoPoint> = state.turns().take_while(|turn| turn.position >= to).collect();
        // A session of an earlier release has turns, but no word on what was watched.
        let has_gap = state.watched_from().map_or(points.is_empty(), |from| to < from);
        let mut report = operation.run(session, points, to, Direction::Undo).await?;
        if has_gap && matches!(self.distance, Distance::Messages(_)) {
            let all = Uncovered { path: ".".into(), reason: UncoveredReason::NotRecorded };
            report.uncovered.insert(0, all);
        }
        Ok(report)
    }

    /// The position to rewind to, unless the distance is nothing.
    async fn destination(&self) -> Result<Option<u64>, UndoError> {
        let state = State(self.session.context());
        let message_positions = async || {
            let messages = user_messages(&self.session).await?;
            Ok::<_, UndoError>(messages.into_iter().rev().map(|(position, _)| position))
        };
        let to = match self.distance {
            Distance::Turns(0) | Distance::Messages(0) => return Ok(None),
            Distance::Turns(turns) => {
                let too_few = || UndoError::TooFewTurns { available: state.turns().count() };
                let turn = state.turns().nth(turns - 1).ok_or_else(too_few)?.position;
                if !self.to_message {
                    return Ok(Some(turn));
                }
                message_positions().await?.find(|message| *message < turn).unwrap_or(turn)
            }
            Distance::Messages(messages) => {
                let mut message_positions = message_positions().await?;
                let available = message_positions.len();
                message_positions
                    .nth(messages - 1)
                    .ok_or(UndoError::TooFewMessages { available })?
            }
        };
        if state.has_turns_since(to) { Ok(Some(to)) } else { Err(UndoError::Lost) }
    }
}

impl IntoFuture for Undo {
    type Output = Result<UndoReport, UndoError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

pub(super) async fn redo(
    snapshots: &Snapshots,
    session: &Session,
    root: &Path,
    force: bool,
) -> Result<UndoReport, UndoError> {
    session.save().await?;
    let state = State(session.context());
    let operation = Operation::new(snapshots, session.context(), root, force).await;
    if let Some(unfinished) = state.unfinished() {
        return operation.resume(session, unfinished, Direction::Redo).await;
    }
    let point = state.redo().ok_or(UndoError::NothingToRedo)?;
    operation.run(session, vec![point], point.position, Direction::Redo).await
}
