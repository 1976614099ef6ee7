//! A seeded model that does anything, tools that fail, and runs that are stopped at any point.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use futures::TryStreamExt;
use harness_core::message::{ProviderData, ToolCall};
use harness_core::permission::{Approval, Decision, PermissionRequest};
use harness_core::session::{Answer, Needs};
use harness_core::store::MemoryStore;

use crate::faulty_store::FaultyStore;
use crate::support::*;

const TURNS: u32 = 14;
const TOKENS: u64 = 16_000;

#[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Job {
    number: u64,
    verdict: String,
    does: String,
    writes: bool,
    path: String,
}

struct World {
    rng: Mutex<Rng>,
    ran: Mutex<Vec<Job>>,
    /// Jobs that were refused by an approver or an answer.
    refused: Mutex<BTreeSet<u64>>,
    faults: Trace,
}

impl World {
    fn rng(&self) -> Rng {
        self.rng.lock().unwrap().fork()
    }

    async fn dawdle(&self) {
        for _ in 0..self.rng().u8(..3) {
            tokio::task::yield_now().await;
        }
    }
}

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn any_call(rng: &mut Rng) -> Block {
    let job = Job {
        number: rng.u64(..),
        verdict: pick(rng, "allow allow allow deny ask pause").into(),
        does: pick(rng, "works works works works fails panics hangs rambles defers").into(),
        writes: rng.bool(),
        path: pick(rng, "a b c").into(),
    };
    let arguments =
        if rng.u8(..8) == 0 { pick(rng, "{ [] {} ").into() } else { json!(job).to_string() };
    ToolCall::new(pick(rng, "x y "), pick(rng, "job job job job job job nope"), arguments).into()
}

#[async_trait]
impl Model for World {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        if let Err(error) = check_history(request.messages()) {
            self.faults.push(error);
        }
        self.dawdle().await;
        let rng = &mut self.rng();
        let thinking = Block::thinking("hm").with_data(ProviderData::new("vendor", rng.u32(..)));
        let calls =
            Reply::new([thinking].into_iter().chain((0..rng.u8(1..5)).map(|_| any_call(rng))));
        let reply = match rng.u8(..24) {
            0 => return Err(ModelError::new(ModelErrorKind::Overloaded, "busy")),
            1 => return Err(ModelError::new(ModelErrorKind::ContextTooLong, "long")),
            2 => calls.with_stop(StopReason::MaxTokens),
            3 => calls.with_stop(StopReason::Refusal),
            4 => Reply::text("wait").with_stop(StopReason::Paused),
            5 => Reply::new([]),
            6..9 => done(),
            _ => calls,
        };
        let input = request.messages().iter().map(Message::estimated_tokens).sum();
        let output =
            reply.message.estimated_tokens().min(request.settings().max_output_tokens.unwrap());
        Ok(reply.with_usage(Usage::new(input, output)))
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("unruly").with_context_window(2_500)
    }
}

#[async_trait]
impl PermissionPolicy for World {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        self.dawdle().await;
        match call.input()["verdict"].as_str().unwrap() {
            "allow" => Decision::Allow,
            "deny" => Decision::deny("no"),
            _ => Decision::ask("sure?"),
        }
    }
}

#[async_trait]
impl Tool for World {
    type Input = Job;

    fn name(&self) -> &str {
        "job"
    }

    fn description(&self) -> &str {
        "Does a job."
    }

    fn effects(&self, job: &Job, _: &ToolContext) -> Effects {
        if job.writes {
            Effects::none().writes(&job.path)
        } else {
            Effects::none().reads(&job.path)
        }
    }

    async fn call(&self, job: Job, context: &ToolContext) -> ToolResult {
        self.ran.lock().unwrap().push(job.clone());
        context.session().set_state(&job.path, &job.number)?;
        self.dawdle().await;
        match job.does.as_str() {
            "fails" => Err("it failed".into()),
            "panics" => std::panic::resume_unwind(Box::new("boom")),
            "hangs" => std::future::pending().await,
            "rambles" => Ok("x".repeat(2_000).into()),
            "defers" => Ok(ToolOutput::later()),
            _ => {
                context.add_context("a note");
                Ok("it worked".into())
            }
        }
    }
}

fn agent(world: &Arc<World>, store: FaultyStore) -> Loop {
    let approver = async |call: PermissionRequest| match call.input()["verdict"].as_str() {
        Some("pause") => Approval::Pause,
        _ if call.input()["number"].as_u64().unwrap().is_multiple_of(2) => Approval::Approve,
        _ => Approval::deny("odd"),
    };
    let checked = world.clone();
    let builder = Loop::builder(world.clone(), world.clone())
        .tool(world.clone())
        .approver(approver)
        .store(store);
    let builder = builder.until(async move |_: RunContext| match checked.rng().u8(..8) {
        0 => Ok(()),
        _ => Err("not yet".into()),
    });
    builder
        .max_turns(TURNS)
        .max_total_tokens(TOKENS)
        .limits(|limits| limits.result_chars = 600)
        .build()
        .unwrap()
}

