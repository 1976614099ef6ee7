//! Recording a run, and replaying it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_core::message::{Block, ProviderData, Role};
use harness_core::model::{
    Citation, ModelError, ModelErrorKind, ModelInfo, Reply, Request, Settings, StopReason, model_fn,
};
use harness_core::testing::ScriptedModel;
use harness_core::tool::READ_RESULT;
use harness_core::{LoopBuilder, Message, Model, Price, Status, Task, Usage};
use harness_providers::{ApiKeys, Fallback, Recorder, Replay, model};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Answer, Server};
use crate::support::{self, hello, image, in_environment, listen};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tape-1.json");

fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tapes/tape.json");
    (folder, path)
}

/// Without the loop's own tool, whose wording would then be in the fixture.
fn agent(model: impl Model) -> (LoopBuilder, Arc<Mutex<Vec<u64>>>) {
    let (builder, ran) = support::agent(model);
    (builder.without_tool(READ_RESULT), ran)
}

fn lookup(n: u64) -> Reply {
    Reply::call("lookup", json!({"n": n}))
}

fn priced(name: &str, usd: f64) -> ModelInfo {
    ModelInfo::new(name).with_context_window(50_000).with_price(Price::usd_per_million(usd, usd))
}

/// What the fixture was recorded from.
fn two_lookups() -> ScriptedModel {
    let replies = [lookup(7), lookup(8), Reply::text("Both are blue.\nAnything else?")];
    let used = |reply: Reply| reply.with_usage(Usage::new(100, 10).with_cache(400, 0));
    ScriptedModel::new(replies.map(used)).with_info(priced("acme/one", 2.0))
}

async fn record(model: impl Model, path: &Path, prompt: &str) {
    let recorder = Recorder::create(model, path).unwrap();
    agent(recorder).0.build().unwrap().run(prompt).await.unwrap();
}

async fn failure(model: &impl Model, request: Request) -> String {
    model.respond(request).await.unwrap_err().to_string()
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} not all in {text}");
}

#[tokio::test]
async fn the_first_format_is_written_and_replays_with_its_window_price_and_tools() {
    let (_folder, path) = place();
    record(two_lookups(), &path, "Look up 7 and 8").await;
    assert_eq!(fs::read_to_string(&path).unwrap(), fs::read_to_string(FIXTURE).unwrap());

    let tape = Replay::open(FIXTURE).unwrap();
    assert_eq!((tape.info(), tape.unplayed()), (priced("acme/one", 2.0), 3));
    let (builder, ran) = agent(tape.clone());
    let outcome = builder.max_cost_usd(1.0).build().unwrap().run("Look up 7 and 8").await.unwrap();
    assert_eq!(outcome.text(), "Both are blue.\nAnything else?");
    assert_eq!(outcome.usage(), Usage::new(300, 30).with_cache(1200, 0));
    assert_eq!(outcome.cost().unwrap().as_nano_usd(), 1530 * 2000);
    assert_eq!((ran.lock().unwrap().clone(), tape.unplayed()), (vec![7, 8], 0));
}

#[tokio::test]
async fn a_tape_grows_by_what_is_new() {
    let size = async |turns| {
        let (_folder, path) = place();
        let replies = (0..turns).map(lookup).chain([Reply::text("Done.")]);
        record(ScriptedModel::new(replies), &path, "Go").await;
        fs::metadata(path).unwrap().len()
    };
    let (ten, twenty, forty) = (size(10).await, size(20).await, size(40).await);
    assert!((forty - twenty).abs_diff(2 * (twenty - ten)) < 100, "{ten} {twenty} {forty}");
}

