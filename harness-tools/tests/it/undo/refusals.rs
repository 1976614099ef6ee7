//! What belongs to the user.

use harness_tools::UndoError;

use super::{Scene, bash, listing, names};
use crate::support::{Project, assert_has};

fn changed<T: std::fmt::Debug>(result: Result<T, UndoError>) -> Vec<String> {
    match result {
        Err(UndoError::Changed { paths, .. }) => names(&paths),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn later_changes_to_the_same_files_stop_an_undo_unless_it_is_forced() {
    let scene = Scene::new("echo 0 | tee a b c gone").await;
    let before = scene.files();
    scene.run([bash("echo 1 | tee a b c new; rm gone")]).await;
    scene.user("echo mine | tee a new gone; chmod 700 b");
    let (theirs, position) = (scene.files(), scene.session.context().position());

    assert_eq!(changed(scene.undo().await), ["a", "b", "gone", "new"]);
    assert_has(&scene.undo().await.unwrap_err().to_string(), &["a, b, gone, new", "force"]);
    assert_eq!((&scene.files(), scene.session.context().position()), (&theirs, position));

    scene.undo().force(true).await.unwrap();
    assert_eq!(scene.files(), before);
    scene.redo(false).await.unwrap();
    assert_eq!(scene.files(), theirs);
}

#[tokio::test]
async fn later_changes_to_other_files_are_left_alone() {
    let scene = Scene::new("echo 0 | tee a b reverted").await;
    scene.run([bash("mkdir new; echo 1 | tee a reverted new/file")]).await;
    scene.user("echo mine | tee b new/mine; echo 0 > reverted");
    scene.run([bash("echo 2 > a")]).await;
    assert_eq!(scene.undo().turns(2).await.unwrap().to_string(), "restored a\nremoved new/file");
    assert_eq!(
        ["a", "b", "new/mine"].map(|name| scene.project.text(name)),
        ["0\n", "mine\n", "mine\n"]
    );
}

#[tokio::test]
async fn a_change_between_two_turns_stops_only_the_undo_that_would_lose_it() {
    let scene = Scene::new("echo 0 > a").await;
    scene.run([bash("echo 1 >> a")]).await;
    scene.user("echo mine >> a");
    scene.run([bash("echo 2 >> a")]).await;
    assert_eq!(changed(scene.undo().turns(2).await), ["a"]);
    scene.undo().await.unwrap();
    assert_eq!(scene.project.text("a"), "0\n1\nmine\n");
}

#[tokio::test]
async fn a_redo_refuses_as_an_undo_does() {
    let scene = Scene::new("echo 0 > a").await;
    scene.run([bash("echo 1 > a")]).await;
    scene.undo().await.unwrap();
    scene.user("echo mine > a");
    assert_eq!(changed(scene.redo(false).await), ["a"]);
    scene.redo(true).await.unwrap();
    assert_eq!(scene.project.text("a"), "1\n");
}

#[tokio::test]
async fn a_repository_in_the_way_is_not_removed_even_by_force() {
    let scene = Scene::new("echo 0 | tee a b").await;
    scene.run([bash("echo 1 > a; rm b; mkdir -p b/.git; touch b/.git/HEAD")]).await;
    let after = scene.files();
    assert_has(
        &scene.undo().force(true).await.unwrap_err().to_string(),
        &["b/.git", "move it first"],
    );
    assert_eq!(scene.files(), after);
}

#[tokio::test]
async fn turns_are_undone_only_in_the_folder_where_they_ran() {
    let (scene, other) = (Scene::new("").await, Project::new());
    scene.run([bash("touch a")]).await;
    other.put("a", "");
    let refused = scene.snapshots.undo(&scene.session, &other.workspace).force(true).await;
    assert!(matches!(refused, Err(UndoError::OtherWorkspace { .. })));
    assert_eq!((scene.files().len(), listing(other.root()).len()), (1, 1));
}
