//! `harness mcp`.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{World, call, say};

const GUARDED: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../harness-tools/tests/it/mcp/guarded.py");

#[test]
fn a_trusted_projects_server_works_between_a_login_and_a_logout() {
    let world = World::new([say("Done.")]);
    world.put("options", "{}");
    // It ends with its input.
    let mut python = Command::new("python3");
    python.arg(GUARDED).current_dir(world.path("")).stderr(Stdio::null());
    let mut server = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let entry = json!({"url": format!("http://127.0.0.1:{port}/mcp")});
    world.put(".mcp.json", json!({"mcpServers": {"docs": entry}}).to_string());

    let untrusted = world.run(&["mcp", "login", "docs"]);
    assert!(untrusted.status == 2 && untrusted.stderr.contains("harness trust"));
    world.run(&["trust"]);
    assert!(world.run(&["-p", "Go"]).stderr.contains("run `harness mcp login docs`"));
    assert!(world.run(&["mcp", "list"]).stdout.starts_with("docs: needs login"));

    let mut login = world.command(&["mcp", "login", "docs", "--no-browser"]);
    let mut login = login.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut text) = (BufReader::new(login.stdout.take().unwrap()), String::new());
    output.read_line(&mut text).unwrap();
    let page = Command::new("python3").args([GUARDED, text.trim()]).output().unwrap();
    assert!(page.stdout.starts_with(b"You are logged in"), "{page:?}");
    output.read_to_string(&mut text).unwrap();
    assert!(login.wait().unwrap().success() && text.ends_with("logged in to docs\n"), "{text}");

    assert_eq!(world.run(&["mcp", "list"]).stdout, "docs: connected (2 tools)\n");
    world.then([call("mcp__docs__read", json!({})), say("Done.")]);
    world.result(&["-p", "Go", "--allowedTools", "mcp__docs", "--session-id", "one"]);
    assert_eq!(world.last_sent().pop().unwrap(), "[hidden] may read");
    assert!(!std::fs::read_to_string(world.log_of("one")).unwrap().contains("secret-access"));

    assert_eq!(world.run(&["mcp", "logout", "docs"]).stdout, "logged out of docs\n");
    assert_eq!(world.run(&["mcp", "list", "--json"]).json()[0]["needs_login"], true);
    server.wait().unwrap();
}
