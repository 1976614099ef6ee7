//! What the project's files say, kept up to date. A file is parsed again only when its text differs.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use harness_code::__private::{Function, ImportGraph, Imports, ProjectFile};
use harness_code::Source;
use harness_core::workspace::{FileKind, Metadata, Walk, WalkEntry, Workspace};
use xxhash_rust::xxh3::xxh3_64;

use super::file::{FileChange, IndexedFile};
use super::moves::{self, Moves};
use super::rules::Rules;
use super::scan;

/// One more than is parsed.
const READ_BYTES: u64 = (4 << 20) + 1;

pub(super) struct Index {
    pub(super) rules: Arc<Rules>,
    pub(super) files: Arc<BTreeMap<String, Arc<IndexedFile>>>,
    pub(super) graph: ImportGraph,
    pub(super) moves: Moves,
    /// When the run began to change files.
    pub(super) started_at: SystemTime,
    /// Whether the run has changed what is ignored.
    hides_files: bool,
}

/// Which files may have changed.
pub(super) enum Scope {
    These(Vec<String>),
    /// Those whose size or time differs, which can be faked.
    Touched,
    All,
}

enum FileStatus {
    Same,
    /// Only its time is new.
    Touched(IndexedFile),
    New(IndexedFile, ProjectFile),
    Gone,
    /// It must be looked at by its path.
    Link,
}

/// Reads files, on any thread.
#[derive(Clone)]
struct Reader {
    rules: Arc<Rules>,
    known: Arc<BTreeMap<String, Arc<IndexedFile>>>,
    moved: Arc<BTreeMap<String, String>>,
}

impl Index {
    pub(super) fn new(rules: Arc<Rules>, root: &Path) -> Self {
        let graph = ImportGraph::new(&root.file_name().unwrap_or_default().to_string_lossy());
        let (files, moves, started_at) = (Arc::default(), Moves::default(), SystemTime::now());
        Self { rules, files, graph, moves, started_at, hides_files: false }
    }

    /// Brings the index up to date before a run's first change. `kept` are read though they be ignored.
    pub(super) async fn begin(
        &mut self,
        workspace: &dyn Workspace,
        moved: BTreeMap<String, String>,
        kept: Vec<String>,
    ) -> io::Result<()> {
        (self.moves, self.started_at, self.hides_files) =
            (Moves::new(moved), SystemTime::now(), false);
        for scope in [Scope::Touched, Scope::These(kept)] {
            let statuses = self.read_scope(workspace, scope).await?;
            self.apply(statuses);
        }
        Ok(())
    }

    pub(super) async fn refresh(
        &mut self,
        workspace: &dyn Workspace,
        scope: Scope,
    ) -> io::Result<Vec<FileChange>> {
        let is_whole = !matches!(scope, Scope::These(_));
        let mut statuses = self.read_scope(workspace, scope).await?;
        self.hides_files |= statuses
            .iter()
            .any(|(path, status)| is_ignore_file(path) && matches!(status, FileStatus::New(..)));
        if is_whole && self.hides_files {
            statuses.extend(self.new_ignored_sources(workspace).await?);
        }
        let changed = self.apply(statuses);
        // A file that was moved is still under the patterns for its former path.
        let moved = self.moves.follow(&changed, &self.files);
        if !moved.is_empty() && !self.rules.patterns.is_empty() {
            let reader = Reader { known: Arc::default(), ..self.reader() };
            let statuses = reader.read_paths(workspace, moved).await?;
            self.apply(statuses);
        }
        Ok(changed)
    }

    /// When a file last changed, as a number that grows.
    pub(super) fn recency(&self, path: &str) -> u64 {
        let time = self.files.get(path).and_then(|file| file.stamp.as_ref()?.modified);
        time.and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok())
            .map_or(0, |it| it.as_micros() as u64)
    }

    fn reader(&self) -> Reader {
        let moved = Arc::new(self.moves.former.clone());
        Reader { rules: self.rules.clone(), known: self.files.clone(), moved }
    }

    async fn read_scope(
        &self,
        workspace: &dyn Workspace,
        scope: Scope,
    ) -> io::Result<Vec<(String, FileStatus)>> {
        let trusts_times = match scope {
            Scope::These(paths) => return self.reader().read_paths(workspace, paths).await,
            scope => matches!(scope, Scope::Touched),
        };
        let (walk, reader) = (Walk::new(workspace.root()).skip_ignored(), self.reader());
        let read =
            move |path: &str, entry: &dyn WalkEntry| reader.read_entry(path, entry, trusts_times);
        let mut statuses = scan::files(workspace, walk, |_| true, read).await?;
        // A file that the walk missed may only be ignored now.
        let walked: HashSet<&str> = statuses.iter().map(|it| it.0.as_str()).collect();
        let missed = self.files.keys().filter(|path| !walked.contains(path.as_str()));
        let links = statuses.iter().filter(|it| matches!(it.1, FileStatus::Link)).map(|it| &it.0);
        let rest = missed.chain(links).cloned().collect();
        statuses.extend(self.reader().read_paths(workspace, rest).await?);
        Ok(statuses)
    }

    /// The ignored source files that the run has put beside the project's own.
    async fn new_ignored_sources(
        &self,
        workspace: &dyn Workspace,
    ) -> io::Result<Vec<(String, FileStatus)>> {
        let (reader, known, started_at) = (self.reader(), self.files.clone(), self.started_at);
        let enters = move |folder: &str| {
            let start = format!("{folder}/");
            known.range(start.clone()..).next().is_some_and(|it| it.0.starts_with(&start))
        };
        let read = move |path: &str, entry: &dyn WalkEntry| {
            let is_new = || entry.metadata().is_ok_and(|it| !is_older(&it, started_at));
            match ImportGraph::is_source(path) && !reader.known.contains_key(path) && is_new() {
                true => reader.read_entry(path, entry, false),
                false => FileStatus::Same,
            }
        };
        scan::files(workspace, Walk::new(workspace.root()), enters, read).await
    }

    fn apply(&mut self, statuses: Vec<(String, FileStatus)>) -> Vec<FileChange> {
        let mut changed = BTreeMap::new();
        for (path, status) in statuses {
            let old = match status {
                FileStatus::Same | FileStatus::Link => continue,
                FileStatus::Touched(file) => {
                    Arc::make_mut(&mut self.files).insert(path, file.into());
                    continue;
                }
                FileStatus::New(file, content) => {
                    self.graph.set(&path, content);
                    Arc::make_mut(&mut self.files).insert(path.clone(), file.into())
                }
                FileStatus::Gone => {
                    self.graph.remove(&path);
                    Arc::make_mut(&mut self.files).remove(&path)
                }
            };
            changed.entry(path).or_insert(old);
        }
        self.graph.resolve();
        changed.into_iter().map(|(path, old)| FileChange { path, old }).collect()
    }
}

