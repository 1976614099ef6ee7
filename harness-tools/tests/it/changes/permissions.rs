//! Hooks, the policy and the approver see each change as the Edit or the Write that it amounts to.

use harness_core::message::CallStatus::{Denied, Done, Failed, Invalid};
use harness_core::permission::{Approval, Pause, PermissionRequest};
use harness_core::session::Answer;
use harness_core::{Status, Task};
use serde_json::{Value, json};

use super::{patch, patch_text, project_with, tree};
use crate::gate::{BeforeToolFn, Call, CallLog, LastResult, last_of};

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"file_path": path, "old_string": old, "new_string": new})
}

fn heredoc(opening: &str, body: &str) -> String {
    format!("apply_patch <<{opening}\n{}\nEOF", patch_text(body))
}

/// The ways to change "1" to "one" in `a`, and then "2" to "two" in `second`.
fn every_form(second: &str) -> [Call; 3] {
    let body = format!("*** Update File: a\n-1\n+one\n*** Update File: {second}\n-2\n+two");
    let edits = json!([{"old_string": "1\n", "new_string": "one\n"}, edit(second, "2\n", "two\n")]);
    [
        ("apply_patch", patch(&body)),
        ("Bash", json!({"command": heredoc("'EOF'", &body)})),
        ("Edit", json!({"file_path": "a", "edits": edits})),
    ]
}

#[tokio::test]
async fn each_change_is_shown_as_an_edit_or_a_write() {
    let project = project_with(&[("a", "f\nx\ng\nx\n"), ("b", "b\n"), ("c", "c\nd\n")]);
    let body = "*** Update File: a\n@@ g\n-x\n+y\n*** Add File: n\n+n\n*** Delete File: b\n\
                *** Update File: c\n*** Move to: m\n-d\n+e";
    let (last, log) = project.make([("apply_patch", json!({"patch": patch_text(body)}))]).await;
    last.is(Done, &[]);
    let parts = json!([
        ["Edit", edit("a", "g\nx\n", "g\ny\n")],
        ["Write", {"file_path": "n", "content": "n\n"}],
        ["Write", {"file_path": "b", "content": "", "delete": true}],
        ["Write", {"file_path": "m", "content": "c\ne\n", "moved_from": "c"}],
        ["Write", {"file_path": "c", "content": "", "delete": true}],
    ]);
    for whom in ["before", "policy", "after"] {
        assert_eq!(log.by(whom), parts);
    }
    for call in every_form("b") {
        let (_, log) = project_with(&[("a", "1\n"), ("b", "2\n")]).make([call]).await;
        let parts =
            json!([["Edit", edit("a", "1\n", "one\n")], ["Edit", edit("b", "2\n", "two\n")]]);
        assert_eq!(
            [log.by("before"), log.by("policy"), log.by("after")],
            [(); 3].map(|()| parts.clone())
        );
    }
}

#[tokio::test]
async fn one_denial_stops_all_of_it_and_tells_nothing_of_the_file() {
    for call in every_form("denied") {
        let project = project_with(&[("a", "1\n"), ("denied", "secret 2\n")]);
        let (last, log) = project.make([call]).await;
        last.is(Denied, &["denied", "None of the call's 2 changes"]);
        assert!(!last.text.contains("secret") && log.by("after") == json!([]));
        assert_eq!(project.text("a"), "1\n");
    }
}

fn shout() -> BeforeToolFn {
    BeforeToolFn(|call| {
        let mut input = call.input().clone();
        for field in ["new_string", "content"] {
            if let Some(Value::String(text)) = input.get_mut(field) {
                *text = format!("{}!\n", text.trim_end());
            }
        }
        call.set_input(input);
    })
}

#[tokio::test]
async fn what_a_hook_rewrites_is_judged_and_made() {
    for call in every_form("b") {
        let (project, log) = (project_with(&[("a", "1\n"), ("b", "2\n")]), CallLog::default());
        last_of(project.agent(&log, [call]).hook(shout()).hook(log.clone())).await.is(Done, &[]);
        assert_eq!([project.text("a"), project.text("b")], ["one!\n", "two!\n"]);
        for whom in ["before", "policy", "after"] {
            assert_eq!(log.by(whom)[1], json!(["Edit", edit("b", "2\n", "two!\n")]));
        }
    }
    let (project, log) = (project_with(&[("a", "1\n")]), CallLog::default());
    let moved = [("apply_patch", patch("*** Update File: a\n*** Move to: b"))];
    last_of(project.agent(&log, moved).hook(shout())).await.is(Done, &[]);
    assert_eq!(tree(&project), tree(&project_with(&[("b", "1!\n")])));

    let add = || [("apply_patch", patch("*** Add File: c\n+c"))];
    let redirect =
        BeforeToolFn(|call| call.set_input(json!({"file_path": "denied", "content": ""})));
    last_of(project.agent(&log, add()).hook(redirect)).await.is(Denied, &[]);
    let spoil = BeforeToolFn(|call| call.set_input(json!({})));
    last_of(project.agent(&log, add()).hook(spoil)).await.is(Invalid, &["file_path"]);
}

