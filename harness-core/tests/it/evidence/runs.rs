//! Evidence over the life of a run.

use harness_core::__private::Internal;
use harness_core::hook::Stop;
use harness_core::permission::{Decision, PermissionRequest};

use super::*;

fn checks_run(rig: &Rig) -> usize {
    rig.ran.lines().iter().filter(|line| *line == "check").count()
}

#[tokio::test]
async fn neither_a_resume_nor_a_further_prompt_makes_a_cheat_the_start() {
    let rig = Rig::new([act("2 0 0"), done(), done(), done(), done(), act("3 0 0")]);
    let agent = rig.agent().until(suite(&rig, "2 1 0")).build().unwrap();
    assert_eq!(end(agent.run(task("s").max_turns(1))).await.status(), Status::MaxTurns);
    for again in [Task::resume("s"), task("s")] {
        let outcome = end(agent.run(again)).await;
        assert_eq!(outcome.status(), Status::Unverified);
        assert_has(outcome.reason(), "2, down from 3");
    }
    let outcome = agent.run(Task::resume("s")).await.unwrap();
    assert_eq!(first(&outcome).tests_at_start, Some(TestCounts::new(2, 1, 0)));

    // Once verified, the counts hold for that run alone.
    rig.ran.push("1 0 0");
    assert_eq!(agent.run(task("s")).await.unwrap().status(), Status::Verified);
}

#[tokio::test]
async fn a_stepped_run_keeps_its_counts_and_logs_its_evidence() {
    let rig = Rig::new([act("2 0 1"), done(), act("3 0 0"), done()]);
    let agent = rig.agent().verify(suite(&rig, "2 1 0")).strict(true).build().unwrap();
    let (mut events, mut outcome) = stream(agent.run(task("s").one_step())).await;
    while outcome.status() == Status::Suspended {
        let step = stream(agent.run(Task::resume("s").one_step())).await;
        events.extend(step.0);
        outcome = step.1;
    }
    assert_eq!((outcome.status(), outcome.turns(), checks_run(&rig)), (Status::Verified, 4, 3));
    assert_eq!(rig.model.requests()[0].messages().len(), 1);
    let logged = events.iter().filter_map(|event| match &event.kind {
        EventKind::Checked { evidence, .. } if event.logged => evidence.as_deref(),
        _ => None,
    });
    let logged: Vec<_> = logged.collect();
    assert_has(logged[0], "does not count: fewer tests pass");
    assert_eq!(Some(logged[1]), outcome.evidence());
    assert_eq!(logged[1].to_string(), "check passes: 3 passed (at the start: 2 passed, 1 failed)");
}

#[tokio::test]
async fn every_until_is_counted_at_the_start_although_the_first_fails() {
    let rig = Rig::new([act("fix"), done(), done()]);
    let outputs = [(1, "lint"), (0, "3 passed in 1s"), (0, ""), (0, "2 passed in 1s"), (0, "")];
    let agent = rig.agent().workspace(replayed(outputs)).until("lint").until("pytest");
    let outcome = go(agent.max_turns(1)).await;
    assert_has(outcome.evidence().unwrap(), "`pytest` does not count: fewer");
}

#[tokio::test]
async fn verify_runs_at_the_start_only_when_asked() {
    let rig = Rig::new([act("2 0 0"), done()]);
    let outcome = go(rig.agent().verify(suite(&rig, "2 1 0"))).await;
    assert_eq!((outcome.status(), first(&outcome).tests_at_start), (Status::Verified, None));

    let rig = Rig::new([act("2 0 0"), done(), done()]);
    let outcome = go(rig.agent().verify(suite(&rig, "2 1 0").counted_at_start())).await;
    assert_eq!(outcome.status(), Status::Unverified);

    // A stop before any change shows the start for nothing.
    let rig = Rig::new([done(), act("2 0 0"), done(), done()]);
    assert_eq!(go(rig.agent().verify(suite(&rig, "2 1 0"))).await.status(), Status::Unverified);
}

#[tokio::test]
async fn doubts_past_the_limit_are_counted_unless_there_is_only_one() {
    for (number, last) in [("201", "doubt 200"), ("2000", "and 1800 more")] {
        let doubter = On(|stop: &mut Stop| {
            let number: u32 = stop.text().parse().unwrap();
            (0..number).for_each(|n| stop.doubt(Doubt::new("a", "a", None, format!("doubt {n}"))));
        });
        let rig = Rig::new([Reply::text(number)]);
        let outcome = go(rig.agent().hook(doubter).verify(suite(&rig, "3 0 0"))).await;
        let doubts = &outcome.evidence().unwrap().doubts;
        assert_eq!(doubts.len(), 201);
        assert_has(&doubts[200], last);
    }
}

#[tokio::test]
async fn a_doubt_is_shown_and_voids_only_a_strict_pass() {
    let doubter = || {
        On(|stop: &mut Stop| {
            stop.doubt(Doubt::new("test_removed", "a\n.py", Some(3), "a test is gone"));
            stop.set_changes_unknown("no snapshots");
        })
    };
    for (is_strict, allows_fewer, status) in [
        (false, false, Status::Verified),
        (true, false, Status::Unverified),
        (true, true, Status::Verified),
    ] {
        let rig = Rig::new([act("3 0 0"), Reply::text("one"), Reply::text("two")]);
        let agent = rig.agent().hook(doubter()).until(suite(&rig, "2 1 0")).build().unwrap();
        let task = Task::new("go").strict(is_strict).allow_fewer_tests(allows_fewer);
        let outcome = end(agent.run(task)).await;
        assert_eq!(outcome.status(), status);
        assert_has(outcome.evidence().unwrap(), "\ndoubt: a .py:3: a test is gone\n");
        assert_has(outcome.evidence().unwrap(), "not known: no snapshots");
        assert_eq!(outcome.reason().contains("a test is gone"), status == Status::Unverified);
        assert_eq!(mentions(&rig.sent(), "a test is gone") > 0, status == Status::Unverified);
    }
}

