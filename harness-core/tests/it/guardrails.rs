//! Hooks that replace, send back or refuse a reply.

use harness_core::hook::{BeforeReply, Prompt};
use harness_core::store::MemoryStore;

use crate::support::*;

const CARD: &str = "4242";

fn leak() -> Reply {
    Reply::new([Block::thinking("the card is 4242"), Block::text("Your card is 4242.")])
}

fn on_card(act: fn(&mut BeforeReply)) -> hook::FnHook<BeforeReply> {
    let guard = hook_fn(async move |reply: &mut BeforeReply| {
        if reply.text().contains(CARD) {
            act(reply);
        }
        Ok(())
    });
    guard.named("cards")
}

/// Runs a streaming model under `guard`, and gives the log too.
async fn guarded(rig: &Rig, guard: impl Hook) -> (Vec<Event>, Outcome, String) {
    let store = MemoryStore::new();
    let agent = Loop::builder(streaming(&rig.model), AllowAll).tool(act_tool(&rig.ran));
    let agent = agent.hook(guard).store(store.clone()).build().unwrap();
    let (events, outcome) = stream(agent.run(task("s"))).await;
    (events, outcome, log_of(&store, "s").await)
}

#[tokio::test]
async fn a_held_reply_reaches_nobody_unless_it_passes() {
    let acts: [(fn(&mut BeforeReply), _, _); 4] = [
        (|reply| reply.set_text("Hidden."), Status::Answered, "Hidden."),
        (|reply| reply.send_back("No cards."), Status::Answered, "done"),
        (|reply| reply.refuse("a card"), Status::Halted, ""),
        (|_| panic!("a broken guard"), Status::Failed, ""),
    ];
    for (act, status, text) in acts {
        let rig =
            Rig::new([leak().with_usage(Usage::new(100, 0)), done().with_usage(Usage::new(1, 0))]);
        let (events, outcome, log) = guarded(&rig, on_card(act).hold_text()).await;
        assert_eq!((outcome.status(), outcome.text(), &*shown(&events)), (status, text, text));
        assert_eq!(outcome.usage().total(), if text == "done" { 101 } else { 100 });
        // Times and ids are digits too, so it is the words that are looked for.
        for place in [format!("{events:?}"), format!("{outcome:?}"), log] {
            assert!(!place.contains("card is"), "{place}");
        }
    }
}

#[tokio::test]
async fn text_that_has_streamed_is_voided() {
    let rig = Rig::new([leak()]);
    let (events, _, log) = guarded(&rig, on_card(|reply| reply.set_text("Hidden."))).await;
    assert!(matches!(&events[3].kind, EventKind::TextDelta { text, .. } if text == "You"));
    assert_eq!(shown(&events), "Hidden.");
    assert!(!log.contains("card is"));
}

#[tokio::test]
async fn a_reply_that_is_sent_back_runs_no_call_and_the_model_hears_why() {
    let rig = Rig::new([leak().and_call("act", json!({"say": "a"})), done()]);
    guarded(&rig, on_card(|reply| reply.send_back("No cards."))).await;
    assert!(rig.ran.lines().is_empty());
    assert_eq!((mentions(&rig.sent(), "No cards."), mentions(&rig.sent(), CARD)), (1, 0));
}

#[tokio::test]
async fn new_text_keeps_the_calls_and_the_same_text_keeps_the_thinking() {
    let rig = Rig::new([leak().and_call("act", json!({"say": "a"})), done()]);
    guarded(&rig, on_card(|reply| reply.set_text(""))).await;
    assert_eq!(rig.ran.lines(), ["a"]);
    let same = on_card(|reply| reply.set_text(reply.text()));
    let (_, outcome, _) = guarded(&Rig::new([leak()]), same).await;
    assert_eq!(outcome.messages()[1], leak().message);
}

#[tokio::test]
async fn a_model_that_insists_is_refused_also_when_run_in_steps() {
    let rig = Rig::new((0..3).map(|_| leak()).chain([done()]));
    let agent = rig.agent().hook(on_card(|reply| reply.send_back("No cards.")));
    let agent = agent.limits(|limits| limits.send_backs = 2).build().unwrap();
    let mut outcome = end(agent.run(task("s").one_step())).await;
    while outcome.status() == Status::Suspended {
        outcome = end(agent.run(Task::resume("s").one_step())).await;
    }
    assert!(matches!(outcome.refusal(), Some(Refusal::Reply { hook, .. }) if hook == "cards"));
    assert_eq!(rig.asked(), 3);
    assert_eq!(agent.run(task("s")).await.unwrap().text(), "done");
}

#[tokio::test]
async fn refusals_are_told_from_each_other_and_from_halts() {
    let refusal = async |hook: Box<dyn Hook>| {
        let (events, outcome, _) = guarded(&Rig::new([leak()]), hook).await;
        let EventKind::Ended { status, refusal, .. } = &events.last().unwrap().kind else {
            panic!()
        };
        assert_eq!((*status, refusal.as_ref()), (Status::Halted, outcome.refusal()));
        refusal.clone()
    };
    let prompt = refusal(Box::new(On(|prompt: &mut Prompt| prompt.deny("rude")))).await;
    assert!(matches!(prompt, Some(Refusal::Prompt { reason, .. }) if reason == "rude"));
    let reply = refusal(Box::new(on_card(|reply| reply.refuse("a card")))).await;
    assert!(matches!(reply, Some(Refusal::Reply { reason, .. }) if reason == "a card"));
    assert_eq!(refusal(Box::new(on_card(|reply| reply.halt("enough")))).await, None);
}

#[tokio::test]
async fn a_guardrail_covers_subagents() {
    let helper = Loop::builder(streaming(&ScriptedModel::new([leak()])), AllowAll).build().unwrap();
    let rig = Rig::new([Reply::call("helper", json!({"prompt": "look"})), done()]);
    let agent = rig.agent().tool(helper.as_tool("helper", "Helps."));
    let agent = agent.hook(on_card(|reply| reply.refuse("a card")).hold_text()).build().unwrap();
    let (events, outcome) = stream(agent.run("go")).await;
    assert_eq!(outcome.refusal().map(Refusal::reason), Some("a card"));
    assert!(!format!("{events:?}").contains("You"));
}

#[tokio::test]
async fn markup_that_no_hook_saw_is_not_logged() {
    let markup = r#"<tool_call>{"name": "act", "arguments": {"say": "card is"}}</tool_call>"#;
    let rig = Rig::new([Reply::text(markup), done()]);
    let (_, outcome, log) = guarded(&rig, on_card(|_| {}).hold_text()).await;
    assert_eq!(mentions(outcome.messages(), "You wrote a tool call as text"), 1);
    assert!(!log.contains("card is"));
}

#[tokio::test]
async fn a_closure_can_wait_and_share() {
    let seen = Trace::default();
    let kept = seen.clone();
    let hook = hook_fn(async move |reply: &mut BeforeReply| {
        tokio::task::yield_now().await;
        kept.push(reply.text().parse::<u8>()?);
        Ok(())
    });
    let agent = Rig::new([Reply::text("7")]).agent().hook(hook).build().unwrap();
    tokio::spawn(agent.run("go")).await.unwrap().unwrap();
    assert_eq!(seen.lines(), ["7"]);
}
