//! The three tiers, on a model that refuses what is too long.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_context::{ClearResults, FileStore, Summarize, Tiers};
use harness_core::compact::DropMiddle;
use harness_core::message::check_history;
use harness_core::model::{ModelError, ModelErrorKind, ModelInfo, Reply, Request, model_fn};
use harness_core::testing::{ScriptedModel, TestRun};
use harness_core::{
    AllowAll, Compactor, Effects, EventKind, Failure, Loop, LoopBuilder, Message, Model, Price,
    QuickEstimate, Task, TokenCounter, Usage, async_trait, tool_fn,
};
use harness_sdk::{Mode, coding_agent};
use serde_json::{Value, json};

/// Plays `script` by turn number, and answers a request for a summary with one that omits everything.
#[derive(Clone)]
struct SmallWindowModel {
    window: u64,
    /// What the server really takes, which may be less than the model claims.
    takes: u64,
    script: Arc<dyn Fn(usize) -> Reply + Send + Sync>,
    seen: Arc<Mutex<Observed>>,
}

#[derive(Default)]
struct Observed {
    turns: usize,
    summaries: Vec<Request>,
    last: Vec<Message>,
    refused: usize,
    largest: u64,
    most_messages: usize,
    /// Requests that did not start with the one before.
    rewrites: usize,
    tokens: u64,
}

impl SmallWindowModel {
    fn new(window: u64, script: impl Fn(usize) -> Reply + Send + Sync + 'static) -> Self {
        Self { window, takes: window, script: Arc::new(script), seen: Arc::default() }
    }

    /// Two calls a turn, each with a result of about `tokens`, and then an answer.
    fn fetching(window: u64, turns: usize, tokens: usize) -> Self {
        let call = move |n: usize| json!({"n": n, "words": tokens});
        Self::new(window, move |turn| {
            if turn < turns {
                Reply::call("fetch", call(2 * turn)).and_call("fetch", call(2 * turn + 1))
            } else {
                Reply::text("Done.")
            }
        })
    }

    fn agent(&self, compactor: impl Compactor) -> LoopBuilder {
        let fetch = tool_fn("fetch", "Fetches.", async |input: Value, _| {
            Ok(format!(
                "item {}:{}",
                input["n"],
                " ab".repeat(input["words"].as_u64().unwrap() as usize)
            )
            .into())
        });
        Loop::builder(self.clone(), AllowAll)
            .tool(fetch.with_effects(|_| Effects::none()))
            .compactor(compactor)
            .max_turns(5_000)
    }

    fn seen(&self) -> std::sync::MutexGuard<'_, Observed> {
        self.seen.lock().unwrap()
    }
}

#[async_trait]
impl Model for SmallWindowModel {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        check_history(request.messages()).unwrap();
        let tokens = request.memo("strict", |tokens: &mut u64, new| {
            *tokens += new.iter().map(Message::estimated_tokens).sum::<u64>();
            *tokens + QuickEstimate.count(request.system())
        });
        let mut seen = self.seen();
        seen.largest = seen.largest.max(tokens);
        if tokens > self.takes {
            seen.refused += 1;
            return Err(ModelError::new(ModelErrorKind::ContextTooLong, "prompt is too long"));
        }
        let reply = if request.messages().last().unwrap().text().starts_with("Stop working") {
            seen.summaries.push(request);
            Reply::text("Some work was done.")
        } else {
            seen.rewrites += usize::from(!request.messages().starts_with(&seen.last));
            seen.most_messages = seen.most_messages.max(request.messages().len());
            (seen.last, seen.turns) = (request.messages().to_vec(), seen.turns + 1);
            (self.script)(seen.turns - 1)
        };
        let usage = Usage::new(tokens, reply.message.estimated_tokens());
        seen.tokens += usage.total();
        Ok(reply.with_usage(usage))
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("strict").with_context_window(self.window)
    }
}

fn all_text(messages: &[Message]) -> String {
    messages.iter().map(|message| message.text() + "\n").collect()
}

