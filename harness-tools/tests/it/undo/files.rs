//! What is put back.

use std::os::unix::fs::MetadataExt;

use harness_tools::UndoError;
use proptest::prelude::*;
use proptest::test_runner::Config;

use super::{Fixture, bash, listing, names, read, write};
use crate::support::{Project, seeded};

#[tokio::test]
async fn undo_takes_back_what_a_command_did_and_redo_does_it_again() {
    let fixture = Fixture::new(
        "mkdir -p old/deep empty; echo 1 | tee edited gone mode same old/deep/file to-folder; ln -s same link",
    )
    .await;
    let (before, same) = (fixture.files(), fixture.project.path("same").metadata().unwrap());
    fixture
        .run([bash(
            "echo 2 > edited; rm -r gone old empty to-folder; chmod 700 mode; ln -sf edited link
             mkdir -p new/deep to-folder; touch new/deep/file to-folder/file",
        )])
        .await;
    let (after, talk) = (fixture.files(), fixture.session.messages().await.unwrap());
    assert_eq!(
        fixture.changed_files(),
        [
            "edited",
            "gone",
            "link",
            "mode",
            "new/deep/file",
            "old/deep/file",
            "to-folder",
            "to-folder/file"
        ]
    );

    let fixture = fixture.reopened().await;
    let report = fixture.undo().await.unwrap();
    assert_eq!(fixture.files(), before);
    assert_eq!(fixture.session.messages().await.unwrap(), talk[..1]);
    assert_eq!(
        names(&report.restored),
        [
            "edited",
            "empty",
            "gone",
            "link",
            "mode",
            "old",
            "old/deep",
            "old/deep/file",
            "to-folder"
        ]
    );
    assert_eq!(names(&report.removed), ["new", "new/deep", "new/deep/file", "to-folder/file"]);
    assert_eq!(report.uncovered, []);
    let still = fixture.project.path("same").metadata().unwrap();
    assert_eq!((still.ino(), still.ctime_nsec()), (same.ino(), same.ctime_nsec()));

    let fixture = fixture.reopened().await;
    fixture.redo(false).await.unwrap();
    assert_eq!((fixture.files(), fixture.session.messages().await.unwrap()), (after, talk));
    fixture.undo().await.unwrap();
    assert_eq!(fixture.files(), before);
}

#[tokio::test]
async fn only_turns_that_changed_files_are_counted() {
    let fixture = Fixture::new("echo 0 > a; echo '*.pyc' > .gitignore").await;
    fixture.run([bash("echo 1 > a"), read("a"), bash("ls"), write("b", "new")]).await;
    fixture.run([bash("echo 3 > a"), bash("touch a; mkdir cache; touch cache/a.pyc")]).await;
    assert!(matches!(
        fixture.undo().turns(4).await,
        Err(UndoError::TooFewTurns { available: 3, .. })
    ));

    let report = fixture.undo().turns(2).await.unwrap();
    assert_eq!(report.to_string(), "restored a\nremoved b\nnot covered: cache/a.pyc (ignored)");
    assert_eq!(fixture.project.text("a"), "1\n");
    assert_eq!(fixture.session.messages().await.unwrap().len(), 7);
    fixture.undo().await.unwrap();
    assert_eq!(fixture.project.text("a"), "0\n");
    assert!(matches!(fixture.undo().await, Err(UndoError::TooFewTurns { available: 0, .. })));

    for content in ["1\n", "3\n"] {
        fixture.redo(false).await.unwrap();
        assert_eq!(fixture.project.text("a"), content);
    }
    assert!(matches!(fixture.redo(false).await, Err(UndoError::NothingToRedo)));
}

#[tokio::test]
async fn a_session_goes_on_after_an_undo() {
    let fixture = Fixture::new("echo 0 > a").await;
    fixture.run([bash("echo 1 > a"), bash("echo 2 > a")]).await;
    fixture.undo().await.unwrap();
    fixture.run([bash("echo 3 > a")]).await;
    assert!(matches!(fixture.redo(true).await, Err(UndoError::NothingToRedo)));
    fixture.undo().turns(2).await.unwrap();
    assert_eq!(fixture.project.text("a"), "0\n");
}

