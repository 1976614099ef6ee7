//! Carries out an undo or a redo so that it can be cut short at any point.
//!
//! It logs its plan as [`Unfinished`], changes the files, and rewinds the log, which drops that
//! entry. So while the entry stands, the files lie between the plan's two sides, and can be
//! brought to either.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::__private::user_messages;
use harness_core::session::{Session, SessionContext};
use harness_core::{RunContext, SessionId};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedMutexGuard;

use super::changes::Changes;
use super::objects::Id;
use super::record::Live;
use super::replaced::Replaced;
use super::shelf::{self, Shelf, if_sound};
use super::state::{Mark, State};
use super::{Settings, Snapshots, UndoError, UndoReport, claims, restore};
use crate::local::draft;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Direction {
    Undo,
    Redo,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Unfinished {
    direction: Direction,
    /// The changes to make, and where the log was before.
    plan: Mark,
    /// Where the log is to be rewound to.
    to: u64,
}

#[derive(Clone)]
pub(super) struct Journey {
    snapshots: Snapshots,
    session: SessionId,
    root: PathBuf,
    force: bool,
    /// Work on a blocking thread outlives a dropped future, and the next must wait for it.
    _busy: Arc<OwnedMutexGuard<()>>,
}

impl Journey {
    pub(super) async fn new(
        snapshots: &Snapshots,
        session: &SessionContext,
        root: &Path,
        force: bool,
    ) -> Self {
        let _busy = Arc::new(session.live::<Live>().busy.clone().lock_owned().await);
        let (snapshots, session) = (snapshots.clone(), session.id().clone());
        Self { snapshots, session, root: root.into(), force, _busy }
    }

    /// Takes back the changes of `marks`, which come newest first, and rewinds the log.
    pub(super) async fn go(
        &self,
        session: &Session,
        marks: Vec<Mark>,
        to: u64,
        direction: Direction,
    ) -> Result<UndoReport, UndoError> {
        let (shelf, plan, object) = self
            .on_disk(move |journey, settings| {
                let (shelf, mut undone) = journey.load(settings, &marks)?;
                if direction == Direction::Redo {
                    undone.uncovered.clear();
                }
                let plan = restore::plan(&undone, &shelf, &journey.root, journey.force, false)?;
                let object = journey.pin(&plan, &shelf, settings)?;
                Ok((shelf, plan, object))
            })
            .await?;
        let position = session.context().position();
        let mark = Mark { position, shelf: shelf::name(&self.root), object };
        let unfinished = Unfinished { direction, plan: mark, to };
        State(session.context()).set_unfinished(Some(unfinished))?;
        session.save().await?;

        let applied = self.on_disk(move |journey, settings| {
            journey.apply(&plan, &plan, &shelf, position, settings)
        });
        match applied.await {
            Ok(report) => arrive(session, unfinished, report).await,
            Err(error) => {
                // The first error is the one worth reporting.
                let _ = Self { force: false, ..self.clone() }.turn_back(session, unfinished).await;
                Err(error)
            }
        }
    }

    /// Finishes what was cut short if that went in `direction`, and otherwise takes it back.
    pub(super) async fn resume(
        &self,
        session: &Session,
        unfinished: Unfinished,
        direction: Direction,
    ) -> Result<UndoReport, UndoError> {
        let report = if direction == unfinished.direction {
            let report = self.bring(unfinished.plan, true, unfinished.plan.position).await?;
            arrive(session, unfinished, report).await?
        } else {
            self.turn_back(session, unfinished).await?
        };
        Ok(UndoReport { followed_interruption: true, ..report })
    }

    async fn turn_back(
        &self,
        session: &Session,
        unfinished: Unfinished,
    ) -> Result<UndoReport, UndoError> {
        let report = self.bring(unfinished.plan, false, session.context().position()).await?;
        State(session.context()).set_unfinished(None)?;
        session.save().await?;
        Ok(report)
    }

    /// Brings the files of a plan that was cut short to its end, or else to its start.
    async fn bring(
        &self,
        plan: Mark,
        to_end: bool,
        position: u64,
    ) -> Result<UndoReport, UndoError> {
        self.on_disk(move |journey, settings| {
            let (shelf, plan) = journey.load(settings, &[plan])?;
            let folders = plan.files.keys().filter_map(|path| Path::new(path).parent());
            folders.collect::<BTreeSet<_>>().into_iter().for_each(draft::clear_leftovers);
            let mut undone = Changes { files: plan.files.clone(), ..Changes::default() };
            if to_end {
                undone
                    .files
                    .values_mut()
                    .for_each(|it| std::mem::swap(&mut it.before, &mut it.after));
            }
            let rest = restore::plan(&undone, &shelf, &journey.root, journey.force, true)?;
            journey.apply(&rest, if to_end { &plan } else { &rest }, &shelf, position, settings)
        })
        .await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Settings) -> Result<T, UndoError> + Send + 'static,
    ) -> Result<T, UndoError> {
        let journey = self.clone();
        self.snapshots.on_disk(move |settings| work(&journey, settings)).await
    }

    /// The shelf is held, so that nothing that the changes need is swept meanwhile.
    fn load(&self, settings: &Settings, marks: &[Mark]) -> Result<(Shelf, Changes), UndoError> {
        let name = shelf::name(&self.root);
        if marks.iter().any(|mark| mark.shelf != name) {
            return Err(UndoError::OtherWorkspace { root: self.root.clone() });
        }
        let (shelf, mut all) = (Shelf::open(settings, name)?, Changes::default());
        for mark in marks.iter().rev() {
            all.extend(if_sound(shelf.objects.load(mark.object))?.ok_or(UndoError::Lost)?);
        }
        Ok((shelf, all))
    }

    fn pin(&self, plan: &Changes, shelf: &Shelf, settings: &Settings) -> Result<Id, UndoError> {
        let (object, mut kept) = (shelf.objects.save(plan)?, shelf.kept(&self.session)?);
        kept.undos.push(object);
        // Each undo may have a redo.
        kept.undos.drain(..kept.undos.len().saturating_sub(settings.keep_turns.saturating_mul(2)));
        shelf.keep(&self.session, &kept)?;
        Ok(object)
    }

    /// Makes the changes of `steps`, and reports those of `whole`.
    fn apply(
        &self,
        steps: &Changes,
        whole: &Changes,
        shelf: &Shelf,
        position: u64,
        settings: &Settings,
    ) -> Result<UndoReport, UndoError> {
        let folder = std::path::absolute(shelf.replaced(&self.session).join(position.to_string()))?;
        claims::add(shelf, &self.session, steps)?;
        restore::apply(steps, &shelf.objects, &Replaced { folder: &folder, root: &self.root })?;
        let kept_in = folder.exists().then_some(folder);
        Ok(UndoReport { kept_in, kept_for: settings.keep_for, ..whole.report(&self.root) })
    }
}