/// Lets the run be polled a random number of times, and then leaves, steers, cancels or drops it.
async fn disturb(mut run: Run, rng: &mut Rng) -> Option<Outcome> {
    for _ in 0..rng.u8(..80) {
        if let std::task::Poll::Ready(outcome) =
            std::future::poll_fn(|task| Future::poll(std::pin::Pin::new(&mut run), task).into())
                .await
        {
            return Some(outcome.unwrap_or_else(RunError::into_outcome));
        }
        tokio::task::yield_now().await;
    }
    match rng.u8(..6) {
        0 | 1 => return None,
        2 | 3 => run.handle().cancel(),
        4 => drop(run.handle().steer("also this")),
        _ => {}
    }
    Some(end(run).await)
}

async fn answer_some(session: &Session, world: &World) {
    let rng = &mut world.rng();
    for call in session.pending().await.unwrap() {
        let answer = match (rng.u8(..4), call.needs) {
            (0, _) => continue,
            (_, Needs::Result) => Answer::output("from outside"),
            (1, _) => {
                world.refused.lock().unwrap().insert(call.input["number"].as_u64().unwrap());
                Answer::deny("no")
            }
            _ => Answer::Approve,
        };
        session.answer(&call.id, answer).await.unwrap();
    }
}

async fn snapshot(session: &Session) -> Value {
    session.save().await.unwrap();
    let (messages, spend, pending) =
        (session.messages().await, session.spend().await, session.pending().await);
    let state = ["a", "b", "c"].map(|key| session.context().state::<u64>(key));
    json!([
        messages.unwrap(),
        spend.unwrap(),
        pending.unwrap(),
        state,
        session.context().position()
    ])
}

async fn run_seed(seed: u64) {
    let world = Arc::new(World {
        rng: Rng::with_seed(seed).into(),
        ran: Mutex::default(),
        refused: Mutex::default(),
        faults: Trace::default(),
    });
    let store = FaultyStore::new(MemoryStore::new());
    let (agent, rng) = (agent(&world, store.clone()), &mut world.rng());
    let mut session = agent.sessions().create("s").await.unwrap();
    for _ in 0..12 {
        store.controls.fail_in.store(rng.i64(0..100), Relaxed);
        store.controls.keeps.store(rng.usize(..3), Relaxed);
        let task = if rng.u8(..4) == 0 || session.context().position() == 0 {
            task(&session)
        } else {
            Task::resume(&session)
        };
        if let Some(outcome) = disturb(agent.run(task), rng).await {
            assert!(
                outcome.turns() <= TURNS && outcome.usage().total() <= TOKENS,
                "seed {seed}: {outcome:?}"
            );
        }
        store.controls.fail_in.store(0, Relaxed);
        answer_some(&session, &world).await;
        let in_memory = snapshot(&session).await;
        if rng.bool() {
            session.close().await.unwrap();
            session = agent.sessions().open("s").await.unwrap();
            assert_eq!(snapshot(&session).await, in_memory, "seed {seed}");
        }
    }
    // A prompt with no turns settles what is open; twice, as an approved call may defer its result.
    for _ in 0..2 {
        end(agent.run(task(&session).max_turns(0))).await;
    }

    let events: Vec<_> =
        agent.sessions().events("s", 0).await.unwrap().try_collect().await.unwrap();
    let mut open = BTreeSet::new();
    for event in events {
        match event.kind {
            EventKind::Reply { reply, .. } => {
                assert!(open.is_empty(), "seed {seed}: {open:?} have no result");
                open.extend(reply.message.calls().map(|call| call.id.clone()));
            }
            EventKind::CallFinished { result, .. } => {
                assert!(open.remove(&result.id), "seed {seed}")
            }
            _ => {}
        }
    }
    assert!(open.is_empty(), "seed {seed}: {open:?} have no result");
    assert_eq!(world.faults.lines(), [""; 0], "seed {seed}");
    let mut written = BTreeSet::new();
    for Job { number, verdict, writes, .. } in world.ran.lock().unwrap().iter() {
        let is_denied = verdict == "deny" || (verdict == "ask" && number % 2 == 1);
        assert!(
            !is_denied && !world.refused.lock().unwrap().contains(number),
            "seed {seed}: a denied call ran"
        );
        assert!(!writes || written.insert(*number), "seed {seed}: an effect happened twice");
    }
}

/// `HARNESS_TEST_SEEDS` sets how many seeds are tried.
#[tokio::test(start_paused = true)]
async fn the_guarantees_hold_whatever_the_model_the_tools_and_the_caller_do() {
    for seed in 0..setting("HARNESS_TEST_SEEDS", 60) {
        run_seed(seed).await;
    }
}
