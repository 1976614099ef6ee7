//! Shared budgets, checked against the bill of a pretend vendor.

use std::sync::{Arc, Mutex};

use futures::future::join_all;
use harness_core::budget::{Amount, Balance, Hold, Ledger, MemoryLedger};
use harness_core::model::{Delta, ModelErrorKind::*, Settings};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

fn price() -> Price {
    Price::usd_per_million(3.0, 15.0).with_cache(0.3, 3.75)
}

fn info() -> ModelInfo {
    ModelInfo::new("vendor").with_max_output_tokens(500).with_price(price())
}

fn error(kind: ModelErrorKind) -> ModelError {
    ModelError::new(kind, "it failed")
}

struct Priced<M>(M);

#[async_trait]
impl<M: Model> Model for Priced<M> {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        self.0.respond(request).await
    }
    fn info(&self) -> ModelInfo {
        info()
    }
}

/// Takes ten seconds to use `output` tokens.
fn slow(output: u64) -> impl Model {
    Priced(model_fn(async move |request| {
        sleep(SECOND * 10).await;
        let output = output.min(request.settings().max_output_tokens.unwrap());
        Ok(done().with_usage(Usage::new(5, output)))
    }))
}

/// Tries three times, and may or may not say that it delegates.
struct ThreeTries<M>(M, bool);

#[async_trait]
impl<M: Model> Model for ThreeTries<M> {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        for _ in 0..2 {
            match request.clone().send_to(&self.0).await {
                Err(error) if error.is_retryable() => request.emit(Delta::Retry(&error)),
                result => return result,
            }
        }
        request.send_to(&self.0).await
    }
    fn info(&self) -> ModelInfo {
        self.0.info()
    }
    fn delegates(&self) -> bool {
        self.1
    }
}

/// A ledger whose calls take time on the way there and on the way back.
struct Remote(MemoryLedger);

async fn over_the_wire<T>(call: impl Future<Output = T>) -> T {
    sleep(SECOND / 10).await;
    let answer = call.await;
    sleep(SECOND / 10).await;
    answer
}

#[async_trait]
impl Ledger for Remote {
    async fn balance(&self) -> Result<Balance, BoxError> {
        over_the_wire(self.0.balance()).await
    }
    async fn reserve(&self, hold: &Hold) -> Result<bool, BoxError> {
        over_the_wire(self.0.reserve(hold)).await
    }
    async fn settle(&self, hold: &Hold, used: Amount) -> Result<(), BoxError> {
        over_the_wire(self.0.settle(hold, used)).await
    }
}

/// Bills up front, at the dearest rate and for more input than was estimated, then misbehaves.
#[derive(Clone)]
struct Vendor(Arc<Mutex<(fastrand::Rng, Spend)>>);

#[async_trait]
impl Model for Vendor {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let input = request.messages().iter().map(Message::estimated_tokens).sum::<u64>() * 6 / 5;
        let cap = request.settings().max_output_tokens.unwrap();
        let (roll, millis, usage) = {
            let (random, bill) = &mut *self.0.lock().unwrap();
            let usage = Usage::new(0, random.u64(1..=cap * 2).min(cap)).with_cache(0, input);
            let roll = random.u8(..12);
            if roll > 0 {
                *bill += Spend::new(usage, Some(price()));
            }
            (roll, random.u64(..2_000), usage)
        };
        sleep(Duration::from_millis(millis)).await;
        let so_far = Spend::new(Usage::new(0, 1).with_cache(0, input), None);
        let reply = match roll {
            0 => return Err(error(RateLimit)),
            1 => return Err(error(BrokenStream)),
            2 => return Err(error(Overloaded).with_spend(so_far)),
            3 => done(),
            4 | 5 => Reply::call("consult", "{}").and_call("consult", "{}"),
            _ => act(millis),
        };
        // A reply is never larger than the output that it was billed for.
        let fits = reply.message.estimated_tokens() * 2 <= usage.output;
        Ok(if fits { reply } else { done() }.with_usage(usage))
    }
    fn info(&self) -> ModelInfo {
        info()
    }
}

