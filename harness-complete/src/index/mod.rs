//! The project's source files, in memory and searchable.
//!
//! Nothing is stored on disk, so there is no format to keep and no copy of a file that was deleted.
//! The price is that each process reads the project once.
//!
//! `sendable` says which files may be read, `file` cuts one into windows and signatures, and
//! `per_language` makes those searchable.

pub(crate) mod file;
pub(crate) mod per_language;
mod sendable;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::{fmt, thread};

use harness_code::__private::ImportGraph;
use harness_sdk::{CodingAgent, coding_agent};

use self::file::Analysis;
use self::per_language::LanguageIndex;
use self::sendable::{SendableFiles, Stamp};
use crate::language::Language;
use crate::text::{normalized, read};
use crate::{Error, lock};

const MAX_SOURCE_BYTES: usize = 1 << 20;
const MAX_PROJECT_BYTES: u64 = 256 << 20;
const RECENT_FILES: usize = 8;
/// Files are analysed in batches, so that prompts can be built between them.
const BATCH_FILES: usize = 64;

/// What can be retrieved from a project. It never holds a file that is ignored, that a rule denies
/// or asks about, or that is known for secrets. Clones share their content.
#[derive(Clone)]
pub struct Index(Arc<Shared>);

struct Shared {
    sendable: SendableFiles,
    state: RwLock<State>,
    /// Each file as it was when it was last read. A refresh holds this throughout.
    stamps: Mutex<Option<HashMap<String, Stamp>>>,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) by_language: HashMap<&'static Language, LanguageIndex>,
    pub(crate) imports: ImportGraph,
    /// Files whose text comes from an editor, and not from the disk.
    pub(crate) open: BTreeSet<String>,
    /// Files that were edited, the latest first.
    pub(crate) recent: VecDeque<String>,
}

