//! Undo, with a real loop and real commands.

mod changes;
mod coverage;
mod files;
mod interruptions;
mod messages;
mod other_writers;
mod recovery;
mod refusals;
mod runs;
mod storage;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness_core::model::Reply;
use harness_core::session::{Session, Sessions};
use harness_core::store::MemoryStore;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, LoopBuilder, Task};
use harness_tools::{Bash, Read, Snapshots, Undo, UndoError, UndoReport, Write};
use serde_json::json;
use tempfile::TempDir;

use crate::support::Project;

struct Fixture {
    project: Project,
    state: TempDir,
    store: MemoryStore,
    snapshots: Snapshots,
    session: Session,
}

impl Fixture {
    /// A project that the user has set up with `script`.
    async fn new(script: &str) -> Self {
        let (state, store) = (TempDir::new().unwrap(), MemoryStore::new());
        let session = Sessions::new(store.clone()).create("demo").await.unwrap();
        let fixture = Self {
            project: Project::new(),
            snapshots: Snapshots::new(state.path()),
            state,
            store,
            session,
        };
        fixture.user(script);
        fixture
    }

    fn with(self, change: impl FnOnce(Snapshots) -> Snapshots) -> Self {
        Self { snapshots: change(self.snapshots.clone()), ..self }
    }

    fn sessions(&self) -> Sessions {
        Sessions::new(self.store.clone())
    }

    /// Forgets all that is not in the log, as a new process has.
    async fn reopened(self) -> Self {
        let sessions = self.sessions();
        drop(self.session);
        let session = sessions.open("demo").await.unwrap();
        Self { session, snapshots: Snapshots::new(self.state.path()), ..self }
    }

    fn user(&self, script: &str) {
        shell(self.project.root(), script);
    }

    fn agent(&self, turns: impl IntoIterator<Item = Reply>) -> LoopBuilder {
        let model = ScriptedModel::new(turns).then(Reply::text("Done."));
        let agent = Loop::builder(model, AllowAll).workspace(self.project.workspace.clone());
        agent
            .tool(Bash::default())
            .tool(Read::default())
            .tool(Write::default())
            .hook(self.snapshots.clone())
    }

    fn task(&self) -> Task {
        Task::new("Go").session(&self.session)
    }

    async fn run(&self, turns: impl IntoIterator<Item = Reply>) {
        self.agent(turns).build().unwrap().run(self.task()).await.unwrap();
    }

    fn undo(&self) -> Undo {
        self.snapshots.undo(&self.session, &self.project.workspace)
    }

    async fn redo(&self, force: bool) -> Result<UndoReport, UndoError> {
        self.snapshots.redo(&self.session, &self.project.workspace, force).await
    }

    fn changed_files(&self) -> Vec<String> {
        names(&self.snapshots.changed_files(self.session.context()))
    }

    fn files(&self) -> BTreeMap<PathBuf, (u32, String)> {
        listing(self.project.root())
    }

    fn is_stored(&self, content: &str) -> bool {
        listing(self.state.path()).values().any(|(_, stored)| stored.contains(content))
    }
}

fn shell(folder: &Path, script: &str) {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
}

fn bash(command: &str) -> Reply {
    Reply::call("Bash", json!({ "command": command }))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("Write", json!({ "file_path": path, "content": content }))
}

fn read(path: &str) -> Reply {
    Reply::call("Read", json!({ "file_path": path }))
}

fn delegate(subagent: &str) -> Reply {
    Reply::call("Agent", json!({ "prompt": "Do it", "subagent_type": subagent }))
}

fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.to_string_lossy().into()).collect()
}

/// The type, mode and content of all that is below `folder`.
fn listing(folder: &Path) -> BTreeMap<PathBuf, (u32, String)> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let metadata = path.symlink_metadata().unwrap();
        let content = match () {
            () if metadata.is_symlink() => fs::read_link(&path).unwrap().display().to_string(),
            () if metadata.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
            () => String::new(),
        };
        if metadata.is_dir() {
            found.extend(listing(&path));
        }
        found.insert(path, (metadata.mode(), content));
    }
    found
}
