//! Memory across sessions.

use std::time::{Duration, SystemTime};

use harness_context::knowledge::Memory;
use harness_core::Mode;
use serde_json::Value;

use super::*;

fn note(input: Value) -> Reply {
    Reply::call("Memory", input)
}

fn keeping(folder: &Folder) -> CodingAgent {
    folder
        .agent()
        .knowledge(Knowledge::new().with_memory(Memory::in_folder(folder.path("../memory"))))
}

fn days_ago(days: u64) -> String {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
    format!("{:.10}.md", humantime::format_rfc3339(then).to_string())
}

#[tokio::test]
async fn a_later_session_starts_with_what_an_earlier_one_kept() {
    let folder = Folder::with([]);
    assert!(!run(folder.agent(), "Go", []).await.offers("Memory"));
    assert!(!run(folder.agent_with_state().bare(true), "Go", []).await.offers("Memory"));
    run(folder.agent_with_state().mode(Mode::Plan), "Go", [note(json!({"note": "PLANNED"}))]).await;
    let notes = [
        json!({"note": "DAILY one"}),
        json!({"note": "DAILY\none", "forget": ""}),
        json!({"note": "WRONG one", "lasting": true}),
        json!({"note": "LOST", "forget": "one"}),
        json!({"note": "LASTING", "lasting": true, "forget": "WRONG"}),
        json!({"note": "x".repeat(1001)}),
    ];
    let results = run(folder.agent_with_state(), "Go", notes.map(note)).await.results();
    assert!(results[3].contains("2 notes") && results[5].contains("at most 1000"), "{results:?}");

    let later = run(folder.agent_with_state(), "Go", []).await;
    assert_eq!(
        found(&later.first(), &["PLANNED", "DAILY", "WRONG", "LOST", "LASTING"]),
        ["LASTING", "DAILY"]
    );
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn old_notes_move_to_the_archive_and_a_projects_own_only_stop_loading() {
    let (folder, old) = (Folder::with([]), days_ago(32));
    folder.put(&format!("../memory/{old}"), "STALE");
    folder.put(&format!("../memory/archive/{old}"), "ARCHIVED");
    folder.put(&format!("../memory/{}", days_ago(29)), "FRESH");
    folder.put(&format!(".codebuddy/memory/{old}"), "STALE");
    folder.put(&format!(".codebuddy/memory/{}", days_ago(1)), "THEIRS");
    let ran = run(keeping(&folder), "Go", []).await;
    assert_eq!(found(&ran.first(), &["STALE", "ARCHIVED", "FRESH", "THEIRS"]), ["THEIRS", "FRESH"]);

    let archived = fs::read_dir(folder.path("../memory/archive")).unwrap();
    let mut archived: Vec<_> =
        archived.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    archived.sort();
    assert_eq!(archived, ["ARCHIVED", "STALE"]);
    assert!(!folder.path(&format!("../memory/{old}")).exists());
    assert!(folder.path(&format!(".codebuddy/memory/{old}")).exists());
}

#[tokio::test]
async fn it_is_capped_when_loaded_and_when_written() {
    let folder = Folder::with([]);
    let lines = |name: &str| (1..=300).map(|n| format!("- {name} {n}.\n")).collect::<String>();
    folder.put("../memory/MEMORY.md", lines("fact"));
    folder.put(&format!("../memory/{}", days_ago(1)), lines("new"));
    folder.put(&format!("../memory/{}", days_ago(2)), lines("old"));
    let ran = run(keeping(&folder), "Go", [note(json!({"note": "More", "lasting": true}))]).await;
    let words = ["fact 200.", "fact 201.", "old 300.", "new 100.", "new 101.", "new 300."];
    assert_eq!(found(&ran.first(), &words), ["fact 200.", "new 101.", "new 300."]);
    assert!(ran.results()[0].contains("MEMORY.md is full"));
    assert_eq!(fs::read_to_string(folder.path("../memory/MEMORY.md")).unwrap(), lines("fact"));

    folder.put("../memory/MEMORY.md", "记".repeat(30_000));
    assert_eq!(run(keeping(&folder), "Go", []).await.first().matches('记').count(), 25_000 / 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn sessions_that_write_at_once_lose_nothing() {
    let folder = Folder::with([]);
    let sessions = (0..4).map(|session| {
        let notes = (0..20)
            .map(move |n| note(json!({"note": format!("<{session}.{n}>"), "lasting": true})));
        tokio::spawn(run(keeping(&folder), "Go", notes.collect::<Vec<_>>()))
    });
    for session in sessions.collect::<Vec<_>>() {
        assert_eq!(session.await.unwrap().results(), ["Saved."; 20]);
    }
    assert_eq!(fs::read_to_string(folder.path("../memory/MEMORY.md")).unwrap().lines().count(), 80);
}

#[tokio::test]
async fn the_files_beside_claude_codes_index_can_be_read() {
    let folder = Folder::with([("../user/other.md", "OTHER")]);
    let name = folder.path("").canonicalize().unwrap();
    let name = name.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let [index, topic] =
        ["MEMORY", "db"].map(|file| format!("../user/.claude/projects/{name}/memory/{file}.md"));
    folder.put(&index, "- [Database](db.md)");
    folder.put(&topic, "TOPIC");
    let reads =
        [&*topic, "../user/other.md"].map(|file| read(&folder.path(file).to_string_lossy()));
    let ran = run(folder.agent().user_settings(folder.path("../user")), "Go", reads).await;
    assert_eq!(found(&ran.last(), &["TOPIC", "OTHER"]), ["TOPIC"]);
}
