//! What a subagent inherits, and how its pauses and its spend reach its parent.

use harness_core::hook::{BeforeTool, HookResult, Stop};
use harness_core::permission::Pause;
use harness_core::session::Answer;
use harness_core::store::SessionQuery;

use crate::support::*;

fn delegate(prompts: &[&str]) -> Reply {
    let call = |reply: Reply, prompt| reply.and_call("helper", json!({"prompt": prompt}));
    prompts.iter().fold(Reply::new([]), call)
}

/// A parent under `policy`, whose tool `helper` is `child`.
fn parent_of(child: LoopBuilder, parent: &Rig, policy: impl PermissionPolicy) -> LoopBuilder {
    parent.under(policy).tool(child.build().unwrap().as_tool("helper", "Helps."))
}

/// A tool that runs its own loop again as a subagent.
fn clone_tool() -> impl Tool {
    let run = async |input: Value, context: ToolContext| {
        let task = Task::new(input["prompt"].as_str().unwrap());
        Ok(context.run_subagent("clone", task).await?.text().into())
    };
    tool_fn("helper", "Helps.", run)
        .with_schema(json!({"type": "object"}))
        .with_effects(|_| Effects::none().delegates())
}

fn writes(say: &str) -> Reply {
    acts([json!({"say": say, "writes": say})])
}

#[tokio::test]
async fn a_child_has_a_fresh_context_and_hands_back_only_its_report() {
    let child =
        Rig::new([act("secret detail"), Reply::text("the report").with_usage(Usage::new(70, 7))]);
    let parent = Rig::new([delegate(&["look"]), done()]);
    let agent =
        parent_of(child.agent().instructions("Be brief."), &parent, AllowAll).build().unwrap();
    let (events, outcome) = stream(agent.run(task("s").owner("tenant"))).await;

    assert_eq!(texts(child.model.requests()[0].messages()), ["look"]);
    assert_eq!(child.model.requests()[0].system(), "Be brief.");
    assert_eq!(results(outcome.messages()), ["the report"]);
    assert_eq!(mentions(&parent.sent(), "secret detail"), 0);
    assert!(outcome.usage().input >= 70, "the child's spend is the parent's");

    let inner: Vec<_> = events
        .iter()
        .filter_map(|event| match &event.kind {
            EventKind::Subagent { name, event, .. } if name == "helper" => Some(event),
            _ => None,
        })
        .collect();
    assert!(matches!(
        inner.last().unwrap().kind,
        EventKind::Ended { status: Status::Answered, .. }
    ));

    let sessions = agent.sessions().owner("tenant");
    assert_eq!(sessions.list(SessionQuery::default()).await.unwrap().len(), 1);
    let children = SessionQuery::default().with_parent(outcome.session_id());
    let stored = sessions.list(children.clone()).await.unwrap();
    assert_eq!(stored[0].info.id, inner[0].session);
    assert_eq!(stored[0].info.labels["subagent"], "helper");
    sessions.delete("s").await.unwrap();
    assert_eq!(sessions.list(children).await.unwrap(), []);
}

#[tokio::test]
async fn a_child_never_has_more_rights_than_its_parent() {
    let child = Rig::new([writes("a"), act("b"), done()]);
    let parent = Rig::new([delegate(&["write"]), done()]);
    let lenient = child.agent().approver(async |_| permission::Approval::Approve);
    go(parent_of(lenient, &parent, Mode::Plan)).await;
    assert_eq!(child.ran.lines(), [""; 0]);
    assert_eq!(statuses(&child.sent()), [Denied, Denied]);
}

