//! No content is lost to an undo or a redo.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use harness_core::Task;
use harness_tools::{UncoveredReason, UndoError};
use proptest::prelude::*;
use proptest::test_runner::Config;

use super::{Fixture, bash, listing, names, read, write};
use crate::support::{assert_has, seeded};

const WITH_IGNORED_FILES: &str = r"printf '.env\nbuild\n*.log\n' > .gitignore; mkdir build
    echo secret > .env; echo data > build/db; seq 1000 > big.csv; echo tracked > a; echo 1 > x.log";

/// Files that no snapshot holds, made before the file system's clock last moved.
async fn with_unseen_files() -> Fixture {
    let fixture =
        Fixture::new(WITH_IGNORED_FILES).await.with(|snapshots| snapshots.max_file_bytes(3000));
    tokio::time::sleep(Duration::from_millis(25)).await;
    fixture
}

#[tokio::test]
async fn what_may_be_the_only_copy_of_unseen_content_is_left_even_by_force() {
    for (commands, left) in [
        (&["mv .env new"][..], "new"),
        (&["head -c 500 big.csv > new; rm big.csv"], "new"),
        (&["head -c 500 big.csv > new; : > big.csv"], "new"),
        (&["cp .env new; echo changed-secret > .env"], "new"),
        (&["mv build/db new"], "new"),
        (&["mv build new"], "new/db"),
        (&["mv .env moved", "mv moved new"], "moved"),
    ] {
        let fixture = with_unseen_files().await;
        fixture.run(commands.iter().map(|command| bash(&format!("{command}; echo 2 >> a")))).await;
        assert!(fixture.changed_files().iter().any(|name| name.starts_with("new")));
        let report = fixture.undo().messages(1).force(true).await.unwrap();
        assert!(!fixture.project.text(left).is_empty(), "{commands:?}");
        assert_eq!(fixture.project.text("a"), "tracked\n");
        let is_named = (report.uncovered.iter())
            .any(|it| it.path == Path::new(left) && it.reason == UncoveredReason::LastCopy);
        assert!(is_named || report.restored.contains(&left.into()), "{commands:?}: {report}");
    }
}

#[tokio::test]
async fn what_a_turn_really_made_goes_though_unseen_files_changed() {
    for command in [
        "echo made > new; echo more >> x.log; echo more >> build/db",
        "echo made > new; mv x.log y.log",
        "mv a new; echo more >> new",
        "mv a new; rm x.log",
        "cp -p a new",
        "ln a new",
    ] {
        let fixture = with_unseen_files().await;
        fixture.run([bash(command)]).await;
        assert_eq!(names(&fixture.undo().await.unwrap().removed), ["new"], "{command}");
    }
    let (fixture, clean) = (with_unseen_files().await, serde_json::json!({"command": "rm x.log"}));
    fixture.run([write("new", "made").and_call("Bash", clean)]).await;
    assert_eq!(names(&fixture.undo().await.unwrap().removed), ["new"]);
}

#[tokio::test]
async fn an_unseen_file_that_was_moved_over_another_needs_force() {
    let fixture = with_unseen_files().await;
    fixture.run([bash("mv .env a")]).await;
    let refused = fixture.undo().await;
    assert!(matches!(refused, Err(UndoError::LastCopy { paths, .. }) if names(&paths) == ["a"]));
    let kept = fixture.undo().force(true).await.unwrap().kept_in.unwrap();
    assert_eq!(fs::read_to_string(kept.join("a")).unwrap(), "secret\n");
    assert_eq!(fixture.project.text("a"), "tracked\n");
}

#[tokio::test]
async fn what_is_replaced_stays_for_the_retention_period_whatever_the_session_does() {
    let fixture = Fixture::new("echo 0 > a").await.with(|snapshots| snapshots.keep_turns(1));
    fixture.run([bash("echo 1 > a; mkdir d; echo new > d/b; ln -s a link")]).await;
    let undone = fixture.undo().await.unwrap();
    fixture.user("echo mine > a");
    let redone = fixture.redo(true).await.unwrap().kept_in.unwrap();
    fixture.run((2..5).map(|number| bash(&format!("echo {number} > a")))).await;

    let kept = undone.kept_in.clone().unwrap();
    assert_has(&format!("{undone:#}"), &["kept for 30 days", kept.to_str().unwrap()]);
    let texts = [kept.join("a"), kept.join("d/b"), redone.join("a")].map(fs::read_to_string);
    assert_eq!(texts.map(Result::unwrap), ["1\n", "new\n", "mine\n"]);
    assert_eq!(kept.join("link").read_link().unwrap(), Path::new("a"));

    let long_ago = SystemTime::now() - Duration::from_secs(31 * 24 * 60 * 60);
    fs::File::open(&kept).unwrap().set_modified(long_ago).unwrap();
    fixture.run([bash("echo 5 > a")]).await;
    assert!(!kept.exists() && redone.exists());
    fixture.snapshots.forget(fixture.session.id()).await.unwrap();
    assert!(listing(&fixture.state.path().join("snapshots")).is_empty());
}

