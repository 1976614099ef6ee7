//! Resuming, forking, listing, deleting and rewinding.

use std::sync::atomic::Ordering::Relaxed;

use futures::TryStreamExt;
use harness_core::__private::turn_start;
use harness_core::session::{SessionError, Sessions};
use harness_core::store::{MemoryStore, SessionQuery, StoreError};

use crate::faulty_store::{FaultyStore, entries};
use crate::prefix::signed;
use crate::support::*;

fn counter() -> impl Tool {
    tool_fn("count", "Counts its calls.", async |(), context| {
        let count = context.session().state::<u32>("count").unwrap_or(0) + 1;
        context.session().set_state("count", &count)?;
        Ok(count.to_string().into())
    })
}

fn count() -> Reply {
    Reply::call("count", "{}").with_usage(Usage::new(9, 1))
}

#[tokio::test]
async fn state_and_spend_come_back_and_a_fork_goes_its_own_way() {
    let agent = Rig::new(vec![count(); 4]).agent().tool(counter()).max_turns(1).build().unwrap();
    end(agent.run(task("s"))).await;
    end(agent.run(task("s"))).await;
    let parent = agent.sessions().open("s").await.unwrap();
    let fork = agent.sessions().fork("s", "copy").await.unwrap();
    assert_eq!(fork.context().info().forked_from.as_ref(), Some(parent.id()));
    for session in [fork, parent] {
        let outcome = end(agent.run(task(&session))).await;
        assert_eq!(results(outcome.messages()), ["1", "2", "3"]);
        assert_eq!((outcome.usage().total(), outcome.session_spend().usage.total()), (10, 30));
    }
}

#[tokio::test]
async fn an_owner_sees_only_their_own_sessions() {
    let rig = Rig::new(vec![done(); 3]);
    let agent = rig.agent().build().unwrap();
    for (id, topic) in [("a", "billing"), ("b", "billing"), ("c", "sales")] {
        agent.run(task(id).owner("one").label("topic", topic)).await.unwrap();
    }
    let (own, billing) =
        (agent.sessions().owner("one"), SessionQuery::default().with_label("topic", "billing"));
    assert_eq!(own.list(billing.clone()).await.unwrap().len(), 2);
    assert_eq!(own.list(billing.with_page(1, 5)).await.unwrap().len(), 1);

    for other in [agent.sessions(), agent.sessions().owner("two")] {
        assert!(other.list(SessionQuery::default()).await.unwrap().is_empty());
        for error in [
            other.open("a").await.err(),
            other.fork("a", "z").await.err(),
            other.pending("a").await.err(),
            other.events("a", 0).await.err(),
            other.delete("a").await.err(),
        ] {
            assert!(matches!(error, Some(SessionError::Store(StoreError::NotFound { .. }))));
        }
    }
    let held = own.open("b").await.unwrap();
    for task in [
        task("a"),
        task("a").owner("two"),
        Task::resume("a").owner("two"),
        task(&held).owner("two"),
    ] {
        let outcome = end(agent.run(task)).await;
        assert_eq!(
            (outcome.status(), outcome.messages().len(), rig.asked()),
            (Status::Failed, 0, 3)
        );
    }
}

