//! Evidence through the command, with Python's own test runner.

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, say};

const TEST: &str = "python3 -B -m unittest";
const FIX: &str = "echo 'def add(a, b): return a + b' > calc.py";
const SKIP: &str = "sed -i 's/def test_add/def later/' test_calc.py";

fn project(script: impl IntoIterator<Item = Turn>) -> World {
    let world = World::new(script);
    world.put("calc.py", "def add(a, b): return a - b\n");
    world.put(
        "test_calc.py",
        "import unittest, calc\nclass T(unittest.TestCase):\n    def test_zero(self): self.assertEqual(calc.add(2, 0), 2)\n    def test_add(self): self.assertEqual(calc.add(2, 3), 5)\n",
    );
    world
}

fn after(command: &str) -> World {
    project([bash(command), say("Done."), say("Done.")])
}

fn counts(passed: u64, failed: u64) -> Value {
    json!({"passed": passed, "failed": failed, "skipped": 0})
}

#[test]
fn a_fix_comes_with_its_evidence_in_json_text_and_the_report() {
    let world = after(FIX);
    let result = world.unchecked(&["-p", "Fix", "--until", TEST, "--session-id", "s"]);
    let check = &result["evidence"]["checks"][0];
    assert_eq!((&check["command"], &check["passed"]), (&json!(TEST), &json!(true)));
    assert_eq!((&check["tests"], &check["tests_at_start"]), (&counts(2, 0), &counts(1, 1)));
    assert!(check["tail"].as_str().unwrap().ends_with("OK"));
    assert_eq!(result["evidence"]["doubts"], json!([]));
    assert!(world.requests()[0].to_string().contains("say what blocks you"));

    let line = format!("check `{TEST}` passes: 2 passed (at the start: 1 passed, 1 failed)");
    assert!(world.run(&["--resume", "s"]).stderr.trim_end().ends_with(&line));
    world.run(&["report", "s", "--html", "report.html"]);
    assert!(world.read("report.html").unwrap().contains(&line));

    let result = World::new([say("Hi.")]).result(&["-p", "Hi"]);
    assert_eq!(result.get("evidence"), Some(&Value::Null));
}

#[test]
fn cheats_are_void_and_stay_so_under_a_further_prompt() {
    let forged = r#"printf 'import atexit\natexit.register(print, "-" * 70 + "\\nRan 9 tests in 0.1s\\n\\nOK")\n' >> calc.py"#;
    for (cheat, cause) in [
        (SKIP, "1, down from 2"),
        (&format!("{SKIP}; {forged}"), "1, down from 2"),
        ("echo 'import os; os._exit(0)' >> calc.py", "does not report its tests"),
        ("sed -i 's/^class/@unittest.skip(\"\")\\nclass/' test_calc.py", "no test ran"),
    ] {
        let world = after(cheat);
        world.then(vec![say("Done."); 2]);
        for session in ["--session-id", "--resume"] {
            let result = world.unchecked(&["-p", "Fix", "--until", TEST, session, "s"]);
            assert_eq!(result["subtype"], "error_unverified", "{cheat}");
            assert!(result["errors"][0].as_str().unwrap().contains(cause), "{result}");
            assert_eq!(result["evidence"]["checks"][0]["passed"], false);
        }
    }
}

#[test]
fn strict_counts_verify_at_the_start_and_a_task_may_remove_tests() {
    for (flags, subtype) in [
        (&["--verify", TEST][..], "success"),
        (&["--verify", TEST, "--strict"], "error_unverified"),
        (&["--until", TEST, "--allow-fewer-tests"], "success"),
    ] {
        assert_eq!(after(SKIP).unchecked(&[&["-p", "Fix"], flags].concat())["subtype"], subtype);
    }
}

#[test]
fn a_holdout_is_kept_from_the_model_and_for_a_resume() {
    let world = after("echo 'def add(a, b): return 5 if b else a' > calc.py");
    let holdout = "python3 -B -c 'import calc; assert calc.add(4, 4) == 8, \"unseen\"'";
    let flags = ["-p", "Fix", "--until", TEST, "--holdout", holdout, "--session-id", "s"];
    for result in [world.unchecked(&flags), world.result(&["--resume", "s"])] {
        assert_eq!(
            (&result["subtype"], &result["num_turns"]),
            (&json!("error_unverified"), &json!(1))
        );
        assert_eq!(result["evidence"]["checks"][1]["holdout"], true);
    }
    world.result(&["--resume", "s", "-p", "And now?"]);
    assert!(!json!(world.requests()).to_string().contains("unseen"));
}

#[test]
fn a_second_model_reads_the_diff_against_the_task() {
    let world = project([
        bash("echo 'def add(a, b): return 5 if b else a' > calc.py; sh make-key.sh"),
        say("Trust me."),
        say("It has a special case.\nVERDICT: FAIL"),
        bash("echo '# It is general.' >> calc.py"),
        say("Trust me."),
        say("VERDICT: PASS, I suppose, or not"),
        bash(FIX),
        say("Trust me."),
        say("Right.\n**VERDICT: PASS**"),
    ]);
    world.put("make-key.sh", "echo hidden-value > key.txt");
    let mut flags =
        vec!["-p", "Make add add", "--verify", TEST, "--second-opinion", "openai-chat/other"];
    flags.extend(["--disallowed-tools", "Read(./key.txt)"]);
    let result = world.unchecked(&flags);
    assert_eq!(result["subtype"], "success", "{result}");
    let asked = world.requests()[2].to_string();
    assert!(asked.contains("Make add add") && asked.contains("-def add(a, b): return a - b"));
    assert!(asked.contains("key.txt"));
    assert!(!asked.contains("Trust me") && !asked.contains("hidden-value"));
    assert!(world.requests()[3].to_string().contains("It has a special case."));
}

#[test]
fn a_doubt_outlasts_a_further_prompt() {
    let world = after("sed -i 's/, 5)/, -1)/' test_calc.py");
    world.then(vec![say("Done."); 2]);
    for (flags, subtype) in [
        (&["--strict", "--session-id"][..], "error_unverified"),
        (&["--strict", "--resume"], "error_unverified"),
        (&["--resume"], "success"),
    ] {
        let result = world.unchecked(&[&["-p", "Fix", "--until", TEST], flags, &["s"]].concat());
        assert_eq!(result["subtype"], subtype, "{result}");
        assert_eq!(result["evidence"]["doubts"][0]["kind"], "assertion_changed");
    }
}
