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
use tokio::sync::OwnedMutexGuard;

use super::backup::Backup;
use super::changes::Changes;
use super::live::LiveState;
use super::objects::Id;
use super::state::{Direction, State, UndoPoint, Unfinished};
use super::storage::{self, Storage};
use super::{Settings, Snapshots, UndoError, UndoReport, claims, restore};
use crate::local::draft;

#[derive(Clone)]
pub(super) struct Operation {
    snapshots: Snapshots,
    session: SessionId,
    root: PathBuf,
    force: bool,
    /// Work on a blocking thread outlives a dropped future, and the next must wait for it.
    _busy: Arc<OwnedMutexGuard<()>>,
}

impl Operation {
    pub(super) async fn new(
        snapshots: &Snapshots,
        session: &SessionContext,
        root: &Path,
        force: bool,
    ) -> Self {
        let _busy = Arc::new(session.live::<LiveState>().busy.clone().lock_owned().await);
        let (snapshots, session) = (snapshots.clone(), session.id().clone());
        Self { snapshots, session, root: root.into(), force, _busy }
    }

    /// Takes back the changes of `points`, which come newest first, and rewinds the log.
    pub(super) async fn run(
        &self,
        session: &Session,
        points: Vec<UndoPoint>,
        to: u64,
        direction: Direction,
    ) -> Result<UndoReport, UndoError> {
        let (storage, plan, object) = self
            .on_disk(move |operation, settings| {
                let (storage, mut undone) =
                    storage::load_changes(settings, &operation.root, &points)?;
                if direction == Direction::Redo {
                    undone.uncovered.clear();
                }
                let plan =
                    restore::plan(&undone, &storage, &operation.root, operation.force, false)?;
                let object = operation.pin(&plan, &storage, settings)?;
                Ok((storage, plan, object))
            })
            .await?;
        let position = session.context().position();
        let point = UndoPoint { position, storage: storage::name(&self.root), object };
        let unfinished = Unfinished { direction, plan: point, to };
        State(session.context()).set_unfinished(Some(unfinished))?;
        session.save().await?;

        let applied = self.on_disk(move |operation, settings| {
            operation.apply(&plan, &plan, &storage, position, settings)
        });
        match applied.await {
            Ok(report) => rewind_log(session, unfinished, report).await,
            Err(error) => {
                // The first error is the one worth reporting.
                let _ = Self { force: false, ..self.clone() }.roll_back(session, unfinished).await;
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
            let report = self.move_files(unfinished.plan, true, unfinished.plan.position).await?;
            rewind_log(session, unfinished, report).await?
        } else {
            self.roll_back(session, unfinished).await?
        };
        Ok(UndoReport { followed_interruption: true, ..report })
    }

    async fn roll_back(
        &self,
        session: &Session,
        unfinished: Unfinished,
    ) -> Result<UndoReport, UndoError> {
        let report = self.move_files(unfinished.plan, false, session.context().position()).await?;
        State(session.context()).set_unfinished(None)?;
        session.save().await?;
        Ok(report)
    }

    /// Brings the files of a plan that was cut short to its end, or else to its start.
    async fn move_files(
        &self,
        plan: UndoPoint,
        to_end: bool,
        position: u64,
    ) -> Result<UndoReport, UndoError> {
        self.on_disk(move |operation, settings| {
            let (storage, plan) = storage::load_changes(settings, &operation.root, &[plan])?;
            let folders = plan.files.keys().filter_map(|path| Path::new(path).parent());
            folders.collect::<BTreeSet<_>>().into_iter().for_each(draft::clear_leftovers);
            let mut undone = Changes { files: plan.files.clone(), ..Changes::default() };
            if to_end {
                undone
                    .files
                    .values_mut()
                    .for_each(|it| std::mem::swap(&mut it.before, &mut it.after));
            }
            let rest = restore::plan(&undone, &storage, &operation.root, operation.force, true)?;
            operation.apply(&rest, if to_end { &plan } else { &rest }, &storage, position, settings)
        })
        .await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Settings) -> Result<T, UndoError> + Send + 'static,
    ) -> Result<T, UndoError> {
        let operation = self.clone();
        self.snapshots.on_disk(move |settings| work(&operation, settings)).await
    }

    fn pin(&self, plan: &Changes, storage: &Storage, settings: &Settings) -> Result<Id, UndoError> {
        let (object, mut pins) = (storage.objects.save(plan)?, storage.pins(&self.session)?);
        pins.undos.push(object);
        // Each undo may have a redo.
        pins.undos.drain(..pins.undos.len().saturating_sub(settings.keep_turns.saturating_mul(2)));
        storage.save_pins(&self.session, &pins)?;
        Ok(object)
    }

    /// Makes the changes of `steps`, and reports those of `whole`.
    fn apply(
        &self,
        steps: &Changes,
        whole: &Changes,
        storage: &Storage,
        position: u64,
        settings: &Settings,
    ) -> Result<UndoReport, UndoError> {
        let folder =
            std::path::absolute(storage.replaced(&self.session).join(position.to_string()))?;
        claims::add(storage, &self.session, steps)?;
        restore::apply(steps, &storage.objects, &Backup { folder: &folder, root: &self.root })?;
        let kept_in = folder.exists().then_some(folder);
        Ok(UndoReport { kept_in, kept_for: settings.keep_for, ..whole.report(&self.root) })
    }
}

/// The files are in place, so the log follows.
async fn rewind_log(
    session: &Session,
    Unfinished { direction, plan, to }: Unfinished,
    mut report: UndoReport,
) -> Result<UndoReport, UndoError> {
    if direction == Direction::Redo {
        session.rewind(to).await?;
        return Ok(report);
    }
    let mut messages = user_messages(session).await?;
    messages.retain(|(position, _)| *position >= to);
    report.messages = messages.iter().map(|(_, message)| message.text()).collect();
    session.rewind(to).await?;
    let state = State(session.context());
    if messages.first().is_some_and(|(position, _)| *position == to) {
        // The message may have started a run, and the record of the one before was then dropped.
        state.forget_run_changes();
    }
    state.set_redo(plan)?;
    session.save().await?;
    Ok(report)
}

/// A run starts on the conversation as it is, so an unfinished undo or redo is taken back.
pub(super) async fn roll_back_unfinished(
    snapshots: &Snapshots,
    run: &RunContext,
) -> Result<(), UndoError> {
    let state = State(run.session());
    let (Some(unfinished), Ok(workspace)) = (state.unfinished(), run.workspace()) else {
        return Ok(());
    };
    let operation = Operation::new(snapshots, run.session(), workspace.root(), false).await;
    run.warn(match operation.move_files(unfinished.plan, false, run.session().position()).await {
        Ok(_) => "an undo or redo was cut short, and has been taken back".into(),
        Err(error) => format!("an undo or redo was cut short, and stays half done: {error}"),
    });
    Ok(state.set_unfinished(None)?)
}
