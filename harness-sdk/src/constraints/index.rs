//! What the project's files say, kept up to date. A file is parsed again only when its text differs.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use harness_code::__private::{Function, ImportGraph, Imports, ProjectFile, Violation};
use harness_code::Source;
use harness_core::workspace::{FileKind, Metadata, Walk, WalkEntry, Workspace};
use xxhash_rust::xxh3::xxh3_64;

use super::moves::{self, Moves};
use super::rules::Rules;
use super::scan;

/// One more than is parsed.
const READ_BYTES: u64 = (4 << 20) + 1;

pub(super) struct Index {
    pub(super) rules: Arc<Rules>,
    pub(super) files: Arc<BTreeMap<String, Arc<File>>>,
    pub(super) graph: ImportGraph,
    pub(super) moves: Moves,
    /// When the run began to change files.
    pub(super) begun: SystemTime,
    /// Whether the run has changed what is ignored.
    hides_files: bool,
}

#[derive(Clone, Default)]
pub(super) struct File {
    /// As it was just before it was read.
    stamp: Option<Metadata>,
    pub(super) hash: u64,
    /// Hashes of its lines, by which it is known after a move.
    pub(super) lines: Vec<u32>,
    /// What the patterns match in it.
    pub(super) matches: Vec<Violation>,
    /// Its functions, if copies are looked for.
    pub(super) functions: Vec<Function>,
    /// Why it was not parsed, though it is source code.
    pub(super) problem: Option<String>,
}

/// A file that was added, changed or removed.
pub(super) struct Changed {
    pub(super) path: String,
    pub(super) old: Option<Arc<File>>,
}

/// Which files may have changed.
pub(super) enum Scope {
    These(Vec<String>),
    /// Those whose size or time differs, which can be faked.
    Touched,
    All,
}

enum Seen {
    Same,
    /// Only its time is new.
    Touched(File),
    New(File, ProjectFile),
    Gone,
    /// It must be looked at by its path.
    Link,
}

/// Reads files, on any thread.
#[derive(Clone)]
struct Reader {
    rules: Arc<Rules>,
    known: Arc<BTreeMap<String, Arc<File>>>,
    moved: Arc<BTreeMap<String, String>>,
}

impl Index {
    pub(super) fn new(rules: Arc<Rules>, root: &Path) -> Self {
        let graph = ImportGraph::new(&root.file_name().unwrap_or_default().to_string_lossy());
        let (files, moves, begun) = (Arc::default(), Moves::default(), SystemTime::now());
        Self { rules, files, graph, moves, begun, hides_files: false }
    }

    /// Brings the index up to date before a run's first change. `kept` are read though they be ignored.
    pub(super) async fn begin(
        &mut self,
        workspace: &dyn Workspace,
        moved: BTreeMap<String, String>,
        kept: Vec<String>,
    ) -> io::Result<()> {
        (self.moves, self.begun, self.hides_files) = (Moves::new(moved), SystemTime::now(), false);
        for scope in [Scope::Touched, Scope::These(kept)] {
            let seen = self.look(workspace, scope).await?;
            self.take_in(seen);
        }
        Ok(())
    }