#[derive(Clone, Debug)]
enum Step {
    Turn(String),
    User(String),
    OtherSession(&'static str),
    /// The user's commands run in the middle of the turn's.
    Both(String, String),
    Undo {
        by_message: bool,
        count: usize,
        force: bool,
    },
    Redo {
        force: bool,
    },
    Reopen,
}

fn path() -> impl Strategy<Value = &'static str> {
    prop::sample::select(
        &["a", "b", "d", "d/a", ".env", "x.log", "big.csv", "build", "build/db"][..],
    )
}

/// Commands that stay inside the project. Each `N` becomes a number of its own.
fn script() -> impl Strategy<Value = String> {
    let command = (0..10, path(), path()).prop_map(|(kind, one, other)| match kind {
        0 => format!("echo N > {one}"),
        1 => format!("echo N >> {one}"),
        2 => format!("(echo N; seq 1000) > {one}"),
        3 => format!("mkdir -p {one}"),
        4 => format!("rm -rf {one}"),
        5 => format!("cp {one} {other}"),
        6 => format!("test -f {one} && tr 0-9 a-j < {one} | head -c 99 > packed && rm {one}"),
        _ => format!("mv {one} {other}"),
    });
    prop::collection::vec(command, 1..4)
        .prop_map(|commands| format!("set +e; {}; true", commands.join("; ")))
}

fn step() -> impl Strategy<Value = Step> {
    let undo = (any::<bool>(), 1..3_usize, any::<bool>());
    prop_oneof![
        4 => script().prop_map(Step::Turn),
        2 => script().prop_map(Step::User),
        1 => path().prop_map(Step::OtherSession),
        1 => (script(), script()).prop_map(|(turn, user)| Step::Both(turn, user)),
        4 => undo.prop_map(|(by_message, count, force)| Step::Undo { by_message, count, force }),
        2 => any::<bool>().prop_map(|force| Step::Redo { force }),
        1 => Just(Step::Reopen),
    ]
}

fn contents(folder: &Path) -> BTreeSet<String> {
    let files = listing(folder).into_iter().filter(|(path, _)| path.is_file());
    files.map(|(_, (_, content))| content).collect()
}

async fn play(steps: Vec<Step>) {
    let mut fixture =
        Fixture::new(WITH_IGNORED_FILES).await.with(|it| it.max_file_bytes(3000).keep_turns(2));
    let (mut replaced, mut backups) = (BTreeSet::new(), Vec::<PathBuf>::new());
    for (number, step) in steps.into_iter().enumerate() {
        let numbered = |script: &str| script.replace('N', &number.to_string());
        let before = contents(fixture.project.root());
        let result = match step {
            Step::Undo { by_message: true, count, force } => {
                fixture.undo().messages(count).force(force).await
            }
            Step::Undo { count, force, .. } => fixture.undo().turns(count).force(force).await,
            Step::Redo { force } => fixture.redo(force).await,
            step => {
                match step {
                    Step::Turn(script) => fixture.run([bash(&numbered(&script))]).await,
                    Step::User(script) => fixture.user(&numbered(&script)),
                    Step::Both(turn, user) => {
                        let turn = format!("({}) & {}; wait", numbered(&user), numbered(&turn));
                        fixture.run([bash(&turn)]).await;
                    }
                    Step::OtherSession(path) => {
                        let agent = fixture.agent([read(path), write(path, &numbered("other N"))]);
                        let agent = agent.store(fixture.store.clone()).build().unwrap();
                        agent.run(Task::new("Go").session("other")).await.unwrap();
                    }
                    _ => {
                        let snapshots = fixture.snapshots.clone();
                        fixture = fixture.reopened().await.with(|_| snapshots);
                    }
                }
                continue;
            }
        };
        let after = contents(fixture.project.root());
        match result {
            Ok(report) => backups.extend(report.kept_in),
            Err(error @ (UndoError::File { .. } | UndoError::Storage(_))) => panic!("{error}"),
            Err(_) => assert_eq!(after, before),
        }
        replaced.extend(before.difference(&after).cloned());
    }
    // Enough turns to push out all that only a redo could bring back, and to sweep.
    fixture.run(["z1", "z2", "z3"].map(|name| write(name, ""))).await;
    let kept: BTreeSet<_> = backups.iter().flat_map(|folder| contents(folder)).collect();
    assert_eq!(replaced.difference(&kept).next(), None);
}

proptest! {
    #![proptest_config(Config { cases: 60, ..seeded() })]

    #[test]
    fn all_that_an_undo_or_a_redo_replaces_is_where_it_said(
        steps in prop::collection::vec(step(), 4..14),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(play(steps));
    }
}
