//! However a run ends, its changes are told from those that come later.

use std::sync::Arc;

use harness_core::hook::{BeforeModel, BeforeTool, HookResult};
use harness_core::model::Reply;
use harness_core::permission::{Approval, Pause, PermissionRequest};
use harness_core::session::Answer;
use harness_core::{Hook, Run, Status, Task, async_trait};
use harness_tools::UndoError;
use serde_json::json;
use tokio::sync::Notify;

use super::{Fixture, bash, listing, names, shell, write};
use crate::support::until;

struct AsksAbout(&'static str);

#[async_trait]
impl Hook for AsksAbout {
    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        if call.input().to_string().contains(self.0) {
            call.ask("to be sure");
        }
        Ok(())
    }
}

/// Starts a command that changes `a` and then hangs.
async fn in_the_middle_of_a_call(fixture: &Fixture) -> Run {
    let mut run =
        fixture.agent([bash("echo 1 > a; sleep 100")]).build().unwrap().run(fixture.task());
    tokio::select! {
        () = async { while run.next().await.is_some() {} } => panic!("the run ended"),
        () = until(|| fixture.project.text("a") == "1\n") => run,
    }
}

#[tokio::test]
async fn what_an_until_check_does_after_a_turn_goes_with_the_turn() {
    let fixture = Fixture::new("").await;
    let agent = fixture
        .agent([write("a", "raw")])
        .until("test -f a && echo formatted > a")
        .build()
        .unwrap();
    assert_eq!(agent.run(fixture.task()).await.unwrap().status(), Status::Verified);
    assert_eq!(fixture.changed_files(), ["a"]);
    assert_eq!(fixture.reopened().await.undo().await.unwrap().to_string(), "removed a");
}

#[tokio::test]
async fn changes_during_a_pause_are_the_users() {
    let fixture = Fixture::new("").await;
    let turn = bash("touch first").and_call("Bash", json!({ "command": "touch second" }));
    let agent = fixture.agent([turn]).hook(AsksAbout("second")).approver(Pause).build().unwrap();
    let paused = agent.run(fixture.task()).await.unwrap();
    fixture.user("touch mine");

    let fixture = fixture.reopened().await;
    fixture.session.answer(&paused.pending()[0].id, Answer::Approve).await.unwrap();
    agent.run(Task::resume(&fixture.session)).await.unwrap();
    assert_eq!(fixture.undo().await.unwrap().to_string(), "removed first\nremoved second");
}

#[tokio::test]
async fn other_files_that_change_during_a_write_are_the_users() {
    let fixture = Fixture::new("").await;
    let root = fixture.project.root().to_owned();
    let approver = move |_: PermissionRequest| async move {
        shell(&root, "touch mine");
        Approval::Approve
    };
    let agent = fixture
        .agent([write("a", "new")])
        .hook(AsksAbout("new"))
        .approver(approver)
        .build()
        .unwrap();
    agent.run(fixture.task()).await.unwrap();
    assert_eq!(fixture.undo().await.unwrap().to_string(), "removed a");
    assert!(fixture.project.path("mine").exists());
}

#[tokio::test]
async fn a_cancelled_call_can_be_undone_but_not_a_running_one() {
    let fixture = Fixture::new("echo 0 > a").await;
    let run = in_the_middle_of_a_call(&fixture).await;
    assert!(matches!(fixture.undo().force(true).await, Err(UndoError::Session(_))));
    run.handle().cancel();
    assert_eq!(run.await.unwrap_err().status(), Status::Cancelled);
    fixture.user("touch mine");
    assert_eq!(fixture.reopened().await.undo().await.unwrap().to_string(), "restored a");
}

#[tokio::test]
async fn a_turn_that_died_in_a_call_is_undone_only_by_force() {
    for (reopen, resume) in [(false, false), (true, false), (true, true)] {
        let mut fixture = Fixture::new("echo 0 > a").await;
        drop(in_the_middle_of_a_call(&fixture).await);
        fixture.user("touch mine");
        if reopen {
            fixture = fixture.reopened().await;
        }
        if resume {
            fixture.agent([]).build().unwrap().run(Task::resume(&fixture.session)).await.unwrap();
        }
        let refused = fixture.undo().await;
        assert!(
            matches!(&refused, Err(UndoError::Interrupted { paths, .. }) if names(paths) == ["a", "mine"]),
            "{refused:?}"
        );
        fixture.undo().force(true).await.unwrap();
        assert_eq!(fixture.project.text("a"), "0\n");
    }
}

#[tokio::test]
async fn a_turn_whose_calls_had_ended_outlives_its_run() {
    struct Hangs(Arc<Notify>);

    #[async_trait]
    impl Hook for Hangs {
        async fn before_model(&self, request: &mut BeforeModel) -> HookResult {
            if request.turn() == 2 {
                self.0.notify_one();
                std::future::pending::<()>().await;
            }
            Ok(())
        }
    }

    let (fixture, hanging) = (Fixture::new("").await, Arc::new(Notify::new()));
    let agent = fixture.agent([bash("touch a")]).hook(Hangs(hanging.clone())).build().unwrap();
    tokio::select! {
        _ = agent.run(fixture.task()).into_future() => panic!("the run ended"),
        () = hanging.notified() => {}
    }
    fixture.user("touch mine");
    assert_eq!(fixture.reopened().await.undo().await.unwrap().to_string(), "removed a");
}

#[tokio::test]
async fn changed_files_are_the_net_changes_of_the_latest_run() {
    let fixture = Fixture::new("").await;
    fixture.run([bash("touch a scratch"), bash("rm scratch")]).await;
    assert_eq!(fixture.changed_files(), ["a"]);
    fixture.run([Reply::text("Nothing to do.")]).await;
    assert_eq!(fixture.changed_files(), [""; 0]);
}

#[tokio::test]
async fn a_run_without_a_session_leaves_nothing_behind() {
    let fixture = Fixture::new("").await;
    fixture.agent([bash("touch a")]).build().unwrap().run("Go").await.unwrap();
    assert_eq!((fixture.files().len(), listing(fixture.state.path()).len()), (1, 0));
}

#[tokio::test]
async fn a_call_does_not_run_if_its_snapshot_cannot_be_stored() {
    let fixture = Fixture::new("").await;
    shell(fixture.state.path(), "touch snapshots");
    fixture.run([bash("touch a")]).await;
    assert!(fixture.files().is_empty());
    assert!(
        format!("{:?}", fixture.session.messages().await.unwrap())
            .contains("cannot use the snapshots")
    );
}
