//! Each hook event, and each thing that a hook can do.

use harness_core::hook::*;
use harness_core::permission::{Approval, PermissionRequest};

use crate::support::*;

const METHODS: [&str; 11] = [
    "session_start",
    "run_start",
    "prompt",
    "before_model",
    "after_model",
    "before_tool",
    "after_tool",
    "before_compact",
    "stop",
    "run_end",
    "session_end",
];

/// A run that comes to every event: its last request is preceded by a compaction.
fn through_every_event() -> Rig {
    Rig::new(
        [act("a".repeat(300)), act("b").with_usage(Usage::new(900, 10))]
            .into_iter()
            .chain(vec![done(); 20]),
    )
    .with_info(ModelInfo::new("narrow").with_context_window(1_000))
}

#[tokio::test]
async fn events_come_in_order() {
    let (seen, trace) = {
        let seen = Trace::default();
        (seen.clone(), seen)
    };
    go(through_every_event().agent().hook(OnAll(async move |method, _| {
        trace.push(method);
        Ok(())
    })))
    .await;
    let turn = "before_model after_model before_tool after_tool";
    let expected = format!(
        "session_start run_start prompt {turn} {turn} before_compact before_model after_model stop run_end session_end"
    );
    assert_eq!(seen.lines().join(" "), expected);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_errs_panics_or_hangs_fails_closed() {
    for (failing, how) in METHODS
        .into_iter()
        .flat_map(|method| ["broke", "panicked", "timed out"].map(|how| (method, how)))
    {
        let hook = OnAll(async move |method, _| match how {
            _ if method != failing => Ok(()),
            "broke" => Err("broke".into()),
            "panicked" => panic!("boom"),
            _ => std::future::pending().await,
        });
        let rig = through_every_event();
        let (events, outcome) = stream(rig.agent().hook(hook).build().unwrap().run("go")).await;
        let (status, calls_run) = match failing {
            "before_tool" => (Status::Answered, 0),
            "after_tool" | "before_compact" | "run_end" | "session_end" => (Status::Answered, 2),
            "stop" => (Status::Unverified, 2),
            _ => (Status::Failed, 0),
        };
        assert_eq!(
            (outcome.status(), rig.ran.lines().len()),
            (status, calls_run),
            "{failing} {how}"
        );
        assert_has(format!("{} {:?}", outcome.reason(), warnings(&events)), how);
        check_history(outcome.messages()).unwrap();
        match failing {
            "after_tool" => {
                assert!(results(outcome.messages()).iter().all(|text| text.contains("withheld")))
            }
            "before_compact" => assert_eq!(results(outcome.messages()).len(), 2),
            _ => {}
        }
    }
}

#[tokio::test]
async fn any_hook_can_add_context_and_halt() {
    for at in METHODS.into_iter().take(9) {
        let adds = OnAll(async move |method, run: RunContext| {
            if method == at {
                run.add_context("a fact");
            }
            Ok(())
        });
        let outcome = go(through_every_event().agent().hook(adds)).await;
        assert!(outcome.new_messages().contains(&Message::note("a fact")), "{at}");
        check_history(outcome.new_messages()).unwrap();

        let halts = OnAll(async move |method, run: RunContext| {
            if method == at {
                run.halt("enough");
            }
            Ok(())
        });
        let outcome = go(through_every_event().agent().hook(halts)).await;
        assert_eq!((outcome.status(), outcome.reason()), (Status::Halted, "enough"), "{at}");
        check_history(outcome.messages()).unwrap();
    }
}

#[tokio::test]
async fn hooks_rewrite_the_prompt_the_settings_and_a_result() {
    let rig = Rig::new([act("secret"), done()]);
    let agent = rig
        .agent()
        .hook(On(|prompt: &mut Prompt| prompt.set_message("rewritten")))
        .hook(On(|ask: &mut BeforeModel| ask.settings_mut().temperature = Some(ask.turn().into())))
        .hook(On(|call: &mut AfterTool| call.set_output("redacted")));
    go(agent).await;
    assert_eq!(texts(&rig.sent()), ["rewritten", "", "redacted"]);
    assert_eq!(rig.model.requests()[1].settings().temperature, Some(2.0));
}

#[tokio::test]
async fn hooks_deny_a_prompt_a_steering_message_a_call_and_a_compaction() {
    let rig = through_every_event();
    let agent = rig
        .agent()
        .hook(On(|prompt: &mut Prompt| {
            if prompt.message().text() == "rude" {
                prompt.deny("manners")
            }
        }))
        .hook(On(|call: &mut BeforeTool| call.deny("not today")))
        .hook(On(|compaction: &mut BeforeCompact| compaction.deny("keep it")))
        .build()
        .unwrap();
    let refused = end(agent.run("rude")).await;
    assert_eq!((refused.status(), refused.messages().len(), rig.asked()), (Status::Halted, 0, 0));

    let run = agent.run("go");
    run.handle().steer("rude").unwrap();
    run.await.unwrap();
    assert_eq!((statuses(&rig.sent()), rig.ran.lines().len()), (vec![Denied, Denied], 0));
    assert_eq!((mentions(&rig.sent(), "not today"), mentions(&rig.sent(), "rude")), (2, 0));
}

#[tokio::test]
async fn a_stop_hook_that_always_objects_ends_the_run_as_not_done() {
    let rig = Rig::new(vec![done(); 20]);
    let outcome = go(rig.agent().hook(On(|stop: &mut Stop| stop.send_back("tests fail")))).await;
    assert_eq!(outcome.status(), Status::Unverified);
    assert_eq!(mentions(&rig.sent(), "tests fail"), 8);
}

type Before = fn(&mut BeforeTool);
const REWRITE: Before = |call| call.set_input(json!({"say": "new", "writes": "b"}));

#[tokio::test]
async fn a_rewrite_survives_in_any_order_and_is_what_the_approver_sees() {
    let (silent, asks): (Before, Before) = (|_| {}, |call| call.ask("sure?"));
    for hooks in [[REWRITE, silent], [silent, REWRITE], [REWRITE, asks], [asks, REWRITE]] {
        let rig = Rig::new([act("old"), done()]);
        let shown = rig.ran.clone();
        let approver = async move |call: PermissionRequest| {
            shown.push(format!(
                "{} {}",
                call.input()["say"],
                call.effects().iter().next().unwrap()
            ));
            Approval::Approve
        };
        go(rig.under(Mode::Default).approver(approver).hook(On(hooks[0])).hook(On(hooks[1]))).await;
        assert_eq!(rig.ran.lines(), [r#""new" writes b"#, "new"]);
    }
}

#[tokio::test]
async fn an_allow_covers_only_the_input_that_its_hook_saw_and_yields_to_an_ask() {
    let (allows, asks): (Before, Before) = (|call| call.allow(), |call| call.ask("sure?"));
    let both: Before = |call| {
        REWRITE(call);
        call.allow();
    };
    let unfit: Before = |call| call.set_input(json!({}));
    for (hooks, status) in [
        ([REWRITE, allows], Done),
        ([both, |_| {}], Done),
        ([allows, REWRITE], Denied),
        ([allows, asks], Denied),
        ([asks, allows], Denied),
        ([unfit, allows], Invalid),
    ] {
        let rig = Rig::new([act("old"), done()]);
        go(rig.under(Mode::Default).hook(On(hooks[0])).hook(On(hooks[1]))).await;
        assert_eq!(statuses(&rig.sent()), [status]);
    }
}
