//! `harness review`.

use std::process::Command;

use serde_json::json;

use crate::support::{Turn, World, say, write};

const FAULTY: &str = "def mean(values):\n    return sum(values) / len(values)\n";

fn changed() -> World {
    let world = World::new([]);
    world.put("stats.py", "def mean(values):\n    return 0\n");
    world.put("notes.py", "# old\n");
    let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm Start";
    let mut shell = Command::new("sh");
    shell.args(["-c", commit]).current_dir(world.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    assert!(shell.status().unwrap().success());
    world.put("stats.py", FAULTY);
    world.put("notes.py", "# new\n");
    world
}

fn finds_and_upholds() -> [Turn; 2] {
    let claim = json!({"line": 2, "quote": "/ len(values)", "category": "bug", "severity": "high", "summary": "Divides by zero."});
    [json!({"findings": [claim]}), json!({"verdicts": [{"claim": 1, "holds": true}]})]
        .map(|it| say(&it.to_string()))
}

#[test]
fn a_dry_run_needs_no_model() {
    let world = changed();
    let output =
        world.command(&["review", "--dry-run"]).env_remove("HARNESS_MODEL").output().unwrap();
    let plan: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        plan["dropped"],
        json!([{"path": "notes.py", "line": 1, "end_line": 1, "reason": "only comments changed"}])
    );
    assert_eq!((&plan["units"][0]["line"], &plan["units"][0]["end_line"]), (&json!(1), &json!(2)));
    assert!(plan["units"][0]["context"].as_str().unwrap().contains("+    return sum"));
    assert!(output.status.success() && world.requests().is_empty());
}

#[test]
fn a_finding_is_shown_once_and_then_dismissed() {
    let world = changed();
    world.then(finds_and_upholds());
    let first = world.run(&["review", "--format", "json"]);
    let id = first.json()["findings"][0]["id"].as_str().unwrap().to_owned();
    let again = world.run(&["review", "--format", "rdjsonl"]);
    assert_eq!((first.status, again.status, &*again.stdout, world.requests().len()), (1, 1, "", 2));
    assert!(
        world.run(&["review", "--all"]).stdout.starts_with(&format!("stats.py:2: high bug [{id}]"))
    );

    assert_eq!(world.run(&["review", "dismiss", &id, "--reason", "never empty"]).status, 0);
    assert_eq!(world.run(&["review", "stats", "--json"]).json()["noisiest"], json!(["bug"]));
    // The feedback's `.gitattributes` is now a part of the change.
    world.then([say(r#"{"findings": []}"#)]);
    let after = world.run(&["review"]);
    assert!(after.status == 0 && after.stdout.contains("1 dismissed"), "{}", after.stdout);
    world.run(&["review", "accept", "ffff"]).refused(2, &["no one finding"]);
}

#[test]
fn an_outage_and_bad_flags_have_statuses_of_their_own() {
    let world = changed();
    world.then([Turn::Error(401, json!({"error": {"message": "bad key"}}))]);
    let ran = world.run(&["review"]);
    assert!(
        ran.status == 3 && ran.stdout.contains("Not reviewed:\n  stats.py:1-2"),
        "{}",
        ran.stdout
    );
    world.run(&["review", "nowhere"]).refused(2, &["names no commit"]);
    world.run(&["review", "--agree", "2"]).refused(2, &["number of finders"]);
    world.run(&["review", "--max-budget-usd", "1"]).refused(2, &["--price"]);
}

#[test]
fn a_run_can_be_held_to_a_review() {
    let world = World::new([write("stats.py", FAULTY), say("Done.")]);
    world.then(finds_and_upholds());
    world.then([write("stats.py", "ZERO = 0\n"), say("Mended."), say(r#"{"findings": []}"#)]);
    let result = world.result(&[
        "-p",
        "Write a mean",
        "--permission-mode",
        "acceptEdits",
        "--review",
        "openai-chat/judge",
    ]);
    assert_eq!(
        (&result["verified"], &result["result"]),
        (&json!(true), &json!("Mended.")),
        "{result}"
    );
    assert_eq!(world.requests()[2]["model"], "judge");
}
