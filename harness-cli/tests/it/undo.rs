//! Undo and redo, from other processes.

use std::process::{Command, Stdio};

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
    let left = Command::new("find")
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

#[test]
fn undo_redo_and_report_default_to_the_latest_session() {
    let world = World::new([write("a", ""), say("Done."), write("b", ""), say("Done.")]);
    for command in ["undo", "redo", "report"] {
        world.run(&[command]).refused(2, &["no sessions"]);
    }
    for id in ["older", "newer"] {
        world.unchecked(&["-p", "Go", "--session-id", id]);
    }
    assert_eq!(world.run(&["report", "--json"]).json()["session_id"], "newer");
    let undone = world.run(&["undo"]);
    assert!(undone.stderr.contains("newer") && undone.stdout.starts_with("removed b\n"));
    assert_eq!(world.run(&["redo"]).stdout, "restored b\n");
}

#[test]
fn an_undo_by_message_says_what_left_and_where_the_files_went() {
    let world = after_two_turns(&[]);
    world.run(&["undo", "s", "--messages", "2"]).refused(1, &["only 1 of your messages"]);
    world.run(&["undo", "--messages", "1", "--turns", "1"]).refused(2, &["--turns"]);
    let said = world.run(&["undo", "--messages", "1"]).stdout;
    assert_eq!(files(&world), [Some("old".into()), None]);
    assert!(said.contains("\"Go\""), "{said}");
    let (_, folder) = said.trim_end().split_once("kept for 30 days in ").unwrap();
    assert_eq!(world.read(&format!("{folder}/new.txt")).unwrap(), "two\n");
}

#[test]
fn commands_that_only_read_take_no_snapshot() {
    let world = World::new([bash("ls; cat a | wc -l"), say("Done.")]);
    world.put("a", "text");
    world.unchecked(&["-p", "Look"]);
    assert!(!world.path("../state/snapshots").exists());
}

#[test]
fn an_interrupted_undo_is_finished_by_itself_or_by_the_next() {
    for signal in ["-INT", "-KILL"] {
        let many = bash("mkdir d; for n in $(seq 1000 1999); do echo $n > d/$n; done");
        let world = World::new([write("first", ""), many, say("Done.")]);
        world.unchecked(&["-p", "Go", "--session-id", "s"]);
        let mut undo = world.command(&["undo", "s"]).stdout(Stdio::null()).spawn().unwrap();
        // The last file goes first.
        while world.path("d/1999").exists() && undo.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        let kill = format!("kill {signal} {}", undo.id());
        if undo.try_wait().unwrap().is_none() {
            Command::new("bash").args(["-c", &kill]).status().unwrap();
        }
        let ended = undo.wait().unwrap();
        if world.path("d").exists() {
            assert!(signal == "-KILL" && !ended.success());
            assert!(world.run(&["undo", "s"]).stdout.contains("cut short"));
        }
        assert!(world.path("first").exists() && !world.path("d").exists());
    }
}