#[tokio::test]
async fn a_change_that_keeps_size_and_time_is_seen() {
    let fixture = Fixture::new("echo 1 > a; touch -t 200101010000 a").await;
    // Until the file is this old, its times are not trusted and it is read anyway.
    tokio::time::sleep(std::time::Duration::from_millis(2100)).await;
    fixture.run([bash("true"), bash("echo 2 > a; touch -t 200101010000 a")]).await;
    fixture.undo().await.unwrap();
    assert_eq!(fixture.project.text("a"), "1\n");
}

#[tokio::test]
async fn odd_names_large_files_and_read_only_folders_come_back() {
    let mut script = String::from(
        "mkdir locked; seq 400000 > locked/long; chmod 444 locked/long; chmod 555 locked; touch -- '-a b' 'two\nlines'",
    );
    if cfg!(target_os = "linux") {
        script += r#" "$(printf 'caf\351')""#;
    }
    let fixture = Fixture::new(&script).await;
    let before = fixture.files();
    fixture
        .run([bash("chmod 755 locked; rm -rf ./*; mkdir new; touch new/file; chmod 555 new")])
        .await;
    let report = fixture.undo().await.unwrap();
    assert!(fixture.files() == before);
    assert!(report.to_string().contains(r#"restored "two\nlines""#), "{report}");
    fixture.user("chmod 755 locked");
}

#[tokio::test]
async fn nothing_is_written_through_a_link() {
    let elsewhere = Project::new();
    elsewhere.put("file", "theirs");
    let (theirs, outside) = (listing(elsewhere.root()), elsewhere.root().display());
    let fixture = Fixture::new("mkdir a b; echo ours | tee a/file b/file hard").await;
    let before = fixture.files();
    fixture
        .run([bash(&format!("rm -r a b/file; ln -s '{outside}' a; ln -f '{outside}/file' hard"))])
        .await;
    fixture.user(&format!("rmdir b; ln -s '{outside}' b"));
    assert!(
        matches!(fixture.undo().await, Err(UndoError::Changed { paths, .. }) if names(&paths) == ["b"])
    );
    fixture.undo().force(true).await.unwrap();
    assert!(fixture.files().keys().eq(before.keys()));
    assert_eq!(["a/file", "b/file", "hard"].map(|name| fixture.project.text(name)), ["ours\n"; 3]);
    assert_eq!(listing(elsewhere.root()), theirs);
}

/// Commands that stay inside the project: every link points at a name beside it.
fn scripts() -> impl Strategy<Value = String> {
    let path = || prop::sample::select(&["a", "b", "a/a", "a/b", "b/a", "a/a/a"][..]);
    let command = (0..7, path(), path(), 0..3).prop_map(|(kind, one, other, number)| match kind {
        0 | 1 => format!("echo {number} > {one}"),
        2 => format!("mkdir -p {one}"),
        3 => format!("rm -rf {one}"),
        4 => format!("mv {one} {other}"),
        5 => format!("chmod 7{number}{number} {one}"),
        _ => format!("ln -s b {one}"),
    });
    prop::collection::vec(command, 1..6)
        .prop_map(|commands| format!("set +e; {}; true", commands.join("; ")))
}

proptest! {
    #![proptest_config(Config { cases: 60, ..seeded() })]

    #[test]
    fn any_turns_can_be_undone_and_a_forced_undo_loses_nothing(
        setup in scripts(),
        turns in prop::collection::vec(scripts(), 1..4),
        later in scripts(),
    ) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let fixture = Fixture::new(&setup).await;
            let mut states = vec![fixture.files()];
            for turn in &turns {
                fixture.run([bash(turn)]).await;
                states.push(fixture.files());
            }
            states.dedup();
            for (back, state) in states.iter().rev().enumerate().skip(1) {
                fixture.undo().turns(back).await.unwrap();
                assert_eq!(&fixture.files(), state);
                fixture.redo(false).await.unwrap();
                assert_eq!(Some(&fixture.files()), states.last());
            }
            if states.len() > 1 {
                fixture.user(&later);
                let theirs = fixture.files();
                fixture.undo().turns(states.len() - 1).force(true).await.unwrap();
                fixture.redo(false).await.unwrap();
                assert_eq!(fixture.files(), theirs);
            }
        });
    }
}
