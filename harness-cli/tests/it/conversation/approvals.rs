//! What a call that needs approval shows, and what each answer does.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Terminal, WAITING, assert_shows, last_prompt, talk, was_sent};
use crate::support::{Turn, World, bash, call, say, wait_until, write};

fn edit(path: &str, old: &str, new: &str) -> Turn {
    call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

/// What is shown for the script's first call, which is then refused.
fn question(world: &World) -> String {
    world.then([say("Fine.")]);
    let mut terminal = talk(world, &[]);
    terminal.press("Go\r");
    let shown = terminal.answer("n");
    terminal.ready();
    shown
}

#[test]
fn yes_is_for_once_and_no_gives_its_reason() {
    let world = World::new([bash("echo x >> log"), bash("echo x >> log"), say("Fine.")]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    assert_shows(&terminal.answer("y"), &["? Bash\n  │ echo x >> log\n"]);
    for unclear in ["", "yes but not there", "a better idea"] {
        terminal.answer(unclear);
    }
    terminal.answer("No, once is enough");
    assert_shows(&terminal.ready(), &["✗ Bash echo x >> log · you said no: once is enough"]);
    assert_eq!(world.read("log").unwrap(), "x\n");
    assert!(last_prompt(&world).ends_with("denied this call: once is enough"));
}

#[test]
fn an_edit_is_shown_as_the_diff_that_it_will_make() {
    // The tool forgives the wrong indentation, so its input is not what the file would get.
    let world = World::new([edit("a.py", "if x:\n  one()", "if x:\n  two()")]);
    world.put("a.py", "\u{feff}def f():\r\n    if x:\r\n        one()\r\n");
    let diff =
        "? Edit a.py\n  1   def f():\n  2       if x:\n  3 -         one()\n  3 +         two()\n";
    assert_shows(&question(&world), &[diff]);

    world.then([write("new.txt", "a\nb")]);
    assert_shows(&question(&world), &["new.txt (new file)\n  1 + a\n  2 + b\n  (no newline"]);
    assert_eq!(world.read("new.txt"), None);

    world.then([edit("a.py", "absent", "present")]);
    assert_shows(&question(&world), &[r#"│   "new_string": "present""#]);
}

#[test]
fn a_patch_is_shown_change_by_change_and_made_only_when_all_are_approved() {
    let patch = "*** Begin Patch\n*** Update File: a\n@@ g\n-x\n+y\n\
                 *** Update File: b\n*** Move to: c\n*** End Patch";
    let world = World::new([bash(&format!("apply_patch <<EOF\n{patch}\nEOF")), say("Fine.")]);
    world.put("a", "x\ng\nx\n");
    world.put("b", "b\n");
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    assert_shows(&terminal.answer("y"), &["? Edit a\n  1   x\n  2   g\n  3 - x\n  3 + y\n"]);
    assert_shows(&terminal.answer("y"), &["? Write c (moved from b)\n  1 + b\n"]);
    assert_eq!(world.read("a").unwrap(), "x\ng\nx\n");
    assert_shows(&terminal.answer("y"), &["? Write b (deletes the file)\n  1 - b\n"]);
    assert_shows(&terminal.ready(), &["✓ apply_patch a, c, b"]);
    assert_eq!([world.read("b"), world.read("c")], [None, Some("b\n".into())]);
}

#[test]
fn nothing_can_hide_part_of_what_will_run() {
    let world =
        World::new([bash("touch a\r\u{1b}[2Kb\u{202e}c\u{200b}d\u{a0}e\u{e0041}f\u{3164}\tü")]);
    let shown = "touch a<U+000D><U+001B>[2Kb<U+202E>c<U+200B>d<U+00A0>e<U+E0041>f<U+3164><U+0009>ü";
    assert_shows(&question(&world), &[shown]);

    world.then([write("a\u{200d}.txt", "x\r\ny\u{fe0f}\n")]);
    assert_shows(&question(&world), &["a<U+200D>.txt", "+ x<U+000D>\n", "+ y<U+FE0F>\n"]);

    world.then([bash(&format!("touch first{}touch a{}last", "\n".repeat(40), " ".repeat(100)))]);
    assert_shows(&question(&world), &["│ touch first\n", "\n  ↪ ", "last\n", "Scroll up"]);

    world.put("real.txt", "old\n");
    symlink("real.txt", world.path("link.txt")).unwrap();
    world.then([edit("link.txt", "old", "new")]);
    assert_shows(&question(&world), &["which is /", "real.txt\n"]);
}

#[test]
fn keys_typed_before_the_question_do_not_answer_it() {
    let world = World::new([bash("sh wait.sh"), bash("touch made"), say("Fine.")]);
    world.put("wait.sh", WAITING);
    let mut terminal = talk(&world, &["--allowedTools", "Bash(sh wait.sh)"]);
    terminal.press("Go\r");
    wait_until("the first call starts", || world.read("started").is_some());
    terminal.press("y\ra\ry");
    world.put("go", "");
    terminal.answer("");
    terminal.answer("n");
    terminal.ready();
    assert_eq!((world.read("made"), world.requests().len()), (None, 3));
    world.then([say("Pardon?")]);
    terminal.say("");
    assert_eq!(last_prompt(&world), "y\na\ny");
}

#[test]
fn always_holds_at_once_and_for_later_runs_until_it_is_cleared() {
    let calls = [
        bash("touch 'a (1)*' && env FOO=\"x y\" true > out.txt"),
        bash("tr a b <<'END'\nhi\nEND\nmkdir -p \"two\nlines\""),
        write("[odd] name{a,b}.txt", ""),
    ];
    let world = World::new([]);
    let mut terminal = talk(&world, &[]);
    for call in &calls {
        world.then([call.clone(), call.clone(), say("Twice.")]);
        terminal.press("Go\r");
        assert_shows(&terminal.answer("a"), &["always would allow ", "[a]lways"]);
        assert_eq!(terminal.ready().matches('✓').count(), 2);
    }
    assert_shows(&terminal.say("/allowed"), &["Bash(touch "]);

    let denials = |flags: &[&str]| {
        world.then([calls[0].clone(), say("Done.")]);
        world.result(&[&["-p", "Go"], flags].concat())["permission_denials"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!((denials(&[]), denials(&["--bare"])), (0, 1));
    terminal.say("/allowed clear");
    assert_eq!(denials(&[]), 1);
}

#[test]
fn saved_rules_load_and_a_line_that_is_cut_or_newer_allows_nothing() {
    let world = World::new([say("Hello."), bash("touch made"), bash("touch other"), say("Done.")]);
    world.result(&["-p", "Hi", "--session-id", "s"]);
    let file = world.log_of("s").parent().unwrap().with_file_name("allowed.jsonl");
    std::fs::write(file, include_str!("../../fixtures/allowed-1.jsonl")).unwrap();
    world.result(&["-p", "Go"]);
    assert_eq!((world.read("made").is_some(), world.read("other").is_some()), (true, false));
    assert_shows(
        &talk(&world, &[]).say("/allowed"),
        &["\n  Bash(touch made)\n  Edit(notes.md)\n\n"],
    );
}

#[test]
fn always_is_not_offered_where_no_rule_could_hold() {
    let world = World::new([write(".bashrc", "true\n"), say("Fine.")]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    let shown = terminal.answer("a");
    assert!(shown.contains("asked because") && !shown.contains("[a]lways"), "{shown}");
    terminal.answer("n");
    terminal.ready();
    assert_eq!(world.read(".bashrc"), None);
}

#[test]
fn esc_ctrl_c_or_ctrl_d_at_a_question_stops_the_run() {
    for key in ["y\x1b", "y\x03", "y\x04"] {
        let world = World::new([bash("touch made"), say("Still here.")]);
        let mut terminal = talk(&world, &[]);
        terminal.press("Go\r");
        terminal.until("and why: ");
        terminal.press(key);
        assert_shows(&terminal.ready(), &["Stopped."]);
        assert_shows(&terminal.say("Hello?"), &["Still here."]);
        assert_eq!(world.read("made"), None);
    }
}

#[test]
fn the_question_of_trust_comes_before_anything_of_the_projects_runs() {
    let world = World::new(vec![say("Hello."); 5]);
    let hook = |command| json!({"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}});
    world.put(".claude/settings.json", hook("printf x >> ran #\u{200b}").to_string());
    let visit = |answer: Option<&str>| {
        let mut terminal = Terminal::open(&world, &[]);
        let shown = answer.map(|answer| terminal.answer(answer));
        terminal.ready();
        terminal.say("Hi");
        terminal.leave();
        (world.read("ran").unwrap_or_default().len(), shown.unwrap_or_default())
    };
    let (ran, shown) = visit(Some("n"));
    assert_eq!(ran, 0);
    assert_shows(&shown, &[".claude/settings.json", "printf x >> ran #<U+200B>"]);
    assert_eq!([visit(Some("o")).0, visit(Some("y")).0, visit(None).0], [1, 2, 3]);
    world.put(".claude/settings.json", hook("printf yy >> ran").to_string());
    assert_eq!(visit(Some("n")).0, 3);
    assert!(was_sent(&world, "Hi"));
}
