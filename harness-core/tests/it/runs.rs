//! Awaiting, streaming, cancelling, dropping and steering a run, and replies that go wrong.

use harness_core::message::Image;
use harness_core::model::Delta;

use crate::support::*;

fn three_calls() -> Reply {
    acts([json!({"say": "a"}), json!({"say": "b", "secs": 60}), json!({"say": "c"})])
}

#[tokio::test]
async fn an_awaited_run_gives_its_answer_and_its_spend() {
    let rig = Rig::new([act("a"), done()].map(|reply| reply.with_usage(Usage::new(10, 2))));
    let outcome = rig.agent().build().unwrap().run("go").await.unwrap();
    assert_eq!((outcome.status(), outcome.text(), outcome.turns()), (Status::Answered, "done", 2));
    assert_eq!(
        (outcome.usage(), outcome.cost(), outcome.verified()),
        (Usage::new(20, 4), None, None)
    );
    assert_eq!(texts(outcome.messages()), ["go", "", "a", "done"]);
}

#[tokio::test]
async fn a_streamed_run_tells_each_step_in_serde_values() {
    let (events, outcome) =
        stream(Rig::new([act("a"), done()]).agent().build().unwrap().run("go")).await;
    let values = serde_json::to_value(&events).unwrap();
    let kinds: Vec<_> = values.as_array().unwrap().iter().map(|event| &event["type"]).collect();
    let expected = "started request_started reply call_started call_finished request_started \
        text_delta reply checked ended";
    assert_eq!(kinds, expected.split(' ').collect::<Vec<_>>());
    assert_eq!(serde_json::from_value::<Vec<Event>>(values).unwrap(), events);
    assert!(events.iter().all(|event| event.session == *outcome.session_id()));
    assert!(events.is_sorted_by_key(|event| event.position));
}

#[tokio::test]
async fn deltas_are_streamed_and_a_failed_attempt_is_paid_for() {
    let model = model_fn(async |request| {
        let spend = Spend::new(Usage::new(7, 1), None);
        request.emit(Delta::Text("void"));
        request.emit(Delta::Retry(
            &ModelError::new(ModelErrorKind::BrokenStream, "cut").with_spend(spend),
        ));
        request.emit(Delta::Thinking("hm"));
        request.emit(Delta::Text("done"));
        Ok(done().with_usage(Usage::new(7, 2)))
    });
    let (events, outcome) = stream(Loop::builder(model, AllowAll).build().unwrap().run("go")).await;
    let live: Vec<_> =
        events.iter().filter(|event| !event.logged).map(|event| json!(event.kind)).collect();
    let live: Vec<_> = live.iter().map(|kind| &kind["type"]).collect();
    assert_eq!(live, ["request_started", "text_delta", "retry", "thinking_delta", "text_delta"]);
    assert_eq!(outcome.usage(), Usage::new(14, 3));
}

#[tokio::test]
async fn a_reader_can_cancel_before_a_call_that_it_sees_coming() {
    let rig = Rig::new([act("a")]);
    let mut run = rig.agent().build().unwrap().run("go");
    while let Some(event) = run.next().await {
        if matches!(event.kind, EventKind::Reply { .. }) {
            run.handle().cancel();
        }
    }
    assert_eq!(statuses(run.await.unwrap_err().outcome().messages()), [NotStarted]);
    assert!(rig.ran.lines().is_empty());
}

