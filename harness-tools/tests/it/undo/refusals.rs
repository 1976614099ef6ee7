//! What belongs to the user.

use harness_tools::UndoError;

use super::{Fixture, bash, listing, names};
use crate::support::{Project, assert_has};

fn changed<T: std::fmt::Debug>(result: Result<T, UndoError>) -> Vec<String> {
    match result {
        Err(UndoError::Changed { paths, .. }) => names(&paths),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn later_changes_to_the_same_files_stop_an_undo_unless_it_is_forced() {
    let fixture = Fixture::new("echo 0 | tee a b c gone").await;
    let before = fixture.files();
    fixture.run([bash("echo 1 | tee a b c new; rm gone")]).await;
    fixture.user("echo mine | tee a new gone; chmod 700 b");
    let (theirs, position) = (fixture.files(), fixture.session.context().position());

    assert_eq!(changed(fixture.undo().await), ["a", "b", "gone", "new"]);
    assert_has(&fixture.undo().await.unwrap_err().to_string(), &["a, b, gone, new", "force"]);
    assert_eq!((&fixture.files(), fixture.session.context().position()), (&theirs, position));

    fixture.undo().force(true).await.unwrap();
    assert_eq!(fixture.files(), before);
    fixture.redo(false).await.unwrap();
    assert_eq!(fixture.files(), theirs);
}

#[tokio::test]
async fn later_changes_to_other_files_are_left_alone() {
    let fixture = Fixture::new("echo 0 | tee a b reverted").await;
    fixture.run([bash("mkdir new; echo 1 | tee a reverted new/file")]).await;
    fixture.user("echo mine | tee b new/mine; echo 0 > reverted");
    fixture.run([bash("echo 2 > a")]).await;
    assert_eq!(fixture.undo().turns(2).await.unwrap().to_string(), "restored a\nremoved new/file");
    assert_eq!(
        ["a", "b", "new/mine"].map(|name| fixture.project.text(name)),
        ["0\n", "mine\n", "mine\n"]
    );
}

#[tokio::test]
async fn a_change_between_two_turns_stops_only_the_undo_that_would_lose_it() {
    let fixture = Fixture::new("echo 0 > a").await;
    fixture.run([bash("echo 1 >> a")]).await;
    fixture.user("echo mine >> a");
    fixture.run([bash("echo 2 >> a")]).await;
    assert_eq!(changed(fixture.undo().turns(2).await), ["a"]);
    fixture.undo().await.unwrap();
    assert_eq!(fixture.project.text("a"), "0\n1\nmine\n");
}

#[tokio::test]
async fn a_redo_refuses_as_an_undo_does() {
    let fixture = Fixture::new("echo 0 > a").await;
    fixture.run([bash("echo 1 > a")]).await;
    fixture.undo().await.unwrap();
    fixture.user("echo mine > a");
    assert_eq!(changed(fixture.redo(false).await), ["a"]);
    fixture.redo(true).await.unwrap();
    assert_eq!(fixture.project.text("a"), "1\n");
}

#[tokio::test]
async fn a_repository_in_the_way_is_not_removed_even_by_force() {
    let fixture = Fixture::new("echo 0 | tee a b").await;
    fixture.run([bash("echo 1 > a; rm b; mkdir -p b/.git; touch b/.git/HEAD")]).await;
    let after = fixture.files();
    assert_has(
        &fixture.undo().force(true).await.unwrap_err().to_string(),
        &["b/.git", "move it first"],
    );
    assert_eq!(fixture.files(), after);
}

#[tokio::test]
async fn turns_are_undone_only_in_the_folder_where_they_ran() {
    let (fixture, other) = (Fixture::new("").await, Project::new());
    fixture.run([bash("touch a")]).await;
    other.put("a", "");
    let refused = fixture.snapshots.undo(&fixture.session, &other.workspace).force(true).await;
    assert!(matches!(refused, Err(UndoError::OtherWorkspace { .. })));
    assert_eq!((fixture.files().len(), listing(other.root()).len()), (1, 1));
}
