//! Nothing waits for ever: not calls for each other, and not a run that was told to stop.

use harness_core::store::MemoryStore;

use crate::faulty_store::FaultyStore;
use crate::support::*;

fn long_calls(count: usize) -> Reply {
    acts((0..count).map(|n| json!({"say": n.to_string().repeat(40_000), "reads": "a"})))
}

fn wide(rig: Rig) -> Rig {
    rig.with_info(ModelInfo::new("wide").with_context_window(1 << 30))
}

#[tokio::test(start_paused = true)]
async fn any_number_of_long_results_get_past_a_store_with_a_lock() {
    for count in [2, 3, 16, 40] {
        let rig = wide(Rig::new([long_calls(count), done()]));
        let agent = rig.agent().store(FaultyStore::new(MemoryStore::new())).build().unwrap();
        let outcome = agent.run(task("s")).await.unwrap();
        assert_eq!(
            (statuses(&rig.sent()), outcome.duration()),
            (vec![Done; count], Duration::ZERO)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_shares_the_stores_lock_goes_on_while_a_result_is_logged() {
    let store = FaultyStore::new(MemoryStore::new());
    let controls = store.controls.clone();
    let query = tool_fn("query", "Uses the same database.", async move |(), _| {
        let _alone = controls.lock.lock().await;
        tokio::time::sleep(SECOND * 5).await;
        Ok("rows".into())
    });
    let reply = acts([json!({"say": "a", "secs": 1, "reads": "a"})]).and_call("query", "{}");
    let agent = Rig::new([reply, done()]).agent().tool(query.with_effects(|_| Effects::none()));
    let outcome = agent.store(store).build().unwrap().run(task("s")).await.unwrap();
    assert_eq!(outcome.duration(), SECOND * 5);
}

#[tokio::test(start_paused = true)]
async fn the_limit_and_a_cancel_end_every_wait_for_the_store() {
    for method in ["open", "read", "append", "attach", "release"] {
        for is_cancelled in [false, true] {
            let store = FaultyStore::new(MemoryStore::new());
            let rig = wide(Rig::new([done(), long_calls(3), done(), done()]));
            let agent = rig.agent().store(store.clone()).build().unwrap();
            agent.run(task("s")).await.unwrap();

            *store.controls.hangs_in.lock().unwrap() = method;
            let run = agent.run(task("s").max_time(SECOND * if is_cancelled { 60 } else { 5 }));
            let handle = run.handle();
            tokio::spawn(async move {
                tokio::time::sleep(SECOND * 6).await;
                handle.cancel();
            });
            let outcome = end(run).await;
            let expected = match (method, is_cancelled) {
                // The work was done and logged.
                ("release", _) => Status::Answered,
                (_, true) => Status::Cancelled,
                (_, false) => Status::MaxTime,
            };
            assert_eq!(outcome.status(), expected, "{method}: {}", outcome.reason());
            assert!(outcome.duration() <= SECOND * 9, "{method}: {:?}", outcome.duration());

            *store.controls.hangs_in.lock().unwrap() = "";
            rig.model.clone().then(done());
            agent.run(task("s")).await.unwrap();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn hooks_at_the_end_get_a_moment_and_the_end_is_still_logged() {
    let heard = Trace::default();
    let hook = |secs| {
        let heard = heard.clone();
        OnAll(async move |method: &'static str, _| {
            if method.ends_with("_end") {
                tokio::time::sleep(SECOND * secs / 2).await;
                heard.push(method);
            }
            Ok(())
        })
    };
    let rig = Rig::new([acts([json!({"say": "a", "secs": 60})])]);
    let agent = rig.agent().hook(hook(600)).hook(hook(1)).max_time(SECOND * 5).build().unwrap();
    let (events, outcome) = stream(agent.run(task("s"))).await;
    assert_eq!((outcome.status(), outcome.duration()), (Status::MaxTime, SECOND * 10));
    assert_eq!(heard.lines(), ["run_end", "session_end"]);
    assert!(events.last().unwrap().logged);
    assert_has(warnings(&events)[0], "still at work when the run had to stop");
}

#[tokio::test(start_paused = true)]
async fn hooks_at_the_end_of_a_run_that_nobody_stops_take_their_time() {
    let slow = OnAll(async |method, _| {
        tokio::time::sleep(SECOND * if method == "run_end" { 100 } else { 0 }).await;
        Ok(())
    });
    let outcome = go(Rig::new([done()]).agent().hook(slow)).await;
    assert_eq!((outcome.duration(), outcome.warnings().len()), (SECOND * 100, 0));
}

#[tokio::test(start_paused = true)]
async fn spend_that_the_store_never_takes_is_reported_and_keeps_no_lease() {
    let store = FaultyStore::new(MemoryStore::new());
    let controls = store.controls.clone();
    let spend = tool_fn("spend", "Spends.", async move |(), context| {
        *controls.hangs_in.lock().unwrap() = "append";
        context.charge(Spend::new(Usage::new(5_000, 0), None));
        tokio::time::sleep(SECOND).await;
        *controls.hangs_in.lock().unwrap() = "";
        Ok("spent".into())
    });
    let agent = Rig::new([Reply::call("spend", "{}"), done()]).agent().tool(spend).store(store);
    let agent = agent.build().unwrap();
    let outcome = end(agent.run(task("s").max_time(SECOND * 5))).await;
    assert!(outcome.status() == Status::MaxTime && outcome.usage().total() > 5_000, "{outcome:?}");
    agent.run(Task::resume("s")).await.unwrap();
}