/// The files are in place, so the log follows.
async fn arrive(
    session: &Session,
    Unfinished { direction, plan, to }: Unfinished,
    mut report: UndoReport,
) -> Result<UndoReport, UndoError> {
    if direction == Direction::Redo {
        session.rewind(to).await?;
        return Ok(report);
    }
    let mut said = user_messages(session).await?;
    said.retain(|(position, _)| *position >= to);
    report.messages = said.iter().map(|(_, message)| message.text()).collect();
    session.rewind(to).await?;
    let state = State(session.context());
    if said.first().is_some_and(|(position, _)| *position == to) {
        // The message may have started a run, and the record of the one before was then dropped.
        state.forget_run_changes();
    }
    state.set_redo(plan)?;
    session.save().await?;
    Ok(report)
}

/// A run starts on the conversation as it is, so files that are on their way elsewhere come back.
pub(super) async fn abandon(snapshots: &Snapshots, run: &RunContext) -> Result<(), UndoError> {
    let state = State(run.session());
    let (Some(unfinished), Ok(workspace)) = (state.unfinished(), run.workspace()) else {
        return Ok(());
    };
    let journey = Journey::new(snapshots, run.session(), workspace.root(), false).await;
    run.warn(match journey.bring(unfinished.plan, false, run.session().position()).await {
        Ok(_) => "an undo or redo was cut short, and has been taken back".into(),
        Err(error) => format!("an undo or redo was cut short, and stays half done: {error}"),
    });
    Ok(state.set_unfinished(None)?)
}
