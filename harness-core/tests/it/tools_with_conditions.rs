//! Tools that are on only in some state, and tools that need approval.

use harness_core::permission::{Approval, PermissionRequest};
use harness_core::session::{Answer, SessionError};

use crate::support::*;

fn sign(is_in: bool) -> Reply {
    Reply::call("sign", json!({"is_in": is_in}))
}

fn for_members(rig: &Rig) -> LoopBuilder {
    let sign = tool_fn("sign", "Signs in or out.", async |input: Value, context: ToolContext| {
        context.session().set_state("is_in", &input["is_in"])?;
        Ok("signed".into())
    });
    let act = act_tool(&rig.ran).only_when(|run| run.session().state("is_in") == Some(true));
    Loop::builder(rig.model.clone(), AllowAll)
        .tool(sign.with_effects(|_| Effects::none()))
        .tool(act)
}

#[tokio::test]
async fn a_tool_that_is_off_cannot_run_and_costs_the_cache_once() {
    for in_steps in [false, true] {
        let rig =
            Rig::new([act(1), sign(true), act(2), sign(false), act(3), sign(true), act(4), done()]);
        let agent = for_members(&rig).build().unwrap();
        let pace = |task: Task| if in_steps { task.one_step() } else { task };
        let (mut events, mut outcome) = stream(agent.run(pace(task("s")))).await;
        while outcome.status() == Status::Suspended {
            let (more, next) = stream(agent.run(pace(Task::resume("s")))).await;
            events.extend(more);
            outcome = next;
        }
        assert_eq!(rig.ran.lines(), ["2", "4"]);
        assert!(!results(outcome.messages())[0].contains("sign, act"));
        let requests = rig.model.requests();
        assert!(requests[..2].iter().all(|request| offered(request) == ["sign"]));
        assert!(requests[2..].iter().all(|request| offered(request) == ["sign", "act"]));
        let misses = events.iter().filter_map(|event| match &event.kind {
            EventKind::PrefixChanged { first_difference, .. } => Some(first_difference),
            _ => None,
        });
        assert_eq!(misses.collect::<Vec<_>>(), ["tool act"]);
        let notes =
            outcome.messages().iter().filter(|message| message.is_note()).map(Message::text);
        let expected = ["The tool act cannot be used for now.", "The tool act can be used again."];
        assert_eq!(notes.collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn an_earlier_call_of_the_same_reply_turns_a_tool_off() {
    let rig = Rig::new([
        sign(true),
        sign(false).and_call("act", json!({"say": "a", "reads": "a"})),
        done(),
    ]);
    assert_eq!(statuses(go(for_members(&rig)).await.messages()), [Done, Done, Denied]);
}

#[tokio::test]
async fn a_subagent_has_what_its_parent_has() {
    let help = || Reply::call("help", "{}");
    let rig = Rig::new([help(), act(1), done(), sign(true), help(), act(2), done(), done()]);
    let helper = tool_fn("help", "Helps.", async |(), context: ToolContext| {
        Ok(context.run_subagent("helper", Task::new("help")).await?.text().into())
    });
    go(for_members(&rig).tool(helper)).await;
    assert_eq!(rig.ran.lines(), ["2"]);
}

#[tokio::test]
async fn a_condition_that_panics_does_not_hold() {
    let rig = Rig::new([act(1), done()]);
    let tool = act_tool(&rig.ran).only_when(|_| panic!("broken"));
    let outcome = go(Loop::builder(rig.model.clone(), AllowAll).tool(tool)).await;
    assert_eq!((outcome.status(), rig.ran.lines().len()), (Status::Answered, 0));
}

fn asking(rig: &Rig, policy: impl PermissionPolicy) -> LoopBuilder {
    let tool = act_tool(&rig.ran).needs_approval();
    Loop::builder(rig.model.clone(), policy).tool(std::sync::Arc::new(tool))
}

#[tokio::test]
async fn a_marked_tool_pauses_and_the_resuming_task_answers() {
    let rig = Rig::new([acts(["a", "b"].map(|say| json!({"say": say, "reads": say}))), done()]);
    let agent = asking(&rig, AllowAll).build().unwrap();
    let paused = agent.run(task("s")).await.unwrap();
    let [a, b] = paused.pending() else { panic!("{paused:?}") };

    let error = agent.run(Task::resume("s").approve(&b.id).approve("other")).await.unwrap_err();
    assert!(matches!(error.failure(), Some(Failure::Session(SessionError::NotPending { .. }))));
    let twice = Task::resume("s").approve(&a.id).answer(&a.id, Answer::deny("no"));
    assert_has(agent.run(twice).await.unwrap_err(), "already answered");
    assert!(rig.ran.lines().is_empty());

    assert_eq!(agent.run(Task::resume("s").approve(&a.id)).await.unwrap().status(), Status::Paused);
    let again = Task::resume("s").approve(&a.id).answer(&b.id, Answer::deny("no"));
    assert_eq!(statuses(agent.run(again).await.unwrap().messages()), [Done, Denied]);
    assert_eq!(rig.ran.lines(), ["a"]);
}

#[tokio::test]
async fn a_marked_tool_goes_to_the_approver_unless_the_mode_never_asks() {
    let rig = Rig::new([act("a"), done(), act("b"), done(), act("c")]);
    let approver = async |call: PermissionRequest| Approval::deny(call.reason());
    let outcome = go(asking(&rig, Mode::BypassPermissions).approver(approver)).await;
    assert_has(&results(outcome.messages())[0], "act needs approval");
    assert_eq!(statuses(go(asking(&rig, Mode::DontAsk)).await.messages()), [Denied]);
    assert_has(go(asking(&rig, AllowAll)).await.reason(), "no session to resume");
}

#[tokio::test]
async fn approval_can_depend_on_the_input() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Refund {
        cents: u32,
    }
    let refund = tool_fn("refund", "Refunds.", async |_: Refund, _| Ok("sent".into()));
    let rig = Rig::new([5, 5_000].map(|cents| Reply::call("refund", json!({"cents": cents}))));
    let agent = rig.agent().tool(refund.needs_approval_if(|refund, _| refund.cents > 100));
    let paused = agent.build().unwrap().run(task("s")).await.unwrap();
    assert_eq!((statuses(paused.messages()), paused.pending().len()), (vec![Done], 1));
}
