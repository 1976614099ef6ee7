//! Suggests paths that exist for one that does not.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::ToolContext;
use harness_core::workspace::{FileKind, Flow, Visitor, Walk, WalkEntry};
use similar::TextDiff;

use crate::{display_path, lock};

const SUGGESTIONS: usize = 3;
/// The most that each of the two walks looks at.
const MAX_ENTRIES: usize = 100_000;
const MAX_TIME: Duration = Duration::from_secs(2);
/// How alike two names in one folder must be.
const MIN_SIMILARITY: f32 = 0.8;
/// Nobody has allowed a folder outside the workspace to be listed.
const MIN_SIMILARITY_OUTSIDE: f32 = 0.95;

/// What to add to an error about `path`: a sentence with near paths, if it is missing and has some.
pub(crate) async fn suggest(path: &Path, context: &ToolContext) -> String {
    let similar = find(path, context).await.unwrap_or_default();
    if similar.is_empty() {
        String::new()
    } else {
        format!(". Did you mean {}?", similar.join(" or "))
    }
}

async fn find(path: &Path, context: &ToolContext) -> Option<Vec<String>> {
    let workspace = context.workspace().ok()?;
    workspace.metadata(path).await.err().filter(|error| error.kind() == ErrorKind::NotFound)?;
    let wanted = workspace.resolve(path).await.ok()?;
    let search = Arc::new(Search {
        name: normalized(wanted.file_name()?),
        min_similarity: if workspace.contains(&wanted) {
            MIN_SIMILARITY
        } else {
            MIN_SIMILARITY_OUTSIDE
        },
        context: context.clone(),
        visited: AtomicUsize::new(0),
        found: Mutex::default(),
        wanted,
    });
    // Its own folder may be ignored, or outside the workspace.
    let beside = Walk::new(search.wanted.parent()?);
    let anywhere = Walk::new(workspace.root()).skip_ignored();
    let visitors: [Arc<dyn Visitor>; 2] = [Arc::new(OneFolder(search.clone())), search.clone()];
    for (walk, visitor) in [beside, anywhere].into_iter().zip(visitors) {
        search.visited.store(0, Relaxed);
        // A walk that fails or is cut short leaves fewer suggestions, and no more.
        let _ = tokio::time::timeout(MAX_TIME, workspace.walk(walk, visitor)).await;
    }
    let mut found = std::mem::take(&mut *lock(&search.found));
    found.sort_by(|(a, a_path), (b, b_path)| b.total_cmp(a).then(a_path.cmp(b_path)));
    found.dedup();
    let best = found.iter().take(SUGGESTIONS);
    Some(best.map(|(_, path)| with_escapes(&display_path(path, workspace.root()))).collect())
}

struct Search {
    wanted: PathBuf,
    name: String,
    min_similarity: f32,
    context: ToolContext,
    visited: AtomicUsize,
    found: Mutex<Vec<(f32, PathBuf)>>,
}

impl Search {
    /// The same name beside it comes first, then the same name elsewhere, then a similar one beside it.
    fn score(&self, path: &Path) -> Option<f32> {
        let name = normalized(path.file_name()?);
        let is_beside = path.parent() == self.wanted.parent();
        if name == self.name {
            let shared = |path: &Path| {
                path.iter().filter(|it| self.wanted.iter().any(|own| own == *it)).count()
            };
            let closeness = shared(path) as f32 / path.iter().count() as f32;
            return Some(if is_beside { 3.0 } else { 1.0 + closeness });
        }
        if !is_beside {
            return None;
        }
        let has_same_stem =
            self.min_similarity == MIN_SIMILARITY && path.file_stem() == self.wanted.file_stem();
        let ratio = TextDiff::from_chars(&name, &self.name).ratio();
        (has_same_stem || ratio >= self.min_similarity).then_some(ratio)
    }
}

impl Visitor for Search {
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        if let Some(score) = self.score(entry.path())
            && self.context.may_read(entry.path())
        {
            lock(&self.found).push((score, entry.path().into()));
        }
        if self.visited.fetch_add(1, Relaxed) < MAX_ENTRIES { Flow::Continue } else { Flow::Stop }
    }
}

/// Searches the missing path's folder, and nothing below it.
struct OneFolder(Arc<Search>);

impl Visitor for OneFolder {
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        if Some(entry.path()) == self.0.wanted.parent() {
            return Flow::Continue;
        }
        match self.0.visit(entry) {
            Flow::Continue if entry.kind() == FileKind::Directory => Flow::Skip,
            flow => flow,
        }
    }
}

/// A name without what is easily typed otherwise: case, and the kinds of spaces, dashes and quotes.
fn normalized(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase().chars().map(crate::text::as_typed).collect()
}

/// A model cannot copy a character that it cannot tell from another, so such a one is escaped.
fn with_escapes(path: &str) -> String {
    let is_hidden = |c: char| c != ' ' && c.is_whitespace() || ('\u{300}'..='\u{36f}').contains(&c);
    let escaped =
        |c: char| if is_hidden(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    match path.contains(is_hidden) {
        true => format!("{path} (in JSON \"{}\")", path.chars().map(escaped).collect::<String>()),
        false => path.into(),
    }
}
