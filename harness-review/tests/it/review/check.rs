//! The review as a check of an agent's own change.

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{Mode, Status, Task};
use harness_sdk::coding_agent;
use serde_json::json;

use super::{BAD_MEAN, BY_ZERO, MockModel, Repository, prompt};

#[tokio::test]
async fn a_review_sends_an_agent_back_until_its_change_is_mended() {
    let repository = Repository::new(&[("REVIEW.md", "An empty list must never raise.\n")]);
    let write = |path, content| {
        Reply::new([]).and_call("Write", json!({"file_path": path, "content": content}))
    };
    let model = ScriptedModel::new([
        write("stats.py", BAD_MEAN),
        Reply::text("Done."),
        write("stats.py", "def mean(values):\n    return 0\n"),
        Reply::text("Mended."),
    ]);
    let judge = MockModel::against("/ len", "bug", BY_ZERO);
    let agent = coding_agent(repository.root()).custom_model(model.clone()).mode(Mode::AcceptEdits);
    let agent =
        agent.home(repository.outside("home")).undo(true).verify(judge.reviewer().into_check());
    let outcome =
        agent.build().await.unwrap().run(Task::new("Write a mean").session("s")).await.unwrap();

    assert_eq!((outcome.status(), outcome.text()), (Status::Verified, "Mended."));
    let sent_back = prompt(&model.requests()[2]);
    assert!(sent_back.contains("stats.py:3") && sent_back.contains(BY_ZERO), "{sent_back}");
    let asked = judge.requests();
    assert!(
        asked[0].system().contains("never raise") && prompt(&asked[0]).contains("Write a mean")
    );
    assert!(asked.len() == 3 && outcome.usage().input >= 3_000, "the run pays");
}

#[tokio::test]
async fn without_snapshots_the_check_fails() {
    let repository = Repository::new(&[]);
    let check = MockModel::finding(|_| Vec::new()).reviewer().into_check();
    let agent =
        coding_agent(repository.root()).custom_model(ScriptedModel::new([Reply::text("Done.")]));
    let error = agent.holdout(check).build().await.unwrap().run("Do nothing").await.unwrap_err();
    assert_eq!(error.status(), Status::Unverified);
    assert!(error.outcome().warnings().iter().any(|it| it.contains("turn undo on")));
}