#[tokio::test]
async fn two_thousand_turns_fit_a_small_window_and_hold_no_more_at_the_end() {
    let (model, folder) =
        (SmallWindowModel::fetching(16_000, 2_000, 150), tempfile::tempdir().unwrap());
    let agent = model.agent(Tiers::default()).store(FileStore::new(folder.path())).build().unwrap();
    let outcome = agent.run(Task::new("Fetch them all").session("long")).await.unwrap();
    let seen = model.seen();
    assert_eq!((outcome.turns(), seen.refused, outcome.usage().total()), (2_001, 0, seen.tokens));
    assert!(seen.largest <= 16_000 && !seen.summaries.is_empty());
    assert!(
        seen.most_messages < 600 && outcome.new_messages().len() < 600,
        "{}",
        seen.most_messages
    );
}

#[tokio::test]
async fn each_tier_works_alone() {
    let tiers: [(Arc<dyn Compactor>, _); 3] = [
        (Arc::new(ClearResults::new()), "[ReadResult"),
        (Arc::new(Summarize::new()), "Some work"),
        (Arc::new(DropMiddle), "dropped"),
    ];
    for (tier, mark) in tiers {
        let model = SmallWindowModel::fetching(16_000, 40, 500);
        let outcome = model.agent(tier).build().unwrap().run("Fetch").await.unwrap();
        assert!(
            model.seen().largest <= 16_000 && all_text(outcome.messages()).contains(mark),
            "{mark}"
        );
    }
}

#[tokio::test]
async fn while_the_cache_is_warm_clearing_is_rare_and_leaves_the_last_ten_turns() {
    let model = SmallWindowModel::fetching(1_000_000, 200, 500);
    let mut run = model.agent(Tiers::default()).build().unwrap().run("Fetch");
    while let Some(event) = run.next().await {
        if let EventKind::Reply { .. } = event.kind {
            let seen = model.seen();
            assert!(
                !all_text(&seen.last[seen.last.len().saturating_sub(30)..]).contains("[ReadResult")
            );
        }
    }
    let seen = model.seen();
    assert!((5..15).contains(&seen.rewrites) && seen.summaries.is_empty(), "{}", seen.rewrites);
}

#[tokio::test]
async fn clearing_goes_by_the_price_and_the_age_of_the_cache() {
    let history = SmallWindowModel::fetching(1_000_000, 13, 500)
        .agent(DropMiddle)
        .build()
        .unwrap()
        .run("Fetch")
        .await
        .unwrap();
    let is_due = |price: Price, idle_minutes| {
        let info = ModelInfo::new("m").with_price(price).with_cache_life(Duration::from_mins(5));
        let (request, model) =
            (Request::new(history.messages().to_vec()), ScriptedModel::new([]).with_info(info));
        ClearResults::new().is_due(&TestRun::default().compaction(
            request,
            model,
            Duration::from_mins(idle_minutes),
        ))
    };
    let uncached = Price::usd_per_million(2.0, 10.0);
    let cached = uncached.with_cache(0.2, 2.5);
    assert_eq!([is_due(cached, 4), is_due(cached, 6), is_due(uncached, 0)], [false, true, true]);
}

