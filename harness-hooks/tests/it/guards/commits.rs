//! Guards around `git commit`, in a real repository.

use std::time::Duration;

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop};
use harness_hooks::{Guard, Guards};
use harness_tools::{Bash, LocalWorkspace, Write};
use serde_json::json;

use super::{NOTHING, assert_one, only};
use crate::support::DecisionKind::{Allow, Deny};
use crate::support::{Project, reason};

async fn repository() -> Project {
    let project = Project::new();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    let set_up = "git init -q && git config user.name t && git config user.email t@example.com \
                  && git config commit.gpgsign false && git config core.hooksPath none";
    project.shell(&Guards::new(), set_up).await;
    project
}

#[tokio::test]
async fn a_commit_waits_for_the_quality_check() {
    let project = Project::new();
    let guards = Guards::new().before_commit("echo ran >> ../runs; cat passes");
    let others =
        ["git status", "echo git commit", "git commit --dry-run", "git -C ../outside commit"];
    project.guards_say(&guards, Allow, &others).await;
    assert_eq!(project.text("../runs"), "");

    let commits = [
        "git commit -m --dry-run",
        "git add . && git -c a.b=c commit",
        "cd src; sh -c 'git commit'",
    ];
    project.guards_say(&guards, Deny, &commits).await;
    let event = project.judge_line(&guards, "git commit").await;
    assert!(reason(event.decision().unwrap()).contains("cat: passes"));
    project.write("passes", "");
    project.guards_say(&guards, Allow, &commits).await;
    project.guards_say(&guards, Deny, &["echo x > a.txt && git commit -a"]).await;
    project.guards_say(&guards, Allow, &["echo x > .git/message; git commit > log.txt"]).await;
}

#[tokio::test]
async fn a_check_that_hangs_or_floods_denies_briefly() {
    let project = Project::new();
    let hangs = Guards::new().before_commit("sleep 600").command_timeout(Duration::from_millis(50));
    for (guards, part) in
        [(hangs, "timed out"), (Guards::new().before_commit("seq 99999; false"), "99999")]
    {
        let event = project.judge_line(&guards, "git commit").await;
        let reason = reason(event.decision().unwrap());
        assert!(reason.contains(part) && reason.len() < 4500, "{reason}");
    }
}

#[tokio::test]
async fn the_check_sees_a_write_made_earlier_in_the_same_reply() {
    for (content, commits) in [("bad", false), ("good", true)] {
        let project = repository().await;
        let calls = Reply::call("Write", json!({"file_path": "new.txt", "content": content}))
            .and_call("Bash", json!({"command": "git add new.txt && git commit -qm one"}));
        let agent = Loop::builder(ScriptedModel::new([calls, Reply::text("done")]), AllowAll)
            .workspace(LocalWorkspace::new(&project.root).unwrap())
            .tool(Write::default())
            .tool(Bash::default())
            .hook(Guards::new().before_commit("! grep -s bad new.txt"));
        agent.build().unwrap().run("go").await.unwrap();
        assert_eq!(project.text(".git/logs/HEAD").contains("one"), commits);
    }
}

#[tokio::test]
async fn a_review_is_suggested_once_after_a_commit_of_three_files() {
    let (project, guards) = (repository().await, only(Guard::SuggestReview));
    let commit = |files| format!("touch {files} && git add {files} && git commit -qm change");
    project.shell(&Guards::new(), &commit("a b c")).await;
    assert_eq!(project.shell(&guards, "git commit -m 'nothing is staged'").await, NOTHING);
    assert_eq!(project.shell(&guards, &commit("d e")).await, NOTHING);
    assert_one(&project.shell(&guards, &commit("f g 'h i'")).await, &["3 files", "Review"]);
    assert_eq!(project.shell(&guards, &commit("j k l")).await, NOTHING);

    let (first, tuned) = (repository().await, Guards::new().suggest_review_from(2));
    assert_one(&first.shell(&tuned, &commit("a b")).await, &["2 files"]);
}