#[tokio::test]
async fn a_restriction_in_the_parents_session_binds_the_child() {
    struct Frozen;
    #[async_trait]
    impl PermissionPolicy for Frozen {
        async fn decide(&self, call: &permission::PermissionRequest) -> permission::Decision {
            match (call.session().state("frozen"), call.subagent()) {
                (Some(true), Some(subagent)) => permission::Decision::deny(subagent.name()),
                _ => permission::Decision::Allow,
            }
        }
    }
    let freeze =
        On(|prompt: &mut hook::Prompt| prompt.session().set_state("frozen", &true).unwrap());
    let child = Rig::new([act("a"), done()]);
    let parent = Rig::new([delegate(&["act"]), done()]);
    go(parent_of(child.agent(), &parent, Frozen).hook(freeze)).await;
    assert_eq!(results(&child.sent()), ["Permission denied: helper"]);
}

#[tokio::test]
async fn a_parents_hooks_guard_the_childs_calls_but_do_not_take_its_end_for_theirs() {
    struct Watch(Trace);
    #[async_trait]
    impl Hook for Watch {
        async fn prompt(&self, event: &mut hook::Prompt) -> HookResult {
            self.0.push(format!("prompt {}", event.message().text()));
            Ok(())
        }
        async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
            if let Some(subagent) = call.subagent().cloned() {
                call.deny(format!("not for {} at depth {}", subagent.name(), subagent.depth()));
            }
            Ok(())
        }
        async fn stop(&self, _: &mut Stop) -> HookResult {
            self.0.push("stop");
            Ok(())
        }
        async fn subagent_stop(&self, _: &mut Stop) -> HookResult {
            self.0.push("subagent_stop");
            Ok(())
        }
    }
    let (child, seen) = (Rig::new([act("a"), done()]), Trace::default());
    let parent = Rig::new([delegate(&["try"]), done()]);
    go(parent_of(child.agent(), &parent, AllowAll).hook(Watch(seen.clone()))).await;
    assert_has(&results(&child.sent())[0], "not for helper at depth 1");
    assert_eq!(seen.lines(), ["prompt go", "subagent_stop", "stop"]);
}

#[tokio::test(start_paused = true)]
async fn children_run_side_by_side() {
    let slow = model_fn(async |request: Request| {
        tokio::time::sleep(10 * SECOND).await;
        Ok(Reply::text(request.messages()[0].text()))
    });
    let parent = Rig::new([delegate(&["a", "b", "c"]), done()]);
    let outcome = go(parent_of(Loop::builder(slow, AllowAll), &parent, Mode::Default)).await;
    assert_eq!(results(outcome.messages()), ["a", "b", "c"]);
    assert_eq!(outcome.duration(), 10 * SECOND);
}

#[tokio::test]
async fn depth_and_count_are_limited_when_every_child_starts_five_more() {
    let depths = Trace::default();
    let seen = depths.clone();
    let breeder = model_fn(async move |request: Request| {
        if request.messages().len() > 1 {
            return Ok(done());
        }
        seen.push(request.run().subagent().map_or(0, Lineage::depth));
        Ok(delegate(&["1", "2", "3", "4", "5"]))
    });
    let agent = Loop::builder(breeder, AllowAll).tool(clone_tool()).build().unwrap();
    agent.run("go").await.unwrap();
    let count = |depth: &str| depths.lines().iter().filter(|line| *line == depth).count();
    assert_eq!([count("1"), count("2"), count("3")], [5, 25, 0]);

    let before = depths.lines().len();
    agent.run(Task::new("go").limits(|limits| limits.subagent_depth = 9)).await.unwrap();
    assert_eq!(depths.lines().len() - before, 1 + 32);
}

#[tokio::test]
async fn a_child_that_ends_undone_gives_the_cause_and_its_work() {
    let found = || Reply::text("It is in a.rs.").and_call("act", json!({"say": "line 7"}));
    let outage = ModelError::new(ModelErrorKind::Other, "the provider is down");
    let failing = Rig { model: ScriptedModel::new([found()]).then_fail(outage), ..Rig::new([]) };
    let short = Rig::new([found()]).agent().max_turns(1);
    for (child, cause) in [(failing.agent(), "the provider is down"), (short, "turns")] {
        let outcome =
            go(parent_of(child, &Rig::new([delegate(&["find"]), done()]), AllowAll)).await;
        assert_eq!(statuses(outcome.messages()), [Failed]);
        for part in [cause, "It is in a.rs.", "line 7"] {
            assert_has(&results(outcome.messages())[0], part);
        }
    }
}

