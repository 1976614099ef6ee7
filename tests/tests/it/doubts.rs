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
