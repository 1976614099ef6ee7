//! The writes that this process has begun. A cancelled call is dropped while its write goes on, on
//! a blocking thread, so whoever records what a turn did must wait for that.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::lock;

static WRITES: Mutex<Vec<Weak<PathBuf>>> = Mutex::new(Vec::new());

/// The write is in flight until what this gives is dropped.
pub(crate) fn begin(path: PathBuf) -> Arc<PathBuf> {
    let (write, mut writes) = (Arc::new(path), lock(&WRITES));
    writes.retain(|write| write.strong_count() > 0);
    writes.push(Arc::downgrade(&write));
    write
}

/// Blocks until the writes that have begun under `folders` are over, or `gives_up`.
pub(crate) fn wait(folders: &[&Path], gives_up: impl Fn() -> bool) {
    let mut writes = lock(&WRITES).clone();
    writes.retain(|write| {
        // A link may lead a write there.
        let path = write.upgrade().and_then(|path| super::resolve::resolve(&path).ok());
        path.is_some_and(|path| folders.iter().any(|folder| path.starts_with(folder)))
    });
    while writes.iter().any(|write| write.strong_count() > 0) && !gives_up() {
        std::thread::sleep(Duration::from_millis(2));
    }
}