#[tokio::test]
async fn a_childs_pause_pauses_every_run_above_it_and_each_effect_happens_once() {
    let both = acts([json!({"say": "a", "writes": "a"}), json!({"say": "b", "writes": "b"})]);
    let rig = Rig::new([delegate(&["1"]), delegate(&["2"]), both, done(), done(), done()]);
    let agent = rig.under(Mode::Default).tool(clone_tool()).approver(Pause).build().unwrap();
    let mut outcome = agent.run(task("s")).await.unwrap();
    for (say, answer) in [("a", Answer::Approve), ("b", Answer::deny("not b"))] {
        let [call] = outcome.pending() else { panic!("{outcome:?}") };
        assert_eq!((&*call.tool, &call.input["say"]), ("act", &json!(say)));
        assert_eq!(call.subagent.as_deref(), Some("clone"));
        // Without an answer, resuming changes nothing.
        assert_eq!(agent.run(Task::resume("s")).await.unwrap().pending(), outcome.pending());
        let session = agent.sessions().open("s").await.unwrap();
        session.answer(&call.id, answer).await.unwrap();
        session.close().await.unwrap();
        outcome = agent.run(Task::resume("s")).await.unwrap();
    }
    assert_eq!((outcome.status(), rig.ran.lines()), (Status::Answered, vec!["a".into()]));
    assert_eq!(statuses(rig.model.requests()[3].messages()), [Done, Denied]);
    assert_eq!(rig.asked(), 6);
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_a_child_goes_on_from_its_own_log() {
    let child = Rig::new([writes("a"), acts([json!({"say": "b", "secs": 60})]), done()]);
    let parent = Rig::new([delegate(&["work"]), done()]);
    let agent = parent_of(child.agent(), &parent, AllowAll).build().unwrap();
    crash_after(5, agent.run(task("s"))).await;
    let outcome = agent.run(Task::resume("s")).await.unwrap();
    assert_eq!(results(outcome.messages()), ["done"]);
    assert_eq!(child.ran.lines(), ["a", "b"]);
    assert_eq!(statuses(&child.sent()), [Done, Interrupted]);
    assert_eq!(mentions(&child.sent(), "work"), 1);
}

#[tokio::test(start_paused = true)]
async fn cancelling_the_parent_stops_the_child_tidily() {
    let child = Rig::new([acts([json!({"say": "slow", "secs": 60})])]);
    let parent = Rig::new([delegate(&["work"])]);
    let agent = parent_of(child.agent(), &parent, AllowAll).max_time(5 * SECOND);
    let (events, outcome) = stream(agent.build().unwrap().run("go")).await;
    assert_eq!((outcome.status(), outcome.duration()), (Status::MaxTime, 5 * SECOND));
    assert_eq!(statuses(outcome.messages()), [Interrupted]);
    assert!(events.iter().any(|event| matches!(&event.kind, EventKind::Subagent { event, .. }
        if matches!(event.kind, EventKind::Ended { status: Status::Cancelled, .. }))));
}

#[tokio::test]
async fn children_draw_on_the_parents_limit() {
    let dear = |turn| act(turn).with_usage(Usage::new(100, 900));
    let child = Rig::new((0..50).map(dear));
    let parent = Rig::new([delegate(&["spend"]), done()]);
    let outcome = go(parent_of(child.agent(), &parent, AllowAll).max_total_tokens(5_900)).await;
    assert!((3..=6).contains(&child.asked()), "{}", child.asked());
    assert_has(&results(outcome.messages())[0], "does not fit the limit of 5900 tokens");
}
