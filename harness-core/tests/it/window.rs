//! What is too large for the window never blocks a session.

use harness_core::store::MemoryStore;

use crate::faulty_store::{FaultyStore, entries};
use crate::support::*;

fn narrow(replies: usize) -> Rig {
    Rig::new(vec![done(); replies]).with_info(ModelInfo::new("narrow").with_context_window(8_000))
}

fn agent(rig: &Rig) -> Loop {
    rig.agent().store(FaultyStore::new(MemoryStore::new())).build().unwrap()
}

fn words(tokens: usize) -> String {
    "word, ".repeat(tokens / 2)
}

fn say(text: impl Into<Message>) -> Task {
    Task::new(text).session("s")
}

#[tokio::test]
async fn a_prompt_that_was_never_sent_does_not_stay_and_costs_no_earlier_turn() {
    for earlier in [0, 3] {
        let rig = narrow(9);
        let agent = agent(&rig);
        for _ in 0..earlier {
            agent.run(say("before")).await.unwrap();
        }
        let error = agent.run(say(words(40_000))).await.unwrap_err();
        assert!(matches!(error.failure(), Some(Failure::TooLong { .. })), "{error}");
        assert_eq!((error.outcome().messages().len(), rig.asked()), (earlier * 2, earlier));
        assert!(error.outcome().new_messages().is_empty());

        agent.run(say("hi")).await.unwrap();
        assert_eq!(texts(&rig.sent()), [["before", "done"].repeat(earlier), vec!["hi"]].concat());
    }
}

#[tokio::test]
async fn a_resume_with_a_larger_window_sends_the_prompt_after_all() {
    for compacts_first in [false, true] {
        let agent = agent(&narrow(9));
        for _ in 0..3 {
            agent.run(say("before")).await.unwrap();
        }
        agent.run(say(words(40_000))).await.unwrap_err();
        assert_has(agent.run(Task::resume("s")).await.unwrap_err(), "window of 8000");
        if compacts_first {
            let session = agent.sessions().open("s").await.unwrap();
            session.rewind(session.context().position()).await.unwrap();
        }
        let wide = Rig::new([done()]);
        agent.run(Task::resume("s").model(wide.model.clone())).await.unwrap();
        assert_eq!((wide.sent().len(), &wide.sent()[6].text()), (7, &words(40_000)));
    }
}

#[tokio::test]
async fn nor_does_a_steering_message_or_a_follow_up() {
    for is_follow_up in [false, true] {
        let rig = narrow(9);
        let agent = agent(&rig);
        let run = agent.run(say("first"));
        let (handle, paste) = (run.handle(), words(40_000));
        if is_follow_up { handle.follow_up(paste) } else { handle.steer(paste) }.unwrap();
        assert_has(run.await.unwrap_err(), "window of 8000");
        agent.run(say("hi")).await.unwrap();
        assert_eq!(mentions(&rig.sent(), "word"), 0);
    }
}

#[tokio::test]
async fn what_an_earlier_run_left_gives_way_to_a_new_prompt() {
    let wide = |reply| Rig::new([reply, done()]).model;
    let note = On(|start: &mut hook::RunStart| start.add_context(words(40_000)));
    for (earlier, is_cancelled) in [
        (say(words(40_000)).model(wide(done())), false),
        (say(words(40_000)), true),
        (say("write").model(wide(Reply::text(words(40_000)))), false),
        (say("go").hook(note), false),
        (
            say("go").history([words(40_000).into(), Message::assistant("I see.")]).max_turns(0),
            false,
        ),
    ] {
        let rig = narrow(9);
        let agent = agent(&rig);
        agent.run(say("Never push.")).await.unwrap();
        let mut run = agent.run(earlier);
        while let Some(event) = run.next().await {
            if is_cancelled && matches!(event.kind, EventKind::Started { .. }) {
                run.handle().cancel();
            }
        }
        let outcome = agent.run(say("hi")).await.unwrap();
        assert_has(&outcome.warnings()[0], "left out");
        assert_eq!(
            ["Never push.", "word", "hi"].map(|text| mentions(&rig.sent(), text)),
            [1, 0, 1]
        );
    }
}

#[tokio::test]
async fn a_conversation_goes_on_when_the_users_words_alone_outgrow_the_window() {
    let rig = narrow(60);
    let agent = agent(&rig);
    for number in 0..60 {
        agent.run(say(format!("<{number}> {}", words(500)))).await.unwrap();
    }
    assert_eq!(["<0>", "<55>", "<59>"].map(|text| mentions(&rig.sent(), text)), [0, 1, 1]);
}

#[tokio::test]
async fn a_step_after_a_crash_never_sends_a_conversation_without_its_prompt() {
    let (rig, store) = (narrow(9), FaultyStore::new(MemoryStore::new()));
    let agent = rig.agent().store(store.clone()).build().unwrap();
    // The prompt, the prefix and the withdrawal are logged, and the end is not.
    store.controls.fail_in.store(4, std::sync::atomic::Ordering::Relaxed);
    agent.run(say(words(40_000))).await.unwrap_err();
    assert_eq!(entries(&store).await.last().unwrap()["withdrawn"], true);
    assert_has(agent.run(Task::resume("s").one_step()).await.unwrap_err(), "window of 8000");
    assert_eq!(rig.asked(), 0);
}
