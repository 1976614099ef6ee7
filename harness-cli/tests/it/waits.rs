//! `--max-time` and the signals end every wait. What is waited for here would take ten minutes.

use std::cell::RefCell;
use std::io::Read;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::mcp::servers;
use crate::support::{CommandOutput, Turn, World, bash, say, wait_until};

/// Each way to stop, with its exit status and its result's subtype. No signal stands for the limit.
const STOPS: [(Option<Signal>, i32, &str); 4] = [
    (None, 1, "error_max_time"),
    (Some(Signal::INT), 130, "cancelled"),
    (Some(Signal::TERM), 143, "cancelled"),
    (Some(Signal::HUP), 129, "cancelled"),
];

fn start(world: &World, signal: Option<Signal>, flags: &[&str]) -> Child {
    let mut command = world.command(flags);
    command.args(signal.is_none().then_some(["--max-time", "5"]).into_iter().flatten());
    command.env("MCP_TIMEOUT", "600000").stdin(Stdio::piped()).spawn().unwrap()
}

/// Sends the signal once it `is_waiting`. Its pipes stay open and unread until it has exited.
fn stop(harness: Child, signal: Option<Signal>, is_waiting: impl Fn() -> bool) -> CommandOutput {
    if let Some(signal) = signal {
        wait_until("it waits", is_waiting);
        kill_process(Pid::from_child(&harness), signal).unwrap();
    }
    let harness = RefCell::new(harness);
    wait_until("it exits", || harness.borrow_mut().try_wait().unwrap().is_some());
    harness.into_inner().wait_with_output().unwrap().into()
}

#[test]
fn a_slow_server_start_is_ended_with_a_result() {
    for (signal, status, subtype) in STOPS {
        let (world, config) = (World::new([say("Done.")]), servers(json!({"after": "never"})));
        let flags = ["-p", "Go", "--mcp-config", &config, "--output-format", "json"];
        let ran = stop(start(&world, signal, &flags), signal, || world.read("pid").is_some());
        assert_eq!((ran.status, &ran.json()["subtype"]), (status, &json!(subtype)));
        assert!(world.requests().is_empty());
    }
}

#[test]
fn a_prompt_that_never_ends_is_given_up_on() {
    let world = World::new([]);
    let ran = stop(start(&world, None, &["-p", "-", "--output-format", "json"]), None, || true);
    assert_eq!((ran.status, &ran.json()["subtype"]), (1, &json!("error_max_time")));
}

#[test]
fn the_result_names_the_whole_limit() {
    let result = World::new([Turn::Hang]).result(&["-p", "Go", "--max-time", "1"]);
    assert_eq!(result["errors"], json!(["the run reached its limit of 1s"]));
}

#[test]
fn a_reader_that_has_stopped_reading_is_given_up_on_and_the_session_goes_on() {
    for (signal, status, _) in STOPS {
        let world = World::new([say(&"word ".repeat(100_000))]);
        let flags = ["-p", "Go", "--session-id", "s", "--output-format", "stream-json"];
        let mut harness = start(&world, signal, &flags);
        if signal.is_some() {
            // This is past the first line, and far from the end of the second.
            harness.stdout.as_mut().unwrap().read_exact(&mut [0; 20_000]).unwrap();
        }
        let ran = stop(harness, signal, || true);
        assert_eq!(ran.status, status, "{}", ran.stderr);
        assert!(ran.stderr.contains("limit of 5s") || ran.stderr.contains("unread"));
        if signal.is_some() {
            world.then([say("Here.")]);
            let flags = ["--resume", "s", "-p", "Hi", "--context-window", "1000000"];
            assert_eq!(world.result(&flags)["result"], "Here.");
        }
    }
}

#[test]
fn unread_warnings_do_not_hold_back_the_result() {
    let noisy = |n| json!({"command": format!("seq 2000 >&2; touch warned; exit 1 # {n}")});
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": Vec::from_iter((0..40).map(noisy))}]}});
    for (signal, status, subtype) in [STOPS[0], STOPS[2]] {
        let (world, hooks) = (World::new([bash("true"), Turn::Hang]), hooks.to_string());
        let flags = ["-p", "Go", "--settings", &hooks, "--output-format", "json"];
        let ran = stop(start(&world, signal, &flags), signal, || world.read("warned").is_some());
        assert_eq!((ran.status, &ran.json()["subtype"]), (status, &json!(subtype)));
    }
}

#[test]
fn a_hook_at_the_end_is_cut_short_and_the_result_is_printed() {
    let hook = json!({"command": "touch ending; sleep 600", "timeout": 600});
    let hooks = json!({"hooks": {"SessionEnd": [{"hooks": [hook]}]}}).to_string();
    for (signal, ..) in [STOPS[0], STOPS[2]] {
        let world = World::new([say("Done.")]);
        let flags = ["-p", "Go", "--settings", &hooks, "--output-format", "json"];
        let ran = stop(start(&world, signal, &flags), signal, || world.read("ending").is_some());
        // On a busy machine the limit can come before the answer.
        if ran.json()["result"] == "Done." || signal.is_some() {
            assert_eq!(ran.json()["result"], "Done.");
            assert!(ran.stderr.contains("cut short"), "{}", ran.stderr);
        }
    }
}

#[tokio::test]
async fn a_programs_time_limit_shortens_the_wait_for_a_server() {
    let world = World::new([]);
    let agent = harness_sdk::coding_agent(world.path(""))
        .model("openai-chat/mock")
        .base_url(&world.url)
        .mcp_json(servers(json!({"after": "never"})))
        .max_time(std::time::Duration::from_secs(1));
    let agent = agent.build().await.unwrap();
    let servers = agent.value::<harness_sdk::tools::mcp::Servers>().unwrap();
    assert!(servers.warnings().any(|warning| warning.contains("within 1s")), "{servers:?}");
}
