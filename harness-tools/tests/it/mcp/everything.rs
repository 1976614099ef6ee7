//! Against `@modelcontextprotocol/server-everything`, the protocol's reference server.

use harness_core::message::Block;

use super::*;
use crate::support::{assert_has, until};

const LOOPBACK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/loopback.cjs");

fn script() -> String {
    std::env::var("HARNESS_MCP_EVERYTHING").expect("tests/mcp.sh sets this")
}

fn listen() -> LoopbackServer {
    LoopbackServer::start(Command::new("node").args([
        "--require",
        LOOPBACK,
        &script(),
        "streamableHttp",
    ]))
}

async fn use_all_of(server: Server) {
    let lines = ["Ann", "y", "", "", "", "", "7", "", "joey", "2 3", "3", "", "Dogs", "Done"];
    let server = server.questions(super::questions::user_who_types(&lines).0);
    let (project, servers) = (Project::new(), Servers::connect([server]).await);
    assert_eq!(warnings(&servers), "");
    let ok = |name, input| project.ok(tool(&servers, name), input);
    assert_eq!(ok("echo", json!({"message": "héllo\n世界"})).await, "Echo: héllo\n世界");
    assert_has(&ok("get-sum", json!({"a": 2, "b": 3})).await, &["is 5"]);
    let weather = ok("get-structured-content", json!({"location": "Chicago"})).await;
    assert!(serde_json::from_str::<Value>(&weather).unwrap()["temperature"].is_number());
    let picture = project.output(tool(&servers, "get-tiny-image"), json!({})).await.unwrap();
    assert_eq!(picture.images()[0].media_type(), "image/png");
    assert_has(&ok("get-resource-links", json!({"count": 2})).await, &["[resource demo://"]);
    let refused =
        project.err(tool(&servers, "get-resource-reference"), json!({"resourceId": -1})).await;
    assert_has(&refused, &["Invalid resourceId"]);

    let form = ok("trigger-elicitation-request", json!({})).await;
    assert_has(&form, &["Name: Ann", "Integer: 7", "3.14", "Joey", "Violin", "hero-3", "pet-2"]);
    let page = ok("trigger-url-elicitation", json!({"url": "https://pay.invalid/1"})).await;
    assert_has(&page, &["accept"]);

    let listed = ok("list_resources", json!({})).await;
    assert_has(&listed, &["architecture.md", "{resourceId}"]);
    let first = listed.split(" | ").next().unwrap();
    assert!(ok("read_resource", json!({"uri": first})).await.starts_with("# "));
    assert_has(
        &ok("read_resource", json!({"uri": "demo://resource/dynamic/blob/1"})).await,
        &["Resource 1"],
    );
    let missing = project.err(tool(&servers, "read_resource"), json!({"uri": "demo://none"})).await;
    assert_has(&missing, &["not found"]);

    let agent = calling(&servers, [("echo", json!({"message": "hi"}))]);
    let (outcome, warnings) = run(agent, "/mcp__s__args-prompt \"San Jose\" CA").await;
    assert_eq!(outcome.messages()[0].content(), [Block::text("What's weather in San Jose, CA?")]);
    assert_eq!((results(&outcome), warnings), (vec!["Echo: hi".into()], String::new()));

    let slow = ok("trigger-long-running-operation", json!({"duration": 600, "steps": 6000}));
    let is_progress = |event: harness_core::Event| matches!(event.kind, EventKind::Progress { .. });
    tokio::select! {
        result = slow => panic!("{result}"),
        () = until(|| project.run.take_events().into_iter().any(is_progress)) => {}
    }
    assert_eq!(ok("echo", json!({"message": "still here"})).await, "Echo: still here");
    servers.close().await;
}

#[tokio::test]
#[ignore = "needs the reference server from npm; run tests/mcp.sh"]
async fn over_stdio() {
    use_all_of(Server::stdio("s", "node", [script()])).await;
}

#[tokio::test]
#[ignore = "needs the reference server from npm; run tests/mcp.sh"]
async fn over_http() {
    let listening = listen();
    use_all_of(Server::http("s", listening.url("mcp"))).await;
}

#[tokio::test]
#[ignore = "needs the reference server from npm; run tests/mcp.sh"]
async fn a_call_over_http_fails_when_the_server_is_killed() {
    let (project, listening) = (Project::new(), listen());
    let servers = Servers::connect([Server::http("s", listening.url("mcp"))]).await;
    let input = json!({"duration": 600, "steps": 6000});
    let kill = async {
        let is_progress =
            |event: harness_core::Event| matches!(event.kind, EventKind::Progress { .. });
        until(|| project.run.take_events().into_iter().any(is_progress)).await;
        drop(listening);
    };
    let (error, ()) =
        tokio::join!(project.err(tool(&servers, "trigger-long-running-operation"), input), kill);
    assert_has(&error, &["\"s\"", "may have had effects"]);
}
