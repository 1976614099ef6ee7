//! What is kept, and for how long.

use std::time::{Duration, SystemTime};

use harness_core::Task;
use harness_tools::UndoError;

use super::{Fixture, bash, listing};

#[tokio::test]
async fn snapshots_are_private_and_store_content_once() {
    let fixture = Fixture::new("seq 20000 > long").await;
    fixture.run([bash("cp long copy"), bash("mv copy moved"), bash("touch a")]).await;
    let stored = listing(fixture.state.path());
    assert_eq!(stored.values().filter(|(_, content)| content.contains("19999")).count(), 1);
    assert!(stored.values().all(|(mode, _)| mode & 0o077 == 0));
}

#[tokio::test]
async fn only_the_latest_turns_are_kept() {
    let fixture =
        Fixture::new("echo version-0 > a").await.with(|snapshots| snapshots.keep_turns(2));
    fixture.run((1..5).map(|number| bash(&format!("echo version-{number} > a")))).await;
    assert!(!fixture.is_stored("version-1") && fixture.is_stored("version-2"));
    assert!(matches!(
        fixture.undo().turns(3).await,
        Err(UndoError::TooFewTurns { available: 2, .. })
    ));
    fixture.undo().turns(2).await.unwrap();
    assert_eq!(fixture.project.text("a"), "version-2\n");
    assert!(matches!(fixture.undo().await, Err(UndoError::Lost)));
}

#[tokio::test]
async fn an_idle_session_expires_even_in_another_workspace() {
    let idle = Fixture::new("echo old-content > a").await;
    idle.run([bash("rm a")]).await;
    let long_ago = SystemTime::now() - Duration::from_secs(31 * 24 * 60 * 60);
    for path in listing(idle.state.path()).keys() {
        std::fs::File::open(path).unwrap().set_modified(long_ago).unwrap();
    }
    Fixture::new("").await.with(|_| idle.snapshots.clone()).run([bash("touch b")]).await;
    assert!(!idle.is_stored("old-content"));
    assert!(matches!(idle.undo().await, Err(UndoError::Lost)));
}

#[tokio::test]
async fn forgetting_removes_what_only_that_session_kept() {
    let fixture = Fixture::new("echo shared-content > a").await;
    fixture.run([bash("rm a")]).await;
    let other = fixture
        .agent([bash("echo other-content > b")])
        .store(fixture.store.clone())
        .build()
        .unwrap();
    other.run(Task::new("Go").session("other")).await.unwrap();
    assert!(fixture.is_stored("other-content"));

    fixture.snapshots.forget(&"other".parse().unwrap()).await.unwrap();
    assert!(!fixture.is_stored("other-content"));
    fixture.undo().await.unwrap();
    assert_eq!(fixture.project.text("a"), "shared-content\n");
    fixture.snapshots.forget(fixture.session.id()).await.unwrap();
    assert!(listing(&fixture.state.path().join("snapshots")).is_empty());
}

#[tokio::test]
async fn a_fork_can_undo_after_its_parent_is_gone() {
    let mut fixture = Fixture::new("echo 0 > a").await;
    fixture.run([bash("echo 1 > a")]).await;
    let (parent, fork) =
        (fixture.session.id().clone(), fixture.sessions().fork("demo", "fork").await.unwrap());
    fixture.snapshots.fork(&parent, fork.id()).await.unwrap();
    fixture.session = fork;
    fixture.sessions().delete(&parent).await.unwrap();
    fixture.snapshots.forget(&parent).await.unwrap();
    fixture.run([bash("echo 2 > a")]).await;
    fixture.undo().turns(2).await.unwrap();
    assert_eq!(fixture.project.text("a"), "0\n");
}

#[tokio::test]
async fn a_damaged_snapshot_changes_nothing_and_is_stored_afresh() {
    let fixture = Fixture::new("echo old-content > a; touch b").await;
    fixture.run([bash("rm a b")]).await;
    let stored = listing(fixture.state.path());
    let (object, _) =
        stored.iter().find(|(_, (_, content))| content.contains("old-content")).unwrap();
    std::fs::write(object, "bad-content\n").unwrap();
    assert!(matches!(fixture.undo().force(true).await, Err(UndoError::Lost)));
    assert!(fixture.files().is_empty());

    fixture.user("echo old-content > a");
    fixture.run([bash("rm a")]).await;
    fixture.undo().await.unwrap();
    assert_eq!(fixture.project.text("a"), "old-content\n");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sweeping_never_takes_what_a_running_session_needs() {
    let fixture = Fixture::new("echo 0 > a").await;
    let turns = (1..=15).map(|number| bash(&format!("echo {number} > a")));
    let sweeps = async {
        let other = "other".parse().unwrap();
        loop {
            fixture.snapshots.fork(fixture.session.id(), &other).await.unwrap();
            fixture.snapshots.forget(&other).await.unwrap();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        () = fixture.run(turns) => {}
        () = sweeps => {}
    }
    for number in (0..15).rev() {
        fixture.undo().await.unwrap();
        assert_eq!(fixture.project.text("a"), format!("{number}\n"));
    }
}