    pub(super) async fn refresh(
        &mut self,
        workspace: &dyn Workspace,
        scope: Scope,
    ) -> io::Result<Vec<Changed>> {
        let is_whole = !matches!(scope, Scope::These(_));
        let mut seen = self.look(workspace, scope).await?;
        self.hides_files |=
            seen.iter().any(|(path, seen)| is_ignore_file(path) && matches!(seen, Seen::New(..)));
        if is_whole && self.hides_files {
            seen.extend(self.hidden(workspace).await?);
        }
        let changed = self.take_in(seen);
        // A file that was moved is still under the patterns for its former path.
        let moved = self.moves.follow(&changed, &self.files);
        if !moved.is_empty() && !self.rules.patterns.is_empty() {
            let reader = Reader { known: Arc::default(), ..self.reader() };
            let seen = reader.read_paths(workspace, moved).await?;
            self.take_in(seen);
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

    async fn look(
        &self,
        workspace: &dyn Workspace,
        scope: Scope,
    ) -> io::Result<Vec<(String, Seen)>> {
        let trusts_times = match scope {
            Scope::These(paths) => return self.reader().read_paths(workspace, paths).await,
            scope => matches!(scope, Scope::Touched),
        };
        let (walk, reader) = (Walk::new(workspace.root()).skip_ignored(), self.reader());
        let look =
            move |path: &str, entry: &dyn WalkEntry| reader.read_entry(path, entry, trusts_times);
        let mut seen = scan::files(workspace, walk, |_| true, look).await?;
        // A file that the walk missed may only be ignored now.
        let walked: HashSet<&str> = seen.iter().map(|it| it.0.as_str()).collect();
        let missed = self.files.keys().filter(|path| !walked.contains(path.as_str()));
        let links = seen.iter().filter(|it| matches!(it.1, Seen::Link)).map(|it| &it.0);
        let rest = missed.chain(links).cloned().collect();
        seen.extend(self.reader().read_paths(workspace, rest).await?);
        Ok(seen)
    }

    /// The ignored source files that the run has put beside the project's own.
    async fn hidden(&self, workspace: &dyn Workspace) -> io::Result<Vec<(String, Seen)>> {
        let (reader, known, begun) = (self.reader(), self.files.clone(), self.begun);
        let enters = move |folder: &str| {
            let start = format!("{folder}/");
            known.range(start.clone()..).next().is_some_and(|it| it.0.starts_with(&start))
        };
        let look = move |path: &str, entry: &dyn WalkEntry| {
            let is_new = || entry.metadata().is_ok_and(|it| !is_older(&it, begun));
            match ImportGraph::is_source(path) && !reader.known.contains_key(path) && is_new() {
                true => reader.read_entry(path, entry, false),
                false => Seen::Same,
            }
        };
        scan::files(workspace, Walk::new(workspace.root()), enters, look).await
    }

    fn take_in(&mut self, seen: Vec<(String, Seen)>) -> Vec<Changed> {
        let mut changed = BTreeMap::new();
        for (path, seen) in seen {
            let old = match seen {
                Seen::Same | Seen::Link => continue,
                Seen::Touched(file) => {
                    Arc::make_mut(&mut self.files).insert(path, file.into());
                    continue;
                }
                Seen::New(file, content) => {
                    self.graph.set(&path, content);
                    Arc::make_mut(&mut self.files).insert(path.clone(), file.into())
                }
                Seen::Gone => {
                    self.graph.remove(&path);
                    Arc::make_mut(&mut self.files).remove(&path)
                }
            };
            changed.entry(path).or_insert(old);
        }
        self.graph.resolve();
        changed.into_iter().map(|(path, old)| Changed { path, old }).collect()
    }
}

/// Whether a file was last written before a time. Files' clocks lag the system's by a tick.
pub(super) fn is_older(file: &Metadata, time: SystemTime) -> bool {
    file.modified.is_some_and(|modified| modified + std::time::Duration::from_millis(20) < time)
}

fn is_ignore_file(path: &str) -> bool {
    path.ends_with(".gitignore") || path.ends_with(".ignore")
}

/// Of any other file, it only matters that it is there.
fn is_read(path: &str) -> bool {
    ImportGraph::is_source(path) || ImportGraph::is_manifest(path) || is_ignore_file(path)
}

impl Reader {
    fn read_entry(&self, path: &str, entry: &dyn WalkEntry, trusts_times: bool) -> Seen {
        if !is_read(path) {
            return self.unread(path);
        }
        if entry.kind() != FileKind::File {
            return Seen::Link;
        }
        let stamp = entry.metadata().ok();
        let is_timed = stamp.as_ref().is_some_and(|stamp| stamp.modified.is_some());
        if trusts_times && is_timed && self.known.get(path).is_some_and(|it| it.stamp == stamp) {
            return Seen::Same;
        }
        let mut bytes = Vec::new();
        let read = entry.open().and_then(|file| file.take(READ_BYTES).read_to_end(&mut bytes));
        self.compare(path, stamp, read.map(|_| bytes))
    }

    async fn read_paths(
        self,
        workspace: &dyn Workspace,
        paths: Vec<String>,
    ) -> io::Result<Vec<(String, Seen)>> {
        let (reader, mut all) = (Arc::new(self), Vec::new());
        for path in paths {
            let stamp = workspace.metadata(path.as_ref()).await.ok();
            let seen = match stamp.filter(|stamp| stamp.kind == FileKind::File) {
                None if reader.known.contains_key(&path) => Seen::Gone,
                None => Seen::Same,
                Some(_) if !is_read(&path) => reader.unread(&path),
                stamp => {
                    let bytes = workspace.read(path.as_ref(), 0..READ_BYTES).await;
                    let (reader, path) = (reader.clone(), path.clone());
                    tokio::task::spawn_blocking(move || reader.compare(&path, stamp, bytes)).await?
                }
            };
            all.push((path, seen));
        }
        Ok(all)
    }

    fn unread(&self, path: &str) -> Seen {
        match self.known.contains_key(path) {
            true => Seen::Same,
            false => Seen::New(File::default(), ProjectFile::Other),
        }
    }

    fn compare(&self, path: &str, stamp: Option<Metadata>, bytes: io::Result<Vec<u8>>) -> Seen {
        let hash = bytes.as_deref().map_or(0, xxh3_64);
        // A file that can no longer be read is taken to say what it did.
        match self.known.get(path).filter(|known| known.hash == hash || bytes.is_err()) {
            Some(known) if known.stamp == stamp => Seen::Same,
            Some(known) => Seen::Touched(File { stamp, ..File::clone(known) }),
            None => {
                let mut file = File { stamp, hash, ..File::default() };
                let content = bytes.map_err(|error| error.to_string()).and_then(|bytes| {
                    self.examine(path, &encoding_rs::UTF_8.decode(&bytes).0, &mut file)
                });
                file.problem = content.as_ref().err().cloned();
                Seen::New(file, content.unwrap_or(ProjectFile::Other))
            }
        }
    }

    /// Parses a text once, for all the guards.
    fn examine(&self, path: &str, text: &str, file: &mut File) -> Result<ProjectFile, String> {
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
