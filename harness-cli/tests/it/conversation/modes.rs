//! "All edits", the mode's key and command, and plans.

use serde_json::json;

use super::{Terminal, WAITING, assert_shows, last_prompt, talk, was_sent};
use crate::support::{Turn, World, bash, call, say, wait_until, write};

const SHIFT_TAB: &str = "\x1b[Z";
const PLAN: [&str; 2] = ["--permission-mode", "plan"];

fn plan(text: &str) -> Turn {
    call("ExitPlanMode", json!({"plan": text}))
}

#[test]
fn a_refactor_of_four_files_with_a_check_takes_two_approvals() {
    let files = ["a.py", "b.py", "c.py", "d.py"];
    let world = World::new([]);
    files.iter().for_each(|file| world.put(file, "old = 1\n"));
    world.put("test_all.py", "import unittest\nclass T(unittest.TestCase):\n  def test(s): pass\n");
    let check = |flag: &str| bash(&format!("python3 -m unittest {flag} test_all"));
    let edit =
        |file| call("Edit", json!({"file_path": file, "old_string": "old", "new_string": "new"}));
    world.then([check("-q")].into_iter().chain(files.map(edit)).chain([check("-v"), say("Done.")]));
    let mut terminal = talk(&world, &[]);
    terminal.press("Rename it\r");
    let shown = terminal.answer("a");
    assert!(shown.contains("Bash(python3 -m unittest *)") && !shown.contains("[e]"), "{shown}");
    assert_shows(&terminal.answer("e"), &["all edits in this session", "all [e]dits"]);
    assert!(!terminal.ready().contains("Allow?"));
    assert_eq!(files.map(|file| world.read(file).unwrap()), ["new = 1\n"; 4]);
}

#[test]
fn all_edits_covers_the_rest_of_a_patch_and_no_protected_path_command_or_later_session() {
    let patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Add File: b\n+2\n*** End Patch";
    let patch = bash(&format!("apply_patch <<EOF\n{patch}\nEOF"));
    let world = World::new([patch, write(".bashrc", ""), bash("rm a"), say("Done.")]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    terminal.answer("e");
    for asked in ["? Write .bashrc", "│ rm a"] {
        let shown = terminal.answer("n");
        assert!(shown.contains(asked) && !shown.contains("[e]"), "{shown}");
    }
    terminal.ready();
    assert_eq!(world.read("b").unwrap(), "2\n");
    terminal.say("/undo");
    assert_shows(&terminal.say("/mode"), &["acceptEdits mode: "]);
    terminal.say("/clear");
    assert_shows(&terminal.say("/mode"), &["default mode: "]);
}

#[test]
fn shift_tab_switches_the_mode_at_the_prompt_and_keeps_the_draft() {
    let world = World::new([write("a", ""), say("Done.")]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Write");
    for mode in ["acceptEdits", "plan"] {
        terminal.press(SHIFT_TAB);
        terminal.until(&format!("{mode} mode"));
    }
    terminal.press(&SHIFT_TAB.repeat(2));
    assert_shows(&terminal.say(" it"), &["✓ Write a"]);
    assert!(was_sent(&world, "Write it"));
    assert_shows(&terminal.say("/mode bypassPermissions"), &["only at the start"]);
    assert_shows(&terminal.say("/mode nope"), &["use one of default, acceptEdits, plan"]);
    assert_shows(&terminal.say("/mode pl\t"), &["plan mode: "]);
}

#[test]
fn the_key_and_the_command_switch_the_mode_of_a_run_that_is_under_way() {
    for keys in [SHIFT_TAB, "/mode acceptedits\r"] {
        let world = World::new([bash("sh wait.sh"), write("a", ""), say("Done.")]);
        world.put("wait.sh", WAITING);
        let mut terminal = talk(&world, &["--allowedTools", "Bash(sh wait.sh)"]);
        terminal.press("Go\r");
        wait_until("the call starts", || world.read("started").is_some());
        terminal.press(keys);
        terminal.until("s · acceptEdits");
        world.put("go", "");
        assert_shows(&terminal.ready(), &["✓ Write a"]);
    }
}

#[test]
fn plan_mode_ends_in_a_plan_to_approve() {
    let world = World::new([write("a", ""), plan("Write it"), plan("## Steps\n- Write **b**")]);
    world.then([write("b", ""), say("Done.")]);
    let mut terminal = talk(&world, &PLAN);
    terminal.press("Go\r");
    assert_shows(&terminal.answer("n name the file"), &["✗ Write a", "? Plan\n\nWrite it\n"]);
    assert_shows(&terminal.answer("e"), &["? Plan\n\nSteps\n• Write b\n\n  Go ahead?"]);
    assert_shows(&terminal.ready(), &["✓ Write b", "Done."]);
    assert!(was_sent(&world, "Plan mode is on") && was_sent(&world, "name the file"));
    assert_eq!(world.read("a"), None);
    assert_eq!(world.requests()[0]["tools"], world.requests()[4]["tools"]);
}

#[test]
fn a_plan_that_comes_as_an_answer_can_be_approved_or_talked_over() {
    let world = World::new([say("Which?"), say("I will write a."), write("a", ""), say("Done.")]);
    let mut terminal = talk(&world, &PLAN);
    terminal.press("Go\r");
    terminal.answer("no more than a");
    terminal.until("I will write a.");
    assert_eq!(last_prompt(&world), "no more than a");
    terminal.answer("y");
    assert_shows(&terminal.answer("y"), &["? Write a"]);
    terminal.ready();
    assert!(was_sent(&world, "The plan is approved") && was_sent(&world, "Plan mode is over"));
}

#[test]
fn a_session_that_was_left_planning_still_is_unless_a_flag_says_otherwise() {
    let world = World::new([plan("Write a"), say("As you wish.")]);
    let mut terminal = talk(&world, &[]);
    terminal.say("/mode plan");
    terminal.press("Go\r");
    terminal.answer("n");
    terminal.ready();
    terminal.leave();
    let mode = |flags: &[&str]| {
        let mut terminal: Terminal = talk(&world, &[&["--continue"], flags].concat());
        let shown = terminal.say("/mode");
        terminal.leave();
        shown
    };
    assert_shows(&mode(&[]), &["plan mode: "]);
    assert_shows(&mode(&["--permission-mode", "acceptEdits"]), &["acceptEdits mode: "]);
    assert_shows(&mode(&[]), &["default mode: "]);
    world.then([say("Done.")]);
    world.result(&["-p", "Do it", "--continue"]);
    assert!(was_sent(&world, "Plan mode is over"));
}
