//! Resuming, forking, listing, deleting and approving.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::{World, bash, call, calls, say};

fn listed(world: &World) -> Vec<Value> {
    world.run(&["sessions", "--json"]).json().as_array().unwrap().clone()
}

#[test]
fn a_resumed_request_starts_with_the_one_before() {
    let world = World::new([bash("mkdir sub && cd sub"), say("One."), bash("pwd"), say("Two.")]);
    let first = world.unchecked(&["-p", "First"]);
    let second = world.unchecked(&["--continue", "-p", "Second"]);
    assert_eq!(first["session_id"], second["session_id"]);
    assert_eq!(
        (&second["usage"]["output_tokens"], &second["session_usage"]["output_tokens"]),
        (&json!(20), &json!(40))
    );
    assert!(world.last_sent().last().unwrap().contains("/sub"));
    for pair in world.requests().windows(2) {
        assert_eq!(pair[0]["tools"], pair[1]["tools"]);
        assert!(
            pair[1]["messages"]
                .as_array()
                .unwrap()
                .starts_with(pair[0]["messages"].as_array().unwrap())
        );
    }
}

#[test]
fn a_fork_leaves_its_parent_alone_and_outlives_it() {
    let long = bash("seq 20000");
    let world = World::new([long, say("One."), say("Two.")]);
    world.unchecked(&["-p", "First", "--session-id", "parent"]);
    let before = fs::read(world.log_of("parent")).unwrap();
    world.result(&[
        "--resume",
        "parent",
        "--fork-session",
        "--session-id",
        "child",
        "-p",
        "Second",
    ]);
    assert_eq!(fs::read(world.log_of("parent")).unwrap(), before);
    let rows = listed(&world);
    assert_eq!(
        (&rows[0]["session_id"], &rows[0]["forked_from"], &rows[1]["prompt"]),
        (&json!("child"), &json!("parent"), &json!("First"))
    );

    assert_eq!(world.run(&["delete", "parent"]).status, 0);
    let left = fs::read_dir(world.log_of("child").parent().unwrap()).unwrap();
    assert!(left.flatten().all(|entry| !entry.file_name().to_string_lossy().contains("parent")));

    let cut = world.last_sent().into_iter().find(|text| text.contains("ReadResult")).unwrap();
    let page = cut.split_once("ReadResult with ").unwrap().1.split_once(']').unwrap().0;
    world.then([call("ReadResult", serde_json::from_str(page).unwrap()), say("Read.")]);
    world.result(&["--resume", "child", "-p", "Read the middle"]);
    assert!(world.last_sent().last().unwrap().contains("\n5000\n"));
}

#[test]
fn sessions_belong_to_their_folder() {
    let world = World::new([say("One.")]);
    world.result(&["-p", "First"]);
    world.put("../elsewhere/file", "");
    let elsewhere = world
        .command(&["sessions", "--json"])
        .current_dir(world.path("../elsewhere"))
        .output()
        .unwrap();
    assert_eq!((elsewhere.stdout.as_slice(), listed(&world).len()), (&b"[]\n"[..], 1));
}

#[test]
fn paused_calls_are_approved_edited_or_denied_once_by_other_processes() {
    let append = |word: &str| json!({"command": format!("echo {word} >> log")});
    let world = World::new([
        calls([("Bash", append("one")), ("Bash", append("two")), ("Bash", append("three"))]),
        say("Done."),
    ]);
    let paused = world.result(&["-p", "Go", "--session-id", "s", "--on-ask", "pause"]);
    assert_eq!(
        (&paused["subtype"], &paused["pending"][1]["tool_input"]),
        (&json!("awaiting_approval"), &append("two"))
    );
    assert_eq!(listed(&world)[0]["pending"], paused["pending"]);
    assert_eq!(world.result(&["--resume", "s"])["pending"], paused["pending"]);

    world.run(&["approve", "s", "--input", "{}"]).refused(2, &["--call"]);
    world.run(&["approve", "s", "--call", "c9"]).refused(1, &["c9"]);
    assert_eq!(
        world
            .run(&["approve", "s", "--call", "c1", "--input", &append("edited").to_string()])
            .status,
        0
    );
    assert_eq!(world.run(&["deny", "s", "--call", "c2", "--reason", "not that"]).status, 0);
    world.run(&["approve", "s", "--call", "c2"]).refused(1, &["already answered"]);
    // The second call must wait for the first.
    assert_eq!(world.result(&["--resume", "s"])["pending"].as_array().unwrap().len(), 1);
    assert_eq!(world.read("log"), None);

    assert_eq!(world.run(&["approve", "s"]).status, 0);
    world.run(&["deny", "s"]).refused(1, &["no call"]);
    let result = world.result(&["--resume", "s"]);
    assert_eq!((&result["result"], &result["num_turns"]), (&json!("Done."), &json!(2)));
    assert_eq!(world.read("log").unwrap(), "one\nedited\n");
    assert!(world.last_sent().iter().any(|text| text.contains("not that")));
}