fn consult(model: impl Model + Clone) -> impl Tool {
    tool_fn("consult", "Asks.", async move |(), context| {
        let reply = context.new_request([Message::user("Well?")]).send_to(&model).await?;
        Ok(reply.message.text().into())
    })
    .with_effects(|_| Effects::none())
}

async fn spent(budget: &Budget) -> Amount {
    let balance = budget.balance().await.unwrap();
    assert_eq!(balance.reserved, Amount::default(), "a hold leaked");
    balance.spent
}

#[tokio::test(start_paused = true)]
async fn concurrent_runs_never_pass_a_shared_budget_and_never_deadlock() {
    let mut statuses = Vec::new();
    for seed in 0..setting("HARNESS_BUDGET_SEEDS", 150) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (tokens, usd) = (random.u64(..40_000), random.f64() * 0.3);
        let (own_limit, ledgers) =
            (random.u64(1_000..20_000), [(); 2].map(|()| MemoryLedger::new()));
        let vendor = Vendor(Arc::new(Mutex::new((random.fork(), Spend::default()))));
        let forever = SECOND * 1_000_000;
        let mut budgets = [Budget::tokens(tokens), Budget::usd(usd)].map(|b| b.with_wait(forever));
        for (budget, ledger) in budgets.iter_mut().zip(ledgers.clone()) {
            *budget = match random.bool() {
                true => budget.clone().with_ledger(Remote(ledger)),
                false => budget.clone().with_ledger(ledger),
            };
        }
        let runs = (0..random.usize(1..10)).map(|_| {
            random.shuffle(&mut budgets);
            let model = ThreeTries(ThreeTries(vendor.clone(), random.bool()), random.bool());
            let agent = Loop::builder(model, AllowAll).budget(budgets[0].clone());
            let agent = agent.tool(act_tool(&Trace::default())).tool(consult(vendor.clone()));
            let task = Task::new("go").budget(budgets[1].clone()).max_total_tokens(own_limit);
            let (roll, after) = (random.u8(..4), Duration::from_millis(random.u64(..8_000)));
            let task = if roll == 0 { task.max_time(after) } else { task };
            let run = agent.build().unwrap().run(task);
            tokio::spawn(timeout(if roll == 1 { after } else { forever }, end(run)))
        });
        let ended = timeout(SECOND * 3_000, join_all(runs)).await.expect("a deadlock");
        for outcome in ended.into_iter().filter_map(|run| run.unwrap().ok()) {
            assert!(outcome.usage().total() <= own_limit, "seed {seed}");
            statuses.push(outcome.status());
        }
        sleep(SECOND * 5).await;
        let bill = vendor.0.lock().unwrap().1;
        for ledger in ledgers {
            let spent = spent(&Budget::tokens(0).with_ledger(ledger)).await;
            assert!((bill.usage.total()..=tokens).contains(&spent.tokens), "seed {seed}");
            assert!(
                (bill.cost.unwrap()..=Cost::from_usd(usd)).contains(&spent.cost),
                "seed {seed}"
            );
        }
    }
    for status in [Status::Answered, Status::MaxTokens, Status::MaxCost, Status::MaxTime] {
        assert!(statuses.contains(&status), "no run ended as {status}");
    }
}

#[tokio::test]
async fn every_kind_of_token_is_priced_once_and_counts() {
    let usage = Usage::new(1, 1_000).with_cache(10, 100);
    let budget = Budget::usd(1.0);
    let rig = Rig::new([done().with_usage(usage)]).with_info(info());
    let outcome = go(rig.agent().budget(budget.clone()).budget(budget.clone())).await;
    let cost = Cost::from_nano_usd(3_000 + 1_000 * 15_000 + 10 * 300 + 100 * 3_750);
    assert_eq!((outcome.usage(), outcome.cost()), (usage, Some(cost)));
    assert_eq!(spent(&budget).await, Amount::new(1_111, cost));
}

