//! Keys during a run.

use super::{BYPASS, Terminal, WAITING, assert_shows, last_prompt, talk, was_sent};
use crate::support::{Turn, World, bash, say, wait_until};

/// In a run whose first call goes on until the file `go` is made.
fn busy(world: &World) -> Terminal {
    let mut terminal = talk(world, &BYPASS);
    terminal.press("Go\r");
    wait_until("the call starts", || world.read("started").is_some());
    terminal
}

#[test]
fn what_is_typed_during_a_run_reaches_its_next_request() {
    let world = World::new([bash(WAITING), say("Changed course.")]);
    let mut terminal = busy(&world);
    terminal.press("use thex\x7f\x1b[D\x1bb that \x17other 名");
    terminal.until("> use the other 名");
    terminal.press("\r");
    terminal.until("after this step: use the other 名");
    world.put("go", "");
    assert_shows(&terminal.ready(), &["\n\n> use the other 名\n\nChanged course."]);
    assert_eq!((world.requests().len(), last_prompt(&world).as_str()), (2, "use the other 名"));
}

#[test]
fn pasted_lines_steer_as_one_message_and_alt_enter_does_not_send() {
    let world = World::new([bash(WAITING), say("Seen.")]);
    let mut terminal = busy(&world);
    terminal.press("one\x1b\r");
    terminal.until("> one⏎");
    terminal.press("two\r// three\r");
    terminal.until("after this step: one two // three");
    world.put("go", "");
    terminal.ready();
    assert_eq!(last_prompt(&world), "one\ntwo\n// three");
}

#[test]
fn esc_stops_the_run_and_what_it_never_got_waits_at_the_prompt() {
    let world = World::new([bash(WAITING), say("Right.")]);
    let mut terminal = busy(&world);
    terminal.press("not that\r");
    terminal.until("after this step: not that");
    terminal.press("\x1b");
    assert_shows(&terminal.ready(), &["· stopped", "Stopped. The session is kept."]);
    assert_eq!(world.requests().len(), 1);
    assert_shows(&terminal.say(", this"), &["Right."]);
    assert!(was_sent(&world, "not that, this"));
    terminal.leave();
}

#[test]
fn esc_keeps_the_part_of_a_reply_that_had_come() {
    let world = World::new([Turn::Stall(vec!["So far **so".into()])]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    terminal.until("So far **so");
    terminal.press("\x1b");
    assert_shows(&terminal.ready(), &["So far **so\n\nStopped."]);
}

#[test]
fn a_command_waits_for_the_runs_end_and_a_shell_line_for_the_prompt() {
    let world = World::new([bash(WAITING), say("First.")]);
    let mut terminal = busy(&world);
    terminal.press("/cost\r");
    terminal.until("next: /cost");
    terminal.press("!touch made\r");
    terminal.until("next: !touch made");
    world.put("go", "");
    assert_shows(&terminal.ready(), &["First.", "> /cost\n", "output   20 tokens"]);
    assert_eq!(world.read("made"), None);
    terminal.say("");
    assert_eq!((world.read("made").is_some(), world.requests().len()), (true, 2));
}

#[test]
fn typed_lines_that_may_be_several_messages_wait_at_the_prompt() {
    let world = World::new([bash(WAITING), say("First.")]);
    let mut terminal = busy(&world);
    terminal.press("/compact\rthen this\r");
    terminal.until("then this");
    world.put("go", "");
    assert_shows(&terminal.ready(), &["First."]);
    assert_eq!(world.requests().len(), 2);
}
