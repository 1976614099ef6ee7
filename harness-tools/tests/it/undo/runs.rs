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

use super::{Scene, bash, listing, names, shell, write};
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
async fn in_the_middle_of_a_call(scene: &Scene) -> Run {
    let mut run = scene.agent([bash("echo 1 > a; sleep 100")]).build().unwrap().run(scene.task());
    tokio::select! {
        () = async { while run.next().await.is_some() {} } => panic!("the run ended"),
        () = until(|| scene.project.text("a") == "1\n") => run,
    }
}

#[tokio::test]
async fn what_an_until_check_does_after_a_turn_goes_with_the_turn() {
    let scene = Scene::new("").await;
    let agent =
        scene.agent([write("a", "raw")]).until("test -f a && echo formatted > a").build().unwrap();
    assert_eq!(agent.run(scene.task()).await.unwrap().status(), Status::Verified);
    assert_eq!(scene.changed_files(), ["a"]);
    assert_eq!(scene.reopened().await.undo().await.unwrap().to_string(), "removed a");
}

#[tokio::test]
async fn changes_during_a_pause_are_the_users() {
    let scene = Scene::new("").await;
    let turn = bash("touch first").and_call("Bash", json!({ "command": "touch second" }));
    let agent = scene.agent([turn]).hook(AsksAbout("second")).approver(Pause).build().unwrap();
    let paused = agent.run(scene.task()).await.unwrap();
    scene.user("touch mine");

    let scene = scene.reopened().await;
    scene.session.answer(&paused.pending()[0].id, Answer::Approve).await.unwrap();
    agent.run(Task::resume(&scene.session)).await.unwrap();
    assert_eq!(scene.undo().await.unwrap().to_string(), "removed first\nremoved second");
}

#[tokio::test]
async fn other_files_that_change_during_a_write_are_the_users() {
    let scene = Scene::new("").await;
    let root = scene.project.root().to_owned();
    let approver = move |_: PermissionRequest| async move {
        shell(&root, "touch mine");
        Approval::Approve
    };
    let agent =
        scene.agent([write("a", "new")]).hook(AsksAbout("new")).approver(approver).build().unwrap();
    agent.run(scene.task()).await.unwrap();
    assert_eq!(scene.undo().await.unwrap().to_string(), "removed a");
    assert!(scene.project.path("mine").exists());
}

#[tokio::test]
async fn a_cancelled_call_can_be_undone_but_not_a_running_one() {
    let scene = Scene::new("echo 0 > a").await;
    let run = in_the_middle_of_a_call(&scene).await;
    assert!(matches!(scene.undo().force(true).await, Err(UndoError::Session(_))));
    run.handle().cancel();
    assert_eq!(run.await.unwrap_err().status(), Status::Cancelled);
    scene.user("touch mine");
    assert_eq!(scene.reopened().await.undo().await.unwrap().to_string(), "restored a");
}

#[tokio::test]
async fn a_turn_that_died_in_a_call_is_undone_only_by_force() {
    for (reopen, resume) in [(false, false), (true, false), (true, true)] {
        let mut scene = Scene::new("echo 0 > a").await;
        drop(in_the_middle_of_a_call(&scene).await);
        scene.user("touch mine");
        if reopen {
            scene = scene.reopened().await;
        }
        if resume {
            scene.agent([]).build().unwrap().run(Task::resume(&scene.session)).await.unwrap();
        }
        let refused = scene.undo().await;
        assert!(
            matches!(&refused, Err(UndoError::Interrupted { paths, .. }) if names(paths) == ["a", "mine"]),
            "{refused:?}"
        );
        scene.undo().force(true).await.unwrap();
        assert_eq!(scene.project.text("a"), "0\n");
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

    let (scene, hanging) = (Scene::new("").await, Arc::new(Notify::new()));
    let agent = scene.agent([bash("touch a")]).hook(Hangs(hanging.clone())).build().unwrap();
    tokio::select! {
        _ = agent.run(scene.task()).into_future() => panic!("the run ended"),
        () = hanging.notified() => {}
    }
    scene.user("touch mine");
    assert_eq!(scene.reopened().await.undo().await.unwrap().to_string(), "removed a");
}

#[tokio::test]
async fn changed_files_are_the_net_changes_of_the_latest_run() {
    let scene = Scene::new("").await;
    scene.run([bash("touch a scratch"), bash("rm scratch")]).await;
    assert_eq!(scene.changed_files(), ["a"]);
    scene.run([Reply::text("Nothing to do.")]).await;
    assert_eq!(scene.changed_files(), [""; 0]);
}

#[tokio::test]
async fn a_run_without_a_session_leaves_nothing_behind() {
    let scene = Scene::new("").await;
    scene.agent([bash("touch a")]).build().unwrap().run("Go").await.unwrap();
    assert_eq!((scene.files().len(), listing(scene.state.path()).len()), (1, 0));
}

#[tokio::test]
async fn a_call_does_not_run_if_its_snapshot_cannot_be_stored() {
    let scene = Scene::new("").await;
    shell(scene.state.path(), "touch snapshots");
    scene.run([bash("touch a")]).await;
    assert!(scene.files().is_empty());
    assert!(
        format!("{:?}", scene.session.messages().await.unwrap())
            .contains("cannot use the snapshots")
    );
}
