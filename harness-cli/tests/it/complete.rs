//! `harness complete`.

use serde_json::json;

use crate::support::{World, say};

fn shop() -> World {
    let world = World::new([]);
    world.put("tax.py", "def add_tax(price): ...\n");
    world.put("my:cart.py", "\u{feff}from tax import add_tax\r\né = add_tax(1)\r\n");
    world
}

#[test]
fn a_dry_run_prints_the_prompts_parts_and_needs_no_model() {
    let world = shop();
    let mut command =
        world.command(&["complete", "my:cart.py:2:5", "--dry-run", "--context-chars", "20"]);
    let ran =
        crate::support::CommandOutput::from(command.env_remove("HARNESS_MODEL").output().unwrap());
    let snippets = json!([{"path": "tax.py", "text": "def add_tax(price)\n"}]);
    let prefix = "from tax import add_tax\né = ";
    assert_eq!(
        ran.json(),
        json!({"prefix": prefix, "suffix": "add_tax(1)\n", "snippets": snippets})
    );

    let denied = ["complete", "my:cart.py:2:5", "--dry-run", "--disallowedTools", "Read(tax.py)"];
    assert_eq!(world.run(&denied).json()["snippets"], json!([]));
    let report = world.run(&["complete", "--eval", "--dry-run"]).stdout;
    assert!(report.contains("for 1 of 1 calls"), "{report}");
    assert!(world.requests().is_empty());
}

#[test]
fn it_prints_the_completion_or_says_what_is_wrong() {
    let world = shop();
    world.then([say("<completion>print(é)</completion>")]);
    let ran = world.run(&["complete", "my:cart.py:3:1"]);
    assert_eq!((ran.status, &*ran.stdout, &*ran.stderr), (0, "print(é)\n", ""));

    world.put(".env", "KEY=1");
    world.run(&["complete", ".env:1:1"]).refused(2, &[".env", "secrets"]);
    world.run(&["complete", "tax.py"]).refused(2, &["src/cart.py:12:5"]);
    world.run(&["complete", "tax.py:9:1"]).refused(2, &["no line 9"]);
    world.run(&["complete", "gone.py:1:1"]).refused(2, &["cannot read gone.py"]);
    world.run(&["complete", "tax.py:1:1", "--seed", "1"]).refused(2, &["--seed"]);
    world.run(&["complete", "tax.py:1:1", "--family", "gwen"]).refused(2, &["qwen"]);
    assert_eq!(world.requests().len(), 1);
    world.run(&["complete", "tax.py:1:1"]).refused(1, &["the script has run out"]);
}
