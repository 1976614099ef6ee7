//! What the targets share.

mod fenced;
mod mutate;
pub mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use fenced::Fenced;
use harness_core::{EventKind, Outcome, Run};
pub use mutate::mutate_json;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = std::env::var_os("FUZZ_SCRATCH").expect("start this with fuzz/run");
    fs::canonicalize(folder).unwrap()
});

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

/// A folder that is removed when fuzzing ends.
pub fn scratch() -> &'static Path {
    &SCRATCH
}

/// Writes a file under [`scratch`].
pub fn put(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = scratch().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

/// What a run told its reader, and how it ended, even if it failed.
pub async fn follow(mut run: Run) -> (Vec<EventKind>, Outcome) {
    let mut events = Vec::new();
    while let Some(event) = run.next().await {
        events.push(event.kind);
    }
    (events, run.await.unwrap_or_else(|error| error.into_outcome()))
}
