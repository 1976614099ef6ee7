//! One agent passes the conversation to another.

use harness_core::hook::BeforeReply;
use harness_core::permission::{Decision, policy_fn};
use harness_core::store::MemoryStore;

use crate::support::*;

fn to(name: &str) -> Reply {
    Reply::call(format!("transfer_to_{name}"), "{}")
}

fn back() -> Reply {
    Reply::call("transfer_back", "{}")
}

/// A front desk and a specialist, each with its own model and its own `act`.
struct TwoAgents {
    desk: Rig,
    billing: Rig,
    store: MemoryStore,
}

impl TwoAgents {
    fn new(
        desk: impl IntoIterator<Item = Reply>,
        billing: impl IntoIterator<Item = Reply>,
    ) -> Self {
        Self { desk: Rig::new(desk), billing: Rig::new(billing), store: MemoryStore::new() }
    }

    fn with(&self, desk: LoopBuilder, billing: LoopBuilder) -> Loop {
        let billing = billing.instructions("You bill.").build().unwrap();
        let desk = desk.instructions("You greet.").handoff("billing", "Bills.", &billing);
        desk.store(self.store.clone()).build().unwrap()
    }

    /// Each is as another process would build it.
    fn agent(&self) -> Loop {
        self.with(self.desk.agent(), self.billing.agent())
    }
}

#[tokio::test]
async fn the_specialist_speaks_and_keeps_the_session_until_it_hands_back() {
    let agents = TwoAgents::new([to("billing"), Reply::text("Hello.")], [act("a"), done(), back()]);
    let (events, outcome) = stream(agents.agent().run(task("s").owner("t"))).await;
    assert_eq!((outcome.agent(), outcome.text(), outcome.turns()), (Some("billing"), "done", 3));
    assert_eq!((agents.desk.ran.lines().len(), agents.billing.ran.lines().len()), (0, 1));
    let handoffs = events.iter().filter(|event| matches!(event.kind, EventKind::Handoff { .. }));
    let handoffs: Vec<_> =
        handoffs.map(|event| (event.logged, json!(event)["to"].clone())).collect();
    assert_eq!(handoffs, [(true, json!("billing"))]);
    let request = &agents.billing.model.requests()[0];
    assert_eq!((request.system(), offered(request)), ("You bill.", vec!["act", "transfer_back"]));
    assert_eq!(request.messages()[0].text(), "go");

    assert!(agents.agent().run(task("s").owner("other")).await.is_err());
    let outcome = agents.agent().run(task("s").owner("t")).await.unwrap();
    assert_eq!((outcome.agent(), outcome.text(), agents.billing.asked()), (None, "Hello.", 3));
}

#[tokio::test]
async fn the_rest_of_a_reply_is_its_own_agents_also_across_a_pause() {
    let agents = TwoAgents::new([to("billing").and_call("act", json!({"say": "a"}))], [done()]);
    let agent = || {
        let desk = Loop::builder(agents.desk.model.clone(), AllowAll);
        agents.with(desk.tool(act_tool(&agents.desk.ran).needs_approval()), agents.billing.agent())
    };
    let paused = agent().run(task("s")).await.unwrap();
    assert_eq!((paused.status(), paused.agent()), (Status::Paused, None));
    let outcome = agent().run(Task::resume("s").approve(&paused.pending()[0].id)).await.unwrap();
    assert_eq!((outcome.agent(), agents.desk.ran.lines()), (Some("billing"), vec!["a".into()]));
}

#[tokio::test]
async fn a_handoff_is_refused_like_a_call_and_both_policies_hold() {
    let agents = TwoAgents::new([to("billing"), done(), to("billing")], [act("a"), done()]);
    let denying = |tool: &'static str| {
        policy_fn(async move |call| match call.tool() == tool {
            true => Decision::deny("no"),
            false => Decision::Allow,
        })
    };
    let outcome =
        agents.agent().run(Task::new("go").policy(denying("transfer_to_billing"))).await.unwrap();
    assert_eq!((outcome.agent(), statuses(outcome.messages())), (None, vec![Denied]));
    let outcome = agents.agent().run(Task::new("go").policy(denying("act"))).await.unwrap();
    assert_eq!(statuses(outcome.messages()), [Done, Denied]);
}

#[tokio::test]
async fn a_handoff_needs_no_approval_in_the_default_mode_and_only_the_first_of_two_counts() {
    let agents = TwoAgents::new([to("billing").and_call("transfer_to_tech", "{}")], [done()]);
    let tech = Rig::new([]).agent().build().unwrap();
    let desk = agents.desk.under(Mode::Default).handoff("tech", "Mends.", &tech);
    let outcome = agents.with(desk, agents.billing.agent()).run("go").await.unwrap();
    assert_eq!(
        (outcome.agent(), statuses(outcome.messages())),
        (Some("billing"), vec![Done, Failed])
    );
}

#[tokio::test]
async fn ping_pong_is_bounded_until_the_user_speaks() {
    let desk = (0..4).map(|_| to("billing")).chain([done(), to("billing")]);
    let agents = TwoAgents::new(desk, (0..3).map(|_| back()).chain([done()]));
    let outcome = agents.agent().run(task("s")).await.unwrap();
    assert_eq!(statuses(outcome.messages()), [vec![Done; 6], vec![Failed]].concat());
    assert_has(&results(outcome.messages())[6], "Answer the user yourself");
    assert_eq!(agents.agent().run(task("s")).await.unwrap().agent(), Some("billing"));
}

