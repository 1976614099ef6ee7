//! What snapshots leave out, and how they say so.

use harness_core::EventKind;
use harness_tools::{LocalWorkspace, Snapshots};
use serde_json::json;

use super::{Fixture, bash, names, read, write};
use crate::support::Project;

#[tokio::test]
async fn what_is_not_covered_is_named_and_left_as_it_is() {
    let fixture = Fixture::new(
        r"mkdir -p .git build sub/.git; printf '\357\273\277*.log\r\n!kept.log\r\nbuild/\r\n' > .gitignore
          seq 1000 > large; echo secret | tee a.log same.log kept.log build/out .git/HEAD",
    )
    .await
    .with(|snapshots| snapshots.max_file_bytes(1000));
    fixture
        .run([bash(
            "echo 1 | tee -a a.log kept.log build/out .git/HEAD large; mkfifo pipe; rmdir sub/.git",
        )])
        .await;
    assert_eq!(fixture.changed_files(), ["kept.log", "large"]);
    assert_eq!(
        fixture.undo().await.unwrap().to_string(),
        "restored kept.log
not covered: a.log (ignored)
not covered: build (ignored)
not covered: large (too large)
not covered: pipe (not a regular file)
not covered: sub/.git (git's own data)"
    );
    assert_eq!(
        ["a.log", "build/out", ".git/HEAD"].map(|name| fixture.project.text(name)),
        ["secret\n1\n"; 3]
    );
}

#[tokio::test]
async fn ignore_files_apply_without_a_repository() {
    let fixture = Fixture::new("mkdir sub; echo .env > .gitignore; echo data > sub/.ignore; echo secret | tee .env sub/data").await;
    fixture.run([bash("echo plain > data")]).await;
    assert!(fixture.is_stored("plain") && !fixture.is_stored("secret"));
}

#[tokio::test]
async fn a_repository_above_gives_its_rules_unless_they_ignore_the_workspace() {
    for (rules, changed) in [("*.log", &["a"][..]), ("*", &["a", "b.log"])] {
        let fixture = Fixture::new(&format!("mkdir .git sub; echo '{rules}' > .gitignore")).await;
        let workspace = LocalWorkspace::new(fixture.project.path("sub")).unwrap();
        let agent = fixture.agent([bash("touch a b.log")]).workspace(workspace).build().unwrap();
        agent.run(fixture.task()).await.unwrap();
        assert_eq!(fixture.changed_files(), changed);
    }
}

#[tokio::test]
async fn changing_the_ignore_file_neither_removes_nor_hides_a_file() {
    let fixture =
        Fixture::new("mkdir src; echo .env > .gitignore; echo 0 | tee .env src/a src/b").await;
    let before = fixture.files();
    fixture.run([bash("echo src > .gitignore; echo 1 > src/a")]).await;
    assert_eq!(names(&fixture.undo().await.unwrap().restored), [".gitignore", "src/a"]);
    assert_eq!(fixture.files(), before);
}

#[tokio::test]
async fn a_declared_file_is_covered_though_ignored() {
    let fixture = Fixture::new("printf '.env\nbuild\n*.log\n' > .gitignore; echo 0 > .env").await;
    let before = fixture.files();
    let input = |path| json!({ "file_path": path, "content": "new" });
    let mixed = bash("touch a")
        .and_call("Write", input("build/deep/file"))
        .and_call("Write", input("b.log"));
    fixture.run([read(".env"), write(".env", "1"), mixed, bash("echo 2 > .env")]).await;
    assert_eq!(fixture.changed_files(), [".env", "a", "b.log", "build/deep/file"]);
    fixture.undo().await.unwrap();
    assert_eq!(fixture.project.text(".env"), "1");
    assert_eq!(fixture.undo().turns(2).await.unwrap().uncovered, []);
    assert_eq!(fixture.files(), before);
}

#[tokio::test]
async fn calls_of_one_turn_that_share_a_file_are_one_change() {
    let fixture = Fixture::new("").await;
    let input = |path| json!({ "file_path": path, "content": "new" });
    let turn = write("a", "1").and_call("Bash", json!({ "command": "echo 2 > a; mkdir b" }));
    fixture.run([turn.and_call("Write", input("b/c"))]).await;
    assert_eq!(fixture.undo().await.unwrap().to_string(), "removed a\nremoved b\nremoved b/c");
}

#[tokio::test]
async fn a_file_that_outgrew_the_limit_is_put_back_and_can_be_redone() {
    let fixture = Fixture::new("echo 0 > a").await.with(|snapshots| snapshots.max_file_bytes(100));
    fixture.run([bash("seq 1000 > a")]).await;
    let after = fixture.files();
    assert_eq!(fixture.undo().await.unwrap().to_string(), "restored a");
    assert_eq!(fixture.project.text("a"), "0\n");
    fixture.redo(false).await.unwrap();
    assert_eq!(fixture.files(), after);
}

#[tokio::test]
async fn a_workspace_over_the_limit_warns_once_and_still_covers_declared_files() {
    let fixture =
        Fixture::new("seq 1000 > bulk").await.with(|snapshots| snapshots.max_total_bytes(100));
    let agent = fixture.agent([write("a", "1"), bash("touch b"), bash("touch c")]).build().unwrap();
    let (mut run, mut warnings) = (agent.run(fixture.task()), 0);
    while let Some(event) = run.next().await {
        warnings += usize::from(
            matches!(event.kind, EventKind::Warning { message, .. } if message.contains("too large")),
        );
    }
    run.await.unwrap();
    assert_eq!(warnings, 1);
    assert_eq!(
        fixture.undo().turns(3).await.unwrap().to_string(),
        "removed a\nnot covered: . (too large)"
    );
}

#[tokio::test]
async fn a_declared_file_is_covered_in_an_added_folder_and_named_anywhere_else() {
    let (fixture, added, outside) = (Fixture::new("").await, Project::new(), Project::new());
    let (one, other) = (added.path("new/a"), outside.path("b"));
    let turns = [&one, &other].map(|path| write(path.to_str().unwrap(), "1"));
    let workspace = fixture.project.workspace.clone().add_dir(added.root()).unwrap();
    fixture.agent(turns).workspace(workspace).build().unwrap().run(fixture.task()).await.unwrap();
    let report = fixture.undo().await.unwrap();
    assert_eq!(report.removed, [added.path("new"), one]);
    assert!(
        report
            .to_string()
            .ends_with(&format!("not covered: {} (outside the workspace)", other.display()))
    );
}

#[tokio::test]
async fn a_state_folder_inside_the_workspace_is_left_out() {
    let fixture = Fixture::new("").await;
    let state = fixture.project.path("home/state");
    let fixture = fixture.with(|_| Snapshots::new(state));
    fixture.run([bash("touch a home/state/log")]).await;
    assert_eq!(fixture.undo().await.unwrap().to_string(), "removed a");
}
