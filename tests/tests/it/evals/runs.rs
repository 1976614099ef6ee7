//! Outages, budgets and going on after a stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use Verdict::*;
use harness_core::model::{ModelError, ModelErrorKind, Request, model_fn};
use harness_sdk::Error;
use harness_tools::{Agent, Subagent};
use tokio::sync::{Barrier, Notify};

use super::*;

fn down() -> ScriptedModel {
    let outage = ModelError::new(ModelErrorKind::Overloaded, "the server is busy");
    ScriptedModel::new([]).then_fail(outage).with_info(harness_core::Model::info(&script([])))
}

fn resumed(report: &Report) -> Vec<bool> {
    report.attempts().iter().map(|attempt| attempt.resumed).collect()
}

#[tokio::test]
async fn an_outage_is_an_error_and_only_it_is_tried_again() {
    let folder = Folder::with_tasks(&["a", "b", "c"]);
    let progress = folder.path("state/progress");
    let eval =
        folder.eval(|trial| if trial.task == "c" { down() } else { answers(trial.task == "a") });
    let report = eval.progress_file(&progress).run().await.unwrap();
    assert_eq!(verdicts(&report), [Passed, Failed, Error]);
    assert_eq!((report.summary().pass_rate, report.is_complete()), (Some(0.5), false));
    assert_eq!(report.attempts()[2].reason, "the server is busy");

    let report = folder.eval(|_| answers(true)).progress_file(&progress).run().await.unwrap();
    assert_eq!(verdicts(&report), [Passed, Failed, Passed]);
    assert_eq!(resumed(&report), [true, true, false]);
    assert!(!progress.exists());
}

#[tokio::test]
async fn a_result_is_not_reused_for_another_task_or_agent() {
    let folder = Folder::with_tasks(&["a", "b", "c"]);
    let run = async |instructions: &'static str| {
        let eval = Eval::new(folder.suite(), move |agent, trial| {
            agent.instructions(instructions).custom_model(if trial.task == "c" {
                down()
            } else {
                answers(true)
            })
        });
        resumed(&eval.sandboxed(false).progress_file(folder.path("progress")).run().await.unwrap())
    };
    run("Be brief.").await;
    folder.put("suite/b/files/more", "");
    // As a crash in the middle of a line leaves it.
    let torn = fs::read_to_string(folder.path("progress")).unwrap() + r#"{"setup":"1"#;
    folder.put("progress", torn);
    assert_eq!(run("Be brief.").await, [true, false, false]);
    assert_eq!(run("Be brief.").await, [true, true, false]);
    assert_eq!(run("Be kind.").await, [false; 3]);
}

#[tokio::test]
async fn one_budget_holds_across_attempts_and_interruptions() {
    let folder = Folder::with_tasks(&["a", "b", "c"]);
    let (progress, stuck) = (folder.path("progress"), Arc::new(Notify::new()));
    let reached = stuck.clone();
    // The second attempt has been paid for one reply when the suite is dropped.
    let eval = Eval::new(folder.suite(), move |agent, trial| {
        let (reached, waits) = (reached.clone(), trial.task == "b");
        let wait = harness_core::tool_fn("wait", "Waits.", async move |(), _| {
            reached.notify_one();
            std::future::pending().await
        });
        let model = if waits { script([Reply::call("wait", "{}")]) } else { answers(true) };
        agent.tool(wait).custom_model(model)
    });
    tokio::select! {
        _ = eval.sandboxed(false).jobs(1).progress_file(&progress).run() => panic!("it should wait"),
        () = stuck.notified() => {}
    }

    let again = async |usd| {
        let eval = Eval::new(folder.suite(), |agent, _| {
            let wait = harness_core::tool_fn("wait", "Waits.", async |(), _| Ok("".into()));
            agent.tool(wait).custom_model(answers(true))
        });
        eval.sandboxed(false)
            .jobs(1)
            .max_cost_usd(usd)
            .progress_file(&progress)
            .run()
            .await
            .unwrap()
    };
    assert_eq!(verdicts(&again(0.0305).await), [Passed, Skipped, Skipped]);
    let report = again(0.0505).await;
    assert_eq!(verdicts(&report), [Passed, Passed, Skipped]);
    assert!(report.attempts()[2].reason.contains("suite's budget"));
    assert_eq!(verdicts(&again(1.0).await), [Passed; 3]);
}

