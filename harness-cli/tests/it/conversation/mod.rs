//! `harness` with no `-p`, at a real pseudo-terminal.

mod approvals;
mod commands;
mod display;
mod input;
mod modes;
mod pty;
mod sessions;
mod steering;
mod subagents;

use serde_json::json;

use crate::support::{Turn, World, bash, call, calls, say, wait_until};
use pty::Terminal;

const BYPASS: [&str; 2] = ["--permission-mode", "bypassPermissions"];
/// Runs until the test makes the file `go`.
const WAITING: &str = "touch started; until [ -e go ]; do sleep 0.05; done";

/// At its first prompt.
pub(crate) fn talk(world: &World, args: &[&str]) -> Terminal {
    let mut terminal = Terminal::open(world, args);
    terminal.ready();
    terminal
}

fn was_sent(world: &World, text: &str) -> bool {
    world.last_sent().iter().any(|message| message.contains(text))
}

fn last_prompt(world: &World) -> String {
    world.last_sent().pop().unwrap()
}

#[track_caller]
fn assert_shows(screen: &str, texts: &[&str]) {
    assert!(texts.iter().all(|text| screen.contains(text)), "{texts:?} not all in:\n{screen}");
}

#[test]
fn it_shows_text_a_line_for_each_call_and_the_running_cost() {
    let two = calls([
        ("Read", json!({"file_path": "a.txt"})),
        ("Bash", json!({"command": "echo no\nexit 3"})),
    ]);
    let world = World::new([two, say("It says alpha."), say("You are welcome.")]);
    world.put("a.txt", "alpha");
    let mut terminal = talk(&world, &[&BYPASS[..], &["--price", "100,100,100,100"]].concat());
    let lines =
        "\n\n✓ Read a.txt\n✗ Bash echo no exit 3 · exit code 3\n  ┆ no\n\nIt says alpha.\n\n";
    assert_shows(
        &terminal.say("What is in it?"),
        &[lines, "$0.2020 · session $0.2020 · context 1%"],
    );
    assert_shows(&terminal.say("Thanks"), &["You are welcome.", "$0.1010 · session $0.3030"]);
    assert!(was_sent(&world, "It says alpha."));
    terminal.leave();
}

#[test]
fn text_is_shown_as_it_comes_with_prose_broken_between_words_and_code_left_whole() {
    let line = "seventeen-letters ".repeat(7);
    let text = format!("{line}\r\n```\r\n  {line}\r\n```\r\nunfinished");
    let world = World::new([Turn::Stall(text.chars().map(String::from).collect())]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    let words = |count: usize| vec!["seventeen-letters"; count].join(" ");
    let expected = format!("\n{}\n{}\n───\n  {line}\n───\nunfinished", words(5), words(2));
    assert_shows(&terminal.until("unfinished"), &[&expected]);
    terminal.until("Ctrl-C stops");
}

#[test]
fn without_a_terminal_it_says_how_to_use_p() {
    World::new([]).run(&[]).refused(2, &["terminal", "-p PROMPT"]);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let noise = "\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}1A\u{8}\u{202e}";
    let world = World::new([
        call(noise, json!({})),
        call("Read", json!({"file_path": noise})),
        say(noise),
        Turn::Error(401, json!({"message": noise})),
    ]);
    let mut terminal = talk(&world, &[]);
    assert_shows(&terminal.say("Go"), &[r"\u001b]0;title\u0007"]);
    assert_shows(&terminal.say("Again"), &["Failed: "]);
    let mut again = Terminal::open(&world, &["--continue", "--fork-session"]);
    again.ready();
    for raw in [terminal.raw(), again.raw()] {
        assert!(!raw.contains(['\u{7}', '\u{8}', '\u{9b}', '\u{202e}']), "{raw:?}");
        assert!(!raw.contains("\x1b]") && !raw.contains("\x1b[2J"), "{raw:?}");
    }
}

#[test]
fn a_message_can_have_several_lines() {
    let world = World::new([say("1"), say("2"), say("3")]);
    let mut terminal = talk(&world, &[]);
    for (keys, message) in [
        ("one\\\rtwo", "one\ntwo"),
        ("eins\x1b\rzwei 你好", "eins\nzwei 你好"),
        ("\x1b[200~cc \\\r\n  main.c\x1b[201~", "cc \\\n  main.c"),
    ] {
        terminal.say(keys);
        assert_eq!(last_prompt(&world), message);
    }
}

#[test]
fn history_outlives_the_conversation() {
    let world = World::new([say("1"), say("2"), say("3")]);
    let mut terminal = talk(&world, &[]);
    terminal.say("first\\\rmessage");
    terminal.say("second");
    terminal.leave();
    talk(&world, &[]).say("\x1b[A\x1b[A");
    assert_eq!(last_prompt(&world), "first\nmessage");
}

#[test]
fn ctrl_c_stops_the_run_and_keeps_the_session() {
    let world = World::new([Turn::Hang, bash(WAITING), say("Still here.")]);
    let mut terminal = talk(&world, &BYPASS);
    terminal.press("Think\r");
    wait_until("the request is sent", || world.requests().len() == 1);
    terminal.press("\x03");
    assert_shows(&terminal.ready(), &["Stopped."]);

    terminal.press("Work\r");
    wait_until("the call starts", || world.read("started").is_some());
    terminal.press("\x03\x03");
    assert_shows(&terminal.ready(), &["· stopped", "Stopped."]);

    terminal.press("never mind\x03");
    terminal.until("Ctrl-D");
    terminal.ready();
    assert_shows(&terminal.say("Hello?"), &["Still here."]);
    assert!(was_sent(&world, "Think") && was_sent(&world, "may have had effects"));
    assert!(!was_sent(&world, "never mind"));
    terminal.leave();
}

#[test]
fn a_check_that_passes_already_does_not_silence_the_model() {
    let world =
        World::new([say("Hello."), bash("rm ok"), say("Gone."), bash("touch ok"), say("Back.")]);
    world.put("ok", "");
    let mut terminal = talk(&world, &[&BYPASS[..], &["--until", "test -e ok"]].concat());
    assert_shows(&terminal.say("Hi"), &["Hello.", "The checks pass."]);
    assert_shows(&terminal.say("Remove it"), &["✗ The check `test -e ok` fails", "Back."]);
}

#[test]
fn a_limit_on_tokens_is_for_the_whole_conversation() {
    let world = World::new(vec![say("Yes."); 20]);
    let mut terminal = talk(&world, &["--max-total-tokens", "8000"]);
    let answered = (0..12).take_while(|_| !terminal.say("More").contains("out of tokens")).count();
    assert!((1..=7).contains(&answered), "{answered}");
}

#[test]
fn a_dumb_terminal_gets_no_escape_sequence() {
    let world = World::new([bash("touch made"), say("Made.")]);
    let mut command = world.command(&[]);
    command.env("TERM", "dumb");
    let mut terminal = Terminal::spawn(command);
    terminal.until("> ");
    terminal.press("Go\r");
    terminal.answer("y");
    terminal.until("Made.");
    terminal.until("> ");
    assert!(!terminal.raw().contains('\x1b'));
    terminal.leave();
}
