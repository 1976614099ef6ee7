//! The model's questions in a headless run, and `harness answer`.

use serde_json::json;

use crate::support::{Turn, World, call, say};

fn two_questions() -> Turn {
    let options = json!([{"label": "Postgres", "description": "A server"}, {"label": "SQLite"}]);
    let asked = |text| json!({"question": text, "header": "DB", "options": options});
    call("AskUserQuestion", json!({"questions": [asked("In tests?"), asked("Live?")]}))
}

#[test]
fn with_nobody_to_ask_the_tool_is_not_offered() {
    let world = World::new([say("Hi."), say("Hi.")]);
    world.result(&["-p", "Go", "--on-ask", "pause"]);
    world.result(&["-p", "Go", "--tools", "Read,AskUserQuestion"]);
    assert!(!json!(world.requests()).to_string().contains("AskUserQuestion"));
}

#[test]
fn a_run_pauses_for_questions_and_another_process_answers() {
    let world = World::new([two_questions(), two_questions(), say("Done.")]);
    let paused = world.run(&["-p", "Go", "--session-id", "s", "--pause-for-questions"]);
    for part in ["asks: Live?", "1. Postgres: A server", "harness answer s"] {
        assert!(paused.status == 1 && paused.stderr.contains(part), "{}", paused.stderr);
    }
    world.run(&["answer", "s", "2"]).refused(2, &["2 asked, 1 given"]);
    assert_eq!(world.run(&["answer", "s", "2", "what we have"]).status, 0);
    world.run(&["answer", "s", "2"]).refused(1, &["no question"]);

    let again = world.result(&["--resume", "s", "--pause-for-questions"]);
    assert_eq!(again["pending"][0]["tool_name"], "AskUserQuestion");
    let told = world.last_sent().pop().unwrap();
    assert_eq!(told, "The user answered:\nIn tests? -> SQLite\nLive? -> what we have");

    assert_eq!(world.run(&["deny", "s", "--reason", "you choose"]).status, 0);
    assert_eq!(world.result(&["--resume", "s"])["result"], "Done.");
    assert!(world.last_sent().concat().contains("you choose"));
}
