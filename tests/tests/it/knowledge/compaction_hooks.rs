//! The hooks around a compaction.

use harness_context::{ClearResults, Summarize};
use harness_core::compact::DropMiddle;
use harness_core::model::ModelInfo;
use harness_core::{AllowAll, Compactor, Effects, Loop, Model, async_trait, tool_fn};
use harness_hooks::CommandHooks;

use super::*;

/// Calls `big` forty times, and writes a summary when asked for one.
#[derive(Clone, Default)]
struct ManyCallsModel(std::sync::Arc<std::sync::Mutex<Vec<String>>>);

fn asks_for_summary(request: &str) -> bool {
    request.contains("Stop working, and call no tool")
}

#[async_trait]
impl Model for ManyCallsModel {
    async fn respond(&self, request: Request) -> Result<Reply, harness_core::model::ModelError> {
        let (mut seen, text) = (self.0.lock().unwrap(), text_of(&request));
        seen.push(text.clone());
        Ok(match seen.len() {
            _ if asks_for_summary(&text) => Reply::text("THE SUMMARY"),
            ..40 => Reply::call("big", json!({"n": seen.len()})),
            _ => Reply::text("Done."),
        })
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("busy").with_context_window(30_000)
    }
}

/// The requests, and the hooks' log.
async fn work(compactor: impl Compactor, before: &str) -> (Vec<String>, String) {
    let (folder, model) = (Folder::with([]), ManyCallsModel::default());
    let hooks = CommandHooks::new(folder.path(""))
        .on("PreCompact", "auto", &format!("echo pre >> log; {before}"))
        .and_then(|hooks| hooks.on("PostCompact", "auto", "cat >> log"))
        .and_then(|hooks| {
            hooks.on("SessionStart", "compact", "echo start >> log; echo CONVENTIONS")
        });
    let big =
        async |input: serde_json::Value, _| Ok(format!("{input} {}", "word ".repeat(800)).into());
    let big = tool_fn("big", "Says much.", big).with_effects(|_| Effects::none());
    let agent = Loop::builder(model.clone(), AllowAll).tool(big).compactor(compactor);
    let _ = agent.hook(hooks.unwrap()).build().unwrap().run("Go").await;
    (model.0.lock().unwrap().clone(), folder.text("log"))
}

#[tokio::test]
async fn clearing_results_runs_none() {
    let (requests, log) = work(ClearResults::new(), "true").await;
    assert!(requests.last().unwrap().matches("word ").count() < 30 * 800);
    assert_eq!((requests.len(), &*log), (40, ""));
}

#[tokio::test]
async fn a_summary_takes_in_what_was_printed_before_it_and_conventions_come_back_after() {
    let (requests, log) = work(Summarize::new(), "echo KEEP THIS").await;
    let summaries = requests.iter().filter(|request| asks_for_summary(request)).count();
    let order = ["pre\n", "THE SUMMARY", "start\n"];
    assert_eq!(found(&log, &order), order.repeat(summaries));
    let at = requests.iter().position(|request| asks_for_summary(request)).unwrap();
    let words = ["KEEP THIS", "THE SUMMARY", "CONVENTIONS"];
    assert_eq!(found(&requests[at], &words), ["KEEP THIS"]);
    assert_eq!(found(&requests[at + 1], &words), ["THE SUMMARY", "CONVENTIONS"]);
}

#[tokio::test]
async fn after_dropped_turns_the_model_reads_what_both_printed() {
    let (requests, _) = work(DropMiddle, "echo KEEP THIS").await;
    let next = requests.iter().find(|request| request.contains("were dropped")).unwrap();
    assert_eq!(found(next, &["KEEP THIS", "CONVENTIONS"]), ["KEEP THIS", "CONVENTIONS"]);
}

#[tokio::test]
async fn a_refusal_saves_the_summary_too() {
    let (requests, log) = work(Summarize::new(), "exit 2").await;
    assert!(log.lines().all(|line| line == "pre") && !log.is_empty(), "{log}");
    assert!(!requests.iter().any(|request| asks_for_summary(request)));
}
