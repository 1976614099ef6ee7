//! A scratch project, and ways to ask the rules about a call in it.

use std::fs;
use std::path::PathBuf;

use harness_core::permission::{Decision, PermissionRequest};
use harness_core::testing::TestRun;
use harness_core::{Effects, Mode, PermissionPolicy};
use harness_hooks::Rules;
use harness_tools::LocalWorkspace;
use serde_json::json;
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DecisionKind {
    Allow,
    Ask,
    Deny,
}

pub(crate) fn kind_of(decision: &Decision) -> DecisionKind {
    match decision {
        Decision::Allow => DecisionKind::Allow,
        Decision::Ask { .. } => DecisionKind::Ask,
        _ => DecisionKind::Deny,
    }
}

pub(crate) fn reason(decision: &Decision) -> &str {
    match decision {
        Decision::Ask { reason, .. } | Decision::Deny { reason, .. } => reason,
        _ => "",
    }
}

pub(crate) fn rules(mode: Mode, allow: &[&str], ask: &[&str], deny: &[&str]) -> Rules {
    let rules = allow.iter().fold(Rules::new(mode), |rules, rule| rules.allow(rule).unwrap());
    let rules = ask.iter().fold(rules, |rules, rule| rules.ask(rule).unwrap());
    deny.iter().fold(rules, |rules, rule| rules.deny(rule).unwrap())
}

/// A scratch workspace, with a folder `outside` beside it.
pub(crate) struct Project {
    pub(crate) root: PathBuf,
    pub(crate) run: TestRun,
    _scratch: TempDir,
}

impl Project {
    pub(crate) fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let run = TestRun::builder().workspace(LocalWorkspace::new(&root).unwrap()).build();
        let project = Self { root, run, _scratch: scratch };
        for file in ["a.txt", ".env", "src/lib.rs", ".git/config", "../outside/note.txt"] {
            project.write(file, "text\n");
        }
        project
    }

    pub(crate) fn write(&self, path: &str, content: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.root.join(name)).unwrap();
    }

    pub(crate) async fn bash(&self, line: &str) -> PermissionRequest {
        let effects = Effects::none().runs(line, "");
        self.run.permission_request("Bash", json!({"command": line}), effects).await
    }

    pub(crate) async fn decide(&self, rules: &Rules, tool: &str, effects: Effects) -> DecisionKind {
        kind_of(&rules.decide(&self.run.permission_request(tool, json!({}), effects).await).await)
    }

    /// Judges each line, and runs none.
    pub(crate) async fn expect(&self, rules: &Rules, expected: DecisionKind, lines: &[&str]) {
        let mut wrong = Vec::new();
        for line in lines {
            let decision = rules.decide(&self.bash(line).await).await;
            if kind_of(&decision) != expected {
                wrong.push(format!("{line:?}: {decision:?}"));
            }
        }
        assert!(wrong.is_empty(), "expected {expected:?}:\n{}", wrong.join("\n"));
    }
}
