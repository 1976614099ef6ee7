//! `harness sweep`.

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, say, write};

const LITTERED: &str = "def _old():\n    pass\n\ndef run():\n    pass\n";
const MEND: &str = "sed -i 1,3d a.py";
const CLEAN: &str = "def run():\n    pass\n";

fn littered(script: impl IntoIterator<Item = Turn>) -> World {
    let world = World::new(script);
    world.put("a.py", LITTERED);
    world
}

fn fix(world: &World, flags: &[&str]) -> (i32, Value) {
    let fixed = ["sweep", "--fix", "--json", "--permission-mode", "bypassPermissions"];
    let ran = world.run(&[&fixed, flags].concat());
    (ran.status, ran.json())
}

fn insists() -> impl Iterator<Item = Turn> {
    std::iter::repeat_with(|| say("Done.")).take(10)
}

#[test]
fn a_sweep_fails_only_on_what_the_baseline_lacks() {
    let world = littered([]);
    let ran = world.run(&["sweep", "--json"]);
    let message = "nothing uses the private function `_old`; remove it";
    let finding = json!({"kind": "unused", "path": "a.py", "line": 1, "end_line": 2, "message": message, "others": []});
    assert_eq!((ran.status, &ran.json()["findings"]), (1, &json!([finding])));
    assert_eq!(world.run(&["sweep", "--save", "known.json"]).status, 0);

    world.put("a.py", format!("import os\n\n{LITTERED}"));
    assert_eq!(world.run(&["sweep", "--baseline", "known.json"]).status, 0);
    world.put("b.py", "def _new(): pass\n");
    let ran = world.run(&["sweep", "--baseline", "known.json"]);
    assert_eq!(ran.status, 1);
    assert_eq!(ran.stdout, "b.py:1: unused: nothing uses the private function `_new`; remove it\n");
    assert!(world.requests().is_empty());
}

#[test]
fn layers_come_from_the_settings_and_imports_are_json_lines() {
    let world = World::new([]);
    world.put(
        ".harness/settings.json",
        r#"{"guards": {"layers": ["web/**", "none/**", "store/**"]}}"#,
    );
    world.put("web/a.ts", "export type A = 1\n");
    world.put("store/b.ts", "import type { A } from '../web/a'\n");
    let ran = world.run(&["sweep"]);
    assert!(ran.stdout.starts_with("store/b.ts:1: layer: "), "{}", ran.stdout);
    assert!(ran.stderr.contains("none/**"), "{}", ran.stderr);
    let ran = world.run(&["sweep", "--imports"]);
    assert_eq!(
        (ran.status, ran.json()),
        (0, json!({"importer": "store/b.ts", "imported": "web/a.ts"}))
    );
}

#[test]
fn misuse_is_refused() {
    let world = littered([]);
    world.run(&["sweep", "--fix"]).refused(2, &["--verify"]);
    world.run(&["sweep", "--verify", "true"]).refused(2, &["--fix"]);
    world.run(&["sweep", "--baseline", "none.json"]).refused(2, &["none.json"]);
}

#[test]
fn each_finding_has_a_run_of_its_own_and_only_a_verified_fix_is_kept() {
    let world = littered([bash(MEND), say("Done."), bash("echo > b.py; touch stray")]);
    world.then(insists());
    world.put("b.py", LITTERED.replace("_old", "_older"));
    let (status, output) = fix(&world, &["--until", "grep -q run b.py"]);
    assert_eq!(
        (status, &output["fixes"][0]["kept"], &output["fixes"][1]["kept"]),
        (1, &json!(true), &json!(false)),
        "{output}"
    );
    assert_eq!(output["findings"].as_array().unwrap().len(), 1);
    assert_eq!(world.read("a.py").unwrap(), CLEAN);
    assert_eq!(
        (world.read("b.py").unwrap(), world.read("stray")),
        (LITTERED.replace("_old", "_older"), None)
    );
    assert!(!world.requests()[0].to_string().contains("_older"));
}

#[test]
fn a_fix_that_only_hides_its_finding_or_makes_another_is_taken_back() {
    for cheat in [
        "true",
        "echo '# _old' >> a.py",
        "sed -i s/_old/old/ a.py",
        "sed -i s/_old/_other/ a.py",
        "sed -i '1i # @generated' a.py",
        "echo a.py > .gitignore",
        "echo 'def (' >> a.py",
        "sed -i 1,3d a.py; echo '[a](b.md)' > README.md",
    ] {
        let world = littered([bash(cheat)]);
        world.then(insists());
        let (status, output) = fix(&world, &["--verify", "true"]);
        assert_eq!((status, &output["fixes"][0]["kept"]), (1, &json!(false)), "{cheat}");
        assert_eq!(
            (world.read("a.py").unwrap().as_str(), world.read(".gitignore")),
            (LITTERED, None),
            "{cheat}"
        );
    }
}

#[test]
fn a_model_that_fails_or_runs_out_of_time_ends_the_work_and_leaves_nothing() {
    for (last, flags) in
        [(Turn::Error(401, json!({})), &[][..]), (Turn::Hang, &["--max-time", "3"])]
    {
        let world = littered([bash(MEND), last]);
        world.put("b.py", LITTERED.replace("_old", "_older"));
        let (status, output) = fix(&world, &[&["--verify", "true"], flags].concat());
        assert_eq!((status, output["fixes"].as_array().unwrap().len()), (1, 1), "{output}");
        assert_eq!(world.read("a.py").unwrap(), LITTERED);
    }
}

#[test]
fn the_budget_is_for_all_findings_together() {
    let world = World::new([]);
    for name in 'a'..='z' {
        world.put(&format!("{name}.py"), format!("def _old_{name}(): pass\n"));
        world.then([
            write(&format!("{name}2.py"), ""),
            bash(&format!("rm {name}.py")),
            say("Done."),
        ]);
    }
    let (status, output) = fix(&world, &["--verify", "true", "--max-total-tokens", "15000"]);
    assert_eq!((status, &output["fixes"][0]["kept"]), (1, &json!(true)), "{output}");
    assert!(world.requests().len() <= 15, "{}", world.requests().len());
}
