//! Recording a coding agent's run, and replaying it.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use harness_core::hook::{BeforeModel, HookResult};
use harness_core::model::{ModelError, ModelInfo, Reply, Request, model_fn};
use harness_core::testing::ScriptedModel;
use harness_core::{Hook, Message, Model, Outcome, Price, SessionId, async_trait, tool_fn};
use harness_providers::{Recorder, Replay};
use harness_sdk::{CodingAgent, Mode, Task, coding_agent};
use harness_tools::{Agent, Subagent};
use serde_json::json;

fn agent_in(folder: &Path) -> CodingAgent {
    fs::create_dir_all(folder).unwrap();
    coding_agent(folder).mode(Mode::BypassPermissions)
}

fn bash(command: &str) -> Reply {
    Reply::call("Bash", json!({"command": command}))
}

async fn run(agent: CodingAgent) -> Outcome {
    let agent = agent.build().await.unwrap();
    let session = agent.sessions().create(SessionId::random()).await.unwrap();
    agent.run(Task::new("Go").session(&session)).await.unwrap()
}

/// Moves every later entry of the log, and with it the ids by which results are paged.
struct WritesState;

#[async_trait]
impl Hook for WritesState {
    async fn before_model(&self, event: &mut BeforeModel) -> HookResult {
        Ok(event.session().set_state("turn", &event.session().position())?)
    }
}

#[tokio::test]
async fn a_tape_replays_in_another_folder_and_session_on_another_day() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    let (first, second, tape) = (root.join("app"), root.join("é \"b\""), root.join("tape.json"));
    let here = first.display();
    let lookalikes = format!("{here}le src{here} {here}.old");
    let live = ScriptedModel::new([
        Reply::call("Write", json!({"file_path": format!("{here}/a.txt"), "content": lookalikes})),
        bash("pwd; cat a.txt").and_call("whoami", "{}"),
        Reply::text(format!("It is in {here}.")),
    ]);
    let whoami = || {
        tool_fn("whoami", "The session.", async |(), context| {
            Ok(context.session().id().to_string().into())
        })
    };
    run(agent_in(&first).tool(whoami()).custom_model(live).record(&tape)).await;
    let written = fs::read_to_string(&tape).unwrap();
    // With no date on the tape, none can differ.
    assert!(!written.contains("(UTC)\"") && written.contains("<<tape:folder>>/a.txt"), "{written}");

    fs::remove_dir_all(&first).unwrap();
    let replayed = run(agent_in(&second).tool(whoami()).replay(&tape)).await;
    assert_eq!(replayed.text(), format!("It is in {}.", second.display()));
    assert_eq!(fs::read_to_string(second.join("a.txt")).unwrap(), lookalikes);
    assert!(!first.exists());
}

#[tokio::test]
async fn a_result_that_was_cut_is_paged_by_its_new_id() {
    let scratch = tempfile::tempdir().unwrap();
    let tape = scratch.path().join("tape.json");
    let live = model_fn(async |request: Request| {
        let results: Vec<_> = request.messages().iter().filter_map(Message::result).collect();
        Ok(match &results[..] {
            [] => bash("seq 9000"),
            [cut] => {
                let text = cut.text();
                let input = text.split_once(" with ").unwrap().1.split_once(']').unwrap().0;
                Reply::call("ReadResult", input)
            }
            _ => Reply::text("Done."),
        })
    });
    let recorded = run(agent_in(&scratch.path().join("a")).custom_model(live).record(&tape)).await;
    let replayed = run(agent_in(&scratch.path().join("b")).hook(WritesState).replay(&tape)).await;
    let results = |outcome: &Outcome| -> Vec<_> {
        outcome.messages().iter().filter_map(Message::result).map(|result| result.text()).collect()
    };
    assert_ne!(results(&recorded)[0], results(&replayed)[0]);
    assert_eq!(results(&recorded)[1], results(&replayed)[1]);
    assert!(results(&replayed)[1].contains("\n4500\n"));
}

/// Works for 30 turns in a window that holds about ten, and writes the summaries that it is asked for.
#[derive(Default)]
struct LongRunModel(AtomicU32);

#[async_trait]
impl Model for LongRunModel {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        if request.messages().last().unwrap().text().starts_with("Stop working") {
            return Ok(Reply::text("Done: counted."));
        }
        Ok(match self.0.fetch_add(1, Ordering::Relaxed) {
            30 => Reply::text("Finished."),
            turn => Reply::text(format!("Turn {turn}. {}", "Let me think about this. ".repeat(60)))
                .and_call("Bash", json!({"command": format!("seq {turn} 200")})),
        })
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("wordy").with_context_window(12_000)
    }
}

#[tokio::test]
async fn a_run_that_was_cleared_and_summarized_replays() {
    let scratch = tempfile::tempdir().unwrap();
    let tape = scratch.path().join("tape.json");
    run(agent_in(&scratch.path().join("a")).custom_model(LongRunModel::default()).record(&tape))
        .await;
    let written = fs::read_to_string(&tape).unwrap();
    assert!(written.contains("Stop working") && written.contains("[ReadResult "));
    assert_eq!(written.matches("Turn 7. ").count(), 1);

    let replayed = run(agent_in(&scratch.path().join("b")).hook(WritesState).replay(&tape)).await;
    assert_eq!((replayed.text(), replayed.turns()), ("Finished.", 31));
}

#[tokio::test]
async fn subagents_replay_from_the_same_tape_even_with_a_model_of_their_own() {
    let scratch = tempfile::tempdir().unwrap();
    let tape = scratch.path().join("tape.json");
    let ask = |prompt: &str, kind: &str| json!({"prompt": prompt, "subagent_type": kind});
    let delegate = Reply::call("Agent", ask("one", "Explore"))
        .and_call("Agent", ask("two", "Explore"))
        .and_call("Agent", ask("three", "cheap"));
    let live = model_fn(async move |request: Request| {
        tokio::task::yield_now().await;
        let has_results = request.messages().iter().any(|message| message.result().is_some());
        Ok(match (request.run().subagent(), has_results) {
            (None, false) => delegate,
            (Some(_), false) => Reply::call("Glob", json!({"pattern": "*"})),
            (_, true) => Reply::text(format!("Seen {}.", request.messages().len())),
        })
    });
    let cheap = ScriptedModel::new([Reply::text("Cheaply.")])
        .with_info(ModelInfo::new("cheap").with_price(Price::usd_per_million(1.0, 1.0)));
    let recorder = Recorder::create_masking(live, &tape, [r"Date: .*"]).unwrap();
    let kind = || Subagent::new("cheap", "Is cheap.");
    let tool = Agent::new().with(kind().model(recorder.also(cheap)));
    let recorded = run(agent_in(&scratch.path().join("a")).tool(tool).custom_model(recorder)).await;

    let (replay, tool) = (Replay::open(&tape).unwrap(), Agent::new().with(kind()));
    let agent = agent_in(&scratch.path().join("b")).tool(tool).custom_model(replay.clone());
    let replayed = run(agent).await;
    assert_eq!((replayed.text(), replay.unplayed()), (recorded.text(), 0));
    assert!(replayed.messages().iter().any(|message| message.text() == "Cheaply."));
}