/// Whether a file was last written before a time. Files' clocks lag the system's by a tick.
pub(super) fn is_older(file: &Metadata, time: SystemTime) -> bool {
    file.modified.is_some_and(|modified| modified + std::time::Duration::from_millis(20) < time)
}

fn is_ignore_file(path: &str) -> bool {
    path.ends_with(".gitignore") || path.ends_with(".ignore")
}

/// Whether a file's content matters. For any other file, the index notes only that it exists.
fn is_read(path: &str) -> bool {
    ImportGraph::is_source(path) || ImportGraph::is_manifest(path) || is_ignore_file(path)
}

impl Reader {
    fn read_entry(&self, path: &str, entry: &dyn WalkEntry, trusts_times: bool) -> FileStatus {
        if !is_read(path) {
            return self.status_without_reading(path);
        }
        if entry.kind() != FileKind::File {
            return FileStatus::Link;
        }
        let stamp = entry.metadata().ok();
        let is_timed = stamp.as_ref().is_some_and(|stamp| stamp.modified.is_some());
        if trusts_times && is_timed && self.known.get(path).is_some_and(|it| it.stamp == stamp) {
            return FileStatus::Same;
        }
        let mut bytes = Vec::new();
        let read = entry.open().and_then(|file| file.take(READ_BYTES).read_to_end(&mut bytes));
        self.compare(path, stamp, read.map(|_| bytes))
    }

    async fn read_paths(
        self,
        workspace: &dyn Workspace,
        paths: Vec<String>,
    ) -> io::Result<Vec<(String, FileStatus)>> {
        let (reader, mut all) = (Arc::new(self), Vec::new());
        for path in paths {
            let stamp = workspace.metadata(path.as_ref()).await.ok();
            let status = match stamp.filter(|stamp| stamp.kind == FileKind::File) {
                None if reader.known.contains_key(&path) => FileStatus::Gone,
                None => FileStatus::Same,
                Some(_) if !is_read(&path) => reader.status_without_reading(&path),
                stamp => {
                    let bytes = workspace.read(path.as_ref(), 0..READ_BYTES).await;
                    let (reader, path) = (reader.clone(), path.clone());
                    tokio::task::spawn_blocking(move || reader.compare(&path, stamp, bytes)).await?
                }
            };
            all.push((path, status));
        }
        Ok(all)
    }

    fn status_without_reading(&self, path: &str) -> FileStatus {
        match self.known.contains_key(path) {
            true => FileStatus::Same,
            false => FileStatus::New(IndexedFile::default(), ProjectFile::Other),
        }
    }

    fn compare(
        &self,
        path: &str,
        stamp: Option<Metadata>,
        bytes: io::Result<Vec<u8>>,
    ) -> FileStatus {
        let hash = bytes.as_deref().map_or(0, xxh3_64);
        // A file that can no longer be read is taken to say what it did.
        match self.known.get(path).filter(|known| known.hash == hash || bytes.is_err()) {
            Some(known) if known.stamp == stamp => FileStatus::Same,
            Some(known) => FileStatus::Touched(IndexedFile { stamp, ..IndexedFile::clone(known) }),
            None => {
                let mut file = IndexedFile { stamp, hash, ..IndexedFile::default() };
                let content = bytes.map_err(|error| error.to_string()).and_then(|bytes| {
                    self.examine(path, &encoding_rs::UTF_8.decode(&bytes).0, &mut file)
                });
                file.problem = content.as_ref().err().cloned();
                FileStatus::New(file, content.unwrap_or(ProjectFile::Other))
            }
        }
    }

    /// Parses a text once, for all the guards.
    fn examine(
        &self,
        path: &str,
        text: &str,
        file: &mut IndexedFile,
    ) -> Result<ProjectFile, String> {
        if !ImportGraph::is_source(path) {
            return Ok(match ImportGraph::is_manifest(path) {
                true => ProjectFile::Manifest(text.into()),
                false => ProjectFile::Other,
            });
        }
        let source = Source::parse(path, text).map_err(|error| error.to_string())?;
        let former = self.moved.get(path).map_or(path, String::as_str);
        if self.rules.reuse {
            file.functions = Function::all(&source);
        }
        file.lines = moves::line_hashes(text);
        file.matches = self.rules.patterns.violations_after_move(path, former, &source);
        Ok(match self.rules.needs_imports() {
            true => ProjectFile::Code(Imports::of(&source)),
            false => ProjectFile::Other,
        })
    }
}
