//! What is kept, and for how long.

use std::time::{Duration, SystemTime};

use harness_core::Task;
use harness_tools::UndoError;

use super::{Scene, bash, listing};

#[tokio::test]
async fn snapshots_are_private_and_store_content_once() {
    let scene = Scene::new("seq 20000 > long").await;
    scene.run([bash("cp long copy"), bash("mv copy moved"), bash("touch a")]).await;
    let stored = listing(scene.state.path());
    assert_eq!(stored.values().filter(|(_, content)| content.contains("19999")).count(), 1);
    assert!(stored.values().all(|(mode, _)| mode & 0o077 == 0));
}

#[tokio::test]
async fn only_the_latest_turns_are_kept() {
    let scene = Scene::new("echo version-0 > a").await.with(|snapshots| snapshots.keep_turns(2));
    scene.run((1..5).map(|number| bash(&format!("echo version-{number} > a")))).await;
    assert!(!scene.is_stored("version-1") && scene.is_stored("version-2"));
    assert!(matches!(
        scene.undo().turns(3).await,
        Err(UndoError::TooFewTurns { available: 2, .. })
    ));
    scene.undo().turns(2).await.unwrap();
    assert_eq!(scene.project.text("a"), "version-2\n");
    assert!(matches!(scene.undo().await, Err(UndoError::Lost)));
}

#[tokio::test]
async fn an_idle_session_expires_even_in_another_workspace() {
    let idle = Scene::new("echo old-content > a").await;
    idle.run([bash("rm a")]).await;
    let long_ago = SystemTime::now() - Duration::from_secs(31 * 24 * 60 * 60);
    for path in listing(idle.state.path()).keys() {
        std::fs::File::open(path).unwrap().set_modified(long_ago).unwrap();
    }
    Scene::new("").await.with(|_| idle.snapshots.clone()).run([bash("touch b")]).await;
    assert!(!idle.is_stored("old-content"));
    assert!(matches!(idle.undo().await, Err(UndoError::Lost)));
}

#[tokio::test]
async fn forgetting_removes_what_only_that_session_kept() {
    let scene = Scene::new("echo shared-content > a").await;
    scene.run([bash("rm a")]).await;
    let other =
        scene.agent([bash("echo other-content > b")]).store(scene.store.clone()).build().unwrap();
    other.run(Task::new("Go").session("other")).await.unwrap();
    assert!(scene.is_stored("other-content"));

    scene.snapshots.forget(&"other".parse().unwrap()).await.unwrap();
    assert!(!scene.is_stored("other-content"));
    scene.undo().await.unwrap();
    assert_eq!(scene.project.text("a"), "shared-content\n");
    scene.snapshots.forget(scene.session.id()).await.unwrap();
    assert!(listing(&scene.state.path().join("snapshots")).is_empty());
}

#[tokio::test]
async fn a_fork_can_undo_after_its_parent_is_gone() {
    let mut scene = Scene::new("echo 0 > a").await;
    scene.run([bash("echo 1 > a")]).await;
    let (parent, fork) =
        (scene.session.id().clone(), scene.sessions().fork("demo", "fork").await.unwrap());
    scene.snapshots.fork(&parent, fork.id()).await.unwrap();
    scene.session = fork;
    scene.sessions().delete(&parent).await.unwrap();
    scene.snapshots.forget(&parent).await.unwrap();
    scene.run([bash("echo 2 > a")]).await;
    scene.undo().turns(2).await.unwrap();
    assert_eq!(scene.project.text("a"), "0\n");
}

#[tokio::test]
async fn a_damaged_snapshot_changes_nothing_and_is_stored_afresh() {
    let scene = Scene::new("echo old-content > a; touch b").await;
    scene.run([bash("rm a b")]).await;
    let stored = listing(scene.state.path());
    let (object, _) =
        stored.iter().find(|(_, (_, content))| content.contains("old-content")).unwrap();
    std::fs::write(object, "bad-content\n").unwrap();
    assert!(matches!(scene.undo().force(true).await, Err(UndoError::Lost)));
    assert!(scene.files().is_empty());

    scene.user("echo old-content > a");
    scene.run([bash("rm a")]).await;
    scene.undo().await.unwrap();
    assert_eq!(scene.project.text("a"), "old-content\n");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sweeping_never_takes_what_a_running_session_needs() {
    let scene = Scene::new("echo 0 > a").await;
    let turns = (1..=15).map(|number| bash(&format!("echo {number} > a")));
    let sweeps = async {
        let other = "other".parse().unwrap();
        loop {
            scene.snapshots.fork(scene.session.id(), &other).await.unwrap();
            scene.snapshots.forget(&other).await.unwrap();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        () = scene.run(turns) => {}
        () = sweeps => {}
    }
    for number in (0..15).rev() {
        scene.undo().await.unwrap();
        assert_eq!(scene.project.text("a"), format!("{number}\n"));
    }
}
