//! `harness report --all`, over sessions that real runs left. It goes by the wording of refusals,
//! so these tests fail when that changes.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, call, say, write};

/// Has the model take `turns` and stop, in a session of this name.
fn session(world: &World, name: &str, flags: &[&str], turns: &[Turn]) -> Value {
    world.then(turns.iter().cloned().chain([say("Done.")]));
    world.result(&[&["-p", "Go", "--session-id", name], flags].concat())
}

fn overview(world: &World) -> Value {
    world.run(&["report", "--all", "--json"]).json()
}

fn troubles(world: &World) -> Vec<Value> {
    overview(world)["troubles"].as_array().unwrap().clone()
}

#[test]
fn the_setting_that_is_printed_ends_the_trouble() {
    let guards = r#"--settings={"guards": {"recommended": true}, "permissions": {"defaultMode": "bypassPermissions"}}"#;
    let formatted = r#"--settings={"guards": {"checkOnStop": "sh rustfmt.sh --check"}, "permissions": {"defaultMode": "acceptEdits"}}"#;
    let read = |path| call("Read", json!({"file_path": path}));
    for (flag, turn, expected) in [
        ("--verbose", bash("cd . && sh -n rustfmt.sh | tail -3"), "No rule allows `Bash(sh -n"),
        ("--verbose", write("a.txt", "a"), "Edits need approval"),
        ("--verbose", read("../notes.txt"), "No rule allows `Read(//"),
        (guards, read("dev.pem"), "secretFiles stops `dev.pem`"),
        (guards, write("sub/Makefile", ""), "configFiles stops `sub/Makefile`"),
        (guards, bash("git stash clear"), "destructiveCommands stops `git stash clear`"),
        (formatted, write("a.rs", ""), "`sh rustfmt.sh --check` fails"),
    ] {
        let world = World::new([]);
        world.put("../notes.txt", "notes");
        world.put("dev.pem", "no key");
        // Git finds no repository here, and looks no further.
        world.put(".git", "");
        world.put("rustfmt.sh", r#"[ "$1" = --check ] || touch tidy; test -e tidy"#);
        for name in ["one", "two"] {
            session(&world, name, &[flag, "--max-turns=2"], std::slice::from_ref(&turn));
        }
        let found = troubles(&world);
        let trouble = found.iter().find(|it| it["what"].as_str().unwrap().starts_with(expected));
        let trouble = trouble.unwrap_or_else(|| panic!("no {expected} in {found:#?}"));
        assert_eq!((&trouble["sessions"], &trouble["latest_session"]), (&json!(2), &json!("two")));
        let setting = trouble["setting"].to_string();
        assert!(world.run(&["report", "--all"]).stdout.contains(&setting));

        world.put(".harness/settings.json", &setting);
        let cured = session(&world, "three", &[flag, "--trust"], &[turn]);
        assert_eq!(
            (&cured["subtype"], &cured["permission_denials"]),
            (&json!("success"), &json!([])),
            "{setting}"
        );
    }
}

#[test]
fn like_troubles_are_counted_as_one_and_ordinary_work_is_not_one() {
    let world = World::new([]);
    let flags = [
        "--permission-mode=bypassPermissions",
        "--disallowedTools=Bash(echo push *)",
        "--verify=test -e ok",
    ];
    for n in 0..3 {
        let _ = fs::remove_file(world.path("ok"));
        let turns = [
            bash(&format!("echo push {n}")),
            bash(&format!("no-such-python {n}.py")),
            bash("false"),
            call("Read", json!({"file_path": format!("src/missing{n}.rs")})),
            call("Browse\u{1b}[2J", json!({})),
            say("It works."),
            bash("touch ok"),
        ];
        session(&world, &format!("s{n}"), &flags, &turns);
    }
    let found = troubles(&world);
    let parts = [
        "Read fails: ",
        "The deny rule `Bash(echo push *)`",
        "which it does not have",
        "`no-such-python`, which is not found",
        "`test -e ok` fails",
    ];
    assert_eq!(found.len(), parts.len(), "{found:#?}");
    for (trouble, part) in found.iter().zip(parts) {
        assert!(
            trouble["what"].as_str().unwrap().contains(part) && trouble["count"] == 3,
            "{trouble}"
        );
    }
    let all = overview(&world);
    let bash = all["tools"].as_array().unwrap().iter().find(|it| it["tool"] == "Bash").unwrap();
    assert_eq!([&bash["calls"], &bash["failed"], &bash["denied"]], [12, 6, 3]);
    assert_eq!(all["endings"], json!({"verified": 3}));
    assert!(!world.run(&["report", "--all"]).stdout.contains('\u{1b}'));
}

#[test]
fn edits_that_break_one_layer_are_one_trouble() {
    let world = World::new([]);
    world.put("web/page.py", "");
    world.put("store/rows.py", "");
    world.put(".harness/settings.json", r#"{"guards": {"layers": ["web/**", "store/**"]}}"#);
    for name in ["a", "b"] {
        let path = format!("store/{name}.py");
        let turns = [write(&path, "import web.page\n"), write(&path, "")];
        session(&world, name, &["--permission-mode=acceptEdits"], &turns);
    }
    let what = troubles(&world)[0]["what"].to_string();
    assert!(what.contains("the layer store/** may not import web/**"), "{what}");
}

#[test]
fn subagents_and_forks_count_once_and_damage_is_named() {
    let world = World::new([]);
    assert_eq!(overview(&world)["sessions"], 0);
    let turns = [call("Agent", json!({"prompt": "Test."})), bash("cargo test a"), say("Denied.")];
    let first = session(&world, "first", &[], &turns);
    session(&world, "fork", &["--resume=first", "--fork-session"], &[bash("cargo test b")]);
    let all = overview(&world);
    assert_eq!(
        [&all["sessions"], &all["subagent_sessions"], &all["troubles"][0]["count"]],
        [2, 1, 2]
    );
    assert_eq!(
        all["troubles"][0]["setting"],
        json!({"permissions": {"allow": ["Bash(cargo test *)"]}})
    );
    assert_eq!(
        (&first["usage"]["output_tokens"], &all["usage"]["output_tokens"]),
        (&json!(40), &json!(60))
    );

    for name in ["holed", "newer"] {
        session(&world, name, &[], &[bash("cargo test c")]);
    }
    let rewrite = |name, change: fn(String) -> String| {
        let log = world.log_of(name);
        fs::write(&log, change(fs::read_to_string(&log).unwrap())).unwrap();
    };
    rewrite("holed", |log| {
        let mut lines: Vec<_> = log.lines().collect();
        lines[2] = "\0\0\0";
        lines.join("\n")
    });
    rewrite("newer", |log| log.replacen(r#""format":1"#, r#""format":99"#, 1));
    fs::write(world.log_of("junk"), [0xc3, 0x28, 0, 7, b'\n'].repeat(99)).unwrap();
    let ran = world.run(&["report", "--all"]);
    assert!(ran.status == 0 && ran.stdout.contains("3 times in 3 sessions"), "{}", ran.stdout);
    for part in ["holed is damaged", "newer was not read", "junk.jsonl has nothing"] {
        assert!(ran.stderr.contains(part), "{}", ran.stderr);
    }
    assert_eq!(world.run(&["report", "first", "--all"]).status, 2);
}
