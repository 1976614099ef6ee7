//! Servers that hang, die, flood or break the protocol.

use std::time::Duration;

use harness_core::Status;
use harness_tools::__private::{disabled, start_within};
use harness_tools::mcp::State;

use super::*;
use crate::support::{assert_has, until};

async fn skip(seconds: u64) {
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

#[tokio::test]
async fn servers_that_do_not_start_are_named_and_cost_only_themselves() {
    let project = Project::new();
    let servers = Servers::connect([
        Server::stdio("mute", "sleep", ["600"]).start_time(Duration::from_millis(50)),
        Server::stdio("absent", "no-such-program", [""; 0]),
        Server::stdio("crash", "sh", ["-c", "echo no module named db >&2; exit 7"]),
        Server::stdio("endless", "cat", ["/dev/zero"]),
        disabled(Server::stdio("off", "no-such-program", [""; 0]), "asked"),
        fake(&project, "s", json!({})),
    ])
    .await;
    let (outcome, warnings) = run(calling(&servers, [("echo", json!({}))]), "go").await;
    assert_eq!(results(&outcome), ["echo {}"]);
    assert_has(
        &warnings,
        &[
            "\"mute\" is skipped, as it did not answer within 50ms",
            "\"absent\" is skipped, as it cannot be used: cannot start `no-such-program`",
            "\"crash\" is skipped, as it exited (exit code 7); it printed: no module named db",
            "\"endless\" is skipped, as it sent a line of over 16 MiB",
        ],
    );
    assert_eq!(warnings.lines().count(), 4);
    let states: Vec<_> = servers.statuses().iter().map(|status| status.state.to_string()).collect();
    assert_eq!(states, ["failed", "failed", "failed", "failed", "disabled", "connected"]);
}

#[tokio::test]
async fn servers_start_side_by_side() {
    let project = Project::new();
    let waits = |name, other| fake(&project, name, json!({"pid": name, "after": other}));
    let servers = Servers::connect([waits("a", "b"), waits("b", "a")]).await;
    assert!(servers.statuses().iter().all(|status| status.state == State::Connected));
}

#[tokio::test]
async fn a_death_fails_the_call_at_once_and_restarts_are_bounded() {
    let project = Project::new();
    // The helper keeps the dead server's output open.
    let server =
        fake(&project, "s", json!({"helper": true})).restarts(1).env("KEY", "hunter2hunter2");
    let servers = Servers::connect([server]).await;
    let calls = ["die", "echo", "die", "echo"].map(|name| (name, json!({})));
    let (outcome, warnings) = run(calling(&servers, calls), "go").await;
    let results = results(&outcome);
    let death = "\"s\" exited (exit code 3); it printed: out of cheese [hidden]";
    assert_has(&results[0], &[death, "may have had effects"]);
    assert_eq!(results[1], "echo {}");
    assert_has(&results[3], &["no restarts left"]);
    assert_has(&warnings, &[death, "was restarted", "no restarts left"]);
    assert_eq!(project.text("pid").lines().count(), 2);
    assert_eq!(project.text("received").matches("\"die\"").count(), 2);
    assert_eq!(servers.statuses()[0].state, State::Disconnected);

    skip(301).await;
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
}

#[tokio::test]
async fn cancelling_a_run_reaches_the_server_which_stays_up() {
    let (project, servers) = connect(json!({})).await;
    let run = calling(&servers, [("hang", json!({}))]).build().unwrap().run("go");
    let handle = run.handle();
    let cancel = async {
        until(|| has_received(&project, "\"hang\"")).await;
        handle.cancel();
    };
    assert_eq!(tokio::join!(run, cancel).0.unwrap_err().status(), Status::Cancelled);
    until(|| has_received(&project, "notifications/cancelled")).await;
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
    assert_eq!(project.text("pid").lines().count(), 1);
}

#[tokio::test]
async fn a_server_that_hangs_for_good_is_named_and_replaced() {
    let project = Project::new();
    let server = fake(&project, "s", json!({})).call_time(Duration::from_millis(50));
    let servers = Servers::connect([server]).await;
    let (outcome, warnings) = run(calling(&servers, [("wedge", json!({}))]), "go").await;
    assert_has(&results(&outcome)[0], &["was stopped"]);
    assert_has(&warnings, &["\"s\" did not finish mcp__s__wedge in time"]);

    skip(30).await;
    assert_eq!(servers.statuses()[0].problem.as_deref(), Some("it stopped answering"));
    project.wait_for_death_of(&["pid"]).await;
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
}

#[tokio::test]
async fn stray_output_and_floods_are_named_and_cost_nothing() {
    let notification = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;
    for line in ["debug: tick", notification] {
        let (_project, servers) = connect(json!({"banner": "Starting \u{1b}[1mup"})).await;
        let (outcome, warnings) =
            run(calling(&servers, [("flood", json!({"line": line}))]), "go").await;
        assert!(results(&outcome)[0].starts_with("flood {"));
        assert_has(
            &warnings,
            &["not MCP, which is ignored: Starting [1mup", "\"s\" sends a flood"],
        );
    }
}

#[tokio::test]
async fn a_malformed_answer_fails_only_its_call_and_one_with_one_meaning_is_read() {
    let deep = format!(r#"{{"jsonrpc": "2.0", "id": ID, "result": {}}}"#, "[".repeat(500));
    let malformed = [
        r#"{"id": ID}"#,
        r#"{"jsonrpc": "2.0", "id": ID, "error": "plain"}"#,
        r#"{"jsonrpc": "2.0", "id": ID, "result": {"content": [{"type": "text", "text": "\ud83d"}]}}"#,
        r#"{"jsonrpc": "2.0", "id": ID, "result": {"content": "cut sh"#,
        r#"{"result": {"id": 99, "a": undefined}, "jsonrpc": "2.0", "id": ID}"#,
        r#"{"result": {"content": [{"id": 99}, "#,
        r#"{"jsonrpc": "2.0", "id": ID, "result": {"a": 1e999}}"#,
        "{\"jsonrpc\": \"2.0\", \"id\": ID, \"result\": {\"method\": \"a\tb\"}}",
        r#"{'jsonrpc': '2.0', 'id': ID, 'result': {'content': '{"a": 1}'}}"#,
        r#"working {"jsonrpc": "2.0", "id": ID, "result": {"a": nan}}"#,
        &deep,
    ];
    let hi = r#"{"jsonrpc": "2.0", "id": ID, "result": {"content": "hi"}}"#;
    let numbers = r#"{"jsonrpc": "2.0", "id": ID, "result":
        {"content": [], "structuredContent": {"a": ["\"NaN\\", NaN, Infinity, -Infinity]}}}"#;
    let readable = [
        (format!("\u{feff}{hi}\r"), "hi"),
        (format!("[{hi}]"), "hi"),
        (format!(r#"{{"jsonrpc": "2.0", "method": "a"}}{hi} done"#), "hi"),
        (numbers.replace('\n', ""), r#"["\"NaN\\","NaN","Infinity","-Infinity"]"#),
    ];
    for transport in ["stdio", "events", "json"] {
        let project = Project::new();
        let listening = (transport != "stdio")
            .then(|| LoopbackServer::fake(&project, json!({"json": transport == "json"})));
        let remote = listening.as_ref().map(|it| Server::http("s", it.url("mcp")));
        let server = remote.unwrap_or_else(|| fake(&project, "s", json!({})));
        let servers = Servers::connect([server.restarts(0)]).await;
        for line in malformed {
            let error = project.err(tool(&servers, "raw"), json!({"line": line})).await;
            assert_has(&error, &["\"s\"", "malformed"]);
        }
        for (line, text) in &readable {
            let (tool, input) = (tool(&servers, "raw"), json!({"line": line}));
            match transport {
                "json" => assert_has(&project.err(tool, input).await, &["malformed"]),
                _ => assert_has(&project.ok(tool, input).await, &[text]),
            }
        }
        assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
    }
}

#[test]
fn a_call_from_another_runtime_names_an_idle_one_and_outlives_one_that_ended() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (first, second) = (runtime(), runtime());
    let (project, servers) = first.block_on(connect(json!({})));
    let error = second.block_on(project.err(tool(&servers, "echo"), json!({})));
    assert_has(&error, &["another Tokio runtime, which is idle"]);
    drop(first);
    assert_eq!(second.block_on(project.ok(tool(&servers, "echo"), json!({}))), "echo {}");
}

#[tokio::test]
async fn an_answer_past_the_limit_fails_its_call() {
    let (project, servers) = connect(json!({})).await;
    let error = project.err(tool(&servers, "big"), json!({"bytes": 17 << 20})).await;
    assert_has(&error, &["over 16 MiB"]);
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
}

#[tokio::test]
async fn a_broken_list_keeps_what_came_before_it() {
    let (_project, servers) = connect(json!({"cursor": "5"})).await;
    assert_eq!(servers.tools().len(), 10);
    assert_has(&warnings(&servers), &["may lack some of its tools", "one page of a list twice"]);

    let project = Project::new();
    let options =
        json!({"offers": ["tools", "prompts"], "ignores": ["prompts/list"], "cursor": ""});
    let pass_the_deadline = async {
        until(|| has_received(&project, "prompts/list") && has_received(&project, "tools/list"))
            .await;
        until(|| has_received(&project, "\"answered tools/list\"")).await;
        // Each turn of the runtime moves the answer one task nearer.
        for _ in 0..5 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        skip(31).await;
    };
    let (servers, ()) =
        tokio::join!(Servers::connect([fake(&project, "s", options)]), pass_the_deadline);
    assert_eq!(servers.tools().len(), 5);
    assert_has(
        &warnings(&servers),
        &["may lack some of its prompts, as it did not answer within 30s"],
    );
}

#[tokio::test]
async fn a_servers_own_requests_are_answered() {
    let (project, servers) = connect(json!({})).await;
    project.ok(tool(&servers, "pings"), json!({})).await;
    until(|| has_received(&project, r#""id": "p", "result": {}"#)).await;
    until(|| has_received(&project, r#""id": "s", "error": {"code": -32601"#)).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_that_a_launcher_started_outlives_its_owner() {
    for is_closed in [true, false] {
        let project = Project::new();
        let options = json!({"stubborn": true, "helper": true}).to_string();
        let launch = ["-c", "echo $$ > launcher; python3 \"$0\" \"$1\"; sleep 600", FAKE, &options];
        let servers =
            Servers::connect([Server::stdio("s", "sh", launch).dir(project.root())]).await;
        assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
        if is_closed {
            servers.close().await;
            assert_has(&project.err(tool(&servers, "echo"), json!({})).await, &["is closed"]);
        } else {
            drop(servers);
        }
        project.wait_for_death_of(&["launcher", "pid", "helper"]).await;
    }
}

#[tokio::test]
async fn keys_stay_out_of_errors_and_debug() {
    let project = Project::new();
    let server = fake(&project, "s", json!({})).env("KEY", "hunter2hunter2");
    assert_eq!(format!("{server:?}"), r#"Server { name: "s", .. }"#);
    let servers = Servers::connect([server]).await;
    assert_eq!(project.ok(tool(&servers, "env"), json!({"name": "KEY"})).await, "hunter2hunter2");
    let error = project.err(tool(&servers, "refuse"), json!({})).await;
    assert_eq!(error, "the MCP server \"s\" gave an error: no such key [hidden]");
    let failure =
        json!({"isError": true, "content": [{"type": "text", "text": "bad hunter2hunter2"}]});
    assert_eq!(project.err(tool(&servers, "reply"), failure).await, "bad [hidden]");
}

#[tokio::test]
async fn a_start_time_that_was_chosen_stands_even_if_it_is_the_default() {
    let project = Project::new();
    let server = fake(&project, "s", json!({})).start_time(Duration::from_secs(30));
    let servers = Servers::connect([start_within(server, Duration::ZERO)]).await;
    assert!(names(&servers).iter().any(|name| name.ends_with("echo")), "{}", warnings(&servers));
}