#[tokio::test]
async fn limits_and_budgets_carry_over() {
    let costly = |reply: Reply| reply.with_usage(Usage::new(4_000, 500));
    let agents = TwoAgents::new([costly(to("billing"))], (0..9).map(|n| costly(act(n))));
    let own = Budget::tokens(1_000_000);
    let agent = agents.with(agents.desk.agent(), agents.billing.agent().budget(own.clone()));
    let outcome = end(agent.run(Task::new("go").max_total_tokens(15_000))).await;
    assert_eq!((outcome.status(), outcome.usage().total()), (Status::MaxTokens, 13_500));
    assert_eq!(own.balance().await.unwrap().spent.tokens, 9_000);
}

#[tokio::test]
async fn what_could_not_hold_after_a_handoff_does_not_build() {
    let desk = || Rig::new([]).agent();
    let limited = desk().max_total_tokens(5).build().unwrap();
    assert_has(desk().handoff("a", "A.", &limited).build().unwrap_err(), "its own limit");
    let plain = desk().build().unwrap();
    let priced =
        Rig::new([]).with_info(ModelInfo::new("m").with_price(Price::usd_per_million(1.0, 1.0)));
    let costed = priced.agent().max_cost_usd(1.0).handoff("a", "A.", &plain);
    assert_eq!(costed.build().unwrap_err(), BuildError::UnknownPrice("scripted".into()));
    let twice = desk().handoff("a", "A.", &plain).handoff("a", "B.", &plain);
    assert_has(twice.build().unwrap_err(), "two tools are named transfer_to_a");
    assert_has(desk().handoff("a b", "A.", &plain).build().unwrap_err(), "cannot name a tool");
}

#[tokio::test]
async fn the_tasks_instructions_and_restrictions_reach_the_specialist_in_steps_too() {
    let agents = TwoAgents::new([to("billing")], [act("a"), done()]);
    let first = task("s").instructions("Be brief.").retain_tools(|name| name != "act");
    let mut outcome = agents.agent().run(first.one_step()).await.unwrap();
    while outcome.status() == Status::Suspended {
        let next = Task::resume("s").instructions("Be brief.").one_step();
        outcome = agents.agent().run(next).await.unwrap();
    }
    assert_eq!(
        (outcome.agent(), statuses(outcome.messages())),
        (Some("billing"), vec![Done, Invalid])
    );
    let request = &agents.billing.model.requests()[0];
    assert_eq!(
        (request.system(), offered(request)),
        ("You bill.\n\nBe brief.", vec!["transfer_back"])
    );
}

#[tokio::test]
async fn the_first_agents_guardrail_holds_and_the_specialists_hooks_come_and_go() {
    let agents = TwoAgents::new([to("billing"), done()], [Reply::text("rude"), back()]);
    let heard = Trace::default();
    let kept = heard.clone();
    let own = OnAll(async move |event: &'static str, _| {
        if event.starts_with("session") || event.starts_with("run") {
            kept.push(event);
        }
        Ok(())
    });
    let polite = hook_fn(async |reply: &mut BeforeReply| {
        if reply.text() == "rude" && reply.agent() == Some("billing") {
            reply.send_back("Be polite.");
        }
        Ok(())
    });
    let agent = agents.with(agents.desk.agent().hook(polite), agents.billing.agent().hook(own));
    assert_eq!(agent.run("go").await.unwrap().text(), "done");
    assert_eq!(heard.lines(), ["session_start", "run_start", "run_end", "session_end"]);
}

#[tokio::test]
async fn specialists_nest_and_a_missing_one_gives_the_conversation_back() {
    let agents = TwoAgents::new([to("billing")], [to("tax"), done(), done()]);
    let tax = Rig::new([Reply::text("Tax.")]).agent().build().unwrap();
    let agent =
        agents.with(agents.desk.agent(), agents.billing.agent().handoff("tax", "Tax.", &tax));
    assert_eq!(agent.run(task("s")).await.unwrap().agent(), Some("tax"));
    let outcome = agents.agent().run(task("s")).await.unwrap();
    assert_eq!(outcome.agent(), Some("billing"));
    assert_has(&outcome.warnings()[0], "the agent tax, which this run lacks");
    assert_eq!(agent.run(task("s")).await.unwrap().agent(), Some("billing"));
}

#[tokio::test]
async fn a_subagent_cannot_hand_over() {
    let agents = TwoAgents::new([Reply::call("help", "{}"), done(), done()], []);
    let help = tool_fn("help", "Helps.", async |(), context: ToolContext| {
        Ok(context.run_subagent("helper", Task::new("help")).await?.text().into())
    });
    agents.with(agents.desk.agent().tool(help), agents.billing.agent()).run("go").await.unwrap();
    assert_eq!(offered(&agents.desk.model.requests()[1]), ["act", "help"]);
}

#[tokio::test]
async fn an_approval_waits_for_the_agent_whose_call_it_is() {
    let agents = TwoAgents::new([to("billing")], [act("a"), done()]);
    let billing = Loop::builder(agents.billing.model.clone(), AllowAll);
    let whole = agents
        .with(agents.desk.agent(), billing.tool(act_tool(&agents.billing.ran).needs_approval()));
    let paused = whole.run(task("s")).await.unwrap();
    assert_has(paused.parse::<u8>().unwrap_err(), "as it is paused");
    let approval = || Task::resume("s").approve(&paused.pending()[0].id);
    let alone = agents.desk.agent().store(agents.store.clone()).build().unwrap();
    assert_has(alone.run(approval()).await.unwrap_err(), "open calls of the agent billing");
    whole.run(approval()).await.unwrap();
    assert_eq!((agents.desk.ran.lines().len(), agents.billing.ran.lines().len()), (0, 1));
}
