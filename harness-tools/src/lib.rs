#![doc = include_str!("../README.md")]

// Each tool, workspace and hook above has a module of its own. The file tools and the searches
// share `text`, `notebook`, `pattern` and `similar_paths`. `dialects` has the names that other
// products give the tools. Since the tools go through the run's `Workspace`, they work the same on
// a remote one. The exception is `undo`, which uses this machine's disk directly.

#[doc(hidden)]
pub mod __private;
mod agent;
pub mod ask;
mod bash;
mod dialects;
mod files;
#[cfg(unix)]
mod local;
#[cfg(all(feature = "mcp", unix))]
pub mod mcp;
mod notebook;
mod pattern;
#[cfg(feature = "pdf")]
pub mod pdf;
mod protect;
#[cfg(unix)]
mod remote;
#[cfg(all(feature = "sandbox", unix))]
mod sandbox;
mod search;
mod similar_paths;
mod text;
mod todo;
#[cfg(unix)]
mod undo;
#[cfg(feature = "web")]
pub mod web;

use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use agent::{Agent, AgentInput, Subagent};
pub use bash::{Bash, BashInput, EndedJobs};
pub use files::{
    ApplyPatch, ApplyPatchInput, Edit, EditInput, Preview, Read, ReadInput, Write, WriteInput,
};
#[cfg(unix)]
pub use local::LocalWorkspace;
pub use pattern::GlobError;
pub use protect::Protect;
#[cfg(unix)]
pub use remote::RemoteWorkspace;
#[cfg(all(feature = "sandbox", unix))]
pub use sandbox::{Sandbox, SandboxError};
pub use search::{Glob, GlobInput, Grep, GrepInput, OutputMode};
pub use todo::{Todo, TodoStatus, TodoWrite, TodoWriteInput};
#[cfg(unix)]
pub use undo::{Snapshots, Uncovered, UncoveredReason, Undo, UndoError, UndoReport};

/// Runs work that would hold up the other tasks on an async thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// A path as the model is shown it: from the root where it can be, and on one line.
fn display_path(path: &Path, root: &Path) -> String {
    let path = path.strip_prefix(root).unwrap_or(path);
    match path.to_str() {
        Some("") => ".".into(),
        Some(plain) if !plain.contains(char::is_control) => plain.into(),
        _ => format!("{path:?}"),
    }
}

/// Lists an enum's names in its schema, where documented variants would each get a subschema.
fn plain_enum(schema: &mut schemars::Schema) {
    let variants = schema.remove("oneOf").unwrap_or_default();
    let names = variants.as_array().into_iter().flatten().map(|variant| variant["const"].clone());
    schema.insert("enum".into(), names.collect());
    schema.insert("type".into(), "string".into());
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
