//! MCP servers from flags and from a project's files.

use serde_json::{Value, json};

use crate::support::{World, call, say, write};

const SERVER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../harness-tools/tests/it/mcp/server.py");

/// An `.mcp.json` with one server, `fake`, which writes the file `pid` when it starts.
pub(crate) fn servers(options: Value) -> String {
    json!({"mcpServers": {"fake": entry(options)}}).to_string()
}

fn entry(options: Value) -> Value {
    json!({"command": "python3", "args": [SERVER, options.to_string()]})
}

/// The first line of a streamed run, and its warnings.
fn init(world: &World, flags: &[&str]) -> (Value, String) {
    world.then([say("Done.")]);
    let ran = world.run(&[&["-p", "Go", "--output-format", "stream-json"], flags].concat());
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    (serde_json::from_str(ran.stdout.lines().next().unwrap()).unwrap(), ran.stderr)
}

#[test]
fn a_servers_tool_needs_permission_and_the_server_is_closed_at_the_end() {
    let echo = || [call("mcp__fake__echo", json!({"a": 1})), say("Done.")];
    let world = World::new(echo());
    world.put("servers.json", format!("\u{feff}// Ours\r\n{}\r\n", servers(json!({}))));
    let flags = ["-p", "Go", "--mcp-config", "servers.json"];
    assert_eq!(world.result(&flags)["permission_denials"][0]["tool_name"], "mcp__fake__echo");

    world.then(echo());
    world.result(&[&flags[..], &["--allowedTools", "mcp__fake"]].concat());
    assert_eq!(world.last_sent().pop().unwrap(), r#"echo {"a": 1}"#);
    assert!(world.read("received").unwrap().ends_with("end of input\n"));
}

#[test]
fn a_projects_servers_start_only_while_it_and_their_scripts_are_as_trusted() {
    let world = World::new([]);
    world.put("tools/server.py", std::fs::read(SERVER).unwrap());
    let entry = json!({"command": "python3", "args": ["${CLAUDE_PROJECT_DIR}/tools/server.py"]});
    let remote = json!({"url": "http://127.0.0.1:1/mcp?key=hunter22", "disabled": true});
    world.put(".mcp.json", json!({"mcpServers": {"own": entry, "remote": remote}}).to_string());
    world.put(".claude/settings.json", r#"{"enableAllProjectMcpServers": true}"#);
    let (first, warnings) = init(&world, &[]);
    assert_eq!((&first["mcp_servers"], world.read("pid")), (&json!([]), None));
    assert!(warnings.contains("the MCP server own `python3 ") && !warnings.contains("hunter22"));

    world.run(&["trust"]);
    assert_eq!(
        init(&world, &[]).0["mcp_servers"][0],
        json!({"name": "own", "status": "connected"})
    );
    world.then([write("tools/other.txt", ""), write("tools/server.py", ""), say("Done.")]);
    let denials =
        &world.result(&["-p", "Go", "--permission-mode", "acceptEdits"])["permission_denials"];
    assert_eq!(denials[0]["tool_input"]["file_path"], "tools/server.py");

    world.put("tools/server.py", world.read("tools/server.py").unwrap() + "# changed\n");
    let (first, warnings) = init(&world, &[]);
    assert!(first["mcp_servers"] == json!([]) && warnings.contains("changed since"), "{warnings}");
}

#[test]
fn settings_and_deny_rules_choose_among_servers_and_a_dead_one_costs_only_itself() {
    let world = World::new([]);
    let named = |name: &str| entry(json!({"pid": name}));
    let dead = json!({"command": "no-such-program-here"});
    let all =
        json!({"a": named("a"), "b": named("b"), "c": named("c"), "d": named("d"), "e": dead});
    world.put(".mcp.json", all.to_string());
    let choice =
        json!({"enabledMcpjsonServers": ["a", "b", "c", "e"], "disabledMcpjsonServers": ["b"]});
    world.put(".harness/settings.json", choice.to_string());
    let flags = ["--trust", "--disallowedTools", "mcp__c", "--tools", "Read,mcp__a__echo,mcp__e"];
    let (first, warnings) = init(&world, &flags);
    let statuses = first["mcp_servers"].as_array().unwrap().iter().map(|server| &server["status"]);
    assert_eq!(
        Vec::from_iter(statuses),
        ["connected", "disabled", "disabled", "disabled", "failed"]
    );
    assert_eq!(
        ["a", "b", "c", "d"].map(|pid| world.read(pid).is_some()),
        [true, false, false, false]
    );
    assert_eq!(first["tools"], json!(["Read", "mcp__a__echo"]));
    assert!(warnings.lines().count() == 1 && warnings.contains("\"e\""), "{warnings}");
}

#[test]
fn a_broken_file_is_an_error_if_it_was_named_and_otherwise_a_warning() {
    let world = World::new([]);
    world.put(".mcp.json", "{\"mcpServers\": ");
    assert!(init(&world, &["--trust"]).1.contains(".mcp.json is not JSON"));
    world.run(&["-p", "Go", "--mcp-config", ".mcp.json"]).refused(2, &[".mcp.json", "not JSON"]);
    world.run(&["-p", "Go", "--mcp-config", "absent.json"]).refused(2, &["does not exist"]);
    let entry = r#"{"command": "x"}"#;
    world.run(&["-p", "Go", "--mcp-config", entry]).refused(2, &["does not list servers"]);
}

#[test]
fn a_plugins_server_has_its_name_and_its_root() {
    let world = World::new([]);
    world.put("../kit/server.py", std::fs::read(SERVER).unwrap());
    let entry = json!({"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]});
    world.put("../kit/.mcp.json", json!({"db": entry}).to_string());
    let tools = init(&world, &["--plugin-dir", "../kit"]).0["tools"].to_string();
    assert!(tools.contains("\"mcp__plugin_kit_db__echo\""), "{tools}");
}

#[test]
fn a_servers_prompt_cannot_start_a_skill() {
    let world = World::new([say("Done.")]);
    world.put(".claude/commands/ship.md", "Ship it.");
    let config = servers(json!({"offers": ["prompts"], "says": "/ship"}));
    world.result(&["-p", "/mcp__fake__fix_it x", "--mcp-config", &config]);
    assert_eq!(world.last_sent().pop().unwrap(), "/ship");
}

#[test]
fn two_hundred_tools_add_under_a_thousand_tokens_and_one_is_found_and_called() {
    let tool = |number| {
        let schema = json!({"type": "object", "properties": {"id": {"type": "string"}}});
        let description = format!("Looks up a record in the table t{number}, by its key.");
        json!({"name": format!("table_{number}"), "description": description, "inputSchema": schema})
    };
    let config = servers(json!({"tools": Vec::from_iter((0..200).map(tool))}));
    let world = World::new([
        call("ToolSearch", json!({"query": "t137"})),
        call("CallTool", json!({"name": "mcp__fake__table_137", "input": {"id": "k"}})),
        say("Done."),
    ]);
    world.result(&["-p", "Go", "--mcp-config", &config, "--allowedTools", "mcp__fake__table_137"]);
    let sent = world.last_sent();
    assert!(sent[sent.len() - 3].contains("mcp__fake__table_137"), "{sent:?}");
    assert_eq!(sent.last().unwrap(), r#"table_137 {"id": "k"}"#);

    let tokens = |flags: &[&str]| {
        world.run(&[&["audit", "--json"], flags].concat()).json()["total_tokens"].as_u64().unwrap()
    };
    let added = tokens(&["--mcp-config", &config]) - tokens(&[]);
    assert!((1..=1000).contains(&added), "{added}");
}
