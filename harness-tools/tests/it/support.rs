//! A scratch folder with a session in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use harness_core::testing::TestRun;
use harness_core::workspace::Workspace;
use harness_core::{PermissionPolicy, Tool, ToolOutput};
use harness_tools::LocalWorkspace;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Project {
    pub(crate) run: TestRun,
    pub(crate) workspace: LocalWorkspace,
    folder: Arc<TempDir>,
}

impl Project {
    pub(crate) fn new() -> Self {
        Self::in_folder(Arc::new(TempDir::new().unwrap()))
    }

    pub(crate) fn another_session(&self) -> Self {
        Self::in_folder(self.folder.clone())
    }

    fn in_folder(folder: Arc<TempDir>) -> Self {
        let workspace = LocalWorkspace::new(folder.path()).unwrap();
        Self { run: TestRun::builder().workspace(workspace.clone()).build(), workspace, folder }
    }

    pub(crate) fn with_policy(self, policy: impl PermissionPolicy) -> Self {
        Self {
            run: TestRun::builder().workspace(self.workspace.clone()).policy(policy).build(),
            ..self
        }
    }

    pub(crate) fn root(&self) -> &Path {
        self.workspace.root()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(crate) fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub(crate) async fn output(&self, tool: impl Tool, input: Value) -> Result<ToolOutput, String> {
        self.run.call(tool, input).await.map_err(|error| error.to_string())
    }

    pub(crate) async fn call(&self, tool: impl Tool, input: Value) -> Result<String, String> {
        self.output(tool, input).await.map(|output| output.text().into())
    }

    pub(crate) async fn ok(&self, tool: impl Tool, input: Value) -> String {
        self.call(tool, input).await.unwrap()
    }

    pub(crate) async fn err(&self, tool: impl Tool, input: Value) -> String {
        self.call(tool, input).await.unwrap_err()
    }

    /// Each of these files holds the id of a process.
    pub(crate) async fn wait_for_death_of(&self, files: &[&str]) {
        for file in files {
            let id: u32 = self.text(file).trim().parse().unwrap();
            until(|| !is_alive(id)).await;
        }
    }
}

/// An orphan stays a zombie where nothing reaps it.
fn is_alive(id: u32) -> bool {
    if cfg!(target_os = "linux") {
        return fs::read_to_string(format!("/proc/{id}/stat"))
            .is_ok_and(|stat| !stat.contains(") Z "));
    }
    std::process::Command::new("kill")
        .args(["-0", &id.to_string()])
        .output()
        .unwrap()
        .status
        .success()
}

pub(crate) async fn until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}

pub(crate) fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
