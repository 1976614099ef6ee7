//! The hook: opens a span before a turn's calls, and closes it into the turn's changes.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use harness_core::hook::{AfterTool, BeforeModel, BeforeTool, HookResult, RunEnd, RunStart};
use harness_core::message::CallStatus;
use harness_core::session::SessionContext;
use harness_core::tool::Effect;
use harness_core::{Hook, RunContext, async_trait};

use super::changes::Changes;
use super::objects::Id;
use super::scan::{Basis, Scanner};
use super::shelf::{self, Kept, Shelf, if_sound};
use super::span::Span;
use super::state::{Mark, State};
use super::tree::{Node, Skip, Trees};
use super::{Settings, Snapshots, UndoError};
use crate::lock;

/// How many declared files stay covered in later turns, though they are ignored.
const MAX_DECLARED: usize = 1000;

/// What is known of a session in this process only.
#[derive(Default)]
pub(super) struct Live {
    /// Held while the session's snapshots change, even by work that was abandoned.
    pub(super) busy: Arc<tokio::sync::Mutex<()>>,
    pub(super) run: Mutex<Run>,
}

#[derive(Default)]
pub(super) struct Run {
    pub(super) root: PathBuf,
    pub(super) changes: Changes,
    /// The span that this run opened.
    pub(super) open: Option<Id>,
    written_outside: Vec<PathBuf>,
    over_limit: bool,
    used_shelf: Option<Id>,
}

#[async_trait]
impl Hook for Snapshots {
    fn name(&self) -> &str {
        "snapshots"
    }

    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        let live = run.session().live::<Live>();
        *lock(&live.run) = Run::default();
        Ok(self.close(run.session()).await?)
    }

    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        let Ok(workspace) = call.workspace() else { return Ok(()) };
        let root = workspace.root().to_owned();
        let (mut wanted, mut outside) = (Vec::new(), false);
        for effect in call.effects().iter() {
            match effect {
                Effect::Write { resolved, .. } if workspace.contains(resolved) => {
                    let folders = resolved.ancestors().skip(1);
                    let folders =
                        folders.take_while(|&folder| folder != root && workspace.contains(folder));
                    wanted.push((resolved.clone(), true));
                    wanted.extend(folders.map(|folder| (folder.to_owned(), false)));
                }
                Effect::Write { .. } => outside = true,
                Effect::Read { .. }
                | Effect::ReadResource { .. }
                | Effect::WriteResource { .. }
                | Effect::Session { .. } => {}
                _ => wanted.push((root.clone(), true)),
            }
        }
        // The call that runs a subagent has covered the whole workspace, for the parent's session.
        if wanted.is_empty() && !outside || !call.session().is_stored() || call.subagent().is_some()
        {
            return Ok(());
        }
        let run = RunContext::clone(call);
        let covered = self.work(call.session(), move |work| work.cover(&root, &wanted, &run));
        Ok(covered.await?)
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        for effect in call.effects().iter().filter(|_| call.status() == CallStatus::Done) {
            if let (Effect::Write { resolved, .. }, Ok(workspace)) = (effect, call.workspace())
                && !workspace.contains(resolved)
            {
                lock(&call.session().live::<Live>().run).written_outside.push(resolved.clone());
            }
        }
        Ok(())
    }

    async fn before_model(&self, turn: &mut BeforeModel) -> HookResult {
        Ok(self.close(turn.session()).await?)
    }

    async fn run_end(&self, run: &mut RunEnd) -> HookResult {
        let closed = self.close(run.session()).await;
        // A span that is still open now is closed later, when anything may have happened.
        lock(&run.session().live::<Live>().run).open = None;
        closed?;
        let used = lock(&run.session().live::<Live>().run).used_shelf;
        if let Some(used) = used {
            self.on_disk(move |settings| Ok(shelf::tidy(settings, used)?)).await?;
        }
        Ok(())
    }
}

impl Snapshots {
    /// Ends the open span, if there is one.
    pub(super) async fn close(&self, session: &SessionContext) -> Result<(), UndoError> {
        if State(session).open().is_none() {
            return Ok(());
        }
        self.work(session, |work| work.close()).await
    }

    /// Runs `job` on a blocking thread. Dropping the future stops its scans.
    async fn work(
        &self,
        session: &SessionContext,
        job: impl FnOnce(&Work) -> io::Result<()> + Send + 'static,
    ) -> Result<(), UndoError> {
        let (session, live) = (session.clone(), session.live::<Live>());
        let busy = live.busy.clone().lock_owned().await;
        let stop = StopOnDrop(Arc::default());
        let stopped = stop.0.clone();
        self.on_disk(move |settings| {
            let _busy = busy;
            Ok(job(&Work { settings, session: &session, run: &live.run, stopped })?)
        })
        .await
    }
}

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

struct Work<'a> {
    settings: &'a Settings,
    session: &'a SessionContext,
    run: &'a Mutex<Run>,
    stopped: Arc<AtomicBool>,
}

