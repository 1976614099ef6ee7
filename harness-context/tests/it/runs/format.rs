//! The stored format: the fixture, damage to it, and what later releases may write.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use futures::TryStreamExt;
use harness_context::FileStore;
use harness_core::session::{Answer, Sessions};
use tempfile::TempDir;

use super::faulty_store::entries;
use super::support::*;

/// Written once and never again: every later release must read it.
const FIXTURE: &str = include_str!("../../../../harness-core/tests/fixtures/format-1/s.jsonl");

fn folder_with(log: impl AsRef<[u8]>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s.jsonl"), log).unwrap();
    folder
}

fn agent(rig: &Rig, folder: impl AsRef<Path>) -> Loop {
    rig.agent().store(FileStore::new(folder.as_ref())).build().unwrap()
}

#[tokio::test]
async fn a_format_1_session_with_every_kind_of_entry_resumes() {
    let (folder, rig) = (folder_with(FIXTURE), Rig::new([done()]));
    let logged = entries(&FileStore::new(folder.path())).await;
    let kinds: BTreeSet<_> = logged.iter().map(|entry| entry["type"].as_str().unwrap()).collect();
    let all = "history started prefix message reply spent call pending answer result state passed rejected compacted checkpoint ended lost";
    assert_eq!(kinds, all.split(' ').collect());

    let agent = agent(&rig, &folder);
    let sessions = agent.sessions().owner("acme");
    let pending = sessions.pending("s").await.unwrap();
    let session = sessions.open("s").await.unwrap();
    assert_eq!(session.context().state("todos"), Some(json!(["ship it"])));
    session.answer(&pending[0].id, Answer::Approve).await.unwrap();
    let (events, outcome) = stream(agent.run(Task::resume(&session))).await;
    assert_eq!(
        (outcome.status(), outcome.turns(), warnings(&events).len()),
        (Status::Answered, 3, 0)
    );
    assert_eq!(rig.ran.lines(), ["ask last"]);
    let sent = rig.sent();
    assert_eq!(statuses(&sent), [Done, Done, Done, Denied, Done, Failed, Done, Done, Done]);
    let counts = ["Survey the shop.", "old old", "Something else.", "Now ship it."]
        .map(|text| mentions(&sent, text));
    assert_eq!(counts, [1, 0, 0, 1], "compacted and rewound turns stay out");
    assert_eq!(outcome.session_spend().usage.cache_read, 3_000);

    // An entry that could not be read would give no event.
    let silent = ["history", "prefix", "answer", "state", "checkpoint", "lost"];
    let events: Vec<_> = sessions.events("s", 0).await.unwrap().try_collect().await.unwrap();
    for (position, entry) in (0..).zip(&logged) {
        let is_silent = silent.iter().any(|kind| entry["type"] == *kind);
        assert!(is_silent || events.iter().any(|event| event.position == position), "{entry}");
    }
    // Answers give none, so each kind is counted by the call that it settles.
    for (position, waiting) in [(30, 5), (33, 2), (43, 0)] {
        let early =
            folder_with(FIXTURE.split_inclusive('\n').take(position + 1).collect::<String>());
        let sessions = Sessions::new(FileStore::new(early.path())).owner("acme");
        assert_eq!(sessions.pending("s").await.unwrap().len(), waiting);
    }
}

