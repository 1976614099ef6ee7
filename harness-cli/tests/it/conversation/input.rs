//! `@path`, `!command`, `/diff`, `/resume`, and the model's questions.

use serde_json::json;

use super::{BYPASS, Terminal, WAITING, assert_shows, last_prompt, talk, was_sent};
use crate::support::{Turn, World, bash, call, say, wait_until, write};

#[test]
fn a_file_is_completed_and_attached_under_the_rules() {
    let world = World::new(vec![say("Seen."); 3]);
    world.put("src/deep/购物 cart.py", "TOTAL = 42\n");
    world.put("src/other.py", "OTHER = 1\n");
    world.put("private.txt", "not for the model");
    let mut terminal = talk(&world, &["--disallowedTools", "Read(private.txt)"]);
    assert_shows(&terminal.say("Explain @CART\tplease"), &["✓ Attached src/deep/购物 cart.py"]);
    assert!(was_sent(&world, "TOTAL = 42") && was_sent(&world, "@src/deep/购物\\ cart.py please"));
    terminal.say("And @s\to\t");
    assert!(was_sent(&world, "OTHER = 1"));
    let shown = terminal.say("@private.txt @gone.md for @alice, a@b.md");
    assert_shows(&shown, &["@private.txt is not attached", "@gone.md is not attached"]);
    assert_eq!(shown.matches("not attached").count(), 2);
    assert!(!was_sent(&world, "not for the model"));
}

#[test]
fn a_shell_line_runs_unasked_and_the_model_reads_it_with_the_next_message() {
    let world = World::new([say("Seen."), say("Again.")]);
    let mut terminal = talk(&world, &[]);
    let shown = terminal.say(r"!echo $((6*7)); printf '\033[2J1%%\r\033]9%%' >&2; exit 3");
    assert_shows(&shown, &["\n42\n\\u001b]9%\nexit code 3\n"]);
    assert_shows(&terminal.say("!"), &["the form is !COMMAND"]);
    assert_eq!(world.requests().len(), 0);
    terminal.say("Why?");
    terminal.say("Sure?");
    let sent = world.last_sent().concat();
    assert_eq!(["(exit code 3):\n", "\n42\n"].map(|it| sent.matches(it).count()), [1, 1], "{sent}");

    terminal.press(&format!("!{WAITING}\r"));
    wait_until("it starts", || world.read("started").is_some());
    terminal.press("\x1b");
    assert_shows(&terminal.ready(), &["stopped"]);
}

#[test]
fn diff_shows_all_that_the_session_changed_and_nothing_else() {
    let world = World::new([say("Hi."), write("new.txt", "fresh\n"), say("One.")]);
    world.then([bash("sed -i s/b/B/ a.txt; rm gone.txt; printf '\\0' > blob"), say("Two.")]);
    world.put("a.txt", "a\nb\n");
    world.put("gone.txt", "bye\n");
    let mut terminal = talk(&world, &BYPASS);
    terminal.say("Hi");
    assert_shows(&terminal.say("/diff"), &["has changed no file"]);
    terminal.say("One");
    world.put("mine.txt", "mine\n");
    terminal.say("Two");
    let shown = terminal.say("/diff");
    assert_shows(&shown, &["--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n a\n-b\n+B\n"]);
    assert_shows(&shown, &["+++ /dev/null", "-bye", "+fresh", "blob is not shown"]);
    assert!(!shown.contains("mine"), "{shown}");
    terminal.say("/undo");
    assert!(!terminal.say("/diff").contains("a.txt"));
}

#[test]
fn a_projects_own_diff_command_is_still_its_own() {
    let world = World::new([say("Yes.")]);
    world.put(".claude/commands/diff.md", "Describe the diff.");
    talk(&world, &[]).say("/diff");
    assert_eq!(last_prompt(&world), "Describe the diff.");
}

#[test]
fn resume_lists_the_other_sessions_and_goes_on_in_one() {
    let world = World::new([say("It is **42**."), say("Here."), say("Yes.")]);
    assert_shows(&talk(&world, &[]).say("/resume"), &["no other session"]);
    world.result(&["-p", "What is it?", "--session-id", "old"]);
    let mut terminal = talk(&world, &["--session-id", "new"]);
    terminal.say("Hello");
    assert_shows(&terminal.say("/resume absent"), &["absent"]);
    terminal.press("/resume\r");
    let list = terminal.until("Enter to stay: ");
    assert!(list.contains("m ago What is it?") && !list.contains("2."), "{list}");
    assert_shows(&terminal.say("1"), &["--resume new", "> What is it?", "It is 42."]);
    terminal.say("Sure?");
    assert!(was_sent(&world, "**42**") && !was_sent(&world, "Hello"));
    assert_shows(&terminal.say("/resume new"), &["> Hello"]);
}

fn two_questions() -> Turn {
    let options = json!([{"label": "Red", "description": "warm"}, {"label": "Blue\u{1b}[2J", "description": ""}]);
    let question = |text: &str, several: bool| json!({"question": text, "header": "Colour", "options": options, "multiSelect": several});
    call(
        "AskUserQuestion",
        json!({"questions": [question("Which?", true), question("Why?", false)]}),
    )
}

#[test]
fn the_models_questions_are_answered_by_number_or_in_words() {
    let world = World::new([two_questions(), say("Noted.")]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    let shown = terminal.until("own words: ");
    assert_shows(&shown, &["? Colour: Which?\n  1. Red · warm\n  2. Blue\\u001b[2J\n"]);
    terminal.press("1, 2\r");
    terminal.until("own words: ");
    assert_shows(&terminal.say("我喜x\x7f欢"), &["Noted."]);
    assert_shows(&last_prompt(&world), &["Red", "Blue", "我喜欢"]);
}

#[test]
fn questions_that_a_run_paused_on_are_asked_after_a_resume() {
    let world = World::new([two_questions(), say("Noted.")]);
    world.result(&["-p", "Go", "--pause-for-questions"]);
    let mut terminal = Terminal::open(&world, &["--continue"]);
    for answer in ["1\r", "green\r"] {
        terminal.until("own words: ");
        terminal.press(answer);
    }
    assert_shows(&terminal.ready(), &["Noted."]);
    assert_shows(&last_prompt(&world), &["Red", "green"]);
}
