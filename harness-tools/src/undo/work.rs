//! What the hook does on disk: it widens the open span, and reduces it to changes.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use harness_core::__private::{RunChanges, turn_start};
use harness_core::RunContext;
use harness_core::session::SessionContext;

use super::changes::Changes;
use super::claims::{self, Claims};
use super::record::{Live, Run};
use super::scan::{Basis, Scanner};
use super::shelf::{self, Kept, Opening, Shelf, if_sound};
use super::span::Span;
use super::state::{Mark, State};
use super::tree::{Node, Skip, Trees};
use super::{Settings, Snapshots, UndoError};
use crate::local::{draft, in_flight};
use crate::lock;

/// How many declared files stay covered in later turns, though they are ignored.
const MAX_DECLARED: usize = 1000;

impl Snapshots {
    /// Runs `job` on a blocking thread. Dropping the future stops its scans.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        session: &SessionContext,
        job: impl FnOnce(&Work) -> io::Result<T> + Send + 'static,
    ) -> Result<T, UndoError> {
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

pub(super) struct Work<'a> {
    settings: &'a Settings,
    session: &'a SessionContext,
    run: &'a Mutex<Run>,
    stopped: Arc<AtomicBool>,
}

impl Work<'_> {
    /// Adds paths to the turn's span, each with whether what is below it is wanted too.
    pub(super) fn cover(
        &self,
        root: &Path,
        wanted: &[(PathBuf, bool)],
        context: &RunContext,
    ) -> io::Result<()> {
        let (state, position, name) =
            (State(self.session), turn_start(self.session), shelf::name(root));
        if state.open().is_some_and(|open| open.position != position) {
            self.close()?;
        }
        if !root.is_dir() {
            return Err(io::Error::other("the workspace is not a folder on this machine"));
        }
        let shelf = Shelf::open(self.settings, name)?;
        let mut kept = shelf.kept(self.session.id())?;
        let mut span = match state.open() {
            Some(open) => shelf.objects.load(kept.span(open))?,
            None => {
                (kept.spans, kept.closed, kept.settled) = (Vec::new(), None, None);
                Span::new(root)
            }
        };
        if span.captures.is_empty() {
            let (time, claims) = (shelf.file_time()?, claims::end(&shelf)?);
            kept.opening = Some(Opening { position, time, claims });
        }

        let scanner = self.scanner(&shelf, root);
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
        let open = state.open().unwrap_or(Mark { position, shelf: name, object });
        kept.spans = vec![open.object, object];
        shelf.keep(self.session.id(), &kept)?;
        if self.stopped.load(Relaxed) {
            // The run may be over, and then nothing would close the span.
            return Ok(());
        }
        let mut run = lock(self.run);
        (run.open, run.used_shelf) = (Some(open.object), Some(name));
        root.clone_into(&mut run.root);
        state.set_open(Some(open))
    }

    fn scanner<'s>(&'s self, shelf: &'s Shelf, root: &'s Path) -> Scanner<'s> {
        Scanner::new(&shelf.objects, self.settings, root, self.stopped.clone())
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
            context.outermost().warn(
                "the workspace is too large to snapshot, so what commands change cannot be undone; \
                 name its bulky folders in a .gitignore or .ignore file",
            );
        }
        shelf.set_latest(whole.as_ref())?;
        Ok(whole)
    }

    /// The open span's mark and shelf, and what the session keeps there.
    fn open(&self) -> io::Result<Option<(Mark, Shelf, Kept)>> {
        let Some(open) = State(self.session).open() else { return Ok(None) };
        let shelf = Shelf::open(self.settings, open.shelf)?;
        let kept = shelf.kept(self.session.id())?;
        Ok(Some((open, shelf, kept)))
    }

    /// Tells other sessions what a call did to the paths that it declared.
    pub(super) fn claim(&self, paths: &[PathBuf]) -> io::Result<()> {
        let Some((open, shelf, kept)) = self.open()? else { return Ok(()) };
        let span: Span = shelf.objects.load(kept.span(open))?;
        let part = span.part(paths, &shelf.objects)?;
        let now = part.again(&self.scanner(&shelf, span.root.as_ref()))?;
        let changes = part.changes_until(&now, &shelf.objects, &Claims::default(), None)?;
        claims::add(&shelf, self.session.id(), &changes)
    }

    /// Takes the changes so far out of the open span, if no call can be making more. What then
    /// changes while a subagent thinks or reads is not the turn's.
    pub(super) fn settle(&self) -> io::Result<()> {
        if !lock(self.run).writers.is_empty() {
            return Ok(());
        }
        let Some((open, shelf, mut kept)) = self.open()? else { return Ok(()) };
        let span: Span = shelf.objects.load(kept.span(open))?;
        if span.captures.is_empty() {
            return Ok(());
        }
        kept.settled = Some(shelf.objects.save(&self.changes_since(open, &shelf, &kept)?)?);
        kept.spans = vec![open.object, shelf.objects.save(&Span::new(span.root.as_ref()))?];
        shelf.keep(self.session.id(), &kept)
    }

    pub(super) fn close(&self) -> io::Result<()> {
        let state = State(self.session);
        let Some((open, shelf, mut kept)) = self.open()? else { return Ok(()) };
        // A span that has expired must not keep the session from running.
        let Some(changes) = if_sound(self.changes_since(open, &shelf, &kept))? else {
            state.forget_run_changes();
            return state.set_open(None);
        };
        kept.closed = Some((open.object, shelf.objects.save(&changes)?));

        let turn = self.add_to_turn(open, &changes, &shelf, &mut kept)?;
        let of_run = self.add_to_run(&changes, &shelf)?;
        let of_run = of_run.map(|all| shelf.objects.save(&all)).transpose()?;
        if let Some(object) = of_run.filter(|object| kept.runs.last() != Some(object)) {
            kept.runs.push(object);
            kept.runs.drain(..kept.runs.len().saturating_sub(self.settings.keep_turns + 1));
        }
        shelf.keep(self.session.id(), &kept)?;
        if let Some(turn) = turn {
            state.set_turn(turn, self.settings.keep_turns)?;
        }
        match of_run {
            Some(object) => state.set_run_changes(Some(object))?,
            None => state.forget_run_changes(),
        }
        let mut run = lock(self.run);
        run.written_outside.clear();
        if run.open == Some(open.object) {
            run.changes.extend(changes);
        }
        state.set_open(None)
    }

    /// What the run has changed, the open span included, if that is known.
    pub(super) fn run_changes(&self, root: &Path) -> io::Result<Option<RunChanges>> {
        let state = State(self.session);
        match (state.run_changes(), state.open()) {
            (None, _) => return Ok(None),
            (Some(None), None) => return Ok(Some(RunChanges::default())),
            _ => {}
        }
        let latest = match self.open()? {
            Some((open, shelf, kept)) => if_sound(self.changes_since(open, &shelf, &kept))?,
            None => Some(Changes::default()),
        };
        let Some(latest) = latest else { return Ok(None) };
        let shelf = Shelf::open(self.settings, shelf::name(root))?;
        Ok(self.add_to_run(&latest, &shelf)?.and_then(|all| all.describe(&shelf.objects, root)))
    }

    fn changes_since(&self, open: Mark, shelf: &Shelf, kept: &Kept) -> io::Result<Changes> {
        let opening = kept.opening_of(open);
        // The process died before the log had them.
        if let Some((_, changes)) = kept.closed.filter(|&(span, _)| span == open.object)
            && (opening.is_some() || kept.opening.is_none())
        {
            return shelf.objects.load(changes);
        }
        let span: Span = shelf.objects.load(kept.span(open))?;
        let paths: Vec<_> = span.captures.iter().map(|capture| Path::new(&capture.path)).collect();
        in_flight::wait(&paths, || self.stopped.load(Relaxed));
        if self.stopped.load(Relaxed) {
            return Err(io::Error::other("the snapshot was cancelled"));
        }
        let watched = lock(self.run).open == Some(open.object);
        if !watched {
            let written = paths.iter().filter(|path| kept.declared.iter().any(|it| it == *path));
            written.filter_map(|path| path.parent()).for_each(draft::clear_leftovers);
        }

        let now = span.again(&self.scanner(shelf, span.root.as_ref()))?;
        shelf.set_latest(now.whole())?;
        let claims = match opening {
            Some(opening) => Claims::since(shelf, opening.claims, self.session.id())?,
            None => Claims::default(),
        };
        let since = opening.map(|opening| opening.time);
        let mut changes = span.changes_until(&now, &shelf.objects, &claims, since)?;
        changes.files.values_mut().for_each(|change| change.unsure = !watched);
        let outside = lock(self.run).written_outside.clone();
        changes.uncovered.extend(outside.into_iter().map(|path| (path.into(), Skip::Outside)));

        let Some(settled) = opening.and(kept.settled) else { return Ok(changes) };
        let mut all: Changes = shelf.objects.load(settled)?;
        all.extend(changes);
        Ok(all)
    }

    /// The run's earlier changes and then these, unless the earlier are not known.
    fn add_to_run(&self, changes: &Changes, shelf: &Shelf) -> io::Result<Option<Changes>> {
        let mut all = match State(self.session).run_changes() {
            Some(Some(object)) => if_sound(shelf.objects.load(object))?,
            Some(None) => Some(Changes::default()),
            None => None,
        };
        all.iter_mut().for_each(|all| all.extend(changes.clone()));
        Ok(all)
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