#[tokio::test]
async fn a_move_that_cannot_be_shown_whole_shows_its_new_lines_and_is_not_rewritten() {
    let (project, log) = (project_with(&[("a", "\0")]), CallLog::default());
    let moved =
        |chunk| [("apply_patch", patch(&format!("*** Update File: a\n*** Move to: b{chunk}")))];
    let shown = project.make(moved("\n+new")).await.1.by("policy");
    assert_eq!((&shown[0][1]["content"], &shown[0][1]["partial"]), (&json!("new\n"), &json!(true)));
    last_of(project.agent(&log, moved("")).hook(shout())).await.is(Invalid, &["only a part"]);
    assert_eq!(project.text("a"), "\0");
}

#[tokio::test]
async fn the_approver_is_asked_about_each_change_that_needs_it() {
    let edited = Approval::Edit(edit("asked", "2", "mine"));
    for (answer, status, texts) in [
        (Approval::Approve, Done, ["one\n", "two\n"]),
        (Approval::deny("no"), Denied, ["1\n", "2\n"]),
        (edited, Done, ["one\n", "mine\n"]),
    ] {
        for call in every_form("asked") {
            let (project, log) =
                (project_with(&[("a", "1\n"), ("asked", "2\n")]), CallLog::default());
            let (asked, answer) = (log.clone(), answer.clone());
            let approver = async move |call: PermissionRequest| {
                asked.push("approver", call.tool(), call.input());
                answer
            };
            last_of(project.agent(&log, [call]).approver(approver)).await.is(status, &[]);
            assert_eq!(log.by("approver"), json!([["Edit", edit("asked", "2\n", "two\n")]]));
            assert_eq!([project.text("a"), project.text("asked")], texts);
        }
    }
}

#[tokio::test]
async fn a_paused_call_waits_whole_and_keeps_what_hooks_made_of_it() {
    for call in every_form("asked") {
        let project = project_with(&[("a", "1\n"), ("asked", "2\n")]);
        let agent = project.agent(&CallLog::default(), [call]).hook(shout()).approver(Pause);
        let agent = agent.build().unwrap();
        let paused = agent.run(Task::new("Go").session("s")).await.unwrap();
        assert_eq!((paused.status(), project.text("a")), (Status::Paused, "1\n".into()));
        let [pending] = paused.pending() else { panic!("{:?}", paused.pending()) };
        let session = agent.sessions().open("s").await.unwrap();
        session.answer(&pending.id, Answer::Approve).await.unwrap();
        LastResult::of(&agent.run(Task::resume(&session)).await.unwrap()).is(Done, &[]);
        assert_eq!([project.text("a"), project.text("asked")], ["one!\n", "two!\n"]);
    }
}

#[tokio::test]
async fn a_heredoc_is_a_patch_only_if_it_is_the_whole_command_and_needs_no_expansion() {
    let add = |line| format!("*** Add File: a\n+{line}");
    let plain = heredoc("EOF", &add("x"));
    for (command, text) in [
        (plain.clone(), Some("x\n")),
        (format!("\n{}\n", heredoc(" \"EOF\"", &add("$x `y` \\"))), Some("$x `y` \\\n")),
        (heredoc("EOF", &add("$x")), None),
        (heredoc("EOF", &add("`true`")), None),
        (heredoc("'EOF' && true", &add("x")), None),
        (heredoc("'EOF'", "*** Add File: a\n+x\nEOF\ntrue"), None),
        (format!("{plain}\ntrue"), None),
        (format!("true && {plain}"), None),
    ] {
        let project = project_with(&[]);
        let (_, log) = project.make([("Bash", json!({"command": command}))]).await;
        assert_eq!(
            log.by("policy")[0][0],
            if text.is_some() { "Write" } else { "Bash" },
            "{command}"
        );
        assert_eq!(tree(&project).get("a").map(String::as_str), text);
    }
    let (project, log) = (project_with(&[]), CallLog::default());
    let call = [("Bash", json!({"command": plain}))];
    last_of(project.agent(&log, call).without_tool("Edit")).await.is(Failed, &["not found"]);
}

#[tokio::test]
async fn a_heredocs_paths_start_where_the_command_would() {
    let project = project_with(&[("src/lib/x", "")]);
    let words = json!(["apply_patch", patch_text("*** Add File: b\n+x")]);
    let (_, log) = project
        .make([
            ("Bash", json!({"command": "cd src"})),
            ("Bash", json!({"command": heredoc("'EOF'", "*** Add File: a\n+x"), "timeout": 5})),
            ("shell", json!({"command": words, "cwd": "lib"})),
        ])
        .await;
    assert_eq!(log.by("policy")[2][1]["file_path"], "src/lib/b");
    assert_eq!([project.text("src/a"), project.text("src/lib/b")], ["x\n", "x\n"]);
}