#[tokio::test]
async fn a_tasks_own_limits_fail_it() {
    let folder = Folder::with_tasks(&["check", "cost", "tokens", "turns"]);
    folder.put("suite/check/task.json", r#"{"check": "sleep 60", "check_time": 0.05}"#);
    folder.put("suite/cost/task.json", r#"{"check": "true", "max_budget_usd": 0.012}"#);
    folder.put("suite/tokens/task.json", r#"{"check": "true", "max_total_tokens": 12000}"#);
    folder.put("suite/turns/task.json", r#"{"check": "true", "max_turns": 1}"#);
    let eval = folder.eval(|_| answers(true)).max_cost_usd(10.0).max_total_tokens(1_000_000);
    let report = eval.run().await.unwrap();
    assert_eq!(verdicts(&report), [Failed; 4], "{report}");
    assert!(report.attempts()[0].reason.contains("timed out"));

    let report = folder.eval(|_| answers(true)).max_total_tokens(100).run().await.unwrap();
    assert_eq!(verdicts(&report), [Skipped; 4], "{report}");
}

#[tokio::test]
async fn a_model_that_never_answers_is_an_error() {
    let folder = Folder::with_tasks(&["a"]);
    folder.put("suite/a/task.json", r#"{"check": "true", "max_time": 0.05}"#);
    let eval = Eval::new(folder.suite(), |agent, _| {
        agent.custom_model(model_fn(async |_| std::future::pending().await))
    });
    assert_eq!(verdicts(&eval.sandboxed(false).run().await.unwrap()), [Error]);
}

#[tokio::test]
async fn attempts_run_side_by_side_up_to_the_limit() {
    let folder = Folder::with_tasks(&["a", "b"]);
    let (three, asking) = (Arc::new(Barrier::new(3)), Arc::new(AtomicUsize::new(0)));
    let eval = Eval::new(folder.suite(), move |agent, _| {
        let (three, asking) = (three.clone(), asking.clone());
        agent.custom_model(model_fn(async move |_: Request| {
            assert!(asking.fetch_add(1, Ordering::SeqCst) < 3);
            three.wait().await;
            asking.fetch_sub(1, Ordering::SeqCst);
            Ok(Reply::text("Done."))
        }))
    });
    let report = tokio::spawn(eval.sandboxed(false).attempts(3).jobs(3).run()).await;
    assert_eq!(verdicts(&report.unwrap().unwrap()), [Failed; 6]);
}

#[tokio::test]
async fn a_bad_setup_stops_the_suite_before_any_request() {
    let folder = Folder::with_tasks(&["a", "b"]);
    folder.put("suite/b/task.json", r#"{"check": "true", "max_budget_usd": 1}"#);
    let unpriced = ScriptedModel::new([]);
    let seen = unpriced.clone();
    let error = folder.eval(move |_| unpriced.clone()).run().await.unwrap_err();
    assert!(matches!(error, Error::Loop(_)) && seen.requests().is_empty(), "{error}");

    folder.put("mine.txt", "mine");
    let eval = folder.eval(|_| answers(true)).progress_file(folder.path("mine.txt"));
    assert!(
        eval.run().await.unwrap_err().to_string().contains("mine.txt is not a suite's progress")
    );
    assert_eq!(fs::read(folder.path("mine.txt")).unwrap(), b"mine");
}

#[tokio::test]
async fn a_subagents_outage_is_an_error_unless_the_task_is_done_all_the_same() {
    let folder = Folder::with_tasks(&["lost", "recovered"]);
    let eval = Eval::new(folder.suite(), |agent, trial| {
        let helper = Agent::new().with(Subagent::new("helper", "Helps.").model(down()));
        let ask = Reply::call("Agent", json!({"prompt": "Help.", "subagent_type": "helper"}));
        let answer = write("answer", if trial.task == "lost" { "" } else { "42" });
        agent.tool(helper).custom_model(script([ask, answer]))
    });
    let report = eval.sandboxed(false).run().await.unwrap();
    assert_eq!(verdicts(&report), [Error, Passed]);
    assert!(report.attempts()[0].reason.contains("the server is busy"));
}

#[tokio::test]
async fn progress_in_the_first_format_is_taken_up() {
    let folder = Folder::with_tasks(&["a"]);
    let run = async |usd| {
        let eval = folder.eval(|trial| if trial.number == 1 { answers(true) } else { down() });
        let eval = eval.attempts(2).jobs(1).max_cost_usd(usd);
        verdicts(&eval.progress_file(folder.path("progress")).run().await.unwrap())
    };
    assert_eq!(run(1.0).await, [Passed, Error]);
    // The setup is a hash of the agent, which changes with every word of its prompt.
    let written = fs::read_to_string(folder.path("progress")).unwrap();
    let setup = &written.split_once(r#""setup":""#).unwrap().1[..16];
    let fixture = include_str!("../../fixtures/eval-progress-1.jsonl");
    folder.put("progress", fixture.replace("0123456789abcdef", setup));
    assert_eq!(run(0.01).await, [Failed, Skipped]);
}
