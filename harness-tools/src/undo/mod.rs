//! Undo by turn or by message, of files and conversation.
//!
//! To record, the [`hook`] has the [`recorder`] capture what a turn's calls may change in a
//! [`span`], and reduce that to [`changes`] once they have run. The session's log lists the turns
//! ([`state`]). The content is in the workspace's [`storage`], until a [`sweep`] removes it.
//!
//! To undo, a [`request`] becomes an [`operation`], which [`restore`]s the files, keeps a
//! [`backup`] of those that it replaces, and rewinds the log.
//!
//! Files are copied to a folder of our own and not to git, so undo needs no repository and covers
//! what commands change. The price is a scan of the workspace before and after each turn whose
//! commands may write. Ignored and very large files are left out of that scan, and the report names
//! them.

mod backup;
mod changes;
mod claims;
mod hook;
mod ignore_rules;
mod last_copy;
mod live;
mod objects;
mod operation;
mod recorder;
mod report;
mod request;
mod restore;
mod scan;
pub(crate) mod session_changes;
mod span;
mod state;
mod storage;
mod sweep;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use harness_core::SessionId;
use harness_core::session::{Session, SessionContext};
use harness_core::workspace::Workspace;

pub use report::{Uncovered, UncoveredReason, UndoError, UndoReport};
pub use request::Undo;

use crate::{blocking, lock};
use live::LiveState;

/// A hook that records what each turn does to the workspace, so that it can be undone.
///
/// It covers what commands change too, needs no git repository and never touches one. It works on
/// this machine's filesystem directly, so the workspace must be a local folder. A run that has no
/// stored session is not recorded. Clones are cheap.
///
/// ```
/// use harness_core::model::Reply;
/// use harness_core::testing::ScriptedModel;
/// use harness_core::{AllowAll, Loop, Task};
/// use harness_tools::{Bash, LocalWorkspace, Snapshots};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), harness_core::BoxError> {
/// # let (project, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
/// # let (project, state) = (project.path(), state.path());
/// # let model = ScriptedModel::new([Reply::call("Bash", r#"{"command": "touch notes.txt"}"#), Reply::text("Done.")]);
/// let (workspace, snapshots) = (LocalWorkspace::new(project)?, Snapshots::new(state));
/// let agent = Loop::builder(model, AllowAll)
///     .workspace(workspace.clone())
///     .tool(Bash::default())
///     .hook(snapshots.clone())
///     .build()?;
///
/// let session = agent.sessions().create("demo").await?;
/// agent.run(Task::new("Start some notes").session(&session)).await?;
///
/// let report = snapshots.undo(&session, &workspace).await?;
/// assert_eq!(report.to_string(), "removed notes.txt");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Snapshots(Arc<Settings>);

#[derive(Clone, Debug)]
struct Settings {
    folder: PathBuf,
    max_file_bytes: u64,
    max_total_bytes: u64,
    keep_turns: usize,
    keep_for: Duration,
}

impl Settings {
    fn snapshots_folder(&self) -> PathBuf {
        self.folder.join("snapshots")
    }
}

impl Snapshots {
    /// Keeps snapshots under `state_folder/snapshots`, private to their owner.
    ///
    /// If the state folder lies in a workspace, all of it is left out of that workspace's snapshots.
    /// Keep the session store in it too, so that an undo never meets a session's own log.
    pub fn new(state_folder: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Settings {
            folder: state_folder.into(),
            max_file_bytes: 32 << 20,
            max_total_bytes: 2 << 30,
            keep_turns: 100,
            keep_for: Duration::from_secs(30 * 24 * 60 * 60),
        }))
    }

    /// Leaves out files that are larger than this. The default is 32 MiB.
    pub fn max_file_bytes(self, bytes: u64) -> Self {
        self.with(|settings| settings.max_file_bytes = bytes)
    }

    /// Warns, and covers only the files that calls declare, in a workspace whose files come to more
    /// than this. The default is 2 GiB.
    pub fn max_total_bytes(self, bytes: u64) -> Self {
        self.with(|settings| settings.max_total_bytes = bytes)
    }

    /// Keeps this many of a session's turns, and at least one. The default is 100.
    pub fn keep_turns(self, turns: usize) -> Self {
        self.with(|settings| settings.keep_turns = turns.max(1))
    }

    /// Keeps a session's turns for this long after its last, and what an undo replaced for this
    /// long after that undo. The default is 30 days.
    pub fn keep_for(self, time: Duration) -> Self {
        self.with(|settings| settings.keep_for = time)
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Once awaited, puts files and conversation back as they were before the last turn that
    /// changed files. No run may be using the session.
    ///
    /// If the last undo was cut short, this finishes that one and goes no further.
    pub fn undo(&self, session: &Session, workspace: &(impl Workspace + ?Sized)) -> Undo {
        Undo::new(self, session, workspace.root())
    }

    /// Takes the last undo back, and when called again the one before it. This is possible until the
    /// model next replies. Without `force`, it refuses if any of those files has changed since.
    pub async fn redo(
        &self,
        session: &Session,
        workspace: &(impl Workspace + ?Sized),
        force: bool,
    ) -> Result<UndoReport, UndoError> {
        request::redo(self, session, workspace.root(), force).await
    }

    /// The files and links that the session's current or latest run changed, added or removed:
    /// sorted, and from the workspace's root. It is empty once the session has been closed.
    ///
    /// Use this to learn all that changed. `Guards::edited_files` in `harness-hooks` needs no
    /// snapshots, but knows only of the writes that a call declares or a command line shows.
    pub fn changed_files(&self, session: &SessionContext) -> Vec<PathBuf> {
        let live = session.live::<LiveState>();
        let run = lock(&live.run);
        run.changes.changed_files(&run.root)
    }

    /// Lets a fork undo its parent's turns for as long as it keeps them, whatever becomes of the
    /// parent. Call it after [`Sessions::fork`](harness_core::session::Sessions::fork).
    pub async fn fork(&self, from: &SessionId, to: &SessionId) -> Result<(), UndoError> {
        let (from, to) = (from.clone(), to.clone());
        self.on_disk(move |settings| Ok(storage::fork(settings, &from, &to)?)).await
    }

    /// Removes all that only this session kept. Call it after
    /// [`Sessions::delete`](harness_core::session::Sessions::delete), which checks the owner.
    pub async fn forget(&self, session: &SessionId) -> Result<(), UndoError> {
        let session = session.clone();
        self.on_disk(move |settings| Ok(sweep::forget(settings, &session)?)).await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Settings) -> Result<T, UndoError> + Send + 'static,
    ) -> Result<T, UndoError> {
        let settings = self.0.clone();
        blocking(move || work(&settings)).await?
    }
}
