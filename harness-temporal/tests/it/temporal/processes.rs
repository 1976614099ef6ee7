//! Workers in processes of their own. Each is this test program, told by a variable to be a worker.

use std::process::Stdio;
use std::time::Duration;

use harness_core::Status;
use harness_core::message::CallStatus::{Done, Interrupted};
use harness_core::session::Answer;
use tokio::process::{Child, Command};

use super::{Fixture, record, until};

const BENCH: &str = "HARNESS_TEST_WORKER_OF";

/// The test's bench; or, in a worker's process, nothing once the test's process has gone.
async fn bench_or_work() -> Option<Fixture> {
    let Ok(fixture) = std::env::var(BENCH) else { return Some(Fixture::new().await) };
    let (id, folder) = fixture.split_once(' ').unwrap();
    let fixture = Fixture::join(id.into(), folder.into()).await;
    record(&fixture.folder, "workers", &std::process::id().to_string());
    let orphaned = tokio::task::spawn_blocking(|| std::io::stdin().lines().count());
    fixture.worker().run_until(orphaned).await.unwrap();
    None
}

async fn two_workers(fixture: &Fixture) -> [Child; 2] {
    let workers = [(); 2].map(|()| {
        Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", std::thread::current().name().unwrap()])
            .env(BENCH, format!("{} {}", fixture.id, fixture.folder.display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    });
    until(|| workers.iter().all(|worker| fixture.lines("workers").contains(&pid(worker)))).await;
    workers
}

fn pid(worker: &Child) -> String {
    worker.id().unwrap().to_string()
}

async fn kill(mut worker: Child) {
    worker.kill().await.unwrap();
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::process::ExitStatusExt::signal(&worker.wait().await.unwrap()),
        Some(9)
    );
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_run_finishes_on_the_other_worker_when_one_is_killed_and_no_effect_is_repeated() {
    let Some(fixture) = bench_or_work().await else { return };
    let mut workers = two_workers(&fixture).await;
    let client = fixture.client.heartbeat_timeout(Duration::from_secs(10));
    client.start(&fixture.id, "do one two stuck three four").await.unwrap();

    fixture.until_stuck().await;
    workers.sort_by_key(|worker| fixture.lines("effects")[2] != format!("stuck {}", pid(worker)));
    let [busy, survivor] = workers;
    kill(busy).await;

    assert_eq!(fixture.wait(Status::Answered).await.turns(), 6);
    assert_eq!(fixture.effects(), ["one", "two", "stuck", "three", "four"]);
    assert_eq!(fixture.lines("effects")[4], format!("four {}", pid(&survivor)));
    assert_eq!(fixture.results().await, [Done, Done, Interrupted, Done, Done]);
    assert_eq!(fixture.said().await.len(), 1);
    assert_eq!(fixture.lines("hooks"), ["start", "answered", "closed"]);
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_paused_run_is_approved_after_every_worker_has_restarted() {
    let Some(fixture) = bench_or_work().await else { return };
    let workers = two_workers(&fixture).await;
    fixture.start("do build deploy announce").await;
    fixture.wait(Status::Paused).await;
    for worker in workers {
        kill(worker).await;
    }

    // With no worker up, the pause can still be read and the session is free.
    let paused = fixture.wait(Status::Paused).await;
    fixture.client.sessions().open(&fixture.id).await.unwrap().close().await.unwrap();
    assert_eq!(fixture.effects(), ["build"]);

    let _workers = two_workers(&fixture).await;
    fixture.client.answer(&fixture.id, &paused.pending()[0].id, Answer::Approve).await.unwrap();

    assert_eq!(fixture.wait(Status::Answered).await.text(), "did build, did deploy, did announce");
    assert_eq!(fixture.effects(), ["build", "deploy", "announce"]);
    assert_eq!(fixture.endings().await, [Status::Paused, Status::Answered]);
}
