//! Modes, policies and approvers.

use std::os::unix::fs::symlink;

use harness_core::permission::{Approval, Decision, PermissionRequest};

use crate::folder::Folder;
use crate::support::*;

/// A workspace beside a folder `outside`, which its `out` and `dangling` lead to.
fn workspace() -> (tempfile::TempDir, Folder) {
    let top = tempfile::tempdir().unwrap();
    for folder in ["work/src", "outside/deep"] {
        std::fs::create_dir_all(top.path().join(folder)).unwrap();
    }
    for (link, target) in [("out", "../outside"), ("dangling", "../outside/new"), ("in", "src")] {
        symlink(target, top.path().join("work").join(link)).unwrap();
    }
    let workspace = Folder::new(top.path().join("work"));
    (top, workspace)
}

async fn verdict(mode: Mode, how: &str, path: &str) -> &'static str {
    let (_top, workspace) = workspace();
    let rig = Rig::new([acts([json!({"say": "ran", how: path})]), done()]);
    let agent =
        rig.under(mode).workspace(workspace).approver(async |_| Approval::deny("was asked"));
    go(agent).await;
    match (rig.ran.lines().len(), mentions(&rig.sent(), "was asked")) {
        (0, 0) => "deny",
        (0, _) => "ask",
        _ => "run",
    }
}

#[tokio::test]
async fn each_mode_goes_by_what_a_call_touches() {
    for (mode, expected) in [
        (Mode::Default, "run ask ask ask ask"),
        (Mode::AcceptEdits, "run ask run ask ask"),
        (Mode::Plan, "run ask deny deny ask"),
        (Mode::DontAsk, "run deny deny deny deny"),
        (Mode::BypassPermissions, "run run run run run"),
    ] {
        let mut verdicts = Vec::new();
        for (how, path) in [
            ("reads", "a"),
            ("reads", "../a"),
            ("writes", "a"),
            ("writes", "../a"),
            ("unknown", ""),
        ] {
            verdicts.push(verdict(mode, how, path).await);
        }
        assert_eq!(verdicts.join(" "), expected, "{mode}");
    }
}

#[tokio::test]
async fn inside_is_judged_after_resolving_dots_and_symlinks() {
    for path in ["src/../a", "in/a", "../work/a", "out/../work/a", "new/folder/a"] {
        assert_eq!(verdict(Mode::AcceptEdits, "writes", path).await, "run", "{path}");
    }
    for path in ["src/../../a", "out/a", "out/../a", "dangling", "../work2/a", "new/../out/a"] {
        assert_ne!(verdict(Mode::AcceptEdits, "writes", path).await, "run", "{path}");
    }
}

#[tokio::test]
async fn a_symlink_made_by_an_earlier_call_of_the_reply_is_seen() {
    for path in ["link/a", "link/../a", "in/../link/../a"] {
        let (_top, workspace) = workspace();
        let link = tool_fn("link", "Links.", async |(), context| {
            symlink("../outside/deep", context.workspace()?.root().join("link"))?;
            Ok("linked".into())
        });
        let rig = Rig::new([
            Reply::call("link", "{}").and_call("act", json!({"say": "a", "writes": path})),
            done(),
        ]);
        let link = link.with_effects(|_| Effects::none().writes("link"));
        go(rig.under(Mode::AcceptEdits).workspace(workspace).tool(link)).await;
        assert_eq!(statuses(&rig.sent()), [Done, Denied], "{path}");
    }
}

/// Asks about every call, unless it says something that the policy dislikes.
struct AsksOrDenies;

#[async_trait]
impl PermissionPolicy for AsksOrDenies {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        match call.input()["say"].as_str().unwrap() {
            "forbidden" => Decision::deny("forbidden"),
            "panic" => panic!("boom"),
            "hang" => std::future::pending().await,
            _ => Decision::ask("sure?"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_clear_yes_lets_a_call_run() {
    let approver = async |call: PermissionRequest| match call.input()["say"].as_str().unwrap() {
        "no" => Approval::deny("I would rather not"),
        "edit" => Approval::Edit(json!({"say": "edited"})),
        "edit to forbidden" => Approval::Edit(json!({"say": "forbidden"})),
        "edit to unfit" => Approval::Edit(json!({})),
        "approver panics" => panic!("boom"),
        "approver hangs" => std::future::pending().await,
        _ => Approval::Approve,
    };
    let says = [
        "yes",
        "no",
        "edit",
        "edit to forbidden",
        "edit to unfit",
        "approver panics",
        "approver hangs",
        "forbidden",
        "panic",
        "hang",
    ];
    let rig = Rig::new([acts(says.map(|say| json!({"say": say}))), done()]);
    go(rig.under(AsksOrDenies).approver(approver)).await;
    assert_eq!(rig.ran.lines(), ["yes", "edited"]);
    assert_eq!(
        statuses(&rig.sent()),
        [Done, Denied, Done, Denied, Invalid, Denied, Denied, Denied, Denied, Denied]
    );
    assert_eq!(
        (mentions(&rig.sent(), "rather not"), mentions(&rig.sent(), "The user edited")),
        (1, 1)
    );

    let nobody = Rig::new([act("yes"), done()]);
    go(nobody.under(AsksOrDenies)).await;
    assert_eq!(statuses(&nobody.sent()), [Denied]);
}
