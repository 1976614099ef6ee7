//! What the targets share.

mod fenced;
mod mutate;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use fenced::Fenced;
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