#[tokio::test]
async fn a_history_that_was_edited_points_at_what_the_tape_has() {
    let (_folder, path) = place();
    let history = |middle: &str| {
        let turns = ["The opening.", "First answer.", middle, "Second answer.", "The end."];
        let roles = [Role::User, Role::Assistant].into_iter().cycle();
        let messages = roles.zip(turns).map(|(role, text)| Message::new(role, [Block::text(text)]));
        Request::new(messages).with_system("A long system prompt.")
    };
    let live = ScriptedModel::new([Reply::text("One."), Reply::text("Two.")]);
    let recorder = Recorder::create(live, &path).unwrap();
    recorder.respond(history("Bulky.")).await.unwrap();
    recorder.respond(history("[cleared]")).await.unwrap();

    let written: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let expected = json!([{"again": [1, 3]}, {"user": "[cleared]"}, {"again": [5, 6]}]);
    assert_eq!(written["exchanges"][1]["request"], expected);
    let tape = Replay::open(&path).unwrap();
    assert_eq!(tape.respond(history("[cleared]")).await.unwrap().message.text(), "Two.");
    assert_eq!(tape.respond(history("Bulky.")).await.unwrap().message.text(), "One.");
}

#[tokio::test]
async fn conversations_that_were_side_by_side_replay_in_any_order() {
    let (_folder, path) = place();
    let live = model_fn(async |request: Request| {
        tokio::task::yield_now().await;
        let n: u64 = request.messages()[0].text().parse().unwrap();
        let turn = request.messages().len() as u64 / 2;
        Ok(if turn < 3 { lookup(n + turn) } else { Reply::text(format!("After {n}.")) })
    });
    let recording = agent(Recorder::create(live, &path).unwrap()).0.build().unwrap();
    let runs = ["10", "20", "10"].map(|prompt| recording.run(prompt));
    futures::future::try_join_all(runs).await.unwrap();
    assert!(fs::read_to_string(&path).unwrap().contains(r#""continues": 3"#));

    let tape = Replay::open(&path).unwrap();
    let replaying = agent(tape.clone()).0.build().unwrap();
    for prompt in ["20", "10", "10"] {
        assert_eq!(replaying.run(prompt).await.unwrap().text(), format!("After {prompt}."));
    }
    assert_eq!(tape.unplayed(), 0);
    assert_has(&replaying.run("10").await.unwrap_err().to_string(), &["no more replies"]);
}

#[tokio::test]
async fn a_mismatch_shows_where_it_is_and_fails_all_that_follows() {
    let differs = async |change: fn(LoopBuilder) -> LoopBuilder, prompt| {
        let agent = change(agent(Replay::open(FIXTURE).unwrap()).0).build().unwrap();
        let first = agent.run(prompt).await.unwrap_err().to_string();
        assert_eq!(agent.run("Look up 7 and 8").await.unwrap_err().to_string(), first);
        first
    };
    let same = "Look up 7 and 8";
    assert_has(
        &differs(|agent| agent, "Look up 7 and 9").await,
        &[
            "exchange 1",
            "tape-1.json",
            "user's message",
            "has `Look up 7 and 8`",
            "has `Look up 7 and 9`",
        ],
    );
    assert_has(
        &differs(|agent| agent.instructions("Be kind."), same).await,
        &["the system prompt, line 3", "the tape has no more lines", "`Be kind.`"],
    );
    assert_has(
        &differs(|agent| agent.without_tool("lookup"), same).await,
        &["the tape has the tool lookup", "this run has the user's message"],
    );
    assert_has(
        &differs(|agent| agent.settings(Settings::default().with_temperature(0.5)), same).await,
        &["its settings", r#"{"temperature":0.5}"#],
    );
}

#[tokio::test]
async fn a_reply_keeps_its_searches_and_citations() {
    let (_folder, path) = place();
    let mut found = Reply::text("You have 14 days.");
    found.searches = vec!["refund law".into(), "the key 0123456789abcdef".into()];
    found.citations = vec![Citation::new("https://example.com/refunds", "Refunds")];
    let recorder = Recorder::create(ScriptedModel::new([found.clone()]), &path).unwrap();
    recorder.with_secret("0123456789abcdef").respond(hello()).await.unwrap();
    assert!(!fs::read_to_string(&path).unwrap().contains("0123456789abcdef"));
    let again = Replay::open(&path).unwrap().respond(hello()).await.unwrap();
    assert_eq!((&*again.searches[0], again.citations), ("refund law", found.citations));
}

#[tokio::test]
async fn masks_hide_what_varies_whether_given_to_the_recording_or_the_replay() {
    let (_folder, path) = place();
    let ask = |seconds: &str, pid: u32| {
        let padding = "x".repeat(500);
        Request::new([Message::user(format!("ok\n{padding} ran in {seconds}s\npid {pid}"))])
    };
    let live = ScriptedModel::new([Reply::text("It was pid 41.")]);
    let recorder = Recorder::create_masking(live, &path, [r"pid \d+"]).unwrap();
    recorder.respond(ask("0.01", 41)).await.unwrap();

    let error = failure(&Replay::open(&path).unwrap(), ask("0.27", 99)).await;
    assert_has(&error, &["line 2", "ran in 0.01s`", "ran in 0.27s`", "mask it"]);
    assert!(error.len() < 500, "{error}");
    let tape = Replay::open_masking(&path, [r"\d+\.\d+s", r"pid \d+"]).unwrap();
    assert_eq!(tape.respond(ask("0.27", 99)).await.unwrap().message.text(), "It was pid 41.");

    for (mask, cause) in [("(", "unclosed group"), (r"\d*", "empty text")] {
        assert_has(&Replay::open_masking(&path, [mask]).unwrap_err().to_string(), &[cause]);
    }
}

#[tokio::test]
async fn every_kind_of_reply_comes_back_as_it_was() {
    let (_folder, path) = place();
    let tricky =
        json!({"$lines": ["a"], "$$lines": "b\r\nc\n", "mark": "<<tape:folder>> <<tape::"});
    let blocks = [
        Block::thinking("Hm.\nYes."),
        Block::text("Look: \u{1b}[0m é"),
        image().into(),
        Block::Opaque(ProviderData::new("acme", json!({"searched": true}))),
    ];
    let said = Reply::new(blocks)
        .and_call("lookup", &tricky)
        .and_call("lookup", r#"{"n": "#)
        .with_stop(StopReason::MaxTokens);
    let down =
        ScriptedModel::new([]).then_fail(ModelError::new(ModelErrorKind::Overloaded, "busy"));
    let second = ScriptedModel::new([said]).with_info(priced("acme/two", 1.0));
    let live = Fallback::new(down.with_info(priced("acme/one", 2.0))).or(second);
    let ask = || Request::new([Message::new(Role::User, [image().into()])]);
    let recorded = Recorder::create(live, &path).unwrap().respond(ask()).await.unwrap();

    let (request, heard) = listen(ask());
    let mut replayed = Replay::open(&path).unwrap().respond(request).await.unwrap();
    let without_id = |mut block: Block| {
        if let Block::Call(call) = &mut block {
            assert!(!std::mem::take(&mut call.id).is_empty());
        }
        block
    };
    let blocks: Vec<_> = replayed.message.content().iter().cloned().map(without_id).collect();
    replayed.message = replayed.message.with_content(blocks);
    assert_eq!(replayed, recorded);
    assert_eq!(replayed.model.as_deref(), Some("acme/two"));
    assert_eq!(heard.lock().unwrap().thinking, "Hm.\nYes.");
}

#[tokio::test]
async fn a_refusal_is_replayed_and_an_outage_leaves_the_old_tape() {
    let (_folder, path) = place();
    let failing = |kind| model_fn(async move |_| Err(ModelError::new(kind, "No.")));
    for kind in [ModelErrorKind::Refusal, ModelErrorKind::Connection] {
        let recorder = Recorder::create(failing(kind), &path).unwrap();
        agent(recorder).0.build().unwrap().run("Go").await.unwrap_err();
    }
    let replayed = agent(Replay::open(&path).unwrap()).0.build().unwrap().run("Go").await;
    assert_eq!(replayed.unwrap_err().status(), Status::Refused);
}

#[tokio::test]
async fn keys_stay_off_the_tape_and_a_replay_needs_none() {
    let name = "tape::keys_stay_off_the_tape_and_a_replay_needs_none";
    let variables = [("GROQ_API_KEY", "sk-from-variable"), ("OLLAMA_API_KEY", "ollama")];
    in_environment(name, &variables, async {
        let (_folder, path) = place();
        let delta = json!({"content": "It is sk-built-in-key."});
        let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]});
        let stream = Answer::ok(format!("data: {chunk}\n\ndata: [DONE]\n\n"));
        let server = Server::script([stream]).await;
        let live = model("openai-chat/x")
            .base_url(&server.url)
            .api_key("sk-built-in-key")
            .header("Proxy-Authorization", "Bearer sk-in-header");
        let recorder = Recorder::create(live.build().unwrap(), &path).unwrap();
        let prompt = "ollama A=sk-from-variable B=\"sk-built-in-key\"\nsk-in-header sk-of-the-run sk-was-named";
        let task = Task::new(prompt).value(ApiKeys::new().with("gemini", "sk-of-the-run"));
        agent(recorder.with_secret("sk-was-named")).0.build().unwrap().run(task).await.unwrap();
        let written = fs::read_to_string(&path).unwrap();
        assert!(!written.contains("sk-") && written.contains("ollama A="), "{written}");

        let replay = async |prompt: &str| {
            agent(Replay::open(&path).unwrap()).0.build().unwrap().run(prompt).await
        };
        assert_eq!(replay(prompt).await.unwrap().text(), "It is <<tape:key>>.");
        let error = replay(&prompt.replace("B=", "C=")).await.unwrap_err().to_string();
        assert!(error.contains("line 1") && !error.contains("sk-"), "{error}");
    })
    .await;
}

#[test]
fn a_tape_that_is_cut_anywhere_is_refused() {
    let (folder, whole) = (tempfile::tempdir().unwrap(), fs::read_to_string(FIXTURE).unwrap());
    let path = folder.path().join("cut.json");
    fs::write(&path, &whole).unwrap();
    let file = fs::File::options().write(true).open(&path).unwrap();
    for length in (1..whole.trim_end().len()).rev() {
        file.set_len(length as u64).unwrap();
        assert_has(&Replay::open(&path).unwrap_err().to_string(), &["cut.json", "cut short"]);
    }
}

#[test]
fn a_foreign_or_damaged_tape_is_refused_with_the_reason() {
    let (folder, whole) = (tempfile::tempdir().unwrap(), fs::read_to_string(FIXTURE).unwrap());
    let path = folder.path().join("tape.json");
    let swapped = |old: &str, new: &str| whole.replacen(old, new, 1);
    for (content, cause) in [
        (String::new(), "is empty"),
        ("interactions:\n- request: {}".into(), "is not a tape"),
        (r#"{"log": {"entries": []}}"#.into(), "is not a tape"),
        (swapped(r#""harness_tape": 1"#, r#""harness_tape": 2"#), "format 2"),
        (swapped(r#""masks""#, "<<<<<<< HEAD\n"), "damaged"),
        (swapped(r#""continues": 1"#, r#""continues": 5"#), "exchange 2 continues"),
        (swapped(r#""continues": 1"#, r#""continues": 0"#), "exchange 2 continues"),
        (swapped(r#""system": "Be brief.""#, r#""again": [0, 9]"#), "exchange 1 repeats"),
        (swapped(r#""assistant""#, r#""other""#), "no readable reply"),
    ] {
        fs::write(&path, content).unwrap();
        assert_has(&Replay::open(&path).unwrap_err().to_string(), &["tape.json", cause]);
    }
    assert_has(&Replay::open(folder.path()).unwrap_err().to_string(), &["regular file"]);

    let windows = format!("\u{feff}{}", whole.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), wide] {
        fs::write(&path, bytes).unwrap();
        assert_eq!(Replay::open(&path).unwrap().unplayed(), 3);
    }
}

#[tokio::test]
async fn recording_replaces_only_a_tape_that_nobody_is_recording() {
    let folder = tempfile::tempdir().unwrap();
    let other = folder.path().join("notes.txt");
    fs::write(&other, "mine").unwrap();
    assert_has(&Recorder::create(two_lookups(), &other).unwrap_err().to_string(), &["not a tape"]);
    assert_eq!(fs::read_to_string(other).unwrap(), "mine");

    let path = folder.path().join("old.json");
    fs::copy(FIXTURE, &path).unwrap();
    let recorder = Recorder::create(ScriptedModel::new([Reply::text("Hi.")]), &path).unwrap();
    assert_has(&Recorder::create(two_lookups(), &path).unwrap_err().to_string(), &["already"]);
    recorder.respond(hello()).await.unwrap();
    assert_eq!(Replay::open(&path).unwrap().unplayed(), 1);
}
