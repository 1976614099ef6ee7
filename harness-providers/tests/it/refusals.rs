//! Servers that refuse what a session holds, in words that we know and in words that we do not.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness_context::{FileStore, Tiers};
use harness_core::compact::NoCompaction;
use harness_core::message::{Block, Role};
use harness_core::{
    AllowAll, Budget, Loop, LoopBuilder, Message, Outcome, Status, Task, ToolOutput, tool_fn,
};
use harness_providers::{Recorder, Replay};
use serde_json::json;
use tempfile::TempDir;

use crate::server::{Answer, Seen, Server};
use crate::support::image;
use crate::vendor::{Part, Turn, WIRES, Wire, refusal};

/// A strict server with one more objection, and a stored session on it. The model looks up two
/// numbers a turn, and every sixth entry is a picture.
struct World {
    wire: Wire,
    server: Server,
    folder: TempDir,
    turns: Arc<AtomicUsize>,
    last_turn: Arc<AtomicUsize>,
    refused: Arc<AtomicUsize>,
}

impl World {
    /// `object` also gets the number of turns so far.
    async fn new(
        wire: Wire,
        object: impl Fn(&Seen, usize) -> Option<Answer> + Send + Sync + 'static,
    ) -> Self {
        let [turns, last_turn, refused] = [(); 3].map(|()| Arc::new(AtomicUsize::new(0)));
        let counts = [&turns, &last_turn, &refused].map(Arc::clone);
        let server = Server::start(move |seen, _| {
            let [turns, last_turn, refused] = &counts;
            if let Some(refusal) = object(seen, turns.load(Relaxed)) {
                refused.fetch_add(1, Relaxed);
                return refusal;
            }
            let answer = wire.strictly(seen, || {
                if seen.raw.contains("Stop working") {
                    return Turn::new([Part::Text("Much was looked up.")]);
                }
                match turns.fetch_add(1, Relaxed) {
                    n if n >= last_turn.load(Relaxed) => Turn::done(),
                    n => Turn::new([
                        Part::Thinking("Look."),
                        Part::Call(2 * n),
                        Part::Call(2 * n + 1),
                    ]),
                }
            });
            // The usual figures are the same for every request, so they are made true or left out.
            match wire {
                Wire::Responses => answer
                    .replacing(r#"tokens":2400"#, &format!(r#"tokens":{}"#, tokens(seen)))
                    .replacing("input_tokens_details", "unused"),
                _ => answer.replacing(r#""usage"#, r#""unused"#),
            }
        });
        let folder = tempfile::tempdir().unwrap();
        Self { wire, server: server.await, folder, turns, last_turn, refused }
    }

    /// A loop that knows nothing but what is stored, as in another process.
    fn agent(&self) -> LoopBuilder {
        with_tools(self.wire.model(&self.server).build().unwrap())
            .store(FileStore::new(self.folder.path()))
    }

    /// Gives a prompt, on which the model works for `turns` and then answers.
    async fn work(&self, prompt: impl Into<Message>, turns: usize) -> Outcome {
        self.run(self.agent(), Task::new(prompt).session("s"), turns).await
    }

    async fn run(&self, agent: LoopBuilder, task: Task, turns: usize) -> Outcome {
        self.last_turn.store(self.turns.load(Relaxed) + turns, Relaxed);
        agent.build().unwrap().run(task).await.unwrap_or_else(|stopped| stopped.into_outcome())
    }

    /// The number of refusals since this was last asked.
    fn refusals(&self) -> usize {
        self.refused.swap(0, Relaxed)
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("s.jsonl")).unwrap()
    }

    fn cures(&self) -> usize {
        self.log().matches(r#""refusal":"#).count()
    }
}

fn with_tools(model: impl harness_core::Model) -> LoopBuilder {
    let lookup = tool_fn("lookup", "Looks up.", async |input: HashMap<String, u64>, _| {
        Ok(match input["n"] {
            n if n % 6 == 5 => ToolOutput::from(image()),
            n => format!("Entry {n} is blue. ").repeat(40).into(),
        })
    });
    Loop::builder(model, AllowAll).tool(lookup).compactor(Tiers::default())
}

fn images(text: &str) -> usize {
    text.matches(image().base64()).count()
}

fn held(outcome: &Outcome) -> String {
    json!(outcome.messages()).to_string()
}

/// As a server would count them.
fn tokens(seen: &Seen) -> usize {
    seen.raw.len() / 4 + 1_500 * images(&seen.raw)
}

#[track_caller]
fn assert_done(outcome: &Outcome) {
    assert_eq!(
        (outcome.status(), outcome.text()),
        (Status::Answered, "Done."),
        "{}",
        outcome.reason()
    );
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Feature {
    Images,
    ManyImages,
    Reasoning,
    Length,
    OneResult,
    OneCall,
}

#[tokio::test]
async fn a_session_goes_on_whatever_is_refused_and_in_whatever_words() {
    use Feature::*;
    for seed in 0..48 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let feature =
            [Images, ManyImages, Reasoning, Length, OneResult, OneCall][seed as usize % 6];
        let (wire, from, size) = (WIRES[rng.usize(..4)], rng.usize(..8), rng.usize(6_000..9_000));
        let may_be_500 = matches!(feature, Images | ManyImages | Reasoning);
        let status = [400, 422, 415, 500][rng.usize(..3 + usize::from(may_be_500))];
        let words: String = (0..40).map(|_| rng.char('j'..='m')).collect();
        let case = format!("seed {seed}: {feature:?} on {wire:?} from turn {from}, HTTP {status}");
        let world = World::new(wire, move |seen, turn| {
            let has = |text: &str| seen.raw.contains(text);
            let objects = match feature {
                Images => images(&seen.raw) > 0,
                ManyImages => images(&seen.raw) > 2,
                Reasoning => has("signed-by") || wire == Wire::Chat && has("Look."),
                Length => tokens(seen) > size,
                OneResult => has("Entry 8 is"),
                OneCall => has(r#"{"n":8}"#) || has(r#"{\"n\":8}"#),
            };
            (turn >= from && objects).then(|| refusal(status, &words))
        });
        let world = world.await;
        let outcome = world.work("Go", 16).await;
        assert_eq!(outcome.text(), "Done.", "{case}: {}", outcome.reason());
        assert!((1..=5).contains(&world.cures()), "{case}: {} cures", world.cures());
        assert!(outcome.warnings().iter().any(|it| it.contains("refused the request")), "{case}");
        match feature {
            Images | ManyImages => assert!(held(&outcome).contains("Entry 30 is"), "{case}"),
            Reasoning => assert!(!world.log().contains("An image was"), "{case}"),
            _ => {}
        }
        world.refusals();
        assert_eq!(world.work("And?", 0).await.text(), "Done.", "{case}");
        assert_eq!(world.refusals(), 0, "{case}");
    }
}

#[tokio::test]
async fn a_session_keeps_within_a_limit_that_it_has_learnt_after_a_resume_too() {
    for (status, words, most_refusals) in [
        (429, "Request too large for gpt on tokens per min (TPM): Limit 9000, Requested 9334.", 1),
        (
            413,
            "Request too large for model on tokens per minute (TPM): Limit 9000, Requested 9334",
            1,
        ),
        (400, "prompt is too long: 9334 tokens > 9000 maximum", 1),
        (400, "This model's maximum context length is 9,000 tokens.", 1),
        (400, "Input is too long for requested model.", 2),
    ] {
        let object = move |seen: &Seen, _| (tokens(seen) > 9_000).then(|| refusal(status, words));
        let world = World::new(Wire::Responses, object).await;
        assert_done(&world.work("Go", 20).await);
        assert_done(&world.work("Go on", 40).await);
        assert!((1..=most_refusals).contains(&world.refusals()), "{words}");
    }
}

#[tokio::test]
async fn what_was_learnt_is_forgotten_when_the_window_is_stated_anew() {
    let object = |seen: &Seen, turn| {
        (turn < 12 && tokens(seen) > 6_000)
            .then(|| refusal(400, "prompt is too long: 7000 tokens > 6000"))
    };
    let world = World::new(Wire::Responses, object).await;
    assert_done(&world.work("Go", 12).await);
    let model = world.wire.model(&world.server).context_window(64_000).build().unwrap();
    assert_done(&world.run(world.agent(), Task::new("Go on").session("s").model(model), 12).await);
    assert!(tokens(&world.server.last()) > 9_000);
}

#[tokio::test]
async fn room_for_the_reply_is_given_up_before_any_history() {
    let world = World::new(Wire::Anthropic, |seen, _| {
        let words = "input length and `max_tokens` exceed context limit: 90 + 32000 > 30000";
        (seen.body["max_tokens"].as_u64() > Some(20_000)).then(|| refusal(400, words))
    });
    let world = world.await;
    assert_done(&world.work("Go", 3).await);
    assert_done(&world.work("Go on", 3).await);
    assert_eq!((world.refusals(), world.log().matches("compacted").count()), (1, 0));
}

#[tokio::test]
async fn a_stale_signature_is_mended_once_and_later_ones_are_kept() {
    for (wire, words, stand_in) in [
        (Wire::Anthropic, "The block is bound to a different conversation", ""),
        (Wire::Responses, "The encrypted content gAAA could not be verified.", ""),
        (Wire::Gemini, "Corrupted thought signature.", "skip_thought_signature_validator"),
    ] {
        // The key has changed, so what was signed in the first three turns is void.
        let object = move |seen: &Seen, turn| {
            let is_stale = turn > 3 && seen.raw.matches("signed-by").count() > turn - 4;
            is_stale.then(|| refusal(400, words))
        };
        let world = World::new(wire, object).await;
        assert_done(&world.work("Go", 3).await);
        let outcome = world.work("Go on", 3).await;
        assert_done(&outcome);
        assert_done(&world.work("More", 1).await);
        assert_eq!(
            (world.refusals(), world.cures(), outcome.warnings().len()),
            (1, 1, 1),
            "{wire:?}"
        );
        let last = world.server.last().raw;
        assert!(last.contains(stand_in) && last.matches("signed-by").count() == 4, "{wire:?}");
        assert_eq!(images(&last), 3, "{wire:?}");
    }
}

#[tokio::test]
async fn a_model_that_takes_no_images_is_sent_none_but_the_users() {
    let words = "image input is not supported - hint: you may need to provide the mmproj";
    let object =
        move |seen: &Seen, turn| (turn > 6 && images(&seen.raw) > 0).then(|| refusal(500, words));
    let world = World::new(Wire::Chat, object).await;
    assert_eq!(images(&held(&world.work("Go", 6).await)), 2);
    assert_done(&world.work("Go on", 7).await);
    let outcome =
        world.work(Message::new(Role::User, [Block::text("See?"), image().into()]), 4).await;
    assert_done(&outcome);
    assert_eq!((world.refusals(), outcome.warnings().len()), (2, 1));
    assert!(world.server.last().raw.contains("An image was here"));
}

#[tokio::test]
async fn only_as_many_images_go_as_must() {
    let too_big = |seen: &Seen, _| (images(&seen.raw) > 4).then(|| Answer::new(413, "Too Large"));
    let world = World::new(Wire::Anthropic, too_big).await;
    let outcome = world.work(Message::new(Role::User, vec![image().into(); 10]), 0).await;
    assert_done(&outcome);
    assert_eq!(images(&held(&outcome)), 3);

    let third_is_bad = |seen: &Seen, turn| {
        let is_last = |at: usize| !seen.raw[at..].contains("An image was");
        (turn == 9 && seen.raw.rfind(image().base64()).is_some_and(is_last))
            .then(|| refusal(400, "Could not process image"))
    };
    let outcome = World::new(Wire::Anthropic, third_is_bad).await.work("Go", 9).await;
    assert_done(&outcome);
    assert_eq!(images(&held(&outcome)), 2);
}

#[tokio::test]
async fn a_refusal_that_nothing_cures_leaves_the_history_as_it_was() {
    for (status, words) in
        [(400, "top_k: no"), (400, "prompt is too long"), (413, "no"), (500, "oops")]
    {
        let is_broken = Arc::new(AtomicUsize::new(1));
        let broken = is_broken.clone();
        let object = move |_: &Seen, turn| {
            (turn == 8 && broken.load(Relaxed) == 1).then(|| refusal(status, words))
        };
        let world = World::new(Wire::Anthropic, object).await;
        let outcome = world.work("Go", 9).await;
        assert!(
            outcome.status() == Status::Failed && outcome.reason().contains(words),
            "{}",
            outcome.reason()
        );
        assert!(
            (2..=18).contains(&world.refusals()) && !world.log().contains("compacted"),
            "{words}"
        );
        is_broken.store(0, Relaxed);
        assert_done(&world.run(world.agent(), Task::resume("s"), 0).await);
        let last = world.server.last().raw;
        assert_eq!((images(&last), last.matches("signed-by").count()), (2, 8), "{words}");
    }
}

#[tokio::test]
async fn a_failure_that_passes_costs_no_history() {
    for (status, failures, turn) in [(500, 3, 4), (500, 4, 4), (500, 5, 4), (400, 1, 1)] {
        let left = AtomicUsize::new(failures);
        let fails = move || left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        let world = World::new(Wire::Chat, move |_, at| {
            (at == turn && fails()).then(|| refusal(status, "oops"))
        });
        let world = world.await;
        // A history with no reasoning to try first.
        let plain = [Message::user("Hi"), Message::assistant("Hello. ".repeat(99))];
        let task = if status == 400 { Task::new("Go").history(plain) } else { Task::new("Go") };
        world.turns.store(usize::from(status == 400), Relaxed);
        assert_done(&world.run(world.agent(), task.session("s"), 6).await);
        assert!(!world.log().contains("compacted"), "{status} {failures} times");
    }
}

#[tokio::test]
async fn a_key_an_account_a_filter_and_a_wrong_name_are_never_probed() {
    for (status, words, ends) in [
        (401, "no", Status::Failed),
        (400, "API key not valid", Status::Failed),
        (400, "Your credit balance is too low", Status::Failed),
        (403, "This image is forbidden", Status::Failed),
        (404, "no such model", Status::Failed),
        (400, "The prompt triggered our content management policy", Status::Refused),
        (400, "This image violated a guardrail", Status::Refused),
    ] {
        let world =
            World::new(Wire::Chat, move |_, turn| (turn == 6).then(|| refusal(status, words)))
                .await;
        let outcome = world.work("Go", 9).await;
        assert_eq!(
            (outcome.status(), world.refusals(), images(&held(&outcome))),
            (ends, 1, 2),
            "{words}"
        );
    }
}

#[tokio::test]
async fn a_refused_prompt_fails_its_own_run_and_no_other() {
    for (words, ends, sent_again) in [
        ("qzx", Status::Failed, 1),
        (
            "request (9000 tokens) exceeds the available context size (8000 tokens)",
            Status::Failed,
            1,
        ),
        ("Blocked by a content filter", Status::Refused, 0),
    ] {
        let object = move |seen: &Seen, _| seen.raw.contains("poison").then(|| refusal(400, words));
        let world = World::new(Wire::Anthropic, object).await;
        assert_done(&world.work("Go", 2).await);
        assert_eq!(world.work("poison", 0).await.status(), ends);
        assert_eq!(world.run(world.agent(), Task::resume("s"), 0).await.status(), ends);
        world.refusals();
        let outcome = world.work("Hi", 0).await;
        assert_done(&outcome);
        assert_eq!((world.refusals(), outcome.warnings().len()), (sent_again, 1), "{words}");
        assert!(world.server.last().raw.contains("Entry 0 is"), "{words}");
    }
}

#[tokio::test]
async fn a_result_that_a_filter_declines_does_not_go_with_the_next_prompt() {
    let object =
        |seen: &Seen, _| seen.raw.contains("Entry 4 is").then(|| refusal(400, "content filter"));
    let world = World::new(Wire::Chat, object).await;
    assert_eq!(world.work("Go", 5).await.status(), Status::Refused);
    assert_done(&world.work("Leave that one", 0).await);
    assert!(world.refusals() == 1 && world.server.last().raw.contains("Entry 3 is"));
}

#[tokio::test]
async fn a_loop_that_may_not_compact_loses_no_turn() {
    let object =
        |seen: &Seen, _| (tokens(seen) > 1_000).then(|| refusal(400, "prompt is too long"));
    let world = World::new(Wire::Chat, object).await;
    let outcome = world.run(world.agent().compactor(NoCompaction), Task::new("Go"), 9).await;
    assert_eq!((outcome.status(), world.refusals()), (Status::Failed, 1));
}

#[tokio::test]
async fn a_plainer_request_reserves_from_the_budget_like_any_other() {
    let budget = Budget::tokens(100_000);
    let object = |seen: &Seen, _| (images(&seen.raw) > 0).then(|| refusal(500, "qzx"));
    let world = World::new(Wire::Chat, object).await;
    let outcome = world.run(world.agent().budget(budget.clone()), Task::new("Go"), 4).await;
    assert_done(&outcome);
    let balance = budget.balance().await.unwrap();
    assert_eq!((balance.spent.tokens, balance.reserved.tokens), (outcome.usage().total(), 0));
    assert!(world.server.seen().iter().all(|seen| seen.body["max_tokens"].is_number()));
}

#[tokio::test]
async fn a_tape_replays_a_recovery() {
    let object = |seen: &Seen, _| match tokens(seen) {
        _ if seen.raw.contains("Entry 2 is") => Some(refusal(400, "qzx")),
        6_000.. => Some(refusal(400, "prompt is too long: 7000 tokens > 6000 maximum")),
        _ => None,
    };
    let world = World::new(Wire::Responses, object).await;
    let path = world.folder.path().join("tape.json");
    let recorder =
        Recorder::create(world.wire.model(&world.server).build().unwrap(), &path).unwrap();
    assert_done(&world.run(with_tools(recorder), Task::new("Go"), 12).await);
    assert!(world.refusals() > 2);
    assert_done(&world.run(with_tools(Replay::open(&path).unwrap()), Task::new("Go"), 12).await);
}
