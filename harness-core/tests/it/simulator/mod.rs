//! One seed drives the real `Loop` through a bad day, under paused time.
//!
//! A seed is a few lives of one process. In each, some sessions run side by side on one store and
//! one budget, until the process is killed. `world.rs` keeps the truth that the invariants are
//! checked against:
//!
//! - every run ends within its limit, and nobody is left waiting for the store's lock;
//! - every session can take another prompt;
//! - no effect happens twice, no denied call runs, and no refused reply is given as an answer;
//! - no reader and no model gets what a guardrail withheld, no tool runs that is off or another
//!   agent's, and a typed answer has its type, whatever a resuming task leaves out;
//! - the bill is counted and stays within the budgets, but for requests in flight at a crash.
//!
//! `HARNESS_SIMULATOR_SEEDS` sets how many seeds run, and `HARNESS_SIMULATOR_SEED` the first. A
//! single seed that fails also prints its sessions' logs.

mod agent;
mod store;
mod vendor;
mod world;

use futures::future::join_all;
use harness_core::session::{Answer, Needs};
use tokio::time::{sleep, timeout};
use world::World;

use crate::support::*;

const SEEDS: u64 = 100;
const TYPED: &str = "give me numbers";
/// The time to wind down, and a second for each of the last writes.
const WIND_DOWN: Duration = Duration::from_secs(9);

#[test]
fn no_seed_breaks_an_invariant() {
    let first = setting("HARNESS_SIMULATOR_SEED", 0);
    let seeds = first..first + setting("HARNESS_SIMULATOR_SEEDS", SEEDS);
    let (mut failures, mut seen) = (0, std::collections::BTreeSet::new());
    for seed in seeds.clone() {
        let world = simulate(seed);
        seen.append(&mut world.facts().seen);
        if let Some(violation) = world.facts().violations.first() {
            failures += 1;
            eprintln!("HARNESS_SIMULATOR_SEED={seed} HARNESS_SIMULATOR_SEEDS=1: {violation}");
        }
        if seeds.end == first + 1 {
            one_process(store::print_logs(&world));
        }
    }
    assert_eq!(failures, 0, "each line above has a seed that repeats its failure");
    // A simulator that never gets somewhere proves nothing of it.
    let places = "answered paused suspended cancelled refused halted failed max_time max_tokens \
        killed compacted subagent steered guarded special switched careful typed";
    let missed: Vec<_> = places.split(' ').filter(|place| !seen.contains(*place)).collect();
    assert!(missed.is_empty() || seeds.count() < SEEDS as usize, "no seed reached {missed:?}");
}

#[test]
fn a_seed_repeats() {
    for seed in 0..10 {
        let [first, second] = [(); 2].map(|()| simulate(seed).facts().random.get_seed());
        assert_eq!(first, second, "seed {seed} drew other numbers the second time");
    }
}

fn simulate(seed: u64) -> World {
    let world = World::new(seed);
    let sessions: Vec<_> = (0..world.pick(1..4)).map(|number| format!("s{number}")).collect();
    for _ in 0..world.pick(1..5) {
        let lasts = world.millis(90_000);
        let work = join_all(sessions.iter().map(|session| use_session(&world, session)));
        let was_killed = one_process(async { timeout(lasts, work).await.is_err() });
        world.end_life(was_killed);
    }
    world.check_bills();
    world.calm_down();
    one_process(join_all(sessions.iter().map(|session| greet(&world, session))));
    world
}

/// One life of the process. Whatever it has spawned dies with it.
fn one_process<T>(work: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(work)
}