#[tokio::test(start_paused = true)]
async fn each_call_of_a_cancelled_or_dropped_run_gets_a_truthful_result() {
    for (is_dropped, has_prompt) in [(false, false), (false, true), (true, false), (true, true)] {
        let rig = Rig::new([three_calls(), done()]);
        let agent = rig.agent().build().unwrap();
        let mut run = agent.run(task("s"));
        assert!(tokio::time::timeout(SECOND, &mut run).await.is_err());
        if is_dropped {
            drop(run);
        } else {
            run.handle().cancel();
            assert_eq!(run.await.unwrap_err().status(), Status::Cancelled);
        }
        agent.run(if has_prompt { task("s") } else { Task::resume("s") }).await.unwrap();
        assert_eq!(statuses(&rig.sent()), [Done, Interrupted, NotStarted]);
        assert_has(&results(&rig.sent())[1], "may have had effects");
        assert_eq!(rig.ran.lines(), ["a", "b"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_model_can_be_cancelled_and_otherwise_times_out() {
    let agent = Loop::builder(model_fn(|_| std::future::pending()), AllowAll).build().unwrap();
    let mut run = agent.run("go");
    assert!(tokio::time::timeout(SECOND, &mut run).await.is_err());
    run.handle().cancel();
    assert_eq!(end(run).await.status(), Status::Cancelled);
    assert_has(agent.run("go").await.unwrap_err(), "timed out");
}

#[tokio::test]
async fn a_model_that_fails_or_panics_fails_the_run_with_its_spend() {
    let rig = Rig::new([act("a").with_usage(Usage::new(5, 5))]);
    let error = ModelError::new(ModelErrorKind::Quota, "no credit");
    rig.model.clone().then_fail(error.with_spend(Spend::new(Usage::new(1, 0), None)));
    let error = rig.agent().build().unwrap().run("go").await.unwrap_err();
    assert!(matches!(error.failure(), Some(Failure::Model(_))));
    assert_eq!((error.to_string(), error.outcome().usage().total()), ("no credit".into(), 11));

    let outcome = go(Loop::builder(model_fn(async |_| panic!("boom")), AllowAll)).await;
    assert_eq!(outcome.status(), Status::Failed);
    assert_has(outcome.reason(), "boom");
}

#[tokio::test]
async fn a_refusal_runs_none_of_its_calls() {
    let rig = Rig::new([act("a").with_stop(StopReason::Refusal)]);
    let outcome = go(rig.agent()).await;
    assert_eq!((outcome.status(), rig.ran.lines().len()), (Status::Refused, 0));
    check_history(outcome.messages()).unwrap();
}

#[tokio::test]
async fn a_cut_reply_runs_nothing_and_is_retried_a_bounded_number_of_times() {
    for cut in [Reply::call("act", r#"{"say": "hal"#), act("whole"), Reply::text("The ans")] {
        let rig = Rig::new(vec![cut.with_stop(StopReason::MaxTokens); 9]);
        let error = rig.agent().build().unwrap().run("go").await.unwrap_err();
        assert!(matches!(error.failure(), Some(Failure::CutReplies)), "{error}");
        assert_eq!(
            (rig.asked(), rig.ran.lines().len(), mentions(&rig.sent(), "cut off")),
            (3, 0, 2)
        );
    }
}

#[tokio::test]
async fn an_empty_reply_is_retried_and_never_sent_back() {
    for empty in [Reply::new([]), Reply::text(" \n"), Reply::new([Block::thinking("hm")])] {
        let rig = Rig::new([act("a")].into_iter().chain(vec![empty.clone(); 9]));
        let error = rig.agent().build().unwrap().run("go").await.unwrap_err();
        assert!(matches!(error.failure(), Some(Failure::EmptyReplies)), "{error}");
        assert_eq!(rig.asked(), 4);
        assert_eq!(
            rig.sent().iter().filter(|message| message.role() == Role::Assistant).count(),
            1
        );

        let now_and_then = Rig::new([empty.clone(), empty.clone(), act("a"), empty, done()]);
        assert_eq!(go(now_and_then.agent()).await.text(), "done");
    }
}

#[tokio::test]
async fn an_image_that_the_provider_refuses_leaves_the_history_for_good() {
    let image = Image::from_bytes(b"GIF89a\x00\x3b").unwrap();
    let shot = tool_fn("shot", "Shoots.", async move |(), _| Ok(image.into()));
    let rig = Rig::new([Reply::call("shot", "{}")]);
    let refusal = ModelError::new(ModelErrorKind::BadRequest, "could not process the input");
    rig.model.clone().then_fail(refusal).then(done()).then(done());
    let agent = rig.agent().tool(shot).build().unwrap();
    agent.run(task("s")).await.unwrap();
    agent.run(task("s")).await.unwrap();
    let has_image = |request: &Request| json!(request.messages()).to_string().contains("image/gif");
    assert_eq!(
        rig.model.requests().iter().map(has_image).collect::<Vec<_>>(),
        [false, true, false, false]
    );
}

#[tokio::test(start_paused = true)]
async fn steering_comes_at_the_next_step_and_a_follow_up_at_the_end() {
    let rig = Rig::new([three_calls(), Reply::text("first"), Reply::text("second")]);
    let mut run = rig.agent().build().unwrap().run("go");
    let handle = run.handle();
    assert!(tokio::time::timeout(SECOND, &mut run).await.is_err());
    handle.follow_up("later").unwrap();
    handle.steer("now").unwrap();
    assert!(matches!(handle.steer(" "), Err(SendError::Invalid(_))));
    let outcome = run.await.unwrap();
    assert_eq!(
        texts(outcome.messages()),
        ["go", "", "a", "b", "c", "now", "first", "later", "second"]
    );
    assert!(matches!(handle.steer("too late"), Err(SendError::Ended(_))));
}

#[tokio::test]
async fn a_message_that_was_never_delivered_is_handed_back() {
    let run = Rig::new([act("a")]).agent().max_turns(1).build().unwrap().run("go");
    run.handle().follow_up("later").unwrap();
    assert_eq!(texts(end(run).await.undelivered()), ["later"]);
}

#[tokio::test(start_paused = true)]
async fn reading_events_does_not_poll_a_model_that_is_waiting() {
    let polls = Trace::default();
    let counted = polls.clone();
    let model = model_fn(async move |request| {
        (0..50).for_each(|_| request.emit(Delta::Text("a")));
        let mut pause = std::pin::pin!(tokio::time::sleep(SECOND));
        let counting = std::future::poll_fn(|task| {
            counted.push("poll");
            pause.as_mut().poll(task)
        });
        counting.await;
        Ok(done())
    });
    let (events, _) = stream(Loop::builder(model, AllowAll).build().unwrap().run("go")).await;
    assert!(events.len() > 50);
    assert_eq!(polls.lines().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_one_task_began_to_await_can_be_read_by_another() {
    let rig = Rig::new([acts([json!({"say": "a", "secs": 60})]), done()]);
    let mut run = rig.agent().build().unwrap().run("go");
    assert!(tokio::time::timeout(SECOND, &mut run).await.is_err());
    let (_, outcome) = tokio::spawn(stream(run)).await.unwrap();
    assert_eq!(texts(outcome.messages()), ["go", "", "a", "done"]);
}

#[tokio::test]
async fn an_outcome_has_the_warnings_and_its_error_prints_no_conversation() {
    let model = harness_core::model::model_fn(async |request| {
        (0..150).for_each(|number| request.run().warn(format!("warning {number}")));
        Ok(Reply::call("absent", json!({})))
    });
    let agent = Loop::builder(model, harness_core::AllowAll).max_turns(1).build().unwrap();
    let error = agent.run("A private prompt").await.unwrap_err();
    let warnings = error.outcome().warnings();
    assert_eq!((warnings.len(), warnings[0].as_str()), (100, "warning 0"));
    let printed = format!("{error:?}");
    assert!(printed.contains("MaxTurns") && !printed.contains("private"), "{printed}");
}
