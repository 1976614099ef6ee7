//! Undo and redo. An undo logs first and changes files second, and a redo does the reverse, so
//! that whichever is cut short, a redo leads back to where things stood.

use std::path::{Path, PathBuf};
use std::pin::Pin;

use harness_core::session::Session;

use super::changes::Changes;
use super::record::Live;
use super::shelf::{self, Shelf, if_sound};
use super::state::{Mark, State};
use super::{Settings, Snapshots, UndoError, UndoReport, restore};
use crate::lock;

/// An undo that has not happened yet: await it. It comes from [`Snapshots::undo`].
#[derive(Debug)]
#[must_use = "nothing is undone until this is awaited"]
pub struct Undo {
    snapshots: Snapshots,
    session: Session,
    root: PathBuf,
    turns: usize,
    force: bool,
}

impl Undo {
    pub(super) fn new(snapshots: &Snapshots, session: &Session, root: &Path) -> Self {
        Self {
            snapshots: snapshots.clone(),
            session: session.clone(),
            root: root.into(),
            turns: 1,
            force: false,
        }
    }

    /// Goes back by this many turns that changed files. The default is 1.
    pub fn turns(self, turns: usize) -> Self {
        Self { turns, ..self }
    }

    /// Overwrites what someone else has changed since, instead of refusing. A
    /// [redo](Snapshots::redo) brings that back too.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    async fn run(self) -> Result<UndoReport, UndoError> {
        let Self { snapshots, session, root, turns, force } = self;
        let state = State(session.context());
        // This fails if a run has the session.
        session.save().await?;
        // A run that was dropped has left its span open, and stopped watching long ago.
        lock(&session.context().live::<Live>().run).open = None;
        snapshots.close(session.context()).await?;
        session.save().await?;

        let marks: Vec<_> = state.turns().take(turns).collect();
        if marks.len() < turns {
            return Err(UndoError::TooFewTurns { available: marks.len() });
        }
        let Some(&earliest) = marks.last() else { return Ok(UndoReport::default()) };
        let (id, folder) = (session.id().clone(), root.clone());
        let (job, object) = snapshots
            .on_disk(move |settings| {
                let job = Job::plan(settings, folder, &marks, force)?;
                let (object, mut kept) = (job.shelf.objects.save(&job.plan)?, job.shelf.kept(&id)?);
                kept.undos.push(object);
                kept.undos.drain(..kept.undos.len().saturating_sub(settings.keep_turns));
                job.shelf.keep(&id, &kept)?;
                Ok((job, object))
            })
            .await?;

        let position = session.context().position();
        session.rewind(earliest.position).await?;
        state.set_redo(Mark { position, object, ..earliest })?;
        session.save().await?;
        let report = snapshots.on_disk(move |_| job.apply()).await;
        if report.is_err() {
            // The first error is the one worth reporting.
            let _ = redo(&snapshots, &session, &root, false).await;
        }
        report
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
    let mark = State(session.context()).redo().ok_or(UndoError::NothingToRedo)?;
    let root = root.to_owned();
    let report = snapshots
        .on_disk(move |settings| Job::plan(settings, root, &[mark], force)?.apply())
        .await?;
    session.rewind(mark.position).await?;
    Ok(report)
}

/// Holds the shelf, so that nothing that the plan needs is swept meanwhile.
struct Job {
    shelf: Shelf,
    root: PathBuf,
    undone: Changes,
    plan: Changes,
}

impl Job {
    /// `marks` are the changes to take back, newest first.
    fn plan(
        settings: &Settings,
        root: PathBuf,
        marks: &[Mark],
        force: bool,
    ) -> Result<Self, UndoError> {
        let name = shelf::name(&root);
        if marks.iter().any(|mark| mark.shelf != name) {
            return Err(UndoError::OtherWorkspace { root });
        }
        let shelf = Shelf::open(settings, name)?;
        let mut undone = Changes::default();
        for mark in marks.iter().rev() {
            undone.extend(if_sound(shelf.objects.load(mark.object))?.ok_or(UndoError::Lost)?);
        }
        let plan = restore::plan(&undone, &shelf, &root, force)?;
        Ok(Self { shelf, root, undone, plan })
    }

    fn apply(self) -> Result<UndoReport, UndoError> {
        restore::apply(&self.plan, &self.shelf.objects, &self.root)?;
        Ok(self.plan.report(&self.undone, &self.root))
    }
}
