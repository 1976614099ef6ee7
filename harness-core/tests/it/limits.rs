//! Turns, tokens, cost, time and stalls.

use crate::support::*;

fn busy() -> Rig {
    Rig::new((0..200).map(act))
}

/// A model that writes as much as it is allowed to.
fn writing_the_most(price: Price) -> impl Model {
    struct Greedy(Price);
    #[async_trait]
    impl Model for Greedy {
        async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
            let input = request.messages().iter().map(Message::estimated_tokens).sum();
            let output = request.settings().max_output_tokens.unwrap_or(500);
            Ok(act(input).with_usage(Usage::new(0, output).with_cache(0, input)))
        }
        fn info(&self) -> ModelInfo {
            ModelInfo::new("greedy").with_max_output_tokens(500).with_price(self.0)
        }
    }
    Greedy(price)
}

#[tokio::test]
async fn turns_are_limited_across_resumes() {
    let rig = busy();
    let agent = rig.agent().build().unwrap();
    for (task, turns) in
        [(task("s"), 50), (Task::resume("s"), 50), (Task::resume("s").max_turns(52), 52)]
    {
        let outcome = end(agent.run(task)).await;
        assert_eq!(
            (outcome.status(), outcome.turns(), rig.asked()),
            (Status::MaxTurns, turns, turns as usize)
        );
        check_history(outcome.messages()).unwrap();
    }
    assert_eq!(end(agent.run(task("s").max_turns(1))).await.turns(), 1);
}

#[tokio::test]
async fn limits_on_tokens_and_cost_are_never_passed() {
    let price = Price::usd_per_million(3.0, 15.0).with_cache(0.3, 3.75);
    let agent = Loop::builder(writing_the_most(price), AllowAll)
        .tool(act_tool(&Trace::default()))
        .build()
        .unwrap();
    for limit in [0, 100, 700, 2_000, 9_999] {
        let outcome = end(agent.run(Task::new("go").max_total_tokens(limit))).await;
        assert_eq!(outcome.status(), Status::MaxTokens);
        assert!(outcome.usage().total() <= limit);

        let usd = limit as f64 / 1e5;
        let outcome = end(agent.run(Task::new("go").max_cost_usd(usd))).await;
        assert_eq!(outcome.status(), Status::MaxCost);
        assert!(outcome.cost().unwrap() <= Cost::from_usd(usd));
        assert!(limit < 700 || outcome.turns() > 0);
    }
}

#[test]
fn a_limit_on_cost_needs_a_price() {
    assert!(matches!(busy().agent().max_cost_usd(1.0).build(), Err(BuildError::UnknownPrice(_))));
}

#[tokio::test]
async fn what_a_tool_spends_counts() {
    let spender = tool_fn("spend", "Spends.", async |(), context| {
        context.charge(Spend::new(Usage::new(5_000, 0), None));
        Ok("spent".into())
    });
    let rig = Rig::new([Reply::call("spend", "{}"), done()]);
    let outcome = go(rig.agent().tool(spender).max_total_tokens(5_000)).await;
    assert_eq!((outcome.status(), rig.asked()), (Status::MaxTokens, 1));
}

#[tokio::test]
async fn a_model_that_reports_no_usage_is_held_to_an_estimate() {
    let model = model_fn(async |request| Ok(act(request.messages().len())));
    let agent = Loop::builder(model, AllowAll).tool(act_tool(&Trace::default()));
    let (events, outcome) = stream(agent.max_total_tokens(2_000).build().unwrap().run("go")).await;
    assert_eq!((outcome.status(), warnings(&events).len()), (Status::MaxTokens, 1));
}

#[tokio::test(start_paused = true)]
async fn the_limit_on_time_holds_wherever_the_run_waits() {
    let slow = || Rig::new([acts([json!({"say": "a", "secs": 60})])]);
    for agent in [
        slow().agent(),
        Loop::builder(model_fn(|_| std::future::pending()), AllowAll),
        slow().agent().until(|_| std::future::pending()),
        slow().under(Mode::Default).approver(|_| std::future::pending()),
        slow().agent().hook(OnAll(async |method, _| match method {
            "before_tool" => std::future::pending().await,
            _ => Ok(()),
        })),
    ] {
        let outcome = go(agent.max_time(SECOND * 5)).await;
        assert_eq!((outcome.status(), outcome.duration()), (Status::MaxTime, SECOND * 5));
        check_history(outcome.messages()).unwrap();
    }
}

#[tokio::test]
async fn repeated_calls_are_warned_of_and_then_stopped() {
    let long = "x".repeat(40_000);
    for cycle in [vec!["same"], vec!["ping", "pong"], vec![&long]] {
        let rig = Rig::new(cycle.iter().cycle().take(20).map(act));
        let rig = rig.with_info(ModelInfo::new("wide").with_context_window(1 << 30));
        assert_eq!(go(rig.agent()).await.status(), Status::Stalled);
        assert!(rig.asked() <= 10);
        assert_eq!(mentions(&rig.sent(), "repeating"), 1);
    }
}

#[tokio::test]
async fn a_poll_whose_results_change_goes_on() {
    let poll = tool_fn("poll", "Polls.", async |(), context| Ok(context.call_id().into()));
    let rig = Rig::new(vec![Reply::call("poll", "{}"); 20].into_iter().chain([done()]));
    assert_eq!(go(rig.agent().tool(poll)).await.status(), Status::Answered);
    assert_eq!(mentions(&rig.sent(), "repeating"), 0);
}