/// What a person and their program do with one session: prompt, answer, resume.
async fn use_session(world: &World, session: &str) {
    let agent = agent::build(world, session).budget(world.budget()).build().unwrap();
    for _ in 0..world.pick(1..5) {
        answer_questions(world, &agent, session).await;
        let task = match world.has_run(session) && world.chance(75) {
            // A resuming program may forget what the first task had.
            true if world.chance(30) => Task::resume(session),
            true => agent::restrict(Task::resume(session)),
            false if world.chance(20) => {
                agent::restrict(Task::new(TYPED).session(session).output::<Vec<u8>>())
            }
            false => agent::restrict(Task::new(world.prompt()).session(session)),
        };
        let task = if world.chance(10) { task.one_step() } else { task };
        let limit = SECOND + world.millis(120_000);
        let run = agent.run(task.max_time(limit).max_total_tokens(world.own_limit));
        let meddling = tokio::spawn(interfere(world.clone(), run.handle()));
        let ended = timeout(limit + WIND_DOWN, watch(world, run)).await;
        meddling.abort();
        world.let_go(session);
        match ended {
            Ok(outcome) => world.ended(&outcome),
            Err(_) => world.violation(format!("a run outlasted its limit of {limit:?}")),
        }
    }
}

async fn watch(world: &World, mut run: Run) -> Outcome {
    let is_read = world.chance(50);
    while is_read && let Some(event) = run.next().await {
        if describe(&event).contains("secret") {
            world.violation("a reader got a reply that a guardrail withheld");
        }
        match event.kind {
            EventKind::Compacted { .. } => world.saw("compacted"),
            EventKind::Subagent { .. } => world.saw("subagent"),
            EventKind::Message { message, .. } if !message.is_note() => world.saw("steered"),
            _ => {}
        }
    }
    let outcome = end(run).await;
    let mut prompts =
        outcome.messages().iter().filter(|it| it.role() == Role::User && !it.is_note());
    if outcome.status().is_done() && prompts.next_back().is_some_and(|last| last.text() == TYPED) {
        world.saw("typed");
        if outcome.parse::<Vec<u8>>().is_err() {
            world.violation(format!("a typed answer was {:?}", outcome.text()));
        }
    }
    outcome
}

fn describe(event: &Event) -> String {
    match &event.kind {
        EventKind::Subagent { event, .. } => describe(event),
        EventKind::TextDelta { text, .. } => text.clone(),
        EventKind::Reply { reply, .. } => reply.message.text(),
        _ => String::new(),
    }
}

async fn interfere(world: World, handle: RunHandle) {
    loop {
        sleep(world.millis(40_000)).await;
        // The run may be over, which is no fault.
        match world.pick(0..6) {
            0 => handle.cancel(),
            1 => drop(handle.follow_up(world.prompt())),
            2 | 3 => drop(handle.steer(world.prompt())),
            _ => {}
        }
    }
}

/// The store may fail under any of this, and then the questions stay open.
async fn answer_questions(world: &World, agent: &Loop, session: &str) -> Option<()> {
    let session = agent.sessions().open(session).await.ok()?;
    for call in session.pending().await.ok()?.into_iter().filter(|_| world.chance(85)) {
        let answer = match call.needs {
            Needs::Result => Answer::output("x".repeat(world.pick(0..900) as usize)),
            _ if world.approve(&call.input) => Answer::Approve,
            _ => Answer::deny("no"),
        };
        session.answer(&call.id, answer).await.ok()?;
    }
    session.close().await.ok()
}

/// With the faults over, a session must answer a greeting.
async fn greet(world: &World, session: &str) {
    let agent = agent::build(world, session).build().unwrap();
    let hi = || end(agent.run(agent::restrict(Task::new("hi").session(session))));
    let mut outcome = hi().await;
    // A call that was approved runs first, and it or its subagent may pause or be halted.
    if outcome.turns() == 0 && matches!(outcome.status(), Status::Paused | Status::Halted) {
        outcome = hi().await;
    }
    if outcome.status() != Status::Answered {
        let (status, reason) = (outcome.status(), outcome.reason());
        world.violation(format!("{session} cannot take another prompt: {status}: {reason}"));
    }
}
