//! What a `FileStore` keeps on disk.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};

use futures::TryStreamExt;
use harness_context::FileStore;
use harness_core::store::{Append, OpenMode, ReadRequest, Record, SessionQuery, StoreError};
use harness_core::{ContextStore, SessionId};

use crate::support::{Demo, append, id, open, records};

#[tokio::test]
async fn everything_is_private_and_goes_with_the_session() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("state/sessions");
    let store = FileStore::new(&folder);
    assert_eq!(store.list(&SessionQuery::default()).await.unwrap(), []);
    let lease = open(&store, OpenMode::New).await.unwrap();
    lease.attach("result", vec![1]).await.unwrap();
    for (path, mode) in [
        ("..", 0o700),
        (".", 0o700),
        ("demo.jsonl", 0o600),
        ("demo.attachments", 0o700),
        ("demo.attachments/result", 0o600),
    ] {
        assert_eq!(
            fs::metadata(folder.join(path)).unwrap().permissions().mode() & 0o777,
            mode,
            "{path}"
        );
    }
    drop(lease);
    store.delete(&id()).await.unwrap();
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[tokio::test]
async fn an_attachment_name_cannot_be_a_path() {
    let demo = Demo::with(records(0..1)).await;
    let lease = demo.open().await;
    assert!(lease.attach("../demo.jsonl", vec![]).await.is_err());
    assert!(demo.store.attachment(&lease.head().info.id, "../demo.jsonl").await.is_err());
    assert_eq!(demo.read().await, records(0..1));
}

#[tokio::test]
async fn a_new_session_does_not_inherit_attachments_left_behind() {
    let demo = Demo::with(vec![]).await;
    demo.open().await.attach("result", vec![1]).await.unwrap();
    fs::remove_file(&demo.log).unwrap();
    let lease = open(&demo.store, OpenMode::New).await.unwrap();
    assert_eq!(demo.store.attachment(&lease.head().info.id, "result").await.unwrap(), None);
}

#[tokio::test]
async fn an_entry_that_could_not_be_read_back_is_refused() {
    let demo = Demo::with(vec![]).await;
    let lease = demo.open().await;
    for json in ["", "[]", "{", "{\n}", "{}}", "{\"a\":\"\0\"}"] {
        assert!(lease.append(Append::new(vec![Record::new(0, false, json)], false)).await.is_err());
    }
    assert_eq!(demo.text().lines().count(), 1);
}

#[tokio::test]
async fn listing_passes_over_what_is_not_a_session() {
    let demo = Demo::with(records(0..1)).await;
    let folder = demo.folder.path();
    fs::write(folder.join("notes.jsonl"), b"\xff\0 nothing").unwrap();
    fs::create_dir(folder.join("folder.jsonl")).unwrap();
    std::os::unix::fs::symlink("nowhere", folder.join("link.jsonl")).unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(folder.join("pipe.jsonl"))
            .status()
            .unwrap()
            .success()
    );
    fs::copy(&demo.log, folder.join("copy.jsonl")).unwrap();

    let mut query = SessionQuery::default();
    assert_eq!(demo.store.list(&query).await.unwrap(), []);
    query.owner = Some("acme".into());
    let mut ids: Vec<_> =
        demo.store.list(&query).await.unwrap().into_iter().map(|found| found.info.id).collect();
    ids.sort();
    assert_eq!(ids, [SessionId::new("copy").unwrap(), id()]);
}

#[tokio::test]
async fn a_newer_log_is_listed_for_its_owner_alone() {
    let demo = Demo::with(records(0..1)).await;
    demo.save(demo.text().replace("\"format\":1", "\"format\":2"));
    let mut query = SessionQuery::default();
    assert_eq!(demo.store.list(&query).await.unwrap(), []);
    query.owner = Some("acme".into());
    assert_eq!(demo.store.list(&query).await.unwrap()[0].info.format, 2);
}

#[tokio::test]
async fn a_log_changed_under_its_writer_is_a_conflict() {
    let changes: [fn(&Demo); 3] = [
        |demo| fs::remove_file(&demo.log).unwrap(),
        |demo| demo.save(demo.text() + "\n"),
        |demo| {
            let saved = demo.folder.path().join("saved");
            fs::copy(&demo.log, &saved).unwrap();
            fs::rename(saved, &demo.log).unwrap();
        },
    ];
    for change in changes {
        let demo = Demo::with(records(0..1)).await;
        let lease = demo.open().await;
        change(&demo);
        assert!(matches!(lease.append(append([1])).await, Err(StoreError::Conflict { .. })));
    }
}

#[tokio::test]
async fn a_leased_read_seeks_past_what_it_does_not_want() {
    let demo = Demo::with(records(0..10_000)).await;
    let lease = demo.open().await;
    lease.append(append(10_000..20_000)).await.unwrap();
    // A reader that passed over these two would give them in place of the real ones.
    let (text, file) = (demo.text(), fs::File::options().write(true).open(&demo.log).unwrap());
    for (real, decoy) in [(3000, 8000), (3001, 8001), (13_000, 18_000), (13_001, 18_001)] {
        let at = text.find(&format!("{{\"position\":{real},")).unwrap();
        file.write_all_at(format!("{{\"position\":{decoy},").as_bytes(), at as u64).unwrap();
    }
    let request = ReadRequest::new(&id(), [5..6, 8000..8002, 18_000..18_001, 19_999..u64::MAX]);
    let found: Vec<_> = demo.store.read(request).await.unwrap().try_collect().await.unwrap();
    assert_eq!(found, records([5, 8000, 8001, 18_000, 19_999]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_delete_that_races_an_open_never_takes_a_leased_log() {
    let demo = Demo::with(vec![]).await;
    let store = demo.store.clone();
    let deleter = tokio::spawn(async move {
        loop {
            let _ = store.delete(&id()).await;
        }
    });
    let mut opened = 0;
    while opened < 200 {
        match open(&demo.store, OpenMode::Either).await {
            Ok(lease) => lease.append(append([lease.head().next])).await.unwrap(),
            Err(StoreError::Busy { .. }) => continue,
            Err(error) => panic!("{error}"),
        }
        opened += 1;
    }
    deleter.abort();
}
