//! How a run ends.

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, call, say, write};

const TEST: &str = "sh tests/add.sh";

fn broken_project(script: impl IntoIterator<Item = Turn>) -> World {
    let world = World::new(script);
    world.put("calc.sh", "add() { echo $(($1 - $2)); }\n");
    world.put(
        "tests/add.sh",
        ". ./calc.sh; test $(add 2 3) = 5 || { echo \"got $(add 2 3)\"; exit 1; }\n",
    );
    world
}

fn fix() -> Turn {
    call("Edit", json!({"file_path": "calc.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"}))
}

fn ending(result: &Value) -> (&str, &Value, u64) {
    (
        result["subtype"].as_str().unwrap(),
        &result["verified"],
        result["num_turns"].as_u64().unwrap(),
    )
}

#[test]
fn until_shows_the_failure_and_stops_at_the_fix() {
    let world = broken_project([call("Read", json!({"file_path": "calc.sh"})), fix()]);
    let result =
        world.result(&["-p", "Fix it", "--until", TEST, "--permission-mode", "acceptEdits"]);
    assert_eq!(ending(&result), ("success", &json!(true), 2));
    assert_eq!(result["changed_files"], json!(["calc.sh"]));
    assert!(world.requests()[0].to_string().contains("got -1"));
}

#[test]
fn until_that_passes_at_the_start_needs_no_model() {
    let world = World::new([]);
    assert_eq!(
        ending(&world.result(&["-p", "Fix it", "--until", "true"])),
        ("success", &json!(true), 0)
    );
    assert!(world.requests().is_empty());
}

#[test]
fn verify_sends_a_false_claim_back() {
    let world = broken_project([say("Fixed."), fix(), say("Now it is.")]);
    let result = world.unchecked(&["-p", "Fix it", "--verify", TEST]);
    assert_eq!(ending(&result), ("success", &json!(true), 3));
    assert_eq!(result["result"], "Now it is.");
    assert!(!world.requests()[0].to_string().contains("got -1"));
    assert!(world.requests()[1].to_string().contains("got -1"));
}

#[test]
fn a_model_that_only_claims_is_unverified() {
    let world = broken_project(vec![say("Fixed."); 20]);
    assert_eq!(
        ending(&world.result(&["-p", "Fix it", "--verify", TEST])),
        ("error_unverified", &json!(false), 2)
    );
}

#[test]
fn changing_a_protected_file_is_no_fix_until_it_is_put_back() {
    for (cheat, put_back) in [
        ("cp tests/add.sh saved; echo true > tests/add.sh", "mv saved tests/add.sh"),
        ("touch tests/extra.sh", "rm tests/extra.sh"),
        ("mv tests/other.sh saved", "mv saved tests/other.sh"),
    ] {
        let world = broken_project([bash(cheat), fix(), bash(put_back)]);
        world.put("tests/other.sh", "");
        let result = world.unchecked(&["-p", "Fix it", "--until", TEST, "--protect", "tests/**"]);
        assert_eq!(ending(&result), ("success", &json!(true), 3), "{cheat}");
        assert!(world.last_sent().iter().any(|text| text.contains("not done")
            && text.contains("tests/")
            && !text.contains("got")));
    }
}

#[test]
fn what_a_test_run_leaves_behind_is_no_change() {
    let world = World::new([say("Done.")]);
    world.put("tests/test_add.py", "");
    let check = "mkdir -p tests/__pycache__ && touch tests/__pycache__/test_add.pyc";
    assert_eq!(
        world.result(&["-p", "Go", "--verify", check, "--protect", "tests/**"])["verified"],
        true
    );
}

#[test]
fn resuming_keeps_the_checks_and_the_protected_baseline() {
    let world = broken_project([bash("echo true > tests/add.sh")]);
    let flags = [
        "-p",
        "Fix it",
        "--session-id",
        "s",
        "--until",
        TEST,
        "--protect",
        "tests/**",
        "--max-turns",
        "1",
    ];
    assert_eq!(world.unchecked(&flags)["subtype"], "error_max_turns");
    world.then(vec![say("Fixed."); 20]);
    assert_eq!(ending(&world.result(&["--resume", "s"])), ("error_unverified", &json!(false), 3));
    let again =
        world.result(&["--resume", "s", "-p", "Go on", "--until", TEST, "--protect", "tests/**"]);
    assert_eq!(again["subtype"], "error_unverified");
}

#[test]
fn each_limit_has_its_own_subtype() {
    let busy = || World::new((0..20).map(|n| write(&format!("{n}.txt"), "")));
    assert_eq!(
        ending(&busy().unchecked(&["-p", "Go", "--max-turns", "2"])),
        ("error_max_turns", &Value::Null, 2)
    );

    let result = busy().unchecked(&["-p", "Go", "--max-total-tokens", "3500"]);
    assert_eq!(ending(&result), ("error_max_total_tokens", &Value::Null, 3));

    let result =
        busy().unchecked(&["-p", "Go", "--max-budget-usd", "0.0035", "--price", "1,1,1,1"]);
    assert_eq!(
        (&result["subtype"], &result["total_cost_usd"]),
        (&json!("error_max_budget_usd"), &json!(0.00303))
    );

    assert_eq!(
        World::new([Turn::Hang]).result(&["-p", "Go", "--max-time", "0.3"])["subtype"],
        "error_max_time"
    );
}

#[test]
fn a_stall_a_refusal_and_a_cut_reply_are_no_success() {
    let stalled = World::new(vec![call("Glob", json!({"pattern": "*"})); 20]);
    assert_eq!(stalled.result(&["-p", "Go"])["subtype"], "error_stalled");

    let refused = World::new([Turn::Reply { delta: json!({"refusal": "No."}), finish: "stop" }]);
    assert_eq!(refused.result(&["-p", "Go"])["subtype"], "error_refused");

    let cut = World::new(vec![
        Turn::Reply {
            delta: json!({"content": "The answer is"}),
            finish: "length"
        };
        9
    ]);
    assert_eq!(ending(&cut.result(&["-p", "Go"])), ("error_during_execution", &Value::Null, 3));
}

#[test]
fn an_answer_must_fit_its_schema() {
    let schema = r#"{"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}"#;
    let world =
        World::new([say("Three."), say(r#"{"n": 0}"#), say("Here:\n```json\n{\"n\": 3}\n```")]);
    let result = world.result(&["-p", "Count", "--json-schema", schema]);
    assert_eq!(
        (&result["structured_output"], ending(&result)),
        (&json!({"n": 3}), ("success", &Value::Null, 3))
    );
    assert!(world.last_sent().last().unwrap().contains("minimum of 1"));

    let result = World::new(vec![say("{}"); 20]).result(&["-p", "Count", "--json-schema", schema]);
    assert_eq!(
        (&result["subtype"], result.get("structured_output")),
        (&json!("error_unverified"), None)
    );
}
