//! Memory: `MEMORY.md` for what lasts, and a file of notes for each day.
//!
//! It is plain Markdown, so people can read and edit it, and nothing is searched or ranked. The price
//! is that only so much is loaded: the start of `MEMORY.md`, and the newest notes.

mod folder;
mod tool;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use super::document::{Document, Tag};
use super::reader::Reader;

pub(super) use tool::MemoryTool;

const LASTING: &str = "MEMORY.md";
/// These bound each file, and the loaded part of all the dated notes together.
const MAX_LINES: usize = 200;
const MAX_BYTES: usize = 25_000;
const MAX_NOTE_CHARS: usize = 1_000;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// `MEMORY.md` and the recent dated notes, by file name.
type MemoryFiles = BTreeMap<String, String>;

/// What sessions leave for later ones. Clones share it.
#[derive(Clone, Debug)]
pub struct Memory(Arc<Storage>);

#[derive(Debug)]
enum Storage {
    Folder(PathBuf),
    Process(Mutex<MemoryFiles>),
}

impl Memory {
    /// Keeps it in `folder`, which is made on the first write. Processes can share one.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Storage::Folder(folder.into())))
    }

    /// Keeps it in this process, with no files, starting from the text of a `MEMORY.md`.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self::from_files([(LASTING.into(), text.into())])
    }

    /// The same, starting from what [`files`](Self::files) gave.
    pub fn from_files(files: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(Arc::new(Storage::Process(Mutex::new(files.into_iter().collect()))))
    }

    /// All that it holds outside the archive, by file name, for you to store. This blocks.
    pub fn files(&self) -> io::Result<BTreeMap<String, String>> {
        match &*self.0 {
            Storage::Folder(folder) => folder::read(folder),
            Storage::Process(files) => Ok(lock(files).clone()),
        }
    }

    /// What a new session is told, and the warnings.
    pub(super) fn load(&self) -> (Vec<Document>, Vec<String>) {
        let mut reader = Reader::default();
        let documents = match &*self.0 {
            Storage::Folder(folder) => read_only(folder, &mut reader),
            Storage::Process(files) => {
                capped(&lock(files), |name, text| Document::new(Tag::Memory, name, text))
            }
        };
        (documents, reader.warnings)
    }

    pub(super) fn archive(&self) -> io::Result<()> {
        match &*self.0 {
            Storage::Folder(folder) => folder::archive(folder),
            Storage::Process(_) => Ok(()),
        }
    }

    /// Changes the files with nobody else writing, and not at all if `change` fails.
    fn edit(&self, change: impl FnOnce(&mut MemoryFiles) -> io::Result<()>) -> io::Result<()> {
        match &*self.0 {
            Storage::Folder(folder) => folder::edit(folder, change),
            Storage::Process(files) => {
                let mut files = lock(files);
                let mut changed = files.clone();
                change(&mut changed).map(|()| *files = changed)
            }
        }
    }
}

fn lock(files: &Mutex<MemoryFiles>) -> MutexGuard<'_, MemoryFiles> {
    files.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The name of the notes of the day, in UTC, that `time` falls on.
fn notes_of(time: SystemTime) -> String {
    format!("{:.10}.md", humantime::format_rfc3339_seconds(time).to_string())
}

fn is_dated(name: &str) -> bool {
    let midnight = name.get(..10).map(|date| format!("{date}T00:00:00Z"));
    name.ends_with(".md") && midnight.is_some_and(|time| humantime::parse_rfc3339(&time).is_ok())
}

fn is_old(name: &str) -> bool {
    is_dated(name) && name[..10] < notes_of(SystemTime::now() - KEPT_FOR)[..10]
}

fn is_live(name: &str) -> bool {
    name == LASTING || is_dated(name) && !is_old(name)
}

/// What loads from the memory in `folder`, which is left as it is.
pub(super) fn read_only(folder: &Path, reader: &mut Reader) -> Vec<Document> {
    let mut files = MemoryFiles::new();
    for path in reader.list(folder) {
        if let Some(name) =
            path.file_name().and_then(|name| name.to_str()).filter(|name| is_live(name))
        {
            files.extend(reader.read(&path).map(|text| (name.into(), text)));
        }
    }
    capped(&files, |name, text| {
        Document::of_file(Tag::Memory, reader.display_path(&folder.join(name)), text)
    })
}

/// The start of `MEMORY.md`, then the newest notes, oldest first.
fn capped(files: &MemoryFiles, document: impl Fn(&str, String) -> Document) -> Vec<Document> {
    let (mut documents, mut limit) = (Vec::new(), LoadLimit::default());
    for (name, text) in files.iter().rev().filter(|(name, _)| *name != LASTING && is_live(name)) {
        let mut lines = limit.take(text.trim().lines().rev());
        if !lines.is_empty() {
            lines.extend(limit.is_reached.then_some("[Earlier notes are not loaded.]"));
            lines.reverse();
            documents.push(document(name, lines.join("\n")));
        }
    }
    if let Some(text) = files.get(LASTING).filter(|text| !text.trim().is_empty()) {
        let mut limit = LoadLimit::default();
        let mut lines = limit.take(text.trim().lines());
        lines.extend(limit.is_reached.then_some("[The rest of this file is not loaded.]"));
        documents.push(document(LASTING, lines.join("\n")));
    }
    documents.reverse();
    documents
}

#[derive(Default)]
struct LoadLimit {
    lines: usize,
    bytes: usize,
    is_reached: bool,
}

impl LoadLimit {
    fn take<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let fitting = |line: &'a str| {
            let left = MAX_BYTES.saturating_sub(self.bytes);
            (self.lines, self.bytes) = (self.lines + 1, self.bytes + line.len() + 1);
            self.is_reached = self.lines > MAX_LINES || self.bytes > MAX_BYTES;
            // One endless line still gives its start.
            (self.lines == 1 || !self.is_reached).then(|| &line[..line.floor_char_boundary(left)])
        };
        lines.map_while(fitting).collect()
    }
}
