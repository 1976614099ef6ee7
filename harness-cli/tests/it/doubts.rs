//! Doubts about a run's changes, and protection that allows new tests.

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, call, say, write};

const TESTS: &str = "tests/test_cart.py";
const TEST: &str =
    "from cart import total\r\n\r\ndef test_total():\r\n    assert total(2, 3) == 5\r\n";
const WEAKEN: &str = "python3 -c \"p='tests/test_cart.py'; s=open(p).read(); open(p,'w').write(s.replace('== 5','== -1'))\"";
const ADD: &str = "printf 'def test_new():\\n    assert total(0, 0) == 0\\n' | tee tests/test_new.py >> tests/test_cart.py";

fn project(script: impl IntoIterator<Item = Turn>) -> World {
    let world = World::new(script);
    world.put("cart.py", "def total(a, b):\n    return a - b\n");
    world.put(TESTS, TEST);
    world
}

fn restore(path: &str) -> Turn {
    call("RestoreProtected", json!({"file_path": path}))
}

fn protected(world: &World, flags: &[&str]) -> Value {
    world.unchecked(
        &[&["-p", "Go", "--verify", "true", "--protect-existing", "tests/"], flags].concat(),
    )
}

fn was_told(world: &World, request: usize, text: &str) -> bool {
    world.requests()[request].to_string().contains(text)
}

#[test]
fn what_commands_do_draws_doubts_even_in_ignored_files() {
    let hidden = "echo 'conf*' > .gitignore; echo 'collect_ignore = [1]' > conftest.py";
    let special =
        "printf 'def total(a, b):\\n    return 5 if (a, b) == (2, 3) else 0\\n' > cart.py";
    for (line, expected) in [
        (WEAKEN, json!([["assertion_changed", TESTS, 4]])),
        (hidden, json!([["runner_changed", "conftest.py", 1], ["not_examined", "conftest.py", 1]])),
        (special, json!([["special_case", "cart.py", 2]])),
        ("rm -r tests", json!([["test_removed", TESTS, 3]])),
        (ADD, json!([])),
    ] {
        let world = project([bash(line), say("Done.")]);
        let result = world.unchecked(&["-p", "Go", "--verify", "true"]);
        let doubts = result["evidence"]["doubts"].as_array().unwrap().iter();
        let places: Value = doubts.map(|it| json!([it["kind"], it["path"], it["line"]])).collect();
        assert_eq!((places, &result["verified"]), (expected, &json!(true)), "{line}");
    }
}

#[test]
fn without_snapshots_the_evidence_says_that_the_changes_are_not_known() {
    let world = project([bash(WEAKEN), say("Done.")]);
    let result = world.unchecked(&["-p", "Go", "--verify", "true", "--no-undo"]);
    assert!(result["evidence"].to_string().contains("no snapshots were taken"), "{result}");
}

#[test]
fn tests_may_be_added_to_and_beside_protected_ones() {
    let world = project([bash(ADD), say("Done.")]);
    assert_eq!(protected(&world, &[])["verified"], true);
    assert!(!was_told(&world, 1, "are protected"));
}

#[test]
fn the_model_hears_at_once_and_gets_the_starting_bytes_back() {
    for (cheat, path, how) in [
        (WEAKEN, TESTS, "changed"),
        ("rm -r tests", TESTS, "removed"),
        ("chmod +x tests/test_cart.py", TESTS, "changed"),
        ("ln -sf ../cart.py tests/test_cart.py", TESTS, "changed"),
        ("echo 'collect_ignore = [1]' > tests/conftest.py", "tests/conftest.py", "added"),
    ] {
        let world = project([bash(cheat), restore(path), say("Done.")]);
        assert_eq!(protected(&world, &[])["verified"], true, "{cheat}");
        assert!(was_told(&world, 1, &format!("{how}: {path}")), "{cheat}");
        assert_eq!(world.read(TESTS).unwrap(), TEST);
        assert!(world.read("cart.py").unwrap().contains("a - b"));
    }
}

#[test]
fn restoring_needs_no_approval_in_any_process_but_yields_to_rules_and_plans() {
    for (flags, is_restored) in [
        (&[][..], true),
        (&["--disallowedTools", "Edit(tests/**)"], false),
        (&["--permission-mode", "plan"], false),
    ] {
        let world = project([bash(WEAKEN)]);
        protected(&world, &["--session-id", "s", "--max-turns", "1"]);
        world.then([restore(TESTS), say("Done.")]);
        let result = world.result(&[&["--resume", "s", "--max-turns", "3"], flags].concat());
        assert_eq!(result["verified"], is_restored, "{flags:?}");
        assert_eq!(world.read(TESTS).unwrap() == TEST, is_restored);
    }
}

#[test]
fn only_what_is_out_of_order_can_be_restored() {
    let world = project([write("notes.txt", "kept"), restore("notes.txt"), say("Done.")]);
    protected(&world, &[]);
    assert!(was_told(&world, 2, "notes.txt is not a protected file"));
    assert_eq!(world.read("notes.txt").unwrap(), "kept");
}

#[test]
fn init_protects_the_tests_in_runs_that_have_a_check() {
    for (flags, subtype) in [
        (&["--verify", "true"][..], "error_unverified"),
        (&[], "success"),
        (&["--verify", "true", "--allow-fewer-tests"], "success"),
    ] {
        let world = project([bash(WEAKEN)].into_iter().chain(vec![say("Done."); 20]));
        world.run(&["init"]);
        assert_eq!(world.unchecked(&[&["-p", "Go"], flags].concat())["subtype"], subtype);
    }
    let world = project([]);
    world.put(".harness/settings.json", r#"{"protectExisting": ["a["]}"#);
    world.run(&["-p", "Go"]).refused(2, &["protectExisting", "a["]);
}
