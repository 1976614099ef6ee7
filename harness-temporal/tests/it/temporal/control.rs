//! Answering, steering, cancelling, limits and owners.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::message::CallStatus;
use harness_core::session::Answer;
use harness_core::store::{OpenMode, OpenRequest, SessionInfo};
use harness_core::{EventKind, Message, SessionId, Status, Usage};
use harness_temporal::{Error, Worker};
use serde_json::json;

use super::{Fixture, with};

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn runs_follow_each_other_in_a_session_and_each_has_its_own_outcome() {
    let fixture = Fixture::new().await;
    let streamed = Arc::new(Mutex::new(Vec::new()));
    let shown = streamed.clone();
    let worker = fixture.worker().on_event(move |event| match &event.kind {
        EventKind::TextDelta { text, .. } => shown.lock().unwrap().push(text.clone()),
        EventKind::Ended { status, .. } => shown.lock().unwrap().push(status.to_string()),
        _ => {}
    });
    with(worker, async {
        fixture.start("do one two").await;
        assert_eq!(fixture.wait(Status::Answered).await.turns(), 3);
        fixture.start("do three").await;
        let second = fixture.wait(Status::Answered).await;
        assert_eq!((second.text(), second.turns()), ("did three", 2));
        assert_eq!((second.usage(), second.cost()), (Usage::new(20, 2), None));
    })
    .await;
    assert_eq!(
        *streamed.lock().unwrap(),
        ["did one, did two", "answered", "did three", "answered"]
    );
    assert_eq!(fixture.lines("hooks"), ["start", "answered", "closed"].repeat(2));
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn the_first_answer_stands_and_a_wrong_one_is_refused() {
    let fixture = Fixture::new().await;
    let (client, id) = (&fixture.client, &fixture.id);
    fixture.start("do deploy ask").await;
    with(fixture.worker(), fixture.wait(Status::Paused)).await;

    let call = &fixture.wait(Status::Paused).await.pending()[0].id.clone();
    let wrong = client.answer(id, call, Answer::output("done")).await;
    assert!(matches!(wrong, Err(Error::WrongAnswer { .. })));
    assert!(matches!(
        client.answer(id, "other", Answer::Approve).await,
        Err(Error::NotPending { .. })
    ));
    client.steer(id, "mind the logs").await.unwrap();
    let edit = Answer::Edit(json!({ "what": "stage" }));
    client.answer(id, call, edit.clone()).await.unwrap();
    client.answer(id, call, edit).await.unwrap();
    assert!(matches!(
        client.answer(id, call, Answer::Approve).await,
        Err(Error::AlreadyAnswered { .. })
    ));

    with(fixture.worker(), async {
        let asked = fixture.wait(Status::Paused).await;
        assert_eq!(asked.pending()[0].tool, "ask");
        client.answer(id, &asked.pending()[0].id, Answer::output("42")).await.unwrap();
        assert_eq!(fixture.wait(Status::Answered).await.text(), "did stage, 42");
    })
    .await;
    assert_eq!(fixture.said().await, ["do deploy ask", "mind the logs"]);
    assert_eq!(fixture.letters().await, 0);
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn cancelling_reaches_a_running_tool_and_hands_back_what_was_not_heard() {
    let fixture = Fixture::new().await;
    fixture.start("do stuck one").await;
    with(fixture.worker(), async {
        fixture.until_stuck().await;
        fixture.client.steer(&fixture.id, "too late").await.unwrap();
        fixture.client.cancel(&fixture.id).await.unwrap();

        let cancelled = fixture.wait(Status::Cancelled).await;
        assert_eq!(cancelled.undelivered(), [Message::user("too late")]);
        assert_eq!(fixture.lines("heard"), ["stuck"]);
        assert_eq!(fixture.lines("hooks"), ["start", "cancelled", "closed"]);
        assert_eq!(fixture.letters().await, 0);

        fixture.client.resume(&fixture.id).await.unwrap();
        assert_eq!(fixture.wait(Status::Answered).await.turns(), 3);
    })
    .await;
    assert_eq!(fixture.effects(), ["stuck", "one"]);
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_run_is_cancelled_before_it_starts_while_no_worker_has_it_and_while_paused() {
    let fixture = Fixture::new().await;
    let (client, id) = (&fixture.client, &fixture.id);
    fixture.start("do stuck deploy").await;
    client.cancel(id).await.unwrap();
    with(fixture.worker(), async {
        assert_eq!(fixture.wait(Status::Cancelled).await.turns(), 0);
        client.resume(id).await.unwrap();
        fixture.until_stuck().await;
    })
    .await;

    client.cancel(id).await.unwrap();
    with(fixture.worker(), async {
        fixture.wait(Status::Cancelled).await;
        assert_eq!(fixture.results().await, [CallStatus::Interrupted]);

        client.resume(id).await.unwrap();
        fixture.wait(Status::Paused).await;
        // Temporal's own tools cancel in this way.
        fixture.workflow().await.cancel(Default::default()).await.unwrap();
        assert_eq!(fixture.wait(Status::Cancelled).await.pending().len(), 1);
    })
    .await;
    use Status::{Cancelled, Paused};
    assert_eq!(fixture.endings().await, [Cancelled, Cancelled, Paused, Cancelled]);
    assert_eq!((fixture.said().await.len(), fixture.effects().len()), (1, 1));
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_limit_on_time_holds_within_a_step_and_across_steps() {
    for script in ["do stuck".into(), (0..5000).fold("do".into(), |all, n| format!("{all} {n}"))] {
        let (fixture, script): (_, String) = (Fixture::new().await, script);
        let agent =
            fixture.agent().max_turns(5000).max_time(Duration::from_secs(2)).build().unwrap();
        fixture.start(&script).await;
        with(Worker::new(&fixture.client, agent), async {
            assert_eq!(
                fixture.wait(Status::MaxTime).await.reason(),
                "the run reached its limit of 2s"
            );
        })
        .await;
        assert_eq!(fixture.endings().await, [Status::MaxTime]);
    }
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn each_owner_has_its_own_runs_prepared_from_its_labels() {
    let fixture = Fixture::new().await;
    let worker = fixture.worker().prepare(async |task, session| {
        assert_eq!(session.owner.as_deref(), Some("acme"));
        Ok(task.max_turns(session.labels["turns"].parse()?))
    });
    let (acme, id) = (fixture.client.owner("acme").label("turns", "2"), &fixture.id);
    acme.start(id, "do one two three").await.unwrap();

    for stranger in [&fixture.client, &fixture.client.owner("other")] {
        for refusal in [
            stranger.steer(id, "stop").await,
            stranger.cancel(id).await,
            stranger.answer(id, "call", Answer::Approve).await,
            stranger.resume(id).await,
            stranger.wait(id).await.map(drop),
        ] {
            assert_eq!(refusal.unwrap_err().to_string(), format!("there is no session {id}"));
        }
        assert!(stranger.start(id, "do four").await.unwrap_err().to_string().contains("taken"));
    }
    with(worker, async {
        let Err(Error::Unfinished(outcome)) = acme.wait(id).await else { panic!() };
        assert_eq!((outcome.status(), outcome.turns()), (Status::MaxTurns, 2));
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn what_cannot_be_sent_is_refused_and_leaves_nothing_behind() {
    let fixture = Fixture::new().await;
    let (client, id) = (&fixture.client, &fixture.id);
    assert!(matches!(client.start(id, " ").await, Err(Error::InvalidMessage)));
    assert!(matches!(client.start("../up", "do one").await, Err(Error::Session(_))));
    assert!(matches!(client.start(id, "x".repeat(32 << 20)).await, Err(Error::TooLarge { .. })));
    assert!(matches!(client.steer(id, "hello").await, Err(Error::NotRunning { .. })));
    assert!(matches!(client.cancel(id).await, Err(Error::NotRunning { .. })));
    assert!(matches!(client.wait(id).await, Err(Error::NotRunning { .. })));
    assert_eq!(fixture.letters().await, 0);

    fixture.start("do one").await;
    assert!(matches!(client.start(id, "do two").await, Err(Error::AlreadyRunning { .. })));
    assert!(matches!(client.steer(id, Message::assistant("hi")).await, Err(Error::InvalidMessage)));
    assert_eq!(fixture.letters().await, 1);
    client.sessions().delete(id).await.unwrap();
    assert_eq!(fixture.letters().await, 0);
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn steering_is_refused_once_a_thousand_letters_wait() {
    let fixture = Fixture::new().await;
    fixture.start("do one").await;
    for _ in 0..998 {
        let mut letter = SessionInfo::new(SessionId::random());
        letter.parent = fixture.id.parse().ok();
        letter.labels.insert("temporal".into(), "letter".into());
        fixture.store.open(OpenRequest::new(letter, OpenMode::New)).await.unwrap();
    }
    fixture.client.steer(&fixture.id, "the last").await.unwrap();
    assert!(matches!(fixture.client.steer(&fixture.id, "one more").await, Err(Error::Full)));
}