impl Work<'_> {
    /// Adds paths to the turn's span, each with whether what is below it is wanted too.
    fn cover(
        &self,
        root: &Path,
        wanted: &[(PathBuf, bool)],
        context: &RunContext,
    ) -> io::Result<()> {
        let (state, position, name) =
            (State(self.session), self.session.turn_start(), shelf::name(root));
        if state.open().is_some_and(|open| open.position != position) {
            self.close()?;
        }
        if !root.is_dir() {
            return Err(io::Error::other("the workspace is not a folder on this machine"));
        }
        let shelf = Shelf::open(self.settings, name)?;
        let mut kept = shelf.kept(self.session.id())?;
        let mut span = match state.open() {
            Some(open) => shelf.objects.load(open.object)?,
            None => {
                (kept.spans, kept.closed) = (Vec::new(), None);
                Span::new(root)
            }
        };

        let scanner = Scanner::new(&shelf.objects, self.settings, root, self.stopped.clone());
        let trees = &mut Trees::new(&shelf.objects);
        for (path, deep) in wanted {
            if path == root {
                span.cover(root, true, trees, || self.scan_whole(root, &shelf, &scanner, context))?;
                for path in kept.declared.iter().map(Path::new).filter(|path| path.is_file()) {
                    span.cover(path, false, trees, || {
                        scanner.scan(path, false, Basis::Cache(None))
                    })?;
                }
                continue;
            }
            span.cover(path, *deep, trees, || scanner.scan(path, *deep, Basis::Cache(None)))?;
            if *deep && !kept.declared.iter().any(|known| known == path) {
                kept.declared.push(path.into());
            }
        }
        kept.declared.drain(..kept.declared.len().saturating_sub(MAX_DECLARED));

        let object = shelf.objects.save(&span)?;
        if !kept.spans.contains(&object) {
            kept.spans.push(object);
            shelf.keep(self.session.id(), &kept)?;
        }
        if self.stopped.load(Relaxed) {
            // The run may be over, and then nothing would close the span.
            return Ok(());
        }
        let mut run = lock(self.run);
        (run.open, run.used_shelf) = (Some(object), Some(name));
        root.clone_into(&mut run.root);
        state.set_open(Some(Mark { position, shelf: name, object }))
    }

    fn scan_whole(
        &self,
        root: &Path,
        shelf: &Shelf,
        scanner: &Scanner,
        context: &RunContext,
    ) -> io::Result<Option<Node>> {
        if lock(self.run).over_limit {
            return Ok(Some(Node::skipped(Skip::OverLimit)));
        }
        let whole = scanner.scan(root, true, Basis::Cache(shelf.latest()?.as_ref()))?;
        if whole == Some(Node::skipped(Skip::OverLimit)) {
            lock(self.run).over_limit = true;
            shelf.sweep_soon()?;
            context.warn(
                "the workspace is too large to snapshot, so what commands change cannot be undone; \
                 name its bulky folders in a .gitignore or .ignore file",
            );
        }
        shelf.set_latest(whole.as_ref())?;
        Ok(whole)
    }

    fn close(&self) -> io::Result<()> {
        let state = State(self.session);
        let Some(open) = state.open() else { return Ok(()) };
        let watched = lock(self.run).open == Some(open.object);
        let shelf = Shelf::open(self.settings, open.shelf)?;
        let mut kept = shelf.kept(self.session.id())?;
        let changes = match kept.closed {
            Some((span, changes)) if span == open.object => shelf.objects.load(changes),
            _ => self.changes_since(open, &shelf, watched),
        };
        // A span that has expired must not keep the session from running.
        let Some(changes) = if_sound(changes)? else { return state.set_open(None) };
        kept.closed = Some((open.object, shelf.objects.save(&changes)?));

        let turn = self.add_to_turn(open, &changes, &shelf, &mut kept)?;
        shelf.keep(self.session.id(), &kept)?;
        if let Some(turn) = turn {
            state.set_turn(turn, self.settings.keep_turns)?;
        }
        if watched {
            lock(self.run).changes.extend(changes);
        }
        state.set_open(None)
    }

    fn changes_since(&self, open: Mark, shelf: &Shelf, watched: bool) -> io::Result<Changes> {
        let span: Span = shelf.objects.load(open.object)?;
        let now = span.again(&Scanner::new(
            &shelf.objects,
            self.settings,
            span.root.as_ref(),
            self.stopped.clone(),
        ))?;
        shelf.set_latest(now.whole())?;
        let mut changes = span.changes_until(&now, &shelf.objects)?;
        changes.files.values_mut().for_each(|change| change.unsure = !watched);
        let outside = std::mem::take(&mut lock(self.run).written_outside);
        changes.uncovered.extend(outside.into_iter().map(|path| (path.into(), Skip::Outside)));
        Ok(changes)
    }

    /// Changes that do not count go with the turn before, since undoing that takes them back too.
    fn add_to_turn(
        &self,
        open: Mark,
        changes: &Changes,
        shelf: &Shelf,
        kept: &mut Kept,
    ) -> io::Result<Option<Mark>> {
        let last = State(self.session).turns().next().filter(|last| last.shelf == open.shelf);
        let (position, mut all) =
            match last.filter(|last| last.position == open.position || !changes.counts) {
                Some(last) => match if_sound(shelf.objects.load::<Changes>(last.object))? {
                    Some(all) => (last.position, all),
                    None => return Ok(None),
                },
                None if changes.counts => (open.position, Changes::default()),
                None => return Ok(None),
            };
        all.extend(changes.clone());
        let object = shelf.objects.save(&all)?;
        if !kept.turns.contains(&(position, object)) {
            kept.turns.push((position, object));
        }

        let mut positions: Vec<_> = kept.turns.iter().map(|&(position, _)| position).collect();
        positions.sort_unstable();
        positions.dedup();
        if let Some(&expired) = positions.iter().rev().nth(self.settings.keep_turns) {
            kept.turns.retain(|&(position, _)| position > expired);
            shelf.sweep_soon()?;
        }
        Ok(Some(Mark { position, shelf: open.shelf, object }))
    }
}