#[tokio::test]
async fn what_cannot_be_resumed_is_named() {
    let agent = Rig::new([]).agent().build().unwrap();
    agent.sessions().create("empty").await.unwrap();
    for (id, reason) in
        [("none", "no session none"), ("empty", "no run to resume"), ("../s", "not a session id")]
    {
        assert_has(agent.run(Task::resume(id)).await.unwrap_err(), reason);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_only_a_call_that_reads_runs_again() {
    let rig = Rig::new([
        acts([
            json!({"say": "r", "secs": 5, "reads": "a"}),
            json!({"say": "w", "secs": 5, "writes": "b"}),
        ]),
        done(),
    ]);
    let agent = rig.agent().build().unwrap();
    crash_after(1, agent.run(task("s"))).await;
    agent.run(Task::resume("s")).await.unwrap();
    assert_eq!(rig.ran.lines(), ["r", "w", "r"]);
    assert_eq!(statuses(&rig.sent()), [Done, Interrupted]);
}

#[tokio::test(start_paused = true)]
async fn a_repeatable_call_that_cannot_run_again_is_not_reported_as_never_run() {
    let rig = Rig::new([Reply::call("sync", "{}"), done()]);
    let sync = tool_fn("sync", "Syncs.", |(), _| std::future::pending());
    let agent = rig.agent().build().unwrap();
    crash_after(
        1,
        agent.run(task("s").tool(sync.with_effects(|_| Effects::unknown().repeatable()))),
    )
    .await;
    agent.run(Task::resume("s")).await.unwrap();
    assert_eq!(statuses(&rig.sent()), [Interrupted]);
}

#[tokio::test]
async fn a_rewind_takes_back_the_conversation_and_state_and_can_be_undone() {
    let rig = Rig::new([count(), count(), done(), count(), done()]);
    let agent = rig.agent().tool(counter()).build().unwrap();
    let (events, whole) = stream(agent.run(task("s"))).await;
    let second_turn =
        events.iter().filter(|event| matches!(event.kind, EventKind::Reply { .. })).nth(1).unwrap();
    let session = agent.sessions().open("s").await.unwrap();
    let before = session.context().position();
    assert!(matches!(session.rewind(before + 1).await, Err(SessionError::NoSuchPosition { .. })));

    session.rewind(second_turn.position).await.unwrap();
    assert_eq!(session.messages().await.unwrap(), whole.messages()[..3]);
    assert_eq!(session.spend().await.unwrap(), whole.session_spend());
    assert_eq!(results(agent.run(Task::resume(&session)).await.unwrap().messages()), ["1", "2"]);
    session.rewind(0).await.unwrap();
    assert_eq!(session.context().state::<u32>("count"), None);

    session.rewind(before).await.unwrap();
    assert_eq!(session.messages().await.unwrap(), whole.messages());
    assert_eq!(session.context().state("count"), Some(2));
}

#[tokio::test]
async fn a_rewind_to_any_position_leaves_a_valid_history_that_reopens_the_same() {
    let agent = Rig::new([signed("a"), signed("b"), done()]).agent().build().unwrap();
    agent.run(task("s")).await.unwrap();
    let length = agent.sessions().open("s").await.unwrap().context().position();
    for position in 0..=length {
        let session = agent.sessions().open("s").await.unwrap();
        session.rewind(position).await.unwrap();
        let held = (session.messages().await.unwrap(), turn_start(session.context()));
        check_history(&held.0).unwrap();
        session.close().await.unwrap();
        let session = agent.sessions().open("s").await.unwrap();
        assert_eq!(
            (session.messages().await.unwrap(), turn_start(session.context())),
            held,
            "at {position}"
        );
    }
}

#[tokio::test]
async fn logged_events_read_again_are_those_that_were_streamed() {
    let rig = Rig::new([signed("a"), Reply::call("nope", "{"), Reply::new([]), done()]);
    let agent = rig.agent().build().unwrap();
    let mut streamed = stream(agent.run(task("s").max_turns(2))).await.0;
    streamed.extend(stream(agent.run(Task::resume("s").instructions("New."))).await.0);
    streamed.retain(|event| event.logged);
    for (at, event) in streamed.iter().enumerate() {
        let again: Vec<_> = agent
            .sessions()
            .events("s", event.position)
            .await
            .unwrap()
            .try_collect()
            .await
            .unwrap();
        assert_eq!(again, streamed[at..]);
    }
}

#[tokio::test]
async fn a_store_that_fails_at_any_append_stops_the_run_before_any_unlogged_effect() {
    for (keeps, is_held) in [(0, false), (1, false), (9, false), (0, true), (1, true), (9, true)] {
        for fail_in in 1.. {
            let store = FaultyStore::new(MemoryStore::new());
            store.controls.fail_in.store(fail_in, Relaxed);
            store.controls.keeps.store(keeps, Relaxed);
            let pair = acts(["a", "b"].map(|say| json!({"say": say, "writes": say})));
            let rig = Rig::new(
                [pair, count(), act("c"), done(), done(), done()]
                    .map(|reply| reply.with_usage(Usage::new(9, 1))),
            );
            let agent = rig.agent().tool(counter()).store(store.clone()).build().unwrap();
            let held = if is_held { agent.sessions().create("s").await.ok() } else { None };
            let session = held.as_ref().map_or("s".into(), SessionRef::from);
            let Err(error) = agent.run(task(session.clone())).await else {
                assert!(store.controls.fail_in.load(Relaxed) > 0, "a failure went unreported");
                break;
            };
            assert_has(&error, "no space left");
            assert_eq!(error.outcome().usage().total(), 10 * rig.asked() as u64);
            let logged = entries(&store).await;
            let has_intent = |say: &String| {
                logged.iter().any(|entry| entry["type"] == "call" && entry["input"]["say"] == **say)
            };
            assert!(rig.ran.lines().iter().all(has_intent));

            agent.run(task(session)).await.unwrap();
            let mut ran = rig.ran.lines();
            ran.sort();
            assert!(ran.windows(2).all(|pair| pair[0] != pair[1]), "{ran:?}");
        }
    }
}

#[tokio::test]
async fn state_that_is_set_after_a_failed_append_is_kept() {
    let store = FaultyStore::new(MemoryStore::new());
    store.controls.fail_in.store(1, Relaxed);
    let session = Sessions::new(store).create("s").await.unwrap();
    session.context().set_state("lost", &1).unwrap();
    session.save().await.unwrap_err();
    session.context().set_state("kept", &2).unwrap();
    session.save().await.unwrap();
    assert_eq!(["lost", "kept"].map(|key| session.context().state(key)), [None, Some(2)]);
}

#[tokio::test]
async fn tenants_may_give_their_sessions_any_name_and_the_same_one() {
    use harness_core::SessionId;

    let rig = Rig::new([done(), done(), done()]);
    let agent = rig.agent().build().unwrap();
    let name = format!("../chat:1|{}", "é".repeat(500));
    for (owner, messages) in [("ann@example.com", 1), ("auth0|bo", 1), ("ann@example.com", 3)] {
        agent.run(task(SessionId::derive(owner, &name)).owner(owner)).await.unwrap();
        assert_eq!(rig.sent().len(), messages);
    }
    assert_ne!(SessionId::derive("ab", "c"), SessionId::derive("a", "bc"));
    // Stored sessions are found by these, so they can never change.
    let id = SessionId::derive("ann", "chat-1");
    assert_eq!(
        id,
        SessionId::new("3dd441abd4d76ed6482c89484cbd62c8-52becdd61d2215f98e919257410da00b")
            .unwrap()
    );
}

#[tokio::test]
async fn sessions_that_were_closed_long_ago_read_the_same_and_go_on() {
    let store = MemoryStore::new();
    let replies = [count(), Reply::text("Déjà \"vu\".\n".repeat(500))];
    let rig = Rig::new(replies.into_iter().cycle().take(2 * 3 * 20));
    let agent = rig.agent().tool(counter()).store(store.clone()).build().unwrap();
    let mut logs = vec![String::new(); 20];
    for round in 1..=3 {
        for (n, log) in logs.iter_mut().enumerate() {
            let id = format!("s{n}");
            if round > 1 {
                assert_eq!(log_of(&store, &id).await, *log);
            }
            let outcome = agent.run(task(id.as_str())).await.unwrap();
            assert_eq!(results(outcome.messages()), ["1", "2", "3"][..round]);
            *log = log_of(&store, &id).await;
        }
    }
}
