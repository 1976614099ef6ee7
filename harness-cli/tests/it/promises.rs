//! What scripts and users' disks may rely on for good.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use crate::support::{World, bash, say};

/// Each command and those below it, and each flag with its value, aliases, choices, default and
/// variable.
fn usage(world: &World) -> BTreeSet<String> {
    let (mut lines, mut commands) = (BTreeSet::new(), vec!["harness".to_owned()]);
    while let Some(start) = commands.pop() {
        let args: Vec<_> = start.split(' ').skip(1).chain(["-h"]).collect();
        let help = world.run(&args).stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let listed = listed.take_while(|line| !line.is_empty());
        // A description may go on in a line that is indented further.
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        commands.extend(names.map(|name| format!("{start} {name}")));

        let mut entry = start.clone();
        for line in help.lines().filter(|line| line.starts_with("  ")).map(str::trim) {
            let name = line.split("  ").next().unwrap();
            if name.starts_with(['-', '<']) || name.starts_with('[') && !name.contains(' ') {
                entry = format!("{start} {name}");
                lines.insert(entry.clone());
            }
            let notes = line.split('[').filter_map(|rest| rest.split_once(']')?.0.split_once(": "));
            for (kind, values) in notes {
                let values = values.split('=').next().unwrap().split(", ");
                lines.extend(values.map(|value| format!("{entry} [{kind}: {value}]")));
            }
        }
    }
    lines
}

#[test]
fn every_command_and_flag_is_as_listed() {
    let listed: BTreeSet<_> =
        include_str!("../fixtures/usage.txt").lines().map(String::from).collect();
    let now = usage(&World::new([]));
    // An argument that may be left out can still be given.
    let is_optional_now = |line: &str| {
        !line.contains(" -") && now.contains(&line.replacen('<', "[", 1).replacen('>', "]", 1))
    };
    let lost: Vec<_> = listed.difference(&now).filter(|line| !is_optional_now(line)).collect();
    assert!(lost.is_empty(), "scripts may rely on {lost:#?}");
    let new: Vec<_> = now.difference(&listed).collect();
    assert!(new.is_empty(), "add to usage.txt, to keep for good: {new:#?}");
}

/// The fixture is a trusted project and its state, after a run that used every tool which keeps
/// any, and then paused inside a subagent. It is written once and never again.
#[test]
fn a_state_folder_of_format_1_goes_on_where_it_was() {
    // State is found by the project's real path, so that is fixed, and test runs take turns at it.
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/home-1");
    let lock = File::open("/tmp").unwrap();
    lock.lock().unwrap();
    let _ = fs::remove_dir_all("/tmp/harness-home-1");
    let scratch =
        tempfile::Builder::new().prefix("harness-home-1").rand_bytes(0).tempdir_in("/tmp");
    let world = World::within(scratch.unwrap(), []);
    let copy = r#"umask 022; cp -R "$0"/. .. && chmod -R u=rwX,go=rX ."#;
    let mut shell = Command::new("sh");
    assert!(
        shell.args(["-c", copy, fixture]).current_dir(world.path("")).status().unwrap().success()
    );

    let sessions = world.run(&["sessions", "--json"]).json();
    assert_eq!(sessions.as_array().unwrap().len(), 1, "{sessions}");
    assert_eq!(world.run(&["approve", "s"]).status, 0);
    world.then([say("Signed."), bash("pwd"), say("Done.")]);
    let result = world.result(&["--resume", "s"]);
    assert_eq!(result["verified"], true, "the check is kept: {result}");
    assert_eq!(
        result["changed_files"],
        json!(["docs/notes.txt", "docs/signed", "new.txt", "notes.txt"])
    );
    assert!(world.last_sent().pop().unwrap().ends_with("/docs"), "Bash's directory is kept");
    assert!(world.read("../hook-ran").is_some(), "the project is still trusted");

    assert_eq!(world.run(&["undo", "s", "--turns", "3"]).status, 0);
    assert_eq!(world.read("notes.txt").as_deref(), Some("first\n"));
    assert!(!world.path("docs").exists() && !world.path("new.txt").exists());

    world.then([say("Hello.")]);
    let mut terminal = crate::conversation::talk(&world, &[]);
    terminal.say("\x1b[A");
    assert_eq!(world.last_sent().iter().filter(|text| *text == "typed\nbefore").count(), 1);
    assert!(world.last_sent().concat().contains("Prices are in cents."), "memory is kept");
}
