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
use super::live::{LiveState, RunState};
use super::scan::{Basis, Scanner};
use super::span::Span;
use super::state::{State, UndoPoint};
use super::storage::{self, Pins, SpanStart, Storage, if_intact};
use super::tree::{Node, Skip, Trees};
use super::{Settings, Snapshots, UndoError};
use crate::local::stop::StopOnDrop;
use crate::local::{draft, in_flight};
use crate::lock;

/// How many declared files stay covered in later turns, though they are ignored.
const MAX_DECLARED: usize = 1000;

impl Snapshots {
    /// Runs `job` on a blocking thread. Dropping the future stops its scans.
    pub(super) async fn with_recorder<T: Send + 'static>(
        &self,
        session: &SessionContext,
        job: impl FnOnce(&Recorder) -> io::Result<T> + Send + 'static,
    ) -> Result<T, UndoError> {
        let (session, live) = (session.clone(), session.live::<LiveState>());
        let busy = live.busy.clone().lock_owned().await;
        let stop = StopOnDrop::default();
        let stopped = stop.flag();
        self.on_disk(move |settings| {
            let _busy = busy;
            Ok(job(&Recorder { settings, session: &session, run: &live.run, stopped })?)
        })
        .await
    }
}

pub(super) struct Recorder<'a> {
    settings: &'a Settings,
    session: &'a SessionContext,
    run: &'a Mutex<RunState>,
    stopped: Arc<AtomicBool>,
}

