//! Going on in an earlier session.

use rustix::process::Signal;
use serde_json::json;

use super::{BYPASS, Terminal, WAITING, assert_shows, talk, was_sent};
use crate::support::{Turn, World, bash, calls, say, wait_until};

#[test]
fn a_resumed_session_shows_where_it_left_off_and_waits() {
    let world = World::new([say("It is 42."), say("Yes.")]);
    world.result(&["-p", "What is it?", "--session-id", "s"]);
    let mut terminal = Terminal::open(&world, &["--resume", "s"]);
    assert_shows(&terminal.ready(), &["> What is it?", "It is 42."]);
    terminal.say("Sure?");
    assert!(was_sent(&world, "It is 42."));
    terminal.leave();
    assert_shows(&Terminal::open(&world, &["--continue"]).ready(), &["> Sure?", "Yes."]);
    assert_eq!(world.requests().len(), 2);
}

#[test]
fn pending_calls_are_asked_about_and_the_run_goes_on_under_its_checks() {
    let touch = |name| ("Write", json!({"file_path": name, "content": "x\n"}));
    let world = World::new([calls([touch("a"), touch("b")]), say("One of two.")]);
    world.result(&["-p", "Go", "--session-id", "s", "--on-ask", "pause", "--verify", "test -e a"]);

    let mut undecided = Terminal::open(&world, &["--resume", "s"]);
    undecided.until("and why: ");
    undecided.press("\x03");
    undecided.ready();
    undecided.leave();

    let mut terminal = Terminal::open(&world, &["--resume", "s"]);
    assert_shows(&terminal.answer("y"), &["? Write a (new file)\n  1 + x\n"]);
    terminal.answer("n not that one");
    assert_shows(&terminal.ready(), &["✓ Write a", "One of two.", "The checks pass."]);
    assert_eq!((world.read("a").is_some(), world.read("b").is_some()), (true, false));
    assert!(was_sent(&world, "not that one"));
}

#[test]
fn a_run_that_the_user_stopped_stays_stopped() {
    let world = World::new([Turn::Hang]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    wait_until("the request is sent", || world.requests().len() == 1);
    terminal.press("\x03");
    terminal.ready();
    terminal.leave();
    talk(&world, &["--continue"]).leave();
    assert_eq!(world.requests().len(), 1);
}

#[test]
fn a_run_that_a_signal_or_a_closed_window_cut_short_goes_on() {
    for closes_window in [false, true] {
        let world = World::new([bash(WAITING), say("Done.")]);
        let mut terminal = talk(&world, &BYPASS);
        terminal.press("Go\r");
        wait_until("the call starts", || world.read("started").is_some());
        if closes_window {
            assert_eq!(terminal.hang_up(), Some(129));
        } else {
            terminal.signal(Signal::TERM);
            assert_eq!(terminal.ended(), 143);
        }
        assert_eq!(world.run(&["sessions", "--json"]).json()[0]["status"], "cancelled");
        assert_shows(&Terminal::open(&world, &["--continue"]).ready(), &["Going on", "Done."]);
    }
}

#[test]
fn a_signal_at_the_prompt_leaves_the_terminal_usable() {
    let mut terminal = talk(&World::new([]), &[]);
    terminal.signal(Signal::TERM);
    terminal.until("\x1b[?2004l");
    assert_eq!(terminal.ended(), 143);
}

#[test]
fn bad_flags_end_it_before_the_first_prompt() {
    let world = World::new([]);
    for flags in [["--resume", "absent"], ["--model", "nobody/x"], ["--max-budget-usd", "1"]] {
        assert_eq!(Terminal::open(&world, &flags).ended(), 2, "{flags:?}");
    }
}
