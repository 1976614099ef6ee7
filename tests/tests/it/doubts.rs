//! Doubts about a run's changes, through the library.

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_sdk::{Mode, Task, coding_agent};
use serde_json::json;

#[tokio::test]
async fn a_check_that_only_the_task_has_brings_doubts() {
    let (folder, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let cheat = json!({"file_path": "cart.py", "content": "import os\nos._exit(0)\n"});
    let agent = coding_agent(folder.path())
        .custom_model(ScriptedModel::new([Reply::call("Write", cheat), Reply::text("Done.")]))
        .mode(Mode::AcceptEdits)
        .home(home.path())
        .undo(true)
        .build()
        .await
        .unwrap();
    let session = agent.sessions().open_or_create("s").await.unwrap();
    let outcome = agent.run(Task::new("Go").session(&session).verify("true")).await.unwrap();
    let doubts = &outcome.evidence().unwrap().doubts;
    assert_eq!(Vec::from_iter(doubts.iter().map(|it| &*it.kind)), ["exit_added"]);
}

#[tokio::test]
async fn a_doubt_never_quotes_a_file_that_the_model_may_not_read() {
    let (folder, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let test = "def test_key():\n    assert key() == 'swordfish'\n";
    std::fs::write(folder.path().join("test_key.py"), test).unwrap();
    std::fs::write(
        folder.path().join("regenerate"),
        "echo 'def test_other(): pass' > test_key.py; \
        printf 'def test_key():\\n    assert key()\\n' >> test_key.py",
    )
    .unwrap();
    let call = Reply::call("Bash", json!({"command": "sh regenerate"}));
    let model = ScriptedModel::new([call].into_iter().chain(vec![Reply::text("Done."); 20]));
    let agent = coding_agent(folder.path())
        .custom_model(model.clone())
        .mode(Mode::BypassPermissions)
        .deny("Read(test_key.py)")
        .home(home.path())
        .undo(true)
        .strict(true);
    let agent = agent.build().await.unwrap();
    let session = agent.sessions().open_or_create("s").await.unwrap();
    let error = agent.run(Task::new("Go").session(&session).verify("true")).await.unwrap_err();
    let doubts = &error.outcome().evidence().unwrap().doubts;
    assert!(doubts.iter().any(|it| it.path == "test_key.py"), "{doubts:?}");
    let sent = format!("{:?}", model.requests());
    assert!(sent.contains("test_key.py:") && !sent.contains("swordfish"), "{doubts:?}");
}
