//! What the index keeps of one file.

use std::sync::Arc;

use harness_code::__private::{Function, Violation};
use harness_core::workspace::Metadata;

#[derive(Clone, Default)]
pub(super) struct IndexedFile {
    /// As it was just before it was read.
    pub(super) stamp: Option<Metadata>,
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
pub(super) struct FileChange {
    pub(super) path: String,
    pub(super) old: Option<Arc<IndexedFile>>,
}
