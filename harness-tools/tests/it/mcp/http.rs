//! What is particular to servers over HTTP.

use harness_tools::mcp::State;

use super::*;
use crate::support::{assert_has, until};

async fn remote(options: Value) -> (Project, LoopbackServer, Servers) {
    let project = Project::new();
    let listening = LoopbackServer::fake(&project, options);
    let servers = Servers::connect([Server::http("s", listening.url("mcp"))]).await;
    (project, listening, servers)
}

#[tokio::test]
async fn headers_are_sent_and_never_shown() {
    let project = Project::new();
    let listening = LoopbackServer::fake(&project, json!({"key": "Bearer right-key"}));
    let with =
        |name, path, key| Server::http(name, listening.url(path)).header("Authorization", key);
    let servers = Servers::connect([
        with("s", "moved", "Bearer right-key\n"),
        with("wrong", "mcp?token=query-key", "Bearer wrong-key"),
        with("split", "mcp", "Bearer split-key\r\nX-More: 1"),
        Server::http("bare", "example/mcp?token=bare-key"),
    ])
    .await;
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
    let shown = format!("{} {servers:?}", warnings(&servers));
    assert_has(&shown, &["401", "HTTP forbids", "its url must be like"]);
    assert!(!shown.contains("-key"), "{shown}");
    servers.close().await;
    assert!(has_received(&project, "end of session"));
}

#[tokio::test]
async fn a_redirect_does_not_take_the_headers_elsewhere() {
    let (here, there) = (Project::new(), Project::new());
    let other = LoopbackServer::fake(&there, json!({}));
    let first = LoopbackServer::fake(&here, json!({"location": other.url("mcp")}));
    let servers =
        Servers::connect([Server::http("s", first.url("moved")).header("X-Key", "k")]).await;
    assert_has(&warnings(&servers), &["307"]);
    assert!(!there.path("keys").exists());
}

#[tokio::test]
async fn a_death_in_a_call_fails_it_and_is_named() {
    let (_project, _listening, servers) = remote(json!({})).await;
    let calls = [("die", json!({})), ("echo", json!({}))];
    let (outcome, warnings) = run(calling(&servers, calls), "go").await;
    assert_has(&results(&outcome)[0], &["may have had effects"]);
    assert_has(&warnings, &["\"s\" could not be restarted, as it cannot be reached"]);
    assert_eq!(servers.statuses()[0].state, State::Disconnected);
}

#[tokio::test]
async fn a_server_that_forgot_the_session_gets_a_new_one() {
    let (project, _listening, servers) = remote(json!({})).await;
    assert_has(&project.err(tool(&servers, "refuse"), json!({})).await, &["no such key"]);
    assert_eq!(servers.statuses()[0].state, State::Connected);
    project.put("forget", "");
    assert_has(&project.err(tool(&servers, "echo"), json!({})).await, &["no such session"]);
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
}

#[tokio::test]
async fn an_event_past_the_limit_fails_only_its_call() {
    let (project, _listening, servers) = remote(json!({})).await;
    assert_has(&project.err(tool(&servers, "big"), json!({"bytes": 17 << 20})).await, &["\"s\""]);
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
}

#[tokio::test]
async fn giving_up_on_a_call_reaches_the_server() {
    let (project, _listening, servers) = remote(json!({})).await;
    tokio::select! {
        result = project.call(tool(&servers, "hang"), json!({})) => panic!("{result:?}"),
        () = until(|| has_received(&project, "\"hang\"")) => {}
    }
    until(|| has_received(&project, "notifications/cancelled")).await;
}

#[tokio::test]
async fn a_server_with_no_handshake_is_discovered() {
    let (project, _listening, servers) = remote(json!({"modern": true})).await;
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
}
