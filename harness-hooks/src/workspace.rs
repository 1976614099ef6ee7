//! Reading from a workspace, within limits.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use harness_core::workspace::{Flow, Visitor, Walk, WalkEntry, Workspace};

/// Entries looked at in one walk.
const MAX_ENTRIES: usize = 500_000;
/// How much of a file is read.
const MAX_BYTES: u64 = 4 << 20;

/// The start of a file, or `None` if it cannot be read.
pub(crate) async fn read_text(workspace: &dyn Workspace, path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&workspace.read(path, 0..MAX_BYTES).await.ok()?).into_owned())
}

/// What `inspect` finds in a walk, or `None` if the walk fails or is too long.
pub(crate) async fn collect<T: Send + 'static>(
    workspace: &dyn Workspace,
    walk: Walk,
    inspect: impl Fn(&dyn WalkEntry) -> (Flow, Option<T>) + Send + Sync + 'static,
) -> Option<Vec<T>> {
    let collector =
        Arc::new(Collector { inspect, seen: AtomicUsize::new(0), found: Mutex::default() });
    workspace.walk(walk, collector.clone()).await.ok()?;
    let found =
        std::mem::take(&mut *collector.found.lock().unwrap_or_else(PoisonError::into_inner));
    (collector.seen.load(Ordering::Relaxed) <= MAX_ENTRIES).then_some(found)
}

struct Collector<F, T> {
    inspect: F,
    seen: AtomicUsize,
    found: Mutex<Vec<T>>,
}

impl<F, T> Visitor for Collector<F, T>
where
    F: Fn(&dyn WalkEntry) -> (Flow, Option<T>) + Send + Sync + 'static,
    T: Send + 'static,
{
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        if self.seen.fetch_add(1, Ordering::Relaxed) >= MAX_ENTRIES {
            return Flow::Stop;
        }
        let (flow, found) = (self.inspect)(entry);
        if let Some(found) = found {
            self.found.lock().unwrap_or_else(PoisonError::into_inner).push(found);
        }
        flow
    }
}
