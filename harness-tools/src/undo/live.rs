//! What is known of a session's snapshots in this process only.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use harness_core::SessionId;

use super::changes::Changes;
use super::objects::Id;

#[derive(Default)]
pub(super) struct LiveState {
    /// Held while the session's snapshots change, even by work that was abandoned.
    pub(super) busy: Arc<tokio::sync::Mutex<()>>,
    pub(super) run: Mutex<RunState>,
}

/// The session's current or latest run.
#[derive(Default)]
pub(super) struct RunState {
    pub(super) root: PathBuf,
    pub(super) changes: Changes,
    /// The span that this run opened.
    pub(super) open: Option<Id>,
    /// The calls that may be changing files, each with its session.
    pub(super) writers: HashSet<(SessionId, String)>,
    pub(super) written_outside: Vec<PathBuf>,
    pub(super) over_limit: bool,
    pub(super) used_storage: Option<Id>,
    /// The log's position at the start. Only a task's own prompt comes before it moves.
    pub(super) started_at: u64,
}
