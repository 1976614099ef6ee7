//! Many sessions at once through the example `service`, which must be built first.
//!
//! `service-load [SESSIONS [TENANTS [ROUNDS]]]` uses the file store, or Postgres if
//! `HARNESS_POSTGRES_URL` is set. Linux only.

mod client;
mod model;
mod process;

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use harness_benches::median_ms;
use harness_core::{BoxError, SessionId};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use client::Client;
use model::{ModelServer, TURNS};
use process::Service;

/// Each turn is a request, and all but the last a batch of calls too.
const STEPS: usize = 2 * TURNS - 1;
const LONGEST_ROUND: Duration = Duration::from_secs(1200);
/// How many requests the clients have under way while they start runs and attach to them.
const AT_ONCE: usize = 50;
/// Open files that belong to no session: the database's pool, idle connections and the like.
const SPARE_FILES: usize = 400;

#[derive(Debug)]
struct Figures {
    time: Duration,
    cpu: Duration,
    peak_mib: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let number =
        |at, default| std::env::args().nth(at).map_or(Ok(default), |it| it.parse::<usize>());
    let (sessions, tenants, rounds) = (number(1, 1000)?, number(2, 10)?, number(3, 3)?);
    if [sessions, tenants, rounds].contains(&0) {
        return Err("usage: service-load [SESSIONS [TENANTS [ROUNDS]]], each at least 1".into());
    }
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;

    let postgres = std::env::var("HARNESS_POSTGRES_URL").ok();
    // In the service a session has a connection to the model, perhaps a log, and then its client.
    let needed = SPARE_FILES + sessions * if postgres.is_some() { 1 } else { 2 };
    let room = maximum.map_or(Some(sessions), |most| (most as usize).checked_sub(needed));
    let too_many = || format!("{sessions} sessions need {needed} open files; raise `ulimit -Hn`");
    let clients = room.ok_or_else(too_many)?.min(sessions);
    let mut cases = [("never reads", true, Vec::new()), ("reads", false, Vec::new())];
    for _ in 0..rounds {
        for (client, stalls, figures) in &mut cases {
            let round = round(postgres.as_deref(), sessions, clients, tenants, *stalls);
            let found = tokio::time::timeout(LONGEST_ROUND, round).await??;
            eprintln!("{client}: {found:.1?}");
            figures.push(found);
        }
    }
    println!("{sessions} sessions of {TURNS} turns, {tenants} tenants, medians of {rounds}");
    println!("{clients} of them have a client from the start\n");
    println!(
        "| Store | One more client | Time | Steps a second | Service's CPU a step | Peak memory |"
    );
    println!("|---|---|--:|--:|--:|--:|");
    for (client, _, figures) in cases {
        let median =
            |of: fn(&Figures) -> Duration| median_ms(&Vec::from_iter(figures.iter().map(of)));
        let (seconds, steps) = (median(|it| it.time) / 1000.0, (sessions * STEPS) as f64);
        println!(
            "| {} | {client} | {seconds:.1} s | {:.0} | {:.2} ms | {} MiB |",
            if postgres.is_some() { "Postgres" } else { "Files" },
            steps / seconds,
            median(|it| it.cpu) / steps,
            figures.iter().map(|it| it.peak_mib).max().unwrap_or_default(),
        );
    }
    Ok(())
}

/// The clock starts once every run has a request open, and the first `clients` runs have a client.
/// The others get theirs when those have ended.
async fn round(
    postgres: Option<&str>,
    sessions: usize,
    clients: usize,
    tenants: usize,
    stalls: bool,
) -> Result<Figures, BoxError> {
    let model = ModelServer::start()?;
    let tokens: Vec<_> = (0..tenants).map(|_| SessionId::random().to_string()).collect();
    let service = Service::start(&model.url, &tokens, postgres)?;
    let client = Client::new(&service.url)?;

    // The extra client is sent more than sockets can buffer, so one that does not read is stuck.
    let mut extra = Some(client.attach(&client.start(&tokens[0]).await?).await?);
    let reading = extra.take_if(|_| !stalls).map(|stream| tokio::spawn(stream.finish()));
    model.flood().await;
    let starts = tokens.iter().cycle().take(sessions).map(|token| client.start(token));
    let runs = a_few_at_once(starts).await?;
    let (early, late) = runs.split_at(clients);
    let streams = a_few_at_once(early.iter().map(|run| client.attach(run))).await?;
    model.has_waiting(sessions + 1).await;

    let (began, cpu_before) = (Instant::now(), service.cpu()?);
    model.release();
    try_join_all(streams.into_iter().map(|stream| stream.finish())).await?;
    a_few_at_once(late.iter().map(async |run| client.attach(run).await?.finish().await)).await?;
    let (time, cpu) = (began.elapsed(), service.cpu()? - cpu_before);

    // Either way, the extra client must find its whole run.
    if let Some(reading) = reading.or(extra.map(|stream| tokio::spawn(stream.finish()))) {
        reading.await??;
    }
    Ok(Figures { time, cpu, peak_mib: service.peak_mib()? })
}

async fn a_few_at_once<T>(
    work: impl Iterator<Item = impl Future<Output = Result<T, BoxError>>>,
) -> Result<Vec<T>, BoxError> {
    futures::stream::iter(work).buffer_unordered(AT_ONCE).try_collect().await
}
