//! Interrupts, kills, and two processes on one session.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{CommandOutput, World, bash, calls, say, wait_until};

/// Starts three calls, and returns while the second runs, with the id of a process of that call.
fn in_second_of_three_calls() -> (World, Child, String) {
    let commands = [
        "echo one >> log",
        "echo two >> log; sleep 300 & echo $! > pid; wait",
        "echo three >> log",
    ];
    let world = World::new([
        calls(commands.map(|command| ("Bash", json!({"command": command})))),
        say("Done."),
    ]);
    let flags = [
        "-p",
        "Go",
        "--session-id",
        "s",
        "--permission-mode",
        "bypassPermissions",
        "--output-format",
        "json",
    ];
    let harness = world.command(&flags).spawn().unwrap();
    wait_until("the second call starts", || {
        world.read("pid").is_some_and(|pid| pid.ends_with('\n'))
    });
    let sleeper = world.read("pid").unwrap().trim().to_owned();
    (world, harness, sleeper)
}

fn is_running(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap();
    state.status.success() && !state.stdout.trim_ascii().starts_with(b"Z")
}

#[test]
fn after_any_signal_children_end_and_each_call_has_a_truthful_result() {
    for (signal, status) in
        [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129), (Signal::KILL, -1)]
    {
        let (world, harness, sleeper) = in_second_of_three_calls();
        kill_process(Pid::from_child(&harness), signal).unwrap();
        let ran = CommandOutput::from(harness.wait_with_output().unwrap());
        assert_eq!(ran.status, status);
        if signal != Signal::KILL {
            assert_eq!(ran.json()["subtype"], "cancelled");
        }
        wait_until("the call's child ends", || !is_running(&sleeper));

        assert_eq!(world.unchecked(&["--resume", "s"])["result"], "Done.");
        assert_eq!(world.read("log").unwrap(), "one\ntwo\n");
        let sent = world.last_sent();
        let [first, second, third] = &sent[sent.len() - 3..] else { unreachable!() };
        assert!(!first.contains("effects"), "{first}");
        assert!(second.contains("may have had effects"), "{second}");
        assert!(third.contains("Not started"), "{third}");
    }
}

#[test]
fn a_session_in_use_is_refused_before_any_request_but_can_be_forked() {
    let (world, mut harness, _) = in_second_of_three_calls();
    let refused = world.result(&["--resume", "s", "-p", "Me too"]);
    assert!(refused["errors"][0].as_str().unwrap().contains("in use"));
    world.run(&["delete", "s"]).refused(1, &["in use"]);
    assert_eq!(world.requests().len(), 1);

    assert_eq!(world.unchecked(&["--resume", "s", "--fork-session"])["result"], "Done.");
    assert_eq!(world.read("log").unwrap(), "one\ntwo\n");
    harness.kill().unwrap();
    harness.wait().unwrap();
}

#[test]
fn under_nohup_a_hang_up_stops_nothing() {
    let world =
        World::new([bash("touch started; until [ -e go ]; do sleep 0.05; done"), say("Done.")]);
    let harness = world.command(&["-p", "Go", "--permission-mode", "bypassPermissions"]);
    let mut nohup = std::process::Command::new("nohup");
    nohup
        .arg(harness.get_program())
        .args(harness.get_args())
        .current_dir(world.path(""))
        .env_clear();
    nohup.envs(harness.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let nohup =
        nohup.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the call starts", || world.read("started").is_some());
    kill_process(Pid::from_child(&nohup), Signal::HUP).unwrap();
    world.put("go", "");
    let ran = CommandOutput::from(nohup.wait_with_output().unwrap());
    assert_eq!((ran.status, ran.stdout.as_str()), (0, "Done.\n"));
}
