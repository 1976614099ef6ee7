//! Tests that run this binary again, as a second process.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use harness_context::FileStore;
use harness_core::ContextStore;
use harness_core::store::{Append, OpenMode, Record, StoreError};

use crate::support::{Demo, append, id, open, records};

const FOLDER: &str = "HARNESS_TEST_STORE";

/// The store, if this is the second process.
fn inherited_store() -> Option<FileStore> {
    std::env::var_os(FOLDER).map(FileStore::new)
}

fn second_process(test: &str, setup: &str, demo: &Demo) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("{setup} exec \"$@\""), "sh"])
        .arg(std::env::current_exe().unwrap());
    command
        .args(["--exact", &format!("processes::{test}"), "--nocapture"])
        .env(FOLDER, demo.folder.path());
    command
}

#[tokio::test]
async fn a_killed_owner_frees_its_lease_though_its_child_lives() {
    if let Some(store) = inherited_store() {
        let lease = open(&store, OpenMode::Existing).await.unwrap();
        lease.append(append([1])).await.unwrap();
        // This lasts until the first process closes the standard input that both share.
        Command::new("sh").args(["-c", "echo ready; exec cat"]).status().unwrap();
        return;
    }
    let demo = Demo::with(records(0..1)).await;
    let mut command =
        second_process("a_killed_owner_frees_its_lease_though_its_child_lives", "", &demo);
    let mut owner = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _input = owner.stdin.take();
    let mut output = BufReader::new(owner.stdout.take().unwrap()).lines();
    assert!(output.any(|line| line.unwrap().ends_with("ready")));
    assert!(matches!(open(&demo.store, OpenMode::Either).await, Err(StoreError::Busy { .. })));
    assert!(matches!(demo.store.delete(&id()).await, Err(StoreError::Busy { .. })));

    owner.kill().unwrap();
    owner.wait().unwrap();
    assert_eq!(demo.open().await.head().next, 2);
}

#[tokio::test]
async fn a_dropped_lease_ends_while_other_threads_start_programs() {
    let demo = Demo::with(vec![]).await;
    let done = Arc::new(AtomicBool::new(false));
    let stop = done.clone();
    let starter = std::thread::spawn(move || {
        while !stop.load(Ordering::Relaxed) {
            Command::new("true").status().unwrap();
        }
    });
    let mut refused = 0;
    for _ in 0..500 {
        refused += usize::from(open(&demo.store, OpenMode::Existing).await.is_err());
    }
    done.store(true, Ordering::Relaxed);
    starter.join().unwrap();
    assert_eq!(refused, 0);
}

#[tokio::test]
async fn an_append_that_does_not_fit_is_taken_back() {
    if let Some(store) = inherited_store() {
        let lease = open(&store, OpenMode::Existing).await.unwrap();
        let large = Record::new(2, true, format!(r#"{{"text":"{}"}}"#, "x".repeat(1 << 20)));
        let error = lease
            .append(Append::new([records([1]), vec![large]].concat(), true))
            .await
            .unwrap_err();
        let error = error.to_string();
        assert!(error.contains("demo.jsonl") && error.contains("make room on the disk"), "{error}");
        assert_eq!((lease.head().next, lease.head().checkpoint), (1, None));
        return lease.append(append(1..3)).await.unwrap();
    }
    let demo = Demo::with(records(0..1)).await;
    // As on a full disk, a write past this limit is cut short and then fails.
    let limit = "trap '' XFSZ; ulimit -f 16;";
    let output =
        second_process("an_append_that_does_not_fit_is_taken_back", limit, &demo).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(demo.read().await, records(0..3));
    assert_eq!(demo.open().await.head().damage, [""; 0]);
}