/// Writes and reads a file, and idles until both are cleared. Then it asks for them, reads the file
/// again, and copies a stub.
fn forgetful(history: &[Message], content: &str) -> Reply {
    let results: Vec<_> = history.iter().filter_map(Message::result).collect();
    let read = json!({"file_path": "a.txt"});
    match results[..] {
        [] => Reply::call("Write", json!({"file_path": "a.txt", "content": content}))
            .and_call("Read", read),
        [_, _, .., last] if last.name == "Write" => Reply::text("Done."),
        [_, result, ..] if result.text().starts_with("[ReadResult") => {
            let written = history.iter().flat_map(Message::calls).next().unwrap().input().unwrap();
            let page = |stub: &str| {
                format!(r#"{{"id": {}}}"#, stub.rsplit(' ').next().unwrap().trim_end_matches(']'))
            };
            let pages = Reply::call("ReadResult", page(written["content"].as_str().unwrap()))
                .and_call("ReadResult", page(&result.text()));
            pages.and_call("Read", read).and_call("Write", written)
        }
        _ => Reply::call("Glob", json!({"pattern": results.len().to_string()})),
    }
}

#[tokio::test]
async fn what_was_cleared_can_be_read_again_and_a_stub_is_never_taken_for_content() {
    for is_stored in [true, false] {
        let (folder, content) = (tempfile::tempdir().unwrap(), "a line of the file\n".repeat(200));
        let text = content.clone();
        let model = model_fn(async move |request| Ok(forgetful(request.messages(), &text)));
        let agent = coding_agent(folder.path())
            .custom_model(model)
            .mode(Mode::AcceptEdits)
            .max_turns(99)
            .build()
            .await
            .unwrap();
        let outcome = agent
            .run(if is_stored { Task::new("Go").session("s") } else { Task::new("Go") })
            .await
            .unwrap();

        let results: Vec<_> = outcome
            .messages()
            .iter()
            .filter_map(Message::result)
            .map(|result| result.text())
            .collect();
        let [arguments, result, again, copied] = &results[results.len() - 4..] else {
            unreachable!()
        };
        assert!(
            [arguments, result, again]
                .iter()
                .all(|text| text.matches("a line of the file").count() == 200),
            "{results:?}"
        );
        assert!(copied.contains("send the real text"), "{copied}");
        assert_eq!(std::fs::read_to_string(folder.path().join("a.txt")).unwrap(), content);
    }
}

#[tokio::test]
async fn an_old_list_of_edits_is_cleared_like_any_long_argument() {
    let folder = tempfile::tempdir().unwrap();
    let model = model_fn(async |request| {
        let edits = json!([{"old_string": "", "new_string": "a line of the file\n".repeat(200)}]);
        let calls: Vec<_> = request.messages().iter().flat_map(Message::calls).collect();
        Ok(match calls.first() {
            None => Reply::call("Edit", json!({"file_path": "a.txt", "edits": edits})),
            Some(first) if !first.arguments.contains("a line") => Reply::text(&first.arguments),
            Some(_) => Reply::call("Glob", json!({"pattern": calls.len().to_string()})),
        })
    });
    let agent = coding_agent(folder.path()).custom_model(model).mode(Mode::AcceptEdits);
    let outcome = agent.max_turns(99).build().await.unwrap().run("Go").await.unwrap();
    assert!(outcome.text().contains(r#""edits":"[ReadResult"#), "{}", outcome.text());
}

#[tokio::test]
async fn the_users_words_the_todos_and_the_files_outlive_summaries_that_omit_them() {
    let (folder, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let model = SmallWindowModel::new(16_000, |turn| match turn {
        0 => Reply::call("Write", json!({"file_path": "made.txt", "content": ""})).and_call(
            "TodoWrite",
            json!({"todos": [{"content": "Port the parser", "status": "pending"}]}),
        ),
        20 | 80 => Reply::text("Done."),
        _ => Reply::text(format!("Thought {turn}. ").repeat(150))
            .and_call("Glob", json!({"pattern": format!("{turn}")})),
    });
    let agent = coding_agent(folder.path())
        .home(home.path())
        .custom_model(model.clone())
        .mode(Mode::AcceptEdits);
    let agent = agent.instructions("Indent with tabs.").max_turns(99).build().await.unwrap();
    agent.run(Task::new("Port it. Never touch vendor/.").session("s")).await.unwrap();
    agent.run(Task::new("And keep the old name.").session("s")).await.unwrap();

    let seen = model.seen();
    assert!(seen.summaries.len() >= 2 && seen.summaries[0].system().contains("Indent with tabs."));
    let sent = all_text(&seen.last);
    for kept in [
        "Never touch vendor/.",
        "And keep the old name.",
        "Port the parser",
        "made.txt",
        "Project folder",
        "Some work",
    ] {
        assert_eq!(sent.matches(kept).count(), 1, "{kept}");
    }
    assert!(!sent.contains("Thought 1."));
}

#[tokio::test]
async fn a_prefix_that_fills_the_window_is_not_summarized_in_vain() {
    let model = SmallWindowModel::fetching(16_000, 30, 20);
    model
        .agent(Tiers::default())
        .instructions(" ab".repeat(13_000))
        .build()
        .unwrap()
        .run("Fetch")
        .await
        .unwrap();
    assert!(
        model.seen().summaries.is_empty() && model.seen().rewrites < 6,
        "{}",
        model.seen().rewrites
    );

    let model = SmallWindowModel::fetching(16_000, 1, 20);
    let error = model
        .agent(Tiers::default())
        .instructions(" ab".repeat(17_000))
        .build()
        .unwrap()
        .run("Fetch")
        .await
        .unwrap_err();
    assert!(
        matches!(
            error.failure(),
            Some(Failure::TooLong { prefix_tokens: 17_000.., window: 16_000, .. })
        ),
        "{error}"
    );
    assert_eq!(model.seen().largest, 0);
}

#[tokio::test]
async fn a_history_that_is_too_long_even_to_summarize_goes_on() {
    let tiers: [Arc<dyn Compactor>; 2] = [Arc::new(Summarize::new()), Arc::new(Tiers::default())];
    for tier in tiers {
        let model =
            SmallWindowModel { takes: 12_000, ..SmallWindowModel::fetching(128_000, 40, 500) };
        assert_eq!(model.agent(tier).build().unwrap().run("Fetch").await.unwrap().text(), "Done.");
        assert!(model.seen().refused > 0);
    }
}

#[tokio::test]
async fn one_turn_that_overflows_the_window_is_cut_to_fit() {
    let model = SmallWindowModel::fetching(8_000, 3, 9_000);
    model.agent(Tiers::default()).build().unwrap().run("Fetch").await.unwrap();
    let seen = model.seen();
    assert!(
        seen.largest <= 8_000
            && all_text(&seen.last).contains("item 5:")
            && all_text(&seen.last).contains("ReadResult")
    );
}

#[tokio::test]
async fn a_tier_that_fails_gives_way_to_the_next() {
    let (model, broken) = (
        SmallWindowModel::fetching(16_000, 40, 500),
        ScriptedModel::new([Reply::call("fetch", "{}")]),
    );
    let outcome = model
        .agent(Tiers::new(Summarize::new().model(broken.clone())).then(DropMiddle))
        .build()
        .unwrap()
        .run("Fetch")
        .await
        .unwrap();
    assert!(!broken.requests().is_empty() && all_text(outcome.messages()).contains("dropped"));
}

#[tokio::test]
async fn compacting_by_hand_follows_instructions_and_reuses_the_cached_prefix() {
    let model = SmallWindowModel::fetching(128_000, 12, 500);
    let agent = model.agent(Tiers::default()).build().unwrap();
    let before = agent.run(Task::new("Fetch").session("s")).await.unwrap();
    assert!(agent.compact(Task::resume("s"), "Keep the item numbers.").await.unwrap() > 5_000);

    let asked = model.seen().summaries[0].clone();
    assert!(asked.messages().starts_with(before.messages()) && asked.tools() == agent.tools());
    assert!(asked.messages().last().unwrap().text().contains("Keep the item numbers."));
    let session = agent.sessions().open("s").await.unwrap();
    assert!(all_text(&session.messages().await.unwrap()).contains("Some work"));
    assert_eq!(session.spend().await.unwrap().usage.total(), model.seen().tokens);
}

#[tokio::test]
async fn summaries_draw_on_the_budget_and_never_pass_it() {
    for limit in (100_000..160_000).step_by(7_001) {
        let model = SmallWindowModel::fetching(16_000, 100, 500);
        let agent = model.agent(Summarize::new()).budget(harness_core::Budget::tokens(limit));
        let error = agent.build().unwrap().run("Fetch").await.unwrap_err();
        let seen = model.seen();
        assert_eq!(
            (error.status(), error.outcome().usage().total()),
            (harness_core::Status::MaxTokens, seen.tokens)
        );
        assert!(seen.tokens <= limit && !seen.summaries.is_empty(), "{} of {limit}", seen.tokens);
    }
}