impl Recorder<'_> {
    /// Adds paths to the turn's span, each with whether what is below it is wanted too.
    pub(super) fn cover(
        &self,
        root: &Path,
        wanted: &[(PathBuf, bool)],
        context: &RunContext,
    ) -> io::Result<()> {
        let (state, position, name) =
            (State(self.session), turn_start(self.session), storage::name(root));
        if state.open().is_some_and(|open| open.position != position) {
            self.close()?;
        }
        if !root.is_dir() {
            return Err(io::Error::other("the workspace is not a folder on this machine"));
        }
        let storage = Storage::open(self.settings, name)?;
        let mut pins = storage.pins(self.session.id())?;
        let mut span = match state.open() {
            Some(open) => storage.objects.load(pins.span(open))?,
            None => {
                (pins.spans, pins.closed, pins.earlier_changes) = (Vec::new(), None, None);
                Span::new(root)
            }
        };
        if span.captures.is_empty() {
            let (time, claims) = (storage.file_time()?, claims::end(&storage)?);
            pins.span_start = Some(SpanStart { position, time, claims });
        }

        let scanner = self.scanner(&storage, root);
        let trees = &mut Trees::new(&storage.objects);
        for (path, deep) in wanted {
            if path == root {
                span.cover(root, true, trees, || {
                    self.scan_whole(root, &storage, &scanner, context)
                })?;
                for path in pins.declared.iter().map(Path::new).filter(|path| path.is_file()) {
                    span.cover(path, false, trees, || {
                        scanner.scan(path, false, Basis::Cache(None))
                    })?;
                }
                continue;
            }
            span.cover(path, *deep, trees, || scanner.scan(path, *deep, Basis::Cache(None)))?;
            if *deep && !pins.declared.iter().any(|known| known == path) {
                pins.declared.push(path.into());
            }
        }
        pins.declared.drain(..pins.declared.len().saturating_sub(MAX_DECLARED));

        let object = storage.objects.save(&span)?;
        let open = state.open().unwrap_or(UndoPoint { position, storage: name, object });
        pins.spans = vec![open.object, object];
        storage.save_pins(self.session.id(), &pins)?;
        if self.stopped.load(Relaxed) {
            // The run may be over, and then nothing would close the span.
            return Ok(());
        }
        let mut run = lock(self.run);
        (run.open, run.used_storage) = (Some(open.object), Some(name));
        root.clone_into(&mut run.root);
        state.set_open(Some(open))
    }

    fn scanner<'s>(&'s self, storage: &'s Storage, root: &'s Path) -> Scanner<'s> {
        Scanner::new(&storage.objects, self.settings, root, self.stopped.clone())
    }

    fn scan_whole(
        &self,
        root: &Path,
        storage: &Storage,
        scanner: &Scanner,
        context: &RunContext,
    ) -> io::Result<Option<Node>> {
        if lock(self.run).over_limit {
            return Ok(Some(Node::skipped(Skip::OverLimit)));
        }
        let whole = scanner.scan(root, true, Basis::Cache(storage.latest()?.as_ref()))?;
        if whole == Some(Node::skipped(Skip::OverLimit)) {
            lock(self.run).over_limit = true;
            storage.sweep_soon()?;
            context.outermost().warn(
                "the workspace is too large to snapshot, so what commands change cannot be undone; \
                 name its bulky folders in a .gitignore or .ignore file",
            );
        }
        storage.set_latest(whole.as_ref())?;
        Ok(whole)
    }

    /// The open span's point and storage, and what the session pins there.
    fn open(&self) -> io::Result<Option<(UndoPoint, Storage, Pins)>> {
        let Some(open) = State(self.session).open() else { return Ok(None) };
        let storage = Storage::open(self.settings, open.storage)?;
        let pins = storage.pins(self.session.id())?;
        Ok(Some((open, storage, pins)))
    }

    /// Tells other sessions what a call did to the paths that it declared.
    pub(super) fn claim(&self, paths: &[PathBuf]) -> io::Result<()> {
        let Some((open, storage, pins)) = self.open()? else { return Ok(()) };
        let span: Span = storage.objects.load(pins.span(open))?;
        let part = span.part(paths, &storage.objects)?;
        let now = part.rescan(&self.scanner(&storage, span.root.as_ref()))?;
        let changes = part.changes_until(&now, &storage.objects, &Claims::default(), None)?;
        claims::add(&storage, self.session.id(), &changes)
    }

    /// Takes the changes so far out of the open span, if no call can be making more. What then
    /// changes while a subagent thinks or reads is not the turn's.
    pub(super) fn take_changes_so_far(&self) -> io::Result<()> {
        if !lock(self.run).writers.is_empty() {
            return Ok(());
        }
        let Some((open, storage, mut pins)) = self.open()? else { return Ok(()) };
        let span: Span = storage.objects.load(pins.span(open))?;
        if span.captures.is_empty() {
            return Ok(());
        }
        pins.earlier_changes =
            Some(storage.objects.save(&self.changes_since(open, &storage, &pins)?)?);
        pins.spans = vec![open.object, storage.objects.save(&Span::new(span.root.as_ref()))?];
        storage.save_pins(self.session.id(), &pins)
    }

    pub(super) fn close(&self) -> io::Result<()> {
        let state = State(self.session);
        let Some((open, storage, mut pins)) = self.open()? else { return Ok(()) };
        // A span that has expired must not keep the session from running.
        let Some(changes) = if_intact(self.changes_since(open, &storage, &pins))? else {
            state.forget_run_changes();
            return state.set_open(None);
        };
        pins.closed = Some((open.object, storage.objects.save(&changes)?));

        let turn = self.add_to_turn(open, &changes, &storage, &mut pins)?;
        let of_run = self.add_to_run(&changes, &storage)?;
        let of_run = of_run.map(|all| storage.objects.save(&all)).transpose()?;
        if let Some(object) = of_run.filter(|object| pins.runs.last() != Some(object)) {
            pins.runs.push(object);
            pins.runs.drain(..pins.runs.len().saturating_sub(self.settings.keep_turns + 1));
        }
        storage.save_pins(self.session.id(), &pins)?;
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
            Some((open, storage, pins)) => if_intact(self.changes_since(open, &storage, &pins))?,
            None => Some(Changes::default()),
        };
        let Some(latest) = latest else { return Ok(None) };
        let storage = Storage::open(self.settings, storage::name(root))?;
        Ok(self.add_to_run(&latest, &storage)?.and_then(|all| all.describe(&storage.objects, root)))
    }

    fn changes_since(
        &self,
        open: UndoPoint,
        storage: &Storage,
        pins: &Pins,
    ) -> io::Result<Changes> {
        let span_start = pins.start_of(open);
        // The process died before the log had them.
        if let Some((_, changes)) = pins.closed.filter(|&(span, _)| span == open.object)
            && (span_start.is_some() || pins.span_start.is_none())
        {
            return storage.objects.load(changes);
        }
        let span: Span = storage.objects.load(pins.span(open))?;
        let paths: Vec<_> = span.captures.iter().map(|capture| Path::new(&capture.path)).collect();
        in_flight::wait(&paths, || self.stopped.load(Relaxed));
        if self.stopped.load(Relaxed) {
            return Err(io::Error::other("the snapshot was cancelled"));
        }
        let watched = lock(self.run).open == Some(open.object);
        if !watched {
            let written = paths.iter().filter(|path| pins.declared.iter().any(|it| it == *path));
            written.filter_map(|path| path.parent()).for_each(draft::clear_leftovers);
        }

        let now = span.rescan(&self.scanner(storage, span.root.as_ref()))?;
        storage.set_latest(now.whole())?;
        let claims = match span_start {
            Some(span_start) => Claims::since(storage, span_start.claims, self.session.id())?,
            None => Claims::default(),
        };
        let since = span_start.map(|span_start| span_start.time);
        let mut changes = span.changes_until(&now, &storage.objects, &claims, since)?;
        changes.files.values_mut().for_each(|change| change.seen_after_crash = !watched);
        let outside = lock(self.run).written_outside.clone();
        changes.uncovered.extend(outside.into_iter().map(|path| (path.into(), Skip::Outside)));

        let Some(earlier_changes) = span_start.and(pins.earlier_changes) else {
            return Ok(changes);
        };
        let mut all: Changes = storage.objects.load(earlier_changes)?;
        all.extend(changes);
        Ok(all)
    }

    /// The run's earlier changes and then these, unless the earlier are not known.
    fn add_to_run(&self, changes: &Changes, storage: &Storage) -> io::Result<Option<Changes>> {
        let mut all = match State(self.session).run_changes() {
            Some(Some(object)) => if_intact(storage.objects.load(object))?,
            Some(None) => Some(Changes::default()),
            None => None,
        };
        all.iter_mut().for_each(|all| all.extend(changes.clone()));
        Ok(all)
    }

    /// Changes that do not count go with the turn before, since undoing that takes them back too.
    fn add_to_turn(
        &self,
        open: UndoPoint,
        changes: &Changes,
        storage: &Storage,
        pins: &mut Pins,
    ) -> io::Result<Option<UndoPoint>> {
        let last = State(self.session).turns().next().filter(|last| last.storage == open.storage);
        let (position, mut all) =
            match last.filter(|last| last.position == open.position || !changes.counts) {
                Some(last) => match if_intact(storage.objects.load::<Changes>(last.object))? {
                    Some(all) => (last.position, all),
                    None => return Ok(None),
                },
                None if changes.counts => (open.position, Changes::default()),
                None => return Ok(None),
            };
        all.extend(changes.clone());
        let object = storage.objects.save(&all)?;
        if !pins.turns.contains(&(position, object)) {
            pins.turns.push((position, object));
        }

        let mut positions: Vec<_> = pins.turns.iter().map(|&(position, _)| position).collect();
        positions.sort_unstable();
        positions.dedup();
        if let Some(&expired) = positions.iter().rev().nth(self.settings.keep_turns) {
            pins.turns.retain(|&(position, _)| position > expired);
            storage.sweep_soon()?;
        }
        Ok(Some(UndoPoint { position, storage: open.storage, object }))
    }
}
