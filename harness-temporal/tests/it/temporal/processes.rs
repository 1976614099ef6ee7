//! Workers in processes of their own. Each is this test program, told by a variable to be a worker.

use std::process::Stdio;
use std::time::Duration;

use harness_core::Status;
use harness_core::message::CallStatus::{Done, Interrupted};
use harness_core::session::Answer;
use tokio::process::{Child, Command};

use super::{Bench, record, until};

const BENCH: &str = "HARNESS_TEST_WORKER_OF";

/// The test's bench; or, in a worker's process, nothing once the test's process has gone.
async fn bench_or_work() -> Option<Bench> {
    let Ok(bench) = std::env::var(BENCH) else { return Some(Bench::new().await) };
    let (id, folder) = bench.split_once(' ').unwrap();
    let bench = Bench::join(id.into(), folder.into()).await;
    record(&bench.folder, "workers", &std::process::id().to_string());
    let orphaned = tokio::task::spawn_blocking(|| std::io::stdin().lines().count());
    bench.worker().run_until(orphaned).await.unwrap();
    None
}

async fn two_workers(bench: &Bench) -> [Child; 2] {
    let workers = [(); 2].map(|()| {
        Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", std::thread::current().name().unwrap()])
            .env(BENCH, format!("{} {}", bench.id, bench.folder.display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    });
    until(|| workers.iter().all(|worker| bench.lines("workers").contains(&pid(worker)))).await;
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
    let Some(bench) = bench_or_work().await else { return };
    let mut workers = two_workers(&bench).await;
    let client = bench.client.heartbeat_timeout(Duration::from_secs(10));
    client.start(&bench.id, "do one two stuck three four").await.unwrap();

    bench.until_stuck().await;
    workers.sort_by_key(|worker| bench.lines("effects")[2] != format!("stuck {}", pid(worker)));
    let [busy, survivor] = workers;
    kill(busy).await;

    assert_eq!(bench.wait(Status::Answered).await.turns(), 6);
    assert_eq!(bench.effects(), ["one", "two", "stuck", "three", "four"]);
    assert_eq!(bench.lines("effects")[4], format!("four {}", pid(&survivor)));
    assert_eq!(bench.results().await, [Done, Done, Interrupted, Done, Done]);
    assert_eq!(bench.said().await.len(), 1);
    assert_eq!(bench.lines("hooks"), ["start", "answered", "closed"]);
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_paused_run_is_approved_after_every_worker_has_restarted() {
    let Some(bench) = bench_or_work().await else { return };
    let workers = two_workers(&bench).await;
    bench.start("do build deploy announce").await;
    bench.wait(Status::Paused).await;
    for worker in workers {
        kill(worker).await;
    }

    // With no worker up, the pause can still be read and the session is free.
    let paused = bench.wait(Status::Paused).await;
    bench.client.sessions().open(&bench.id).await.unwrap().close().await.unwrap();
    assert_eq!(bench.effects(), ["build"]);

    let _workers = two_workers(&bench).await;
    bench.client.answer(&bench.id, &paused.pending()[0].id, Answer::Approve).await.unwrap();

    assert_eq!(bench.wait(Status::Answered).await.text(), "did build, did deploy, did announce");
    assert_eq!(bench.effects(), ["build", "deploy", "announce"]);
    assert_eq!(bench.endings().await, [Status::Paused, Status::Answered]);
}
