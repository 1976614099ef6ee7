//! The Glob and Grep tools, which share one walk and one way of paging their results.
//!
//! Grep compiles a [`query`], counts the matches of every file on all cores, and then takes an
//! [`excerpt`] only of the files on the page.
//!
//! Results are sorted by path, so that pages join up. The price is that every search goes through
//! the whole tree, even for its first page.

mod cache;
mod excerpt;
mod glob;
mod grep;
mod literals;
mod query;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use harness_core::workspace::{FileKind, Flow, Visitor, Walk, WalkEntry};
use harness_core::{ToolContext, ToolError};

pub use glob::{Glob, GlobInput};
pub use grep::{Grep, GrepInput, OutputMode};

use crate::text::{PAGE_BYTES, count};
use crate::{display_path, lock, similar_paths};

const DEFAULT_RESULTS: usize = 250;
/// All the paths are held in memory to be sorted.
const MAX_FILES: usize = 1_000_000;

/// What a search looks for. Its methods run on the walk's threads.
trait Finder: Send + Sync + 'static {
    fn enters(&self, _folder: &Path) -> bool {
        true
    }

    /// Texts of which a file that matches has one, if there are any such.
    fn texts(&self) -> Vec<String> {
        Vec::new()
    }

    fn considers(&self, file: &dyn WalkEntry) -> bool;

    /// How many matches a file holds.
    fn matches(&self, _file: &dyn WalkEntry) -> io::Result<usize> {
        Ok(1)
    }
}

/// The files that hold matches, in order, and how many each holds.
struct Found {
    files: Vec<(PathBuf, usize)>,
    /// What could not be searched, as a line to put after the results.
    note: String,
}

/// What is at the path that a call names. If nothing is, the error suggests similar paths.
async fn kind_of(path: &Path, context: &ToolContext) -> Result<FileKind, ToolError> {
    let workspace = context.workspace()?;
    match workspace.metadata(path).await {
        Ok(found) => Ok(found.kind),
        Err(error) => {
            let similar = similar_paths::suggest(path, context).await;
            Err(cannot_search(path, workspace.root(), format!("{error}{similar}")))
        }
    }
}

fn cannot_search(path: &Path, root: &Path, cause: impl Display) -> ToolError {
    format!("cannot search {}: {cause}", display_path(path, root)).into()
}

/// Searches the files below a resolved path that are neither ignored nor denied by the policy.
async fn find(
    start: &Path,
    finder: Arc<dyn Finder>,
    context: &ToolContext,
) -> Result<Found, ToolError> {
    let workspace = context.workspace()?;
    let mut walk = Walk::new(start).skip_ignored();
    walk.containing = finder.texts();
    let search = Arc::new(Search {
        finder,
        context: context.clone(),
        files: Mutex::default(),
        failures: AtomicUsize::new(0),
        first_failure: Mutex::default(),
    });
    let walked = workspace.walk(walk, search.clone()).await;
    walked.map_err(|error| cannot_search(start, workspace.root(), error))?;

    let mut files = std::mem::take(&mut *lock(&search.files));
    if files.len() > MAX_FILES {
        return Err(format!("over {MAX_FILES} files match. Narrow the search").into());
    }
    files.sort_unstable_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
    let note = lock(&search.first_failure).take().map(|(path, error)| {
        let failures = count(search.failures.load(Relaxed), "path");
        format!(
            "\n[{failures} could not be searched, such as {}: {error}]",
            display_path(&path, workspace.root())
        )
    });
    Ok(Found { files, note: note.unwrap_or_default() })
}

struct Search {
    finder: Arc<dyn Finder>,
    context: ToolContext,
    files: Mutex<Vec<(PathBuf, usize)>>,
    failures: AtomicUsize,
    first_failure: Mutex<Option<(PathBuf, io::Error)>>,
}

impl Visitor for Search {
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        let path = entry.path();
        if entry.kind() == FileKind::Directory {
            return if self.finder.enters(path) { Flow::Continue } else { Flow::Skip };
        }
        if !self.finder.considers(entry) || !self.context.may_read(path) {
            return Flow::Continue;
        }
        match self.finder.matches(entry) {
            Ok(0) => {}
            Ok(matches) => {
                let mut files = lock(&self.files);
                files.push((path.into(), matches));
                if files.len() > MAX_FILES {
                    return Flow::Stop;
                }
            }
            Err(error) => self.unreadable(path, error),
        }
        Flow::Continue
    }

    fn unreadable(&self, path: &Path, error: io::Error) {
        if error.kind() == io::ErrorKind::NotFound || !self.context.may_read(path) {
            return;
        }
        self.failures.fetch_add(1, Relaxed);
        let mut first = lock(&self.first_failure);
        if first.as_ref().is_none_or(|(first, _)| path < first.as_path()) {
            *first = Some((path.into(), error));
        }
    }
}

/// One page of results.
#[derive(Default)]
struct Results {
    offset: usize,
    limit: usize,
    shown: usize,
    text: String,
}

impl Results {
    /// A limit of 0 asks for as many as fit.
    fn new(offset: Option<usize>, limit: Option<usize>) -> Self {
        let limit = if limit == Some(0) { usize::MAX } else { limit.unwrap_or(DEFAULT_RESULTS) };
        Self { offset: offset.unwrap_or(0), limit, ..Self::default() }
    }

    fn has_space(&self) -> bool {
        self.text.len() < PAGE_BYTES - 2_000
    }

    fn is_full(&self) -> bool {
        self.shown >= self.limit || (self.shown > 0 && !self.has_space())
    }

    fn push_line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    /// Fills the page with results of one line each.
    fn list(&mut self, files: &[(PathBuf, usize)], line: impl Fn(&Path, usize) -> String) {
        for (path, matches) in files.iter().skip(self.offset) {
            if self.is_full() {
                break;
            }
            self.push_line(&line(path, *matches));
            self.shown += 1;
        }
    }

    fn finish(mut self, total: usize) -> String {
        let next = self.offset + self.shown;
        match self.shown {
            0 if total == 0 => "No matches.".into(),
            0 => format!(
                "[offset {} is past the end: {} in all]",
                self.offset,
                count(total, "result")
            ),
            _ if next < total => {
                format!(
                    "{}[results {}-{next} of {total}: continue with offset={next}]",
                    self.text,
                    self.offset + 1
                )
            }
            _ => {
                self.text.pop();
                self.text
            }
        }
    }
}
