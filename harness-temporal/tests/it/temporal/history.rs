//! What Temporal's history holds.

use harness_core::Status;
use harness_core::session::Answer;
use temporalio_client::{UntypedSignal, UntypedWorkflowHandle};
use temporalio_common::data_converters::{PayloadConverter, RawValue};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::{Fixture, with};

/// Each history of the workflow, latest first: its length, and its text with the payloads readable.
async fn histories(fixture: &Fixture) -> Vec<(usize, String)> {
    let (mut workflow, mut all) = (fixture.workflow().await, Vec::new());
    loop {
        let events = workflow.fetch_history(Default::default()).into_events().await.unwrap();
        let bytes: Vec<_> = events.iter().flat_map(prost::Message::encode_to_vec).collect();
        all.push((events.len(), String::from_utf8_lossy(&bytes).into_owned()));
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(start)) =
            &events[0].attributes
        else {
            panic!("a history begins with its start");
        };
        if start.continued_execution_run_id.is_empty() {
            return all;
        }
        let mut earlier = workflow.info().clone();
        earlier.run_id = Some(start.continued_execution_run_id.clone());
        workflow = UntypedWorkflowHandle::new(workflow.client().clone(), earlier);
    }
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn it_has_no_prompt_steering_answer_result_or_reply() {
    let fixture = Fixture::new().await;
    // Over Temporal's limit of 2 MB on a payload.
    let large = Answer::output("private ".repeat(400_000));
    with(fixture.worker(), async {
        fixture.client.label("plan", "private").start(&fixture.id, "do private ask").await.unwrap();
        let call = fixture.wait(Status::Paused).await.pending()[0].id.clone();
        fixture.client.steer(&fixture.id, "private \0 words").await.unwrap();
        fixture.client.answer(&fixture.id, &call, large).await.unwrap();
        assert!(fixture.wait(Status::Answered).await.text().starts_with("did private, private"));
    })
    .await;

    let (_, history) = &histories(&fixture).await[0];
    assert!(history.contains(r#""status":"answered""#));
    assert!(!history.contains("private"));
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_long_run_continues_as_new_and_hears_every_message_once_and_in_order() {
    let fixture = Fixture::new().await;
    let script = (0..5).fold("do".to_owned(), |all, n| format!("{all} {n}")) + " deploy";
    let mut said = vec![script.clone()];
    fixture.start(&script).await;
    let mut steer = async |numbers: std::ops::Range<u32>| {
        for message in numbers.map(|number| format!("message {number}")) {
            fixture.client.steer(&fixture.id, &*message).await.unwrap();
            said.push(message);
        }
    };
    // More than one history has room to hear.
    steer(0..45).await;

    with(fixture.worker(), async {
        steer(45..60).await;
        let paused = fixture.wait(Status::Paused).await;
        fixture.client.answer(&fixture.id, &paused.pending()[0].id, Answer::Approve).await.unwrap();
        assert_eq!(fixture.wait(Status::Answered).await.turns(), 7);
    })
    .await;

    assert_eq!(fixture.said().await, said);
    assert_eq!((fixture.effects().len(), fixture.letters().await), (6, 0));
    let histories = histories(&fixture).await;
    assert!(histories.len() > 1);
    assert!(histories.iter().all(|(events, _)| *events < 700));
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_paused_run_continues_as_new_under_signals_that_name_no_letter_and_stays_paused() {
    let fixture = Fixture::new().await;
    fixture.start("do deploy").await;
    with(fixture.worker(), fixture.wait(Status::Paused)).await;
    let workflow = fixture.workflow().await;
    for _ in 0..500 {
        let id = RawValue::from_value(&fixture.id, &PayloadConverter::default());
        workflow.signal(UntypedSignal::new("harness.steer"), id, Default::default()).await.unwrap();
    }

    with(fixture.worker(), async {
        assert_eq!(fixture.wait(Status::Paused).await.pending().len(), 1);
        assert_eq!(histories(&fixture).await.len(), 2);
        fixture.client.cancel(&fixture.id).await.unwrap();
        assert_eq!(fixture.wait(Status::Cancelled).await.undelivered(), []);
    })
    .await;
    assert_eq!(fixture.endings().await, [Status::Paused, Status::Cancelled]);
}
