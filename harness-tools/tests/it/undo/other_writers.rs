//! What the session is known not to have written.

use std::sync::Arc;

use harness_core::__private::Internal;
use harness_core::hook::{AfterModel, HookResult};
use harness_core::model::Reply;
use harness_core::permission::{Decision, PermissionRequest};
use harness_core::{Hook, PermissionPolicy, Task, async_trait};
use harness_tools::{Agent, UndoError};

use super::{Fixture, bash, delegate, listing, names, read, shell, write};
use crate::support::until;

/// The user saves a file each time that a subagent has thought.
struct UserSaves(std::path::PathBuf);

#[async_trait]
impl Hook for UserSaves {
    async fn after_model(&self, turn: &mut AfterModel) -> HookResult {
        if turn.subagent().is_some() {
            shell(&self.0, "echo more >> mine");
        }
        Ok(())
    }
}

#[tokio::test]
async fn what_the_user_saves_while_a_subagent_reads_or_thinks_stays() {
    let explores = vec![bash("touch a"), delegate("Explore"), read("a"), Reply::text("Seen.")];
    let works = vec![
        delegate("general-purpose"),
        bash("touch a"),
        write("b", "1"),
        read("a"),
        Reply::text("Made."),
    ];
    for (turns, undone, saves) in [(explores, "removed a", 2), (works, "removed a\nremoved b", 4)] {
        let fixture = Fixture::new("touch mine").await;
        let user = UserSaves(fixture.project.root().into());
        let agent = fixture.agent(turns).tool(Agent::default()).hook(user).build().unwrap();
        agent.run(fixture.task()).await.unwrap();
        assert_eq!(fixture.undo().await.unwrap().to_string(), undone);
        assert_eq!(fixture.project.text("mine"), "more\n".repeat(saves));
    }
}

#[tokio::test]
async fn a_subagents_changes_outlive_a_crash() {
    let fixture = Fixture::new("echo 0 | tee a b").await;
    let turns = [delegate("general-purpose"), bash("echo 1 > a"), bash("echo 1 > b; sleep 100")];
    let agent = fixture.agent(turns).tool(Agent::default()).build().unwrap();
    tokio::select! {
        _ = agent.run(fixture.task()).into_future() => panic!("the run ended"),
        () = until(|| fixture.project.text("b") == "1\n") => {}
    }
    let fixture = fixture.reopened().await;
    let refused = fixture.undo().await;
    assert!(matches!(refused, Err(UndoError::Interrupted { paths, .. }) if names(&paths) == ["b"]));
    assert_eq!(fixture.undo().force(true).await.unwrap().to_string(), "restored a\nrestored b");
}

/// Runs `command` in the scene's session, and another session's `turns` in the middle of it.
async fn during(fixture: &Fixture, command: &str, turns: Vec<Reply>) {
    let (started, go) = (fixture.state.path().join("started"), fixture.state.path().join("go"));
    let wait = format!("touch {started:?}; until [ -e {go:?} ]; do sleep 0.01; done");
    let other = async {
        until(|| started.exists()).await;
        let agent = fixture.agent(turns).store(fixture.store.clone()).build().unwrap();
        agent.run(Task::new("Go").session("other")).await.unwrap();
        std::fs::write(&go, "").unwrap();
    };
    tokio::join!(fixture.run([bash(&format!("{command}; {wait}"))]), other);
}

#[tokio::test]
async fn what_another_session_writes_during_a_command_stays() {
    let theirs = || vec![write("new/b", "1"), write("new/b", "2"), read("c"), write("c", "1")];
    let fixture = Fixture::new("echo 0 > c").await;
    during(&fixture, "touch a", theirs()).await;
    assert_eq!(fixture.changed_files(), ["a"]);
    assert_eq!(fixture.undo().await.unwrap().to_string(), "removed a");
    assert_eq!(["new/b", "c"].map(|name| fixture.project.text(name)), ["2", "1"]);

    let fixture = Fixture::new("echo 0 > c").await;
    during(&fixture, "true", theirs()).await;
    assert!(matches!(fixture.undo().await, Err(UndoError::TooFewTurns { available: 0, .. })));
}

#[tokio::test]
async fn a_file_that_both_sessions_wrote_needs_force() {
    let fixture = Fixture::new("echo 0 > a").await;
    during(&fixture, "echo 1 > a", vec![read("a"), write("a", "2")]).await;
    let refused = fixture.undo().await;
    assert!(matches!(refused, Err(UndoError::Changed { paths, .. }) if names(&paths) == ["a"]));
    fixture.undo().force(true).await.unwrap();
    assert_eq!(fixture.project.text("a"), "0\n");
}

#[tokio::test]
async fn a_command_that_only_reads_takes_no_snapshot() {
    struct KnowsLs;

    #[async_trait]
    impl PermissionPolicy for KnowsLs {
        async fn decide(&self, _: &PermissionRequest) -> Decision {
            Decision::Allow
        }

        fn __only_reads(&self, line: &str, _: Internal) -> bool {
            line == "ls"
        }
    }

    let fixture = Fixture::new("echo content > a").await;
    let run = async |turns: Vec<Reply>| {
        let agent = fixture.agent(turns).tool(Agent::default()).build().unwrap();
        agent.run(fixture.task().policy(Arc::new(KnowsLs))).await.unwrap();
    };
    run(vec![bash("ls")]).await;
    assert!(listing(fixture.state.path()).is_empty());
    run(vec![delegate("general-purpose"), bash("ls"), Reply::text("Seen.")]).await;
    assert!(!fixture.is_stored("content"));
    run(vec![bash("ls; rm a")]).await;
    assert_eq!(fixture.undo().await.unwrap().to_string(), "restored a");
}