#[test]
fn a_session_can_be_compacted_by_hand() {
    let world = World::new((0..3).map(|n| bash(&format!("seq {n} 2000"))).chain([
        say("Done."),
        say("It counted."),
        say("Yes."),
    ]));
    world.unchecked(&["-p", "Count", "--session-id", "s"]);
    let ran = world.run(&["--resume", "s", "--compact", "Keep the totals."]);
    assert!(ran.status == 0 && ran.stderr.contains("compacted"), "{}", ran.stderr);
    assert!(world.last_sent().last().unwrap().contains("Keep the totals."));
    world.result(&["--resume", "s", "-p", "All done?"]);
    assert!(world.last_sent().iter().any(|text| text.ends_with("It counted.")));
}

#[test]
fn a_torn_log_is_resumed_with_a_warning() {
    let world = World::new([say("One."), say("Two.")]);
    world.result(&["-p", "First", "--session-id", "s"]);
    fs::OpenOptions::new()
        .append(true)
        .open(world.log_of("s"))
        .unwrap()
        .write_all(br#"{"position":99,"ent"#)
        .unwrap();
    let ran = world.run(&["--resume", "s", "-p", "Second"]);
    assert_eq!((ran.status, ran.stdout.as_str()), (0, "Two.\n"));
    assert!(ran.stderr.contains("damaged"), "{}", ran.stderr);
    assert!(world.last_sent().contains(&"One.".to_owned()));
}

#[test]
fn a_newer_log_is_refused_and_left_as_it_is() {
    let world = World::new([say("One.")]);
    world.result(&["-p", "First", "--session-id", "s"]);
    let newer = fs::read_to_string(world.log_of("s")).unwrap().replacen(
        r#""format":1"#,
        r#""format":2"#,
        1,
    );
    fs::write(world.log_of("s"), &newer).unwrap();
    world.run(&["--resume", "s", "-p", "Second"]).refused(1, &["format 2", "upgrade"]);
    assert_eq!(fs::read_to_string(world.log_of("s")).unwrap(), newer);
}

#[test]
fn a_log_that_cannot_be_used_is_listed_and_no_earlier_one_is_continued_in_its_place() {
    let world = World::new([say("One."), say("Two.")]);
    world.result(&["-p", "First", "--session-id", "earlier"]);
    world.result(&["-p", "Second", "--session-id", "latest"]);
    let log = fs::read_to_string(world.log_of("latest")).unwrap();
    let utf16 = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, cause) in [
        (log.replacen(r#""format":1"#, r#""format":2"#, 1).into_bytes(), "format 2"),
        (br#"{"format":3,"session":{}}"#.to_vec(), "format 3"),
        (log.replace('{', "{\n  ").into_bytes(), "jq -c"),
        (utf16, "UTF-16"),
    ] {
        fs::write(world.log_of("latest"), content).unwrap();
        world.run(&["--continue", "-p", "Third"]).refused(1, &["latest", cause]);
        let listed = world.run(&["sessions", "--json"]);
        assert!(listed.stderr.contains(cause), "{}", listed.stderr);
        let statuses = [0, 1].map(|row| listed.json()[row]["status"].take());
        assert_eq!(statuses, ["unreadable", "success"]);
    }
    assert_eq!(world.requests().len(), 2);
}

#[test]
fn a_full_disk_stops_the_run_before_an_unlogged_effect() {
    // A limit on file size gives the writer the same short write and error.
    let padding = "#".repeat(60_000);
    let world =
        World::new([bash("touch first"), bash(&format!("touch second {padding}")), say("Done.")]);
    let harness =
        world.command(&["-p", "Go", "--session-id", "s", "--permission-mode", "bypassPermissions"]);
    let mut limited = std::process::Command::new("bash");
    limited
        .args(["-c", r#"trap '' XFSZ; ulimit -f 100; exec "$@""#, "-"])
        .arg(harness.get_program())
        .args(harness.get_args());
    limited
        .envs(harness.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .current_dir(world.path(""));
    crate::support::CommandOutput::from(limited.output().unwrap())
        .refused(1, &["session store failed"]);
    assert_eq!((world.path("first").exists(), world.path("second").exists()), (true, false));
    assert_eq!(world.unchecked(&["--resume", "s"])["result"], "Done.");
}
