//! Undo and redo, from other processes.

use serde_json::json;

use crate::support::{World, bash, say, write};

fn after_two_turns(flags: &[&str]) -> World {
    let world =
        World::new([write("new.txt", "one"), bash("rm old.txt; echo two > new.txt"), say("Done.")]);
    world.put("old.txt", "old");
    let result = world.unchecked(&[&["-p", "Go", "--session-id", "s"], flags].concat());
    let seen = if flags.is_empty() { json!(["new.txt", "old.txt"]) } else { json!(["new.txt"]) };
    assert_eq!(result["changed_files"], seen);
    world
}

fn files(world: &World) -> [Option<String>; 2] {
    ["old.txt", "new.txt"].map(|file| world.read(file))
}

#[test]
fn undo_puts_back_files_and_conversation_and_redo_takes_that_back() {
    let world = after_two_turns(&[]);
    assert!(world.run(&["undo", "s"]).stdout.contains("restored old.txt"));
    assert_eq!(files(&world), [Some("old".into()), Some("one".into())]);
    assert_eq!(world.run(&["redo", "s"]).status, 0);
    assert_eq!(files(&world), [None, Some("two\n".into())]);

    assert_eq!(world.run(&["undo", "s", "--turns", "2"]).status, 0);
    assert_eq!(files(&world), [Some("old".into()), None]);
    world.run(&["undo", "s"]).refused(1, &["turn"]);
    world.then([say("Again.")]);
    world.result(&["--resume", "s", "-p", "Try another way"]);
    assert!(!world.requests().last().unwrap().to_string().contains("new.txt"));
}

#[test]
fn the_users_own_change_is_kept_unless_forced() {
    let world = after_two_turns(&[]);
    world.put("new.txt", "mine");
    world.run(&["undo", "s"]).refused(1, &["new.txt", "--force"]);
    assert_eq!(files(&world), [None, Some("mine".into())]);
    assert_eq!(world.run(&["undo", "s", "--force"]).status, 0);
    assert_eq!(files(&world), [Some("old".into()), Some("one".into())]);
}

#[test]
fn without_snapshots_there_is_nothing_to_undo() {
    let world = after_two_turns(&["--no-undo"]);
    world.run(&["undo", "s"]).refused(1, &["turn"]);
    assert!(!world.path("../state/snapshots").exists());
}

#[test]
fn a_fork_can_undo_after_its_parent_is_deleted_and_deleting_both_leaves_no_content() {
    let world = after_two_turns(&[]);
    world.then([say("Hi.")]);
    world.result(&["--resume", "s", "--fork-session", "--session-id", "fork", "-p", "Hi"]);
    assert_eq!(world.run(&["delete", "s"]).status, 0);
    assert_eq!(world.run(&["undo", "fork"]).status, 0);
    assert_eq!(world.read("old.txt").unwrap(), "old");

    assert_eq!(world.run(&["delete", "fork"]).status, 0);
    let left = std::process::Command::new("find")
        .arg(world.path("../state"))
        .args(["-type", "f", "-size", "+0"])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&left.stdout), "");
}

#[test]
fn changed_files_span_the_resumes_of_one_run() {
    let world = World::new([write("a", ""), write("b", ""), say("Done."), say("Hi.")]);
    world.unchecked(&["-p", "Go", "--session-id", "s", "--max-turns", "1"]);
    assert_eq!(world.unchecked(&["--resume", "s"])["changed_files"], json!(["a", "b"]));
    assert_eq!(world.unchecked(&["--resume", "s", "-p", "Hi"])["changed_files"], json!([]));
}
