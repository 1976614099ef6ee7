//! Subagents' calls and questions at the terminal.

use serde_json::json;

use super::{Terminal, assert_shows, talk};
use crate::support::{Turn, World, bash, call, calls, say, wait_until, write};

/// Two subagents that each make `work`, at a terminal where both have had that reply.
fn side_by_side(work: Turn) -> (World, Terminal) {
    let two = calls(["Left", "Right"].map(|prompt| ("Agent", json!({"prompt": prompt}))));
    let world =
        World::new([two, work.clone(), work, say("Private."), say("Private."), say("Both.")]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    wait_until("both have been asked", || world.requests().len() == 3);
    (world, terminal)
}

#[test]
fn questions_come_one_at_a_time_and_calls_are_indented_under_their_agent() {
    let (world, mut terminal) = side_by_side(bash("echo x >> log"));
    let first = terminal.answer("y");
    assert_eq!(first.matches("? Bash, for general-purpose\n").count(), 1, "{first}");
    let rest = terminal.answer("n") + &terminal.ready();
    assert_shows(&rest, &["▸ general-purpose Left\n  ", "▸ general-purpose Right\n  "]);
    assert_shows(&rest, &["\n  ✓ Bash echo", "\n  ✗ Bash echo", "\n✓ Agent Left\n", "Both."]);
    assert!(!rest.contains("Private."), "{rest}");
    assert_eq!(world.read("log").unwrap(), "x\n");
}

#[test]
fn always_settles_the_question_that_was_waiting() {
    let (world, mut terminal) = side_by_side(bash("echo x >> log"));
    terminal.answer("a");
    assert_shows(&terminal.ready(), &["Both.", "session 6060 tokens"]);
    assert_eq!(world.read("log").unwrap(), "x\nx\n");
}

#[test]
fn ctrl_c_withdraws_every_question() {
    let (world, mut terminal) = side_by_side(bash("touch made"));
    terminal.until("and why: ");
    terminal.press("\x03");
    let rest = terminal.ready() + &terminal.say("Hello?");
    assert!(!rest.contains("Allow?"), "{rest}");
    assert_eq!(world.read("made"), None);
}

#[test]
fn a_subagents_pending_call_is_asked_about_after_a_resume() {
    let agent = call("Agent", json!({"prompt": "Write it"}));
    let world = World::new([agent, write("a", "x\n"), say("Written."), say("It is done.")]);
    world.result(&["-p", "Go", "--on-ask", "pause"]);
    let mut terminal = Terminal::open(&world, &["--continue"]);
    assert_shows(&terminal.answer("y"), &["? Write a (new file)\n  1 + x\n"]);
    assert_shows(&terminal.ready(), &["\n  ✓ Write a\n", "It is done."]);
}