#[tokio::test]
async fn a_holdout_runs_last_and_never_reaches_the_model() {
    let rig = Rig::new([act("3 0 0"), done()]);
    let outputs = [(1, "secret output"), (1, "secret output"), (1, "secret output"), (0, "")];
    let agent = rig.agent().workspace(replayed(outputs)).until(suite(&rig, "2 1 0"));
    let agent = agent.holdout("secret command").build().unwrap();
    for task in [task("s"), Task::resume("s"), task("s")] {
        let outcome = end(agent.run(task)).await;
        assert_eq!((outcome.status(), rig.asked()), (Status::Unverified, 1));
        assert_eq!(outcome.reason(), "the holdout `secret command` fails: secret output");
        assert_eq!(mentions(outcome.messages(), "secret"), 0);
    }
    let outcome = agent.run(Task::resume("s")).await.unwrap();
    assert!(outcome.evidence().unwrap().checks[1].holdout);
}

#[tokio::test]
async fn a_holdout_is_never_run_at_the_start() {
    let rig = Rig::new([act("3 0 0"), done()]);
    let outcome = go(rig.agent().holdout(suite(&rig, "2 1 0").counted_at_start())).await;
    assert_eq!(outcome.status(), Status::Verified);
    assert_eq!(rig.ran.lines(), ["3 0 0", "check"]);
}

#[test]
fn a_test_of_a_stop_hook_can_read_what_it_reported() {
    let mut stop = testing::TestRun::builder().build().stop("Done.", 0);
    assert_eq!((stop.doubts(), stop.changes_unknown()), (&[][..], None));
    let doubt = Doubt::new("test_removed", "tests/a.py", Some(3), "a test is gone");
    stop.doubt(doubt.clone());
    stop.set_changes_unknown("no snapshots");
    assert_eq!((stop.doubts(), stop.changes_unknown()), (&[doubt][..], Some("no snapshots")));
}

#[tokio::test]
async fn a_model_that_stops_twice_at_the_same_failure_ends_with_its_words() {
    let blocked = || Reply::text("I need the\npassword.");
    let rig = Rig::new([
        blocked(),
        act("try"),
        blocked(),
        acts([json!({"say": "", "reads": "a"})]),
        blocked(),
    ]);
    let outputs = [(1, "denied in 0.1s"), (1, "denied in 0.2s"), (1, "denied in 0.3s")];
    let outcome = go(rig.agent().workspace(replayed(outputs)).verify("./t")).await;
    assert_eq!((outcome.status(), outcome.turns()), (Status::Unverified, 5));
    assert_has(outcome.reason(), "`./t` fails: denied in 0.3s. It said: I need the password.");
    assert_eq!(mentions(&rig.sent(), "say what blocks you"), 1);

    let rig = Rig::new([done(), done(), done()]);
    let outputs = [(1, "starting"), (1, "loading"), (0, "")];
    let outcome = go(rig.agent().workspace(replayed(outputs)).verify("./t")).await;
    assert_eq!(outcome.status(), Status::Verified);
}

#[tokio::test]
async fn a_command_that_is_not_found_is_warned_of_once_and_at_once() {
    let rig = Rig::new([act("a"), done(), done()]);
    let agent = rig.agent().workspace(replayed([(127, "sh: pytset: not found")])).until("pytset");
    let (events, _) = stream(agent.build().unwrap().run("go")).await;
    let reply = events.iter().position(|event| matches!(event.kind, EventKind::Reply { .. }));
    assert_has(warnings(&events[..reply.unwrap()])[0], "pytset: not found");
    assert_eq!(warnings(&events).len(), 1);
}

struct CatReads;

#[async_trait]
impl PermissionPolicy for CatReads {
    async fn decide(&self, _: &PermissionRequest) -> Decision {
        Decision::Allow
    }

    fn __only_reads(&self, line: &str, _: Internal) -> bool {
        line.starts_with("cat ")
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Line {
    line: String,
}

fn shell() -> impl Tool {
    tool_fn("sh", "Runs.", async |_: Line, _| Ok("".into()))
        .with_effects(|input| Effects::none().runs(&input.line, "."))
}

fn sh(line: &str) -> Reply {
    Reply::call("sh", json!({"line": line}))
}

#[tokio::test]
async fn until_rests_after_commands_that_only_read_even_in_a_stepped_run() {
    let rig = Rig::new([sh("cat a"), sh("cat b"), sh("touch c"), sh("cat c")]);
    let agent = rig.under(CatReads).tool(shell()).until(suite(&rig, "2 1 0"));
    let agent = agent.max_turns(4).build().unwrap();
    let mut next = task("s");
    while end(agent.run(next.one_step())).await.status() == Status::Suspended {
        next = Task::resume("s");
    }
    assert_eq!((rig.asked(), checks_run(&rig)), (4, 2));
}

#[tokio::test]
async fn to_run_the_failing_check_oneself_changes_nothing() {
    let rig = Rig::new([done(), sh("./t"), done()]);
    let outcome =
        go(rig.agent().tool(shell()).workspace(replayed([(1, "no")])).verify("./t")).await;
    assert_eq!((outcome.status(), outcome.turns()), (Status::Unverified, 3));
}