#[tokio::test]
async fn a_reply_is_capped_only_when_the_budget_needs_it() {
    let cap = async |info: ModelInfo, tokens, settings| {
        let rig = Rig::new([done()]).with_info(info);
        let agent = Loop::builder(rig.model.clone(), AllowAll).settings(settings);
        go(agent.budget(Budget::tokens(tokens))).await;
        rig.model.requests()[0].settings().max_output_tokens
    };
    let (known, unknown) = (|| info().with_max_output_tokens(64_000), || ModelInfo::new("new"));
    let asks = |tokens| Settings::default().with_max_output_tokens(tokens);
    assert_eq!(cap(known(), 100_000, Settings::default()).await, None);
    assert_eq!(cap(unknown(), 200_000, Settings::default()).await, None);
    assert_eq!(cap(unknown(), 100_000, Settings::default()).await, Some(64_000));
    assert_eq!(cap(known(), 100_000, asks(9_000)).await, Some(9_000));
    // The prompt is five tokens, and its margin 18.
    for info in [known(), unknown()] {
        assert_eq!(cap(info.clone(), 30_000, Settings::default()).await, Some(29_977));
        assert_eq!(cap(info, 1_000, asks(9_000)).await, Some(977));
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_waits_while_the_rest_is_reserved() {
    let agent = |budget| Loop::builder(slow(10), AllowAll).budget(budget).build().unwrap();
    let ends = async |runs: [Run; 2]| {
        let outcomes = join_all(runs.map(end)).await;
        (outcomes[1].status(), outcomes[1].duration().as_secs())
    };
    let shared = agent(Budget::tokens(600));
    assert_eq!(ends([shared.run("a"), shared.run("b")]).await, (Status::Answered, 20));
    let hurried = Task::new("b").max_time(SECOND * 2);
    assert_eq!(ends([shared.run("a"), shared.run(hurried)]).await, (Status::MaxTime, 2));
    let brief = agent(Budget::usd(0.01).with_wait(SECOND * 3));
    assert_eq!(ends([brief.run("a"), brief.run("b")]).await, (Status::MaxCost, 3));

    // Two processes have only the ledger in common.
    let ledger = MemoryLedger::new();
    let run = |prompt| agent(Budget::tokens(600).with_ledger(ledger.clone())).run(prompt);
    assert_eq!(ends([run("a"), run("b")]).await, (Status::Answered, 20));
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_attempt_counts_in_full() {
    let budget = Budget::tokens(10_000);
    let agent = Loop::builder(slow(10), AllowAll).budget(budget.clone()).build().unwrap();
    let outcome = end(agent.run(Task::new("go").max_time(SECOND))).await;
    assert_eq!((outcome.usage().total(), spent(&budget).await.tokens), (523, 523));
    crash_after(1, agent.run("go")).await;
    assert_eq!(spent(&budget).await.tokens, 2 * 523);
}

#[tokio::test]
async fn a_failed_attempt_is_free_only_if_it_was_turned_away() {
    let reported = error(BrokenStream).with_spend(Spend::new(Usage::new(5, 1), None));
    let cases = [(error(RateLimit), 0), (error(BrokenStream), 523), (reported, 505)];
    for ((failure, tokens), delegates) in cases.into_iter().zip([true, false, true]) {
        let model = ScriptedModel::new([]).with_info(info()).then_fail(failure);
        let model = ThreeTries(model.then(done().with_usage(Usage::new(5, 2))), delegates);
        let budget = Budget::usd(1.0);
        let outcome = go(Loop::builder(model, AllowAll).budget(budget.clone())).await;
        assert_eq!(spent(&budget).await, Amount::new(tokens + 7, outcome.cost().unwrap()));
        assert_eq!((outcome.status(), outcome.usage().total()), (Status::Answered, tokens + 7));
    }
    let interrupted = Priced(model_fn(async |request| {
        request.emit(Delta::Text("Well"));
        Err(error(Overloaded))
    }));
    let outcome = go(Loop::builder(interrupted, AllowAll).max_total_tokens(1_000)).await;
    assert_eq!(outcome.usage().total(), 523);
}

#[tokio::test]
async fn a_retry_that_does_not_fit_ends_the_run_at_its_limit() {
    let broken = || ThreeTries(Priced(model_fn(async |_| Err(error(BrokenStream)))), true);
    let outcome = go(Loop::builder(broken(), AllowAll).max_total_tokens(530)).await;
    assert_eq!((outcome.status(), outcome.usage().total()), (Status::MaxTokens, 523));
    let outcome = go(Loop::builder(broken(), AllowAll).budget(Budget::usd(0.001))).await;
    assert_eq!(outcome.status(), Status::MaxCost);
}

#[tokio::test]
async fn a_limit_holds_across_a_resume() {
    let rig = Rig::new([act(1).with_usage(Usage::new(900, 100)), done()]);
    let agent = rig.agent().max_total_tokens(2_000).build().unwrap();
    for task in [task("s"), Task::resume("s")] {
        assert_eq!((end(agent.run(task)).await.status(), rig.asked()), (Status::MaxTokens, 1));
    }
    agent.run(Task::resume("s").max_total_tokens(5_000)).await.unwrap();
}

#[tokio::test]
async fn what_tools_and_subagents_spend_is_counted_once() {
    let used = |reply: Reply, tokens| reply.with_usage(Usage::new(0, tokens));
    for budget in [None, Some(Budget::tokens(50_000))] {
        let child =
            Loop::builder(ScriptedModel::new([used(done(), 100)]), AllowAll).build().unwrap();
        let delegate = tool_fn("delegate", "Delegates.", async move |(), context| {
            context.charge(Spend::new(Usage::new(1_000, 0), None));
            Ok(child.run(Task::new("go").charged_to(&context)).await?.text().into())
        });
        let calls = Reply::call("consult", "{}").and_call("delegate", "{}");
        let rig = Rig::new([used(calls, 1), used(done(), 1)]);
        let agent =
            rig.agent().tool(consult(ScriptedModel::new([used(done(), 10)]))).tool(delegate);
        let outcome = go(budget.iter().cloned().fold(agent, LoopBuilder::budget)).await;
        assert_eq!(outcome.usage().total(), 1_112);
        if let Some(budget) = budget {
            assert_eq!(spent(&budget).await.tokens, 1_112);
        }
    }
}

#[tokio::test]
async fn a_budget_of_money_needs_the_price_of_every_model() {
    let unpriced = ScriptedModel::new([done()]);
    let built = Loop::builder(unpriced.clone(), AllowAll).budget(Budget::usd(1.0)).build();
    assert!(matches!(built, Err(BuildError::UnknownPrice(_))));
    let rig = Rig::new([Reply::call("consult", "{}"), done()]).with_info(info());
    go(rig.agent().tool(consult(unpriced.clone())).budget(Budget::usd(1.0))).await;
    assert_has(&results(&rig.sent())[0], "needs the price");
    assert!(unpriced.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_while_the_ledger_is_down() {
    struct Silent;
    #[async_trait]
    impl Ledger for Silent {
        async fn balance(&self) -> Result<Balance, BoxError> {
            Ok(Balance::default())
        }
        async fn reserve(&self, _: &Hold) -> Result<bool, BoxError> {
            std::future::pending().await
        }
        async fn settle(&self, _: &Hold, _: Amount) -> Result<(), BoxError> {
            Err("down".into())
        }
    }
    let (rig, began) = (Rig::new([done()]), Instant::now());
    let outcome = go(rig.agent().budget(Budget::tokens(5_000).with_ledger(Silent))).await;
    assert_eq!((outcome.status(), rig.asked(), began.elapsed()), (Status::Failed, 0, SECOND * 30));
    assert_has(outcome.reason(), "ledger failed");
}
