//! A budget that processes share.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use harness_context::PostgresStore;
use harness_core::budget::Balance;
use harness_core::model::{ModelInfo, Reply, Settings};
use harness_core::testing::ScriptedModel;
use harness_core::{Budget, Price, Status, Task, Usage};
use tokio::sync::Notify;

use super::relay::{Network, Relay};
use super::{connect, eventually, fresh, sql, worker};

pub(super) fn budget(store: &PostgresStore, tokens: u64) -> Budget {
    Budget::tokens(tokens).with_ledger(store.ledger("acme\0"))
}

pub(super) async fn spent_and_reserved(store: &PostgresStore) -> (u64, u64) {
    let Balance { spent, reserved, .. } = budget(store, 0).balance().await.unwrap();
    (spent.tokens, reserved.tokens)
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn workers_that_share_a_budget_use_it_up_and_never_pass_it() {
    let url = fresh().await;
    let stores = join_all((0..3).map(|_| connect(&url))).await;
    let runs = stores.iter().cycle().take(12).map(|store| {
        let mut settings = Settings::default();
        settings.max_output_tokens = Some(16);
        let task = Task::new("Pay").settings(settings).budget(budget(store, 4000));
        worker(store.clone(), 40, &Arc::default(), async |_| ()).run(task)
    });
    let mut used = 0;
    for outcome in join_all(runs).await {
        let outcome = outcome.unwrap_err().into_outcome();
        assert_eq!(outcome.status(), Status::MaxTokens, "{}", outcome.reason());
        used += outcome.usage().total();
    }
    assert!((3000..=4000).contains(&used), "{used}");
    assert_eq!(spent_and_reserved(&stores[0]).await, (used, 0));
    let other = Budget::tokens(1).with_ledger(stores[0].ledger("acme"));
    assert_eq!(other.balance().await.unwrap(), Balance::default());
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn money_is_exact_and_absurd_usage_saturates() {
    let store = connect(&fresh().await).await;
    let replies = [Usage::new(1000, 100), Usage::new(u64::MAX, 0)];
    let model = ScriptedModel::new(replies.map(|usage| Reply::text("Hi").with_usage(usage)))
        .with_info(ModelInfo::new("priced").with_price(Price::usd_per_million(3.0, 15.0)));
    let agent = worker(store.clone(), 0, &Arc::default(), async |_| ());
    let budget = Budget::usd(1.0).with_ledger(store.ledger("money"));
    let run = || agent.run(Task::new("Hi").model(model.clone()).budget(budget.clone()));

    run().await.unwrap();
    assert_eq!(budget.balance().await.unwrap().spent.cost.as_nano_usd(), 4_500_000);
    run().await.unwrap();
    assert_eq!(budget.balance().await.unwrap().spent.tokens, u64::MAX);
    assert_eq!(run().await.unwrap_err().status(), Status::MaxCost);
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_hold_lapses_while_its_worker_is_cut_off_and_is_put_right_afterwards() {
    let url = fresh().await;
    let (relay, watcher) = (Relay::to(&url).await, connect(&url).await);
    let store = PostgresStore::builder(&relay.url).lease_time(Duration::from_secs(2));
    let (store, answer) = (store.connect().await.unwrap(), Arc::new(Notify::new()));
    let asked = answer.clone();
    let agent = worker(store.clone(), 0, &Arc::default(), move |_| asked.clone().notified_owned());
    let run = tokio::spawn(agent.run(Task::new("Hi").budget(budget(&store, 100_000))));
    let balance = async || Some(spent_and_reserved(&watcher).await);
    let (_, held) = eventually(async || balance().await.filter(|(_, held)| *held > 0)).await;

    relay.set(Network::Down);
    eventually(async || balance().await.filter(|found| *found == (held, 0))).await;
    relay.set(Network::Sound);
    eventually(async || balance().await.filter(|found| *found == (0, held))).await;
    answer.notify_one();
    run.await.unwrap().unwrap();
    assert_eq!(balance().await, Some((110, 0)));
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn old_holds_are_swept_away() {
    let url = fresh().await;
    let store = connect(&url).await;
    let agent = worker(store.clone(), 2, &Arc::default(), async |_| ());
    for _ in 0..2 {
        sql(&url, "UPDATE harness_holds SET until = until - interval '2 hours'").await;
        agent.run(Task::new("Pay").budget(budget(&store, 100_000))).await.unwrap();
    }
    assert_eq!(sql(&url, "SELECT count(*) FROM harness_holds").await.unwrap(), "3");
    assert_eq!(spent_and_reserved(&store).await, (660, 0));
}
