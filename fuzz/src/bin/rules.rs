//! A rule on the first line, and a shell command on the rest. The command is judged, never run.
//!
//! Adding a rule to the deny list must not let through what was not allowed before.
#![no_main]

use std::sync::LazyLock;

use harness_core::permission::Decision;
use harness_core::testing::TestRun;
use harness_core::{Effects, Hook, Mode, PermissionPolicy};
use harness_fuzz::{Fenced, block_on, put, scratch};
use harness_hooks::{Guard, Guards, Rules};
use libfuzzer_sys::fuzz_target;
use serde_json::json;

static WORKSPACE: LazyLock<Fenced> = LazyLock::new(|| {
    for file in ["a.txt", ".env", "src/lib.rs", ".git/config", "../outside/note.txt"] {
        put(&format!("project/{file}"), "text\n");
    }
    Fenced::new(&scratch().join("project"))
});

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let rules = Rules::new(Mode::AcceptEdits).allow("Bash(git * main)").unwrap();
    rules.ask("Edit(src/**)").unwrap().deny("Read(.env)").unwrap().deny("Bash(curl *)").unwrap()
});

static GUARDS: LazyLock<Guards> = LazyLock::new(|| {
    let guards = [Guard::DestructiveCommands, Guard::SecretFiles, Guard::ConfigFiles];
    guards.into_iter().fold(Guards::new(), Guards::enable)
});

fuzz_target!(|text: &str| {
    let (rule, line) = text.split_once('\n').unwrap_or(("", text));
    block_on(judge(rule, line));
});

async fn judge(rule: &str, line: &str) {
    let run = TestRun::builder().workspace(WORKSPACE.clone()).build();
    let (input, effects) = (json!({"command": line}), Effects::none().runs(line, ""));
    let mut event = run.before_tool("Bash", input.clone(), effects.clone()).await;
    GUARDS.before_tool(&mut event).await.unwrap();

    let call = run.permission_request("Bash", input, effects).await;
    let verdict = RULES.judge(&call).await;
    let is_allowed = |decision: &Decision| matches!(decision, Decision::Allow);
    if let Ok(stricter) = RULES.clone().deny(rule) {
        assert!(is_allowed(verdict.decision()) || !is_allowed(&stricter.decide(&call).await));
    }
    if let Ok(looser) = RULES.clone().allow(rule) {
        let is_denied = |decision: &Decision| matches!(decision, Decision::Deny { .. });
        assert_eq!(is_denied(verdict.decision()), is_denied(&looser.decide(&call).await));
    }
    for offered in verdict.rules_to_remember() {
        Rules::new(Mode::Default).allow(offered).unwrap();
    }
}
