//! Workers that die or are cut off, answers that are lost, and a server that crashes.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::join_all;
use harness_context::PostgresStore;
use harness_core::store::{OpenMode, StoreError};
use harness_core::{ContextStore, Event, Loop, Status, Task};
use tokio::sync::{Notify, Semaphore};

use super::ledger::{budget, spent_and_reserved};
use super::relay::{Network, Relay};
use super::{connect, eventually, fresh, fresh_on, open, read, setting, worker};
use crate::support::{append, id, records};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_killed_workers_run_finishes_on_another() {
    let effects = Arc::default();
    if let Ok(url) = std::env::var("HARNESS_TEST_WORKER") {
        let store = PostgresStore::builder(url).lease_time(4 * SECOND).connect().await.unwrap();
        let hang = async |done| tokio::time::sleep(if done == 2 { 300 } else { 0 } * SECOND).await;
        let task = Task::new("Pay").session(id()).budget(budget(&store, 100_000));
        worker(store, 5, &effects, hang).run(task).await.unwrap();
        return;
    }
    let url = fresh().await;
    let mut first = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "faults::a_killed_workers_run_finishes_on_another"])
        .env("HARNESS_TEST_WORKER", &url)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let store = connect(&url).await;
    let balance = async || Some(spent_and_reserved(&store).await);
    let (_, held) = eventually(async || balance().await.filter(|it| it.0 == 220 && it.1 > 0)).await;
    let while_alive = open(&store, OpenMode::Existing).await;
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(matches!(while_alive, Err(StoreError::Busy { .. })));

    let agent = worker(store.clone(), 5, &effects, async |_| ());
    let session = eventually(async || agent.sessions().open(id()).await.ok()).await;
    assert_eq!(agent.run(Task::resume(&session)).await.unwrap().text(), "Done.");
    assert_eq!(effects.load(Ordering::SeqCst), 3);
    eventually(async || balance().await.filter(|found| *found == (220 + held, 0))).await;
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_writer_that_lost_its_lease_has_no_effect() {
    let (url, effects) = (fresh().await, Arc::default());
    let relay = Relay::to(&url).await;
    let store = PostgresStore::builder(&relay.url).lease_time(SECOND).connect().await.unwrap();
    let (asked, answer) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let signals = (asked.clone(), answer.clone());
    let agent = worker(store, 1, &effects, move |_| {
        signals.0.notify_one();
        signals.1.clone().notified_owned()
    });
    let run = tokio::spawn(agent.run(Task::new("Pay").session(id())));
    asked.notified().await;

    relay.set(Network::Down);
    let other = connect(&url).await;
    // It writes nothing, so only the lease can tell the first writer that it is too late.
    let lease = eventually(async || open(&other, OpenMode::Existing).await.ok()).await;
    relay.set(Network::Sound);
    answer.notify_one();
    let error = run.await.unwrap().unwrap_err();
    assert!(error.to_string().contains("changed by another writer"), "{error}");
    assert_eq!(effects.load(Ordering::SeqCst), 0);
    assert_eq!(read(&other).await.len() as u64, lease.head().next);
    assert!(matches!(open(&other, OpenMode::Existing).await, Err(StoreError::Busy { .. })));
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_lapsed_lease_works_until_another_takes_it() {
    let url = fresh().await;
    let store = PostgresStore::builder(&url).lease_time(3600 * SECOND).connect().await.unwrap();
    let lapse = async || super::sql(&url, "UPDATE harness_sessions SET lease_until = now()").await;
    let first = open(&store, OpenMode::New).await.unwrap();
    lapse().await;
    first.append(append(0..1)).await.unwrap();
    lapse().await;
    let _second = open(&store, OpenMode::Either).await.unwrap();
    assert!(matches!(first.append(append(1..2)).await, Err(StoreError::Conflict { .. })));
    assert!(matches!(first.attach("late", vec![]).await, Err(StoreError::Conflict { .. })));
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn nothing_is_doubled_or_lost_when_every_answer_is_lost_once() {
    let (relay, effects) = (Relay::to(&fresh().await).await, Arc::default());
    let store =
        PostgresStore::builder(&relay.url).lease_time(600 * SECOND).connect().await.unwrap();
    relay.set(Network::LosesAnswers);

    let lease = open(&store, OpenMode::New).await.unwrap();
    lease.append(append(0..3)).await.unwrap();
    lease.attach("kept", vec![1]).await.unwrap();
    lease.release().await.unwrap();
    open(&store, OpenMode::Existing).await.unwrap().append(append(3..4)).await.unwrap();
    assert_eq!(read(&store).await, records(0..4));

    // A budget so tight that a reservation sent twice does not fit beside itself.
    let task = Task::new("Pay").session("run").budget(budget(&store, 2000));
    worker(store.clone(), 1, &effects, async |_| ()).run(task).await.unwrap();
    assert_eq!(effects.load(Ordering::SeqCst), 1);
    assert_eq!(spent_and_reserved(&store).await, (220, 0));
    let task = Task::new("Pay").budget(budget(&store, 100_000));
    worker(store.clone(), 0, &effects, async |_| ()).run(task).await.unwrap();
    assert_eq!(spent_and_reserved(&store).await, (330, 0));
    assert!(relay.answers_lost() > 15);
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_connection_that_goes_silent_is_given_up() {
    let relay = Relay::to(&fresh().await).await;
    let builder = PostgresStore::builder(&relay.url).connections(1).patience(2 * SECOND);
    let store = eventually(async || builder.clone().connect().await.ok()).await;
    relay.set(Network::Silent);
    let error = store.info(&id()).await.unwrap_err();
    assert!(error.to_string().contains("no answer in 2s"), "{error}");
    relay.set(Network::Sound);
    let answered = async || matches!(store.info(&id()).await, Err(StoreError::NotFound { .. }));
    eventually(async || answered().await.then_some(())).await;
}

async fn control_spare_server(action: &'static str) {
    let control = move || Command::new(setting("HARNESS_POSTGRES_SPARE_CTL")).arg(action).status();
    assert!(tokio::task::spawn_blocking(control).await.unwrap().unwrap().success());
}

/// How a run ended, and the events that it said were logged.
async fn watch(agent: &Loop, task: Task) -> (Status, Vec<Event>) {
    let (mut run, mut logged) = (agent.run(task), Vec::new());
    while let Some(event) = run.next().await {
        logged.extend(event.logged.then_some(event));
    }
    (run.await.map_or_else(|error| error.status(), |outcome| outcome.status()), logged)
}

async fn logged(agent: &Loop, session: &str) -> Vec<Event> {
    let events = agent.sessions().events(session, 0).await.unwrap();
    futures::TryStreamExt::try_collect(events).await.unwrap()
}

/// One test, since there is one spare server.
#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_crash_of_the_server_loses_nothing() {
    let url = fresh_on(&setting("HARNESS_POSTGRES_SPARE_URL")).await;
    let plain = PostgresStore::connect(format!("{url}&sslmode=require")).await.unwrap_err();
    assert!(plain.to_string().contains("does not support TLS"), "{plain}");
    runs_go_on_through_a_short_outage(&url).await;
    a_run_fails_resumable_in_a_long_one(&url).await;
}

async fn runs_go_on_through_a_short_outage(url: &str) {
    let (store, effects) = (connect(url).await, Arc::<AtomicUsize>::default());
    // The last request waits for the crash, so no run can be over before it.
    let crashed = Arc::new(Semaphore::new(0));
    let gate = crashed.clone();
    let agent = worker(store.clone(), 30, &effects, move |done| {
        let gate = gate.clone();
        async move { drop(if done == 30 { gate.acquire().await.ok() } else { None }) }
    });
    let sessions = ["a", "b", "c", "d", "e", "f"];
    let task = |session| Task::new("Pay").session(session).budget(budget(&store, 1_000_000));
    let runs = join_all(sessions.map(|session| watch(&agent, task(session))));
    let (runs, ()) = tokio::join!(runs, async {
        eventually(async || (effects.load(Ordering::SeqCst) > 10).then_some(())).await;
        control_spare_server("crash").await;
        crashed.close();
        control_spare_server("start").await;
    });
    for (run, session) in runs.into_iter().zip(sessions) {
        assert_eq!(run, (Status::Answered, logged(&agent, session).await));
    }
    assert_eq!(effects.load(Ordering::SeqCst), 6 * 30);
    assert_eq!(spent_and_reserved(&store).await, (6 * 31 * 110, 0));
}

async fn a_run_fails_resumable_in_a_long_one(url: &str) {
    let effects = Arc::default();
    let impatient = PostgresStore::builder(url).patience(3 * SECOND).lease_time(SECOND);
    let crash = async |done| {
        if done == 2 {
            control_spare_server("crash").await
        }
    };
    let agent = worker(impatient.connect().await.unwrap(), 5, &effects, crash);
    let (status, acknowledged) = watch(&agent, Task::new("Pay").session("long")).await;
    assert_eq!((status, effects.load(Ordering::SeqCst)), (Status::Failed, 2));

    control_spare_server("start").await;
    let agent = worker(connect(url).await, 5, &effects, async |_| ());
    assert_eq!(logged(&agent, "long").await, acknowledged);
    let session = eventually(async || agent.sessions().open("long").await.ok()).await;
    assert_eq!(agent.run(Task::resume(&session)).await.unwrap().text(), "Done.");
    assert_eq!(effects.load(Ordering::SeqCst), 5);
}