#[tokio::test]
async fn damage_at_any_entry_is_reported_and_the_session_goes_on() {
    let lines: Vec<_> = FIXTURE.split_inclusive('\n').collect();
    for (at, line) in lines.iter().enumerate().skip(1) {
        let (before, after) = (lines[..at].concat(), lines[at + 1..].concat());
        let torn = format!("{before}{}", &line[..line.len() / 2]);
        let zeroed = format!("{before}{}{after}", "\0".repeat(line.len()));
        for damaged in [torn, zeroed] {
            let (folder, rig) = (folder_with(&damaged), Rig::new([done(), done()]));
            let agent = agent(&rig, &folder);
            let (events, first) = stream(agent.run(task("s").owner("acme"))).await;
            assert_eq!(first.status(), Status::Answered, "line {at}: {}", first.reason());
            assert_has(warnings(&events).concat(), "damaged");
            let intents = damaged
                .lines()
                .filter(|line| line.contains(r#""type":"call","call""#) && line.ends_with('}'));
            let repeats =
                |say: &String| intents.clone().any(|line| line.contains(&format!(r#""{say}""#)));
            assert!(!rig.ran.lines().iter().any(repeats), "line {at}");

            let second = agent.run(task("s").owner("acme")).await.unwrap();
            assert!(second.messages().starts_with(first.messages()), "line {at}");
            let log = fs::read_to_string(folder.path().join("s.jsonl")).unwrap();
            let added = log.strip_prefix(&damaged).unwrap();
            let first_record = damaged.len() + added.find(r#"{"position""#).unwrap();
            assert!(log[..first_record].ends_with('\n'), "line {at}");
        }
    }
}

/// The fixture with one value changed in the record at `position`.
fn changed(position: usize, pointer: &str, value: Value) -> String {
    let mut lines: Vec<_> = FIXTURE.lines().map(str::to_owned).collect();
    let mut record: Value = serde_json::from_str(&lines[position + 1]).unwrap();
    let (parent, field) = pointer.rsplit_once('/').unwrap();
    record.pointer_mut(parent).unwrap()[field] = value;
    lines[position + 1] = record.to_string();
    lines.join("\n") + "\n"
}

#[tokio::test]
async fn a_change_that_leaves_valid_json_does_not_spoil_the_session() {
    let wide = |start| json!({"start": start, "end": u64::MAX, "with": [Message::note("x")]});
    let compaction = json!({"type": "compacted", "edit": [wide(1), wide(2)], "freed_tokens": 1});
    for (position, pointer, value) in [
        (59, "/entry/message/content/0/id", json!("another")),
        (59, "/entry/message/role", json!("user")),
        (55, "/entry/prompt/content", json!([])),
        (57, "/entry/reply/message/role", json!("user")),
        (62, "/entry/reply/message/role", json!("user")),
        (54, "/entry/settled", json!({"start": u64::MAX, "end": 1})),
        (60, "/entry", compaction),
    ] {
        let log = changed(position, pointer, value);
        // Cut before the last reply, it has no open call.
        for log in [log.split_inclusive('\n').take(63).collect(), log] {
            let (folder, rig) = (folder_with(log), Rig::new([done()]));
            let outcome = end(agent(&rig, &folder).run(task("s").owner("acme"))).await;
            assert_eq!(outcome.status(), Status::Answered, "{pointer}: {}", outcome.reason());
        }
    }

    let log = changed(59, "/entry/message/content/0/id", json!("another"));
    let folder = folder_with(log.split_inclusive('\n').take(63).collect::<String>());
    let (events, _) =
        stream(agent(&Rig::new([done()]), &folder).run(task("s").owner("acme"))).await;
    assert_has(warnings(&events).concat(), "do not fit");
}

#[tokio::test]
async fn a_checkpoints_counters_cannot_overflow() {
    for counter in ["turns", "send_backs", "bad_replies", "repeats"] {
        let log = changed(18, &format!("/entry/run/{counter}"), json!(u32::MAX));
        let lines: Vec<_> = log.split_inclusive('\n').collect();
        let sent_back = r#"{"type":"rejected","feedback":null,"model_stopped":true}"#;
        let folder = folder_with(format!(
            "{}{}{{\"position\":47,\"checkpoint\":false,\"entry\":{sent_back}}}\n",
            lines[..20].concat(),
            lines[47],
        ));
        let outcome = end(agent(&Rig::new([done()]), &folder).run(task("s").owner("acme"))).await;
        assert_eq!(outcome.status(), Status::Answered, "{counter}: {}", outcome.reason());
    }
}

#[tokio::test]
async fn a_damaged_last_position_is_not_forked_or_written_past() {
    let folder = folder_with(changed(64, "/position", json!(1_u64 << 40)));
    let sessions = Sessions::new(FileStore::new(folder.path())).owner("acme");
    assert_has(sessions.fork("s", "copy").await.unwrap_err(), "too damaged to fork");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    let folder = folder_with(changed(64, "/position", json!(u64::MAX / 2 - 1)));
    let run = agent(&Rig::new([done()]), &folder).run(task("s").owner("acme"));
    assert_has(run.await.unwrap_err(), "remove its last line");
}

#[tokio::test]
async fn a_run_whose_only_prompt_is_lost_is_not_resumed() {
    let (folder, rig) = (tempfile::tempdir().unwrap(), Rig::new([]));
    end(agent(&rig, &folder).run(task("s"))).await;
    let log = fs::read_to_string(folder.path().join("s.jsonl")).unwrap();
    let folder = folder_with(log.replace("\"started\"", "\0"));
    assert_has(agent(&rig, &folder).run(Task::resume("s")).await.unwrap_err(), "give it a prompt");
}

#[tokio::test]
async fn what_a_later_release_wrote_is_refused_by_name_and_left_untouched() {
    let next = FIXTURE.lines().count() - 1;
    let with = |entry: Value| {
        format!("{FIXTURE}{}\n", json!({"position": next, "checkpoint": false, "entry": entry}))
    };
    for (log, name) in [
        (FIXTURE.replacen(r#""format":1"#, r#""format":2"#, 1), "format 2"),
        (with(json!({"type": "teleported"})), "teleported"),
        (with(json!({"type": "ended", "status": "bored", "reason": ""})), "bored"),
        (
            with(
                json!({"type": "message", "message": {"role": "user", "content": [{"type": "video"}]}}),
            ),
            "video",
        ),
    ] {
        let (folder, rig) = (folder_with(&log), Rig::new([done()]));
        let agent = agent(&rig, &folder);
        let error = agent.run(task("s").owner("acme")).await.unwrap_err();
        assert_has(&error, name);
        assert_has(&error, "upgrade");
        assert_has(agent.sessions().owner("acme").fork("s", "copy").await.unwrap_err(), name);
        assert_eq!((rig.asked(), folder.path().read_dir().unwrap().count()), (0, 1));
        assert!(fs::read_to_string(folder.path().join("s.jsonl")).unwrap() == log);
    }
}