impl Index {
    /// Reads a project, under its settings and the user's. This blocks, for seconds in a large one.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let agent = coding_agent(folder.as_ref());
        let index =
            Self::for_agent(std::env::home_dir().iter().fold(agent, CodingAgent::user_settings))?;
        index.refresh().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(index)
    }

    /// An index of what this agent's folder, rules and settings let it read. It needs no model, and
    /// is empty until the first [`refresh`](Self::refresh).
    pub fn for_agent(agent: CodingAgent) -> Result<Self, Error> {
        let sendable = SendableFiles(harness_sdk::__private::readable(agent)?);
        let imports =
            ImportGraph::new(&sendable.root().file_name().unwrap_or_default().to_string_lossy());
        let state = RwLock::new(State { imports, ..State::default() });
        Ok(Self(Arc::new(Shared { sendable, state, stamps: Mutex::default() })))
    }

    /// Reads the files that changed on disk, and forgets those that are gone or now ignored. Gives
    /// a warning for what it had to leave out. This blocks.
    pub fn refresh(&self) -> Vec<String> {
        let (mut known, mut warnings) = (lock(&self.0.stamps), Vec::new());
        let mut files = self.0.sendable.list(&mut warnings);
        let mut total = 0;
        files.retain(|(_, (bytes, _))| {
            total += if *bytes > MAX_SOURCE_BYTES as u64 { 0 } else { *bytes };
            total <= MAX_PROJECT_BYTES
        });
        if total > MAX_PROJECT_BYTES {
            warnings.push(format!(
                "only the first {} MiB of source are searched",
                MAX_PROJECT_BYTES >> 20
            ));
        }
        self.forget_all_but(
            &files.iter().map(|(path, _)| path.as_str()).collect(),
            known.iter().flat_map(HashMap::keys),
        );
        let old = |path| known.as_ref()?.get(path);
        let changed = files.iter().filter(|(path, stamp)| old(path) != Some(stamp));
        let changed: Vec<_> = changed.map(|(path, _)| path.as_str()).collect();
        for batch in changed.chunks(BATCH_FILES) {
            let analyses = self.analyse(batch);
            let mut state = self.write();
            for (path, analysis) in batch.iter().zip(analyses) {
                match analysis {
                    _ if state.open.contains(*path) => {}
                    Ok(analysis) => {
                        if known.is_some() && state.text(path) != Some(&analysis.file.text) {
                            state.note_edit(path);
                        }
                        state.insert(analysis);
                    }
                    Err(error) => {
                        state.remove(path);
                        warnings.push(format!("{path} is not searched: {error}"));
                    }
                }
            }
        }
        self.write().imports.resolve();
        *known = Some(files.into_iter().collect());
        warnings
    }

    /// Takes an editor's text for a file, in place of what is saved, until it is
    /// [closed](Self::close). The file counts as open, and as recently edited if the text is new.
    pub fn update(&self, path: impl AsRef<Path>, text: &str) -> Result<(), Error> {
        let (path, text) = (self.sendable_path(path.as_ref())?, normalized(text));
        let mut state = self.write();
        let is_same = state.text(&path).map(|old| old == text);
        let was_open = !state.open.insert(path.clone());
        if is_same.map_or(was_open, |is_same| !is_same) {
            state.note_edit(&path);
        }
        drop(state);
        if is_same != Some(true) {
            self.replace(&path, &text);
        }
        Ok(())
    }

    /// Goes back to a file's saved text.
    pub fn close(&self, path: impl AsRef<Path>) {
        let Ok(path) = self.sendable_path(path.as_ref()) else { return };
        self.write().open.remove(&path);
        match read(&self.root().join(&path), MAX_SOURCE_BYTES) {
            Ok(text) => self.replace(&path, &normalized(&text)),
            Err(_) => self.write().remove(&path),
        }
    }

    /// Changes a file's text, and nothing else that is known of it.
    pub(crate) fn replace(&self, path: &str, text: &str) {
        let text = if text.len() > MAX_SOURCE_BYTES { "" } else { text };
        let analysis = Analysis::of(path.into(), text.into());
        let mut state = self.write();
        state.insert(analysis);
        state.imports.resolve();
    }

    pub(crate) fn sendable_path(&self, path: &Path) -> Result<String, Error> {
        // What is indexed has been admitted, and to read the ignore files again takes a millisecond.
        let inside = path.strip_prefix(self.root()).unwrap_or(path).to_str();
        match inside.filter(|it| self.read().text(it).is_some()) {
            Some(known) => Ok(known.into()),
            None => self.0.sendable.sendable_path(path),
        }
    }

    pub(crate) fn root(&self) -> &Path {
        self.0.sendable.root()
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, State> {
        self.0.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.0.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn forget_all_but<'a>(&self, listed: &HashSet<&str>, known: impl Iterator<Item = &'a String>) {
        let state = self.read();
        let mut held: HashSet<&String> = known.collect();
        held.extend(
            state.by_language.values().flat_map(|language_index| language_index.files.keys()),
        );
        let is_unsaved = |path: &String| {
            state.open.contains(path) && self.0.sendable.sendable_path(path.as_ref()).is_ok()
        };
        let gone =
            held.into_iter().filter(|path| !listed.contains(path.as_str()) && !is_unsaved(path));
        let gone: Vec<_> = gone.cloned().collect();
        drop(state);
        gone.iter().for_each(|path| self.write().remove(path));
    }

    /// Reads and analyses files on all cores.
    fn analyse(&self, paths: &[&str]) -> Vec<std::io::Result<Analysis>> {
        let one = |path: &&str| {
            let text = read(&self.root().join(path), MAX_SOURCE_BYTES)?;
            Ok(Analysis::of((*path).into(), normalized(&text).into()))
        };
        let share = paths.len().div_ceil(thread::available_parallelism().map_or(1, usize::from));
        thread::scope(|scope| {
            let start =
                |paths| scope.spawn(move || <[_]>::iter(paths).map(one).collect::<Vec<_>>());
            let workers: Vec<_> = paths.chunks(share.max(1)).map(start).collect();
            let finish = |worker: thread::ScopedJoinHandle<'_, _>| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            workers.into_iter().flat_map(finish).collect()
        })
    }
}

impl State {
    pub(crate) fn index_for(&self, path: &str) -> Option<&LanguageIndex> {
        self.by_language.get(Language::of(path)?)
    }

    fn text(&self, path: &str) -> Option<&str> {
        Some(&self.index_for(path)?.files.get(path)?.file.text)
    }

    fn insert(&mut self, Analysis { file, window_terms, signature_terms, imports }: Analysis) {
        self.imports.set(&file.path, imports);
        if let Some(language) = Language::of(&file.path) {
            self.by_language.entry(language).or_default().insert(
                file,
                &window_terms,
                &signature_terms,
            );
        }
    }

    fn remove(&mut self, path: &str) {
        self.imports.remove(path);
        self.by_language.values_mut().for_each(|language_index| language_index.remove(path));
    }

    fn note_edit(&mut self, path: &str) {
        self.recent.retain(|it| it != path);
        self.recent.push_front(path.into());
        self.recent.truncate(RECENT_FILES);
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index").field("root", &self.root()).finish_non_exhaustive()
    }
}
