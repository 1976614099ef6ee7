//! `harness eval`.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

/// Two tasks, `a` and `b`: to write 42 to `answer`.
fn with_suite(script: impl IntoIterator<Item = Turn>) -> World {
    let world = World::new(script);
    for task in ["a", "b"] {
        world.put(&format!("suite/{task}/task.json"), r#"{"check": "grep -x 42 answer"}"#);
        world.put(&format!("suite/{task}/prompt.md"), "Write the answer.");
        world.put(&format!("suite/{task}/solution/answer"), "42");
    }
    world
}

fn answers(answers: &[u32]) -> Vec<Turn> {
    answers
        .iter()
        .flat_map(|answer| [bash(&format!("echo {answer} > answer")), say("Done.")])
        .collect()
}

fn eval(world: &World, flags: &[&str]) -> CommandOutput {
    world.run(&[&["eval", "suite", "--jobs", "1"], flags].concat())
}

#[test]
fn a_spoiled_agent_exits_1_against_its_baseline() {
    let world = with_suite(answers(&[42, 42, 42, 42, 42, 41, 42, 41]));
    let good = eval(&world, &["--save", "out/baseline.json", "--price", "10,50,1,12.5"]);
    assert_eq!(good.status, 0, "{}", good.stderr);
    assert!(
        good.stdout.contains("Total     2/2    2.0    4040  $0.0204     60%"),
        "{}",
        good.stdout
    );
    assert_eq!(good.stderr, "harness: [1/2] a #1 passed\nharness: [2/2] b #1 passed\n");

    let against = ["--baseline", "out/baseline.json"];
    assert_eq!(eval(&world, &against).status, 0);
    let results = ["--json", "--junit", "junit.xml", "--transcripts", "talks"];
    let spoiled = eval(&world, &[&against[..], &results].concat());
    assert_eq!((spoiled.status, &spoiled.json()["baseline"]["worse"]), (1, &json!(["b"])));
    assert!(world.read("junit.xml").unwrap().contains("Regression: over 2 tasks"));
    assert!(world.read("talks/b-1.json").unwrap().contains("echo 41"));
    assert_eq!(eval(&world, &[&against[..], &["--margin", "50"]].concat()).status, 0);
    assert!(world.read("answer").is_none());
}

#[test]
fn an_outage_exits_3_and_is_no_regression() {
    let world = with_suite(answers(&[42, 42, 42]));
    eval(&world, &["--save", "baseline.json"]);
    world.then(vec![Turn::Error(503, json!({"message": "down for a while"})); 2]);
    world.then([Turn::Error(402, json!({"message": "no credit"}))]);
    let ran = eval(&world, &["--baseline", "baseline.json"]);
    assert_eq!(ran.status, 3, "{}", ran.stdout);
    for words in ["b #1 error: ", "Not counted: 1 error", "No regression"] {
        assert!(ran.stdout.contains(words), "{}", ran.stdout);
    }
}

#[test]
fn an_interrupted_suite_goes_on_unless_it_is_told_to_start_afresh() {
    for (flags, turns) in [(&[][..], &[42][..]), (&["--fresh"], &[42, 42])] {
        let world = with_suite(answers(&[42]).into_iter().chain([Turn::Hang]));
        let child = world.command(&["eval", "suite", "-j", "1"]).spawn().unwrap();
        wait_until("the second task's request", || world.requests().len() == 3);
        eval(&world, &[]).refused(2, &["in use by another run"]);
        kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        let stopped = CommandOutput::from(child.wait_with_output().unwrap());
        assert!(
            stopped.status == 130 && stopped.stderr.contains("after 1 of 2"),
            "{}",
            stopped.stderr
        );

        world.then(answers(turns));
        let ran = eval(&world, &[flags, &["--json"]].concat());
        assert_eq!((ran.status, &ran.json()["summary"]["passed"]), (0, &json!(2)));
        assert_eq!(world.requests().len(), 3 + 2 * turns.len());
    }
}

#[test]
fn a_recorded_suite_replays_and_a_changed_prompt_shows() {
    let world = with_suite(answers(&[42, 41]));
    world.put("rules.json", r#"{"permissions": {"deny": ["Glob"]}}"#);
    let table = eval(&world, &["--settings", "rules.json", "--record", "tapes"]).stdout;
    assert!(table.contains("1/2") && !world.read("tapes/b-1.json").unwrap().contains("\"Glob\""));
    assert_eq!(eval(&world, &["--settings", "rules.json", "--replay", "tapes"]).stdout, table);

    let tape = world.read("tapes/b-1.json").unwrap();
    world.put("tapes/b-1.json", tape.replace("Write the answer.", "Other words."));
    for _ in 0..2 {
        let ran = eval(&world, &["--settings", "rules.json", "--replay", "tapes"]);
        assert!(ran.status == 3 && !ran.stderr.contains("earlier run"), "{}", ran.stderr);
    }

    let changed =
        eval(&world, &["--replay", "tapes", "--append-system-prompt", "Be kind.", "--json"]);
    let attempt: &Value = &changed.json()["attempts"][0];
    assert!(changed.status == 3 && attempt["reason"].as_str().unwrap().contains("system prompt"));
    assert_eq!(world.requests().len(), 4);
}

#[test]
fn validating_needs_no_model_and_names_the_flaws() {
    let world = with_suite([]);
    let validate = || {
        let mut command = world.command(&["eval", "suite", "--validate"]);
        CommandOutput::from(command.env_remove("HARNESS_MODEL").output().unwrap())
    };
    assert_eq!(validate().status, 0);
    world.put("suite/b/files/answer", "42");
    let ran = validate();
    assert!(ran.status == 1 && ran.stdout.starts_with("b: its check passes"), "{}", ran.stdout);
}

#[test]
fn what_is_wrong_is_named_before_anything_is_spent() {
    let world = with_suite([]);
    world.put("notes.txt", "mine");
    eval(&world, &["--task", "c"]).refused(2, &["\"c\"", "a, b"]);
    eval(&world, &["--baseline", "notes.txt"]).refused(2, &["notes.txt"]);
    eval(&world, &["--junit", "notes.txt/junit.xml"]).refused(2, &["junit.xml"]);
    eval(&world, &["--include", "absent.md"]).refused(2, &["absent.md"]);
    eval(&world, &["--max-budget-usd", "1"]).refused(2, &["--price"]);
    eval(&world, &["--on-ask", "pause"]).refused(2, &["cannot pause"]);
    eval(&world, &["--margin", "5"]).refused(2, &["--baseline"]);
    world.put("suite/b/task.json", r#"{"check": "true", "protects": []}"#);
    eval(&world, &[]).refused(2, &["suite/b/task.json", "protects"]);
    world.run(&["eval", "nowhere"]).refused(2, &["nowhere"]);
    assert!(world.requests().is_empty());
}

#[test]
fn a_provider_that_falls_silent_is_an_error_and_a_slow_command_a_failure() {
    let world = with_suite([call("TodoWrite", json!({"todos": []})), Turn::Hang, bash("sleep 60")]);
    let report = eval(&world, &["--max-time", "4", "--json"]).json();
    let verdicts = [0, 1].map(|at| report["attempts"][at]["verdict"].clone());
    assert_eq!(verdicts, ["error", "failed"], "{report}");
}

#[test]
fn a_fallback_that_answered_is_named() {
    let down = vec![Turn::Error(503, json!({"message": "down"})); 6];
    let world = with_suite(down.into_iter().chain(answers(&[42])));
    let table = eval(&world, &["--task", "a", "--fallback-model", "openai-chat/other"]).stdout;
    assert!(table.contains("openai-chat/other answered in place of openai-chat/mock"), "{table}");
}

#[test]
fn a_baseline_is_not_saved_over_with_a_regression_or_with_nothing() {
    let world = with_suite(answers(&[42, 42, 41, 41]));
    eval(&world, &["--save", "base.json"]);
    let good = world.read("base.json");
    assert_eq!(eval(&world, &["--baseline", "base.json", "--save", "./base.json"]).status, 1);
    let outage = eval(&world, &["--save", "base.json"]);
    assert!(outage.status == 3 && outage.stderr.contains("kept as it was"), "{}", outage.stderr);
    assert_eq!(world.read("base.json"), good);
}
