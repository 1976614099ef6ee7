//! What earlier releases stored must still be read. These tests need what the crate keeps private.

use harness_core::SessionId;
use harness_core::session::Answer;
use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use crate::inbox::{Letter, decode};
use crate::step::RunMark;
use crate::wire::{LetterId, Report};
use crate::workflow::RunWorkflow;

/// A run that pauses, is steered, approved and steered again, and is cancelled during a call.
#[tokio::test]
async fn a_stored_history_replays() {
    let history = WorkflowHistory::from_json(include_bytes!("../tests/fixtures/history-v1.json"));
    let options =
        WorkflowReplayerOptions::new().register_workflow::<RunWorkflow>().unwrap().build();
    WorkflowReplayer::new(options).unwrap().replay_workflow(history.unwrap()).await.unwrap();
}

#[test]
fn stored_letters_are_read_and_newer_ones_are_refused() {
    let read = |json: &str| decode(&LetterId(SessionId::random()), json.as_bytes());
    let letters = include_str!("../tests/fixtures/letters-v1.jsonl").lines().map(read);
    assert!(matches!(
        &letters.collect::<Result<Vec<_>, _>>().unwrap()[..],
        [
            Letter::Prompt(prompt),
            Letter::Resume,
            Letter::Steering(_),
            Letter::Answer { call, answer: Answer::Approve },
        ] if prompt.text() == "Deploy the site" && call.tool == "deploy"
    ));
    let newer = read(r#"{"format":2,"letter":"other"}"#).unwrap_err();
    assert!(newer.to_string().contains("upgrade"), "{newer}");
}

#[test]
fn a_stored_mark_is_read() {
    let mark =
        r#"{"start":"letter-1","position":4,"is_resumed":false,"clock_ms":9,"clock_step":0}"#;
    assert_eq!(
        serde_json::to_string(&serde_json::from_str::<RunMark>(mark).unwrap()).unwrap(),
        mark
    );
}

#[test]
fn a_stored_report_of_a_refused_prompt_is_read() {
    let report = r#"{"status":"halted","from":0,"to":0,"steered":false,"reason":"no","refusal":{"of":"prompt","hook":"manners","reason":"no"}}"#;
    let read: Report = serde_json::from_str(report).unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), report);
}
